import type * as z from 'zod';
import type { Awaitable } from '../base/awaitable.ts';
import { digest } from '../base/crypto.ts';
import { DefinitionError, Refusal } from '../base/refusal.ts';
import { withRetry } from '../base/retry.ts';
import { BaseContext, type Running } from '../call/base-context.ts';
import { declined, type Form, formRequest, parseForm } from '../call/form.ts';
import { currentRecord, inTask } from '../outside/gate.ts';
import type { Operation } from '../outside/write-record.ts';
import type { Change } from '../storage/change.ts';
import { requireUnclaimed } from '../storage/claims.ts';
import { commitByKey } from '../storage/commit-by-key.ts';
import { handleWithId } from '../storage/handles.ts';
import { D1 } from '../storage/location.ts';
import { actingFor } from '../storage/rows/caller.ts';
import type { ScopedStore } from '../storage/scoped-store.ts';
import { publish, type Topic } from '../storage/topics.ts';
import { type ListState, MAX_ITEMS, newList, type Tally, workThrough } from './each.ts';
import type { Replay } from './replay.ts';
import type { TaskSpec } from './spec.ts';
import type { StepPlan } from './step.ts';

export interface StepOptions {
  /** The API acts once for each idempotency key, so the step may send its writes again. */
  idempotent?: boolean;
}

/** Where a task keeps its place in each list. */
export interface Lists {
  get(name: string): ListState | undefined;
  put(name: string, list: ListState): void;
}

/**
 * What a task's function is given. The function may run again from the top at any step, with finished steps answering
 * from storage. So everything that has an effect, or could come out differently, belongs inside a step.
 */
export class Task extends BaseContext {
  readonly id: string;
  /** Fires when the task is cancelled. */
  readonly signal: AbortSignal;
  readonly #replay: Replay;
  readonly #store: ScopedStore;
  readonly #spec: TaskSpec;
  readonly #lists: Lists;
  readonly #pending = new Set<Promise<unknown>>();

  constructor(id: string, spec: TaskSpec, running: Running, replay: Replay, signal: AbortSignal, lists: Lists) {
    super(spec, running);
    this.id = id;
    this.signal = signal;
    this.#replay = replay;
    this.#store = running.store;
    this.#spec = spec;
    this.#lists = lists;
  }

  /**
   * A checkpoint, and the place for a task's writes. The name must be unique in the task, and is its status message
   * meanwhile. A step that fails or is cut off runs again if that could do nothing twice, and otherwise ends as
   * `outcome_unknown`. A `Refusal` other than `unavailable` is final. The result is JSON.
   * @example const price = await task.step('Getting a quote', async () => (await task.fetch(url)).json());
   */
  step<T>(name: string, work: (operation: Operation) => Awaitable<T>, options?: StepOptions): Promise<T> {
    return this.#awaited(this.#outsideStep({ ...options, name, kind: 'step' }, work));
  }

  /**
   * Works through a list of JSON items, each as a step of its own, and counts how they went. One that fails stops no
   * other. It throws if five in a row find the service down, or the user's connection is gone.
   * @example const { done } = await task.each('Inviting', emails, (email) => chat.post(task, path`/invites`, { email }));
   */
  each<T>(
    name: string,
    items: T[],
    work: (item: T, operation: Operation) => unknown,
    options?: StepOptions,
  ): Promise<Tally> {
    return this.#awaited(this.#each(name, items, work, options));
  }

  async #each<T>(
    name: string,
    items: T[],
    work: (item: T, operation: Operation) => unknown,
    options?: StepOptions,
  ): Promise<Tally> {
    if (items.length > MAX_ITEMS)
      throw new Refusal('limit_exceeded', `A task may work through at most ${MAX_ITEMS} items in one list.`, {
        definite: true,
      });
    // Stored, so that a run from the top cannot find another item in the same place.
    const stored = await this.#checkpoint({ name, kind: 'own' }, () => items);
    const list = this.#lists.get(name) ?? newList(stored.length);
    const attempt = (index: number) => {
      const step = { ...options, name: `${name} #${index + 1}`, status: `${name}: ${index + 1} of ${list.total}` };
      return this.#outsideStep(
        { ...step, kind: 'item' },
        async (operation) => void (await work(stored[index] as T, operation)),
      );
    };
    return workThrough(list, attempt, () => this.#lists.put(name, list));
  }

  #outsideStep<T>(naming: Naming, work: (operation: Operation) => Awaitable<T>): Promise<T> {
    const store = this.#store;
    // A step's result is stored and never read again from its source, so no later commit depends on its reads.
    return this.#checkpoint(naming, (operation) =>
      store.withoutTracking(async () => {
        const { handles } = store;
        // A member who has been removed takes no further step.
        if (handles.some(({ role }) => role)) await store.checkHandles();
        const result = await work(operation);
        if (store.handles.length > handles.length) await store.checkHandles();
        return result;
      }),
    );
  }

  /** A step that changes our own storage exactly once, and only if what `describe` has read still holds. */
  commit<T>(name: string, describe: () => Change<T> | Promise<Change<T>>): Promise<T> {
    const store = this.#store;
    const step = this.#checkpoint({ name, kind: 'commit' }, async () => {
      try {
        return await commitByKey(
          store,
          { key: digest(this.id, name), name: this.#spec.tool },
          inTask('"task.commit"'),
          async () => {
            const change = await describe();
            this.signal.throwIfAborted();
            return change;
          },
        );
      } finally {
        store.beginChange();
      }
    });
    return this.#awaited(step);
  }

  /** Waits without running, and so at no cost. */
  async sleep(name: string, milliseconds: number): Promise<void> {
    await this.#replay.waitUntil(await this.#checkpoint({ name, kind: 'own' }, () => Date.now() + milliseconds));
  }

  /** Waits for the user's answer to a form. The key must be unique in the task. */
  async ask<F extends Form>(key: string, message: string, form: F): Promise<z.output<F>> {
    if (!this.#spec.canBeAsked) {
      throw new Refusal(
        'invalid_input',
        `This task needs a client with the Tasks extension and form elicitation, to ask: ${message}`,
      );
    }
    const content = await this.#replay.answerTo(key, formRequest(message, form));
    if (!content) throw declined();
    const known = this.#store.handles.length;
    const answer = parseForm(form, content);
    if (this.#store.handles.length > known) await this.checkHandles();
    return answer;
  }

  publish(...topics: Topic[]): Promise<void> {
    return publish(this.env, this, topics);
  }

  /** A handle takes no outside effect while another has no outcome. */
  async #requireUnclaimed(): Promise<void> {
    const guards = this.#store.handles.map((handle) => requireUnclaimed(handle, this.user));
    if (guards.length === 0) return;
    await withRetry(() => this.#store.transact(D1, guards)).catch((failure: unknown) => {
      if (!(failure instanceof Refusal) || failure.definite) throw failure;
      // This comes before the step's first write, so nothing has been sent.
      throw new Refusal(failure.code, failure.explanation, { definite: true, cause: failure.cause });
    });
  }

  /** Waits for the steps that the task's function began and did not wait for, as in a `forEach`. */
  static async finish(task: Task): Promise<void> {
    while (task.#pending.size > 0) {
      await Promise.allSettled(task.#pending);
      await scheduler.wait(0);
    }
  }

  #awaited<T>(work: Promise<T>): Promise<T> {
    this.#pending.add(work);
    return work.finally(() => this.#pending.delete(work));
  }

  async #checkpoint<T>(naming: Naming, work: (operation: Operation) => Awaitable<T>): Promise<T> {
    const { name } = naming;
    if (currentRecord()) throw new DefinitionError(`The step "${name}" is inside another step. Put it after that one.`);
    const known = new Set(this.#store.handles);
    for (const { id, role } of this.#replay.notesOf(name)?.handles ?? []) this.#store.add(handleWithId(id, role));
    // It does not contain the task's id, since a key that does is one that its author vouches for.
    const operation = { id: `op_${digest(this.id, name)}`, signal: this.signal };
    const handles = () =>
      this.#store.handles
        .filter((handle) => !known.has(handle) && !handle.invitation)
        .map(({ id, role }) => ({ id, role }));
    return (await this.#replay.step({
      status: name,
      ...naming,
      taskId: this.id,
      operation,
      handles,
      requireMayWrite: () => this.#requireUnclaimed(),
      work: () => actingFor(this.#store, () => work(operation)),
    })) as T;
  }
}

type Naming = StepOptions & Pick<StepPlan, 'name' | 'kind'> & { status?: string };
