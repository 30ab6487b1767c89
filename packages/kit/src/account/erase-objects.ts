import sql, { type Sql } from 'sql-template-tag';
import { isRefusal, reach } from '../base/refusal.ts';
import { withRetry } from '../base/retry.ts';
import { hasKindAmong, hasObject, kindsWith } from '../storage/handle-kinds.ts';
import { handleWithId } from '../storage/handles.ts';
import { storeAt } from '../storage/location.ts';
import { runOnDelete } from '../storage/on-delete.ts';
import { eraseReceipts } from '../storage/receipts.ts';
import { select, transact } from '../storage/store.ts';
import type { Erasing, Stage } from './erasing.ts';

const AT_ONCE = 8;
/** More than one step can take. */
const LISTED = 32;

/** Release 0.1.0 gave tasks the kind `task`. */
export const eraseTasks: Stage = (erasing, after) =>
  eraseTasksAmong(erasing, ownIds(erasing, hasKindAmong(['core:task', 'task'])), after);

export const eraseTasksAmong = (erasing: Erasing, ids: Sql, after: string): AsyncGenerator<string> =>
  forEach(erasing, ids, after, (id) => call(erasing, () => erasing.env.TASKS.getByName(id).erase()));

export const eraseObjects: Stage = (erasing, after) =>
  forEach(erasing, ownIds(erasing, hasObject()), after, (id) => syncToD1(erasing, id, true));

/** Runs `onDelete` for the user's handles. The position holds the last id that is done, for each kind. */
export const eraseHandleData: Stage = async function* ({ env, d1, owner, budget }, position) {
  const done = new Map<string, string>(JSON.parse(position || '[]'));
  for (const kind of kindsWith('onDelete')) {
    for (;;) {
      const ids = await runOnDelete(env, d1, kind, sql`owner = ${owner} AND id > ${done.get(kind) ?? ''}`);
      const last = ids.at(-1);
      if (!last) break;
      budget.endStep();
      yield JSON.stringify([...done.set(kind, last)]);
    }
  }
};

/** Removes the user from the objects that others have shared with them. */
export const leaveObjects: Stage = (erasing, after) => {
  const { env, owner: user, budget } = erasing;
  const shared = sql`
    SELECT handle AS id FROM core_members
    WHERE user = ${user} AND EXISTS (SELECT 1 FROM handles WHERE handles.id = handle AND ${hasObject()})`;
  const leaving = [
    sql`DELETE FROM core_invitations WHERE EXISTS (SELECT 1 FROM core_members WHERE user = ${user})`,
    sql`DELETE FROM core_members WHERE user = ${user}`,
    eraseReceipts(user),
  ];
  return forEach(erasing, shared, after, async (id) => {
    const object = budget.counting(storeAt(env, handleWithId(id), { isNewChange: true }));
    await withRetry(() => transact(object, leaving)).catch((failure) => {
      if (!isRefusal(failure, 'not_found')) throw failure;
    });
    await syncToD1(erasing, id, false);
  });
};

const ownIds = ({ owner }: Erasing, hasKind: Sql) => sql`SELECT id FROM handles WHERE owner = ${owner} AND ${hasKind}`;

const syncToD1 = (erasing: Erasing, id: string, thenDelete: boolean) =>
  call(erasing, () => handleWithId(id).rules.object?.(erasing.env).getByName(id).syncToD1(thenDelete));

async function call({ budget }: Erasing, toObject: () => unknown): Promise<void> {
  budget.count(1);
  await withRetry(() => reach(async () => toObject()));
}

/** Does the work for each id that the query selects, in order. The position is the last id that is done. */
export async function* forEach(erasing: Erasing, ids: Sql, after: string, work: (id: string) => Promise<void>) {
  for (let last = after; ; ) {
    const query = sql`SELECT id FROM (${ids}) WHERE id > ${last} ORDER BY id LIMIT ${LISTED}`;
    const waiting = (await select<{ id: string }>(erasing.d1, query)).map(({ id }) => id);
    const isLast = waiting.length < LISTED;
    while (waiting.length > 0) {
      const group = waiting.splice(0, AT_ONCE);
      const results = await Promise.allSettled(group.map(work));
      for (const result of results) if (result.status === 'rejected') throw result.reason;
      last = group.at(-1) ?? last;
      yield last;
    }
    if (isLast) return;
  }
}
