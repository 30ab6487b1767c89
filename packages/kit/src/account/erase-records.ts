import sql, { raw, type Sql } from 'sql-template-tag';
import { orgBehind } from '../base/org.ts';
import { mayBeShared } from '../storage/handle-kinds.ts';
import { eraseReceipts } from '../storage/receipts.ts';
import { select } from '../storage/store.ts';
import type { Erasing, Stage } from './erasing.ts';

// The kit's own records in D1.

export const ROWS_AT_ONCE = 2000;
const SCANNED_AT_ONCE = 20_000;

/** What members confirmed or noted in the user's handles may quote what those held. Their records stay, without that text. */
export const eraseQuotes: Stage = async function* (erasing, after) {
  const { owner: user, d1 } = erasing;
  const shared = sql`
    SELECT id FROM handles WHERE owner = ${user} AND ${mayBeShared()}
    UNION ALL SELECT id FROM core_past_handles WHERE owner = ${user}`;
  if ((await select(d1, sql`${shared} LIMIT 1`)).length === 0) return;
  // An approval that names one of those handles can come to nothing now.
  await erasing.transact([
    sql`DELETE FROM core_approvals WHERE EXISTS (SELECT 1 FROM (${shared}) AS theirs WHERE instr(arguments, theirs.id))`,
  ]);
  // The subject is a list of ids with spaces between them, which this turns into a JSON array.
  const named = sql`json_each('[' || replace(json_quote(subject), ' ', '","') || ']')`;
  yield* scan(
    erasing,
    'audit',
    after,
    (isInRange) => sql`
      UPDATE audit SET question = NULL, note = NULL
      WHERE ${isInRange} AND user != ${user} AND coalesce(question, note) IS NOT NULL
        AND EXISTS (SELECT 1 FROM ${named} AS named WHERE named.value IN (${shared}))`,
  );
};

export const leaveHandles: Stage = (erasing) => {
  const some = sql`SELECT handle FROM core_members WHERE user = ${erasing.owner} ORDER BY handle LIMIT ${ROWS_AT_ONCE}`;
  return repeat(erasing, [
    sql`DELETE FROM core_invitations WHERE handle IN (${some})`,
    sql`DELETE FROM core_members WHERE user = ${erasing.owner} AND handle IN (${some}) RETURNING 1`,
  ]);
};

export const eraseTheirReceipts: Stage = (erasing, after) =>
  scan(erasing, 'receipts', after, (isInRange) => sql`${eraseReceipts(erasing.owner)} AND ${isInRange}`);

export const eraseRecords: Stage = (erasing) => {
  const { owner: user } = erasing;
  return repeat(erasing, [
    sql`DELETE FROM core_past_handles
        WHERE id IN (SELECT id FROM core_past_handles WHERE owner = ${user} LIMIT ${ROWS_AT_ONCE}) RETURNING 1`,
    sql`UPDATE audit SET user = '', subject = '', question = NULL, note = NULL
        WHERE id IN (SELECT id FROM audit WHERE user = ${user} AND user != '' LIMIT ${ROWS_AT_ONCE}) RETURNING 1`,
    sql`UPDATE audit SET approved_by = ''
        WHERE id IN (SELECT id FROM audit WHERE approved_by = ${user} LIMIT ${ROWS_AT_ONCE}) RETURNING 1`,
  ]);
};

const isTheirEvent = (owner: string) => (orgBehind(owner) ? sql`org = ${orgBehind(owner)}` : sql`owner = ${owner}`);

export const eraseEvents: Stage = (erasing) =>
  repeat(erasing, [
    sql`DELETE FROM core_events WHERE seq IN (SELECT seq FROM core_events WHERE ${isTheirEvent(erasing.owner)} LIMIT ${ROWS_AT_ONCE}) RETURNING 1`,
  ]);

/** Runs the statements again and again, until none of them returns a full batch of rows. */
export async function* repeat(erasing: Erasing, statements: Sql[]): AsyncGenerator<string> {
  while ((await erasing.transact(statements)).some((rows) => rows.length === ROWS_AT_ONCE)) yield '';
}

/** Goes through a table by ranges of its ids. Erasures are rare, so this costs less than an index would. */
export async function* scan(erasing: Erasing, table: string, after: string, change: (isInRange: Sql) => Sql) {
  for (let last = after; ; yield last) {
    const end = sql`SELECT id FROM ${raw(table)} WHERE id > ${last} ORDER BY id LIMIT 1 OFFSET ${SCANNED_AT_ONCE - 1}`;
    const [next] = await select<{ id: string }>(erasing.d1, end);
    await erasing.transact([change(next ? sql`id > ${last} AND id <= ${next.id}` : sql`id > ${last}`)]);
    if (!next) return;
    last = next.id;
  }
}
