import sql from 'sql-template-tag';
import { DefinitionError } from '../../base/refusal.ts';
import { noteMistake } from '../../outside/gate.ts';
import { D1 } from '../location.ts';
import type { ScopedStore } from '../scoped-store.ts';
import { metaOf, PLAIN, plain, type Row, storable } from '../store.ts';
import { sqlFrom } from './builders.ts';
import { currentStore, noteThrown } from './caller.ts';
import { refuseTablesOfObject } from './object-tables.ts';

type Sender = Pick<D1Database, 'prepare' | 'batch'>;

/**
 * Replaces the binding's own methods, so that a reference which was taken earlier passes the gate too. The kit's own SQL
 * uses the original methods.
 */
export function gateBinding(db: D1Database | undefined): void {
  if (!db || PLAIN in db) return;
  const [prepare, batch, withSession] = [db.prepare.bind(db), db.batch.bind(db), db.withSession.bind(db)];
  const senders = gated(() => plain(db));
  Object.assign(db, senders, {
    [PLAIN]: { prepare, batch },
    withSession(constraint?: string) {
      const session = withSession(constraint);
      return { ...gated(() => session), getBookmark: () => session.getBookmark() };
    },
  });
  // The runtime has `query`, though its types do not.
  for (const name of ['exec', 'query']) {
    const method = Reflect.get(db, name)?.bind(db);
    const refuse = () =>
      Promise.reject(new DefinitionError(`It calls DB.${name}. Read with "prepare", and write under "statements".`));
    if (method) Reflect.set(db, name, (...args: unknown[]) => (currentStore() ? inGate(refuse) : method(...args)));
  }
}

const gated = (sender: () => Sender) => ({
  prepare: (text: string) => new Prepared(sender, text, []),
  batch(statements: Prepared[]) {
    const store = currentStore();
    return store ? read(store, statements) : sender().batch(statements.map((each) => each.on(sender())));
  },
});

/** Stands in for D1's prepared statement. It has the same fields, so a change accepts it under `statements`. */
class Prepared {
  readonly statement: string;
  readonly params: unknown[];
  readonly #sender: () => Sender;

  constructor(sender: () => Sender, statement: string, params: unknown[]) {
    this.#sender = sender;
    this.statement = statement;
    this.params = params;
  }

  on(sender: Sender): D1PreparedStatement {
    return sender.prepare(this.statement).bind(...this.params);
  }

  bind(...params: unknown[]): Prepared {
    return new Prepared(this.#sender, this.statement, params);
  }

  async all(): Promise<D1Result<Row>> {
    const store = currentStore();
    return store ? ((await read(store, [this]))[0] as D1Result<Row>) : this.on(this.#sender()).all();
  }

  async run(): Promise<D1Result<Row>> {
    return currentStore() ? this.all() : this.on(this.#sender()).run();
  }

  async first(column?: string): Promise<unknown> {
    if (!currentStore()) return this.on(this.#sender()).first(column as string);
    const [row = null] = (await this.all()).results;
    if (row === null || column === undefined) return row;
    if (!Object.hasOwn(row, column)) throw new Error(`D1_COLUMN_NOTFOUND: Column not found (${column})`);
    return row[column];
  }

  async raw(options?: { columnNames?: boolean }): Promise<unknown[][]> {
    const store = currentStore();
    if (!store) return this.on(this.#sender()).raw(options as { columnNames: true });
    return inGate(async () => {
      const query = sqlFrom(this.statement, this.params);
      await refuseTablesOfObject(store, [query]);
      const rows = await store.read(D1, query);
      let names = Object.keys(rows[0] ?? {});
      // JavaScript moves keys that are numbers to the front of an object, which loses the order of the columns.
      const mayBeReordered = names.length > 1 && /^\d+$/.test(names[0] ?? '');
      const lacksNames = rows.length === 0 && options?.columnNames;
      if (mayBeReordered || lacksNames) {
        const { sql: text, values } = await store.gated((gate) => sql`SELECT * FROM (${gate.query(query)}) LIMIT 0`);
        const empty = plain(store.env.DB).prepare(text);
        [names] = await empty.bind(...values.map(storable)).raw({ columnNames: true });
      }
      const lists = rows.map((row) => names.map((name) => row[name]));
      return options?.columnNames ? [names.map((name) => firstSpelling(name, names)), ...lists] : lists;
    });
  }
}

const read = (store: ScopedStore, statements: Prepared[]): Promise<D1Result<Row>[]> =>
  inGate(async () => {
    const queries = statements.map(({ statement, params }) => sqlFrom(statement, params));
    await refuseTablesOfObject(store, queries);
    const answers = await store.readAll(D1, queries);
    return answers.map((rows) => ({ success: true, results: rows.map(withLastOfEachName), meta: metaOf(rows) }));
  });

/** The store reads a query as a subquery, whose second column named "id" is "id:1". */
function firstSpelling(name: string, names: string[]): string {
  const [, first = ''] = /^(.*):\d+$/s.exec(name) ?? [];
  return names.includes(first) ? first : name;
}

/** Of two columns with one name, D1 itself keeps the last. */
function withLastOfEachName(row: Row): Row {
  const names = Object.keys(row);
  if (!names.some((name) => name.includes(':'))) return row;
  return Object.fromEntries(Object.entries(row).map(([name, value]) => [firstSpelling(name, names), value]));
}

async function inGate<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (failure) {
    if (failure instanceof DefinitionError) noteMistake(failure);
    noteThrown(failure);
    throw failure;
  }
}
