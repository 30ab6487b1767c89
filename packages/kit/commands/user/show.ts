import sql, { join, raw, type Sql } from 'sql-template-tag';
import type { Store } from '../../src/storage/store.ts';
import { isBlocked } from '../../src/storage/users.ts';
import { execute } from '../database.ts';

/** Selects a row if the kit's tables know this user, so that a command can point out a mistyped name. */
export function selectIfKnown(user: string): Sql {
  const tables = [
    'access_keys',
    'core_sessions',
    'core_grants',
    'core_connections',
    'core_members',
    'core_users',
    'audit',
  ];
  const found = tables.map((table) => sql`EXISTS (SELECT 1 FROM ${raw(table)} WHERE user = ${user})`);
  return sql`SELECT 1 WHERE EXISTS (SELECT 1 FROM handles WHERE owner = ${user}) OR ${join(found, ' OR ')}`;
}

export async function summaryOf(d1: Store, user: string): Promise<unknown> {
  const live = sql`NOT finished AND expires_at > ${Date.now()}`;
  const [row] = await execute<{ json: string }>(
    d1,
    sql`SELECT json_object(
      'user', ${user},
      'access_keys', (SELECT count(*) FROM access_keys WHERE user = ${user}),
      'browser_sessions', (SELECT count(*) FROM core_sessions WHERE user = ${user} AND expires_at > ${Date.now()}),
      'restricted_scopes', (SELECT json_group_array(scope) FROM core_grants WHERE user = ${user}),
      'connections', (SELECT json_group_array(name) FROM core_connections WHERE user = ${user}),
      'owns', (SELECT json_group_object(kind, n) FROM (SELECT kind, count(*) AS n FROM handles WHERE owner = ${user} AND ${live} GROUP BY kind)),
      'member_of', (SELECT count(*) FROM core_members JOIN handles ON id = handle WHERE user = ${user} AND role IS NOT NULL AND ${live}),
      'audit_records', (SELECT count(*) FROM audit WHERE user = ${user}),
      'is_blocked', json(iif(${isBlocked(user)}, 'true', 'false')),
      'is_being_erased', json(iif(EXISTS (SELECT 1 FROM core_erasures WHERE user = ${user}), 'true', 'false'))
    ) AS json`,
  );
  return JSON.parse(row?.json ?? 'null');
}
