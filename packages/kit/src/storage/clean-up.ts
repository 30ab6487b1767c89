import sql, { join, raw, type Sql } from 'sql-template-tag';
import type { Env } from '../base/env.ts';
import { Refusal } from '../base/refusal.ts';
import { requireSettings } from '../base/settings.ts';
import { DAY } from '../base/time.ts';
import { AUDIT_RETENTION } from './audit.ts';
import { EVENTS_DELETED_AFTER } from './emits.ts';
import { hasKindAmong, kindsWith, mayBeShared } from './handle-kinds.ts';
import { endMemberships } from './memberships.ts';
import { kindsLackingOnDelete, ON_DELETE_PART, runOnDelete } from './on-delete.ts';
import { d1Store, metaOf, type Store, transact } from './store.ts';
import { columns, type ForeignKey, foreignKeysIn, quoted } from './tables.ts';

const ROWS_PER_BATCH = 500;
/** Inside the Free plan's 50 queries for one invocation. */
const BATCHES_PER_RUN = 20;

/** Frees space only. Every read checks expiry by itself, so nothing depends on this having run. */
export async function deleteExpiredRows(env: Env): Promise<void> {
  const d1 = d1Store(env.DB);
  // A day's grace, in which the owner hears "expired" and not "not found". Features' rows go with their handle.
  const hasEnded = sql`expires_at <= ${Date.now() - DAY}`;
  const kinds = kindsWith('onDelete');
  // A server that has taken over from a read-only one may share its bucket, and keep these handles alive.
  const due = requireSettings(env).READ_ONLY ? [] : kinds;
  const outcomes = await Promise.allSettled(due.map((kind) => runOnDelete(env, d1, kind, hasEnded)));
  const cleared = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? outcome.value : []));
  const isCleared = sql`id IN (SELECT value FROM json_each(${JSON.stringify(cleared)}))`;
  // Without its handle, nothing could find what such a kind keeps outside D1.
  const lacking = await kindsLackingOnDelete(d1, hasEnded);
  const kept = [...kinds, ...lacking];
  await deleteAllThatCanGo(
    d1,
    kept.length > 0 ? sql`${hasEnded} AND (NOT ${hasKindAmong(kept)} OR ${isCleared})` : hasEnded,
  );

  for (const [at, outcome] of outcomes.entries()) {
    if (outcome.status === 'fulfilled') continue;
    const explanation = `The "onDelete" of the handle kind ${due[at]} failed, so those handles are kept. The log says why.`;
    throw new Refusal('unavailable', explanation, { cause: outcome.reason });
  }
  if (lacking.length === 0) return;
  const parts = lacking.map((kind) => ON_DELETE_PART + kind).join(' ');
  throw new Refusal(
    'conflict',
    `Expired handles of the kind ${lacking.join(', ')} are kept, because their "onDelete" is not deployed. Deploy it again, or, if their data is gone, run: npm run user -- forget ${parts}`,
  );
}

/** A handle that a foreign key keeps from being deleted must not stop the rest. */
async function deleteAllThatCanGo(d1: Store, isOver: Sql): Promise<void> {
  try {
    await deleteAll(d1, isOver);
  } catch (failure) {
    if (!String(failure).includes('FOREIGN KEY')) throw failure;
    const { isBlocked, blockingKeys } = blockersOf(await foreignKeysIn(d1), ['handles']);
    await deleteAll(d1, sql`${isOver} AND NOT (${isBlocked})`);
    throw new Refusal(
      'conflict',
      `Some expired handles cannot be deleted, because rows refer to them with no ON DELETE CASCADE. All else was cleaned. Look at: ${[...new Set(blockingKeys)].join(', ')}.`,
    );
  }
}

/** `isOver` picks the handles to delete. */
async function deleteAll(d1: Store, isOver: Sql): Promise<void> {
  const now = Date.now();
  const deletions = [
    // Members' audit records may quote what a handle held, and its owner's erasure must still find them.
    sql`INSERT OR IGNORE INTO core_past_handles SELECT id, owner, expires_at + ${AUDIT_RETENTION}
        FROM handles WHERE id IN (${firstDue('handles', 'id', isOver)}) AND ${mayBeShared()}`,
    deleteSome('handles', 'id', isOver),
    deleteSome('core_past_handles', 'id', sql`expires_at <= ${now}`),
    deleteSome('receipts', 'id', sql`expires_at <= ${now}`),
    deleteSome('audit', 'id', sql`at <= ${now - AUDIT_RETENTION}`),
    deleteSome('access_keys', 'hash', sql`expires_at <= ${now - 30 * DAY}`),
    deleteSome('core_sessions', 'hash', sql`expires_at <= ${now}`),
    // A membership must outlast the OAuth grants that rely on it, which last 30 days.
    ...endMemberships(sql`checked_at <= ${now - 31 * DAY}`),
    deleteSome('core_approvals', 'id', sql`expires_at <= ${now - DAY}`),
    deleteSome('core_events', 'seq', sql`seq <= ${(now - EVENTS_DELETED_AFTER) * 1000}`),
    deleteSome('core_subscriptions', 'id', sql`expires_at <= ${now}`),
    deleteSome('core_quotas', 'id', sql`expires_at <= ${now}`),
    deleteSome('core_erasures', 'id', sql`user IS NULL AND erased_at <= ${now - DAY}`),
    deleteSome('core_operator_tokens', 'hash', sql`expires_at <= ${now}`),
  ];
  for (let batch = 0; batch < BATCHES_PER_RUN; batch++) {
    const answers = await transact(d1, deletions);
    if (answers.every((rows) => metaOf(rows).changes < ROWS_PER_BATCH)) break;
  }
}

const firstDue = (table: string, id: string, isDue: Sql) =>
  sql`SELECT ${raw(id)} FROM ${raw(table)} WHERE ${isDue} LIMIT ${ROWS_PER_BATCH}`;

const deleteSome = (table: string, id: string, isDue: Sql) =>
  sql`DELETE FROM ${raw(table)} WHERE ${raw(id)} IN (${firstDue(table, id, isDue)})`;

/**
 * What can stop the deletion of a row of the last table in `path`, directly or down a cascade: a condition on that row,
 * and the names of the keys.
 */
function blockersOf(keys: ForeignKey[], path: string[]): { isBlocked: Sql; blockingKeys: string[] } {
  const conditions = [sql`false`];
  const blockingKeys: string[] = [];
  for (const { parent, child, from, to, on_delete } of keys) {
    if (parent !== path.at(-1) || path.includes(child)) continue;
    const below =
      on_delete === 'CASCADE'
        ? blockersOf(keys, [...path, child])
        : { isBlocked: sql`true`, blockingKeys: [`${child}.${from}`] };
    conditions.push(
      sql`((${columns(to)}) IN (SELECT ${columns(from)} FROM ${quoted(child)} WHERE ${below.isBlocked})) IS TRUE`,
    );
    blockingKeys.push(...below.blockingKeys);
  }
  return { isBlocked: join(conditions, ' OR '), blockingKeys };
}
