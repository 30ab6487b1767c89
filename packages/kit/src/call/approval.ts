import { isJson } from '../base/canonical.ts';
import { digest, randomId } from '../base/crypto.ts';
import { inOrg } from '../base/org.ts';
import { isRefusal, Refusal, type RefusalCode } from '../base/refusal.ts';
import {
  type Approval,
  type CallKey,
  currentApproval,
  declineApproval,
  failApproval,
  forgoApproval,
  isWaiting,
  leavePage,
  releaseApproval,
  requestApproval,
  spendApproval,
  TIME_FOR_APPROVERS,
  takeApproval,
  withdrawOutdated,
} from '../storage/approvals.ts';
import { NotStored } from '../storage/claims.ts';
import type { Attempt } from '../storage/receipts.ts';
import { d1Store, type Store } from '../storage/store.ts';
import { denial, sendToPage, waitForApprover } from './approval-link.ts';
import { hasSecondYes } from './approver.ts';
import { askingApp } from './asking-app.ts';
import { type ConfirmedBy, requireConfirmation, shownDigest } from './confirmation.ts';
import { waitForPage } from './prerequisite.ts';
import { Question } from './question.ts';
import type { Round } from './round.ts';

/** These are about how one request was made, or will pass. They do not say that what was asked for cannot be done. */
const NO_VERDICT: RefusalCode[] = [
  'confirmation_required',
  'confirmation_invalid',
  'connection_required',
  'declined',
  'duplicate',
  'idempotency_mismatch',
  'unavailable',
];

/** Thrown by a call that has no yes yet. Look for its receipt, and only then `ask`. */
export class ApprovalNeeded {
  /** Throws the page's address or a denial. Returns if there is a new answer, for which the phases must run again. */
  readonly ask: () => Promise<void>;

  constructor(ask: () => Promise<void>) {
    this.ask = ask;
  }
}

/** Whether a call was interrupted to ask somebody: by a form, on a page or with a token. */
export const isAsking = (interruption: unknown): boolean =>
  interruption instanceof Question ||
  interruption instanceof ApprovalNeeded ||
  isRefusal(interruption, 'confirmation_required');

/** What a call needs of a second person. */
export interface Second {
  /** The restricted scope that they must hold. */
  approvers: string;
  /** How the caller is asked first, if they are. */
  way?: ConfirmedBy;
  /** Is called each time that the call finds its request waiting for them. */
  notify(approval: Approval): void;
}

/** Who has agreed to a call, for the audit log. */
export interface Agreement {
  confirmedBy?: ConfirmedBy;
  approvedBy?: string;
}

/**
 * A call's side of a confirmation that the person gives on a page. The decision is in D1, where only their session can
 * say yes. The change's receipt spends it like any other confirmation.
 */
export class CallApproval {
  readonly #round: Round;
  readonly #attempt: Attempt;
  readonly #d1: Store;
  /** Any call of such a tool may have a request open, whatever it carries. */
  readonly #hasApprovers: boolean;
  #confirmation: string | undefined;
  /** Whether the call may have an approval. No other call costs a query here. */
  isInUse: boolean;
  #isTaken = false;

  constructor(round: Round, attempt: Attempt, way: ConfirmedBy | undefined, hasApprovers: boolean) {
    this.#hasApprovers = hasApprovers;
    this.#round = round;
    this.#attempt = attempt;
    this.#d1 = d1Store(round.ctx.env.DB);
    this.#confirmation = round.elicitation.state?.id;
    this.isInUse = way === 'browser' || round.elicitation.isAtPage('confirm');
  }

  get #key(): CallKey {
    const { ctx, call, identity } = this.#round;
    const tool = inOrg(ctx.target?.name ?? '', call.org);
    return {
      user: call.user,
      org: call.org,
      app: ctx.principal?.app,
      caller: askingApp(ctx) ?? '',
      call: digest(tool, identity.digests.sent),
      parsed: digest(tool, identity.digests.parsed),
      confirmation: this.#confirmation,
    };
  }

  /** Takes the answer that the client has brought. A no in the app ends the approval too. */
  async takeAnswer(): Promise<void> {
    try {
      this.#round.elicitation.takeAnswer();
    } catch (failure) {
      if (!isRefusal(failure, 'declined') || !(this.isInUse || this.#hasApprovers)) throw failure;
      await declineApproval(this.#d1, this.#key);
      if (this.#hasApprovers) this.#round.elicitation.ignoreExpiry();
      throw failure;
    }
  }

  /** Returns only if the person's last answer to this very question about these very facts is yes. */
  async require(question: string, facts: unknown): Promise<void> {
    this.isInUse = true;
    const shown = shownDigest(this.#round, question, facts);
    // Most calls with no confirmation have no approval yet, and `ask` finds that of the others.
    if (this.#confirmation) {
      const { approval, isTaken } = await takeApproval(this.#d1, this.#key, shown, this.#attempt.id);
      if (approval) this.#adopt(approval.confirmation);
      this.#isTaken ||= isTaken;
      if (isTaken) return;
      if (approval?.decision === 'deny') throw denial(this.#round, approval);
    }
    throw new ApprovalNeeded(() => this.#ask(question, shown));
  }

  /** Returns only if the caller and then a second person have said yes to this very question about these very facts. */
  async requireBoth(question: string, facts: unknown, second: Second): Promise<Agreement> {
    const round = this.#round;
    this.isInUse = true;
    const shown = digest(shownDigest(round, question, facts), second.approvers);
    const found = await currentApproval(this.#d1, this.#key);
    if (found?.decision === 'deny' || found?.shown === shown) round.elicitation.ignoreExpiry();
    if (found?.decision === 'deny') throw denial(round, found);
    // A default such as "today" must stay what the page showed. And its receipt must be looked for before it is used.
    const isRestored = found && round.identity.restoreDefaults(JSON.parse(found.arguments ?? '[]'));
    if (found && (isRestored || found.confirmation !== this.#confirmation))
      throw new ApprovalNeeded(async () => this.#adopt(found.confirmation));
    if (found?.shown === shown && found.decision && !found.ended) return this.#takeWithSecondYes(found, second);

    const way = found?.shown === shown ? 'browser' : second.way;
    if (found && found.shown !== shown && way !== undefined && way !== 'browser')
      await withdrawOutdated(this.#d1, this.#key, shown);
    round.elicitation.requireInTime();
    if (way === 'form' || way === 'token') requireConfirmation(round, way, question, facts);
    throw new ApprovalNeeded(() => this.#ask(question, shown, { ...second, way }));
  }

  async #takeWithSecondYes(approval: Approval, second: Second): Promise<Agreement> {
    const { shown, approver_subject, approved_by, confirmed_by } = approval;
    if (!(await hasSecondYes(this.#round.ctx, approval)))
      throw new ApprovalNeeded(async () => this.#waitForApprover(approval, second));
    const taken = await takeApproval(this.#d1, this.#key, shown, this.#attempt.id, approver_subject);
    if (taken.approval?.decision === 'deny') throw denial(this.#round, taken.approval);
    // It has changed since it was read, so the phases run again.
    if (!taken.isTaken) throw new ApprovalNeeded(async () => {});
    this.#isTaken = true;
    return { confirmedBy: confirmed_by ?? undefined, approvedBy: approved_by ?? undefined };
  }

  #waitForApprover(approval: Approval, { notify }: Second, hasChanged?: boolean): never {
    notify(approval);
    waitForApprover(this.#round, approval, hasChanged);
  }

  /** For a call whose `confirm` asks nothing now, though it may have before. */
  async forgo(): Promise<void> {
    if (!this.isInUse) return;
    const approval = await forgoApproval(this.#d1, this.#key);
    this.isInUse = false;
    if (approval?.decision === 'deny') throw denial(this.#round, approval);
    // This call stands in for the approved one, so a repeat with that token must find its receipt.
    if (approval) this.#adopt(approval.confirmation);
  }

  /** For a call that needs no page now. With other facts, it may have had a longer question or needed a second person. */
  leavePage(): void {
    this.#round.ctx.defer(leavePage(this.#d1, this.#key));
  }

  /** After the answer. If this is lost, the receipt still stops a repeat, and the page reads the audit log. */
  recordSuccess({ isReplay, task }: { isReplay?: boolean; task?: string }): void {
    if (!this.#isTaken) return;
    if (isReplay) this.#recordUnused('An earlier call with the same key was carried out, so nothing more was done.');
    else this.#recordSpent(task);
  }

  recordFailure(failure: unknown): void {
    const { ctx, args } = this.#round;
    if (!(this.isInUse || this.#hasApprovers) || args.refusal) return;
    const { code, explanation } = asRefusal(failure);
    if (code === 'outcome_unknown') return;
    if (code === 'confirmation_used' || failure instanceof NotStored) this.#recordSpent();
    else if (this.#isTaken) this.#recordUnused(explanation);
    else if (!NO_VERDICT.includes(code)) ctx.defer(failApproval(this.#d1, this.#key, explanation));
  }

  #recordSpent(task?: string): void {
    const { ctx, call } = this.#round;
    if (this.#confirmation) ctx.defer(spendApproval(this.#d1, call.user, this.#confirmation, task));
  }

  #recordUnused(problem: string): void {
    const { ctx, call } = this.#round;
    ctx.defer(releaseApproval(this.#d1, call.user, this.#attempt.id, problem));
  }

  /** From here on, the call is known by the approval's confirmation, whichever it came with. */
  #adopt(confirmation: string): void {
    // Its receipt keeps the one that it came with in the place of a key, so that the same request finds it again.
    if (confirmation !== this.#confirmation) this.#attempt.key ??= this.#attempt.confirmation;
    this.#confirmation = confirmation;
    this.#attempt.confirmation = digest(this.#round.call.user, confirmation);
  }

  async #ask(question: string, shown: string, second?: Second): Promise<void> {
    const round = this.#round;
    const next = round.elicitation.nextState();
    const { name: tool = '', access = 'signed-in' } = round.ctx.target ?? {};
    const id = randomId('approval');
    const now = Date.now();
    const isSubmitted = second && second.way !== 'browser';
    const { approval, hasChanged } = await requestApproval(
      this.#d1,
      this.#key,
      {
        ...{ id, confirmation: this.#confirmation ?? next.id, expires_at: next.until },
        ...{ tool, access, question, shown, arguments: argumentsOf(round) },
        ...(second && { approvers: second.approvers, confirmed_by: second.way }),
        ...(isSubmitted && { submitted_at: now, expires_at: now + TIME_FOR_APPROVERS }),
      },
      round.store.actor,
    );
    if (approval.decision === 'deny') throw denial(this.#round, approval);
    if (approval.ended === 'spent')
      throw new Refusal(
        'confirmation_used',
        'This confirmation was already carried out, and was not carried out again.',
      );
    if (isSubmitted && approval.id === id) this.#waitForApprover(approval, second, hasChanged);
    if (approval.decision || approval.shown !== shown) return this.#adopt(approval.confirmation);

    if (approval.id !== id && round.elicitation.isAtPage('confirm')) {
      const read = () => isWaiting(this.#d1, approval.id);
      if (!(await waitForPage(round, 'confirm', read, (waits) => !waits))) return this.#adopt(approval.confirmation);
    }
    sendToPage(round, approval, hasChanged);
  }
}

/** All that the tool was given: the arguments, their defaults, and the answers to its forms. */
function argumentsOf({ args, identity, elicitation }: Round): string {
  const { confirm: _agreement, ...answers } = elicitation.answers;
  return JSON.stringify([
    ...Object.entries(args.json),
    ...Object.entries(identity.defaults).filter(([, value]) => isJson(value)),
    ...Object.values(answers).flatMap(({ content }) => Object.entries(content ?? {})),
  ]);
}

/** The page gets no more of a failure than the caller does. */
function asRefusal(failure: unknown): Pick<Refusal, 'code' | 'explanation'> {
  if (isAsking(failure)) return { code: 'confirmation_required', explanation: 'It must ask you again.' };
  return failure instanceof Refusal
    ? failure
    : { code: 'internal', explanation: 'Something went wrong on the server.' };
}
