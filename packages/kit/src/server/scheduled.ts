import sql from 'sql-template-tag';
import { recordParts } from '../account/erasure-parts.ts';
import type { Env } from '../base/env.ts';
import type { LogLine } from '../base/log.ts';
import { Paused } from '../base/refusal.ts';
import { withRetry } from '../base/retry.ts';
import { requireSettings } from '../base/settings.ts';
import { MINUTE, SECOND, within } from '../base/time.ts';
import type { Catalog } from '../define/catalog.ts';
import { type Feature, readUrlsOf, type Schedule } from '../define/feature.ts';
import { Failures } from '../jobs/failures.ts';
import { Job, requireNoChange } from '../jobs/job.ts';
import { inJob, loggingTo, onlyReading, withReadUrls } from '../outside/gate.ts';
import { shareLimit } from '../storage/limits.ts';
import { d1Store, select, transact } from '../storage/store.ts';
import { CORE_JOBS, type CoreJob, type Fault, logJobFailure, startCoreJob } from './core-jobs.ts';

/** How long features' schedules wait for the core's jobs, which then go on beside them. */
const HEAD_START = 20 * SECOND;
/** The head start and the lease together are shorter than the time between two crons, so a dead run delays no later one. */
const TIMEOUT = 9 * MINUTE;
const LEASE = TIMEOUT + 30 * SECOND;

/** The row of core_jobs that says when a cron last came to its end. */
export const CRON = 'core: cron';
const CUT_OFF = "It was cut off before its end, as when a cron goes over the plan's CPU time.";

/**
 * The cron. One job that fails or hangs stops no other, and /health names it until it succeeds. The core's jobs come
 * before any write, since a full database needs its clean-up, and before any schedule that might get the cron killed.
 */
export async function runScheduled(env: Env, catalog: Catalog): Promise<void> {
  const core = Promise.allSettled(CORE_JOBS.map((name) => runCore(env, name)));
  await within(HEAD_START, () => core).catch(() => {});
  try {
    await Promise.all([runSchedules(env, catalog), core]);
    await select(d1Store(env.DB), outcomeOf(CRON, Date.now()));
  } finally {
    await core;
    await shareLimit(env);
  }
}

async function runCore(env: Env, name: CoreJob): Promise<void> {
  const fault = await within(TIMEOUT, () => startCoreJob(env, name)).catch((failure) => logJobFailure(name, failure));
  // A job that goes on succeeding costs no written row.
  await select(d1Store(env.DB), fault ? outcomeOf(name, 0, fault) : sql`DELETE FROM core_jobs WHERE name = ${name}`);
}

async function runSchedules(env: Env, catalog: Catalog): Promise<void> {
  const now = Date.now();
  const names = JSON.stringify([CRON, ...CORE_JOBS, ...catalog.schedules.map(({ name }) => name)]);
  const upkeep = [
    sql`INSERT INTO core_jobs SELECT name, 0, ${CUT_OFF} FROM core_job_leases WHERE until <= ${now}
        ON CONFLICT DO UPDATE SET fault = excluded.fault`,
    sql`DELETE FROM core_job_leases WHERE until <= ${now}`,
    sql`DELETE FROM core_jobs WHERE name NOT IN (SELECT value FROM json_each(${names}))`,
    recordParts(catalog),
  ];
  // Under READ_ONLY no schedule runs, and each stays due.
  const leases = (requireSettings(env).READ_ONLY ? [] : catalog.schedules).map((schedule) => leaseIfDue(schedule, now));
  const rows = await transact(d1Store(env.DB), [...upkeep, ...leases]);
  const leased = rows
    .slice(upkeep.length)
    .flat()
    .map(({ name }) => name);
  await Promise.allSettled(
    catalog.features.flatMap((feature) =>
      (feature.schedules ?? [])
        .filter(({ name }) => leased.includes(name))
        .map((schedule) => runSchedule(env, feature, schedule, now)),
    ),
  );
}

async function runSchedule(env: Env, feature: Feature, schedule: Schedule, now: number): Promise<void> {
  const { name } = schedule;
  const origin = requireSettings(env).PUBLIC_URL ?? '';
  const failures = new Failures();
  const line: LogLine = { event: 'fault' };
  const work = (signal: AbortSignal) =>
    withReadUrls(readUrlsOf(feature, env), () =>
      onlyReading(inJob('a schedule'), () =>
        Job.running(new Job({ env, name, origin, signal, failures, dueAt: dueAt(schedule, now) }), (job) =>
          schedule.run(job),
        ),
      ),
    );
  await loggingTo(line, () => within(TIMEOUT, work))
    .then(requireNoChange)
    .catch((failure: unknown) => failures.all.add(failure));

  // A schedule that a backup has held up has not failed, and is still due.
  const faults = [...failures.all].filter((failure) => !(failure instanceof Paused));
  const [fault] = faults.map((failure) => logJobFailure(name, failure, line));
  const release = sql`DELETE FROM core_job_leases WHERE name = ${name} AND until = ${now + LEASE}`;
  await withRetry(() => transact(d1Store(env.DB), [outcomeOf(name, failures.all.size > 0 ? 0 : now, fault), release]));
}

/** A failure keeps the time of the last success. */
const outcomeOf = (name: string, succeededAt: number, fault?: Fault) => sql`
  INSERT INTO core_jobs VALUES (${name}, ${succeededAt}, ${fault})
  ON CONFLICT DO UPDATE SET succeeded_at = max(succeeded_at, excluded.succeeded_at), fault = excluded.fault`;

const dueAt = ({ every, offset = 0 }: Schedule, now: number) => now - ((now - offset) % every);

/** Gives a row only if the schedule is due and no other cron is running it. */
const leaseIfDue = (schedule: Schedule, now: number) => sql`
  INSERT INTO core_job_leases SELECT ${schedule.name}, ${now + LEASE}
  WHERE NOT EXISTS (SELECT 1 FROM core_jobs WHERE name = ${schedule.name} AND succeeded_at >= ${dueAt(schedule, now)})
  ON CONFLICT DO NOTHING RETURNING name`;
