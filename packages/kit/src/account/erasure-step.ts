import sql from 'sql-template-tag';
import { revokeAllGrants } from '../auth/oauth/sweep.ts';
import { orgBehind } from '../base/org.ts';
import { requireNoChange } from '../jobs/job.ts';
import { forgetApprover } from '../storage/approvers.ts';
import { erasureId } from '../storage/erasures.ts';
import { eraseUser } from '../storage/users.ts';
import { runDataHook } from './data-hooks.ts';
import { eraseHandleData, eraseObjects, eraseTasks, leaveObjects } from './erase-objects.ts';
import { eraseAuditIn, eraseConnectionsIn, eraseTasksIn, forgetTasksIn, revokeGrantsIn } from './erase-org.ts';
import { eraseEvents, eraseQuotes, eraseRecords, eraseTheirReceipts, leaveHandles } from './erase-records.ts';
import { eraseRows } from './erase-rows.ts';
import { Erasing, type Stage, Superseded } from './erasing.ts';
import { eraseHooksOf, requireParts } from './erasure-parts.ts';
import { signOutOf } from './org-records.ts';
import type { Server } from './steps.ts';

/** These run in order, and each is safe to repeat. A record that locates some data is deleted only after that data. */
const USER_STAGES: Record<string, Stage> = {
  grants: revokeGrants,
  // Before the other objects, to which tasks write.
  tasks: eraseTasks,
  objects: eraseObjects,
  'shared objects': leaveObjects,
  hooks: runEraseHooks,
  'handle data': eraseHandleData,
  // After the objects, which pass their last audit records on.
  quotes: eraseQuotes,
  memberships: leaveHandles,
  rows: eraseRows,
  receipts: eraseTheirReceipts,
  records: eraseRecords,
  events: eraseEvents,
};

const orgStages = (org: string): Record<string, Stage> => ({
  grants: revokeGrantsIn(org),
  tasks: eraseTasksIn(org),
  // A hook may need a connection, to delete what an outside service keeps.
  hooks: runEraseHooks,
  connections: eraseConnectionsIn(org),
  rows: eraseRows,
  receipts: eraseTheirReceipts,
  audit: eraseAuditIn(org),
  'task list': forgetTasksIn(org),
  events: eraseEvents,
});

/** Does a bounded part of an erasure, keeps its progress in D1, and says whether the erasure is done. */
export async function erasureStep(server: Server, owner: string): Promise<boolean> {
  const erasing = await Erasing.resume(server, owner);
  try {
    return !erasing || (await advance(erasing));
  } catch (failure) {
    if (failure instanceof Superseded) return false;
    throw failure;
  }
}

async function advance(erasing: Erasing): Promise<boolean> {
  const { owner, progress, budget } = erasing;
  const org = orgBehind(owner);
  const stages = Object.entries(org ? orgStages(org) : USER_STAGES);
  const reached = stages.findIndex(([name]) => name === progress.stage);
  let isChecked = false;
  for (const [name, stage] of stages.slice(Math.max(reached, 0))) {
    if (name !== progress.stage) await erasing.save(name, '');
    if (budget.isSpent) return false;
    // The later stages would pass over a feature that is missing, and delete the rows by which it finds its data.
    if (!isChecked && name !== 'grants' && name !== 'tasks') {
      await requireParts(erasing.d1, erasing.catalog, owner, { withHooks: true });
      isChecked = true;
    }
    for await (const position of stage(erasing, progress.position)) {
      await erasing.save(name, position);
      if (budget.isSpent) return false;
    }
  }
  const id = erasureId(owner);
  await erasing.transact([
    // A credential that an isolate still trusted may have asked for one meanwhile.
    ...(org
      ? signOutOf(org)
      : [sql`DELETE FROM core_approvals WHERE user = ${owner}`, ...forgetApprover(owner), ...eraseUser(owner)]),
    sql`DELETE FROM core_erasure_progress WHERE id = ${id}`,
    sql`INSERT OR IGNORE INTO core_erased VALUES (${id})`,
    sql`UPDATE core_erasures SET user = NULL, erased_at = ${Date.now()} WHERE id = ${id}`,
  ]);
  return true;
}

async function* revokeGrants({ env, owner }: Erasing, position: string): AsyncGenerator<string> {
  if (position) return;
  await revokeAllGrants(env.OAUTH_KV, owner);
  yield 'done';
}

/**
 * A hook's storage calls cannot be counted, so each hook has a step to itself. The position lists those that have run.
 * It is empty in the step that reaches this stage, which has made calls already and so runs no hook.
 */
async function* runEraseHooks(erasing: Erasing, position: string): AsyncGenerator<string> {
  const { owner, catalog, budget, progress } = erasing;
  const done: string[] = JSON.parse(position || '[]');
  const [name, feature] = [...eraseHooksOf(catalog, owner)].find(([each]) => !done.includes(each)) ?? [];
  if (!name || !feature) return;
  if (position) {
    requireNoChange(await runDataHook(erasing, feature, owner, { hook: 'erase', since: progress.began_at }));
    done.push(name);
  }
  budget.endStep();
  yield JSON.stringify(done);
}
