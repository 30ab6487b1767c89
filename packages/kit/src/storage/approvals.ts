import sql, { raw, type Sql } from 'sql-template-tag';
import type { Party } from '../base/org.ts';
import { withRetry } from '../base/retry.ts';
import { DAY } from '../base/time.ts';
import { type Statement, type Store, select, transact } from './store.ts';

// An approval's life. Each step is one transaction, and one call of one user and app has at most one open approval.
// This file has the person's steps. The call's steps are in approval-requests.ts and approval-attempts.ts.
//
//   waiting ── Approve ──> approved ── a repeat takes it ──> running ──> spent
//      │                    │    ^─────────── it fails ─────────┘
//      └────── Deny ────────┴──> denied ── a repeat hears of it ──> told
//
// One that is open also ends when it expires, is `declined` in the app, is `replaced` because its facts have changed, or
// is `withdrawn`. One that still waits ends as `failed` once its call is refused.
//
// With `approvers`, "approved" is the caller's own yes, and a repeat takes it only with a second person's (approvers.ts).

/** For how long the caller's yes waits for a second person's, and for the repeat of the call. */
export const TIME_FOR_APPROVERS = 7 * DAY;

export type Decision = 'approve' | 'deny';

/** A row of core_approvals. */
export interface Approval {
  id: string;
  user: string;
  org: string | null;
  /** The receipt of the change records this, which makes the approval single-use. A replacement inherits it. */
  confirmation: string;
  shown: string;
  tool: string;
  access: string;
  app?: string | null;
  question: string;
  arguments: string | null;
  expires_at: number;
  decision: Decision | null;
  attempts: string;
  problem: string | null;
  ended: 'told' | 'declined' | 'replaced' | 'withdrawn' | 'failed' | 'spent' | null;
  replaced_by: string | null;
  task: string | null;
  /** The restricted scope of the second person, if it needs one. The fields below are only for such an approval. */
  approvers: string | null;
  confirmed_by: 'form' | 'token' | 'browser' | null;
  submitted_at: number | null;
  /** Empty once that user has been erased. */
  approved_by: string | null;
  denied_by: string | null;
  approver_subject: string | null;
}

// The + before expires_at keeps SQLite on the index of the user.
export const isOpen = (now = Date.now()) => sql`ended IS NULL AND +expires_at > ${now}`;

/** An approval that ends also expires, so that after a rollback 0.2.0, which does not read `ended`, cannot use it. */
export const endAs = (how: Approval['ended']) => sql`ended = ${how}, expires_at = min(expires_at, ${Date.now()})`;

export const runSteps = (d1: Store, ...statements: Statement[]) => withRetry(() => transact(d1, statements));

/**
 * The person's answer on the page. False if it comes too late. A no is final, and a yes can be taken back. A no on an old
 * page also counts for a newer request that shows the same.
 */
export async function decideApproval(d1: Store, { id, user }: Approval, decision: Decision): Promise<boolean> {
  const same = sql`app, caller, call, shown`;
  const now = Date.now();
  const submits = sql`approvers IS NOT NULL AND submitted_at IS NULL`;
  const [decided = []] = await runSteps(
    d1,
    decision === 'approve'
      ? sql`UPDATE core_approvals SET decision = 'approve', submitted_at = iif(${submits}, ${now}, submitted_at),
              expires_at = iif(${submits}, ${now + TIME_FOR_APPROVERS}, expires_at)
            WHERE id = ${id} AND decision IS NOT 'deny' AND ${isOpen()} RETURNING id`
      : sql`UPDATE core_approvals SET decision = 'deny'
            WHERE user = ${user} AND ${isOpen()} AND (${same}) IS (SELECT ${same} FROM core_approvals WHERE id = ${id})
            RETURNING id`,
  );
  return decided.some((row) => row.id === id);
}

/** A condition: no call is using the approval, and none has left its outcome unknown. */
export const isIdle = sql`attempts = '[]' OR problem IS NOT NULL`;

export const withdraw = (which: Sql, reason: string) => sql`
  UPDATE core_approvals SET ${endAs('withdrawn')}, problem = ${reason}
  WHERE ${which} AND decision IS NOT 'deny' AND (${isIdle})`;

export async function withdrawApprovalsOf(d1: Store, user: string, app: string): Promise<void> {
  await runSteps(
    d1,
    withdraw(sql`user = ${user} AND app = ${app} AND ${isOpen()}`, 'You disconnected the app that asked.'),
  );
}

/** An approval with the display names of its people. */
export type NamedApproval = Approval & Record<'asker_name' | 'approver_name' | 'denier_name', string | null>;

/** Selects the display name of the user in this column. */
export const nameIn = (column: string): Sql =>
  sql`(SELECT name FROM core_users WHERE core_users.user = core_approvals.${raw(column)})`;

export async function findApproval(d1: Store, id: string): Promise<NamedApproval | undefined> {
  const query = sql`
    SELECT *, ${nameIn('user')} AS asker_name, ${nameIn('approved_by')} AS approver_name, ${nameIn('denied_by')} AS denier_name
    FROM core_approvals WHERE id = ${id}`;
  return (await select<NamedApproval>(d1, query))[0];
}

export type Listed = Pick<Approval, 'id' | 'access' | 'app' | 'question' | 'expires_at'>;

/** Newest first, each with the start of its question. */
export const waitingFor = (d1: Store, { user, org }: Party, length: number): Promise<Listed[]> =>
  select(
    d1,
    sql`SELECT id, access, app, expires_at, iif(length(question) > ${length}, substr(question, 1, ${length}) || '…', question) AS question
        FROM core_approvals WHERE user = ${user} AND +org IS ${org} AND decision IS NULL AND ${isOpen()}
        ORDER BY created_at DESC`,
  );
