import sql, { type Sql } from 'sql-template-tag';
import { DefinitionError, LimitReached, Paused, Refusal, type RefusalCode, unavailable } from '../base/refusal.ts';
import { withRetry } from '../base/retry.ts';
import { around } from './rows/across-users.ts';

export type Row = Record<string, SqlStorageValue>;

export interface Query {
  text: string;
  values: unknown[];
}

/** D1 or one Durable Object. Both are SQLite: each runs a list of queries as one transaction, in one round trip. */
export type Store = (queries: Query[]) => Promise<Row[][]>;

/** A condition inside a transaction. If `query` finds a row, everything is rolled back and `error` is thrown. */
export interface Guard {
  query: Sql;
  error: (found: string) => Error;
}

export type Statement = Sql | Guard;

/** Where a binding that has been gated keeps the methods that it had before. */
export const PLAIN = Symbol.for('mcp-edge.plain');

export const plain = (db: D1Database): Pick<D1Database, 'prepare' | 'batch'> => Reflect.get(db, PLAIN) ?? db;

const metas = new WeakMap<Row[], D1Result['meta']>();
/** D1 gives a BLOB as a list of bytes. Only such a list may be bound again: any other is a mistake for `join`. */
const blobs = new WeakSet<object>();

/** What D1 said of the statement that gave these rows. */
export const metaOf = (rows: Row[]) => metas.get(rows) as D1Result['meta'];

/** For the kit's own SQL, which sees every row. An author's comes here through a `ScopedStore`. */
export const d1Store =
  (binding: D1Database): Store =>
  async (queries) => {
    const db = plain(binding);
    const answers = await db.batch<Row>(queries.map(({ text, values }) => db.prepare(text).bind(...values)));
    for (const { results, meta } of answers) {
      metas.set(results, meta);
      for (const row of results) for (const value of Object.values(row)) if (Array.isArray(value)) blobs.add(value);
    }
    return answers.map((answer) => answer.results);
  };

/**
 * Refuses the whole change if `condition` is true at this point of the transaction.
 * @example refuseIf(sql`(SELECT stock FROM products WHERE id = ${id}) < 1`, 'conflict', 'That is sold out.')
 */
export const refuseIf = (condition: Sql, code: RefusalCode, explanation: string): Guard =>
  refuseOn(around(condition, sql`SELECT 1 WHERE ${condition}`), code, () => explanation);

/** Refuses the whole change if `query`, which selects one column, finds a row. `explain` gets that value. */
export const refuseOn = (query: Sql, code: RefusalCode, explain: (found: string) => string): Guard => ({
  query,
  error: (found) => new Refusal(code, explain(found)),
});

/** A stored time as ISO 8601 text, for a result that is built in SQL. */
export const isoTime = (milliseconds: Sql): Sql =>
  sql`strftime('%Y-%m-%dT%H:%M:%fZ', ${milliseconds} / 1000.0, 'unixepoch')`;

/** Runs the statements, all or none, and gives the rows of each. */
export async function transact(store: Store, statements: Statement[]): Promise<Row[][]> {
  const queries = statements.map((statement, position) => {
    const query = 'error' in statement ? abortIfFound(statement.query, position) : statement;
    return { text: query.sql, values: query.values.map(storable) };
  });
  try {
    return await store(queries);
  } catch (failure) {
    const error = explain(failure, statements);
    if (error instanceof LimitReached && error.limit.stopsD1Writes) refusedWrites.isNews = true;
    throw error;
  }
}

/** Whether D1 has refused this isolate a write for a limit, since limits.ts last passed that on. */
export const refusedWrites = { isNews: false };

/** The rows of one query that is safe to repeat. */
export const select = async <T = Row>(store: Store, query: Sql): Promise<T[]> =>
  (await withRetry(() => transact(store, [query])))[0] as T[];

/** D1 and Durable Objects each have their own way with anything but text, numbers and bytes. This makes them agree. */
export function storable(value: unknown): unknown {
  if (value === undefined || value === null) return null;
  if (typeof value === 'string') return value.toWellFormed();
  if (typeof value === 'number' || value instanceof ArrayBuffer || value instanceof Uint8Array) return value;
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  if (typeof value === 'boolean' || (typeof value === 'bigint' && Number.isSafeInteger(Number(value))))
    return Number(value);
  if (Array.isArray(value) && blobs.has(value)) return new Uint8Array(value);
  if (Array.isArray(value))
    throw new DefinitionError(
      'It binds a list in SQL. Use join() for IN (…), JSON.stringify() for JSON, or a Uint8Array for bytes.',
    );
  if (typeof value === 'bigint')
    throw new DefinitionError('It binds an integer beyond 2^53 in SQL. Bind it as text, inside CAST(… AS INTEGER).');
  throw new DefinitionError(
    `It binds ${Object.prototype.toString.call(value)} in SQL, which takes only text, numbers, booleans, bytes and null. Use getTime(), JSON.stringify() or join().`,
  );
}

// A D1 batch rolls back only on an error, and plain SQL cannot raise one. An invalid JSON path does, and SQLite
// repeats the path in its message, which tells us which guard fired and what it found.
const abortIfFound = (query: Sql, position: number) => sql`
  WITH guarded (value) AS (${query})
  SELECT json_extract('{}', coalesce((SELECT ${`guard:${position}:`} || hex(value) FROM guarded), '$'))`;

const FIRED_GUARD = /JSON path[^']*'guard:(\d+):([0-9A-F]*)'/;
const FAULTY_SQL = /SQLITE_(ERROR|CONSTRAINT|MISMATCH|RANGE|TOOBIG)|D1_TYPE_ERROR/;

/** What the kit's own checks inside a statement put into SQLite's error. */
export const NOT_YOURS = 'core:not yours';
export const NO_ORG = 'core:no organisation';
export const ORG_ERASED = 'core:erased organisation';
export const USER_ERASED = 'core:erased user';
export const NOT_ERASABLE = 'core:not erasable';
export const INEXACT = 'core:inexact';

export class NoOrg extends Refusal {
  constructor() {
    super(
      'forbidden',
      "This is about an organisation's records, and your credential names no organisation. Sign in as a member of one, or use a key that was made for one.",
    );
  }
}

export const notErasable = (): DefinitionError =>
  new DefinitionError(
    "A member's erasure would delete an organisation's rows, or an organisation's a member's own. Correct the hook, trigger or foreign key that does it.",
  );

export const notMigrated = (cause: unknown): Refusal =>
  new Refusal('unavailable', "The server's database lacks a table that this needs. Its log names the table.", {
    cause,
  });

export const inexact = (what: string): DefinitionError =>
  new DefinitionError(
    `${what} holds an integer beyond 2^53, which JavaScript would round. Select it as CAST(… AS TEXT).`,
  );

function explain(failure: unknown, statements: Statement[]): unknown {
  if (failure instanceof Refusal) return failure;
  const message = String(failure);
  const [, position, found = ''] = FIRED_GUARD.exec(message) ?? [];
  const guard = statements[Number(position)];
  if (guard && 'error' in guard) return guard.error(Buffer.from(found, 'hex').toString());
  if (Paused.explains(failure)) return new Paused();
  if (message.includes(NOT_YOURS))
    return new Refusal(
      'not_found',
      'You have no such record, or may not change it. Nothing was changed. Check the id.',
    );
  if (message.includes(NO_ORG)) return new NoOrg();
  if (message.includes(ORG_ERASED))
    return new Refusal('forbidden', 'A row is for an organisation whose data has been erased. Nothing was changed.');
  if (message.includes(USER_ERASED))
    return new Refusal('forbidden', 'A row is for a user whose data has been erased. Nothing was changed.');
  if (message.includes(NOT_ERASABLE)) return notErasable();
  if (message.includes(INEXACT)) return inexact('Its result');
  if (message.includes('no such table')) return notMigrated(failure);
  if (message.includes('string or blob too big'))
    return new Refusal('limit_exceeded', 'A stored row may hold at most 2 MB. Nothing was changed.');
  return FAULTY_SQL.test(message) ? failure : unavailable(failure);
}
