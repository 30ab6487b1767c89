import type { StandardSchemaV1 } from '@modelcontextprotocol/server';
import { isLongDecimal } from '../base/decimals.ts';
import { isRecord, type LongNumbers, valueAt } from '../base/json.ts';
import { InvalidArguments, quote, type Refusal } from '../base/refusal.ts';
import { collectHandles } from '../storage/handle-ids.ts';
import type { Handle } from '../storage/handles.ts';
import { SetAside } from './as-given.ts';
import { coerce, coerceTypes } from './coerce.ts';
import { fieldNames } from './field-names.ts';
import { alternativesOf, isRuledOut, namesAll, takes } from './json-schema.ts';
import { pathOf, withoutRefusedPlaceholders, withoutStrayNulls } from './placeholders.ts';
import type { CompiledSchema } from './schema.ts';

export interface Arguments {
  /** As the schema gives them. */
  value: unknown;
  /** As the schema took them: JSON that can be stored, and parsed again. */
  json: Record<string, unknown>;
  handles: Handle[];
  /** Names, at any depth, that the schema does not know and has dropped. */
  ignored: string[];
  /** Arguments that go on to an API with another type or spelling than they came with. */
  converted?: string[];
  /** Arguments that go on to an API though the schema does not list them. */
  unlisted?: string[];
  /** Set if they do not fit the schema, in which case there is no `value`. */
  refusal?: Refusal;
}

const MAX_ISSUES = 5;

/** Parses a caller's arguments, or refuses them with the cause. */
export function parseArguments(schema: CompiledSchema, given?: unknown): Arguments {
  const args = readArguments(schema, given);
  if (args.refusal) throw args.refusal;
  return args;
}

/** The same, but it does not throw: arguments that a deploy has made invalid may still have a receipt. */
export function readArguments(schema: CompiledSchema, given: unknown = {}, written?: LongNumbers): Arguments {
  const asGiven = validate(schema, withoutStrayNulls(given, schema.json), written);
  if (!asGiven.issues && asGiven.ignored.length === 0) return asGiven;
  const { issues, ...asMeant } = validate(schema, coerce(given, schema.json), written);
  if (!issues) return asMeant;
  const trimmed = withoutRefusedPlaceholders(asMeant.json, issues);
  const asTrimmed = trimmed && validate(schema, trimmed, written);
  return asTrimmed && !asTrimmed.issues ? asTrimmed : refused(schema, asMeant, issues);
}

/** For a change whose input is `asGiven`. No null or blank is taken for a placeholder, since it may clear a field. */
export function readAsGiven(schema: CompiledSchema, given: unknown = {}, sent?: LongNumbers): Arguments {
  const written = new Set(sent);
  const asGiven = validate(schema, given, written);
  if (!asGiven.issues && asGiven.ignored.length === 0) return asGiven;
  const { issues, ...asMeant } = validate(schema, coerceTypes(given, schema.json, written), written);
  if (issues) return refused(schema, asMeant, issues);
  const isSame = (name: string) => JSON.stringify(asMeant.json[name]) === JSON.stringify(asGiven.json[name]);
  return { ...asMeant, converted: Object.keys(asMeant.json).filter((name) => !isSame(name)) };
}

function refused(schema: CompiledSchema, asMeant: Arguments, issues: readonly StandardSchemaV1.Issue[]): Arguments {
  const causes = issues.slice(0, MAX_ISSUES).map((issue) => describe(issue, asMeant.json));
  if (issues.length > MAX_ISSUES) causes.push(`and ${issues.length - MAX_ISSUES} more`);
  const unknown = droppedNames(asMeant.json, undefined, schema.json, schema.json);
  if (unknown.length > 0) causes.push(`not known: ${nameList(unknown)}`);
  const explanation = `${causes.join('; ').replace(/\.$/, '')}. Nothing was changed. Correct this and try again.`;
  const fields = fieldNames(schema.json, [...issues.map(pathOf), ...unknown.map((name) => name.split('.'))]);
  return { ...asMeant, refusal: new InvalidArguments(explanation, fields) };
}

export const nameList = (names: string[]): string =>
  names
    .slice(0, MAX_ISSUES)
    .map((name) => quote(name, 40))
    .join(', ');

type Validated = Arguments & { issues?: readonly StandardSchemaV1.Issue[] };

function validate(schema: CompiledSchema, json: unknown, written: LongNumbers = new Set()): Validated {
  const aside = schema.isAsGiven ? new SetAside(json, schema.json, written) : undefined;
  const [result, handles] = collectHandles(() => schema.validate(aside ? aside.rest : json));
  const unfit = (issues: Validated['issues']) => ({
    value: undefined,
    json: isRecord(json) ? json : {},
    handles,
    ignored: [],
    issues,
  });
  if (result.issues) return unfit(result.issues);
  if (!isRecord(json)) return unfit([{ message: 'The arguments must be an object' }]);
  if (aside?.longDecimals.length)
    return unfit(aside.longDecimals.map((path) => ({ path, message: 'cannot be sent whole' })));
  const value = aside ? aside.putBack(result.value) : result.value;
  return { value, json, handles, ignored: droppedNames(json, value, schema.json, schema.json) };
}

function droppedNames(given: unknown, parsed: unknown, schema: unknown, root: unknown): string[] {
  if (typeof given !== 'object' || given === null || !isRecord(schema)) return [];
  const branches = alternativesOf(schema, root);
  const kept: Record<string, unknown> = Object(parsed);
  if (Array.isArray(given)) {
    const at = (place: number) => ({
      anyOf: branches.flatMap(({ prefixItems, items }) => prefixItems?.[place] ?? items ?? []),
    });
    return [...new Set(given.flatMap((item, place) => droppedNames(item, kept[place], at(place), root)))];
  }
  const objects = branches.filter((branch) => takes(branch, given));
  // A union gives what its first fitting branch does, and so drops the fields of the others.
  const fitting = objects.filter(
    (branch) => !isRuledOut(branch, given) && (branch.required ?? []).every((name) => name in given),
  );
  const candidates = parsed === undefined || fitting.length === 0 ? objects : fitting;
  return Object.entries(given).flatMap(([name, entry]) => {
    const isKept = Object.hasOwn(kept, name);
    // zod drops this name even from an open object or a record.
    if (name === '__proto__' && !isKept && parsed !== undefined) return name;
    const deciding = isKept || candidates === objects ? candidates : candidates.slice(0, 1);
    const known = deciding.find(({ properties = {} }) => Object.hasOwn(properties, name));
    if (!known && !isKept && deciding.length > 0 && deciding.every(namesAll)) return name;
    const inner = known?.properties?.[name] ?? deciding[0]?.additionalProperties;
    return droppedNames(entry, kept[name], inner, root).map((part) => `${name}.${part}`);
  });
}

function describe(issue: StandardSchemaV1.Issue, json: unknown): string {
  const place = pathOf(issue).join('.');
  const cause = issue.message.replace(/^Invalid input: (expected \w+), received undefined$/, 'is required ($1)');
  const shown = /^[\w.]{0,80}$/.test(place) ? place : quote(place);
  return `${shown && `${shown}: `}${cause.slice(0, 300)}${aboutDigits(valueAt(json, pathOf(issue)))}`;
}

/** A long decimal is parsed as text, so the schema's own message would puzzle a caller who sent a number. */
function aboutDigits(given: unknown): string {
  if (!isLongDecimal(given)) return '';
  const nearest = Number.isFinite(Number(given)) ? `. If that is exact enough, send ${Number(given)}` : '';
  return ` (it has more digits than a number holds${nearest})`;
}
