import sql, { type Sql } from 'sql-template-tag';
import type { Env } from '../base/env.ts';
import { MINUTE, within } from '../base/time.ts';
import { rulesOf } from './handles.ts';
import { type Store, select } from './store.ts';

/** R2 deletes at most 1,000 keys in one call, so this leaves room for two files a handle. */
const IDS_AT_ONCE = 500;

/** Runs a kind's `onDelete` for the first of its handles that meet the condition, and gives their ids in order. */
export async function runOnDelete(env: Env, d1: Store, kind: string, condition: Sql): Promise<string[]> {
  const query = sql`SELECT id FROM handles WHERE kind = ${kind} AND ${condition} ORDER BY +id LIMIT ${IDS_AT_ONCE}`;
  const ids = (await select<{ id: string }>(d1, query)).map(({ id }) => id);
  const [first] = ids;
  if (first) await within(MINUTE, async () => rulesOf(first)?.onDelete?.([...ids], env));
  return ids;
}
