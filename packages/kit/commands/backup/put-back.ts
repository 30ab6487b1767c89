import sql, { raw } from 'sql-template-tag';
import type { Migration } from '../../src/storage/build.ts';
import { LEASE_ENDED } from '../../src/storage/claims.ts';
import { kindOf } from '../../src/storage/handle-ids.ts';
import { quoted } from '../../src/storage/tables.ts';
import type { Operator } from '../operator-token.ts';
import type { Entry, FileEntry, Head, Layout } from './format.ts';
import { handlesWithObjects, objectKindsOf } from './handles.ts';
import { byDependence, layoutOf } from './layout.ts';
import { foreignKeyIndexes, Loader } from './load.ts';
import { counted, type Progress } from './progress.ts';
import { fileBindingsOf } from './read-files.ts';
import { entriesOf } from './reader.ts';
import {
  type QuerySource,
  type Revocation,
  repeatRevocations,
  revocationsAtSource,
  revocationsSince,
} from './revocations.ts';
import { listOf, rowsOf, type Store, storeOf } from './store.ts';
import { appliedMigrations, isRestoring, keyIdsOf, MARKER, requireEmpty, SIGNING_KEY } from './target.ts';
import { TaskLoader } from './tasks.ts';
import { withTimeLeft } from './time-left.ts';
import { FileLoader } from './write-files.ts';

/** Holds the restore's own token. */
const TOKENS = 'core_operator_tokens';

// These keep what the server had before the restore until its end, also if it is cut off and run again.
const OWN_KEYS = 'core_restore_keys';
const OWN_REVOCATIONS = 'core_restore_revocations';

const SOURCE_UNKNOWN =
  "The backup's own database could not be asked what happened after the backup. Keys and scopes that were revoked there since then are back, and so are people who were blocked or erased. Revoke, block and erase them again.";

/** Marks an object's expiry and members as not yet passed on. One last used under 0.1.0 has no table of members. */
const reportToD1 = ({ tables }: Layout) => [
  sql`UPDATE handles SET reported_expiry = 0`,
  ...(tables.some(({ name }) => name === 'core_members') ? [sql`UPDATE core_members SET role = role`] : []),
];

/** An outside effect with no outcome may have gone further after the backup than its record says, so none is sent again. */
const endClaims = ({ handle }: Layout) => [
  sql`UPDATE receipts SET lease_until = ${LEASE_ENDED} WHERE result IS NULL AND lease_until > ${LEASE_ENDED}`,
  ...(handle ? [] : [sql`UPDATE receipts SET facts = NULL WHERE facts IS NOT NULL`]),
];

/** A store or a file, which takes the entries that follow its first. */
interface Part {
  add(entry: Entry): Promise<unknown>;
  finish(): Promise<void>;
}

/** The kit's and the project's migrations of D1. */
export interface Migrations {
  all: Migration[];
  apply(): unknown;
}

/** One restore. D1 gets the backup's tables and then the later migrations, so an older backup is migrated like any data. */
export class Restore {
  readonly #send: Operator;
  readonly #d1: Store;
  readonly #migrations: Migrations;
  readonly #progress: Progress;
  #objectKinds: string[] = [];
  #takenAt = 0;
  /** Counts, by what they are of. */
  readonly #leftOut = new Map<string, number>();

  constructor(send: Operator, migrations: Migrations, progress: Progress) {
    this.#send = send;
    this.#d1 = storeOf(send);
    this.#migrations = migrations;
    this.#progress = progress;
  }

  /** Gives what the operator should know. `querySource` reaches the database that the backup was taken from. */
  async run(path: string, head: Head, querySource: QuerySource): Promise<string[]> {
    const { layout: present } = await layoutOf(this.#d1);
    if (!present) throw new Error('D1 did not answer.');
    await requireEmpty(this.#d1, present, this.#migrations.all);
    this.#objectKinds = await objectKindsOf(this.#send);
    this.#takenAt = Date.parse(head.taken_at);
    let repeated: string[];
    try {
      if (isRestoring(present))
        for await (const handle of handlesWithObjects(this.#send))
          await storeOf(this.#send, handle)([], { clear: true });
      await this.#load(path, present, Math.max(Date.now() - this.#takenAt, 0));
      repeated = await this.#repeatRevocations(querySource);
      await this.#open();
    } catch (failure) {
      throw new Error(
        `${(failure as Error).message}\nThe restore has not finished. Run it again before anyone uses the server.`,
      );
    }
    return [
      ...repeated,
      ...[...this.#leftOut].map(([what, count]) => `Not restored: ${count.toLocaleString('en')} ${what}.`),
      ...(await this.#unknownNotice()),
      ...(await this.#migrationsNotice()),
      ...(await this.#connectionsNotice(head)),
    ];
  }

  /** The source is asked last, since it may go on serving during a long restore. */
  async #repeatRevocations(querySource: QuerySource): Promise<string[]> {
    const own = (await rowsOf(this.#d1, sql`SELECT * FROM ${quoted(OWN_REVOCATIONS)}`)) as Revocation[];
    const atSource = await revocationsAtSource(querySource, this.#d1, this.#takenAt);
    const notices = await repeatRevocations(this.#send, [...own, ...(atSource ?? [])]);
    return atSource ? notices : [...notices, SOURCE_UNKNOWN];
  }

  /** The last change, after which the server may be used. */
  async #open(): Promise<void> {
    const names = await rowsOf(this.#d1, sql`SELECT name FROM pragma_table_info(${OWN_KEYS})`);
    const columns = listOf(names.flat().map(String));
    await this.#d1([
      sql`INSERT OR IGNORE INTO access_keys (${columns}) SELECT ${columns} FROM ${quoted(OWN_KEYS)}`,
      // The alarm that a subscription was waiting for is in no backup, so the next cron must wake it.
      sql`UPDATE core_subscriptions SET retry_at = 0`,
      // Or /health would say that this server's cron has not run since the backup.
      sql`REPLACE INTO core_jobs VALUES ('core: cron', ${Date.now()}, NULL)`,
      ...[OWN_KEYS, OWN_REVOCATIONS, MARKER].map((name) => sql`DROP TABLE ${quoted(name)}`),
    ]);
  }

  /** `delay` is the time since the backup, which counts towards no expiry of users' data. */
  async #load(path: string, present: Layout, delay: number): Promise<void> {
    const tasks = new TaskLoader(this.#send, this.#d1, delay);
    const bindings = await fileBindingsOf(this.#send);
    let open: Part | undefined;
    for await (const entry of entriesOf(path)) {
      if (!('schema' in entry || 'file' in entry || 'task' in entry)) {
        await open?.add(entry);
        continue;
      }
      await open?.finish();
      open = undefined;
      if ('task' in entry) await tasks.add(entry.task);
      else if ('file' in entry) open = this.#filePart(entry, bindings, delay);
      else open = await this.#storePart(entry, present, delay);
    }
    await open?.finish();
    await tasks.finish();
  }

  async #storePart(layout: Layout, present: Layout, delay: number): Promise<Part | undefined> {
    const loader = layout.handle ? await this.#objectLoader(layout.handle, layout) : this.#d1Loader(layout, present);
    if (!loader) return undefined;
    return {
      add: async (entry) => {
        if ('values' in entry) await loader.addValues(entry);
        if (!('rows' in entry)) return;
        await loader.add(withTimeLeft(entry, layout, delay));
        this.#progress.rows += entry.rows.length;
        this.#progress.show(layout.handle ?? entry.table);
      },
      finish: () => this.#finish(loader, layout),
    };
  }

  #filePart({ file }: FileEntry, bindings: Record<string, string>, delay: number): Part | undefined {
    const { binding, kind } = file;
    if (bindings[binding] !== kind)
      return this.#leaveOut(`of the files, because this server has no ${kind} binding ${binding}`, 1);
    const loader = new FileLoader(this.#send, file, delay);
    return {
      add: async (entry) => 'bytes' in entry && loader.add(entry.bytes),
      finish: async () => {
        if (await loader.finish()) this.#progress.files++;
        else this.#leaveOut(`of the files in ${binding}, which already has files of those names`, 1);
        this.#progress.show(binding);
      },
    };
  }

  #d1Loader(layout: Layout, present: Layout): Loader {
    const stays = ({ name }: { name: string }) =>
      [TOKENS, OWN_KEYS, OWN_REVOCATIONS, MARKER, SIGNING_KEY].includes(name);
    // Children go before their parents, or dropping a parent would first delete their rows one by one.
    const position = (name: string) => present.tables.findIndex((table) => table.name === name);
    const dropped = present.schema
      .filter((item) => item.type !== 'index' && item.name !== 'sqlite_sequence' && !stays(item))
      .sort(
        (one, other) =>
          Number(one.type === 'table') - Number(other.type === 'table') || position(other.name) - position(one.name),
      );
    return new Loader(this.#d1, { ...layout, schema: layout.schema.filter((item) => !stays(item)) }, [
      sql`CREATE TABLE IF NOT EXISTS ${quoted(MARKER)} AS SELECT unixepoch('subsec') * 1000 AS began_at`,
      sql`CREATE TABLE IF NOT EXISTS ${quoted(OWN_KEYS)} AS SELECT * FROM access_keys`,
      sql`CREATE TABLE IF NOT EXISTS ${quoted(OWN_REVOCATIONS)} AS ${revocationsSince(this.#takenAt)}`,
      ...foreignKeyIndexes(byDependence(present.tables).circular).map(({ create }) => create),
      raw('PRAGMA defer_foreign_keys = true'),
      // A view takes its triggers with it.
      ...dropped.map(({ type, name }) => sql`DROP ${raw(type)} IF EXISTS ${quoted(name)}`),
    ]);
  }

  async #objectLoader(handle: string, layout: Layout): Promise<Loader | undefined> {
    if (!this.#objectKinds.includes(kindOf(handle) ?? ''))
      return this.#leaveOut(`of the objects of the kind ${kindOf(handle)}, which this server does not have`, 1);
    // D1's copy may have been behind, so the object says again who its members are.
    const { rows } = await this.#d1([
      sql`SELECT 1 FROM handles WHERE id = ${handle}`,
      sql`UPDATE core_members SET role = NULL WHERE handle = ${handle}`,
    ]);
    if (!rows?.[0]?.length) return this.#leaveOut('of the objects, opened during the backup or expired since', 1);
    this.#progress.objects++;
    return new Loader(storeOf(this.#send, handle), layout);
  }

  async #finish(loader: Loader, layout: Layout): Promise<void> {
    await loader.finish([...endClaims(layout), ...(layout.handle ? reportToD1(layout) : [])]);
    for (const [table, count] of loader.orphans)
      this.#leaveOut(`of the rows of ${table}, which refer to rows that the backup lacks`, count);
    if (!layout.handle) await this.#migrations.apply();
  }

  #leaveOut(what: string, count: number): undefined {
    this.#leftOut.set(what, (this.#leftOut.get(what) ?? 0) + count);
  }

  async #unknownNotice(): Promise<string[]> {
    const [[count] = []] = await rowsOf(this.#d1, sql`SELECT count(*) FROM audit WHERE outcome = 'outcome_unknown'`);
    if (!count) return [];
    return [
      `Calls and tasks with an unknown outcome: ${count}. None runs again until you settle it. See: npm run audit:log -- --unknown`,
    ];
  }

  async #migrationsNotice(): Promise<string[]> {
    const unknown = (await appliedMigrations(this.#d1)).filter(
      (name) => !this.#migrations.all.some((migration) => migration.name === name),
    );
    if (unknown.length === 0) return [];
    return [
      `The backup has had migrations that this project lacks: ${unknown.join(', ')}. Deploy the code that has them.`,
    ];
  }

  async #connectionsNotice({ key_ids }: Head): Promise<string[]> {
    const count = Number((await rowsOf(this.#d1, sql`SELECT count(*) FROM core_connections`))[0]?.[0]);
    const present = await keyIdsOf(this.#send);
    const missing = key_ids.filter((id) => !present.includes(id));
    if (count === 0 || missing.length === 0) return [];
    const [which, who] = missing.length === key_ids.length ? ['the key', 'People'] : ['one of the keys', 'Some people'];
    return [
      `CONNECTION_KEYS lacks ${which} of the backup's ${counted(count, 'connection')}. ${who} must connect again, unless you add that key to it.`,
    ];
  }
}
