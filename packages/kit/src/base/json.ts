import { isLongDecimal } from './decimals.ts';

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Undefined if the text is not JSON. An integer that JavaScript would round comes as its text, which no number schema takes. */
export function parseJson(text: string): unknown {
  try {
    const value = JSON.parse(text);
    return hasInexactNumber(text) ? JSON.parse(withExactNumbers(text)) : value;
  } catch {
    return undefined;
  }
}

/** For valid JSON: its value with each long decimal as text too. Undefined if it has no such decimal. */
export function parseWithLongDecimals(json: string): unknown {
  if (!MAY_BE_LONG.test(json)) return undefined;
  const quoted = quoteNumbers(json, isLongDecimal);
  return quoted === json ? undefined : parseJson(quoted);
}

/** A quick test that most JSON fails: a number with 16 characters, or with a large exponent. */
const MAY_BE_LONG = /[\d.]{16}|\de[+-]?\d{3,15}\s*([,}\]]|$)/i;

/** Whether this is the text that `parseJson` gives for an integer. A bigint's cost grows faster than its length. */
export const isLongInteger = (value: unknown): value is string =>
  typeof value === 'string' && /^-?[1-9]\d{15,399}$/.test(value) && !Number.isSafeInteger(Number(value));

/** The long integers and decimals that some JSON had as numbers, though they were parsed as text. Each is known by its name and digits. */
export type LongNumbers = Set<string>;

export const longNumber = (name: string | number, digits: string): string => `${digits} ${name}`;

/** For valid JSON of modest depth. */
export function longNumbersIn(json: string): LongNumbers {
  const found: LongNumbers = new Set();
  if (!hasInexactNumber(json) && parseWithLongDecimals(json) === undefined) return found;
  JSON.parse(json, (name, value, { source = '' } = {}) => {
    if (isLongInteger(source) || isLongDecimal(source)) found.add(longNumber(name, source));
    return value;
  });
  return found;
}

/** As JSON.stringify, but a bigint is written as a number. */
export const jsonText = (value: unknown): string | undefined =>
  JSON.stringify(value, (_name, part) => (typeof part === 'bigint' ? JSON.rawJSON(String(part)) : part));

/** For valid JSON. */
export const hasInexactNumber = (json: string): boolean => /[\d.]{16}/.test(json) && withExactNumbers(json) !== json;

const withExactNumbers = (json: string) => quoteNumbers(json, isInexact);

// The pattern matches a string too, so that no number inside it is found.
const quoteNumbers = (json: string, isChosen: (literal: string) => boolean) =>
  json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/gi, (found) => (isChosen(found) ? `"${found}"` : found));

/** 6.02e23 is a measure, and claims no more digits than it has. From 1e21 on, JavaScript writes all numbers so. */
function isInexact(literal: string): boolean {
  const size = literal.startsWith('"') ? 0 : Math.abs(Number(literal));
  if (size <= Number.MAX_SAFE_INTEGER) return false;
  const [digits = '', exponent] = literal.split(/e/i);
  return exponent === undefined || (size < 1e21 && digits.length > 16);
}

/** Undefined if a step of the path leads nowhere. */
export const valueAt = (root: unknown, path: readonly PropertyKey[]): unknown =>
  path.reduce((node, step) => Object(node)[step], root);

/** An object that is nothing but its properties: no array, and no instance of a class. */
export const isPlainObject = (value: unknown): value is Record<string, unknown> =>
  isRecord(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value));

/** The same JSON with U+FFFD for each half of a surrogate pair, which strict clients cannot decode. */
export function wellFormed<T>(value: T): T {
  if (!hasLoneSurrogate(value)) return value;
  // JSON.stringify escapes a surrogate only if it is alone. An escaped backslash is matched so that it is skipped.
  return JSON.parse(
    JSON.stringify(value).replace(/\\\\|\\ud[89a-f]../g, (found) => (found[1] === 'u' ? '\ufffd' : found)),
  );
}

function hasLoneSurrogate(value: unknown): boolean {
  if (typeof value === 'string') return !value.isWellFormed();
  if (typeof value !== 'object' || value === null) return false;
  if (Array.isArray(value)) return value.some(hasLoneSurrogate);
  return Object.keys(value).some((name) => !name.isWellFormed() || hasLoneSurrogate(Reflect.get(value, name)));
}
