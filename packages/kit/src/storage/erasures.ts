import sql, { empty, join, type Sql } from 'sql-template-tag';
import { digest } from '../base/crypto.ts';
import { orgAsOwner, orgBehind } from '../base/org.ts';
import { Refusal } from '../base/refusal.ts';
import type { Actor } from './handle-check.ts';
import type { Guard } from './store.ts';

// An erasure is of an owner: a user, or an organisation as `orgAsOwner` names it.

/** An organisation keeps its name, so that SQL can tell whether a row is for one that was erased. */
export const erasureId = (owner: string): string => (orgBehind(owner) ? owner : digest('erasure', owner));

export class OwnerErased extends Refusal {
  constructor(owner: string, isJob: boolean) {
    const [whose, since] = orgBehind(owner)
      ? ['organisation', 'nobody has signed in to it']
      : ['user', 'they have not signed in'];
    super(
      'forbidden',
      isJob
        ? `This ${whose}'s data has been erased, and ${since} since. Nothing was changed.`
        : `This ${whose}'s data is being erased, or has just been. Nothing was changed. Sign in again in a minute.`,
    );
  }
}

/** The user and the organisation that the actor acts for. An erase hook's own subject is left out. */
const ownersBehind = ({ user, org, erases }: Actor): string[] =>
  [user, org && orgAsOwner(org)].filter((owner): owner is string => owner !== undefined && owner !== erases);

/** The CASE keeps SQLite from scanning the keys for an owner who was never erased. */
const stillErased = (id: string | Sql, isTheirKey: Sql) => sql`
  SELECT 1 FROM main.core_erased AS core_gone WHERE core_gone.id = ${id}
    AND CASE WHEN core_gone.id = ${id} THEN NOT EXISTS (SELECT 1 FROM main.access_keys AS core_key WHERE ${isTheirKey}) END`;

/**
 * An isolate trusts a credential for some seconds, and a task or a job holds none. None of them may bring an erased user
 * or organisation back. A job must wait for a new sign-in, or for a key that the operator makes.
 */
export function requireNotErased(actor: Actor): Guard[] {
  const { since = 0, isJob = false } = actor;
  return ownersBehind(actor).map((owner) => {
    const [id, org] = [erasureId(owner), orgBehind(owner)];
    const isAway = sql`UNION ALL ${stillErased(id, org ? sql`org = ${org}` : sql`user = ${owner}`)}`;
    const query = sql`
      SELECT 1 FROM core_erasures WHERE id = ${id} AND (user IS NOT NULL OR erased_at > ${since}) ${isJob ? isAway : empty}`;
    return { query, error: () => new OwnerErased(owner, isJob) };
  });
}

/** The owner's erasure is under way, or is done and they have not come back. */
const isErased = (id: Sql, isTheirKey: Sql) => sql`EXISTS (
  SELECT 1 FROM main.core_erasures AS core_open WHERE core_open.id = ${id} AND core_open.user IS NOT NULL
  UNION ALL ${stillErased(id, isTheirKey)})`;

/** A condition on a column that holds an organisation. */
export const isErasedOrg = (org: Sql): Sql => isErased(sql`${orgAsOwner('')} || ${org}`, sql`core_key.org = ${org}`);

/** A query for those of these names that are erased users'. */
export function erasedUsersAmong(names: string[]): Sql {
  const ids = JSON.stringify(Object.fromEntries(names.map((name) => [name, erasureId(name)])));
  return sql`SELECT core_name.key FROM json_each(${ids}) AS core_name
    WHERE ${isErased(sql`core_name.value`, sql`core_key.user = core_name.key`)}`;
}

/** Notes that an erased owner is back. A caller's change counts as a sign-in, since an outside issuer's user signs in elsewhere. */
export function noteReturn(actor: Actor): Sql[] {
  const ids = actor.isJob ? [] : ownersBehind(actor).map(erasureId);
  return ids.length > 0 ? [sql`DELETE FROM core_erased WHERE id IN (${join(ids)})`] : [];
}

/** For data that must be stored though its owner may just have been erased. If so, the cron erases them once more. */
export const eraseAgain = (actor: Actor): Sql[] =>
  ownersBehind(actor).flatMap((owner) => [
    sql`UPDATE core_erasures SET user = ${owner} WHERE id = ${erasureId(owner)} AND erased_at > ${actor.since ?? 0}`,
    sql`DELETE FROM core_erasure_progress WHERE id = ${erasureId(owner)}`,
  ]);
