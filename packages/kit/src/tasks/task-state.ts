import type { InputRequest } from '@modelcontextprotocol/server';
import { endingOf } from './ending.ts';
import { hasEnded, type TaskRecord } from './record.ts';
import { TASK_LIFETIME, type TaskSpec } from './spec.ts';

/** What a task's object stores of the task as a whole. Its steps, lists and answers have keys of their own. */
export class TaskState {
  readonly #storage: DurableObjectStorage;
  readonly #waiting = new Set<() => void>();

  constructor(storage: DurableObjectStorage) {
    this.#storage = storage;
  }

  /** `spec` is a `TaskSpec` as JSON. */
  create(spec: string, record: TaskRecord): void {
    this.#storage.kv.put('order', spec);
    this.#storage.kv.put('record', record);
  }

  /** Undefined if the object holds no task. */
  get spec(): TaskSpec | undefined {
    const json = this.#storage.kv.get<string>('order');
    return json === undefined ? undefined : JSON.parse(json);
  }

  get record(): TaskRecord {
    return this.#storage.kv.get('record') as TaskRecord;
  }

  get hasEnded(): boolean {
    return hasEnded(this.record);
  }

  /** The time that the task has waited under READ_ONLY, which does not count against its lifetime. */
  get extraTime(): number {
    return this.#storage.kv.get<number>('extra time') ?? 0;
  }

  set extraTime(milliseconds: number) {
    this.#storage.kv.put('extra time', milliseconds);
  }

  expiryOf({ createdAt }: TaskSpec): number {
    return createdAt + TASK_LIFETIME + this.extraTime;
  }

  /** A task that has ended stays as it ended. */
  update(changes: Partial<TaskRecord>): void {
    if (this.hasEnded) return;
    const record = { ...this.record, ...changes, updatedAt: Date.now() };
    this.#storage.kv.put('record', record);
    if (record.status !== 'working') for (const wake of this.#waiting) wake();
  }

  /** Notes which questions are open, and when the task runs next. */
  pause(questions: [key: string, request: InputRequest][], wakeAt?: number): void {
    const status = questions.length > 0 ? 'input_required' : 'working';
    this.update({ status, questions: Object.fromEntries(questions), wakeAt });
  }

  end(how: Pick<TaskRecord, 'status' | 'outcome'>): void {
    if (this.hasEnded) return;
    this.update({
      ...how,
      ...endingOf(this.#storage, how),
      statusMessage: undefined,
      wakeAt: undefined,
      questions: {},
    });
  }

  markReported(): void {
    this.#storage.kv.put('record', { ...this.record, reported: true });
  }

  /** Waits until the task ends or asks a question, but no longer than this. */
  async whileWorking(milliseconds: number): Promise<void> {
    if (this.record.status !== 'working') return;
    const { promise, resolve } = Promise.withResolvers<void>();
    const timer = setTimeout(resolve, milliseconds);
    this.#waiting.add(resolve);
    await promise;
    this.#waiting.delete(resolve);
    clearTimeout(timer);
  }
}
