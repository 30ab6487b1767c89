import sql from 'sql-template-tag';
import { MINUTE } from '../base/time.ts';
import { isLoopback } from '../http/origins.ts';
import { type Store, select } from '../storage/store.ts';
import { CRON } from './scheduled.ts';

/** Three crons have been missed. A new trigger alone may take 15 minutes to start. */
const LATE = 35 * MINUTE;

/** The time of the newest migration is taken for that of the deploy, so a new server is not called late at once. */
const TIMES = sql`
  SELECT (SELECT succeeded_at FROM core_jobs WHERE name = ${CRON}) AS finished_at,
    unixepoch(applied_at) * 1000 AS migrated_at
  FROM d1_migrations ORDER BY id DESC LIMIT 1`;

/** The warning, if one is due. `url` is where the server was reached. */
export async function lateCron(d1: Store, url: URL): Promise<string[]> {
  // A local server gets no cron. Plain HTTP on any other host means a local server behind a tunnel.
  if (isLoopback(url) || url.protocol === 'http:') return [];
  const [times] = await select<{ finished_at: number | null; migrated_at: number }>(d1, TIMES);
  if (!times || Date.now() - Math.max(times.finished_at ?? 0, times.migrated_at) < LATE) return [];
  const { finished_at } = times;
  const when = finished_at ? `has not finished since ${new Date(finished_at).toISOString()}` : 'has never finished';
  return [
    `The cron ${when}, so clean-up, stalled tasks and schedules may be waiting. Check that the Worker has its cron trigger, and look in its past cron events for one that went over the CPU time.`,
  ];
}
