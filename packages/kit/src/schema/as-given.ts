import * as z from 'zod';
import { isLongDecimal } from '../base/decimals.ts';
import { isLongInteger, isRecord, type LongNumbers, longNumber, valueAt } from '../base/json.ts';
import { alternativesOf, takes } from './json-schema.ts';
import type { JsonSchema, Schema } from './schema.ts';

const describing = new WeakSet<Schema>();

/**
 * The input of a tool that passes its arguments on to an API. The schema describes them, and the tool gets what the caller
 * gave: an optional argument may also be null, and an integer beyond 2^53 is a bigint. The schema is made on first use.
 */
export function asGiven<Input extends z.ZodObject>(make: () => Input): z.ZodLazy<Input> {
  const schema = z.lazy(make);
  describing.add(schema);
  return schema;
}

export const isAsGiven = (schema: Schema): boolean => describing.has(schema);

type Step = string | number;

/** Takes out of the arguments what zod would refuse or lose, and puts it back into what zod has made of the rest. */
export class SetAside {
  /** What is left to validate. */
  readonly rest: unknown;
  /** The paths of long decimals that would have to go on as numbers, which cannot hold them. */
  readonly longDecimals: Step[][] = [];
  readonly #root: JsonSchema;
  readonly #written: LongNumbers;
  readonly #taken: { path: Step[]; value: unknown }[] = [];

  constructor(given: unknown, schema: JsonSchema, written: LongNumbers) {
    this.#root = schema;
    this.#written = written;
    this.rest = this.#without(given, [schema], []);
  }

  putBack(parsed: unknown): unknown {
    for (const { path, value } of this.#taken) {
      const name = path.at(-1) ?? '';
      const parent = valueAt(parsed, path.slice(0, -1));
      if (typeof parent !== 'object' || parent === null) continue;
      const isPresent = Object.hasOwn(parent, name);
      // A default has taken the place of this null.
      if (value === null && isPresent) continue;
      // The schema has dropped this number's field.
      if (value !== null && !isPresent && name !== '__proto__') continue;
      Object.defineProperty(parent, name, { value, enumerable: true, writable: true, configurable: true });
    }
    return parsed;
  }

  #without(value: unknown, schemas: unknown[], path: Step[]): unknown {
    if (isLongInteger(value)) return this.#withoutLongInteger(value, this.#branchesOf(schemas), path);
    if (isLongDecimal(value) && this.#isMeantAsNumber(value, this.#branchesOf(schemas), path))
      this.longDecimals.push(path);
    if (typeof value !== 'object' || value === null) return value;
    const fitting = this.#branchesOf(schemas).filter((branch) => takes(branch, value));
    if (Array.isArray(value)) {
      const items = fitting.map((branch) => branch.items);
      return value.map((item, place) => this.#without(item, items, [...path, place]));
    }
    const entries = Object.entries(value).flatMap(([name, entry]) => {
      const inner = fitting.map((branch) => propertyOf(branch, name));
      const isStrayNull = entry === null && fitting.some((branch) => isOptional(branch, name));
      if (name !== '__proto__' && (!isStrayNull || this.#branchesOf(inner).some((branch) => takes(branch, null))))
        return [[name, this.#without(entry, inner, [...path, name])]];
      this.#taken.push({ path: [...path, name], value: entry });
      return [];
    });
    return Object.fromEntries(entries);
  }

  /** Where both a text and a number would do, it is what the caller wrote. */
  #isMeantAsNumber(digits: string, branches: JsonSchema[], path: Step[]): boolean {
    const isTaken = (sample: unknown) => branches.some((branch) => takes(branch, sample));
    const wasNumber = this.#written.has(longNumber(path.at(-1) ?? '', digits));
    return isTaken(0) && (wasNumber || !isTaken(''));
  }

  #withoutLongInteger(digits: string, branches: JsonSchema[], path: Step[]): unknown {
    if (!this.#isMeantAsNumber(digits, branches, path)) return digits;
    this.#taken.push({ path, value: BigInt(digits) });
    // The nearest number that zod takes, so that bounds still hold.
    return Math.sign(Number(digits)) * Number.MAX_SAFE_INTEGER;
  }

  /** What no schema describes may be anything. */
  #branchesOf(schemas: unknown[]): JsonSchema[] {
    return schemas.length === 0 ? [{}] : schemas.flatMap((schema) => alternativesOf(schema, this.#root));
  }
}

const isOptional = ({ properties = {}, required }: JsonSchema, name: string) =>
  Object.hasOwn(properties, name) && !required?.includes(name);

const propertyOf = ({ properties, additionalProperties }: JsonSchema, name: string) =>
  isRecord(properties) && Object.hasOwn(properties, name) ? properties[name] : additionalProperties;
