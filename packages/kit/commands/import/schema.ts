import { looksSecret } from '../secret-names.ts';
import { literal, property, prose } from './code.ts';
import { branchesOf, flatten, isNullable, propertiesIn, typesOf, valuesOf } from './flatten.ts';
import { list, type Node, type OpenApi, record, text } from './openapi.ts';

/** How much of a schema is spelled out. What is left out is passed on unchecked, for the API to judge. */
export interface Detail {
  /** Levels of objects. */
  depth: number;
  /** Characters in a description. */
  words: number;
  /** Values in an enum. */
  values: number;
}

/** A zod schema as code, and a value that it takes. */
export interface Zod {
  code: string;
  /** About how long its JSON Schema is, and never less. */
  size: number;
  sample: unknown;
}

export interface Field {
  name: string;
  schema: Node;
  isRequired: boolean;
  /** Said however little room there is. */
  note?: string;
  /** Sent if the caller gives none. */
  fallback?: string | number | boolean;
}

/** Characters for a tool's description and input. The rest of a listing's 1,000 tokens is the same in every tool. */
export const ROOM = 2750;

const ANY: Zod = { code: 'anyJson', size: 330, sample: 'a' };
const ANY_OBJECT: Zod = { code: 'z.looseObject({})', size: 62, sample: {} };
const INT64: Zod = { code: 'int64', size: 76, sample: 1 };
/** Its code is never needed, and could be longer than memory. */
const TOO_LARGE: Zod = { code: '', size: ROOM + 1, sample: {} };
const FORMATS = ['date', 'date-time', 'time', 'duration', 'email', 'uuid'];
/** The catalog test allows six levels, and `anyJson` takes one. */
const MAX_LEVEL = 5;

/** By a part of the document, and then by how it is spelled out. Many operations share a few large schemas. */
const made = new WeakMap<object, Map<string, Zod>>();

function remembered(part: object, detail: Detail, level: number, make: () => Zod): Zod {
  const known = made.get(part) ?? new Map<string, Zod>();
  made.set(part, known);
  const key = [detail.depth, detail.words, detail.values, level].join();
  const zod = known.get(key) ?? make();
  known.set(key, zod);
  return zod;
}

/** Patterns are left out, since other dialects misread them. */
function zodFor(document: OpenApi, value: unknown, detail: Detail, level = 1): Zod {
  const schema = flatten(document, value);
  const zod = Array.isArray(schema.anyOf)
    ? remembered(schema.anyOf, detail, level, () => ofTypes(document, schema, detail, level))
    : ofTypes(document, schema, detail, level);
  return isNullable(schema) && zod !== ANY ? extend(zod, '.nullable()', 30) : zod;
}

function ofTypes(document: OpenApi, schema: Node, detail: Detail, level: number): Zod {
  const options = branchesOf(schema).flatMap((branch) => {
    const types = typesOf(branch).filter((type) => type !== 'null');
    return types.length === 0 ? ANY : types.map((type) => ofType(document, branch, type, detail, level));
  });
  return union(options);
}

/** A property or an argument, with its description. A default is only described, or an update would send it. */
export function fieldFor(document: OpenApi, field: Field, detail: Detail, level = 1): Zod {
  const { isRequired, note, fallback } = field;
  const schema = flatten(document, field.schema);
  const usual = JSON.stringify(schema.default ?? '');
  const notes = [
    note,
    prose(text(schema.description), detail.words / level),
    prose(list(schema.meanings).join(', '), (2 * detail.words) / level),
    detail.words > 0 && fallback === undefined && usual !== '""' && usual.length < 40 && `Default: ${usual}.`,
  ];
  const description = notes
    .filter(Boolean)
    .join(' ')
    .replace(/(?<=[\p{L}\p{N}]) (?=Default: )/u, '. ');
  let zod = zodFor(document, schema, detail, level);
  if (fallback !== undefined)
    zod = extend(zod, `.default(${typeof fallback === 'string' ? literal(fallback) : fallback})`, usual.length + 12);
  else if (!isRequired) zod = extend(zod, '.optional()', 0);
  return description ? extend(zod, `.describe(${literal(description)})`, JSON.stringify(description).length + 15) : zod;
}

export type Made = { name: string; isRequired: boolean; zod: Zod };

export const sizeOf = ({ name, isRequired, zod }: Made): number =>
  zod.size + (JSON.stringify(name).length + 2) * (isRequired ? 2 : 1);

/** `more` is code for further entries. */
export function objectOf(fields: Made[], maker: 'object' | 'looseObject', more: string[] = []): Zod {
  const size = fields.reduce((sum, field) => sum + sizeOf(field), 75);
  if (size > ROOM) return { ...TOO_LARGE, size };
  const entries = [...fields.map(({ name, zod }) => property(name, zod.code)), ...more];
  return {
    code: `z.${maker}({${entries.length > 1 ? '\n' : ''}${entries.join(', ')}})`,
    size,
    sample: Object.fromEntries(fields.flatMap(({ name, isRequired, zod }) => (isRequired ? [[name, zod.sample]] : []))),
  };
}

const extend = (zod: Zod, code: string, size: number): Zod => ({
  ...zod,
  code: zod.code + code,
  size: zod.size + size,
});

function union(options: Zod[]): Zod {
  if (options.includes(ANY)) return ANY;
  // Beside a text, digits could be meant as one, so they must not be made a number.
  const hasText = options.some(({ code }) => code.startsWith('z.string'));
  const exact = options.map((option) => (option === INT64 && hasText ? { ...option, code: 'z.int()' } : option));
  const [first = ANY, ...others] = new Map(exact.map((option) => [option.code, option])).values();
  const size = others.reduce((sum, other) => sum + other.size + 1, first.size + 12);
  if (others.length === 0) return first;
  if (size > ROOM) return TOO_LARGE;
  return { ...first, code: `z.union([${[first, ...others].map((option) => option.code).join(', ')}])`, size };
}

function ofType(document: OpenApi, schema: Node, type: string, detail: Detail, level: number): Zod {
  const listed = enumOf(schema, type, detail);
  if (listed) return listed;
  switch (type) {
    case 'string': {
      const format = FORMATS.find((known) => known === schema.format);
      const zod = bounded('z.string()', schema.minLength, schema.maxLength, (least = 1) =>
        'a'.repeat(Math.min(Math.max(least, 0), 1000)),
      );
      return format ? extend(zod, `.meta({ format: '${format}' })`, 22) : zod;
    }
    case 'integer':
    case 'number':
      if (type === 'integer' && /^u?int64$/.test(text(schema.format)) && !isSmallBound(schema.maximum)) return INT64;
      return bounded(
        type === 'integer' ? 'z.int()' : 'z.number()',
        schema.minimum,
        schema.maximum,
        (least, most = 1) => least ?? Math.min(most, 1),
      );
    case 'boolean':
      return { code: 'z.boolean()', size: 18, sample: true };
    case 'array': {
      if (level >= MAX_LEVEL) return ANY;
      const item = schema.prefixItems ? ANY : zodFor(document, schema.items, detail, level + 1);
      const zod = bounded(`z.array(${item.code})`, schema.minItems, schema.maxItems, (least = 1) =>
        Array(Math.min(Math.max(least, 0), 100)).fill(item.sample),
      );
      return extend(zod, '', item.size + 9);
    }
    case 'object':
      return detail.depth > 0 && level < MAX_LEVEL && schema.properties
        ? remembered(record(schema.properties), detail, level, () =>
            nestedObject(document, schema, { ...detail, depth: detail.depth - 1 }, level + 1),
          )
        : ANY_OBJECT;
    default:
      return ANY;
  }
}

function enumOf(schema: Node, type: string, detail: Detail): Zod | undefined {
  // YAML makes numbers of a text's unquoted values.
  const given = valuesOf(schema)
    .filter((value) => value !== null)
    .map((value) => (type === 'string' ? text(value) || value : value));
  const values = [...new Set(given)];
  if (values.length === 0 || values.length > detail.values) return undefined;
  const size = JSON.stringify(values).length + 26;
  if (type === 'string' && values.every((value) => typeof value === 'string'))
    return { code: `z.enum([${values.map(literal).join(', ')}])`, size, sample: values[0] };
  if ((type === 'integer' || type === 'number') && values.every(Number.isSafeInteger))
    return { code: `z.literal([${values.join(', ')}])`, size: size + 25, sample: values[0] };
  return undefined;
}

/** The largest value of a machine's integer tells a model nothing. */
const isSmallBound = (bound: unknown) => /^-?\d{1,9}$/.test(text(bound));

function bounded(code: string, min: unknown, max: unknown, sample: (least?: number, most?: number) => unknown): Zod {
  const [least, most] = [min, max].map((bound) => (isSmallBound(bound) ? Number(bound) : undefined));
  const limits = [least !== undefined && `.min(${least})`, most !== undefined && `.max(${most})`]
    .filter(Boolean)
    .join('');
  return { code: code + limits, size: 18 + 2 * limits.length, sample: sample(least, most) };
}

/** Always open, so that no branch of a union, and no subtype, loses a field. */
function nestedObject(document: OpenApi, schema: Node, detail: Detail, level: number): Zod {
  const refers = (name: string) => /^id$/i.test(name) || list(schema.required).includes(name);
  const fields: Made[] = [];
  let size = 0;
  for (const field of propertiesIn(document, schema)) {
    const { name, isRequired, isReadOnly } = field;
    // zod would find a name such as `constructor` on every object.
    if (looksSecret(name) || name in Object.prototype || (isReadOnly && !refers(name))) continue;
    const zod = fieldFor(document, field, detail, level);
    size += sizeOf({ name, isRequired, zod });
    if (size > ROOM) return TOO_LARGE;
    fields.push({ name, isRequired, zod });
  }
  return fields.length === 0 ? ANY_OBJECT : objectOf(fields, 'looseObject');
}
