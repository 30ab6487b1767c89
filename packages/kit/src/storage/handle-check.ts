import sql, { empty, type Sql } from 'sql-template-tag';
import type { Party } from '../base/org.ts';
import { Refusal } from '../base/refusal.ts';
import type { Handle, HandleRules, Owner } from './handles.ts';
import type { Statement } from './store.ts';

/** The expiry of a handle that lasts: the last moment that ISO 8601 can name. */
export const FOREVER = 253_402_300_799_999;

/** Who uses a handle. */
export interface Actor extends Party {
  /** The id of the task, or of the receipt of a resent effect. It may still use a handle that it has finished itself. */
  claim?: string;
  /** When their credential was last checked, or their task made. */
  since?: number;
  /** The access key and the restricted scope that the call relies on. A commit checks that neither has been revoked. */
  keyHash?: string;
  grant?: string;
  /** Set in an erase hook: the user who is being erased, or the organisation as `orgAsOwner` names it. */
  erases?: string;
  /** Set for a job whose SQL is not limited to one user's rows. */
  seesAllRows?: boolean;
  /** Set for a job, which acts without a credential of the user's. */
  isJob?: boolean;
}

export const isErasingItsUser = ({ user, erases }: Actor): boolean => user !== undefined && user === erases;

/** The one answer for a handle that is invented and for one that is somebody else's. */
export const unknownHandle = ({ kind, remedy }: Pick<HandleRules, 'kind' | 'remedy'>): Refusal =>
  new Refusal('not_found', `You have no ${kind} with that id. Check that it was copied whole. ${remedy}`);

/** The rank that this use of a handle requires. An invitation ranks lowest, then come the roles in order, then the owner. */
export function requiredRank({ rules: { roles = [] }, role, invitation }: Handle): number {
  if (invitation) return -1;
  return role && roles.includes(role) ? roles.indexOf(role) : roles.length;
}

/**
 * A call that names one handle with the weakest of several roles, and another of its kind with a stronger one, reads the
 * first and changes the second, as a copy does. So a member of the first may not change its rows. Where a kind has only
 * one role, that role is also how its members write.
 */
export const isOnlyRead = (handle: Handle, named: Handle[]): boolean =>
  requiredRank(handle) === 0 &&
  (handle.rules.roles ?? []).length > 1 &&
  named.some((other) => other.rules.kind === handle.rules.kind && requiredRank(other) > 0);

export const expiryFrom = ({ lifetime }: HandleRules, now: number): number =>
  lifetime === 'forever' ? FOREVER : now + lifetime;

/** A condition on a row of `handles`. An erasure first finishes all of the user's handles, so its hooks get those too. */
export const isLive = ({ now, isErasure }: Owner): Sql =>
  isErasure ? sql`true` : sql`expires_at > ${now} AND NOT finished`;

/** Statements that let a transaction go on only if this user may use the handle and it is alive, and keep it alive. */
export function checkHandle(handle: Handle, actor: Actor, now: number): Statement[] {
  const { rules, id } = handle;
  const guard = {
    query: sql`
      SELECT * FROM (
        SELECT coalesce((
          SELECT CASE WHEN access IS NULL OR claim = ${actor.claim} THEN access
                      WHEN finished THEN 'is finished' WHEN expires_at <= ${now} THEN 'has expired' ELSE access END
          FROM (SELECT *, ${accessOf(handle, actor, now)} AS access FROM handles
                WHERE id = ${id} ${rules.object ? empty : sql`AND kind = ${rules.kind}`})
        ), 'unknown') AS state
      ) WHERE state != 'works'`,
    error: (state: string) => refusalFor(handle, state),
  };
  if (rules.fixed) return [guard];
  // The expiry moves in steps of a thousandth of the lifetime, so that most reads write nothing.
  const renewed = expiryFrom(rules, now);
  const due = renewed - (renewed - now) / 1000;
  return [
    guard,
    sql`UPDATE handles SET expires_at = ${renewed} WHERE id = ${id} AND expires_at > ${now} AND expires_at < ${due} AND NOT finished`,
  ];
}

/** SQL that gives 'works', 'late' for an expired invitation, 'role NAME' for too weak a role, or NULL for a stranger. */
function accessOf(handle: Handle, { user }: Actor, now: number): Sql {
  const { rules, id, invitation } = handle;
  if (!rules.roles) return sql`iif(owner = ${user}, 'works', NULL)`;
  if (invitation) {
    return sql`(SELECT iif(core_invitations.expires_at > ${now}, 'works', 'late') FROM core_invitations
                WHERE hash = ${invitation} AND handle = ${id} AND ${user} IS NOT NULL)`;
  }
  const enough = JSON.stringify(rules.roles.slice(requiredRank(handle)));
  return sql`iif(owner = ${user}, 'works', (
    SELECT iif(role IN (SELECT value FROM json_each(${enough})), 'works', 'role ' || role)
    FROM core_members WHERE handle = ${id} AND user = ${user}))`;
}

export const unknownInvitation = (): Refusal =>
  new Refusal('not_found', 'There is no such invitation. It may have been used or withdrawn. Ask for a new one.');

function refusalFor({ rules, role, invitation }: Handle, state: string): Refusal {
  if (state === 'unknown') return invitation ? unknownInvitation() : unknownHandle(rules);
  if (state === 'late') return new Refusal('expired', 'That invitation has expired. Ask for a new one.');
  if (!state.startsWith('role '))
    return new Refusal('expired', `That ${rules.kind} ${state} and can no longer be used. ${rules.remedy}`);
  const needed = role ? `needs the role ${role}. Ask its owner for that` : 'is for its owner alone';
  return new Refusal('forbidden', `You have the ${state} in this ${rules.kind}. Nothing was changed. This ${needed}.`);
}
