import sql from 'sql-template-tag';
import type { Env } from '../base/env.ts';
import { type LogLine, writeLog } from '../base/log.ts';
import { requireSettings } from '../base/settings.ts';
import { HOUR, MINUTE, SECOND } from '../base/time.ts';
import { startTrace } from '../base/trace.ts';
import type { Running } from '../call/base-context.ts';
import type { ServerInfo } from '../http/server-info.ts';
import { loggingTo } from '../outside/gate.ts';
import type { Build } from '../storage/build.ts';
import { ScopedStore } from '../storage/scoped-store.ts';
import { d1Store, select } from '../storage/store.ts';
import { ACCESS_CHECKED_EVERY, AccessWatch } from './access-watch.ts';
import { listKey } from './ending.ts';
import { answerKey, Replay } from './replay.ts';
import type { TaskSpec } from './spec.ts';
import { type Lists, Task } from './task.ts';
import type { TaskState } from './task-state.ts';

/** What a task's object needs of the Worker that it is part of. */
export interface TaskHost {
  catalog: ServerInfo;
  build: Build;
  /** Calls the function of the task's tool. */
  run(spec: TaskSpec, running: Running, task: Task): Promise<unknown>;
}

/** Takes a task's steps, one for each alarm of its object. */
export class Stepper {
  readonly access = new AccessWatch();
  readonly #state: TaskState;
  readonly #ctx: DurableObjectState;
  readonly #env: Env;
  readonly #host: TaskHost;
  readonly #cancellation = new AbortController();
  readonly #cancelled = new Promise<void>((resolve) =>
    this.#cancellation.signal.addEventListener('abort', () => resolve()),
  );
  /** Kept from one step to the next while they follow at once, so that a task's cost is linear in its steps. */
  #run?: { replay: Replay; running: Running };

  constructor(state: TaskState, ctx: DurableObjectState, env: Env, host: TaskHost) {
    this.#state = state;
    this.#ctx = ctx;
    this.#env = env;
    this.#host = host;
  }

  /** Takes the next step, if the task may. Gives the time at which to call this again, if anything is due. */
  async advance(spec: TaskSpec): Promise<number | undefined> {
    if (requireSettings(this.#env).READ_ONLY) return this.#standStill(spec);
    const access = await this.access.check({ env: this.#env, catalog: this.#host.catalog }, spec);
    if (access === 'allowed') return this.#takeStep(spec);
    if (access === 'blocked') return Date.now() + ACCESS_CHECKED_EVERY;
    this.#state.end({ status: 'completed', outcome: { failure: access } });
    return undefined;
  }

  cancel(): void {
    this.#state.end({ status: 'cancelled' });
    this.#cancellation.abort();
  }

  /** Under READ_ONLY it takes no step, and its lifetime does not run down. Gives the time at which to look again. */
  async #standStill(spec: TaskSpec): Promise<number> {
    const before = this.#state.extraTime;
    const pause = Math.min(SECOND + Math.round(before / 4), MINUTE);
    const wakeAt = Date.now() + pause;
    this.#state.extraTime = before + pause;
    this.#state.update({ statusMessage: 'Waiting, because the server is read-only for now.', wakeAt });
    // An erasure finds the task by its row in D1. That row is deleted a day after it expires, so renew it once an hour.
    if (before % HOUR < pause) {
      const renew = sql`UPDATE handles SET expires_at = ${this.#state.expiryOf(spec)} WHERE id = ${this.#state.record.id} AND NOT finished`;
      await select(d1Store(this.#env.DB), renew);
    }
    return wakeAt;
  }

  async #takeStep(spec: TaskSpec): Promise<number | undefined> {
    const started = Date.now();
    const trace = await startTrace(requireSettings(this.#env), this.#host.catalog.identity, spec.trace ?? {});
    const line: LogLine = { event: 'task', name: spec.tool, user: spec.user, trace_id: trace.id };
    const run = this.#run ?? this.#replayFromTop(spec);
    this.#run = undefined;
    Object.assign(run.running, { now: started, trace });
    run.running.store.forgetChecks();
    // A step may hang, and pay no heed to its signal.
    const result = await Promise.race([loggingTo(line, () => run.replay.advance(line)), this.#cancelled]);

    let wakeAt: number | undefined;
    if (result && 'outcome' in result) {
      const { failure } = result.outcome;
      const isFault = failure?.code === 'internal' || failure?.code === 'unavailable';
      this.#state.end({ status: isFault ? 'failed' : 'completed', ...result });
    } else if (result) {
      const questions = Object.entries(result.questions);
      const open = questions.filter(([key]) => this.#ctx.storage.kv.get(answerKey(key)) === undefined);
      wakeAt = open.length < questions.length ? Date.now() : result.wakeAt;
      this.#state.pause(open, wakeAt);
      if (!result.isStale && (wakeAt ?? Infinity) <= Date.now()) this.#run = run;
    }
    const { status, outcome } = this.#state.record;
    if (status === 'cancelled') Object.assign(line, { error: undefined, error_id: undefined });
    line.outcome = outcome?.failure?.code ?? (line.error ? 'step_failed' : status);
    line.duration_ms = Date.now() - started;
    writeLog(line);
    trace.end(line, (exported) => this.#ctx.waitUntil(exported));
    return wakeAt;
  }

  #replayFromTop(spec: TaskSpec) {
    const { id } = this.#state.record;
    const running: Running = {
      store: new ScopedStore(this.#env, { user: spec.user, org: spec.org, claim: id, since: spec.createdAt }, []),
      now: Date.now(),
    };
    const { kv } = this.#ctx.storage;
    const { signal } = this.#cancellation;
    const lists: Lists = {
      get: (name) => kv.get(listKey(name)),
      put(name, list) {
        // The storage of a task that was cancelled may have been erased.
        if (!signal.aborted) kv.put(listKey(name), list);
      },
    };
    const replay: Replay = new Replay(
      this.#ctx.storage,
      signal,
      (statusMessage) => this.#state.update({ statusMessage }),
      () => this.#host.run(spec, running, new Task(id, spec, running, replay, signal, lists)),
    );
    return { replay, running };
  }
}
