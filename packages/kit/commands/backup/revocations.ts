import sql, { type Sql } from 'sql-template-tag';
import { orgAsOwner } from '../../src/base/org.ts';
import { erasedOwnerId, noteRevokedGrant, noteRevokedKeys, revokedGrantId } from '../../src/storage/revocations.ts';
import { folded, isKitTable, RECORDED } from '../../src/storage/rows/declarations.ts';
import type { Row } from '../../src/storage/store.ts';
import { quoted } from '../../src/storage/tables.ts';
import { block } from '../../src/storage/users.ts';
import type { Operator } from '../operator-token.ts';
import { layoutOf } from './layout.ts';
import { counted } from './progress.ts';
import { rowsOf, type Store, storeOf } from './store.ts';
import { MARKER } from './target.ts';

// A backup still holds the access and the data that were taken away after it, so a restore takes them away again.

/** `kind` is block, with the user as its `id`, or one of the kinds in core_revocations. */
export type Revocation = [kind: string, id: string];

export type QuerySource = (queries: Sql[]) => Promise<Row[][]>;

const STATEMENTS_AT_ONCE = 200;

export const revocationsSince = (time: number): Sql => sql`
  SELECT kind, id FROM core_revocations WHERE at >= ${time}
  UNION ALL SELECT 'block', user FROM core_users WHERE blocked_at IS NOT NULL`;

/** Tells a database from a later one of the same name. A backup carries it along. */
const CREATED_AT = sql`SELECT min(applied_at) AS at FROM d1_migrations`;

/** What the backup's own database has recorded since `time`. Undefined if that database is gone or cannot be reached. */
export async function revocationsAtSource(query: QuerySource, restored: Store, time: number) {
  // If it is being restored into, it holds only what the backup knew.
  const restoring = sql`SELECT 1 FROM sqlite_master WHERE name = ${MARKER}`;
  const [created, markers, rows] = await query([CREATED_AT, restoring, revocationsSince(time)]).catch(() => []);
  const [[expected] = []] = await rowsOf(restored, CREATED_AT);
  if (!rows || markers?.length || created?.[0]?.at !== expected) return undefined;
  return rows.map(({ kind, id }): Revocation => [String(kind), String(id)]);
}

/** Repeats those that the restored data lacks. Gives what the operator should know. */
export async function repeatRevocations(send: Operator, revocations: Revocation[]): Promise<string[]> {
  const d1 = storeOf(send);
  const idsOf = (wanted: string) => new Set(revocations.flatMap(([kind, id]) => (kind === wanted ? id : [])));
  const keys = await revokeKeys(d1, idsOf('key'));
  const grants = await revokeGrants(d1, idsOf('grant'));
  const blocks = await blockUsers(d1, idsOf('block'));
  const erased = await erasedOwners(d1, idsOf('erasure'));
  const unfinished: string[] = [];
  for (const owner of erased) unfinished.push(...(await erase(send, owner)));
  const counts = { 'key revocation': keys, 'scope revocation': grants, block: blocks, erasure: erased.length };
  const done = Object.entries(counts).flatMap(([thing, count]) => (count > 0 ? counted(count, thing) : []));
  return done.length > 0 ? [`Repeated from after the backup: ${done.join(', ')}.`, ...new Set(unfinished)] : [];
}

async function revokeKeys(d1: Store, revoked: Set<string>): Promise<number> {
  const hashes = (await textsOf(d1, sql`SELECT hash FROM access_keys`)).filter((hash) => revoked.has(hash));
  await runAll(d1, hashes, (hash) => [
    noteRevokedKeys(sql`hash = ${hash}`),
    sql`DELETE FROM access_keys WHERE hash = ${hash}`,
  ]);
  return hashes.length;
}

async function revokeGrants(d1: Store, revoked: Set<string>): Promise<number> {
  const all = (await rowsOf(d1, sql`SELECT user, scope FROM core_grants`)) as [user: string, scope: string][];
  const grants = all.filter(([user, scope]) => revoked.has(revokedGrantId(user, scope)));
  await runAll(d1, grants, ([user, scope]) => [
    noteRevokedGrant(user, scope),
    sql`DELETE FROM core_grants WHERE user = ${user} AND scope = ${scope}`,
  ]);
  return grants.length;
}

async function blockUsers(d1: Store, blocked: Set<string>): Promise<number> {
  const already = new Set(await textsOf(d1, sql`SELECT user FROM core_users WHERE blocked_at IS NOT NULL`));
  const users = [...blocked].filter((user) => !already.has(user));
  await runAll(d1, users, (user) => [block(user)]);
  return users.length;
}

/** An erasure is on record only as a digest, so this tries the name of every user and organisation in D1. */
async function erasedOwners(d1: Store, erased: Set<string>): Promise<string[]> {
  if (erased.size === 0) return [];
  const owners = new Set<string>();
  for (const { table, column, isOrg } of await ownerColumns(d1)) {
    const query = sql`SELECT DISTINCT CAST(${quoted(column)} AS TEXT) COLLATE BINARY AS name FROM ${quoted(table)}`;
    for (const name of await textsOf(d1, query)) owners.add(isOrg ? orgAsOwner(name) : name);
  }
  return [...owners].filter((owner) => erased.has(erasedOwnerId(owner)));
}

const KIT_COLUMNS = { users: ['user', 'owner', 'approved_by'], org: 'org' };

async function ownerColumns(d1: Store) {
  const declared = new Map<string, typeof KIT_COLUMNS>();
  for (const [name, rule, personal] of await rowsOf(d1, RECORDED)) {
    const { owner, org } = Object(JSON.parse(String(rule)));
    declared.set(String(name), { users: [owner, ...(JSON.parse(String(personal)) ?? [])], org });
  }
  const { layout } = await layoutOf(d1);
  return (layout?.tables ?? []).flatMap(({ name: table, columns }) => {
    const named = isKitTable(table) ? KIT_COLUMNS : declared.get(folded(table));
    return columns.flatMap((column) => {
      const isOrg = named?.org === folded(column);
      return isOrg || named?.users.includes(folded(column)) ? { table, column, isOrg } : [];
    });
  });
}

/** An erasure that has begun has locked its owner out, and the cron goes on with it. So it need not stop the restore. */
async function erase(send: Operator, owner: string): Promise<string[]> {
  const unfinished = 'An erasure has begun but not finished. The cron will do the rest.';
  try {
    return (await send('erase', owner)).status === 204 ? [] : [unfinished];
  } catch (failure) {
    const begun = await rowsOf(storeOf(send), sql`SELECT 1 FROM core_erasures WHERE user = ${owner}`);
    if (begun.length === 0) throw failure;
    return [`${unfinished} ${(failure as Error).message}`];
  }
}

const textsOf = async (d1: Store, query: Sql): Promise<string[]> =>
  (await rowsOf(d1, query)).flatMap(([value]) => (typeof value === 'string' ? value : []));

async function runAll<T>(d1: Store, items: T[], statementsFor: (item: T) => Sql[]): Promise<void> {
  const statements = items.flatMap(statementsFor);
  for (let at = 0; at < statements.length; at += STATEMENTS_AT_ONCE)
    await d1(statements.slice(at, at + STATEMENTS_AT_ONCE));
}
