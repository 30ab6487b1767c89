import type { Store } from '../storage/store.ts';

/** The Free plan allows one invocation 50 queries, and work that has begun may add some twenty to this limit. */
const CALLS_PER_STEP = 28;

/** The storage calls of one step of an export or an erasure. */
export class Budget {
  #calls = 0;

  get isSpent(): boolean {
    return this.#calls >= CALLS_PER_STEP;
  }

  count(calls: number): void {
    this.#calls += calls;
  }

  /** For work whose calls cannot be counted, such as a feature's hook. */
  endStep(): void {
    this.#calls = CALLS_PER_STEP;
  }

  /** The same store, with each of its calls counted. */
  counting(store: Store): Store {
    return (queries) => {
      this.count(1);
      return store(queries);
    };
  }
}
