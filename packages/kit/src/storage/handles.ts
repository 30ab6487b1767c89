import sql, { type Sql } from 'sql-template-tag';
import { randomId } from '../base/crypto.ts';
import type { Env } from '../base/env.ts';
import { DefinitionError } from '../base/refusal.ts';
import { expiryFrom, isLive } from './handle-check.ts';
import { idSchema, kindOf, noteOpened } from './handle-ids.ts';
import type { HandleObject } from './handle-object.ts';
import { HandleStatement } from './handle-statement.ts';
import { sharingOf } from './members.ts';
import { kitTable } from './rows/tokens.ts';
import { refuseOn, type Statement } from './store.ts';

type KitMethod = 'transact' | 'syncToD1' | 'operate' | 'readValues' | 'pauseForBackup';

export interface HandleRules<Role extends string = string> {
  /** Letters, digits and underscores. It starts every id and names the thing in errors. */
  kind: string;
  /** Milliseconds until it expires. Each use starts them again, unless `fixed`. */
  lifetime: number | 'forever';
  fixed?: boolean;
  /** How many one user may have at a time. */
  perUser: number;
  /** At `perUser`, a new one ends the oldest in place of being refused. For what can be made again, and in D1. */
  replacesOldest?: true;
  /** Lets its owner share it. Each role may do all that those before it may. */
  roles?: readonly Role[];
  /** The next step for a caller whose handle does not work, such as "Call open_draft for a new one." */
  remedy: string;
  /**
   * Deletes what these handles keep elsewhere, such as in R2. It runs before they are deleted: a day after they end, or
   * in their owner's erasure. It gets from 1 to 500 ids, and may get an id again.
   * @example onDelete: (ids, env) => env.UPLOADS.delete(ids)
   */
  onDelete?(ids: string[], env: Env): unknown;
  /** Keeps each handle's data in a Durable Object of its own, not in D1. */
  object?: (env: Env) => {
    getByName(id: string): Pick<DurableObjectStub<HandleObject>, KitMethod>;
  };
}

/** A handle that a call named. */
export interface Handle {
  rules: HandleRules;
  id: string;
  /** The least role that will do. With none, only the owner may use it. */
  role?: string;
  /** The hash of an invitation that lets its holder in. */
  invitation?: string;
}

export interface OpenedHandle extends Handle {
  expires_at: string;
  cap: Statement;
  insert: Sql;
}

export interface Owner {
  user: string;
  now: number;
  isErasure?: boolean;
}

const kinds = new Map<string, HandleRules>();

/**
 * A kind of thing that belongs to one user, and that a model passes back by its id.
 * @example
 * const draft = defineHandle({ kind: 'draft', lifetime: DAY, perUser: 50, remedy: 'Call open_draft for a new one.' });
 * const input = z.object({ draft_id: draft.id });
 */
export function defineHandle<const Role extends string = never>(rules: HandleRules<Role>) {
  const { kind, perUser } = rules;
  register(rules);
  const live = (owner: Owner): Sql =>
    sql`SELECT * FROM handles WHERE owner = ${owner.user} AND kind = ${kind} AND ${isLive(owner)}`;

  return {
    rules,
    ...sharingOf(rules),

    /**
     * The schema of such a handle's id. Using it is all the access control there is to write: wherever it parses one
     * during a call, every later read and change checks the owner and the expiry in the same transaction.
     */
    id: idSchema(rules),

    /** A query of D1 for the caller's own handles that still work. In an erasure, for all that are being erased. */
    live,

    /** Makes a handle. It exists once a change that lists it under `opens` has committed. */
    open(owner: Owner, id = randomId(kind)): OpenedHandle {
      if (kindOf(id) !== kind) throw new DefinitionError(`The id given to open() must come from randomId('${kind}').`);
      const expiresAt = expiryFrom(rules, owner.now);
      const cap = rules.replacesOldest
        ? sql`UPDATE handles SET finished = 1, expires_at = ${owner.now}
              WHERE id IN (SELECT id FROM (${live(owner)}) ORDER BY created_at DESC LIMIT -1 OFFSET ${perUser - 1})`
        : requireRoom(live(owner), rules, 'Use what you have, or wait until one ends.');
      const insert = sql`
        INSERT INTO handles (id, kind, owner, created_at, expires_at)
        VALUES (${id}, ${kind}, ${owner.user}, ${owner.now}, ${expiresAt})`;
      noteOpened(id);
      return { rules, id, expires_at: new Date(expiresAt).toISOString(), cap, insert };
    },

    /** A statement after which the handle is dead. The change is refused unless it was the caller's, and alive. */
    finish: ({ user, now }: Owner, id: string): Sql =>
      new HandleStatement(
        { rules, id },
        sql`UPDATE ${kitTable('handles')} SET finished = 1, expires_at = ${now} WHERE id = ${id} AND owner = ${user}`,
        true,
      ),
  };
}

function register(rules: HandleRules): void {
  const { kind } = rules;
  if (!/^[\p{L}\p{N}_-]{1,100}$/u.test(kind))
    throw new Error(`The handle kind "${kind}" may hold only letters, digits, _ and -.`);
  if (rules.replacesOldest && rules.object)
    throw new Error(`The handle kind "${kind}" lives in Durable Objects, so it cannot have replacesOldest.`);
  if (rules.roles?.includes('owner'))
    throw new Error(`The handle kind "${kind}" has an owner already, so no role has that name.`);
  const first = kinds.get(kind) ?? rules;
  const differs = (name: keyof HandleRules) => String(first[name]) !== String(rules[name]);
  if (differs('object') || (Object.keys(rules) as (keyof HandleRules)[]).some(differs))
    throw new Error(`Two handles have the kind "${kind}". Define it once and import it, or rename one.`);
  kinds.set(kind, first);
}

export const handleKinds = (): HandleRules[] => [...kinds.values()];

export const rulesOf = (id: string): HandleRules | undefined => kinds.get(kindOf(id) ?? '');

/** Undefined if the handle's kind keeps its data in D1, or is not known. */
export const objectOf = (env: Env, id: string) => rulesOf(id)?.object?.(env).getByName(id);

/** For an id that the kit stored itself. */
export function handleWithId(id: string, role?: string): Handle {
  const rules = rulesOf(id);
  if (!rules) throw new DefinitionError(`No handle has the kind "${kindOf(id)}" any more.`);
  return { rules, id, role };
}

/** Refuses one more at the cap, and names the oldest, so that the caller has something to use or to end. */
export const requireRoom = (live: Sql, { kind, perUser }: Pick<HandleRules, 'kind' | 'perUser'>, advice: string) =>
  refuseOn(
    sql`SELECT (SELECT group_concat(id, ', ') FROM (SELECT id FROM (${live}) ORDER BY created_at LIMIT 20))
        WHERE (SELECT count(*) FROM (${live})) >= ${perUser}`,
    'limit_exceeded',
    (ids) =>
      `You already have ${perUser} of this kind (${kind}), which is the limit. Nothing was changed. ${advice} The oldest are: ${ids}`,
  );
