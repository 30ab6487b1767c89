import { inputRequired } from '@modelcontextprotocol/server';
import { quote, Refusal } from '../base/refusal.ts';
import type { Approval } from '../storage/approvals.ts';
import { CHANGED, fitsDialog } from './confirmation.ts';
import { mintToken, ON_PAGE } from './confirmation-token.ts';
import { canBeAsked, declined } from './form.ts';
import { Question } from './question.ts';
import type { Round } from './round.ts';

export const approvalPath = (id: string): string => `/account/approvals/${encodeURIComponent(id)}`;

/** Ends the round with an approval's address. The state or token only says which approval is meant. */
export function sendToPage({ ctx, elicitation, identity }: Round, approval: Approval, hasChanged: boolean): never {
  const { question, shown } = approval;
  const state = { ...elicitation.nextState(), id: approval.confirmation, until: approval.expires_at };
  const url = ctx.origin + approvalPath(approval.id);
  const text = fitsDialog(question) ? question : 'The question is too long to show here. Its page shows all of it.';
  const message = hasChanged ? `${CHANGED} ${text}` : text;
  if (canBeAsked(ctx, 'url')) {
    const request = inputRequired.elicitUrl({ url, message: `${message} Approve or deny this in your browser.` });
    throw new Question(() => elicitation.request({ key: 'confirm', shown, isPage: true }, request, state));
  }
  throw new Refusal(
    'confirmation_required',
    `Nothing was changed yet. Only the user can approve this, in their browser. Give them the link, wait until they say that they have, and then repeat the call with the same arguments and this token.\n${message}\napproval_url: ${url}\nconfirmation_token: ${mintToken(ctx, state, ON_PAGE, identity)}`,
  );
}

/** Ends the round of a call that waits for a second person. That may take days, so no client is kept waiting at a page. */
export function waitForApprover({ ctx, elicitation, identity }: Round, approval: Approval, hasChanged = false): never {
  const { id, confirmation, approvers, approved_by, expires_at } = approval;
  const token = mintToken(ctx, { ...elicitation.nextState(), id: confirmation, until: expires_at }, ON_PAGE, identity);
  const sentences = [
    // views/call-tool.ts knows this start.
    "This needs another person's approval. Nothing was changed yet.",
    hasChanged && 'What it would do has changed, so an earlier yes does not count.',
    approved_by !== null && 'The person who approved it may no longer do so.',
    `Someone else in the user's organisation who holds ${approvers} must approve it by ${new Date(expires_at).toISOString()}.`,
    'They find it on their account page, or at this link. Tell the user, and do not poll. Once it is approved, repeat the call with the same arguments, with or without this token.',
  ];
  throw new Refusal(
    'confirmation_required',
    `${sentences.filter(Boolean).join(' ')}\napproval_url: ${ctx.origin + approvalPath(id)}\nconfirmation_token: ${token}`,
  );
}

export function denial({ ctx }: Round, { id, denied_by }: Approval): Refusal {
  if (denied_by === null) return declined();
  const who = denied_by ? `The approver ${quote(denied_by)}` : 'An approver';
  return new Refusal(
    'declined',
    `${who} denied this, so nothing was changed. Tell the user, who can see it at ${ctx.origin + approvalPath(id)}. Do not try again unless they ask.`,
  );
}
