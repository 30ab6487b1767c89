import { isRecord } from '../base/json.ts';
import { quote } from '../base/quote.ts';
import { outlineOf } from './identity.ts';

// Cuts JSON into parts that are each JSON of the same shape. Together, in order, they hold all of it once.

/** Where a part starts: the number of an entry at each level, and last, in a text, that of a character. */
export type Position = number[];

export interface Part {
  data: unknown;
  /** Undefined if nothing follows. */
  next?: Position;
}

/** Clients' parsers give up at about twice this depth. */
const MAX_DEPTH = 64;
/** A part repeats the names of the fields that it lies in. */
const MAX_PATH_LENGTH = 1000;
const SMALL = 1000;

/** In UTF-8, since a token is never less than a byte, and a character can be several tokens. */
export const sizeOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value) ?? '');

const isContainer = (value: unknown): value is object => typeof value === 'object' && value !== null;

/** Whether clients can parse the value as JSON. A deeper one is shown as text. */
export function isShallow(value: unknown, depth = 0, pathLength = 0): boolean {
  if (depth > MAX_DEPTH || pathLength > MAX_PATH_LENGTH) return false;
  if (Array.isArray(value)) return value.every((item) => isShallow(item, depth + 1, pathLength));
  if (!isRecord(value)) return true;
  return Object.keys(value).every((name) => isShallow(value[name], depth + 1, pathLength + name.length));
}

type Entry = [name: string | number, value: unknown];

export class Parts {
  readonly #root: unknown;
  readonly #comesLast: RegExp;
  readonly #sizes = new Map<object, number>();
  readonly #entries = new Map<object, Entry[]>();

  /** A small field whose name fits `comesLast`, or that holds such a field, follows its object's large ones. */
  constructor(root: unknown, comesLast: RegExp) {
    this.#root = root;
    this.#comesLast = comesLast;
  }

  /** As much from there on as fits `room`, in bytes. A list's item is split only if no part could hold it. */
  take(from: Position, room: number): Part {
    if (from.length === 0 && sizeOf(this.#root) <= room) return { data: this.#root };
    const part = this.#take(this.#root, from, room, room, true);
    if (!part) throw new Error(`No part fits ${room} bytes.`);
    return part;
  }

  /** All that the parts before this position hold, for a digest. */
  before(position: Position): unknown[] {
    return this.#levels(position).map(({ value, at, name }, level) => {
      if (typeof value === 'string') return value.slice(0, at);
      // Of the entry at which the position ends, nothing was shown but that it exists.
      return [this.#entriesOf(value).slice(0, at), level < position.length - 1 ? name : name !== undefined];
    });
  }

  /** The same, without the values that do not decide where the next part starts. */
  outlineBefore(position: Position): unknown[] {
    return this.#levels(position).map(({ value, at, name }, level) => {
      if (typeof value === 'string') return value.slice(0, at);
      const shown = Array.isArray(value) ? value.slice(0, at) : Object.fromEntries(this.#entriesOf(value).slice(0, at));
      return [outlineOf(shown), level < position.length - 1 ? name : name !== undefined];
    });
  }

  /** The position in words, such as `item 23 of 100 in "items"`. */
  describe(position: Position): string {
    let path = '';
    let words = '';
    for (const { value, at, name } of this.#levels(position)) {
      const where = path && ` in ${quote(path, 60)}`;
      if (typeof value === 'string') return `character ${at + 1} of ${value.length}${where}`;
      path += Array.isArray(value) ? `[${name}]` : `${path && '.'}${name}`;
      words = Array.isArray(value) ? `item ${at + 1} of ${value.length}${where}` : `the field ${quote(path, 60)}`;
    }
    return words;
  }

  #levels(position: Position) {
    let inner = this.#root;
    return position.map((at) => {
      const value = inner;
      const [name, entry] = this.#entriesOf(value)[at] ?? [];
      inner = entry;
      return { value, at, name };
    });
  }

  /** Undefined if nothing of it fits. `isFirst` says that the part is still empty, and so must get something. */
  #take(
    value: unknown,
    [start = 0, ...within]: Position,
    space: number,
    room: number,
    isFirst: boolean,
  ): Part | undefined {
    if (typeof value === 'string') return takeText(value, start, space);
    if (!isContainer(value)) return undefined;
    const isList = Array.isArray(value);
    const entries = this.#entriesOf(value);
    const kept: Entry[] = [];
    let left = space - 2;
    let next: Position | undefined;
    for (let at = start; at < entries.length && !next; at++) {
      const [name, entry] = entries[at] as Entry;
      const from = at === start ? within : [];
      const size = this.#sizeOf(entry);
      left -= isList ? 1 : sizeOf(name) + 2;
      if (from.length === 0 && size <= left) {
        kept.push([name, entry]);
        left -= size;
        continue;
      }
      const isEmpty = isFirst && at === start;
      const splits = isEmpty || (left > SMALL && size > (isList ? room : room / 2));
      const part = splits ? this.#take(entry, from, left, room, isEmpty) : undefined;
      if (part) kept.push([name, part.data]);
      if (part && !part.next) left -= sizeOf(part.data);
      else next = [at, ...(part?.next ?? [])];
    }
    if (kept.length === 0) return undefined;
    return { data: isList ? kept.map(([, entry]) => entry) : Object.fromEntries(kept), next };
  }

  /** An object's small fields come first, so that the first part says what the thing is, and how many there are. */
  #entriesOf(value: unknown): Entry[] {
    if (!isContainer(value)) return [];
    const known = this.#entries.get(value);
    if (known) return known;
    const isLast = ([name, entry]: [string, unknown]): boolean =>
      this.#comesLast.test(name) || (isRecord(entry) && Object.entries(entry).some(isLast));
    const rank = (field: [string, unknown]) => {
      if (this.#sizeOf(field[1]) > SMALL) return typeof field[1] === 'string' && isLast(field) ? 2 : 1;
      return isLast(field) ? 2 : 0;
    };
    const ranked = Array.isArray(value) ? undefined : Object.groupBy(Object.entries(value), rank);
    const entries: Entry[] = ranked ? Object.values(ranked).flat() : [...(value as unknown[]).entries()];
    this.#entries.set(value, entries);
    return entries;
  }

  /** Each container is measured once, however deep it lies. */
  #sizeOf(value: unknown): number {
    if (!isContainer(value)) return sizeOf(value);
    let size = this.#sizes.get(value);
    if (size !== undefined) return size;
    size = 2;
    if (Array.isArray(value)) for (const item of value) size += this.#sizeOf(item) + 1;
    else for (const [name, entry] of Object.entries(value)) size += sizeOf(name) + this.#sizeOf(entry) + 2;
    this.#sizes.set(value, size);
    return size;
  }
}

function takeText(text: string, start: number, space: number): Part | undefined {
  let data = text.slice(start, start + space);
  // Escapes, and letters beyond ASCII, take more than a byte.
  for (let size = sizeOf(data); size > space && data; size = sizeOf(data))
    data = data.slice(0, Math.floor((data.length * space) / size));
  const end = start + data.length;
  if (end >= text.length) return { data };
  // The two halves of a surrogate pair stay together.
  data = data.replace(/[\ud800-\udbff]$/, '');
  return data ? { data, next: [start + data.length] } : undefined;
}
