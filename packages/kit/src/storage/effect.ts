import sql from 'sql-template-tag';
import { isUnavailable, LimitReached, Refusal } from '../base/refusal.ts';
import { withRetry } from '../base/retry.ts';
import { within } from '../base/time.ts';
import { writing } from '../outside/gate.ts';
import type { Write } from '../outside/sent-writes.ts';
import { type Operation, type RecordOptions, WriteRecord } from '../outside/write-record.ts';
import { settleAudit } from './audit.ts';
import type { Change } from './change.ts';
import { LEASE_ENDED, NotStored, outcomeUnknown } from './claims.ts';
import { D1, outcomeStoreAt, storeAt } from './location.ts';
import { freeMark } from './once.ts';
import type { QuotaUse } from './quota.ts';
import { actingFor } from './rows/caller.ts';
import type { ScopedStore } from './scoped-store.ts';
import { type Claim, settle, settleWithoutChange, withPatientRetry } from './settle.ts';
import { type Statement, transact } from './store.ts';
import type { Topic } from './topics.ts';

/** An author's code that acts on an outside service. */
export interface Effect {
  /** The operation's id. */
  operation: string;
  timeout: number;
  /** Set if it may be sent again: the JSON that doing so needs. */
  kept?: object;
  run(operation: Operation): Promise<Change<unknown>>;
}

interface RunningClaim extends Claim {
  quota?: QuotaUse;
  publish(topics: Topic[]): void;
}

/** Runs an effect whose receipt is claimed, and stores how it went. `earlier` is given for a resend. */
export async function runEffect(
  claim: RunningClaim,
  effect: Effect,
  earlier?: RecordOptions['earlier'],
): Promise<unknown> {
  const { id, store, quota } = claim;
  const idempotent = effect.kept !== undefined;
  // Only a resend needs a record of each write. For any other effect, the claim is enough.
  const beforeSending = idempotent && earlier !== 'unrecorded' ? (write: Write) => storeWrite(claim, write) : undefined;
  let record: WriteRecord | undefined;
  let change: Change<unknown>;
  try {
    change = await within(effect.timeout, (signal) => {
      const operation = { id: effect.operation, signal };
      record = new WriteRecord({ operation, idempotent, earlier, beforeSending });
      return writing(record, () => actingFor(store, () => effect.run(operation)));
    });
  } catch (failure) {
    // The refusal of a resend says nothing about the first try. A 409 may mean that it is still running.
    if (failure instanceof Refusal && failure.definite && !earlier && !record?.mayHaveActed) {
      await inEachStore(store, [deleteClaim(id)], [...release(id, quota), settleAudit(id, 'refused')]);
      throw failure;
    }
    await endLease(claim);
    throw outcomeUnknown(id, idempotent, record?.refusal ?? failure);
  }

  try {
    return await settle(claim, change);
  } catch (failure) {
    throw await notStored(claim, change, failure, idempotent);
  } finally {
    claim.publish(change?.changed ?? []);
  }
}

async function storeWrite({ id, store }: Claim, write: Write): Promise<void> {
  const statement = sql`
    UPDATE receipts SET facts = json_set(facts, ${`$.writes."${write.at}"`}, json(${JSON.stringify(write)})) WHERE id = ${id}`;
  await withPatientRetry(() => transact(storeAt(store.env, D1), [statement])).catch((cause: unknown) => {
    const text = cause instanceof LimitReached ? cause.explanation : 'Storage did not answer. Try again shortly.';
    throw new Refusal('unavailable', text, { cause, definite: true });
  });
}

/** The effect has happened, and its change could not be stored. */
async function notStored(claim: Claim, change: Change<unknown>, cause: unknown, idempotent: boolean): Promise<Refusal> {
  const why = cause instanceof Refusal ? cause.code : 'internal';
  try {
    // A resend can store the change after all, once storage is back.
    if (idempotent && isUnavailable(cause)) throw cause;
    await settleWithoutChange(claim, change, `It was carried out, but its change could not be stored (${why}).`);
  } catch {
    await endLease(claim);
    return outcomeUnknown(claim.id, idempotent, cause);
  }
  return new NotStored(claim.id, cause);
}

/** Lets duplicates stop waiting. If this fails, the lease runs out by itself. */
async function endLease({ id, store }: Claim): Promise<void> {
  const statement = sql`UPDATE receipts SET lease_until = ${LEASE_ENDED} WHERE id = ${id} AND lease_until > ${LEASE_ENDED}`;
  await inEachStore(store, [statement], [], withRetry).catch(() => {});
}

/** Runs statements in each of the call's objects, and then in D1. An object may fail, since its claim ends with the lease. */
export async function inEachStore(
  { env, objects }: ScopedStore,
  statements: Statement[],
  inD1: Statement[] = [],
  retry = withPatientRetry,
): Promise<void> {
  await Promise.allSettled(objects.map((object) => withRetry(() => transact(storeAt(env, object), statements))));
  await retry(() => transact(outcomeStoreAt(env, D1), [...inD1, ...statements]));
}

export const deleteClaim = (id: string) => sql`DELETE FROM receipts WHERE id = ${id}`;

/** Gives back a claim's mark and quota. It must run before the claim is deleted, and does nothing afterwards. */
export const release = (id: string, quota: QuotaUse | undefined): Statement[] => [
  freeMark(id),
  ...(quota ? [sql`${quota.giveBack} AND EXISTS (SELECT 1 FROM receipts WHERE id = ${id})`] : []),
];
