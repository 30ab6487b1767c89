import { canonical, isJson } from '../base/canonical.ts';
import { digest, shortHash } from '../base/crypto.ts';
import { isPlainObject } from '../base/json.ts';
import type { Arguments } from '../schema/arguments.ts';

/** Of the arguments as `sent`, and of their parsed `value`. `parsed` equals `value`, or `sent` if the value cannot be hashed exactly. */
type Digests = Record<'sent' | 'parsed' | 'value', string>;

/**
 * What a call's arguments are known by. Two calls are the same if they sent the same, which no default, transform or
 * deploy can alter; or if the tool gets the same from both, as when one spells out a default.
 */
export class CallIdentity {
  /** The arguments that the schema has filled in. */
  readonly defaults: Record<string, unknown>;
  readonly #args: Arguments;
  #digests?: Digests;

  constructor(args: Arguments) {
    const entries = Object.entries(isPlainObject(args.value) ? args.value : {});
    this.defaults = Object.fromEntries(entries.filter(([name]) => !Object.hasOwn(args.json, name)));
    this.#args = args;
  }

  /** Worked out only when needed, since arguments can be long. */
  get digests(): Digests {
    if (this.#digests) return this.#digests;
    const { text } = canonical(this.#args.json);
    const value = canonical(this.#args.value);
    const sent = shortHash(text);
    const hashed = value.text === text ? sent : shortHash(value.text);
    this.#digests = { sent, parsed: value.isExact && !this.#args.refusal ? hashed : sent, value: hashed };
    return this.#digests;
  }

  /** Takes the digests before the tool's code can alter the arguments. */
  digestNow(): void {
    this.#digests = this.digests;
  }

  get stored(): string {
    return `${this.digests.sent}.${this.digests.parsed}`;
  }

  matches(stored: string): boolean {
    const [sent, parsed] = stored.split('.');
    return sent === this.digests.sent || parsed === this.digests.parsed;
  }

  /** A receipt of 0.1.0 holds one digest, of the parsed value, which may have lacked today's defaults. */
  matchesReceipt(stored: string): boolean {
    if (stored.includes('.')) return this.matches(stored);
    const { value, json, refusal } = this.#args;
    return (refusal ? [json] : [value, this.withoutDefaults(value)]).some((each) => digest(each) === stored);
  }

  /** Whether these facts are the arguments and nothing more. A `load` may have altered those, and handed them on. */
  covers(facts: unknown): boolean {
    return facts === this.#args.value && shortHash(canonical(facts).text) === this.digests.value;
  }

  /** Puts back the values that the defaults had in an earlier request of this call. False if none has changed. */
  restoreDefaults(earlier: [name: string, value: unknown][]): boolean {
    const changed = Object.entries(this.defaults).flatMap(([name, now]) => {
      const then = earlier.find(([each]) => each === name);
      return then && isJson(now) && digest(now) !== digest(then[1]) ? [then] : [];
    });
    if (changed.length === 0) return false;
    const { digests } = this;
    for (const target of [this.defaults, this.#args.value as object])
      Object.assign(target, Object.fromEntries(changed));
    digests.value = shortHash(canonical(this.#args.value).text);
    return true;
  }

  /** Drops the facts that are only the schema's defaults, since a default such as "now" differs in every round. */
  withoutDefaults(facts: unknown): unknown {
    if (!isPlainObject(facts)) return facts;
    const { defaults } = this;
    return Object.fromEntries(Object.entries(facts).filter(([name, fact]) => fact !== defaults[name]));
  }
}
