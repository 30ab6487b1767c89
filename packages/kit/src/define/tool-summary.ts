import type { Access } from '../auth/principal.ts';
import { listed } from '../schema/json-schema.ts';
import type { JsonSchema } from '../schema/schema.ts';
import type { Catalog, Definition } from './catalog.ts';

// A tool as people read about it, on the landing page and in docs/tools.md.

export interface Field {
  name: string;
  type: string;
  required: boolean;
  /** Its description, bounds and default. */
  notes: string;
}

export interface ToolSummary {
  name: string;
  description: string;
  access: Access;
  /** Who may call it, such as "Public". */
  audience: string;
  /** What its scope allows, in the words of the consent page. */
  scopeMeaning?: string;
  /** Such as "Asks first". */
  traits: string[];
  /** Undefined for a tool made with `withSdk`, whose schema only the SDK sees. */
  arguments?: Field[];
  result?: Field[];
}

export function summarizeTool(tool: Definition, catalog: Catalog, authRequired = false): ToolSummary {
  const { name, description, changes, destructive } = tool;
  const defined = 'phases' in tool ? tool : undefined;
  const access = tool.access === 'public' && authRequired ? 'signed-in' : tool.access;
  const traits = {
    'Only reads': !changes,
    'Asks first': destructive,
    'Runs as a task': defined?.task,
    'Has a view': defined?.phases._meta?.['ui/resourceUri'],
    'Found by search': catalog.isSearched(tool),
  };
  return {
    name,
    description,
    access,
    scopeMeaning: catalog.scopes[access],
    audience: access === 'public' ? 'Public' : access === 'signed-in' ? 'Needs sign-in' : `Needs ${access}`,
    traits: Object.entries(traits).flatMap(([trait, holds]) => (holds ? trait : [])),
    arguments: defined && fieldsOf(defined.input.json),
    result: defined?.output && fieldsOf(defined.output.json),
  };
}

/** The fields of an object. Of a union of objects, those of every branch, required only if each branch needs them. */
function fieldsOf(schema: JsonSchema): Field[] {
  const branches = (schema.anyOf ?? schema.oneOf ?? []).map(fieldsOf);
  const own = Object.entries(schema.properties ?? {}).map(([name, field]) => ({
    name,
    type: typeOf(field),
    required: schema.required?.includes(name) ?? false,
    notes: typeof field === 'object' ? notesOn(field) : '',
  }));
  const alternatives = [...Map.groupBy(branches.flat(), ({ name }) => name)].map(([name, fields]) => ({
    name,
    type: [...new Set(fields.map(({ type }) => type))].join(' or '),
    required: fields.filter(({ required }) => required).length === branches.length,
    notes: fields.find(({ notes }) => notes)?.notes ?? '',
  }));
  return [...own, ...alternatives.filter(({ name }) => !schema.properties?.[name])];
}

function typeOf(schema: JsonSchema | boolean | undefined): string {
  if (typeof schema !== 'object') return 'any';
  const values = listed(schema);
  if (values) return values.map((value) => JSON.stringify(value)).join(' or ');
  const branches = schema.anyOf ?? schema.oneOf;
  if (branches) return branches.map(typeOf).join(' or ');
  if (schema.type === 'array' && !Array.isArray(schema.items)) return `list of ${typeOf(schema.items)}`;
  const names = Object.keys(schema.properties ?? {});
  return names.length > 0 ? `{ ${names.join(', ')} }` : [schema.type ?? 'any'].flat().join(' or ');
}

function notesOn(field: JsonSchema): string {
  return [
    field.description?.trim().replace(/[\p{L}\p{N}]$/u, '$&.'),
    range(field.minimum, field.maximum, ''),
    range(field.minLength, field.maxLength, ' characters'),
    range(field.minItems, field.maxItems, ' items'),
    'default' in field && `Default: ${JSON.stringify(field.default)}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

function range(least: number | undefined, most: number | undefined, unit: string): string | undefined {
  if (most !== undefined) return least === undefined ? `At most ${most}${unit}.` : `From ${least} to ${most}${unit}.`;
  if (least === undefined) return undefined;
  return least === 1 && unit ? 'Not empty.' : `At least ${least}${unit}.`;
}
