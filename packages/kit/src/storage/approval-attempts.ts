import sql from 'sql-template-tag';
import { type CallKey, currentFor, isOpenFor, tellDenial } from './approval-lookup.ts';
import { type Approval, endAs, isIdle, isOpen, runSteps, withdraw } from './approvals.ts';
import type { Store } from './store.ts';

// How a call uses its approval, or ends it.

/**
 * Starts an attempt, if the person has approved exactly what is `shown`. From then on a denial is too late for it. Gives
 * the approval that decides the call. Several attempts may start, and the receipt lets only one through. `approver` is
 * the sign-in of the second person, which the caller has just checked.
 */
export async function takeApproval(d1: Store, key: CallKey, shown: string, attempt: string, approver?: string | null) {
  const [taken = [], [approval] = []] = await runSteps(
    d1,
    sql`
      UPDATE core_approvals
      SET problem = NULL, attempts = iif(instr(attempts, ${attempt}), attempts, json_insert(attempts, '$[#]', ${attempt}))
      WHERE id = (SELECT id FROM (${currentFor(key)})) AND decision = 'approve' AND shown = ${shown} AND ${isOpen()}
        AND (approvers IS NULL OR approver_subject = ${approver})
      RETURNING 1`,
    currentFor(key),
    tellDenial(key),
  );
  return { isTaken: taken.length > 0, approval: approval as unknown as Approval | undefined };
}

/** The person's no in their app. */
export async function declineApproval(d1: Store, key: CallKey): Promise<void> {
  await runSteps(
    d1,
    sql`UPDATE core_approvals SET ended = iif(decision IS 'deny', 'told', 'declined'), decision = 'deny' WHERE ${isOpenFor(key)}`,
  );
}

export async function markSpent(d1: Store, user: string, confirmation: string, task?: string): Promise<void> {
  await runSteps(
    d1,
    sql`UPDATE core_approvals SET ended = 'spent', problem = NULL, task = coalesce(${task}, task)
        WHERE user = ${user} AND confirmation = ${confirmation} AND decision IS NOT NULL
          AND (ended IS NULL OR ended = 'spent')`,
  );
}

/** The attempt has changed nothing. The approval stays open, since a retry may succeed. */
export async function releaseApproval(d1: Store, user: string, attempt: string, problem: string): Promise<void> {
  await runSteps(
    d1,
    sql`UPDATE core_approvals SET problem = ${problem}
        WHERE user = ${user} AND ended IS NOT 'spent' AND instr(attempts, ${attempt})`,
  );
}

/** The call was refused before it could take its approval. One that still waits is not worth an answer any more. */
export async function failApproval(d1: Store, key: CallKey, problem: string): Promise<void> {
  await runSteps(
    d1,
    sql`UPDATE core_approvals SET ${endAs('failed')}, problem = ${problem} WHERE ${isOpenFor(key)} AND decision IS NULL`,
    sql`UPDATE core_approvals SET problem = ${problem}
        WHERE ${isOpenFor(key)} AND decision = 'approve' AND (${isIdle})`,
  );
}

/** For a call that turns out to need no approval on a page. Gives the one that it had, which may have been denied. */
export async function forgoApproval(d1: Store, key: CallKey): Promise<Approval | undefined> {
  const [[approval] = []] = await runSteps(d1, currentFor(key), tellDenial(key), forgone(key));
  return approval as unknown as Approval | undefined;
}

/** For a call whose question now fits its app's dialog. An earlier yes on the page must not outlast the answer there. */
export async function leavePage(d1: Store, key: CallKey): Promise<void> {
  await runSteps(d1, forgone(key));
}

/** For a call whose facts have changed, and whose user is about to be asked anew in their app. */
export async function withdrawOutdated(d1: Store, key: CallKey, shown: string): Promise<void> {
  await runSteps(
    d1,
    withdraw(sql`${isOpenFor(key)} AND shown != ${shown}`, 'What it would do has changed, so it needs a new request.'),
  );
}

const forgone = (key: CallKey) =>
  withdraw(isOpenFor(key), 'What it would do has changed, and the app no longer needs your approval for it here.');
