import {
  type InputRequest,
  type InputRequiredResult,
  inputRequired,
  MissingRequiredClientCapabilityError,
  type ServerContext,
} from '@modelcontextprotocol/server';
import type * as z from 'zod';
import { digest, randomHex } from '../base/crypto.ts';
import { Refusal } from '../base/refusal.ts';
import { SECOND } from '../base/time.ts';
import { claimedIdOf, DECLINED, readToken } from './confirmation-token.ts';
import {
  acceptedForm,
  canBeAsked,
  declined,
  type Form,
  fieldsOf,
  formRequest,
  parseForm,
  restartsCalls,
} from './form.ts';
import type { CallIdentity } from './identity.ts';
import type { McpRequest } from './mcp-request.ts';
import { Question } from './question.ts';
import { mintState, type State } from './request-state.ts';

type Asked = NonNullable<State['asked']>;

const invalid = (cause: string) =>
  new Refusal(
    'confirmation_invalid',
    `The confirmation ${cause}. Nothing was changed. Call again without it, to be asked anew.`,
  );

/** A call's questions and the user's answers. An answer counts only if signed state shows that we asked for it. */
export class Elicitation {
  /** Present only if it is signed and belongs to this very call. Its id is the same in every round after the first. */
  readonly state?: State;
  /** The id in a `confirmation_token` that did not verify. */
  readonly unverifiedTokenId?: string;
  readonly answers: NonNullable<State['answers']>;
  readonly #ctx: McpRequest;
  readonly #sdk: ServerContext;
  readonly #identity: CallIdentity;
  readonly #isForeign: boolean;
  readonly #isToken: boolean;
  readonly #isDeclined: boolean;
  #ignoresExpiry = false;

  constructor(ctx: McpRequest, sdk: ServerContext, identity: CallIdentity, token?: string) {
    this.#ctx = ctx;
    this.#sdk = sdk;
    this.#identity = identity;
    const carried = sdk.mcpReq.requestState<State>();
    const state = carried ?? (token ? readToken(ctx, token, identity) : undefined);
    this.state = state && identity.matches(state.arguments) ? state : undefined;
    this.#isToken = !carried && token !== undefined;
    this.unverifiedTokenId = token && !state ? claimedIdOf(token) : undefined;
    this.#isDeclined = token?.toLowerCase().includes(DECLINED) === true;
    this.#isForeign = (this.#isToken || carried !== undefined) && !this.state;
    this.answers = { ...this.state?.answers };
  }

  /** Comes before the author's code: refuses another call's state, and ends a call whose question was declined. */
  takeAnswer(): void {
    if (this.#isForeign) throw invalid('was altered, or belongs to another call, other arguments or another app');
    const asked = this.state?.asked;
    if (!asked) return;
    const { inputResponses, droppedInputResponseKeys } = this.#sdk.mcpReq;
    const key = this.#wireKey(asked);
    const isAnswered = Object.hasOwn(inputResponses ?? {}, key) || droppedInputResponseKeys?.includes(key);
    if (!isAnswered && !this.#isToken) return;
    const content = this.#isToken ? { confirm: !this.#isDeclined } : acceptedForm(inputResponses, key);
    if (!content || (asked.key === 'confirm' && !asked.isPage && content.confirm !== true)) throw declined();
    // To accept a page is only to agree to open it.
    if (!asked.isPage) this.answers[asked.key] = { shown: asked.shown, content };
  }

  get hasExpired(): boolean {
    return this.state !== undefined && this.state.until <= Date.now();
  }

  requireInTime(): void {
    if (this.hasExpired && !this.#ignoresExpiry) throw invalid('has expired');
  }

  /** Lets a call go on with expired state, because its answer is stored in an approval, which lasts longer. */
  ignoreExpiry(): void {
    this.#ignoresExpiry = true;
    if (this.hasExpired) delete this.answers.confirm;
  }

  /** Whether the client was sent to this page, and so repeats the call by itself as soon as it is answered. */
  isAtPage(key: string): boolean {
    return this.state?.asked?.key === key && this.state.asked.isPage === true && !this.hasExpired;
  }

  ask<F extends Form>(key: string, message: string, form: F): z.output<F> {
    if (key === 'confirm') throw new Error('The key "confirm" is kept for a tool\'s confirmation.');
    const shown = digest(message).slice(0, 16);
    const answer = this.answers[key];
    if (answer?.shown === shown) return parseForm(form, answer.content);
    if (canBeAsked(this.#ctx, 'form'))
      throw new Question(() => this.request({ key, shown }, formRequest(message, form)));

    const { target, era } = this.#ctx;
    const fields = fieldsOf(form);
    const properties = (target?.kind !== 'resource' && target?.input?.json.properties) || {};
    if (fields.every(({ name }) => name in properties)) {
      const wanted = fields.map(({ name, values }) => (values ? `${name} (${values.join(' or ')})` : name)).join(', ');
      throw new Refusal('invalid_input', `Call again with ${wanted}. Nothing was changed. Ask the user: ${message}`, {
        whole: true,
      });
    }
    const need = 'This needs an answer from the user, through a 2026-07-28 client that supports form elicitation.';
    throw era === 'modern'
      ? new MissingRequiredClientCapabilityError({ requiredCapabilities: { elicitation: { form: {} } } }, need)
      : new Refusal('confirmation_required', `${need} Nothing was changed.`);
  }

  /** The result that puts one request to the client, with the state that will make its answer count. */
  async request(asked: Asked, request: InputRequest, state = this.nextState()): Promise<InputRequiredResult> {
    const requestState = await mintState(this.#ctx, { ...state, asked }, this.#sdk);
    return inputRequired({ inputRequests: { [this.#wireKey(asked)]: request }, requestState });
  }

  /** LangChain replays saved answers by key, so its key includes the question's hash. */
  #wireKey({ key, shown }: Asked): string {
    return restartsCalls(this.#ctx) ? `${key}_${shown}` : key;
  }

  sign(own: unknown): Promise<string> {
    return mintState(this.#ctx, { ...this.nextState(), own }, this.#sdk);
  }

  nextState(): State {
    const until = Date.now() + this.#ctx.settings.CONFIRMATION_TTL_SECONDS * SECOND;
    // An agreement is never carried on: it holds only in the round that brings it.
    const { confirm: _agreement, ...answers } = this.answers;
    return { id: this.state?.id ?? randomHex(8), until, arguments: this.#identity.stored, answers };
  }
}
