import sql, { type Sql } from 'sql-template-tag';
import { type Approval, isIdle, isOpen, nameIn, runSteps } from './approvals.ts';
import { type Store, select } from './store.ts';

// The second person's steps. The caller's yes submits an approval to them, and it can be taken only with theirs too.

/** The most requests in one list on the account page. */
export const MAX_LISTED = 200;

/** `seen` is the row as it was read. This gives false if another approver has answered since, or the request has ended. */
export const approveAsSecond = (d1: Store, seen: Approval, user: string, subject: string): Promise<boolean> =>
  answer(
    d1,
    sql`approved_by = ${user}, approver_subject = ${subject}, problem = iif(attempts = '[]', NULL, problem)`,
    sql`id = ${seen.id} AND user != ${user} AND approver_subject IS ${seen.approver_subject}`,
  );

/** Any approver's no is final, also after another's yes. */
export const denyAsSecond = (d1: Store, { id }: Approval, user: string): Promise<boolean> =>
  answer(d1, sql`decision = 'deny', denied_by = ${user}`, sql`id = ${id} AND user != ${user}`);

async function answer(d1: Store, change: Sql, which: Sql): Promise<boolean> {
  const query = sql`UPDATE core_approvals SET ${change} WHERE ${which} AND ${isSubmitted()} RETURNING 1`;
  const [answered = []] = await runSteps(d1, query);
  return answered.length > 0;
}

const isSubmitted = () => sql`submitted_at IS NOT NULL AND decision = 'approve' AND ${isOpen()}`;

export type Submitted = Pick<
  Approval,
  'id' | 'user' | 'org' | 'access' | 'approvers' | 'approved_by' | 'approver_subject' | 'question' | 'expires_at'
> & { name: string | null };

/** Oldest first, so that no flood hides a request that was listed. One more than `MAX_LISTED` tells that there are more. */
const submitted = (d1: Store, org: string, which: Sql, length: number): Promise<Submitted[]> =>
  select(
    d1,
    sql`SELECT id, user, ${nameIn('user')} AS name, org, access, approvers, approved_by, approver_subject, expires_at,
          iif(length(question) > ${length}, substr(question, 1, ${length}) || '…', question) AS question
        FROM core_approvals WHERE org = ${org} AND ${isSubmitted()} AND (${isIdle}) AND ${which}
        ORDER BY approver_subject IS NOT NULL, submitted_at LIMIT ${MAX_LISTED + 1}`,
  );

/** Others' requests for one of these scopes. Those that have a yes are among them, since it may no longer count. */
export const submittedTo = (d1: Store, user: string, org: string, scopes: string[], length: number) =>
  submitted(
    d1,
    org,
    sql`user != ${user} AND approvers IN (SELECT value FROM json_each(${JSON.stringify(scopes)}))`,
    length,
  );

export const submittedBy = (d1: Store, user: string, org: string, length: number) =>
  submitted(d1, org, sql`user = ${user}`, length);

/** For an erasure. The requests are their askers', and one that had this user's yes waits for another. */
export const forgetApprover = (user: string): Sql[] => [
  sql`UPDATE core_approvals SET approved_by = '', approver_subject = NULL WHERE approved_by = ${user}`,
  sql`UPDATE core_approvals SET denied_by = '' WHERE denied_by = ${user}`,
];
