import sql from 'sql-template-tag';
import type { Migration } from '../../src/storage/build.ts';
import { SIGN_IN_TOKEN } from '../../src/storage/memberships.ts';
import { quoted } from '../../src/storage/tables.ts';
import { manualPage } from '../manual.ts';
import type { Operator } from '../operator-token.ts';
import type { Layout } from './format.ts';
import { rowsOf, type Store } from './store.ts';

/** A table that exists from a restore's first change to its last. /health looks for it. */
export const MARKER = 'core_restore';

/** The key that a Worker makes for itself is in no backup, and a restore leaves it alone. */
export const SIGNING_KEY = 'core_signing_key';

/** A deploy, a look at /account, the cron, or the operator's blocks and erasures fill these. */
const NOT_USERS_DATA = [
  'access_keys',
  'core_sessions',
  'core_users',
  'core_org_sign_ins',
  'core_memberships',
  'core_jobs',
  'core_job_leases',
  'core_migration_hashes',
  'core_tables',
  'core_erasure_parts',
  'core_erasures',
  'core_erased',
  'core_revocations',
  'core_operator_tokens',
  'core_pause',
  'core_pause_waiting',
  SIGNING_KEY,
  'd1_migrations',
  'sqlite_sequence',
];

/** A look at /account may also keep the identity provider's token. */
const isUsersData = (table: string) =>
  table === 'core_connections' ? sql`name NOT LIKE ${`${SIGN_IN_TOKEN}%`}` : sql`true`;

export const isRestoring = ({ schema }: Layout): boolean => schema.some(({ name }) => name === MARKER);

export const keyIdsOf = async (send: Operator): Promise<string[]> =>
  (await send('keys', '')).json() as Promise<string[]>;

export const appliedMigrations = async (d1: Store): Promise<string[]> =>
  (await rowsOf(d1, sql`SELECT name FROM d1_migrations ORDER BY rowid`)).map(([name]) => String(name));

/** Throws unless a restore would lose nothing of a user's. */
export async function requireEmpty(d1: Store, layout: Layout, migrations: Migration[]): Promise<void> {
  const used = isRestoring(layout) ? await usedSinceRestore(d1) : await fullerThanNew(d1, layout, migrations);
  if (used.length === 0) return;
  throw new Error(
    `This server has users' data, in ${used.join(', ')}. Nothing was changed. A restore goes only into a new deployment: see ${manualPage('backup.md')}.`,
  );
}

/** The tables with more rows than the migrations put there. */
async function fullerThanNew(d1: Store, { tables }: Layout, migrations: Migration[]): Promise<string[]> {
  const { DatabaseSync } = await import('node:sqlite');
  const fresh = new DatabaseSync(':memory:');
  for (const name of await appliedMigrations(d1))
    fresh.exec(migrations.find((migration) => migration.name === name)?.statements.join(';\n') ?? '');
  const seeded = (name: string) =>
    fresh.prepare('SELECT 1 FROM sqlite_master WHERE name = ?').get(name)
      ? fresh.prepare(`SELECT count(*) AS count FROM ${quoted(name).sql}`).get()?.count
      : 0;
  const names = tables.map(({ name }) => name).filter((name) => !NOT_USERS_DATA.includes(name));
  const { rows } = await d1(
    names.map((name) => sql`SELECT 1 FROM ${quoted(name)} WHERE ${isUsersData(name)} LIMIT 1 OFFSET ${seeded(name)}`),
  );
  return names.filter((_name, position) => rows?.[position]?.length);
}

async function usedSinceRestore(d1: Store): Promise<string[]> {
  const times = Object.entries({ handles: 'created_at', audit: 'at', core_connections: 'connected_at' });
  const began = sql`(SELECT began_at FROM ${quoted(MARKER)})`;
  const { rows } = await d1(
    times.map(
      ([table, time]) =>
        sql`SELECT 1 FROM ${quoted(table)} WHERE ${quoted(time)} > ${began} AND ${isUsersData(table)} LIMIT 1`,
    ),
  );
  return times.filter((_entry, position) => rows?.[position]?.length).map(([table]) => table);
}
