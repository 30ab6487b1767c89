import sql from 'sql-template-tag';
import { DefinitionError, isUnavailable } from '../base/refusal.ts';
import { withRetry } from '../base/retry.ts';
import { type AuditRecord, auditNote, recordAudit } from './audit.ts';
import { aboutHandles, type Change, locateChange, statementsOf, throughGate } from './change.ts';
import { requireNoRunningEffect } from './claims.ts';
import { emissionsOf } from './emits.ts';
import { requireNotErased } from './erasures.ts';
import { D1, type Location, locationOf, nameOf, storeAt } from './location.ts';
import { markOnce } from './once.ts';
import { type QuotaUse, takeFrom, withQuota } from './quota.ts';
import { type Attempt, isRepeatable, requireUnspent, resultJson, writeReceipt } from './receipts.ts';
import type { ScopedStore } from './scoped-store.ts';
import { requireMigrated } from './self-migration.ts';
import { requireStillAllowed } from './still-allowed.ts';
import { transact } from './store.ts';
import type { Topic } from './topics.ts';
import { requireNoUnknownRepeat } from './unknown-repeat.ts';

/** Who makes a change, and what the kit stores beside it: the receipt, the audit record, the quota and the mark. */
export interface ChangeContext {
  store: ScopedStore;
  attempt: Attempt;
  /** Stored if the call was confirmed or approved, or the change has a line for it. */
  audit: AuditRecord;
  quota?: QuotaUse;
  /** The digest of what may happen only once. */
  mark?: string;
  publish(topics: Topic[]): void;
}

/** The one way to change our own storage, for tools and tasks alike. Gives the change's result. */
export async function commit(context: ChangeContext, change: Change<unknown>): Promise<unknown> {
  const { store, attempt, audit, mark, quota } = context;
  requireMigrated(store.env);
  const named = aboutHandles(change?.statements);
  for (const { handle } of named) store.add(handle);
  const location = locateChange(store, change);
  requireAtomic(location, change, mark);

  const { opens = [], changed = [] } = change;
  const { statements, result } = await throughGate(store, location, { ...change, statements: statementsOf(change) });
  const { claim, user } = store.actor;
  const finished = named.flatMap(({ handle, ends }) => (ends ? handle : []));
  const note = auditNote(change.audit);
  const events = emissionsOf(store, location, change);
  const now = Date.now();
  const json = resultJson(result);
  const transaction = [
    ...requireUnspent(attempt, now),
    ...store.handles.map((handle) => requireNoRunningEffect(handle, now)),
    ...markOnce(mark, attempt.id, user),
    ...requireNoUnknownRepeat(attempt.sameCall),
    ...(location === D1 ? [...requireStillAllowed(store.actor), ...takeFrom(quota)] : []),
    ...opens.flatMap(({ cap, insert }) => [cap, insert]),
    // Before the author's statements, whose last `changes()` a result may select.
    ...(audit.question !== null || audit.approved_by || note ? [recordAudit({ ...audit, note })] : []),
    ...events.statements,
    ...statements,
    ...(claim ? finished.map(({ id }) => sql`UPDATE handles SET claim = ${claim} WHERE id = ${id}`) : []),
    isRepeatable(attempt)
      ? writeReceipt(attempt, store.actor, now, sql`coalesce(${json}, 'null')`)
      : sql`SELECT ${json} AS result`,
  ];

  // An object cannot check for an erasure, and an invitation is the only way in that an erased user has left.
  if (location !== D1 && store.handles.some(({ invitation }) => invitation))
    await withRetry(() => transact(storeAt(store.env, D1), requireNotErased(store.actor)));

  const tellListeners = () => {
    context.publish(changed);
    events.announce();
  };
  let mayBeCommitted = false;
  const send = () =>
    store.transactIfUnchanged(location, transaction).catch((failure: unknown) => {
      // It may have gone through with only its answer lost, so listeners should read again.
      mayBeCommitted ||= isUnavailable(failure);
      if (isUnavailable(failure)) tellListeners();
      throw failure;
    });
  const rows = await withQuota(
    store.env,
    location === D1 ? undefined : quota,
    () => (isRepeatable(attempt) ? withRetry(send) : send()),
    () => mayBeCommitted,
  );
  tellListeners();
  for (const { id } of opens) store.opened.delete(id);
  return JSON.parse(String(rows.at(-1)?.[0]?.result));
}

/** No transaction spans two stores, so all that a change does must be in one. */
function requireAtomic(location: Location, change: Change<unknown>, mark: string | undefined): void {
  const where = location === D1 ? 'D1' : `the Durable Object of a ${location.rules.kind}`;
  const refuse = (elsewhere: string) => {
    throw new DefinitionError(`It commits in ${where}, and ${elsewhere}. No transaction spans two stores.`);
  };
  if (location !== D1 && change.opens?.length) refuse('"opens" a handle, which is done in D1');
  if (location !== D1 && mark) refuse('has "once", whose marks are in D1');
  const other = aboutHandles(change.statements).find(({ handle }) => nameOf(locationOf(handle)) !== nameOf(location));
  if (other) refuse(`${other.ends ? 'finishes' : 'shares'} a ${other.handle.rules.kind} that lives elsewhere`);
}
