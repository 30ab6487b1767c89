import sql from 'sql-template-tag';
import { isUnavailable } from '../base/refusal.ts';
import { withRetry } from '../base/retry.ts';
import { auditNote, settleAudit } from './audit.ts';
import { aboutHandles, type Change, locateChange, statementsOf, throughGate } from './change.ts';
import { NO_LEASE } from './claims.ts';
import { emissionsOf } from './emits.ts';
import { eraseAgain, requireNotErased } from './erasures.ts';
import { checkHandle, requiredRank } from './handle-check.ts';
import { HandleStatement } from './handle-statement.ts';
import type { Handle } from './handles.ts';
import { D1, type Location, locationOf, nameOf, outcomeStoreAt, storeAt } from './location.ts';
import { expiryOf, RECEIPT_LIFETIME, resultJson } from './receipts.ts';
import type { ScopedStore } from './scoped-store.ts';
import { refuseIf, type Statement, select, transact } from './store.ts';

/** A receipt that waits for the outcome of its outside effect. */
export interface Claim {
  id: string;
  store: ScopedStore;
  /** As they were checked when it was made. The caller keeps those rights until it is settled. */
  handles: Handle[];
  /** Of the receipt in D1, once it is settled. */
  lifetime?: number;
}

/** An effect's outcome is recorded nowhere else, so this retries even a store that is overloaded. */
export const withPatientRetry = <T>(work: () => Promise<T>): Promise<T> =>
  withRetry(work, isUnavailable, [50, 200, 800]);

/**
 * Stores what an outside effect returned, and gives its result. The stores take their parts one after another, with
 * D1's claim settled last.
 */
export async function settle(claim: Claim, change: Change<unknown>): Promise<unknown> {
  const { id, store, handles, lifetime } = claim;
  const { env, actor } = store;
  const main = locateChange(store, change);
  await withPatientRetry(() => store.checkHandles());
  const locationFor = (statement: Statement) =>
    statement instanceof HandleStatement ? locationOf(statement.handle) : main;
  const isClaimed = (handle: Handle) =>
    handles.some((own) => own.id === handle.id && requiredRank(own) >= requiredRank(handle));

  const all = statementsOf(change);
  const events = emissionsOf(store, main, change);

  async function partAt(location: Location, given: unknown) {
    const own = all.filter((statement) => nameOf(locationFor(statement)) === nameOf(location));
    // Checked as of time 0, since a handle that has expired during the effect is no reason to lose its result.
    const owned = aboutHandles(own).flatMap(({ handle }) =>
      isClaimed(handle) ? [] : checkHandle(handle, actor, 0).slice(0, 1),
    );
    // The effect has happened, so it is too late for a cap to refuse a handle.
    const opening = (change.opens ?? []).flatMap(({ rules, cap, insert }) =>
      rules.replacesOldest ? [cap, insert] : insert,
    );
    const { statements, result } = await withPatientRetry(() =>
      throughGate(store, location, { statements: own, result: given }, true),
    );
    const emitted = nameOf(location) === nameOf(main) ? events.statements : [];
    return { part: [...(location === D1 ? opening : []), ...owned, ...emitted, ...statements], result };
  }

  async function settleAt(location: Location, given: unknown): Promise<unknown> {
    const { part, result } = await partAt(location, given);
    const settled = sql`SELECT result FROM receipts WHERE id = ${id} AND result IS NOT NULL`;
    // The other members of a shared handle need its change, even if the caller has been erased meanwhile.
    const ifErased = handles.some(({ role }) => role) ? eraseAgain(actor) : requireNotErased(actor);
    const expiresAt = expiryOf(Date.now(), location === D1 ? lifetime : undefined);
    const statements = [
      refuseIf(sql`EXISTS (${settled})`, 'conflict', 'Already settled.'),
      ...(location === D1 ? ifErased : []),
      ...part,
      ...(location === D1
        ? [
            settleAudit(id, 'done', auditNote(change.audit)),
            // An erasure meanwhile has taken the names out of both, and the next must find them by those.
            sql`UPDATE audit SET user = ${actor.user ?? ''}, org = ${actor.org}
                WHERE id = ${id} AND (user != ${actor.user ?? ''} OR org IS NOT ${actor.org})`,
            sql`UPDATE receipts SET facts = NULL, user = ${actor.user}, org = ${actor.org} WHERE id = ${id}`,
          ]
        : []),
      sql`UPDATE receipts SET result = coalesce(${resultJson(result)}, 'null'), expires_at = ${expiresAt}
          WHERE id = ${id} RETURNING result`,
    ];
    const rows = await withPatientRetry(() => transact(outcomeStoreAt(env, location), statements)).then(
      (answers) => answers.at(-1),
      async (failure: unknown) => {
        const earlier = await select(storeAt(env, location), settled).catch(() => []);
        if (earlier.length === 0) throw failure;
        return earlier;
      },
    );
    return JSON.parse(String(rows?.[0]?.result ?? null));
  }

  const objects = [...store.objects, ...aboutHandles(change.statements).map(({ handle }) => locationOf(handle))];
  const others = new Map(objects.map((location) => [nameOf(location), location]));
  for (const name of [D1, nameOf(main)]) others.delete(name);

  try {
    const result = main === D1 ? change.result : await settleAt(main, change.result);
    for (const location of others.values()) await settleAt(location, null);
    return await settleAt(D1, result);
  } finally {
    events.announce();
  }
}

/** For a change that cannot be stored. The handles that it would finish still end, so that nothing is paid for twice. */
export async function settleWithoutChange(claim: Claim, change: Change<unknown> | undefined, note: string) {
  const { id, store, lifetime = RECEIPT_LIFETIME } = claim;
  const endings = aboutHandles(change?.statements).filter(({ ends }) => ends);
  const settleAt = (location: Location, more: Statement[] = []) =>
    transact(outcomeStoreAt(store.env, location), [
      ...endings.filter(({ handle }) => nameOf(locationOf(handle)) === nameOf(location)),
      sql`UPDATE receipts SET lease_until = ${NO_LEASE} WHERE id = ${id} AND result IS NULL`,
      ...more,
    ]);
  for (const object of store.objects) {
    await withRetry(() => settleAt(object)).catch((failure: unknown) => {
      // The claim in D1 is then all that keeps the handle from a second effect.
      if (isUnavailable(failure) && endings.some(({ handle }) => handle.id === object.id)) throw failure;
    });
  }
  await withRetry(() =>
    settleAt(D1, [
      sql`UPDATE receipts SET facts = NULL, expires_at = ${expiryOf(Date.now(), lifetime)} WHERE id = ${id}`,
      sql`UPDATE audit SET outcome = 'done', note = ${note} WHERE id = ${id} AND outcome != 'done'`,
    ]),
  );
}
