import { isRecord } from '../../src/base/json.ts';
import { typeOf } from '../../src/schema/json-schema.ts';
import { intersection, MAX_DEPTH, memoized, merge, propertiesOf } from './merge.ts';
import { isTrue, keyword, list, type Node, type OpenApi, record, text } from './openapi.ts';

const flattened = new WeakMap<object, Node>();
const SHAPING = ['allOf', 'oneOf', 'anyOf', 'discriminator', 'properties', 'required', 'type'];

/**
 * A schema with nothing left to look up, but in its properties and items. It allows no less than the document's does.
 * Alternatives that are all objects become one object, and those that are all constants one list of values.
 */
export function flatten(document: OpenApi, node: unknown, depth = 0): Node {
  if (!isRecord(node) || depth > MAX_DEPTH) return {};
  return memoized(flattened, node, {}, () => {
    const { $ref, ...beside } = node;
    // A reference that only adds words shares the work, and the properties, of what it names.
    const isPlain = typeof $ref === 'string' && !SHAPING.some((word) => word in beside);
    const flat = isPlain
      ? { ...flatten(document, document.target($ref), depth + 1), ...beside }
      : composed(document, node, depth);
    flattened.set(flat, flat);
    return flat;
  });
}

function composed(document: OpenApi, node: Node, depth: number): Node {
  const { own, choices } = merge(document, node, depth);
  return choices.reduce((schema, choice) => {
    const branches = [...choice].map((branch) => flatten(document, branch, depth + 1));
    return withChoice(schema, branches);
  }, own);
}

function withChoice(given: Node, choice: Node[]): Node {
  const alternatives = choice.flatMap((branch) => (branch.anyOf ? list(branch.anyOf).map(record) : [branch]));
  const branches = alternatives.filter((branch) => typesOf(branch).join() !== 'null');
  const schema = [...choice, ...alternatives].some(isNullable) ? { ...given, nullable: true } : given;
  const [first, ...others] = branches;
  if (!first) return schema;
  if (others.length === 0) return intersection([first, schema]);
  // A branch with no type may only say what an object requires, or may allow anything.
  const isOfObject = (branch: Node) =>
    isObject(branch) || (typesOf(branch).length === 0 && (isObject(schema) || list(branch.required).length > 0));
  if ([schema, ...branches].some(isObject) && branches.every(isOfObject))
    return intersection([unionOfObjects(branches), schema]);
  if (branches.every((branch) => valuesOf(branch).length > 0)) return { ...constants(branches), ...schema };
  return {
    description: first.description,
    ...schema,
    anyOf: branches.map((branch) => ({ type: schema.type, items: schema.items, ...branch })),
  };
}

/** The API is left to judge which properties go together. */
function unionOfObjects(branches: Node[]): Node {
  const required = list(branches[0]?.required).filter((name) =>
    branches.every((branch) => list(branch.required).includes(name)),
  );
  const isClosed = branches.every((branch) => branch.additionalProperties === false);
  return { type: 'object', properties: propertiesOf(branches, 'anyOf'), required, additionalProperties: !isClosed };
}

function constants(branches: Node[]): Node {
  const meanings = branches.flatMap((branch) => {
    const [value, ...others] = valuesOf(branch);
    return typeof value === 'number' && others.length === 0 && text(branch.title) ? `${value}: ${branch.title}` : [];
  });
  const type = [...new Set(branches.flatMap(typesOf))];
  return { type, enum: branches.flatMap(valuesOf), description: branches[0]?.description, meanings };
}

/** The types that a schema states, or else those that its other words imply. */
export function typesOf(schema: Node): string[] {
  const stated = [schema.type]
    .flat()
    .map((type) => (type === null ? 'null' : keyword(type)))
    .filter(Boolean);
  if (stated.length > 0) return stated;
  if (schema.properties || schema.additionalProperties) return ['object'];
  if (schema.items) return ['array'];
  return [...new Set(valuesOf(schema).map(typeOf))];
}

export const valuesOf = (schema: Node): unknown[] => ('const' in schema ? [schema.const] : list(schema.enum));

export const isNullable = (schema: Node): boolean =>
  isTrue(schema.nullable) ||
  isTrue(schema['x-nullable']) ||
  typesOf(schema).includes('null') ||
  valuesOf(schema).includes(null);

/** A schema's alternatives, or the schema itself if it has none. */
export const branchesOf = (schema: Node): Node[] => (schema.anyOf ? list(schema.anyOf).map(record) : [schema]);

export const isObject = (schema: Node): boolean =>
  !schema.anyOf &&
  typesOf(schema)
    .filter((type) => type !== 'null')
    .join() === 'object';

export interface Property {
  name: string;
  schema: Node;
  isRequired: boolean;
  /** The document says that only replies have it. A request may still need it, as the id of what it refers to. */
  isReadOnly: boolean;
}

/** No tool has room to list more, and many operations may share one schema with thousands. */
const MOST_OPTIONAL = 200;
const listed = new WeakMap<object, Property[]>();

/** The required ones, and the first of the others. */
export function propertiesIn(document: OpenApi, schema: Node): Property[] {
  return memoized(listed, record(schema.properties), [], () => {
    const required = new Set(list(schema.required));
    return Object.keys(record(schema.properties))
      .filter((name, place) => place < MOST_OPTIONAL || required.has(name))
      .map((name) => propertyOf(document, schema, name));
  });
}

export function propertyOf(document: OpenApi, schema: Node, name: string): Property {
  const flat = flatten(document, record(schema.properties)[name]);
  const isReadOnly = isTrue(flat.readOnly);
  return { name, schema: flat, isRequired: list(schema.required).includes(name) && !isReadOnly, isReadOnly };
}

/** Whether `propertiesIn` may have left some out. */
export const isLong = (properties: Property[]): boolean => properties.length >= MOST_OPTIONAL;
