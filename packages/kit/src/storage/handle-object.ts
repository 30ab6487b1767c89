import { DurableObject } from 'cloudflare:workers';
import sql from 'sql-template-tag';
import type { Env } from '../base/env.ts';
import { logFault } from '../base/log.ts';
import { Paused } from '../base/refusal.ts';
import { MINUTE, SECOND } from '../base/time.ts';
import { type AuditRecord, recordAudit } from './audit.ts';
import { fromOutbox } from './emits.ts';
import { FOREVER } from './handle-check.ts';
import { rulesOf } from './handles.ts';
import { isPaused, mayBePaused, PAUSED_BY } from './object-pause.ts';
import { OBJECT_MIGRATIONS } from './object-schema.ts';
import { valueFromText, valueToText } from './object-value-text.ts';
import { MIGRATED, RETRY_DELAY, readValues, type ValuesPage } from './object-values.ts';
import { d1Store, type Query, type Row, select, transact } from './store.ts';

/** A busy object's receipts expire all the time. It deletes them in batches, this far apart. */
const SWEEP_INTERVAL = 10 * MINUTE;
/** The most audit records, members and events that one transaction sends to D1, of each. */
const SENT_AT_ONCE = 50;

type HandleRow = { id: string; owner: string; expires_at: number; finished: number; reported_expiry: number };

/** One request of a backup or a restore. */
export interface Operation {
  queries: Query[];
  /** Deletes everything first. A restore sends true with its first request and false with the rest. A backup omits it. */
  clear?: boolean;
  /** Sent with a restore's last request: how many of the kit's migrations, and of the feature's, the tables have had. */
  migrated?: number[];
  /** Entries for `storage.kv`, with each value as text. */
  values?: ValuesPage<string>['values'];
  /** Asks for a page of `storage.kv`. */
  page?: { after?: string };
}

export interface Outcome {
  rows?: Row[][];
  migrated?: number[];
  page?: ValuesPage<string>;
  /** It differs between two operations if the object's data may have changed between them. */
  revision?: number;
}

type Answer = { rows: Row[][]; failure?: string; isPaused?: true };

/**
 * The Durable Object behind one handle: a store with that handle's owner, expiry, receipts and data. D1 keeps a copy
 * of the handle and its members, for lists and caps. The alarm updates that copy, and sends audit records and events to
 * D1. It deletes the object once the handle and its receipts have expired.
 */
export abstract class HandleObject extends DurableObject<Env> {
  /** The feature's tables. Append only: an object runs the entries that it has not run yet. */
  protected abstract readonly migrations: string[];
  #reporting = Promise.resolve();
  /** Counts the reads that renewed the expiry during a backup. They are left out of `revision`, so the backup need not start over. */
  #renewals = 0;

  /** Undefined if there is no such handle, in which case nothing is stored. */
  async transact(id: string, queries: Query[], isNewChange = false): Promise<Answer | undefined> {
    if (!this.#exists() && !(await this.#adopt(id))) return undefined;
    const { storage } = this.ctx;
    if (isNewChange && (await isPaused(storage, this.env, id))) return { rows: [], isPaused: true };
    // It may have been erased while D1 was asked.
    if (!this.#exists()) return undefined;
    const expiryInBackup = mayBePaused(storage) ? this.#handle().expires_at : undefined;
    let rows: Row[][];
    let hasWritten: boolean;
    try {
      this.#migrate();
      ({ rows, hasWritten } = this.#run(queries));
    } catch (failure) {
      return { rows: [], failure: String(failure) };
    }
    if (expiryInBackup !== undefined) {
      if (this.#handle().expires_at > expiryInBackup) this.#renewals++;
    } else if (this.#needsSync()) {
      // Set with no await since the transaction, so that both are stored or neither is.
      await storage.setAlarm(Date.now());
      // The next list should show who has just joined or left, or that it has ended. If this fails, the alarm catches up.
      const hasNewMembers = storage.sql.exec('SELECT 1 FROM core_unsynced LIMIT 1').toArray().length > 0;
      if (hasNewMembers || this.#handle().finished) await this.#report().catch(logFault);
    } else if (hasWritten) {
      // A new receipt may expire before the alarm is due.
      const due = this.#nextAlarm();
      if (due !== undefined && due < ((await storage.getAlarm()) ?? Infinity)) await storage.setAlarm(due);
    }
    return { rows };
  }

  /** For an erasure: passes on all that is still due to D1, and perhaps then deletes the object. */
  async syncToD1(thenDelete: boolean): Promise<void> {
    if (await isPaused(this.ctx.storage, this.env)) throw new Paused();
    if (!this.#exists()) return;
    this.#migrate();
    while (this.#exists() && this.#needsSync()) await this.#report();
    if (thenDelete) await this.ctx.storage.deleteAll();
  }

  /** For an export. */
  readValues(after?: string): ValuesPage {
    return readValues(this.ctx.storage, after);
  }

  /** Makes changes wait for the backup with this id or, with none, lets them go on. False if there is no such handle. */
  async pauseForBackup(id: string, pause: string | undefined): Promise<boolean> {
    if (!this.#exists() && !(pause && (await this.#adopt(id)))) return false;
    const { storage } = this.ctx;
    if (pause) {
      storage.kv.put(PAUSED_BY, pause);
      // The object sends nothing to D1 while it is paused. The alarm resumes that if the backup dies.
      await storage.setAlarm(Date.now() + SWEEP_INTERVAL);
    } else {
      storage.kv.delete(PAUSED_BY);
      await this.alarm();
    }
    return true;
  }

  /**
   * For backup and restore: runs the queries with no check and no migration. While it is being loaded the object has
   * tables but no `migrated`, so no call can use it.
   */
  async operate({ queries, clear, migrated, values = [], page }: Operation): Promise<Outcome> {
    const { storage } = this.ctx;
    if (clear) await storage.deleteAll();
    if (clear === undefined && !this.#exists()) return {};
    const { rows } = this.#run(queries);
    for (const [key, text] of values) storage.kv.put(key, valueFromText(text));
    if (migrated) {
      storage.kv.put(MIGRATED, migrated);
      await this.alarm();
    }
    const { changes } = storage.sql.exec<{ changes: number }>('SELECT total_changes() AS changes').one();
    const revision = changes - this.#renewals;
    return { rows, revision, migrated: storage.kv.get(MIGRATED), page: page && this.#valuesAsText(page.after) };
  }

  #valuesAsText(after?: string): ValuesPage<string> {
    const { values, last } = readValues(this.ctx.storage, after);
    return { values: values.map(([key, value]) => [key, valueToText(value)]), last };
  }

  #run(queries: Query[]): { rows: Row[][]; hasWritten: boolean } {
    const { storage } = this.ctx;
    return storage.transactionSync(() => {
      const rows: Row[][] = [];
      let hasWritten = false;
      for (const { text, values } of queries) {
        const cursor = storage.sql.exec(text, ...values);
        rows.push(cursor.toArray());
        if (cursor.rowsWritten > 0) hasWritten = true;
      }
      return { rows, hasWritten };
    });
  }

  /** For a subclass's own methods: whether the handle is alive, and this user's or theirs with at least this role. */
  protected worksFor(user: string, role?: string): boolean {
    if (!this.#exists()) return false;
    this.#migrate();
    const { id, owner, finished, expires_at } = this.#handle();
    const { roles = [] } = rulesOf(id) ?? {};
    const enough = role && roles.includes(role) ? roles.slice(roles.indexOf(role)) : [];
    const [member] = this.ctx.storage.sql.exec<{ role: string }>('SELECT role FROM core_members WHERE user = ?', user);
    return (owner === user || enough.includes(member?.role ?? '')) && !finished && expires_at > Date.now();
  }

  override async alarm(): Promise<void> {
    const { storage } = this.ctx;
    if (!this.#exists()) return;
    try {
      await this.syncToD1(false);
    } catch (failure) {
      if (failure instanceof Paused) return storage.setAlarm(Date.now() + SWEEP_INTERVAL);
      logFault(failure);
      // The runtime's own retries end after six, and an audit record must outlast a longer outage.
      const delay = Math.min(4 * (storage.kv.get<number>(RETRY_DELAY) ?? SECOND / 16), 10 * MINUTE);
      storage.kv.put(RETRY_DELAY, delay);
      return storage.setAlarm(Date.now() + delay);
    }
    if (!this.#exists()) return;
    storage.kv.delete(RETRY_DELAY);
    storage.sql.exec('DELETE FROM receipts WHERE expires_at <= ?', Date.now());
    const due = this.#nextAlarm();
    if (due !== undefined) await storage.setAlarm(due);
    else if (this.#handle().expires_at <= Date.now()) await storage.deleteAll();
  }

  /** When the handle or the first receipt expires, or undefined if neither will. A job's receipt never expires. */
  #nextAlarm(): number | undefined {
    const now = Date.now();
    const times = 'SELECT expires_at AS handle, (SELECT min(expires_at) FROM receipts) AS receipt FROM handles';
    const { handle, receipt } = this.ctx.storage.sql.exec<{ handle: number; receipt: number | null }>(times).one();
    const due = [
      ...(handle > now && handle < FOREVER ? [handle] : []),
      ...(receipt && receipt < FOREVER ? [Math.max(receipt, now + SWEEP_INTERVAL)] : []),
    ];
    return due.length > 0 ? Math.min(...due) : undefined;
  }

  #exists(): boolean {
    return this.ctx.storage.kv.get(MIGRATED) !== undefined;
  }

  #handle(): HandleRow {
    return this.ctx.storage.sql.exec<HandleRow>('SELECT * FROM handles').one();
  }

  /** A handle is opened in D1, together with its cap and receipt. Its object takes it over on first use. */
  async #adopt(id: string): Promise<boolean> {
    const query = sql`SELECT owner, expires_at FROM handles WHERE id = ${id} AND expires_at > ${Date.now()} AND NOT finished`;
    const handle = (await select(d1Store(this.env.DB), query))[0];
    if (!handle || this.#exists()) return this.#exists();
    const { storage } = this.ctx;
    storage.transactionSync(() => {
      this.#migrate();
      const insert = 'INSERT INTO handles (id, owner, expires_at, reported_expiry) VALUES (?1, ?2, ?3, ?3)';
      storage.sql.exec(insert, id, handle.owner, handle.expires_at);
    });
    const due = this.#nextAlarm();
    if (due !== undefined) await storage.setAlarm(due);
    return true;
  }

  #migrate(): void {
    const { storage } = this.ctx;
    const [core = 0, own = 0] = storage.kv.get<number[]>(MIGRATED) ?? [];
    const due = [...OBJECT_MIGRATIONS.slice(core), ...this.migrations.slice(own)];
    if (due.length === 0) return;
    storage.transactionSync(() => {
      for (const migration of due) storage.sql.exec(migration);
      storage.kv.put(MIGRATED, [Math.max(core, OBJECT_MIGRATIONS.length), Math.max(own, this.migrations.length)]);
    });
  }

  #needsSync(): boolean {
    const unsynced = `SELECT 1 FROM handles
      WHERE expires_at != reported_expiry OR EXISTS (SELECT 1 FROM audit) OR EXISTS (SELECT 1 FROM core_unsynced)
        OR EXISTS (SELECT 1 FROM core_outbox)`;
    return this.ctx.storage.sql.exec(unsynced).toArray().length > 0;
  }

  /** One at a time, so that D1 never gets an older state after a newer one. */
  #report(): Promise<void> {
    const send = () => this.#sendToD1();
    this.#reporting = this.#reporting.then(send, send);
    return this.#reporting;
  }

  /** Safe to repeat. */
  async #sendToD1(): Promise<void> {
    if (!this.#exists() || !this.#needsSync()) return;
    const local = this.ctx.storage.sql;
    const { id, expires_at, finished } = this.#handle();
    const records = local.exec<AuditRecord>('SELECT * FROM audit LIMIT ?', SENT_AT_ONCE).toArray();
    const members = local
      .exec('SELECT id, user, role FROM core_unsynced LEFT JOIN core_members USING (user) LIMIT ?', SENT_AT_ONCE)
      .toArray();
    // Events wait until every change of members is sent, or a removed member could still receive one.
    const events = members.length < SENT_AT_ONCE ? SENT_AT_ONCE : 0;
    const outbox = local
      .exec<{ id: number; statement: string }>('SELECT * FROM core_outbox ORDER BY id LIMIT ?', events)
      .toArray();
    await transact(d1Store(this.env.DB), [
      sql`UPDATE handles SET expires_at = ${expires_at}, finished = ${finished} WHERE id = ${id} AND NOT finished`,
      ...records.map(recordAudit),
      ...members.map(
        ({ user, role }) => sql`REPLACE INTO core_members SELECT id, ${user}, ${role} FROM handles WHERE id = ${id}`,
      ),
      ...outbox.map(({ statement }) => fromOutbox(statement)),
    ]);
    if (!this.#exists()) return;
    // The backup may have read D1 before these records came, so it must still find them here.
    if (mayBePaused(this.ctx.storage)) throw new Paused();
    local.exec('UPDATE handles SET reported_expiry = ?', expires_at);
    for (const record of records) local.exec('DELETE FROM audit WHERE id = ?', record.id);
    for (const member of members) local.exec('DELETE FROM core_unsynced WHERE id = ?', member.id);
    for (const sent of outbox) local.exec('DELETE FROM core_outbox WHERE id = ?', sent.id);
  }
}
