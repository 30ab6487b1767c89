import { randomId } from '../base/crypto.ts';
import { onlyReading, type Reader } from '../outside/gate.ts';
import { auditRecord } from './audit.ts';
import type { Change } from './change.ts';
import { commit } from './commit.ts';
import { D1 } from './location.ts';
import { findReceipt } from './receipts.ts';
import type { ScopedStore } from './scoped-store.ts';
import { publish, type Topic } from './topics.ts';

/** Such a change is known by its key alone. */
export const NO_ARGUMENTS = { stored: '', matchesReceipt: () => true };

export interface Keyed {
  /** A digest. */
  key: string;
  /** The tool, schedule or webhook, for the audit. */
  name: string;
  lifetime?: number;
}

/** The commit of a task's step or a job. If the key has been spent, it gives the result of then. */
export async function commitByKey<T>(
  store: ScopedStore,
  { key, name, lifetime }: Keyed,
  reader: Reader,
  describe: () => Change<T> | Promise<Change<T>>,
): Promise<T> {
  const attempt = { id: randomId('receipt'), key, identity: NO_ARGUMENTS, lifetime };
  const changed: Topic[] = [];
  try {
    const change = await store.running(() => onlyReading(reader, describe));
    const at = change?.at ?? (change?.opens?.length ? D1 : undefined);
    const context = {
      store,
      attempt,
      audit: auditRecord(attempt.id, name, store),
      publish: (topics: Topic[]) => changed.push(...topics),
    };
    return (await commit(context, change && { ...change, at })) as T;
  } catch (failure) {
    const receipt = await findReceipt(store.env, [...store.objects, D1], attempt);
    if (!receipt) throw failure;
    return JSON.parse(receipt.result ?? 'null');
  } finally {
    await publish(store.env, store.actor, changed);
  }
}
