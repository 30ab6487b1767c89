import { canonical } from '../base/canonical.ts';
import { shortHash } from '../base/crypto.ts';
import { Refusal } from '../base/refusal.ts';
import { carriesApprovalToken, mintToken } from './confirmation-token.ts';
import { CONFIRMATION_FORM, canBeAsked, formRequest } from './form.ts';
import type { McpRequest } from './mcp-request.ts';
import { Question } from './question.ts';
import type { Round } from './round.ts';

/** Who gives the yes: the client's form, the model with a token, or the person on a page of ours. */
export type ConfirmedBy = 'form' | 'token' | 'browser';

type Confirming = { confirmBy?: 'browser'; confirmationToken?: false };

export function wayToConfirm(ctx: McpRequest, tool: Confirming): ConfirmedBy {
  // A call with an approval's token goes back to its page. Its question may have been too long for a dialog.
  return carriesApprovalToken(ctx) ? 'browser' : wayToAsk(ctx, tool);
}

/** How to ask a question that has no page yet. */
export function wayToAsk(ctx: McpRequest, tool: Confirming): ConfirmedBy {
  if (tool.confirmBy === 'browser' || ctx.settings.CONFIRM_BY === 'browser') return 'browser';
  // A model can supply a token by itself, so a client that can ask a person has to.
  if (canBeAsked(ctx, 'form')) return 'form';
  // A host's consent to use_write_tool covers every write, so a call through it gets no token.
  return tool.confirmationToken === false || ctx.via ? 'browser' : 'token';
}

/** A host may cut a longer question, or hide its end, so that one is asked on a page. */
const DIALOG_LENGTH = 2000;

export const fitsDialog = (question: string): boolean => question.length <= DIALOG_LENGTH;

/** The audit log has room for any question that fits a dialog, and says how much it lacks of a longer one. */
export function forAudit(question: string): string {
  if (fitsDialog(question)) return question;
  const start = question.slice(0, DIALOG_LENGTH - 100).toWellFormed();
  return `${start}… (and ${question.length - start.length} more characters, which the page showed)`;
}

export const CHANGED = 'This has changed since it was last shown.';

/** A digest of the question and its facts. The call's identity covers facts that are only its arguments. */
export function shownDigest({ identity, store }: Round, question: string, facts: unknown): string {
  const { text, isExact } = canonical([question, identity.covers(facts) ? null : identity.withoutDefaults(facts)]);
  // If the facts cannot be serialized, hash their source rows.
  const rows = isExact ? '' : canonical(store.rowsRead).text;
  return shortHash(text + rows);
}

/** Returns only if the user has agreed, through their client, to this very question about these very facts. */
export function requireConfirmation(round: Round, by: 'form' | 'token', message: string, facts: unknown): void {
  const { ctx, elicitation, identity } = round;
  const shown = shownDigest(round, message, facts);
  const agreed = elicitation.answers.confirm?.shown;
  // A token holds only the start of the digest.
  if (agreed && shown.startsWith(agreed)) return;

  const question = agreed ? `${CHANGED} ${message}` : message;
  if (by === 'form')
    throw new Question(() => elicitation.request({ key: 'confirm', shown }, formRequest(question, CONFIRMATION_FORM)));
  throw new Refusal(
    'confirmation_required',
    `Nothing was changed yet. Ask the user, and only if they agree, repeat the call with the same arguments and this token.\n${question}\nconfirmation_token: ${mintToken(ctx, elicitation.nextState(), shown, identity)}`,
  );
}
