import { setTimeout as sleep } from 'node:timers/promises';
import sql, { raw, type Sql } from 'sql-template-tag';
import { randomHex } from '../../src/base/crypto.ts';
import { PAUSED } from '../../src/base/refusal.ts';
import { SECOND } from '../../src/base/time.ts';
import { IS_LIVE, LAPSED, LAPSED_TRIGGERS, NOW, PAUSE_TRIGGER_PREFIX, removePauses } from '../../src/storage/pause.ts';
import { isKitTable } from '../../src/storage/rows/declarations.ts';
import { quoted } from '../../src/storage/tables.ts';
import type { Layout } from './format.ts';
import { isVirtual } from './layout.ts';
import { counted } from './progress.ts';
import { rowsOf, type Store } from './store.ts';

/** For how long changes go on waiting after a backup has died. */
const LEASE = 20 * SECOND;
const HEARTBEAT = SECOND;

/** The kit's tables that must agree with features' data. Sign-ins, keys and connections go on changing. */
const HELD = [
  ...['handles', 'receipts', 'audit', 'task_orders', 'core_once', 'core_members', 'core_invitations'],
  ...['core_erasures', 'core_erasure_progress', 'core_past_handles', 'core_events', 'd1_migrations'],
];

/** Other columns may change: a read moves its handle's expiry, and a running outside effect records its writes. */
const HELD_COLUMNS: Record<string, string> = { handles: 'owner, finished, claim', receipts: 'result' };

/** One backup's hold on changes. src/storage/pause.ts is the other side. */
export class Pause {
  readonly id = randomHex(8);
  /** The handles whose objects are paused, in the order in which to read them. */
  readonly objects = new Set<string>();
  readonly #d1: Store;
  readonly #limit: number;
  readonly #ended = new AbortController();
  /** Those of `objects` that a caller is waiting for. */
  #wanted: string[] = [];
  #holdsD1Since?: number;

  /** No change is kept waiting for more than `limit` milliseconds. */
  constructor(d1: Store, limit: number) {
    this.#d1 = d1;
    this.#limit = limit;
  }

  async during<T>(work: () => Promise<T>): Promise<T> {
    await this.#begin();
    try {
      return await work();
    } finally {
      await this.#end();
    }
  }

  async #begin(): Promise<void> {
    await this.#removeLapsed();
    const { rows = [] } = await this.#d1([
      sql`INSERT INTO core_pause (id, until) SELECT ${this.id}, ${NOW} + ${LEASE}
          WHERE NOT EXISTS (SELECT 1 FROM core_pause WHERE ${IS_LIVE})`,
      sql`SELECT 1 FROM core_pause WHERE id = ${this.id}`,
    ]);
    if (!rows[1]?.length)
      throw new Error(`Another backup is being taken. If it has stopped, try again in ${LEASE / SECOND} seconds.`);
    void this.#keepAlive();
  }

  /** Makes changes to these tables of D1 wait. Gives the server's time. */
  async holdD1({ schema }: Layout): Promise<number> {
    const tables = schema.filter((item) => item.type === 'table' && !isVirtual(item)).map(({ name }) => name);
    const held = tables.filter((name) => (isKitTable(name) ? HELD.includes(name) : !name.startsWith('sqlite_')));
    this.#holdsD1Since ??= Date.now();
    const { rows = [] } = await this.#d1([
      ...held.flatMap((table) => ['INSERT', 'UPDATE', 'DELETE'].map((verb) => this.#trigger(table, verb))),
      sql`UPDATE core_pause SET holds_d1 = 1 WHERE id = ${this.id}`,
      sql`SELECT ${NOW}`,
    ]);
    return Number(rows.at(-1)?.[0]?.[0]);
  }

  /** On one line, because D1 on Cloudflare may split a longer trigger in the middle. */
  #trigger(table: string, verb: string): Sql {
    const name = quoted(`${PAUSE_TRIGGER_PREFIX}${this.id}_${verb}_${table}`);
    const columns = verb === 'UPDATE' && Object.hasOwn(HELD_COLUMNS, table) ? ` OF ${HELD_COLUMNS[table]}` : '';
    const isHeld = sql`EXISTS (SELECT 1 FROM core_pause WHERE id = '${raw(this.id)}' AND holds_d1 AND NOT is_open AND ${IS_LIVE})`;
    return sql`CREATE TRIGGER IF NOT EXISTS ${name} BEFORE ${raw(verb + columns)} ON ${quoted(table)} WHEN ${isHeld} BEGIN SELECT RAISE(ABORT, '${raw(PAUSED)}'); END`;
  }

  /** D1, with a revision that moves whenever an outside effect's outcome is stored. */
  readonly d1: Store = async (queries) => {
    const { rows = [] } = await this.#d1([...queries, sql`SELECT revision FROM core_pause WHERE id = ${this.id}`]);
    return { revision: Number(rows.pop()?.[0]?.[0]), rows };
  };

  async releaseD1(): Promise<void> {
    await this.#d1([sql`UPDATE core_pause SET holds_d1 = 0 WHERE id = ${this.id}`]);
    this.#holdsD1Since = undefined;
  }

  /** The object to read next. */
  next(): string | undefined {
    return this.#wanted.find((handle) => this.objects.has(handle)) ?? this.#inOrder.next().value;
  }

  /** One iterator for all calls, since a new one would pass over every handle that has been deleted. */
  readonly #inOrder = this.objects.values();

  /** Throws if it is known that changes no longer wait. */
  check(): void {
    this.#ended.signal.throwIfAborted();
  }

  /** Throws unless changes have waited all along. */
  async confirm(): Promise<void> {
    await this.#renew();
    this.check();
  }

  /** It never throws, since a pause also ends by itself. */
  async #end(reason = new Error('The pause has ended.')): Promise<void> {
    this.#ended.abort(reason);
    await this.#d1([sql`UPDATE core_pause SET until = 0 WHERE id = ${this.id}`])
      .then(() => this.#removeLapsed())
      .catch(() => {});
  }

  async #removeLapsed(): Promise<void> {
    const { rows: [pauses = [], triggers = []] = [] } = await this.#d1([LAPSED, LAPSED_TRIGGERS]);
    if (pauses.length > 0) await this.#d1(removePauses(pauses.flat(), triggers.flat()));
  }

  async #keepAlive(): Promise<void> {
    const { signal } = this.#ended;
    while (!signal.aborted) {
      try {
        await sleep(HEARTBEAT, undefined, { signal });
        await this.#renew();
      } catch {
        // If the lease has run out meanwhile, the next renewal that gets through finds that out.
      }
    }
  }

  async #renew(): Promise<void> {
    const served = this.#wanted.filter((handle) => !this.objects.has(handle));
    const { rows: [renewed = [], , waiting = []] = [] } = await this.#d1([
      sql`UPDATE core_pause SET until = ${NOW} + ${LEASE} WHERE id = ${this.id} AND ${IS_LIVE} RETURNING 1`,
      sql`DELETE FROM core_pause_waiting WHERE handle IN (SELECT value FROM json_each(${JSON.stringify(served)}))`,
      sql`SELECT handle, ${NOW} - since FROM core_pause_waiting WHERE pause = ${this.id} ORDER BY since`,
    ]);
    this.#wanted = waiting.map(([handle]) => String(handle));
    const [, forObject = 0] = waiting.find(([handle]) => this.objects.has(String(handle))) ?? [];
    const forD1 = Date.now() - (this.#holdsD1Since ?? Date.now());
    if (renewed.length === 0) await this.#end(lapsed());
    else if (Math.max(forD1, Number(forObject)) > this.#limit) await this.#end(tooLong(this.#limit));
  }
}

const lapsed = () =>
  new Error(
    `The server heard nothing of the backup for ${LEASE / SECOND} seconds, and let changes go on. Run it again.`,
  );

const tooLong = (limit: number) =>
  new Error(
    `Changes had waited for ${counted(limit / SECOND, 'second')}, so the backup let them go on and gave up. Allow more with --max-pause SECONDS.`,
  );

const PATIENCE = 5 * SECOND;

/** Gives outside effects that are running a moment to end. Any that does not is backed up with an unknown outcome. */
export async function awaitEffects(d1: Store): Promise<void> {
  const running = sql`
    SELECT 1 FROM audit CROSS JOIN receipts USING (id)
    WHERE outcome = 'outcome_unknown' AND result IS NULL AND lease_until > ${NOW} LIMIT 1`;
  const deadline = Date.now() + PATIENCE;
  while ((await rowsOf(d1, running)).length > 0 && Date.now() < deadline) await sleep(PATIENCE / 25);
}
