import sql, { type Sql } from 'sql-template-tag';
import { digest } from '../base/crypto.ts';
import { NOW } from './pause.ts';

// A record of each revocation and erasure, which commands/backup/revocations.ts repeats after a restore. It holds no
// names, because it outlasts an erasure. Its times are by D1's clock, as a backup's time is.

export const revokedGrantId = (user: string, scope: string): string => digest('revoked grant', user, scope);

export const erasedOwnerId = (owner: string): string => digest('erased owner', owner);

/** `condition` selects rows of access_keys, so this must run before they are deleted. */
export const noteRevokedKeys = (condition: Sql): Sql =>
  sql`REPLACE INTO core_revocations SELECT 'key', hash, ${NOW} FROM access_keys WHERE ${condition}`;

export const noteRevokedGrant = (user: string, scope: string): Sql =>
  sql`REPLACE INTO core_revocations VALUES ('grant', ${revokedGrantId(user, scope)}, ${NOW})`;

export const forgetRevokedGrant = (user: string, scope: string): Sql =>
  sql`DELETE FROM core_revocations WHERE kind = 'grant' AND id = ${revokedGrantId(user, scope)}`;

export const noteErasure = (owner: string): Sql =>
  sql`REPLACE INTO core_revocations VALUES ('erasure', ${erasedOwnerId(owner)}, ${NOW})`;
