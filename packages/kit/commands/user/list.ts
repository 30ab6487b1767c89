import sql from 'sql-template-tag';
import type { Store } from '../../src/storage/store.ts';
import type { DatabaseChoice } from '../database/choice.ts';
import { execute, withDatabase } from '../database.ts';

export type ListedUser = Record<'user' | 'name' | 'org' | 'signed_in' | 'blocked', string> & { keys: number };

/** Everyone who has signed in, has a key, owns a handle or is blocked: one row for each organisation that they are in. */
export const listUsers = (d1: Store, org?: string): Promise<ListedUser[]> =>
  execute(
    d1,
    sql`WITH known (user, org, keys) AS (
          SELECT user, org, 1 FROM access_keys
          UNION ALL SELECT user, org, 0 FROM core_users
            WHERE signed_in_at IS NOT NULL OR user NOT IN (SELECT user FROM access_keys)
          UNION ALL SELECT DISTINCT owner, NULL, 0 FROM handles
            WHERE owner NOT IN (SELECT user FROM access_keys) AND owner NOT IN (SELECT user FROM core_users))
        SELECT user, coalesce(nullif(name, user), '') AS name, coalesce(known.org, '') AS org, sum(keys) AS keys,
          coalesce(strftime('%Y-%m-%dT%H:%M:%SZ', signed_in_at / 1000, 'unixepoch'), '') AS signed_in,
          coalesce(strftime('%Y-%m-%dT%H:%M:%SZ', blocked_at / 1000, 'unixepoch'), '') AS blocked
        FROM known LEFT JOIN core_users USING (user)
        WHERE ${org} IS NULL OR known.org = ${org}
        GROUP BY user, known.org ORDER BY known.org, user`,
  );

export async function printUsers(choice: DatabaseChoice, org: string | undefined): Promise<void> {
  const users = await withDatabase(choice, (d1) => listUsers(d1, org));
  if (users.length > 0) console.table(users);
  else console.log(org ? `No user is known in ${org}.` : 'No user is known yet.');
}
