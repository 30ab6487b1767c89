import { DurableObject } from 'cloudflare:workers';
import sql from 'sql-template-tag';
import { type Access, type Principal, permits } from '../auth/principal.ts';
import type { Env } from '../base/env.ts';
import { logFault } from '../base/log.ts';
import { Paused } from '../base/refusal.ts';
import { MINUTE } from '../base/time.ts';
import { migrateOnce, requireMigrated } from '../storage/self-migration.ts';
import { d1Store, select, transact } from '../storage/store.ts';
import { progressOf, reportOf } from './ending.ts';
import { checkAnswers } from './form-answers.ts';
import type { TaskView } from './record.ts';
import { answerKey } from './replay.ts';
import { cutOffByRestore, type SavedTask } from './saved.ts';
import { TASK_LIFETIME, type TaskSpec } from './spec.ts';
import { WAIT_FOR_BACKUP } from './step.ts';
import { Stepper, type TaskHost } from './stepper.ts';
import { TaskState } from './task-state.ts';

declare module '../base/env.ts' {
  interface Env {
    TASKS: DurableObjectNamespace<TaskObject>;
  }
}

export type TaskRequest =
  | { action: 'read'; waitFor?: number }
  | { action: 'answer'; responses: Record<string, unknown> }
  | { action: 'cancel' };

/** Empty for a task that is unknown, expired or somebody else's. */
export type TaskReply = { task?: TaskView; needs?: Access; invalid?: string };

/** The Durable Object of one task. It holds the owner and the progress, and its alarm does the work. */
export class TaskObject extends DurableObject<Env> {
  readonly #host: TaskHost;
  readonly #state: TaskState;
  readonly #stepper: Stepper;
  #alarm?: Promise<void>;

  constructor(ctx: DurableObjectState, env: Env, host: TaskHost) {
    super(ctx, env);
    this.#host = host;
    this.#state = new TaskState(ctx.storage);
    this.#stepper = new Stepper(this.#state, ctx, env, host);
  }

  /** Starts the task, if it has not started. */
  async wake(id: string): Promise<void> {
    if (!this.#state.spec) await this.#adopt(id);
  }

  /** Stops the task, and forgets it. */
  async erase(): Promise<void> {
    const spec = this.#state.spec;
    if (!spec) return;
    this.#stepper.cancel();
    await this.#alarm;
    await this.#report(spec);
    await this.ctx.storage.deleteAll();
  }

  /** For a backup: a `SavedTask` as JSON, unless the task has expired. */
  async save(id: string): Promise<string | undefined> {
    const spec = this.#state.spec ?? (await this.#adopt(id));
    if (!spec) return undefined;
    const record = this.#state.hasEnded ? this.#state.record : undefined;
    return JSON.stringify({
      id,
      order: JSON.stringify(spec),
      record,
      extraTime: this.#state.extraTime,
    } satisfies SavedTask);
  }

  /** Takes what `save` gave. */
  async restore(json: string): Promise<void> {
    const { id, order, record, extraTime }: SavedTask = JSON.parse(json);
    const { storage } = this.ctx;
    const spec: TaskSpec = JSON.parse(order);
    this.#state.create(order, record ?? cutOffByRestore(id));
    this.#state.extraTime = extraTime;
    await storage.setAlarm(this.#state.expiryOf(spec));
    await this.#report(spec);
  }

  /** The reply is JSON text. */
  async serve(id: string, principal: Principal, request: TaskRequest): Promise<string> {
    return JSON.stringify(await this.#serve(id, principal, request));
  }

  async #serve(id: string, principal: Principal, request: TaskRequest): Promise<TaskReply> {
    const spec = this.#state.spec ?? (await this.#adopt(id));
    const isTheirs = spec?.user === principal.user && spec.org === principal.org;
    if (!isTheirs || this.#state.expiryOf(spec) <= Date.now()) return {};
    if (!permits(principal, spec.access)) return { needs: spec.access };
    // The user's credential was accepted, so their block may be over.
    if (this.#stepper.access.isBlocked) await this.ctx.storage.setAlarm(Date.now());

    if (request.action === 'cancel' && !this.#state.hasEnded) {
      this.#stepper.cancel();
      await this.ctx.storage.setAlarm(Date.now());
      // This frees the task's place under the cap at once. If it fails, the alarm does it.
      await this.#report(spec).catch(logFault);
    } else if (request.action === 'answer') {
      const invalid = await this.#answer(request.responses);
      if (invalid) return { invalid };
    } else if (request.action === 'read' && request.waitFor) {
      await this.#state.whileWorking(request.waitFor);
    }
    const { tool, createdAt, handles, receipt } = spec;
    const { record, extraTime } = this.#state;
    return {
      task: { progress: progressOf(this.ctx.storage), ...record, tool, createdAt, handles, receipt, extraTime },
    };
  }

  override alarm(): Promise<void> {
    this.#alarm = this.#work();
    return this.#alarm;
  }

  async #work(): Promise<void> {
    const { storage } = this.ctx;
    const spec = this.#state.spec;
    if (!spec) return;
    const hasExpired = this.#state.expiryOf(spec) <= Date.now();
    if (hasExpired) this.#stepper.cancel();

    let wakeAt: number | undefined;
    try {
      await migrateOnce(this.env, this.#host.build, spec.origin);
      requireMigrated(this.env);
      if (!this.#state.hasEnded) wakeAt = await this.#stepper.advance(spec);
      if (this.#state.hasEnded) await this.#report(spec);
      if (hasExpired) return await storage.deleteAll();
    } catch (failure) {
      // The runtime would retry only six times, and then leave the task's storage for ever.
      if (!(failure instanceof Paused)) logFault(failure);
      wakeAt = Date.now() + (failure instanceof Paused ? WAIT_FOR_BACKUP : MINUTE);
    }
    const expiresAt = this.#state.expiryOf(spec);
    await storage.setAlarm(Math.min(wakeAt ?? expiresAt, hasExpired ? Infinity : expiresAt));
  }

  /** Stores all of the answers, or none and says why. */
  async #answer(responses: Record<string, unknown>): Promise<string | undefined> {
    const { questions } = this.#state.record;
    const answers = checkAnswers(questions, responses);
    if (typeof answers === 'string') return answers;
    if (answers.size === 0) return undefined;
    for (const [key, content] of answers) this.ctx.storage.kv.put(answerKey(key), content);
    const open = Object.entries(questions).filter(([key]) => !answers.has(key));
    this.#state.pause(open);
    await this.ctx.storage.setAlarm(Date.now());
    return undefined;
  }

  /** A task is committed in D1, with its cap and receipt. Its object takes it over; an invented id stores nothing. */
  async #adopt(id: string): Promise<TaskSpec | undefined> {
    const row = (await select(d1Store(this.env.DB), sql`SELECT json FROM task_orders WHERE id = ${id}`))[0];
    if (!row || this.#state.spec) return this.#state.spec;
    const spec: TaskSpec = JSON.parse(String(row.json));
    if (spec.createdAt + TASK_LIFETIME <= Date.now()) return undefined;
    this.#state.create(String(row.json), { id, status: 'working', updatedAt: spec.createdAt, questions: {} });
    this.#stepper.access.noteAllowed(spec.createdAt);
    await this.ctx.storage.setAlarm(Date.now());
    return spec;
  }

  /** Frees the task's place under its owner's cap, and records how it ended. */
  async #report(spec: TaskSpec): Promise<void> {
    const record = this.#state.record;
    const { id, reported } = record;
    if (reported) return;
    const statements = [
      sql`UPDATE handles SET finished = 1, expires_at = ${Date.now()} WHERE id = ${id}`,
      sql`DELETE FROM task_orders WHERE id = ${id}`,
      ...reportOf(spec, record),
    ];
    await transact(d1Store(this.env.DB), statements);
    this.#state.markReported();
  }
}
