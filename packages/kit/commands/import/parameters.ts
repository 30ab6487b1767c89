import { quote } from '../../src/base/refusal.ts';
import type { Argument } from './arguments.ts';
import { branchesOf, flatten, isLong, isObject, propertiesIn, typesOf, valuesOf } from './flatten.ts';
import {
  isTrue,
  keyword,
  list,
  type Node,
  type OpenApi,
  type Operation,
  record,
  text,
  Unsupported,
} from './openapi.ts';
import { spellingOf, styleOf } from './styles.ts';

/** The client sends these by itself. */
const OWN_HEADER = /^(authorization|content-(type|length)|host|user-agent|idempotency-key)$/i;
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;

/** An operation's parameters as arguments, and the headers that have only one value. */
export function parametersOf(document: OpenApi, operation: Operation) {
  const args: Argument[] = [];
  const headers: Record<string, string> = {};
  for (const declared of declaredIn(document, operation)) {
    const name = text(declared.name);
    const place = keyword(declared.in);
    if (place !== 'path' && place !== 'query' && place !== 'cookie' && (place !== 'header' || !HEADER_NAME.test(name)))
      throw new Unsupported(`its parameter ${quote(name)} is in ${quote(place)}`);
    const schema = schemaOf(document, declared);
    const argument = { name, sentAs: name, place, schema, isRequired: isTrue(declared.required) } as const;

    if (place === 'path') args.push({ ...argument, style: styleOf(declared, schema) });
    else if (place !== 'header') args.push(...inQuery(document, argument, declared, operation));
    else if (!OWN_HEADER.test(name)) {
      const fixed = fixedValueOf(argument);
      if (fixed) headers[name] = fixed;
      else if (!/^accept$/i.test(name)) args.push({ ...withDefault(argument), style: styleOf(declared, schema) });
    }
  }
  return { args, headers };
}

/** Those of the path first. An operation's own parameter replaces that of its path item. */
export function declaredIn(document: OpenApi, { node, path }: Operation): Node[] {
  const keyOf = ({ name, in: place }: Node) =>
    `${keyword(place)} ${keyword(place) === 'header' ? keyword(name) : text(name)}`;
  const declared = new Map(
    list(node.parameters)
      .map((value) => document.resolve(value))
      .map((found) => [keyOf(found), found]),
  );
  const inPath = [...new Set(path.match(/(?<=\{)[^{}]+(?=\})/g))].map((name) => ({
    ...declared.get(`path ${name}`),
    name,
    in: 'path',
    required: true,
  }));
  return [...inPath, ...[...declared.values()].filter((found) => keyword(found.in) !== 'path' && text(found.name))];
}

/** A parameter is never null. One with no type is text, unless it is sent as JSON. */
function schemaOf(document: OpenApi, declared: Node): Node {
  const [content] = Object.values(record(declared.content));
  const given = flatten(document, declared.schema ?? record(content).schema ?? { type: declared.type });
  const description = declared.description ?? given.description;
  if (content) return { ...given, description };
  const isKnown = (type: string) => /^(string|integer|number|boolean|array|object)$/.test(type);
  const plain = (branch: Node) => {
    const types = typesOf(branch).filter(isKnown);
    const values = valuesOf(branch).filter((value) => value !== null);
    const { const: _value, ...rest } = branch;
    return { ...rest, type: types.length > 0 ? types : 'string', enum: values, nullable: false, 'x-nullable': false };
  };
  if (!given.anyOf) return { ...plain(given), description };
  return { anyOf: branchesOf(given).map(plain), description, default: given.default };
}

function inQuery(document: OpenApi, argument: Argument, declared: Node, { method }: Operation): Argument[] {
  const { schema } = argument;
  const style = spellingOf(declared, schema);
  // An empty list would vanish from the query, and a change with no filter may be a change to everything.
  if (method !== 'GET' && typesOf(schema).join() === 'array' && /^(repeat|brackets|indices)$/.test(style ?? ''))
    return [{ ...argument, style, schema: { ...schema, minItems: Number(schema.minItems) || 1 } }];
  const properties = style === 'spread' && isObject(schema) ? propertiesIn(document, schema) : [];
  if (properties.length === 0 || isLong(properties) || schema.additionalProperties) return [{ ...argument, style }];
  // In this style, each property of an object is a parameter of its own.
  return properties.map(({ name, schema, isRequired }) => ({
    name,
    sentAs: name,
    place: argument.place,
    schema,
    isRequired: argument.isRequired && isRequired,
  }));
}

/** A caller has no say in `Accept`, since the tool has to read the reply. */
function fixedValueOf({ name, schema, isRequired }: Argument): string | undefined {
  const values = valuesOf(schema).map(asText);
  if (/^accept$/i.test(name)) return asText(schema.default) || values.find((value) => /json/i.test(value));
  return values.length === 1 && (isRequired || schema.default !== undefined) ? values[0] : undefined;
}

const asText = (value: unknown) => (typeof value === 'boolean' ? String(value) : text(value));

/** Unlike any other default, a header's is sent. It is often the version of the API that the document describes. */
function withDefault(argument: Argument): Argument {
  const given = asText(argument.schema.default);
  const [type] = argument.schema.anyOf ? [] : typesOf(argument.schema);
  const fallback = { string: given, integer: Number(given), number: Number(given), boolean: given === 'true' }[
    type ?? ''
  ];
  if (given === '' || fallback === undefined || Number.isNaN(fallback)) return argument;
  const values = valuesOf(argument.schema);
  const schema = { ...argument.schema, enum: values.length > 0 ? [...values, fallback] : [] };
  return { ...argument, schema, isRequired: false, fallback };
}
