import { isRecord, type LongNumbers } from '../base/json.ts';
import { InvalidArguments, quote } from '../base/refusal.ts';
import { type Arguments, nameList, readArguments, readAsGiven } from './arguments.ts';
import { fold } from './coerce.ts';
import { fieldNames } from './field-names.ts';
import { namesAll } from './json-schema.ts';
import type { CompiledSchema } from './schema.ts';

/** n8n adds these to a call. The last two could well be a model's own, so they count only beside one of the first. */
const MARKS_OF_N8N = ['toolCallId', 'sessionId', 'chatInput'];
const ADDED_BY_N8N = [...MARKS_OF_N8N, 'action', 'tool'];

/** Refuses any argument that the schema would drop. Without it the change is another one, such as a whole refund in place of a part. */
export function readChangeArguments(schema: CompiledSchema, given: unknown, written?: LongNumbers): Arguments {
  if (schema.isAsGiven && !namesAll(schema.json) && isRecord(given)) return readOpenArguments(schema, given, written);
  const args = (schema.isAsGiven ? readAsGiven : readArguments)(schema, given, written);
  if (args.refusal || args.ignored.length === 0) return args;
  const added = args.ignored.some((name) => MARKS_OF_N8N.includes(name))
    ? ADDED_BY_N8N.filter((name) => args.ignored.includes(name))
    : [];
  const unknown = args.ignored.filter((name) => !added.includes(name));
  if (unknown.length > 0) return refusing(schema, args, unknown);
  // n8n's fields differ in each resend, so they are left out of what identifies the call.
  return { ...args, json: without(args.json, added) };
}

/** Names that the schema does not list go on to the API. A host's own fields do not, and a misspelling of a listed name is refused. */
function readOpenArguments(schema: CompiledSchema, given: Record<string, unknown>, written?: LongNumbers): Arguments {
  const { properties = {} } = schema.json;
  const unlisted = Object.keys(given).filter((name) => !Object.hasOwn(properties, name));
  // An API may well have a sessionId of its own.
  const isFromN8n = unlisted.includes('toolCallId') || unlisted.includes('chatInput');
  const added = isFromN8n ? ADDED_BY_N8N.filter((name) => unlisted.includes(name)) : [];
  const args = readAsGiven(schema, without(given, added), written);
  if (args.refusal) return args;
  if (args.ignored.length > 0) return refusing(schema, args, args.ignored);

  const absent = Object.keys(properties).filter((name) => !Object.hasOwn(given, name));
  const meant = new Map(absent.map((name) => [fold(name), name]));
  const slip = unlisted.find((name) => meant.has(fold(name)) && meant.get(fold(name)) !== inPascalCase(name));
  if (slip) return refusing(schema, args, [slip], `${quote(slip, 40)} is spelled ${meant.get(fold(slip))} here.`);
  return { ...args, ignored: added, unlisted: unlisted.filter((name) => !added.includes(name)) };
}

/** An API that lists `Name` takes `name` too, as a rule, and its own examples use both. */
const inPascalCase = (name: string) => name.replace(/^[a-z](?=[^-]*$)/, (first) => first.toUpperCase());

const without = (args: Record<string, unknown>, names: string[]) =>
  Object.fromEntries(Object.entries(args).filter(([name]) => !names.includes(name)));

const noSuch = (names: string[]) => `This tool has no such arguments: ${nameList(names)}.`;

function refusing(schema: CompiledSchema, args: Arguments, names: string[], cause = noSuch(names)): Arguments {
  const explanation = `${cause} Nothing was changed. Check the names against its schema, and try again.`;
  const paths = names.map((name) => name.split('.'));
  return { ...args, value: undefined, refusal: new InvalidArguments(explanation, fieldNames(schema.json, paths)) };
}
