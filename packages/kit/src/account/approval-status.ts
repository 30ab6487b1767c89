import sql from 'sql-template-tag';
import { digest } from '../base/crypto.ts';
import { reach } from '../base/refusal.ts';
import { withRetry } from '../base/retry.ts';
import { hasSecondYes } from '../call/approver.ts';
import type { RequestContext } from '../http/request-context.ts';
import type { Approval } from '../storage/approvals.ts';
import type { AuditRecord } from '../storage/audit.ts';
import { d1Store, select } from '../storage/store.ts';
import type { TaskReply } from '../tasks/task-object.ts';

/** One that is `waiting` needs the caller's yes, and one that is `submitted` a second person's. */
export type State =
  | 'waiting'
  | 'submitted'
  | 'approved'
  | 'running'
  | 'done'
  | 'failed'
  | 'unknown'
  | 'denied'
  | 'expired'
  | 'replaced'
  | 'withdrawn';

export interface Status {
  state: State;
  /** What the app was told of a failure, or why the approval was withdrawn. */
  problem?: string | null;
  /** A repeat of the call would still be carried out. */
  isLive?: boolean;
  /** It started a task that did not finish, whose earlier steps stay done. */
  isPartial?: boolean;
}

/** What has become of an approval. The record of the change itself comes before anything that the row says. */
export async function statusOf(ctx: RequestContext, approval: Approval): Promise<Status> {
  const { decision, ended, problem, attempts } = approval;
  const ofTask = approval.task && (await taskStatus(ctx, approval, approval.task));
  if (ofTask) return ofTask;
  const records = decision ? await recordsOf(ctx, approval) : [];
  const open = records.filter(({ outcome }) => outcome === 'outcome_unknown');
  const isRefused = records.length > 0 && records.every(({ outcome }) => outcome === 'refused');
  const done = records.find(({ outcome }) => outcome === 'done');
  // The task has expired. Its record has a note only if it did not reach its end.
  if (done)
    return approval.task && done.note ? { state: 'failed', problem: done.note, isPartial: true } : { state: 'done' };
  if (open.length > 0) return { state: open.some(({ isRunning }) => isRunning) ? 'running' : 'unknown' };
  // A Durable Object passes its audit record on a moment later.
  if (ended === 'spent') return { state: isRefused ? 'failed' : 'done' };

  const hasExpired = approval.expires_at <= Date.now();
  if (attempts !== '[]' && !problem && !isRefused) return { state: hasExpired ? 'unknown' : 'running' };
  if (decision === 'deny') return { state: 'denied' };
  if (ended === 'replaced') return { state: 'replaced' };
  if (ended === 'withdrawn') return { state: 'withdrawn', problem };
  if (approval.submitted_at && !hasExpired && !(await hasSecondYes(ctx, approval)))
    return { state: 'submitted', problem, isLive: true };
  if (approval.submitted_at && hasExpired && approval.approved_by === null) return { state: 'expired' };
  if (problem || isRefused) return { state: 'failed', problem, isLive: !hasExpired };
  // 0.2.0 did not note its attempts, and may have left the receipt in a Durable Object.
  if (hasExpired) return { state: decision && approval.arguments === null ? 'unknown' : 'expired' };
  return decision ? { state: 'approved', isLive: true } : { state: 'waiting' };
}

function recordsOf({ env }: RequestContext, { user, confirmation, attempts, ended, arguments: shown }: Approval) {
  // 0.2.0 noted no attempts. Now a replacement, or the same call in a dialog, may share the confirmation.
  const spent = ended || shown !== null ? null : digest(user, confirmation);
  return select<Pick<AuditRecord, 'outcome' | 'note'> & { isRunning: number }>(
    d1Store(env.DB),
    sql`SELECT outcome, note, lease_until > ${Date.now()} AS isRunning FROM audit LEFT JOIN receipts USING (id)
        WHERE id IN (SELECT value FROM json_each(${attempts}) UNION SELECT id FROM receipts WHERE confirmation = ${spent})`,
  );
}

async function taskStatus(
  ctx: RequestContext,
  { user, org, access }: Approval,
  id: string,
): Promise<Status | undefined> {
  // The page may be an approver's, and the task answers only its own user.
  const principal = { user, org: org ?? undefined, scopes: [access] };
  const read = async () => ctx.env.TASKS.getByName(id).serve(id, principal, { action: 'read' });
  const { task }: TaskReply = JSON.parse(await withRetry(() => reach(read)));
  if (!task) return undefined;
  const { status, outcome } = task;
  if (status === 'working' || status === 'input_required') return { state: 'running' };
  if (outcome?.failure?.code === 'outcome_unknown') return { state: 'unknown' };
  if (status === 'completed' && !outcome?.failure) return { state: 'done' };
  return { state: 'failed', problem: outcome?.failure?.explanation ?? 'The task was cancelled.', isPartial: true };
}
