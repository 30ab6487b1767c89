import sql, { raw, type Sql } from 'sql-template-tag';
import type { Env } from '../base/env.ts';
import { Paused } from '../base/refusal.ts';
import { d1Store, type Guard, type Store, select, transact } from './store.ts';
import { quoted } from './tables.ts';

// While a backup reads D1, triggers refuse every write to what it must read as one state, whoever sends it. They do
// nothing once the backup stops renewing its row in core_pause. commands/backup/pause.ts is the other side.

/** By D1's clock, so that all parties agree on when a pause has lapsed. */
export const NOW = raw("CAST(unixepoch('subsec') * 1000 AS INTEGER)");

export const IS_LIVE = sql`until > ${NOW}`;

export const PAUSE_TRIGGER_PREFIX = 'core_pause_';

/** Refuses a new change in D1. It also covers one that writes only to a full-text table, which can have no trigger. */
export const requireUnpaused: Guard = {
  query: sql`SELECT 1 FROM core_pause WHERE holds_d1 AND ${IS_LIVE}`,
  error: () => new Paused(),
};

/** Wraps D1 to store an outside effect's outcome, which cannot wait. A backup that is reading D1 then starts over. */
export const despitePause =
  (d1: Store): Store =>
  async (queries) => {
    const open = { text: 'UPDATE core_pause SET is_open = 1', values: [] };
    const close = { text: 'UPDATE core_pause SET is_open = 0, revision = revision + 1', values: [] };
    return (await d1([open, ...queries, close])).slice(1, -1);
  };

/** A trigger's name holds the id of its pause, so those of a later backup are never among these. */
export const LAPSED_TRIGGERS = sql`
  SELECT name FROM core_pause CROSS JOIN sqlite_master
  WHERE NOT ${IS_LIVE} AND type = 'trigger' AND instr(name, ${PAUSE_TRIGGER_PREFIX} || id) = 1`;

export const LAPSED = sql`SELECT id FROM core_pause WHERE NOT ${IS_LIVE}`;

export const removePauses = (pauses: unknown[], triggers: unknown[]): Sql[] => [
  ...triggers.map((name) => sql`DROP TRIGGER IF EXISTS ${quoted(String(name))}`),
  ...pauses.map((id) => sql`DELETE FROM core_pause WHERE id = ${id}`),
];

/** Tidies up after a backup that died. Nothing waits for this. */
export async function removeLapsedPause(env: Env): Promise<void> {
  const d1 = d1Store(env.DB);
  const pauses = (await select(d1, LAPSED)).map(({ id }) => id);
  if (pauses.length === 0) return;
  const triggers = (await select(d1, LAPSED_TRIGGERS)).map(({ name }) => name);
  await transact(d1, removePauses(pauses, triggers));
}
