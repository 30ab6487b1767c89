import type { StandardSchemaV1 } from '@modelcontextprotocol/server';
import { isRecord, valueAt } from '../base/json.ts';
import { alternativesOf, takes } from './json-schema.ts';
import type { JsonSchema } from './schema.ts';

// Some models fill in every argument, and put these where they have no value.

export const isPlaceholder = (value: unknown): boolean =>
  typeof value === 'string' && /^(null|undefined|none|nil|n\/a|""|'')?$/i.test(value.trim());

/** Those of them that no field is likely to mean. */
export const isBlank = (value: unknown): boolean =>
  typeof value === 'string' && /^(null|undefined)?$/.test(value.trim());

export const pathOf = ({ path = [] }: StandardSchemaV1.Issue): string[] =>
  path.map((part) => String(typeof part === 'object' ? part.key : part));

/** Without null for optional arguments that are not listed as taking it. `z.coerce` would make 0 or 1970 of it. */
export function withoutStrayNulls(given: unknown, schema: JsonSchema): unknown {
  if (!isRecord(given) || !Object.values(given).includes(null)) return given;
  const isStray = (name: string) =>
    !schema.required?.includes(name) &&
    !alternativesOf(schema.properties?.[name], schema).some((branch) => takes(branch, null));
  return Object.fromEntries(Object.entries(given).filter(([name, value]) => value !== null || !isStray(name)));
}

/**
 * Without the empty or "null" fields that the schema refused, if those were all that it refused. Its JSON Schema
 * cannot tell this for a refinement or a handle. If such a field is required, the result fails again.
 */
export function withoutRefusedPlaceholders(
  json: object,
  issues: readonly StandardSchemaV1.Issue[],
): object | undefined {
  const copy = structuredClone(json);
  for (const path of new Map(issues.map(pathOf).map((path) => [path.join('.'), path])).values()) {
    const name = path.pop() ?? '';
    const parent = valueAt(copy, path);
    if (!isRecord(parent) || !isBlank(parent[name])) return undefined;
    delete parent[name];
  }
  return copy;
}
