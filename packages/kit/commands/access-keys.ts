import sql from 'sql-template-tag';
import { isAccessKey, newAccessKey } from '../src/auth/access-keys.ts';
import { sha256 } from '../src/base/crypto.ts';
import { noteRevokedKeys } from '../src/storage/revocations.ts';
import type { Store } from '../src/storage/store.ts';
import { execute } from './database.ts';

/** A key is listed and revoked by this many characters of its hash. */
const ID_LENGTH = 12;

export const OWNER_KEY_STAYS = `If the secret OWNER_KEY is set, it still signs in as "owner". To end it, with its sessions and tokens, change it or remove it:
  npx wrangler secret put OWNER_KEY       (or delete, in place of put; locally, edit .dev.vars)`;

interface KeyOptions {
  org?: string;
  /** With none, the key has all of them, including those of features added later. */
  scopes?: string[];
  expiresAt?: number;
}

export async function createKey(d1: Store, user: string, { org, scopes, expiresAt }: KeyOptions = {}): Promise<string> {
  // Users of other ways of signing in are named "issuer:id", so none can be confused with a key's.
  if (!/^[\p{L}\p{N}][\p{L}\p{M}\p{N} ._@+'-]{0,99}$/u.test(user)) {
    throw new Error(
      "A user's name has up to 100 letters, digits, spaces and . _ @ + ' -, and starts with a letter or digit.",
    );
  }
  const key = newAccessKey();
  await execute(
    d1,
    sql`INSERT INTO access_keys (hash, user, org, scopes, created_at, expires_at)
        VALUES (${sha256(key)}, ${user.normalize().trim()}, ${org}, ${scopes && JSON.stringify(scopes)}, ${Date.now()}, ${expiresAt})`,
  );
  return key;
}

export type ListedKey = Record<'id' | 'user' | 'org' | 'scopes' | 'created' | 'expires', string>;

export const listKeys = (d1: Store): Promise<ListedKey[]> =>
  execute(
    d1,
    sql`SELECT substr(hash, 1, ${ID_LENGTH}) AS id, user, coalesce(org, '') AS org,
          CASE WHEN scopes IS NULL THEN 'all' ELSE coalesce((SELECT group_concat(value) FROM json_each(scopes)), 'none') END AS scopes,
          strftime('%Y-%m-%dT%H:%M:%SZ', created_at / 1000, 'unixepoch') AS created,
          coalesce(strftime('%Y-%m-%dT%H:%M:%SZ', expires_at / 1000, 'unixepoch'), 'never') AS expires
        FROM access_keys ORDER BY user, created_at`,
  );

/** Takes a key, its id, or a user's name for all of that user's keys. */
export function revokeKeys(d1: Store, which: string): Promise<Pick<ListedKey, 'id' | 'user'>[]> {
  const id = sql`substr(hash, 1, ${ID_LENGTH})`;
  const condition = isAccessKey(which)
    ? sql`hash = ${sha256(which)}`
    : sql`${id} = ${which} OR user = ${which.normalize()}`;
  const deletion = sql`DELETE FROM access_keys WHERE ${condition} RETURNING ${id} AS id, user`;
  return execute(d1, noteRevokedKeys(condition), deletion);
}
