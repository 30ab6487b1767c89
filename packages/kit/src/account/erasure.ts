import sql, { raw } from 'sql-template-tag';
import { invalidateHolders } from '../auth/credential-cache.ts';
import { orgAsOwner, orgBehind } from '../base/org.ts';
import { withRetry } from '../base/retry.ts';
import { removeConnections } from '../connections/records.ts';
import { revokeGrants } from '../connections/revoke.ts';
import { forgetApprover } from '../storage/approvers.ts';
import { erasureId } from '../storage/erasures.ts';
import { noteErasure } from '../storage/revocations.ts';
import { d1Store, select, transact } from '../storage/store.ts';
import { lockOut } from './org-records.ts';
import { type Server, stepsOf } from './steps.ts';

/** Each is one of the 1,000 calls that the Free plan allows an invocation, and a cron takes up three erasures. */
const STEPS_AT_A_TIME = 200;

/** From here on the user or organisation is locked out, and the erasure will be finished whatever happens. */
export function beginErasure(server: Server, owner: string): Promise<void> {
  const org = orgBehind(owner);
  return org ? beginForOrg(server, org) : beginForUser(server, owner);
}

const noteBeginning = (owner: string) => [
  sql`REPLACE INTO core_erasures VALUES (${erasureId(owner)}, ${owner}, ${Date.now()})`,
  noteErasure(owner),
];

async function beginForOrg({ env }: Server, org: string): Promise<void> {
  await withRetry(() => transact(d1Store(env.DB), [...noteBeginning(orgAsOwner(org)), ...lockOut(org)]));
  invalidateHolders((principal) => principal.org === org);
}

async function beginForUser({ env }: Server, user: string): Promise<void> {
  const tables = [
    'access_keys',
    'core_sessions',
    'core_memberships',
    'core_grants',
    'core_approvals',
    'core_subscriptions',
  ];
  const [connections = []] = await withRetry(() =>
    transact(d1Store(env.DB), [
      removeConnections(user),
      ...noteBeginning(user),
      ...tables.map((table) => sql`DELETE FROM ${raw(table)} WHERE user = ${user}`),
      ...forgetApprover(user),
      // So that no object takes a handle over, and no task starts, after it has been erased.
      sql`UPDATE handles SET finished = 1 WHERE owner = ${user} AND NOT finished`,
      sql`DELETE FROM task_orders WHERE id IN (SELECT id FROM handles WHERE owner = ${user})`,
    ]),
  );
  invalidateHolders((principal) => principal.user === user);
  await revokeGrants(env, user, connections);
}

/** Goes on from where the erasure stands, and says whether it is done. If it is not, the cron goes on with it. */
export async function finishErasure(server: Server, owner: string): Promise<boolean> {
  const step = stepsOf(server, 'erase', owner);
  for (let taken = 0; taken < STEPS_AT_A_TIME; taken++) if ((await step()).isDone) return true;
  return false;
}

/** The cron's part. One erasure that cannot be finished holds up no other. */
export async function resumeErasures(server: Server): Promise<void> {
  const query = sql`SELECT user FROM core_erasures WHERE user IS NOT NULL ORDER BY random() LIMIT 3`;
  const pending = await select<{ user: string }>(d1Store(server.env.DB), query);
  const results = await Promise.allSettled(pending.map(({ user }) => finishErasure(server, user)));
  for (const result of results) if (result.status === 'rejected') throw result.reason;
}
