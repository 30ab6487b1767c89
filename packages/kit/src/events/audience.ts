import sql, { type Sql } from 'sql-template-tag';
import { DefinitionError } from '../base/refusal.ts';
import { kindOf } from '../storage/handle-ids.ts';
import type { Handle, HandleRules } from '../storage/handles.ts';
import type { ScopedStore } from '../storage/scoped-store.ts';
import { NoOrg } from '../storage/store.ts';

/** Whom events of one name are for. The last is what `defineHandle` gave. */
export type Audience = 'user' | 'org' | 'everyone' | { rules: HandleRules };

/** Whom one event is for. What happens in an organisation reaches a user only through a credential for it. */
export type Recipient =
  | { kind: 'user'; user: string; org?: string }
  | { kind: 'handle'; id: string }
  | { kind: 'org'; org: string }
  | { kind: 'everyone' };

export function recipientOf(
  { name, audience }: { name: string; audience: Audience },
  { actor, handles }: ScopedStore,
  opens: Handle[],
  address?: { to: string },
): Recipient {
  const mistake = (problem: string) => new DefinitionError(`It emits ${name}, ${problem}.`);
  if (address && (audience === 'everyone' || audience === 'org'))
    throw mistake(`whose audience is '${audience}', so it takes no "to"`);
  // An id that turns out to be missing must not send the event to somebody else.
  if (address && !(address.to && typeof address.to === 'string')) throw mistake('whose "to" must be a text');

  if (audience === 'everyone') return { kind: 'everyone' };
  if (audience === 'org') {
    if (actor.org === undefined) throw actor.isJob ? mistake('which needs job.inOrg(org)') : new NoOrg();
    return { kind: 'org', org: actor.org };
  }
  if (audience === 'user') {
    const user = address?.to ?? actor.user;
    if (user === undefined) throw mistake('and has no caller. Name the user with { to }, or use job.as(user)');
    return { kind: 'user', user, org: actor.org };
  }

  const { kind } = audience.rules;
  const own = [...new Set([...handles, ...opens].map(({ id }) => id))].filter((id) => kindOf(id) === kind);
  const id = address?.to ?? (own.length === 1 ? own[0] : undefined);
  if (id === undefined) throw mistake(`and must say with { to } which ${kind} it is about`);
  if (!own.includes(id) && !(actor.seesAllRows && kindOf(id) === kind))
    throw mistake(`but not to a ${kind} that this call has named or opened`);
  return { kind: 'handle', id };
}

/** The value of the column `core_events.audience`. */
export function audienceOf(recipient: Recipient): string {
  if (recipient.kind === 'user') return `user ${recipient.org ?? ''} ${recipient.user}`;
  if (recipient.kind === 'handle') return `handle ${recipient.id}`;
  return recipient.kind === 'org' ? `org ${recipient.org}` : 'everyone';
}

/** Who reads events. Each field is a value, or the SQL column that holds it. */
export interface Reader {
  user: string | undefined | Sql;
  org?: string | Sql;
}

/** A query for the audiences that the reader is in now. The handles that they own are found by `eventsFor`. */
export const audiencesOf = ({ user, org }: Reader): Sql => sql`
  SELECT value FROM json_each(json_array('everyone', 'org ' || ${org}, 'user  ' || ${user}, 'user ' || ${org} || ' ' || ${user}))
  UNION ALL SELECT 'handle ' || handle FROM core_members WHERE core_members.user = ${user} AND role IS NOT NULL`;
