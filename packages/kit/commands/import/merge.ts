import { isRecord } from '../../src/base/json.ts';
import { list, type Node, type OpenApi, record, text } from './openapi.ts';

/** A schema with its references followed and its `allOf` merged. A value must also fit one schema of each choice. */
export interface Merged {
  own: Node;
  choices: Set<unknown>[];
}

/** Beyond this many references and compositions in a row, a schema is taken to allow anything. */
export const MAX_DEPTH = 100;
const ANYTHING: Merged = { own: {}, choices: [] };

/** Works out one result for each node of a document, and keeps it. A node that leads back to itself gets `meanwhile`. */
export function memoized<Result>(known: WeakMap<object, Result>, node: object, meanwhile: Result, make: () => Result) {
  if (!known.has(node)) {
    known.set(node, meanwhile);
    try {
      known.set(node, make());
    } catch (failure) {
      known.delete(node);
      throw failure;
    }
  }
  return known.get(node) as Result;
}

const merged = new WeakMap<object, Merged>();

export function merge(document: OpenApi, node: unknown, depth = 0): Merged {
  if (!isRecord(node) || depth > MAX_DEPTH) return ANYTHING;
  return memoized(merged, node, ANYTHING, () => {
    const { $ref, allOf, oneOf, anyOf, discriminator, ...stated } = node;
    const parents = [...(typeof $ref === 'string' ? [document.target($ref)] : []), ...list(allOf)];
    const parts = parents.map((parent) => merge(document, parent, depth + 1));
    const own = intersection([...parts.map((part) => part.own), stated]);
    // A subtype has made its base's choice. Going through the others again would take exponential time.
    const inherited = parts.flatMap((part) => part.choices).filter((choice) => !choice.has(node));
    const alternatives = list(oneOf ?? anyOf).map((branch) => referredBy(document, branch));
    const subtypes = discriminator && alternatives.length === 0 ? subtypesOf(document, node) : [];
    const choice = subtypes.length > 0 ? [own, ...subtypes] : alternatives;
    return { own, choices: [...new Set(inherited), ...(choice.length > 0 ? [new Set(choice)] : [])] };
  });
}

function referredBy(document: OpenApi, branch: unknown): unknown {
  const { $ref, ...own } = record(branch);
  return typeof $ref === 'string' && Object.keys(own).length === 0 ? document.target($ref) : branch;
}

const heirs = new WeakMap<OpenApi, Map<unknown, [unknown, unknown][]>>();

/** Those that its discriminator names, and those that extend it. */
function subtypesOf(document: OpenApi, base: Node): unknown[] {
  const named = record(record(document.root.components).schemas);
  const byBase = memoized(heirs, document, new Map(), () => {
    const pairs = Object.values(named).flatMap((heir) =>
      list(record(heir).allOf).map((part): [unknown, unknown] => [document.find(text(record(part).$ref)), heir]),
    );
    return Map.groupBy(pairs, ([parent]) => parent);
  });
  const mapped = Object.values(record(record(base.discriminator).mapping)).map(
    (name) => document.find(text(name)) ?? named[text(name)],
  );
  const extending = byBase.get(base)?.map(([, heir]: unknown[]) => heir) ?? [];
  return [...mapped, ...extending].filter((subtype) => isRecord(subtype) && subtype !== base);
}

/** Allows whatever fits all of them. Where they differ, the last one is taken, and the API judges the rest. */
export function intersection(schemas: Node[]): Node {
  const hasProperties = schemas.some(({ properties }) => properties);
  return {
    ...Object.fromEntries(schemas.flatMap((schema) => Object.entries(schema))),
    required: [...new Set(schemas.flatMap(({ required }) => list(required)))],
    ...(hasProperties && { properties: propertiesOf(schemas, 'allOf') }),
  };
}

export function propertiesOf(objects: Node[], keyword: 'allOf' | 'anyOf'): Node {
  const byName = Map.groupBy(
    objects.flatMap(({ properties }) => Object.entries(record(properties))),
    ([name]) => name,
  );
  return Object.fromEntries(
    [...byName].map(([name, entries]) => {
      const schemas = [...new Set(entries.map(([, schema]) => schema))];
      const { description } = record(schemas[0]);
      return [
        name,
        schemas.length === 1 ? schemas[0] : { ...(text(description) && { description }), [keyword]: schemas },
      ];
    }),
  );
}
