import { DurableObject, env } from 'cloudflare:workers';
import { AsyncLocalStorage } from 'node:async_hooks';
import type { StorageCall } from './probe.ts';

// The Worker's half of probe.ts. Every call to D1, KV or a Durable Object first asks the test whether it should fail,
// and afterwards says what it read.

/** One request, or the part of it that runs inside an object. `depth` counts its sequential calls so far. */
interface Scope {
  request?: string;
  depth: number;
  /** What the request waits for before it counts as over. */
  deferred?: Promise<unknown>[];
  sql?: string[];
  cursors?: SqlStorageCursor<Record<string, SqlStorageValue>>[];
}
type Seen = Pick<StorageCall, 'depth' | 'sql' | 'rowsRead' | 'rowsWritten'>;
type Methods = Record<string, (...args: unknown[]) => Promise<unknown>>;

const scopes = new AsyncLocalStorage<Scope>();
const shared = env as Record<string, unknown>;

const invoke = async (target: object, method: string, args: unknown[]): Promise<unknown> =>
  Reflect.apply(Reflect.get(target, method), target, args);

/** Wraps a Worker's default export. Its Durable Objects share its `env`, so their calls are seen too. */
export function probed(worker: Required<Pick<ExportedHandler, 'fetch'>>): ExportedHandler {
  for (const [name, binding] of Object.entries(shared)) shared[name] = wrap(name, binding);
  return {
    ...worker,
    async fetch(request, bindings, context) {
      const deferred: Promise<unknown>[] = [];
      const scope = { request: crypto.randomUUID(), depth: 0, deferred };
      await tell({ request: scope.request, isOpen: true });
      const watched = { waitUntil: (work) => void deferred.push(work) } as ExecutionContext;
      const answer = await scopes.run(scope, () => worker.fetch(request, bindings, watched));
      context.waitUntil(finish(scope.request, deferred));
      const response = new Response(answer.body, answer);
      response.headers.set('Probe-Request', scope.request);
      response.headers.set('Probe-Round-Trips', String(scope.depth));
      return response;
    },
  };
}

async function finish(request: string, deferred: Promise<unknown>[]) {
  while (deferred.length > 0) await Promise.allSettled(deferred.splice(0));
  await tell({ request, isOpen: false });
}

function wrap(name: string, binding: unknown) {
  const kind = binding?.constructor?.name;
  if (kind === 'D1Database') return watchD1(name, binding as D1Database);
  if (kind === 'KvNamespace') return wrapKv(name, binding as KVNamespace);
  return kind === 'DurableObjectNamespace' ? wrapObjects(name, binding as DurableObjectNamespace) : binding;
}

async function tell(news: object): Promise<{ id?: number; fault?: StorageCall['fault'] }> {
  return (await fetch(String(shared.PROBE_URL), { method: 'POST', body: JSON.stringify(news) })).json();
}

/** `work` may add to `seen`: `sql`, `rowsRead`, `rowsWritten`, and a greater `depth`. */
async function observed<T>(call: Omit<StorageCall, 'depth'>, work: (seen: Seen, request?: string) => Promise<T>) {
  const scope: Scope = scopes.getStore() ?? { depth: 0 };
  const seen = { depth: scope.depth + 1 };
  // The `waitUntil` of cloudflare:workers cannot be watched, so each call keeps its request open until the next has begun.
  const ended = Promise.withResolvers<void>();
  scope.deferred?.push(ended.promise.then(() => scheduler.wait(0)));
  const { id, fault } = await tell({ ...call, ...seen, request: scope.request });
  try {
    if (typeof fault === 'object') throw new Error(fault.error);
    if (fault === 'before') throw new Error(`${call.binding} is overloaded. (injected fault)`);
    const value = await work(seen, scope.request);
    if (fault === 'after') throw new Error('Network connection lost. (injected fault)');
    return value;
  } finally {
    await tell({ id, ...seen, hasEnded: true });
    scope.depth = Math.max(scope.depth, seen.depth);
    ended.resolve();
  }
}

const total = <T>(items: T[], count: (item: T) => number) => items.reduce((sum, item) => sum + count(item), 0);

/** The kit has gated DB itself. What gets through that gate goes to the methods under this key. */
const PLAIN = Symbol.for('mcp-edge.plain');

function watchD1(binding: string, db: D1Database) {
  if (!(PLAIN in db)) return wrapD1(binding, db);
  return Object.assign(db, { [PLAIN]: wrapD1(binding, db[PLAIN] as D1Database) });
}

/** An isolate runs each of these once, normally with its check of the migrations. Without that check, the probe skips them. */
const startUp = shared.AUTO_MIGRATE === 'false' ? [/pragma_table_list.*d1_migrations$/s, /INTO core_tables/] : [];

function isStartUp(text: string): boolean {
  const at = startUp.findIndex((pattern) => pattern.test(text));
  if (at >= 0) startUp.splice(at, 1);
  return at >= 0;
}

function wrapD1(binding: string, db: D1Database) {
  const batch = (statements: { text: string; values: unknown[] }[]) => {
    const sql = statements.map(({ text }) => text);
    const send = () =>
      db.batch<Record<string, unknown>>(statements.map(({ text, values }) => db.prepare(text).bind(...values)));
    if (isStartUp(sql.join())) return send();
    return observed({ binding, method: 'batch', sql }, async (seen) => {
      const answers = await send();
      seen.rowsRead = total(answers, ({ meta }) => meta.rows_read);
      seen.rowsWritten = total(answers, ({ meta }) => meta.rows_written);
      return answers;
    });
  };
  const statement = (text: string, values: unknown[]) => {
    const all = async () => (await batch([{ text, values }]))[0] as D1Result<Record<string, unknown>>;
    return {
      text,
      values,
      bind: (...bound: unknown[]) => statement(text, bound),
      all,
      run: all,
      raw: (options: { columnNames: true }) =>
        observed({ binding, method: 'batch', sql: [text] }, () =>
          db
            .prepare(text)
            .bind(...values)
            .raw(options),
        ),
      first: async (column?: string) => (await all()).results.map((row) => (column ? row[column] : row))[0] ?? null,
    };
  };
  return { batch, prepare: (text: string) => statement(text, []) };
}

function wrapKv(binding: string, kv: KVNamespace): Methods {
  const methods = ['get', 'getWithMetadata', 'put', 'delete', 'list'];
  return Object.fromEntries(
    methods.map((method) => [method, (...args) => observed({ binding, method }, () => invoke(kv, method, args))]),
  );
}

function wrapObjects(binding: string, namespace: DurableObjectNamespace) {
  const call = (object: string, method: string, args: unknown[]) =>
    observed({ binding, method, object }, async (seen, request) => {
      const stub = namespace.getByName(object);
      if (method === 'fetch') return invoke(stub, method, args);
      const { value, ...inside } = await (stub as unknown as Probed).probedCall(method, args, {
        request,
        depth: seen.depth,
      });
      Object.assign(seen, inside);
      return value;
    });
  const stubOf = (object: string) =>
    new Proxy(
      {},
      {
        get: (_stub, method: string) =>
          method === 'then' ? undefined : (...args: unknown[]) => call(object, method, args),
      },
    );
  return { getByName: stubOf };
}

interface Probed {
  ctx: DurableObjectState;
  /** Carries the request into the object, and brings back the SQL that ran there. */
  probedCall(method: string, args: unknown[], from: Scope): Promise<Seen & { value: unknown }>;
}

(DurableObject.prototype as unknown as Probed).probedCall = async function (method, args, from) {
  watchSql(Object.getPrototypeOf(this.ctx.storage.sql));
  const scope: Scope & Required<Pick<Scope, 'cursors'>> = { ...from, sql: [], cursors: [] };
  const value = await scopes.run(scope, () => invoke(this, method, args));
  const { depth, sql, cursors } = scope;
  const rowsRead = total(cursors, (cursor) => cursor.rowsRead);
  return { value, depth, sql, rowsRead, rowsWritten: total(cursors, (cursor) => cursor.rowsWritten) };
};

let isSqlWatched = false;

function watchSql(prototype: SqlStorage) {
  if (isSqlWatched) return;
  isSqlWatched = true;
  const { exec } = prototype;
  prototype.exec = function <Row extends Record<string, SqlStorageValue>>(text: string, ...values: unknown[]) {
    const scope = scopes.getStore();
    scope?.sql?.push(text);
    const cursor = exec.call(this, text, ...values) as SqlStorageCursor<Row>;
    scope?.cursors?.push(cursor);
    return cursor;
  };
}
