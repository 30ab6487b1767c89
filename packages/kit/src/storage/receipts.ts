import sql, { empty, raw, Sql } from 'sql-template-tag';
import type { Env } from '../base/env.ts';
import { orgBehind, type Party } from '../base/org.ts';
import { isRefusal } from '../base/refusal.ts';
import { poll } from '../base/retry.ts';
import { DAY, MINUTE } from '../base/time.ts';
import { NO_LEASE } from './claims.ts';
import { WriteConflict } from './concurrency.ts';
import { exactJson } from './exact.ts';
import { FOREVER } from './handle-check.ts';
import { D1, type Location, storeAt } from './location.ts';
import { type Statement, select } from './store.ts';
import type { SameCall } from './unknown-repeat.ts';

export const RECEIPT_LIFETIME = DAY;
const LOOKUPS_AT_ONCE = 10;

/** For how long a call with neither a key nor a confirmation is recognised by its arguments. */
export const KEYLESS_WINDOW = 2 * MINUTE;
/** The start of such a call's key, whose rest is a digest of its arguments. */
export const KEYLESS = 'keyless:';
export const IS_KEYLESS = raw(`key GLOB '${KEYLESS}*'`);

export const expiryOf = (now: number, lifetime = RECEIPT_LIFETIME): number => Math.min(now + lifetime, FOREVER);

/** What a call is known by when it is sent again. */
export interface Attempt {
  /** Random: the id of the receipt that this attempt writes, if it gets that far. */
  id: string;
  /** Digests. */
  key?: string;
  confirmation?: string;
  /** A receipt that the caller names by its id, in place of a key. It counts only if it is theirs, from this tool. */
  names?: { id: string; user: string; org?: string; tool: string };
  lifetime?: number;
  /** Set if the call has no idempotency key and may act outside. It must not repeat a call whose outcome is unknown. */
  sameCall?: SameCall;
  /** The call's own arguments. */
  identity: { readonly stored: string; matchesReceipt(stored: string): boolean };
}

export interface Receipt {
  id: string;
  key: string | null;
  arguments: string;
  /** JSON; null while an outside effect is running or its outcome is unknown. */
  result: string | null;
  /** Until when an outside effect may be running. With no result, NO_LEASE means that it was done, but has no result on record. */
  lease_until: number;
  /** In D1: what an idempotent effect needs to be sent again. */
  facts?: string | null;
}

export const isRepeatable = (attempt: Attempt): boolean => Boolean(attempt.key ?? attempt.confirmation);

export const isKeyless = ({ key }: Pick<Attempt, 'key'>): boolean => key?.startsWith(KEYLESS) === true;

/**
 * A receipt matches only if it expires after this time. For a keyless call, that picks the receipts of the last two
 * minutes, and the claims whose outcome is unknown, which are kept for longer than any other.
 */
const mustOutlast = (attempt: Attempt, now: number): number =>
  isKeyless(attempt) ? expiryOf(now, attempt.lifetime) - KEYLESS_WINDOW : now;

function matching({ key, confirmation, names }: Attempt): Sql {
  const named =
    names &&
    sql`OR id = (SELECT id FROM audit WHERE id = ${names.id} AND user = ${names.user} AND org IS ${names.org} AND tool = ${names.tool})`;
  // A call that spent another confirmation than it came with has that one as its receipt's key.
  return sql`(key = ${key ?? confirmation} OR confirmation = ${confirmation} ${named ?? empty})`;
}

// The + before expires_at keeps SQLite from choosing that column's index over those of the key and the confirmation.

/** Statements that abort a change if its key or confirmation has been spent. */
export const requireUnspent = (attempt: Attempt, now: number): Statement[] =>
  isRepeatable(attempt)
    ? [
        sql`UPDATE receipts SET key = NULL, confirmation = iif(expires_at <= ${now}, NULL, confirmation)
            WHERE ${matching(attempt)} AND +expires_at <= ${mustOutlast(attempt, now)}`,
        {
          query: sql`SELECT 1 FROM receipts WHERE ${matching(attempt)} AND +expires_at > ${now}`,
          error: () => new WriteConflict(),
        },
      ]
    : [];

/** A result as JSON text: a value, or a query that builds it. One that gives no JSON fails the transaction. */
export const resultJson = (result: unknown): Sql =>
  result instanceof Sql ? exactJson(sql`json((${result}\n))`) : sql`${JSON.stringify(result ?? null)}`;

export function writeReceipt(attempt: Attempt, { user, org }: Party, now: number, json: Sql): Sql {
  const { id, key, confirmation, identity, lifetime } = attempt;
  return sql`
    INSERT INTO receipts (id, user, org, key, confirmation, arguments, result, lease_until, expires_at)
    VALUES (${id}, ${user}, ${org}, ${key}, ${confirmation}, ${identity.stored}, ${json}, ${NO_LEASE}, ${expiryOf(now, lifetime)})
    RETURNING result`;
}

/** Leaves only digests, which go on stopping a repeat. Erasures are rare, so a scan costs less than an index would. */
export const eraseReceipts = (owner: string): Sql => sql`
  UPDATE receipts SET user = NULL, org = NULL, facts = NULL, result = NULL, lease_until = iif(result IS NULL, lease_until, ${NO_LEASE})
  WHERE ${orgBehind(owner) ? sql`org = ${orgBehind(owner)}` : sql`user = ${owner}`}`;

/** The receipt of an earlier call with this key or confirmation. If that call is still running, waits for it. */
export async function findReceipt(env: Env, locations: Location[], attempt: Attempt): Promise<Receipt | undefined> {
  if (!isRepeatable(attempt)) return undefined;
  const isFinal = (receipt?: Receipt) => {
    const isRunning = receipt?.result === null && receipt.lease_until > Date.now();
    return !isRunning || receipt.id === attempt.id || !attempt.identity.matchesReceipt(receipt.arguments);
  };
  return poll(() => search(env, locations, attempt), isFinal);
}

/** Invented ids must not each cost a Durable Object. So after ten missing objects, only D1 is searched. */
async function search(env: Env, locations: Location[], attempt: Attempt): Promise<Receipt | undefined> {
  let waiting = [...locations];
  for (let missing = 0; waiting.length > 0; ) {
    const group = waiting.splice(0, LOOKUPS_AT_ONCE);
    const answers = await Promise.allSettled(group.map((location) => lookUp(env, location, attempt)));
    const [receipt] = answers.flatMap((answer) => (answer.status === 'fulfilled' ? answer.value : []));
    if (receipt) return receipt;
    for (const answer of answers) {
      if (answer.status === 'fulfilled') continue;
      if (!isRefusal(answer.reason, 'not_found')) throw answer.reason;
      if (++missing === LOOKUPS_AT_ONCE) waiting = waiting.filter((location) => location === D1);
    }
  }
  return undefined;
}

const lookUp = (env: Env, location: Location, attempt: Attempt) =>
  select<Receipt>(
    storeAt(env, location),
    sql`SELECT * FROM receipts WHERE ${matching(attempt)} AND +expires_at > ${mustOutlast(attempt, Date.now())}
        ORDER BY key IS ${attempt.key} DESC LIMIT 1`,
  );
