import { isLongDecimal, isMeasure } from '../base/decimals.ts';
import { isRecord, type LongNumbers, longNumbersIn, parseJson, parseWithLongDecimals } from '../base/json.ts';
import { alternativesOf, isRuledOut, listed, namesAll, takes } from './json-schema.ts';
import { isBlank } from './placeholders.ts';
import type { JsonSchema } from './schema.ts';

// JSON inside a string has passed the limits on a message unseen, so it has limits of its own.
const MAX_UNPACKED_VALUES = 10_000;
const MAX_UNPACKED_LEVELS = 16;

/**
 * Reads arguments as a model or host meant them, going by the JSON Schema that it was shown. Only a value that the
 * schema forbids is changed, and only if it has one reading. The result is validated like any other input.
 */
export const coerce = (value: unknown, schema: unknown): unknown => new Coercion(schema).value(value, schema);

/**
 * The same for arguments that go on to an API, where a null, an empty text or a list of one may mean something that the
 * schema does not say. So nothing is left out or unwrapped. `written` gains the long numbers of JSON inside a text.
 */
export const coerceTypes = (value: unknown, schema: unknown, written: LongNumbers): unknown =>
  new Coercion(schema, written).value(value, schema);

class Coercion {
  readonly #root: unknown;
  readonly #written?: LongNumbers;
  readonly #keepsAll: boolean;
  #unpacked = 0;

  constructor(root: unknown, written?: LongNumbers) {
    this.#root = root;
    this.#written = written;
    this.#keepsAll = written !== undefined;
  }

  value(given: unknown, schema: unknown, isItem = false): unknown {
    const branches = alternativesOf(schema, this.#root);
    const isTaken = (reading: unknown) => branches.some((branch) => takes(branch, reading));
    const readings = isTaken(given) ? [given] : this.#readings(given).filter(isTaken);
    if (readings.length > 1) return given;
    // Among items, [1, 2] could be one list or two.
    const [value = !isItem && isOneItem(given) && isTaken([]) ? [given] : given] = readings;

    const fitting = branches.filter((branch) => takes(branch, value) && !isRuledOut(branch, value));
    if (typeof value === 'string') return spelledAsListed(value, fitting);
    const [only, ...others] = fitting;
    if (!only || others.length > 0) return value;
    if (isRecord(value)) return this.#object(value, only);
    if (!Array.isArray(value)) return value;
    return value.map((item, place) => this.value(item, only.prefixItems?.[place] ?? only.items, true));
  }

  /** What a value of the wrong type could stand for. */
  #readings(given: unknown): unknown[] {
    if (typeof given === 'string') return this.#readingsOfText(given.trim());
    if (given === 0 || given === 1) return [String(given), given === 1];
    // A fraction is left alone, because 1.10 has already become 1.1.
    if (Number.isSafeInteger(given) || typeof given === 'boolean') return [String(given)];
    return Array.isArray(given) && given.length === 1 && given[0] !== null && !this.#keepsAll ? given : [];
  }

  #readingsOfText(text: string): unknown[] {
    if (/^(true|yes)$/i.test(text)) return [true];
    if (/^(false|no)$/i.test(text)) return [false];
    if (text === '0' || text === '1') return [Number(text), text === '1'];
    if (/^[+-]?\d+$/.test(text)) return Number.isSafeInteger(Number(text)) ? [Number(text)] : [];
    if (isLongDecimal(text) && isMeasure(text)) return [Number(text)];
    const parsed = parseJson(text);
    if (parsed === undefined) return [];
    const json = parseWithLongDecimals(text) ?? parsed;
    if (typeof json === 'string' || !this.#isWithinLimits(json, 0)) return [];
    // The text "null" must not clear a field of the API.
    if (json === null && this.#keepsAll) return [];
    for (const found of longNumbersIn(text)) this.#written?.add(found);
    return [json];
  }

  #isWithinLimits(json: unknown, level: number): boolean {
    if (++this.#unpacked > MAX_UNPACKED_VALUES || level > MAX_UNPACKED_LEVELS) return false;
    return (
      typeof json !== 'object' || Object.values(json ?? {}).every((entry) => this.#isWithinLimits(entry, level + 1))
    );
  }

  #object(value: Record<string, unknown>, schema: JsonSchema): Record<string, unknown> {
    const properties = new Map(Object.entries(schema.properties ?? {}));
    const intended = intendedNames(Object.keys(value), schema);
    const entries = Object.entries(value).flatMap(([given, entry]) => {
      const name = intended.get(given) ?? given;
      const property = properties.get(name) ?? (schema.patternProperties ? true : schema.additionalProperties);
      const mayGo = !this.#keepsAll && !schema.required?.includes(name);
      if (mayGo && meansNothing(entry, alternativesOf(property, this.#root))) return [];
      const coerced = this.value(entry, property);
      return [[name, isMirrored(property) && !mirrorsAlike(entry, coerced) ? entry : coerced]];
    });
    return Object.fromEntries(entries);
  }
}

/** Ignores case, and what stands between words. A sign stays: "-date" and "date" sort differently. */
export const fold = (name: string) =>
  name
    .trim()
    .toLowerCase()
    .replace(/(?<=\p{L})[\s_-]+(?=[\p{L}\p{N}])/gu, '');

/** A gateway may have judged the call by such an argument's header, so the tool must get what the header said. */
const isMirrored = (schema: unknown) => JSON.stringify(schema ?? {}).includes('"x-mcp-header"');

function mirrorsAlike(given: unknown, coerced: unknown): boolean {
  if (typeof given === 'object' || typeof coerced === 'object') return isRecord(given) && isRecord(coerced);
  return String(given) === String(coerced);
}

/** Such as `draft_id` for `draftId`, where one given name and one known name are alike, and no other is. */
function intendedNames(given: string[], schema: JsonSchema): Map<string, string> {
  const { properties = {} } = schema;
  if (!namesAll(schema) || given.every((name) => Object.hasOwn(properties, name))) return new Map();
  const known = Map.groupBy(Object.keys(properties), fold);
  const pairs = [...Map.groupBy(given, fold)].flatMap(([folded, [name, ...siblings]]) => {
    const [match, ...rivals] = known.get(folded) ?? [];
    const isClear = siblings.length === 0 && rivals.length === 0;
    return name && match && isClear && !isMirrored(properties[match]) ? [[name, match] as const] : [];
  });
  return new Map(pairs);
}

/** How models fill in an optional argument that they have no value for. */
function meansNothing(value: unknown, branches: JsonSchema[]): boolean {
  if (value !== null && !isBlank(value)) return false;
  // A field that may be null can tell null from absent.
  if (value === 'null' && branches.some((branch) => takes(branch, null))) return false;
  const isTooShort = ({ minLength, pattern = '', format = '' }: JsonSchema) =>
    value === '' && (minLength || needsText(pattern) || /^(date|date-time|time|duration|email|uri|uuid)$/.test(format));
  return !branches.some((branch) => takes(branch, value) && (listed(branch)?.includes(value) ?? !isTooShort(branch)));
}

function needsText(pattern: string): boolean {
  try {
    return !new RegExp(pattern).test('');
  } catch {
    // It needs a flag, which JSON Schema does not carry. The validator will decide.
    return false;
  }
}

/** "a, b" could be one item or two, and "[a" is a list gone wrong. */
const isOneItem = (value: unknown) => value !== null && !(typeof value === 'string' && /^\s*(\[|$)|[,\n]/.test(value));

function spelledAsListed(value: string, branches: JsonSchema[]): string {
  if (branches.some((branch) => listed(branch)?.includes(value) ?? true)) return value;
  const folded = fold(value);
  const matches = branches.flatMap(listed).filter((word) => typeof word === 'string' && fold(word) === folded);
  return matches.length === 1 ? String(matches[0]) : value;
}
