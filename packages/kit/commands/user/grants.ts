import sql, { join } from 'sql-template-tag';
import { inOrg } from '../../src/base/org.ts';
import { quote } from '../../src/base/quote.ts';
import { forgetRevokedGrant, noteRevokedGrant } from '../../src/storage/revocations.ts';
import type { Store } from '../../src/storage/store.ts';
import { loadCatalog } from '../catalog.ts';
import type { ConfigChoice } from '../config.ts';
import type { DatabaseChoice } from '../database/choice.ts';
import { execute, withDatabase } from '../database.ts';

export async function grantScopes(choice: DatabaseChoice, user: string, scopes: string[], org?: string): Promise<void> {
  await requireRestricted(choice, scopes);
  const statements = scopes
    .map((scope) => inOrg(scope, org))
    .flatMap((scope) => [sql`REPLACE INTO core_grants VALUES (${user}, ${scope})`, forgetRevokedGrant(user, scope)]);
  await withDatabase(choice, async (d1) => {
    await requireSameOrg(d1, user, org);
    await execute(d1, ...statements);
  });
  console.log(
    `Granted ${scopes.join(', ')} to ${quote(user, 200)}${org ? ` in ${org}` : ''}. It works within a minute.`,
  );
}

export async function revokeScopes(
  choice: DatabaseChoice,
  user: string,
  scopes: string[],
  org?: string,
): Promise<void> {
  const stored = scopes.map((scope) => inOrg(scope, org));
  const notes = stored.map((scope) => noteRevokedGrant(user, scope));
  const deletion = sql`DELETE FROM core_grants WHERE user = ${user} AND scope IN (${join(stored)}) RETURNING scope`;
  const revoked = await withDatabase(choice, (d1) => execute<{ scope: string }>(d1, ...notes, deletion));
  if (revoked.length === 0)
    throw new Error('That user has no such grant. One in an organisation needs --org. See: npm run user -- show USER');
  console.log(`Revoked ${revoked.map(({ scope }) => scope).join(', ')}. It stops working within a minute.`);
}

/** A grant without --org would do nothing for someone who only ever acts in an organisation. */
async function requireSameOrg(d1: Store, user: string, org: string | undefined): Promise<void> {
  if (org) return;
  const theirs = sql`SELECT org FROM access_keys WHERE user = ${user}
    UNION SELECT org FROM core_users WHERE user = ${user} AND signed_in_at IS NOT NULL`;
  const orgs = (await execute<{ org: string | null }>(d1, theirs)).map((row) => row.org);
  if (orgs.length > 0 && !orgs.includes(null))
    throw new Error(
      `${quote(user, 200)} acts in an organisation, and a grant counts only in one. Add --org ${orgs.join(' or ')}.`,
    );
}

async function requireRestricted(choice: ConfigChoice, scopes: string[]): Promise<void> {
  const known = Object.keys((await loadCatalog(choice)).restrictedScopes);
  const unknown = scopes.find((scope) => !known.includes(scope));
  if (unknown) throw new Error(`${quote(unknown)} is no restricted scope. There are: ${known.join(', ') || 'none'}.`);
}
