import { RESULT_BUDGET } from '../base/budget.ts';
import { isPlainObject } from '../base/json.ts';
import type { Reply } from '../connections/reply.ts';
import { pickFields } from './fields.ts';
import { isShallow, sizeOf } from './parts.ts';

/** For the note on where a part ends, and for those that the kit adds to any result. */
const RESERVED = 1600;
const MAX_NOTE_LENGTH = 1200;

/** The bytes that are left for data, beside these other things. */
export const roomBeside = (...others: unknown[]): number => RESULT_BUDGET - RESERVED - sizeOf(others);

export const noteOf = (...notes: (string | false | undefined)[]): string | undefined =>
  notes.filter(Boolean).join(' ') || undefined;

/** The reply's body with the digits of its long decimals, as text. A tool may have edited `body`, so that decides what is shown. */
export function bodyToShow({ body, exactBody }: Reply): unknown {
  return exactBody !== undefined && isShallow(body) ? withDigits(body, exactBody) : body;
}

function withDigits(value: unknown, exact: unknown): unknown {
  if (typeof value === 'number') return typeof exact === 'string' && Number(exact) === value ? exact : value;
  if (Array.isArray(value)) return value.map((item, at) => withDigits(item, Object(exact)[at]));
  if (!isPlainObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, entry]) => [name, withDigits(entry, Object(exact)[name])]),
  );
}

/** The data as a client can take it, with only these fields. */
export function showable(data: unknown, fields: string[] = []): { data: unknown; note?: string } {
  if (!isShallow(data)) return asText(data);
  if (fields.length === 0 || data === undefined) return { data };
  const picked = pickFields(data, fields);
  return { data: picked.data, note: picked.note?.slice(0, MAX_NOTE_LENGTH) };
}

function asText(data: unknown): { data: unknown; note: string } {
  try {
    return { data: JSON.stringify(data), note: 'This JSON nests too deeply for a client, so it is given as text.' };
  } catch {
    // The stack has overflowed. The reply may be a write's, which must not fail for this.
    return { data: undefined, note: 'This JSON nests too deeply to be shown.' };
  }
}
