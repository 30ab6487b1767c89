import sql, { type Sql } from 'sql-template-tag';
import { inOrg, type Party } from '../base/org.ts';
import { noteReturn, requireNotErased } from './erasures.ts';
import type { Actor } from './handle-check.ts';
import { refuseIf, type Statement } from './store.ts';
import { isBlocked } from './users.ts';

export const isKeyRevoked = (hash: string): Sql => sql`NOT EXISTS (SELECT 1 FROM access_keys WHERE hash = ${hash})`;

export const isGrantRevoked = ({ user, org }: Party, scope: string): Sql =>
  sql`NOT EXISTS (SELECT 1 FROM core_grants WHERE user = ${user} AND scope = ${inOrg(scope, org)})`;

/** An isolate trusts a credential for some seconds. A change in D1 checks what D1 knows of it in its own transaction. */
export function requireStillAllowed(actor: Actor): Statement[] {
  const { user, keyHash, grant, isJob, claim } = actor;
  const guards = requireNotErased(actor);
  // A blocked user's task waits instead, and a job acts for the operator.
  if (user !== undefined && !isJob && !claim)
    guards.push(refuseIf(isBlocked(user), 'forbidden', 'The operator has blocked this user. Nothing was changed.'));
  if (keyHash)
    guards.push(refuseIf(isKeyRevoked(keyHash), 'forbidden', 'The access key has been revoked. Nothing was changed.'));
  if (grant)
    guards.push(
      refuseIf(
        isGrantRevoked(actor, grant),
        'forbidden',
        `You no longer have the scope ${grant}. Nothing was changed.`,
      ),
    );
  return [...guards, ...noteReturn(actor)];
}
