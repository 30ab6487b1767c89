import type { Fingerprint, Outgoing } from './outgoing.ts';

/** One request that may change something, however often it has been sent. It holds no text of the request but its key. */
export interface Write extends Fingerprint {
  /** Its place among the operation's writes. */
  at: number;
  /** The key in its header. */
  key?: string;
  /** Its place among those whose key the gate made. */
  nth?: number;
  /** The key that its author gave it. */
  ownKey?: string;
  state: 'refused' | 'unknown' | 'done';
  isIdempotent: boolean;
}

/** Equal writes that start within this many milliseconds are meant side by side. A later one is a retry after a time-out. */
const TOGETHER = 100;

const withoutCounters = (key: string) => key.replace(/[\W_]\d{1,3}(?![a-z\d])/gi, '');

/** An operation's writes, of all its attempts. It says which of them a new request repeats, or might repeat. */
export class SentWrites {
  readonly all: Write[] = [];
  readonly #byPrint = new Map<string, Write[]>();
  /** The writes of earlier attempts that this attempt has not repeated yet. */
  readonly #expected: Set<Write>;
  /** The place of the furthest earlier write that this attempt has repeated. */
  #reached = -1;
  /** The writes that wait for their answer, each with the time at which it began. */
  readonly #underWay = new Map<Write, number>();
  /** The writes of this attempt since which no request has failed. */
  readonly #untroubled = new Set<Write>();

  constructor(earlier: Write[]) {
    this.#expected = new Set(earlier);
    for (const write of earlier.toSorted((a, b) => a.at - b.at)) this.#index(write);
  }

  /** The write that this request sends again, if any. Two equal requests are two writes while all goes well. */
  repeatedBy({ exact, content, key, ownKey }: Outgoing): Write | undefined {
    const equal = [...this.#with(`exact ${exact}`), ...this.#with(`content ${content}`)];
    const hasKey = (write: Write) => (ownKey ? write.ownKey === ownKey : key !== undefined && write.key === key);
    // Equal writes that the author has numbered are meant as two. Any other new key may be the old one with a random part.
    const isToldApart = (write: Write) =>
      ownKey !== undefined && (write.ownKey === undefined || withoutCounters(ownKey) === withoutCounters(write.ownKey));
    const isExpected = (write: Write) => this.#expected.has(write) && !(write.state === 'done' && isToldApart(write));
    const isOpen = (write: Write) => write.state !== 'done' && !this.#underWay.has(write);
    const mayBeRetried = (write: Write) =>
      !this.#untroubled.has(write) || Date.now() - (this.#underWay.get(write) ?? Infinity) > TOGETHER;
    return (
      equal.find(hasKey) ??
      equal.find((write) => isExpected(write) || isOpen(write)) ??
      equal.findLast((write) => mayBeRetried(write) && !isToldApart(write))
    );
  }

  /** Whether a request that equals no write could still be one of them, with a new random id or another body. */
  mightRepeat({ likeness, target }: Outgoing): boolean {
    const isMissed = (write: Write) => this.#expected.has(write) && write.state !== 'refused';
    const isLost = (write: Write) => write.state === 'unknown' && !this.#underWay.has(write);
    return (
      this.#with(`likeness ${likeness}`).some((write) => isMissed(write) || isLost(write)) ||
      (this.#expected.size > 0 &&
        this.#with(`target ${target}`).some((write) => isMissed(write) && write.at > this.#reached))
    );
  }

  /** Whether another write to this address has used the key, so that the API would take this one for a repeat. */
  hasSpent(ownKey: string, { target }: Outgoing): boolean {
    return this.#with(`key ${ownKey}`).some((write) => write.target === target && this.#untroubled.has(write));
  }

  add({ exact, content, likeness, target, ownKey }: Outgoing): Write {
    const at = (this.all.at(-1)?.at ?? -1) + 1;
    return this.#index({ exact, content, likeness, target, at, ownKey, state: 'refused', isIdempotent: false });
  }

  begin(write: Write): void {
    if (this.#expected.delete(write)) this.#reached = Math.max(this.#reached, write.at);
    this.#underWay.set(write, Date.now());
    this.#untroubled.add(write);
  }

  end(write: Write): void {
    this.#underWay.delete(write);
  }

  /** Some request has failed, so the code may now start over and come to the same writes again. */
  noteTrouble(): void {
    this.#untroubled.clear();
  }

  #with(print: string): Write[] {
    return this.#byPrint.get(print) ?? [];
  }

  #index(write: Write): Write {
    const { exact, content, likeness, target, ownKey } = write;
    this.all.push(write);
    for (const print of [
      `exact ${exact}`,
      `content ${content}`,
      `likeness ${likeness}`,
      `target ${target}`,
      `key ${ownKey}`,
    ]) {
      const others = this.#with(print);
      others.push(write);
      this.#byPrint.set(print, others);
    }
    return write;
  }
}
