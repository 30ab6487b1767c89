import sql, { empty, join, raw, type Sql } from 'sql-template-tag';
import type { Shape } from '../storage/rows/schema.ts';
import { type Store, select } from '../storage/store.ts';
import { columnsIn, quoted } from '../storage/tables.ts';

// Rows are first listed by key and size, and then read or deleted a page at a time. So a page has a known size before
// it is read, no row moves to another page when one is deleted, and the cost does not depend on the order of an index.

const PAGE_BYTES = 1024 * 1024;
const PAGE_ROWS = 2000;
const LISTED_ROWS = 100_000;
const LISTED_BYTES = 4 * 1024 * 1024;

/** Some rows of one table. Both conditions mean the same. */
export interface RowSet {
  table: Shape;
  /** Columns that together tell one row from all others. */
  key: string[];
  /** The cheap way to find all of them. */
  where: Sql;
  /** The cheap way to test one. */
  test: Sql;
}

/** Where a listing starts, and how many rows it may have. */
export interface ListFrom {
  after?: string;
  limit: number;
}

export interface Listing {
  /** Each is a JSON array of keys. */
  pages: string[];
  next: ListFrom;
  isComplete: boolean;
}

export const keyOf = ({ hasRowid, primaryKey, columns }: Shape): string[] => {
  const rowid = hasRowid && ['rowid', '_rowid_', 'oid'].find((name) => !columns.includes(name));
  return rowid ? [rowid] : primaryKey;
};

/** The next rows in the order of their keys. `columns` are those whose size counts. */
export async function listRows(store: Store, rows: RowSet, columns: string[], from?: ListFrom): Promise<Listing> {
  const { name, hasRowid } = rows.table;
  // Any key but a rowid may be long, so the first listing is short, and its keys show how many fit in the next.
  const { after, limit }: ListFrom = from ?? { limit: hasRowid ? LISTED_ROWS : PAGE_ROWS };
  const key = columnsIn(name, rows.key);
  const parts = rows.key.map((column) => encoded(columnsIn(name, [column])));
  const sizes = columns.map((column) => sizeOf(columnsIn(name, [column])));
  const isLater = after && sql`AND (${key}) > (SELECT ${decoded(rows)} FROM (SELECT ${after} AS value) AS core_keys)`;
  const listed = await select<{ id: string; size: number }>(
    store,
    sql`SELECT json_array(${join(parts)}) AS id, ${sumOf(sizes)} AS size FROM ${quoted(name)}
        WHERE (${rows.where}) ${isLater || empty} ORDER BY ${key} LIMIT ${limit}`,
  );

  const pages: string[][] = [];
  let [page, bytes]: [string[], number] = [[], Infinity];
  for (const { id, size } of listed) {
    bytes += size + id.length;
    if (bytes > PAGE_BYTES || page.length === PAGE_ROWS) {
      [page, bytes] = [[], size + id.length];
      pages.push(page);
    }
    page.push(id);
  }
  const keyBytes = listed.reduce((sum, { id }) => sum + id.length, 1);
  const next = {
    after: page.at(-1),
    limit: Math.min(Math.ceil((listed.length * LISTED_BYTES) / keyBytes), LISTED_ROWS),
  };
  return { pages: pages.map((ids) => `[${ids}]`), next, isComplete: listed.length < limit };
}

/** A condition for the rows of one page. Each is tested again, since its key may have gone to somebody else's row. */
export const isOnPage = (rows: RowSet, page: string): Sql => sql`
  (${columnsIn(rows.table.name, rows.key)}) IN (SELECT ${decoded(rows)} FROM json_each(${page}) AS core_keys) AND +(${rows.test})`;

/** The same rows in their order, for a SELECT. */
export const fromPage = (rows: RowSet, page: string): Sql => sql`
  FROM json_each(${page}) AS core_keys CROSS JOIN ${quoted(rows.table.name)}
  WHERE (${columnsIn(rows.table.name, rows.key)}) = (${decoded(rows)}) AND +(${rows.test})`;

// A key is passed on as JSON text, because JavaScript could round a number or replace invalid UTF-8.
const encoded = (column: Sql) => sql`
  CASE typeof(${column}) WHEN 'integer' THEN ${column} WHEN 'real' THEN 'r' || quote(${column})
    WHEN 'text' THEN 't' || hex(${column}) ELSE 'b' || hex(${column}) END`;

const decoded = ({ key }: RowSet) =>
  join(
    key.map((_column, position) => {
      const part = raw(`core_keys.value ->> ${position}`);
      const rest = sql`substr(${part}, 2)`;
      return sql`CASE substr(${part}, 1, 1) WHEN 'r' THEN CAST(${rest} AS REAL)
        WHEN 't' THEN CAST(unhex(${rest}) AS TEXT) WHEN 'b' THEN unhex(${rest}) ELSE ${part} END`;
    }),
  );

/** D1 sends a BLOB as a list of numbers, which is several times as long. */
const sizeOf = (column: Sql) =>
  sql`(16 + coalesce(octet_length(${column}), 0) * iif(typeof(${column}) = 'blob', 4, 1))`;

/** In halves, since the runtime limits how deep an expression may be. */
function sumOf(terms: Sql[]): Sql {
  if (terms.length <= 1) return terms[0] ?? sql`0`;
  const half = terms.length >> 1;
  return sql`(${sumOf(terms.slice(0, half))} + ${sumOf(terms.slice(half))})`;
}
