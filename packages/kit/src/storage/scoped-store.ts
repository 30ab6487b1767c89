import sql, { type Sql } from 'sql-template-tag';
import type { Env } from '../base/env.ts';
import { DefinitionError } from '../base/refusal.ts';
import { withRetry } from '../base/retry.ts';
import { asBytesIfLossy, type Read, requireUnchanged } from './concurrency.ts';
import { requireExact } from './exact.ts';
import { type Actor, checkHandle, isErasingItsUser, isOnlyRead, requiredRank } from './handle-check.ts';
import { type HandleObserver, observeHandles } from './handle-ids.ts';
import type { Handle } from './handles.ts';
import { D1, type Location, locationOf, nameOf, storeAt } from './location.ts';
import { requireUnpaused } from './pause.ts';
import { actingFor } from './rows/caller.ts';
import { RowGate } from './rows/gate.ts';
import { withSchema } from './rows/known-schema.ts';
import { type Guard, type Row, type Statement, transact } from './store.ts';

/** Invented ids must not each cost a Durable Object, so checks go in groups, and stop at the first that fails. */
const CHECKS_AT_ONCE = 6;

/**
 * Storage as one call sees it. No transaction runs without the checks of the handles that the call has named, and its
 * reads of D1 give only the caller's rows.
 */
export class ScopedStore implements HandleObserver {
  readonly env: Env;
  readonly actor: Actor;
  /** The ids that `open` has made during the call. */
  readonly opened = new Set<string>();
  /** The reads that the next change depends on. Undefined while reads are not tracked. */
  #reads?: (Read & { location: Location })[];
  readonly #handles = new Map<string, Handle>();
  readonly #unchecked = new Set<Handle>();
  /** The error of the latest transaction that failed. */
  #failure: unknown;

  constructor(env: Env, actor: Actor, handles: Handle[]) {
    this.env = env;
    this.actor = actor;
    for (const handle of handles) this.add(handle);
  }

  /** Of two uses of one handle, the one that demands more is checked. */
  add(handle: Handle): void {
    const known = this.#handles.get(handle.id);
    if (known?.rules.kind === handle.rules.kind && requiredRank(known) >= requiredRank(handle)) return;
    if (known) this.#unchecked.delete(known);
    this.#handles.set(handle.id, handle);
    this.#unchecked.add(handle);
  }

  get handles(): Handle[] {
    return [...this.#handles.values()];
  }

  /** The handles that have a Durable Object. */
  get objects(): Handle[] {
    return this.handles.filter(({ rules }) => rules.object);
  }

  /** Where SQL runs: at the handle with this id, or at "D1". By default in the first object, if there is one. */
  locate(at?: string): Location {
    if (at === undefined) return this.objects[0] ?? D1;
    if (at === D1) return D1;
    const handle = this.#handles.get(at);
    if (!handle) throw new DefinitionError(`"at" takes "D1", or an id that a handle's schema has parsed in this call.`);
    return locationOf(handle);
  }

  /** Starts work towards one change. Its commit checks every read from here on, and no earlier one. */
  beginChange(): void {
    this.#reads = [];
    this.opened.clear();
  }

  /** Runs work whose reads no commit checks. */
  async withoutTracking<T>(work: () => Promise<T>): Promise<T> {
    const tracked = this.#reads;
    this.#reads = undefined;
    try {
      return await work();
    } finally {
      this.#reads = tracked;
    }
  }

  /** The rows of each query since `beginChange`. */
  get rowsRead(): Row[][] | undefined {
    return this.#reads?.map((read) => read.rows);
  }

  async read(location: Location, query: Sql): Promise<Row[]> {
    return (await this.readAll(location, [query]))[0] ?? [];
  }

  /** An author's queries, in one transaction. */
  async readAll(location: Location, given: Sql[]): Promise<Row[][]> {
    const queries = location === D1 ? await this.gated((gate) => given.map((query) => gate.query(query))) : given;
    // As a subquery it can only be a SELECT.
    const subquery = (each: Sql) => sql`SELECT * FROM (${each}\n)`;
    const select = (selects: Sql[], guards: Guard[] = []) =>
      withRetry(() => this.transact(location, [...selects.map(subquery), ...guards]));

    const first = await select(queries);
    const reads = queries.map((query, at) => ({ query, rows: first[at] ?? [] }));
    const guards = reads.flatMap(({ query, rows }) => requireExact(query, rows) ?? []);
    const compared = reads.map((read) => (this.#reads && asBytesIfLossy(read)) || read.query);
    const asBytes = compared.filter((query) => !queries.includes(query));
    // A second read is needed only if a number may have been rounded, or a text is not valid UTF-8.
    const all = [...queries, ...asBytes];
    const answers = guards.length + asBytes.length > 0 ? await select(all, guards) : first;
    for (const query of compared)
      this.#reads?.push({ location, query, rows: structuredClone(answers[all.indexOf(query)] ?? []) });
    return answers.slice(0, queries.length);
  }

  /** Rewrites an author's SQL for D1 with this caller's rights. With `evenIfEnded`, their handles need not be alive. */
  gated<T>(rewrite: (gate: RowGate) => T, evenIfEnded = isErasingItsUser(this.actor)): Promise<T> {
    const { user, org, seesAllRows, erases } = this.actor;
    // Whoever holds an invitation is no member until they have joined.
    const admitted = this.handles.filter(({ invitation }) => !invitation);
    const named = {
      reading: admitted.map(({ id }) => id),
      changing: admitted.filter((handle) => !isOnlyRead(handle, admitted)).map(({ id }) => id),
    };
    const rights = seesAllRows ? undefined : { user, org, named, now: evenIfEnded ? undefined : Date.now() };
    const hook = { about: seesAllRows ? user : undefined, erases };
    return withSchema(this.env, (schema) => rewrite(new RowGate(schema, rights, hook)));
  }

  /** Handles at this location are checked inside the transaction, and those at any other just before it. */
  async transact(location: Location, statements: Statement[]): Promise<Row[][]> {
    await this.checkHandles(location);
    return this.#run(location, statements);
  }

  /** Like `transact`, for a new change. It is refused while a backup is being taken. */
  async change(location: Location, statements: Statement[]): Promise<Row[][]> {
    await this.checkHandles(location);
    const guards = location === D1 ? [requireUnpaused] : [];
    return (await this.#run(location, [...guards, ...statements], true)).slice(guards.length);
  }

  /** Like `change`, and checks the tracked reads too: those at this location inside the transaction, and others before it. */
  async transactIfUnchanged(location: Location, statements: Statement[]): Promise<Row[][]> {
    const read = (this.#reads ?? []).map((each) => each.location);
    await this.#check(read, location, (other) => this.unchanged(other));
    return this.change(location, [...this.unchanged(location), ...statements]);
  }

  /** Guards that fire if any query that was tracked would now give other rows at this location. */
  unchanged(location: Location): Guard[] {
    return (this.#reads ?? []).filter((read) => nameOf(read.location) === nameOf(location)).map(requireUnchanged);
  }

  /** Checks any handle that no transaction has checked yet. */
  checkHandles(except?: Location): Promise<void> {
    return this.#check([...this.#unchecked].map(locationOf), except, () => []);
  }

  /** Has every handle checked again. A task does this before each step, since a check holds only for a moment. */
  forgetChecks(): void {
    for (const handle of this.#handles.values()) this.#unchecked.add(handle);
  }

  /** Runs an author's code. The handles that it parses join this store's, and its `env.DB` reads through this store. */
  running<T>(work: () => T | Promise<T>): Promise<T> {
    return observeHandles(this, () => actingFor(this, work));
  }

  /** Like `running`, but it lets neither its result nor its error out unless all handles are the caller's. */
  async checked<T>(work: () => T | Promise<T>): Promise<T> {
    try {
      const result = await this.running(work);
      await this.checkHandles();
      return result;
    } catch (error) {
      // A transaction's own failure reveals nothing, since its checks ran first.
      if (error !== this.#failure) await this.checkHandles();
      throw error;
    }
  }

  async #check(locations: Location[], except: Location | undefined, guardsAt: (location: Location) => Guard[]) {
    const distinct = new Map(locations.map((location) => [nameOf(location), location]));
    if (except) distinct.delete(nameOf(except));
    const waiting = [...distinct.values()];
    while (waiting.length > 0) {
      const group = waiting.splice(0, CHECKS_AT_ONCE);
      await Promise.all(group.map((location) => withRetry(() => this.#run(location, guardsAt(location)))));
    }
  }

  async #run(location: Location, statements: Statement[], isNewChange = false): Promise<Row[][]> {
    const now = Date.now();
    const here = this.handles.filter((handle) => nameOf(locationOf(handle)) === nameOf(location));
    const checks = here.flatMap((handle) => checkHandle(handle, this.actor, now));
    const all = [...checks, ...statements];
    try {
      const rows = all.length > 0 ? await transact(storeAt(this.env, location, { isNewChange }), all) : [];
      for (const handle of here) this.#unchecked.delete(handle);
      return rows.slice(checks.length);
    } catch (failure) {
      this.#failure = failure;
      throw failure;
    }
  }
}
