import sql from 'sql-template-tag';
import { isUnavailable } from '../base/refusal.ts';
import { withRetry } from '../base/retry.ts';
import { SECOND } from '../base/time.ts';
import type { Write } from '../outside/sent-writes.ts';
import { AUDIT_RETENTION, recordAudit } from './audit.ts';
import { LEASE_ENDED, requireUnclaimed } from './claims.ts';
import type { ChangeContext } from './commit.ts';
import { WriteConflict } from './concurrency.ts';
import { deleteClaim, type Effect, inEachStore, release, runEffect } from './effect.ts';
import { D1 } from './location.ts';
import { markOnce } from './once.ts';
import { takeFrom } from './quota.ts';
import { expiryOf, RECEIPT_LIFETIME, requireUnspent } from './receipts.ts';
import type { ScopedStore } from './scoped-store.ts';
import { requireMigrated } from './self-migration.ts';
import { requireStillAllowed } from './still-allowed.ts';
import { requireNoUnknownRepeat } from './unknown-repeat.ts';

// An effect outside our stores cannot share a transaction with its receipt. So the receipt is claimed first and
// settled afterwards. One that is never settled says `outcome_unknown`.
//
// The claim that counts is in D1, where the operator can see it. Each Durable Object of the call gets one too, which
// holds off its other changes for as long as the lease.

/** Inside the 30 s for which a Worker may go on after its client has left. */
export const DEFAULT_TIMEOUT = 20 * SECOND;
const TIME_TO_SETTLE = 5 * SECOND;

/** The one way to act on an outside service, for tools and jobs alike. Gives the result of the effect's change. */
export async function perform(context: ChangeContext, effect: Effect): Promise<unknown> {
  const { store, attempt, audit, mark, quota, publish } = context;
  const { id, key, confirmation, identity, lifetime } = attempt;
  requireMigrated(store.env);
  const undo = [deleteClaim(id), sql`DELETE FROM audit WHERE id = ${id}`];
  const kept = effect.kept && JSON.stringify({ ...effect.kept, writes: {} });
  let mayBeClaimed = false;

  async function claim(): Promise<void> {
    const now = Date.now();
    const leaseUntil = now + effect.timeout + TIME_TO_SETTLE;
    // Until it is settled, it lasts at least as long as its audit record, so that no late retry repeats the effect.
    const expiresAt = expiryOf(now, Math.max(AUDIT_RETENTION, lifetime ?? 0));
    try {
      await store.change(D1, [
        ...(mayBeClaimed ? [...release(id, quota), ...undo] : []),
        ...requireUnspent(attempt, now),
        ...store.handles.map((handle) => requireUnclaimed(handle, audit.user)),
        ...markOnce(mark, id, audit.user),
        ...requireNoUnknownRepeat(attempt.sameCall),
        ...requireStillAllowed(store.actor),
        ...takeFrom(quota),
        ...store.unchanged(D1),
        sql`INSERT INTO receipts (id, user, org, key, confirmation, arguments, facts, lease_until, expires_at)
            VALUES (${id}, ${audit.user}, ${audit.org}, ${key}, ${confirmation}, ${identity.stored}, ${kept}, ${leaseUntil}, ${expiresAt})`,
        ...store.handles.map((handle) => sql`UPDATE handles SET claim = ${id} WHERE id = ${handle.id}`),
        recordAudit({ ...audit, operation: effect.operation, outcome: 'outcome_unknown' }),
      ]);
    } catch (failure) {
      mayBeClaimed ||= isUnavailable(failure);
      throw failure;
    }
    mayBeClaimed = true;
    await claimObjects(store, id, leaseUntil);
  }

  await withRetry(claim).catch(async (failure: unknown) => {
    // Nothing has run, so whatever was claimed can go.
    if (mayBeClaimed) await inEachStore(store, undo, release(id, quota));
    throw failure;
  });
  return runEffect({ id, store, handles: store.handles, lifetime, quota, publish }, effect);
}

/** Takes over the claim of an idempotent effect whose outcome is unknown, and runs the effect again. */
export async function resend(
  { store, publish, lifetime }: Pick<ChangeContext, 'store' | 'publish'> & { lifetime?: number },
  id: string,
  effect: Effect,
): Promise<unknown> {
  const now = Date.now();
  const leaseUntil = now + effect.timeout + TIME_TO_SETTLE;
  const answers = await store.change(D1, [
    ...requireStillAllowed(store.actor),
    sql`UPDATE receipts SET lease_until = ${leaseUntil}
        WHERE id = ${id} AND result IS NULL AND facts IS NOT NULL AND lease_until BETWEEN ${LEASE_ENDED} AND ${now}
        RETURNING facts -> 'writes' AS writes`,
  ]);
  const taken = answers.at(-1)?.[0];
  if (!taken) throw new WriteConflict();
  const run: Effect['run'] = async (operation) => {
    await withRetry(() => claimObjects(store, id, leaseUntil));
    return effect.run(operation);
  };
  const earlier = taken.writes === null ? 'unrecorded' : Object.values<Write>(JSON.parse(String(taken.writes)));
  return runEffect({ id, store, handles: store.handles, lifetime, publish }, { ...effect, run }, earlier);
}

async function claimObjects(store: ScopedStore, id: string, leaseUntil: number): Promise<void> {
  for (const object of store.objects) {
    await store.change(object, [
      ...store.unchanged(object),
      sql`INSERT INTO receipts (id, user, arguments, lease_until, expires_at)
          VALUES (${id}, ${store.actor.user}, '', ${leaseUntil}, ${leaseUntil + RECEIPT_LIFETIME})
          ON CONFLICT DO UPDATE SET lease_until = excluded.lease_until`,
      sql`UPDATE handles SET claim = ${id} WHERE id = ${object.id}`,
    ]);
  }
}
