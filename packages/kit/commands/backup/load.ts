import sql, { join, raw, type Sql } from 'sql-template-tag';
import { quoted } from '../../src/storage/tables.ts';
import type { Layout, Page, Table, Value, Values } from './format.ts';
import { byDependence, isIndexOfTable } from './layout.ts';
import { asSql, combined, listOf, type Store } from './store.ts';

/** D1's limits for one statement are 100 bound values and 100 kB. */
const MAX_BOUND = 100;
const MAX_INLINED = 2000;
const BATCH_BYTES = 256 * 1024;
/** A store counts as large once its rows have taken this many requests. */
const LARGE_STORE_REQUESTS = 40;

/** SQLite makes this table itself, and writes to it with every insert. */
const SEQUENCES = 'sqlite_sequence';

/**
 * Makes a store's tables as the backup has them, and fills them. Triggers come last, since the rows already hold what
 * they did. Foreign keys cannot be turned off, so tables that refer to themselves wait in copies that have none.
 */
export class Loader {
  readonly #store: Store;
  readonly #layout: Layout;
  readonly #waiting: Table[];
  /** Each with the table to whose count it adds, if it selects one. */
  #batch: [Sql, counts?: string][];
  #bytes = 0;
  #requests = 0;
  /** By table, the rows that were not restored because the backup lacks a row that they refer to. */
  readonly orphans = new Map<string, number>();

  /** `before` runs in one transaction with the making of the tables. */
  constructor(store: Store, layout: Layout, before: Sql[] = []) {
    this.#store = store;
    this.#layout = layout;
    this.#waiting = [
      ...byDependence(layout.tables).circular,
      ...layout.tables.filter(({ name }) => name === SEQUENCES),
    ];
    const made = layout.schema.filter(
      (item) => item.type !== 'trigger' && item.name !== SEQUENCES && !isPlainIndex(item),
    );
    this.#batch = [
      ...before,
      ...made.map(({ sql }) => raw(sql)),
      ...this.#waiting.map((table) => sql`CREATE TABLE ${copyOf(table)} (${listOf(table.columns)})`),
    ].map((statement) => [statement]);
  }

  async add({ table: name, rows }: Page): Promise<void> {
    const table = this.#layout.tables.find((other) => other.name === name);
    if (!table) throw new Error(`The backup has rows of ${name}, but no such table.`);
    const columns = listOf(table.columns);
    for (const [values, count] of valuesOf(rows)) {
      if (this.#waiting.includes(table)) this.#batch.push([sql`INSERT INTO ${copyOf(table)} ${values}`]);
      else {
        // In format 1, which paused nothing, a row can be there twice, or lack its parent.
        const insert = sql`
          WITH ${ROW} (${columns}) AS (${values})
          REPLACE INTO ${quoted(name)} (${columns}) SELECT * FROM ${ROW} WHERE ${hasParents(table, ROW)}`;
        this.#batch.push([insert]);
        if (table.parents.length > 0) this.#batch.push([sql`SELECT ${count} - changes()`, name]);
      }
    }
    this.#bytes += JSON.stringify(rows).length + 50 * rows.length;
    if (this.#bytes > BATCH_BYTES) await this.#send();
  }

  addValues(values: Values): Promise<void> {
    return this.#send(values);
  }

  /** A row that is left out can be the parent of another, so the last transaction may need more passes over them. */
  async finish(after: Sql[] = []): Promise<void> {
    await this.#makeIndexes();
    const unsent = this.#batch;
    for (let passes = 1; ; passes *= 2) {
      this.#batch = [...unsent];
      try {
        return await this.#finishIn(passes, after);
      } catch (failure) {
        if (!String(failure).includes(ORPHANS_REMAIN)) throw failure;
      }
    }
  }

  /**
   * In a large table, each batch of rows would rewrite much of an index, and the cost would grow faster than the data.
   * A large store gets one request for each index, because D1 limits the time of a request.
   */
  async #makeIndexes(): Promise<void> {
    for (const index of this.#layout.schema.filter(isPlainIndex)) {
      this.#batch.push([raw(index.sql)]);
      if (this.#requests >= LARGE_STORE_REQUESTS) await this.#send();
    }
  }

  async #finishIn(passes: number, after: Sql[]): Promise<void> {
    const { schema, migrated } = this.#layout;
    const run = (...statements: Sql[]) => this.#batch.push(...statements.map((statement): [Sql] => [statement]));
    if (this.#waiting.length > 0) run(raw('PRAGMA defer_foreign_keys = true'));
    const indexes = foreignKeyIndexes(this.#waiting);
    run(...indexes.map(({ create }) => create));
    // The sequences are last in the list, after every insert that would move them.
    for (const table of this.#waiting) {
      if (table.name === SEQUENCES) run(sql`DELETE FROM sqlite_sequence`);
      run(
        sql`REPLACE INTO ${quoted(table.name)} (${listOf(table.columns)}) SELECT * FROM ${copyOf(table)}`,
        sql`DROP TABLE ${copyOf(table)}`,
      );
    }
    const children = this.#waiting.filter(({ parents }) => parents.length > 0);
    for (let pass = 0; pass < passes; pass++)
      for (const table of children)
        this.#batch.push([sql`DELETE ${orphansOf(table)}`], [sql`SELECT changes()`, table.name]);
    run(
      // An invalid JSON path raises an error that we can recognise. A foreign key that fails at the commit does not.
      ...children.map((table) => sql`SELECT json_extract('{}', ${ORPHANS_REMAIN}) ${orphansOf(table)} LIMIT 1`),
      ...indexes.map(({ drop }) => drop),
      ...schema
        .filter(isIndexOfTable)
        .map(({ name }) => sql`INSERT INTO ${quoted(name)} (${quoted(name)}) VALUES ('rebuild')`),
      ...schema.filter(({ type }) => type === 'trigger').map(({ sql }) => raw(sql)),
      ...after,
    );
    await this.#send({ migrated });
  }

  async #send(more?: Parameters<Store>[1]): Promise<void> {
    const batch = this.#batch.splice(0);
    const statements = batch.map(([statement]) => statement);
    const { rows } = await this.#store(statements, { clear: this.#requests === 0, ...more });
    for (const [position, [, table]] of batch.entries()) {
      const count = Number(rows?.[position]?.[0]?.[0]);
      if (table && count > 0) this.orphans.set(table, (this.orphans.get(table) ?? 0) + count);
    }
    this.#bytes = 0;
    this.#requests++;
  }
}

/** A unique index must be there from the start, since a foreign key may refer to it. */
const isPlainIndex = ({ sql }: Layout['schema'][number]): boolean => /^CREATE INDEX/i.test(sql);

/**
 * Temporary indexes for the keys by which these tables refer to each other. Without one, SQLite scans the child table
 * for each parent row that is deleted, or that is inserted after its child.
 */
export function foreignKeyIndexes(tables: Table[]): { create: Sql; drop: Sql }[] {
  const names = tables.map(({ name }) => name);
  return tables.flatMap(({ name, parents }) =>
    parents
      .filter(({ table }) => names.includes(table))
      .map(({ from }, position) => {
        const index = quoted(`core_restoring_key_${position}_${name}`);
        return {
          create: sql`CREATE INDEX ${index} ON ${quoted(name)} (${listOf(from)})`,
          drop: sql`DROP INDEX ${index}`,
        };
      }),
  );
}

const ROW = raw('core_row');

const ORPHANS_REMAIN = 'core_orphans_remain';

const orphansOf = (table: Table): Sql =>
  sql`FROM ${quoted(table.name)} AS ${ROW} WHERE NOT (${hasParents(table, ROW)})`;

const copyOf = ({ name }: Table): Sql => quoted(`core_restoring_${name}`);

/** Whether each row that this one refers to is there. A key with a NULL in it refers to none. */
function hasParents({ parents, columns }: Table, row: Sql): Sql {
  const conditions = parents
    .filter(({ from }) => from.every((column) => columns.includes(column)))
    .map(({ table, from, to }) => {
      const own = from.map((column) => sql`${row}.${quoted(column)}`);
      const exists = sql`EXISTS (SELECT 1 FROM ${quoted(table)} WHERE (${listOf(to)}) = (${join(own)}))`;
      return sql`(${join([...own.map((column) => sql`${column} IS NULL`), exists], ' OR ')})`;
    });
  return combined([raw('true'), ...conditions], 'AND');
}

/** VALUES clauses that each fit one statement, with their numbers of rows. */
function* valuesOf(rows: Value[][]): Generator<[Sql, number]> {
  let tuples: Sql[] = [];
  let bound = 0;
  for (const row of rows) {
    const tuple = join(row.map(asSql), ',', '(', ')');
    if (tuples.length > 0 && (bound + tuple.values.length > MAX_BOUND || tuples.length * row.length > MAX_INLINED)) {
      yield [sql`VALUES ${join(tuples)}`, tuples.length];
      [tuples, bound] = [[], 0];
    }
    tuples.push(tuple);
    bound += tuple.values.length;
  }
  if (tuples.length > 0) yield [sql`VALUES ${join(tuples)}`, tuples.length];
}
