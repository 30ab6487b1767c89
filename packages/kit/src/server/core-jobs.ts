import { resumeErasures } from '../account/erasure.ts';
import { Obstacle } from '../account/obstacle.ts';
import type { Server } from '../account/steps.ts';
import { sweepOAuthRecords } from '../auth/oauth/sweep.ts';
import { randomId } from '../base/crypto.ts';
import type { Env } from '../base/env.ts';
import { type LogLine, mask, writeLog } from '../base/log.ts';
import { LimitReached, Paused, reach } from '../base/refusal.ts';
import { withRetry } from '../base/retry.ts';
import { catalogOf } from '../define/catalog.ts';
import { deleteExpiredRows } from '../storage/clean-up.ts';
import { removeLapsedPause } from '../storage/pause.ts';
import { wakeStoredTasks } from '../tasks/wake.ts';

// The Free plan gives a cron 50 queries and 10 ms of CPU time, which features' schedules need. A call to a Durable
// Object has limits of its own, so each of these jobs runs in one. The object stores nothing.

/** Each does a bounded amount, and keeps what it has done if it is cut off. Two runs at once do no harm. */
const JOBS = {
  'core: start tasks': startWaitingWork,
  'core: finish erasures': resumeErasures,
  'core: clean up': ({ env }: Server) => removeLapsedPause(env).then(() => deleteExpiredRows(env)),
  'core: sweep OAuth records': ({ env }: Server) => sweepOAuthRecords(env.OAUTH_KV),
};

function startWaitingWork(server: Server): Promise<unknown> {
  const resumed = catalogOf(server).extensions.map(([extension]) => extension.resume?.(server.env));
  return Promise.all([wakeStoredTasks(server.env), ...resumed]);
}

export type CoreJob = keyof typeof JOBS;
export const CORE_JOBS = Object.keys(JOBS) as CoreJob[];

/** What /health may say of a job that failed. */
export type Fault = string | undefined;

/** Runs in the cron, and hands the job to an object. */
export function startCoreJob(env: Env, name: CoreJob): Promise<Fault> {
  // A new name, so that the object starts nearby and runs the code that is deployed now.
  const runner = () => env.TASKS.getByName(randomId('job')) as unknown as { runCoreJob(name: CoreJob): Promise<Fault> };
  return withRetry(() => reach(async () => runner().runCoreJob(name)));
}

/** Runs in that object. */
export async function runCoreJob(server: Server, name: CoreJob): Promise<Fault> {
  try {
    await JOBS[name](server);
    return undefined;
  } catch (failure) {
    // The next cron takes up what a backup has held up.
    return failure instanceof Paused ? undefined : logJobFailure(name, failure);
  }
}

export function logJobFailure(name: string, failure: unknown, known?: Partial<LogLine>): string {
  const line: LogLine = { ...known, event: 'fault', name };
  const { explanation } = mask(failure, line);
  writeLog({ error: explanation, ...line });
  // /health is public, and any other job may have put a user's text in its refusal.
  const isPublic = name === 'core: clean up' || failure instanceof Obstacle || failure instanceof LimitReached;
  return isPublic ? explanation : 'The log says why.';
}
