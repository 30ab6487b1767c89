import { DefinitionError, Refusal } from '../base/refusal.ts';
import { type Answer, answerByStatus } from './answer.ts';
import type { Body } from './body.ts';
import { describeWrite, type Outgoing, type SendingHints } from './outgoing.ts';
import { SentWrites, type Write } from './sent-writes.ts';

export interface Operation {
  /** The same for every retry. Pass it to the outside API as its idempotency key. */
  id: string;
  /** Fires at the `timeout` of a `perform`, or when a task is cancelled. */
  signal: AbortSignal;
}

export interface RecordOptions {
  operation: Operation;
  /** The author says that the API acts once for each key. */
  idempotent?: boolean;
  /** Set in a task's step. A write whose key contains it is idempotent. A cancel of the task cuts no write off. */
  taskId?: string;
  /** The writes of earlier attempts, or 'unrecorded' if 0.2.0 made those attempts, since it kept no record. */
  earlier?: Write[] | 'unrecorded';
  /** Stores a write before it is sent, for a later attempt to find. If this throws, the write is not sent. */
  beforeSending?(write: Write): Promise<void>;
  afterAnswer?(write: Write): void;
}

export class NotSentAgain extends Refusal {
  constructor(reason: string) {
    super('outcome_unknown', `A write that may have been carried out was not sent again, because ${reason}.`);
  }
}

export const keyUsedTwice = (): DefinitionError =>
  new DefinitionError(
    'Two different writes have one idempotency key, so the API would skip the second. Add what tells them apart to the key, such as the number of the item.',
  );

/**
 * The writes of one operation: a `perform`, or a step of a task. It decides whether a write may be sent, which key it
 * carries, and whether a failure can be definite.
 */
export class WriteRecord {
  readonly operation: Operation;
  readonly isInTask: boolean;
  /** Set while the latest answer, to a read or a write, says to slow down. `wait` is its Retry-After. */
  throttled?: { wait?: number };
  /** The status of the latest write's answer, if that was a failure. */
  failedStatus?: number;
  /** Why a write was not sent. It is kept, since a library may reword it. */
  refusal?: Refusal;
  readonly #options: RecordOptions;
  readonly #writes: SentWrites;
  readonly #pending = new Set<Promise<unknown>>();
  #keysMade: number;
  #isClosed = false;

  constructor(options: RecordOptions) {
    const earlier = Array.isArray(options.earlier) ? options.earlier : [];
    this.operation = options.operation;
    this.isInTask = options.taskId !== undefined;
    this.#options = options;
    this.#writes = new SentWrites(earlier);
    this.#keysMade = earlier.reduce((most, { nth = 0 }) => Math.max(most, nth), 0);
  }

  /** True means that no refusal is definite. False proves nothing by itself, since bindings are not gated. */
  get mayHaveActed(): boolean {
    return this.#options.earlier === 'unrecorded' || this.#writes.all.some(({ state }) => state !== 'refused');
  }

  get isInDoubt(): boolean {
    return this.#writes.all.some(({ state }) => state === 'unknown');
  }

  /** Whether running the operation again could do nothing twice. */
  get canRepeat(): boolean {
    return this.#writes.all.every(({ state, isIdempotent }) => state === 'refused' || isIdempotent);
  }

  /** Notes a request that is on its way, for `finish` to wait for. */
  async awaiting<T>(request: Promise<T>): Promise<T> {
    this.#pending.add(request);
    try {
      return await request;
    } catch (failure) {
      this.#writes.noteTrouble();
      throw failure;
    } finally {
      this.#pending.delete(request);
    }
  }

  /** Waits for the requests that the code began and did not wait for, as in a `forEach`, and for those that follow them. */
  async finish(): Promise<void> {
    while (this.#pending.size > 0) {
      await Promise.allSettled(this.#pending);
      await scheduler.wait(0);
    }
  }

  /** The operation's outcome is decided from this record, so code that runs on afterwards may send nothing. */
  close(): void {
    this.#isClosed = true;
  }

  async noteAnswer(response: Response, hints: SendingHints): Promise<Answer> {
    const answer = (await hints.read?.(response)) ?? answerByStatus(response);
    this.throttled = answer.throttled;
    if (answer.isFailure) this.#writes.noteTrouble();
    return answer;
  }

  async send(
    given: Request,
    body: Body,
    hints: SendingHints,
    fetch: (request: Request) => Promise<Response>,
  ): Promise<Response> {
    this.#requireOpen();
    const signal = this.isInTask ? given.signal : AbortSignal.any([given.signal, this.operation.signal]);
    const request = new Request(given, { signal });
    const ids = [this.#options.taskId ?? [], this.operation.id].flat();
    const write = this.#admit(describeWrite(request, body, hints, ids), request.headers, hints);
    // Only an answer to its first sending can prove that a write did nothing.
    const isFirst = write.state === 'refused';
    this.#writes.begin(write);
    try {
      if (isFirst) await this.#record(write);
      const response = await fetch(request);
      const { state, isFailure } = await this.noteAnswer(response, hints);
      if ((isFirst && this.#options.earlier !== 'unrecorded') || state === 'done') write.state = state;
      this.failedStatus = isFailure ? response.status : undefined;
      this.#options.afterAnswer?.(write);
      return this.#watched(response);
    } finally {
      this.#writes.end(write);
    }
  }

  /** An answer can be lost after its status has come, and a retry then follows a write that looked done. */
  #watched(response: Response): Response {
    for (const name of ['json', 'text'] as const) {
      const read: () => Promise<unknown> = response[name].bind(response);
      Object.defineProperty(response, name, { value: () => this.awaiting(read()), writable: true, configurable: true });
    }
    return response;
  }

  async #record(write: Write): Promise<void> {
    write.state = 'unknown';
    try {
      await this.#options.beforeSending?.(write);
      this.#requireOpen();
    } catch (failure) {
      write.state = 'refused';
      this.#options.afterAnswer?.(write);
      throw failure instanceof Refusal ? this.#refuse(failure) : failure;
    }
  }

  #requireOpen(): void {
    if (this.#isClosed || this.operation.signal.aborted)
      throw new Refusal('unavailable', 'This write was not sent, because its operation had ended.', { definite: true });
  }

  /** Finds the write that this request repeats, or adds it, and puts its key in `headers`. */
  #admit(outgoing: Outgoing, headers: Headers, hints: SendingHints): Write {
    const { operation, idempotent = false, taskId, earlier } = this.#options;
    const { key, hasKey, ownKey } = outgoing;
    const hasTasksKey = taskId !== undefined && ownKey?.includes(taskId) === true;
    const isIdempotent = idempotent || hasTasksKey;
    const notAgain = (reason: string) => this.#refuse(new NotSentAgain(reason));

    const same = this.#writes.repeatedBy(outgoing);
    if (same && same.state !== 'refused') {
      if (!(same.isIdempotent && isIdempotent)) throw notAgain('it is not declared "idempotent"');
      if (same.ownKey !== ownKey) throw notAgain('its idempotency key has changed');
    }
    if (!same && !ownKey && this.#writes.mightRepeat(outgoing))
      throw notAgain('its body has changed, and it has no key made from operation.id');
    if (!same && ownKey && this.#writes.hasSpent(ownKey, outgoing)) throw this.#refuse(keyUsedTwice());
    // 0.2.0 gave a tool's writes the keys that the gate makes, and a step's writes none.
    if (earlier === 'unrecorded' && (this.isInTask ? !hasTasksKey : hasKey && !ownKey))
      throw notAgain('the key that it first had is not on record');

    const write = same ?? this.#writes.add(outgoing);
    if (write.state === 'refused') Object.assign(write, { isIdempotent, ownKey, key: key ?? write.key });
    const header = outgoing.keyHeader ?? hints.keyHeader ?? (idempotent && !ownKey && 'Idempotency-Key');
    if (header && write.key === undefined) {
      write.nth = ++this.#keysMade;
      write.key = write.nth === 1 ? operation.id : `${operation.id}-${write.nth}`;
    }
    if (header && write.key !== undefined) headers.set(header, write.key);
    return write;
  }

  #refuse(refusal: Refusal): Refusal {
    this.refusal = refusal;
    return refusal;
  }
}
