import { Sql } from 'sql-template-tag';
import type { Awaitable } from '../base/awaitable.ts';
import { digest } from '../base/crypto.ts';
import type { Env } from '../base/env.ts';
import { isPlainObject } from '../base/json.ts';
import { isOrgName, ORG_NAME_RULE, orgAsOwner, partyId } from '../base/org.ts';
import { DefinitionError } from '../base/refusal.ts';
import { withRetry } from '../base/retry.ts';
import { BaseContext } from '../call/base-context.ts';
import { currentReader, currentRecord, inJob } from '../outside/gate.ts';
import type { Operation } from '../outside/write-record.ts';
import { type Change, isFieldOfChange } from '../storage/change.ts';
import { commitByKey, type Keyed } from '../storage/commit-by-key.ts';
import { WriteConflict } from '../storage/concurrency.ts';
import { OwnerErased } from '../storage/erasures.ts';
import { noteParsed, observeHandles } from '../storage/handle-ids.ts';
import type { Handle } from '../storage/handles.ts';
import { DEFAULT_TIMEOUT } from '../storage/perform.ts';
import { performByKey } from '../storage/perform-by-key.ts';
import { actingFor } from '../storage/rows/caller.ts';
import { ScopedStore } from '../storage/scoped-store.ts';
import type { Failures } from './failures.ts';

const IN_COMMIT = inJob('a "commit"');
const PAUSES = [20, 50, 100, 200, 400];

/** What has started a job. */
interface JobSource {
  env: Env;
  /** The schedule or webhook, for its keys and its audit lines. */
  name: string;
  origin: string;
  signal: AbortSignal;
  /** A key is spent for all users at once, as an event's id must be. */
  sharesKeys?: true;
  /** For how long a key stays spent, if not for ever. */
  keysLast?: number;
  /** The handles that a webhook's event names. */
  handles?: Handle[];
  /** In a schedule, where each `perform` that fails is noted. */
  failures?: Failures;
  dueAt?: number;
  /** The user or organisation that the job helps to erase, and when that erasure began. */
  erases?: { owner: string; since: number };
}

/** Nobody waits for a job's result, so it needs none. */
export type JobChange<T> = Omit<Change<T>, 'result'> & Partial<Pick<Change<T>, 'result'>>;

type ResultIn<Returned> = Returned extends { result: infer Result } ? Result : unknown;

export interface PerformOptions {
  /** The API acts once for each idempotency key. So after an unknown outcome, the next run sends the writes again. */
  idempotent?: boolean;
  /** Milliseconds. */
  timeout?: number;
}

/** A change that a schedule or an erase hook returns would never be made, so it is refused. */
export function requireNoChange(returned: unknown): void {
  if (Object(returned).statements)
    throw new DefinitionError('A job changes data with job.commit, and returns nothing.');
}

/** The context of work that has no caller: a schedule, a webhook, or a feature's part of an export or erasure. */
export class Job<User extends string | undefined = undefined> extends BaseContext<User> {
  readonly signal: AbortSignal;
  readonly isErasure: boolean;
  /** When the schedule fell due. It is the same in each retry, so make keys from it and not from `now`. */
  readonly dueAt: number;
  readonly #from: JobSource;
  readonly #store: ScopedStore;

  /** Only `as` limits a job to its user's rows. One that exports or erases that user can reach them all. */
  constructor(from: JobSource, { user, org }: { user?: User; org?: string } = {}, seesAllRows = true) {
    const now = Date.now();
    const erases = from.erases?.owner;
    const isErasure = erases !== undefined && erases === (user ?? (org && orgAsOwner(org)));
    const store = new ScopedStore(from.env, { user, org, since: now, erases, isJob: true, seesAllRows }, []);
    super({ user: user as User, org, scopes: [], origin: from.origin }, { store, now });
    this.signal = from.signal;
    this.isErasure = isErasure;
    this.dueAt = from.dueAt ?? now;
    this.#from = from;
    this.#store = store;
  }

  /** Runs a feature's code that is given this job, so that `env.DB` sees what the job does. */
  static running<T, User extends string | undefined>(
    job: Job<User>,
    work: (job: Job<User>) => Awaitable<T>,
  ): Promise<T> {
    return actingFor(job.#store, () => work(job));
  }

  /**
   * The same job on behalf of a user: it has only their rows and handles, and their streams hear of changes. With
   * `org`, it acts as their credential in that organisation would.
   */
  as(user: string, org: string | undefined = this.org): Job<string> {
    return new Job(this.#from, { user, org: org === undefined ? org : requireOrgName(org) }, false);
  }

  /** The same job on behalf of an organisation: it has only that one's rows and connections. */
  inOrg(org: string): Job {
    return new Job(this.#from, { org: requireOrgName(org) }, false);
  }

  /**
   * Makes a change exactly once for `key` and this user, and only if what `describe` has read still holds.
   * @example await job.as(owner).commit(`digest ${day}`, () => ({ statements: [sql`…`] }));
   */
  async commit<T>(key: string, describe: (job: Job<User>) => Awaitable<JobChange<T>>): Promise<T> {
    if (this.#from.failures?.stops(this)) return undefined as T;
    if (currentRecord()) throw nested('job.commit cannot run inside a "perform". Return the change from that.');
    // An erasure deletes what each of its runs has written, so the keys of its commits hold only for one run.
    const keyed = this.#keyed('job', key, this.isErasure && this.now);
    const attempt = () => {
      const job = new Job(this.#from, this, this.#store.actor.seesAllRows);
      job.#store.beginChange();
      return commitByKey(job.#store, keyed, IN_COMMIT, () => {
        this.#from.handles?.forEach(noteParsed);
        return describe(job) as Change<T>;
      });
    };
    return this.#unlessErased(withRetry(attempt, (failure) => failure instanceof WriteConflict, PAUSES)) as Promise<T>;
  }

  /**
   * Acts on an outside service at most once for `key` and this user, and stores the change that `work` returns, if any.
   * In a schedule, a user's failure is not thrown, so that the others get their turn. This then gives undefined, later
   * work for that user or for no user is skipped, and the schedule fails at its end.
   * @example await job.as(owner).perform(`digest ${job.dueAt}`, (own) => mail.post(own, path`/send`, { text }));
   */
  async perform<Returned>(
    key: string,
    work: (job: Job<User>, operation: Operation) => Awaitable<Returned>,
    { idempotent, timeout = DEFAULT_TIMEOUT }: PerformOptions = {},
  ): Promise<ResultIn<Returned> | undefined> {
    if (currentRecord() || currentReader()?.name === IN_COMMIT.name)
      throw nested(
        'job.perform cannot run inside a "commit" or a "perform". Call it by itself, and return the change from it. A webhook has a "perform" of its own.',
      );
    if (this.#from.failures?.stops(this)) return undefined;
    const { failures, handles = [], erases, sharesKeys } = this.#from;
    const job = new Job(this.#from, this, this.#store.actor.seesAllRows);
    for (const handle of handles) job.#store.add(handle);
    const run = async (operation: Operation) => asChange(await observeHandles(job.#store, () => work(job, operation)));
    // A schedule may use one key for an effect and for a commit after it. An event is handled once, in either way.
    const keyed = this.#keyed(sharesKeys ? 'job' : 'job effect', key, this.isErasure && erases?.since);
    const attempt = () => performByKey(job.#store, keyed, { timeout, kept: idempotent ? {} : undefined, run });
    if (!failures) return (await attempt()) as ResultIn<Returned>;
    // A schedule that has run out of time may be running again.
    this.signal.throwIfAborted();
    return (await failures.noting(this, () => this.#unlessErased(attempt()))) as ResultIn<Returned>;
  }

  /** A schedule passes over an erased user or organisation, which would otherwise fail it at every run. */
  #unlessErased(change: Promise<unknown>): Promise<unknown> {
    return change.catch((failure: unknown) => {
      if (!this.#from.failures || !(failure instanceof OwnerErased)) throw failure;
    });
  }

  #keyed(kind: string, key: string, run: number | false | undefined): Keyed {
    const { name, sharesKeys, keysLast = Infinity } = this.#from;
    const lifetime = this.isErasure ? undefined : keysLast;
    return { key: digest(kind, name, key, sharesKeys ? null : partyId(this), run), name, lifetime };
  }
}

function requireOrgName(org: string): string {
  if (!isOrgName(org)) throw new DefinitionError(ORG_NAME_RULE);
  return org;
}

/** This is definite, so it frees the key of the outer `perform`, unless that has already sent a write. */
const nested = (mistake: string) => new DefinitionError(mistake, { definite: true });

/** An arrow function may return the API's reply by accident. Anything that does not look like a change is ignored. */
function asChange(returned: unknown): Change<unknown> {
  const names = isPlainObject(returned) ? Object.keys(returned) : [];
  const { statements, statement, opens } = Object(returned);
  const isChange =
    [statements, opens].some(Array.isArray) ||
    statement instanceof Sql ||
    (names.length > 0 && names.every(isFieldOfChange));
  return isChange ? (returned as Change<unknown>) : { result: null };
}
