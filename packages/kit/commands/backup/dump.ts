import { isUtf8 } from 'node:buffer';
import sql, { empty, join, raw, type Sql } from 'sql-template-tag';
import { quoted } from '../../src/storage/tables.ts';
import type { Layout, Page, Table, Value, Values } from './format.ts';
import { asSql, combined, listOf, rowsOf, type Store } from './store.ts';

const PAGE_ROWS = 1000;
/** A page ends with the row that passes this. */
const PAGE_BYTES = 512 * 1024;

/** Their tables are made, but stay empty. A restored task order would run its task a second time. */
const LEFT_EMPTY = [
  ...['core_operator_tokens', 'core_sessions', 'core_approvals', 'task_orders'],
  ...['core_pause', 'core_pause_waiting', 'core_job_leases'],
];

/**
 * Reads every row and, of an object, its key-value storage. The first pages of all are one transaction, and for most
 * objects that is all there is. `onChange` is called as soon as what has been read may not be of one moment.
 */
export async function* dump(given: Store, layout: Layout, onChange: () => void): AsyncGenerator<Page | Values> {
  let revision: number | undefined;
  const store: Store = async (...request) => {
    const answer = await given(...request);
    revision ??= answer.revision;
    if (answer.revision !== revision || String(answer.migrated) !== String(layout.migrated)) onChange();
    return answer;
  };

  const tables = layout.tables.filter(({ name }) => layout.handle || !LEFT_EMPTY.includes(name));
  const queries = tables.map((table) => pageQuery(table));
  const first = await store(queries, { page: {} });
  for (const [position, table] of tables.entries()) yield* pagesOf(store, table, first.rows?.[position] ?? []);
  for (let { page } = first; page?.values.length; ) {
    yield { values: page.values };
    if (page.last === undefined) break;
    ({ page } = await store([], { page: { after: page.last } }));
  }
}

async function* pagesOf(store: Store, table: Table, first: Value[][]): AsyncGenerator<Page> {
  let after: Value[] | undefined;
  for (let page = first; page.length > 0; page = await rowsOf(store, pageQuery(table, after))) {
    const rows = await exactRows(store, table, page, after);
    yield { table: table.name, rows };
    // JSON is never much shorter than what SQLite counted, so a page this short was not cut.
    if (rows.length < PAGE_ROWS && Buffer.byteLength(JSON.stringify(page)) < PAGE_BYTES / 2) return;
    if (table.key[0] === table.columns[0]) after = rows.at(-1)?.slice(0, table.key.length);
    else after = (await rowsOf(store, rowidQuery(table, rows.length, after)))[0]?.map(decode);
    if (!after) return;
  }
}

/** SQLite can hold text that is not UTF-8, and JavaScript reads that as U+FFFD. Such columns are read again as bytes. */
async function exactRows(store: Store, table: Table, page: Value[][], after?: Value[]): Promise<Value[][]> {
  const mayBeLossy = (value?: Value) => typeof value === 'string' && value.includes('\ufffd');
  const asBytes = table.columns.map((_column, at) => page.some((row) => mayBeLossy(row[at])));
  const exact = asBytes.includes(true) ? await rowsOf(store, pageQuery(table, after, asBytes)) : page;
  return exact.map((row) => row.map((value, at) => (asBytes[at] ? decodeBytes(value) : decode(value))));
}

/** Goes on from the last key, not from an offset, so that every page costs the same. */
function rowsAfter({ name, key }: Table, after?: Value[]): Sql {
  const condition = after ? sql`WHERE (${listOf(key)}) > (${join(after.map(asSql))})` : empty;
  return sql`FROM ${quoted(name)} ${condition} ORDER BY ${listOf(key)}`;
}

function pageQuery(table: Table, after?: Value[], asBytes: boolean[] = []): Sql {
  const columns = table.columns.map(quoted);
  const rest = rowsAfter(table, after);
  const sizes = columns.map((column) => sql`coalesce(octet_length(${column}), 0)`);
  return sql`
    SELECT ${join(columns.map((column, at) => sql`${encoded(column, asBytes[at])} AS ${raw(`"column ${at}"`)}`))} ${rest}
    LIMIT (
      SELECT count(*) FROM (
        SELECT sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS before
        FROM (SELECT ${combined(sizes, '+')} AS size ${rest} LIMIT ${raw(String(PAGE_ROWS))})
      ) WHERE before < ${raw(String(PAGE_BYTES))}
    )`;
}

/** Where a page ended, for a table with no room for its rowid among its columns. */
const rowidQuery = (table: Table, count: number, after?: Value[]): Sql =>
  sql`SELECT ${encoded(raw('_rowid_'))} ${rowsAfter(table, after)} LIMIT 1 OFFSET ${count - 1}`;

/** JavaScript would round a 64-bit integer, and take 1.0 for 1. So those are sent as text with the prefix n, and real text with t. */
function encoded(column: Sql, asBytes = false): Sql {
  const textAndBlob = asBytes
    ? sql`WHEN 'text' THEN CAST('t' || ${column} AS BLOB) WHEN 'blob' THEN CAST('b' || ${column} AS BLOB)`
    : sql`WHEN 'text' THEN 't' || ${column}`;
  return sql`CASE typeof(${column}) ${textAndBlob}
    WHEN 'real' THEN 'n' || quote(${column})
    WHEN 'integer' THEN iif(${column} BETWEEN -9007199254740991 AND 9007199254740991, ${column}, 'n' || ${column})
    ELSE ${column} END`;
}

function decode(value: Value): Value {
  if (typeof value !== 'string') return value;
  return value.startsWith('t') ? value.slice(1) : { number: value.slice(1).replace('Inf', '9e999') };
}

function decodeBytes(value: Value): Value {
  if (typeof value !== 'object' || value === null || !('base64' in value)) return decode(value);
  const marked = Buffer.from(value.base64, 'base64');
  const bytes = marked.subarray(1);
  if (marked.toString('latin1', 0, 1) === 'b') return { base64: bytes.toString('base64') };
  return isUtf8(bytes) ? bytes.toString() : { text: bytes.toString('base64') };
}
