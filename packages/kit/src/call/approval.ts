import { digest } from '../base/crypto.ts';
import { isRefusal, Refusal, type RefusalCode } from '../base/refusal.ts';
import {
  declineApproval,
  failApproval,
  forgoApproval,
  leavePage,
  markSpent,
  releaseApproval,
  takeApproval,
  withdrawOutdated,
} from '../storage/approval-attempts.ts';
import type { CallKey } from '../storage/approval-lookup.ts';
import { currentApproval, isWaiting, requestApproval } from '../storage/approval-requests.ts';
import type { Approval } from '../storage/approvals.ts';
import { NotStored } from '../storage/claims.ts';
import type { Attempt } from '../storage/receipts.ts';
import { d1Store, type Store } from '../storage/store.ts';
import { RepeatsUnknown } from '../storage/unknown-repeat.ts';
import { denial, sendToPage, waitForApprover } from './approval-link.ts';
import { callKeyOf, newApproval, type SecondPerson } from './approval-request.ts';
import { hasSecondYes } from './approver.ts';
import { type ConfirmedBy, requireConfirmation, shownDigest } from './confirmation.ts';
import { waitForPage } from './prerequisite.ts';
import { ApprovalNeeded, isAsking } from './question.ts';
import type { Round } from './round.ts';

/** Refusals that leave a waiting approval open, because a later request of the same call may succeed. */
const MAY_STILL_SUCCEED: RefusalCode[] = [
  'confirmation_required',
  'confirmation_invalid',
  'connection_required',
  'declined',
  'duplicate',
  'idempotency_mismatch',
  'unavailable',
];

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
  readonly #d1: Store;
  /** Any call of such a tool may have a request open, whatever it carries. */
  readonly #hasApprovers: boolean;
  #attempt: Attempt;
  #confirmation: string | undefined;
  #isInUse: boolean;
  #isTaken = false;

  constructor(round: Round, attempt: Attempt, way: ConfirmedBy | undefined, hasApprovers: boolean) {
    this.#hasApprovers = hasApprovers;
    this.#round = round;
    this.#attempt = attempt;
    this.#d1 = d1Store(round.ctx.env.DB);
    this.#confirmation = round.elicitation.state?.id;
    this.#isInUse = way === 'browser' || round.elicitation.isAtPage('confirm');
  }

  /** What the call is known by. Once it has found an approval, that includes the approval's confirmation. */
  get attempt(): Attempt {
    return this.#attempt;
  }

  /** Whether the call may have an approval. No other call costs a query here. */
  get isInUse(): boolean {
    return this.#isInUse;
  }

  get #key(): CallKey {
    return callKeyOf(this.#round, this.#confirmation);
  }

  /** Takes the answer that the client has brought. A no in the app ends the approval too. */
  async takeAnswer(): Promise<void> {
    try {
      this.#round.elicitation.takeAnswer();
    } catch (failure) {
      if (!isRefusal(failure, 'declined') || !(this.#isInUse || this.#hasApprovers)) throw failure;
      await declineApproval(this.#d1, this.#key);
      if (this.#hasApprovers) this.#round.elicitation.ignoreExpiry();
      throw failure;
    }
  }

  /** Returns only if the person's last answer to this very question about these very facts is yes. */
  async require(question: string, facts: unknown): Promise<void> {
    this.#isInUse = true;
    const shown = shownDigest(this.#round, question, facts);
    // A call with no confirmation seldom has an approval, so this query is skipped. If it has one, `ask` finds it.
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
  async requireBoth(question: string, facts: unknown, second: SecondPerson): Promise<Agreement> {
    const round = this.#round;
    this.#isInUse = true;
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

  async #takeWithSecondYes(approval: Approval, second: SecondPerson): Promise<Agreement> {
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

  #waitForApprover(approval: Approval, { notify }: SecondPerson, hasChanged?: boolean): never {
    notify(approval);
    waitForApprover(this.#round, approval, hasChanged);
  }

  /** For a call whose `confirm` asks nothing now, though it may have before. */
  async forgo(): Promise<void> {
    if (!this.#isInUse) return;
    const approval = await forgoApproval(this.#d1, this.#key);
    this.#isInUse = false;
    if (approval?.decision === 'deny') throw denial(this.#round, approval);
    // This call stands in for the approved one, so a repeat with that token must find its receipt.
    if (approval) this.#adopt(approval.confirmation);
  }

  /** For a call that needs no page now. With other facts, it may have had a longer question or needed a second person. */
  leavePage(): void {
    this.#round.ctx.defer(leavePage(this.#d1, this.#key));
  }

  /** Runs after the answer. If it is lost, the receipt still stops a repeat, and the page reads the audit log. */
  recordSuccess({ isReplay, task }: { isReplay?: boolean; task?: string }): void {
    if (!this.#isTaken) return;
    if (isReplay) this.#recordUnused('An earlier call with the same key was carried out, so nothing more was done.');
    else this.#recordSpent(task);
  }

  recordFailure(failure: unknown): void {
    const { ctx, args } = this.#round;
    if (!(this.#isInUse || this.#hasApprovers) || args.refusal) return;
    const { code, explanation } = asRefusal(failure);
    if (code === 'outcome_unknown' && !(failure instanceof RepeatsUnknown)) return;
    if (code === 'confirmation_used' || failure instanceof NotStored) this.#recordSpent();
    else if (this.#isTaken) this.#recordUnused(explanation);
    else if (!MAY_STILL_SUCCEED.includes(code)) ctx.defer(failApproval(this.#d1, this.#key, explanation));
  }

  #recordSpent(task?: string): void {
    const { ctx, call } = this.#round;
    if (this.#confirmation) ctx.defer(markSpent(this.#d1, call.user, this.#confirmation, task));
  }

  #recordUnused(problem: string): void {
    const { ctx, call } = this.#round;
    ctx.defer(releaseApproval(this.#d1, call.user, this.#attempt.id, problem));
  }

  /** From here on, the call is known by the approval's confirmation, whichever it came with. */
  #adopt(confirmation: string): void {
    const attempt = this.#attempt;
    // The confirmation that the call came with becomes its key, so that a resend of this request finds the receipt.
    const key = confirmation === this.#confirmation ? attempt.key : (attempt.key ?? attempt.confirmation);
    this.#attempt = { ...attempt, key, confirmation: digest(this.#round.call.user, confirmation) };
    this.#confirmation = confirmation;
  }

  async #ask(question: string, shown: string, second?: SecondPerson): Promise<void> {
    const round = this.#round;
    const wanted = newApproval(round, question, shown, second);
    const { approval, hasChanged } = await requestApproval(this.#d1, this.#key, wanted, round.store.actor);
    const isNew = approval.id === wanted.id;
    if (approval.decision === 'deny') throw denial(this.#round, approval);
    if (approval.ended === 'spent')
      throw new Refusal(
        'confirmation_used',
        'This confirmation was already carried out, and was not carried out again.',
      );
    if (second && isNew && wanted.submitted_at) this.#waitForApprover(approval, second, hasChanged);
    if (approval.decision || approval.shown !== shown) return this.#adopt(approval.confirmation);

    if (!isNew && round.elicitation.isAtPage('confirm')) {
      const read = () => isWaiting(this.#d1, approval.id);
      if (!(await waitForPage(round, 'confirm', read, (waits) => !waits))) return this.#adopt(approval.confirmation);
    }
    sendToPage(round, approval, hasChanged);
  }
}

/** The page gets no more of a failure than the caller does. */
function asRefusal(failure: unknown): Pick<Refusal, 'code' | 'explanation'> {
  if (isAsking(failure)) return { code: 'confirmation_required', explanation: 'It must ask you again.' };
  return failure instanceof Refusal
    ? failure
    : { code: 'internal', explanation: 'Something went wrong on the server.' };
}
