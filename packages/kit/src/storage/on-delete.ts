import sql, { type Sql } from 'sql-template-tag';
import type { Env } from '../base/env.ts';
import { MINUTE, within } from '../base/time.ts';
import { kindsWith } from './handle-kinds.ts';
import { rulesOf } from './handles.ts';
import { type Store, select } from './store.ts';

/** R2 deletes at most 1,000 keys in one call, so this leaves room for two files a handle. */
const IDS_AT_ONCE = 500;

/** Starts the name under which `core_erasure_parts` records that a kind of handle has `onDelete`. */
export const ON_DELETE_PART = 'onDelete:';

/** The kinds whose `onDelete` is no longer deployed, and that still have a handle which meets the condition. */
export async function kindsLackingOnDelete(d1: Store, condition: Sql): Promise<string[]> {
  const query = sql`
    SELECT part FROM (SELECT substr(name, ${ON_DELETE_PART.length + 1}) AS part FROM core_erasure_parts
      WHERE name GLOB ${`${ON_DELETE_PART}*`})
    WHERE part NOT IN (SELECT value FROM json_each(${JSON.stringify(kindsWith('onDelete'))}))
      AND EXISTS (SELECT 1 FROM handles WHERE kind = part AND ${condition})`;
  return (await select<{ part: string }>(d1, query)).map(({ part }) => part);
}

/** Runs a kind's `onDelete` for the first of its handles that meet the condition, and gives their ids in order. */
export async function runOnDelete(env: Env, d1: Store, kind: string, condition: Sql): Promise<string[]> {
  const query = sql`SELECT id FROM handles WHERE kind = ${kind} AND ${condition} ORDER BY +id LIMIT ${IDS_AT_ONCE}`;
  const ids = (await select<{ id: string }>(d1, query)).map(({ id }) => id);
  const [first] = ids;
  if (first) await within(MINUTE, async () => rulesOf(first)?.onDelete?.([...ids], env));
  return ids;
}
