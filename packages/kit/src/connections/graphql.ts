import { isRecord } from '../base/json.ts';
import { bodyFrom, withoutStrings } from '../outside/body.ts';
import { type Asked, type Failure, kindNamed } from './failure.ts';
import type { Reply } from './reply.ts';

/** The failure in a GraphQL reply, whose status seldom tells. A query that got some of its data has not failed. */
export function graphqlFailure({ body }: Reply, request: Asked): Failure | undefined {
  if (!isRecord(body) || !Array.isArray(body.errors) || body.errors.length === 0) return undefined;
  const query = queryOf(request) ?? (isOnlyErrors(body) ? '' : undefined);
  if (query === undefined) return undefined;
  const hasData = Object.values(Object(body.data)).some((value) => value !== null);
  if (hasData && !request.isWrite) return undefined;

  const errors = body.errors.map(Object).map(({ message, type, extensions, path }) => ({
    kind: kindNamed(extensions?.code) ?? kindNamed(type) ?? kindNamed(extensions?.type),
    isBreakdown: kindNamed(message) === 'unavailable',
    depth: Array.isArray(path) ? path.length : 0,
  }));
  const kinds = errors.map(({ kind }) => kind);
  const kind = kinds.includes('unavailable') ? 'unavailable' : (kinds.find(Boolean) ?? 'invalid_input');
  // By GraphQL's specification, a reply has `data` once execution has begun, and an error then has a `path`.
  // Not all servers keep to that when they break down.
  const hasBegun = 'data' in body || errors.some((error) => error.depth > 0 || (!error.kind && error.isBreakdown));
  // An error with a deeper path came after its mutation ran. With `data: null`, a second mutation's outcome is unknown.
  const isRefused =
    !hasData &&
    errors.every(({ kind, depth }) => kind && depth <= 1) &&
    (isRecord(body.data) || errors.every(({ depth }) => depth === 0) || hasOneField(query));
  return { kind, mayHaveActed: hasBegun && !isRefused };
}

/** This shape is a failure whatever was asked, as when a REST address stands in front of GraphQL. */
const isOnlyErrors = (body: Record<string, unknown>) =>
  body.data === null && Object.keys(body).every((name) => ['data', 'errors', 'extensions'].includes(name));

/** Undefined unless the request is GraphQL: a list of `errors` may be just what another kind of API was asked for. */
function queryOf({ url, body }: Asked): string | undefined {
  const { query = url.searchParams.get('query') } = Object(bodyFrom(body || '{}').fields);
  const text = typeof query === 'string' ? withoutStrings(query) : '';
  return /^\s*(\{\s*\w|(query|mutation|fragment)\b)/.test(text) || /graphql/i.test(url.pathname) ? text : undefined;
}

/** Whether the document has one selection at its top level. In doubt, false. */
function hasOneField(query: string): boolean {
  let [braces, parentheses, top] = [0, 0, ''];
  for (const character of query) {
    if (character === '(') parentheses++;
    else if (character === ')') parentheses--;
    else if (parentheses > 0) continue;
    else if (character === '{') braces++;
    else if (character === '}') braces--;
    else if (braces === 1) top += character;
    if ('(){}'.includes(character)) top += ' ';
  }
  return /^(\w+\s*:\s*)?\w+$/.test(top.trim());
}
