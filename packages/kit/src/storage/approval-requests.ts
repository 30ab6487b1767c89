import sql, { type Sql } from 'sql-template-tag';
import { type CallKey, currentFor, isForCall, isOpenFor, tellDenial } from './approval-lookup.ts';
import { type Approval, endAs, isOpen, runSteps } from './approvals.ts';
import { requireNotErased } from './erasures.ts';
import type { Actor } from './handle-check.ts';
import { refuseIf, type Store, select } from './store.ts';

// How a call asks for an approval.

/**
 * One user may have this many open requests that wait for themselves, and as many for a second person. Somebody may be
 * about to answer any of them, so one more is refused.
 */
const MAX_OPEN = 50;

/** The most requests that are kept for one user after they have ended with no answer on the page. */
const MAX_ENDED = 20;

export type NewApproval = Pick<
  Approval,
  'id' | 'confirmation' | 'shown' | 'tool' | 'access' | 'question' | 'expires_at'
> &
  Partial<Pick<Approval, 'approvers' | 'confirmed_by' | 'submitted_at'>> & { arguments: string };

/**
 * Gives the approval that decides the call. If there is none, or it shows other facts, the wanted one takes its place.
 * A denial is given once to a call that does not carry its confirmation.
 */
export async function requestApproval(d1: Store, key: CallKey, wanted: NewApproval, actor: Actor) {
  const { user, org, app, caller, call, parsed } = key;
  const { id, confirmation, shown, tool, access, question, expires_at, approvers, confirmed_by, submitted_at } = wanted;
  const current = currentFor(key);
  // The facts may differ because another call has just spent it. Only its receipt can tell.
  const mayBeSpent = sql`attempts != '[]' AND confirmation IS NOT ${key.confirmation}`;
  const [, replaced = [], [approval] = []] = await runSteps(
    d1,
    sql`
      INSERT INTO core_approvals
        (id, user, confirmation, call, parsed, shown, tool, access, app, caller, question, arguments, created_at, expires_at,
         org, approvers, confirmed_by, submitted_at, decision)
      SELECT ${id}, ${user}, coalesce((SELECT confirmation FROM (${current})), ${key.confirmation ?? confirmation}), ${call}, ${parsed}, ${shown},
        ${tool}, ${access}, ${app}, ${caller}, ${question}, ${wanted.arguments}, ${Date.now()}, ${expires_at},
        ${org}, ${approvers}, ${confirmed_by}, ${submitted_at}, ${submitted_at ? 'approve' : null}
      WHERE NOT EXISTS (
        SELECT 1 FROM (${current}) WHERE shown = ${shown} OR decision = 'deny' OR ended = 'spent' OR (${mayBeSpent}))`,
    // This also replaces the request of another app with the same name, since a person cannot tell the two apart.
    sql`
      UPDATE core_approvals SET ${endAs('replaced')}, replaced_by = ${id}
      WHERE ${isForCall(key)} AND ${isOpen()} AND id != ${id} AND decision IS NOT 'deny'
        AND EXISTS (SELECT 1 FROM core_approvals WHERE id = ${id})
      RETURNING shown`,
    current,
    tellDenial(key),
    deleteOldestEnded(key),
    approvers ? refuseTooManySubmitted(sql`${submittedCount(key)} > ${MAX_OPEN}`) : refuseTooManyWaiting(key),
    ...requireNotErased(actor),
  );
  if (!approval) throw new Error('The approval had expired before it was stored.');
  return { approval: approval as unknown as Approval, hasChanged: replaced.some((old) => old.shown !== shown) };
}

const isUnanswered = sql`(decision IS NULL OR (approvers IS NOT NULL AND coalesce(approved_by, denied_by) IS NULL))`;

const deleteOldestEnded = ({ user, org }: CallKey) => sql`
  DELETE FROM core_approvals WHERE id IN (
    SELECT id FROM core_approvals WHERE user = ${user} AND +org IS ${org}
      AND ((${isUnanswered} AND NOT (${isOpen()})) OR ended = 'declined')
    ORDER BY created_at DESC LIMIT -1 OFFSET ${MAX_ENDED})`;

const openCount = ({ user, org }: CallKey, which: Sql) =>
  sql`(SELECT count(*) FROM core_approvals WHERE user = ${user} AND +org IS ${org} AND ${which} AND ${isOpen()})`;

const submittedCount = (key: CallKey) => openCount(key, sql`approvers IS NOT NULL AND decision IS NOT 'deny'`);

const refuseTooManyWaiting = (key: CallKey) =>
  refuseIf(
    sql`${openCount(key, sql`approvers IS NULL AND decision IS NULL`)} > ${MAX_OPEN}`,
    'limit_exceeded',
    `${MAX_OPEN} requests are waiting for the user's approval, which is the most. Nothing was changed. Ask the user to approve or deny some on this server's page /account, and then call again.`,
  );

const refuseTooManySubmitted = (condition: Sql) =>
  refuseIf(
    condition,
    'limit_exceeded',
    `You have ${MAX_OPEN} open requests for another person's approval, which is the most. Nothing was changed. Repeat the calls that have been approved, or withdraw some on this server's page /account.`,
  );

/** For a call that needs a second person: gives the approval that decides it, before the caller is asked anything. */
export async function currentApproval(d1: Store, key: CallKey): Promise<Approval | undefined> {
  const [, [approval] = []] = await runSteps(
    d1,
    // An unknown outcome may have been settled as done since, by a resend or by the operator.
    sql`UPDATE core_approvals SET ended = 'spent', problem = NULL
        WHERE ${isOpenFor(key)} AND approvers IS NOT NULL
          AND EXISTS (SELECT 1 FROM audit WHERE outcome = 'done' AND audit.id IN (SELECT value FROM json_each(attempts)))`,
    currentFor(key),
    refuseTooManySubmitted(sql`${submittedCount(key)} >= ${MAX_OPEN} AND NOT EXISTS (${currentFor(key)})`),
    tellDenial(key),
  );
  return approval as unknown as Approval | undefined;
}

export async function isWaiting(d1: Store, id: string): Promise<boolean> {
  const query = sql`SELECT 1 FROM core_approvals WHERE id = ${id} AND decision IS NULL AND ${isOpen()}`;
  return (await select(d1, query)).length > 0;
}
