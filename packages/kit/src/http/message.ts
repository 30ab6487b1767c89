import { INVALID_REQUEST, isJsonContentType, PARSE_ERROR } from '@modelcontextprotocol/server';
import { isRecord, type LongNumbers, longNumbersIn, parseJson, parseWithLongDecimals, valueAt } from '../base/json.ts';
import { HttpError } from './http-error.ts';
import type { RequestContext } from './request-context.ts';

const MAX_HEADER_LENGTH = 8192;
const MAX_DEPTH = 32;
const MAX_ENTRIES = 10_000;
const MAX_VALUES = 100_000;

/** A request's body, read just far enough to decide who may send it. The SDK validates the rest. */
export interface Message {
  body: Record<string, unknown>;
  /** Empty if the body names none. */
  method: string;
  params: Record<string, unknown>;
  meta: Record<string, unknown>;
  /** The tool, prompt, resource URI or task that is addressed. */
  name?: string;
  longNumbers: LongNumbers;
}

export async function readMessage(ctx: RequestContext, request: Request): Promise<Message> {
  request.headers.forEach((value, name) => {
    if (value.length > MAX_HEADER_LENGTH && name !== 'cookie')
      throw new HttpError(431, 'too_large', `The ${name} header may hold at most ${MAX_HEADER_LENGTH} characters.`);
  });
  if (!isJsonContentType(request.headers.get('content-type'))) {
    throw new HttpError(415, 'malformed', 'Content-Type must be application/json.');
  }
  const text = await request.text();
  const body = parseJson(text);
  if (body === undefined) throw new HttpError(400, 'malformed', 'The body is not valid JSON.', { code: PARSE_ERROR });
  if (Array.isArray(body)) throw invalid('Batches are not supported. Send one message in each request.');
  if (!isRecord(body)) throw invalid('The body must be a JSON-RPC message.');
  if (typeof body.id === 'string' || typeof body.id === 'number') ctx.id = body.id;

  const method = typeof body.method === 'string' ? body.method : '';
  if (body.params === null) delete body.params;
  const params = isRecord(body.params) ? body.params : {};
  // Some hosts send null for no arguments, and some pass on the JSON text that their model wrote.
  const packed = typeof params.arguments === 'string' ? params.arguments.trim() || '{}' : undefined;
  if (packed) params.arguments = parseJson(packed) ?? params.arguments;
  if (params.arguments === null) delete params.arguments;
  const isUnpacked = packed !== undefined && isRecord(params.arguments);
  // Only in the arguments: a host's own fields, such as a location in `_meta`, stay numbers.
  const exact = isUnpacked
    ? parseWithLongDecimals(packed)
    : valueAt(parseWithLongDecimals(text), ['params', 'arguments']);
  if (isRecord(exact)) params.arguments = exact;
  requireModestShape(body);

  const name = params[/^(resources|skills)\//.test(method) ? 'uri' : method.startsWith('tasks/') ? 'taskId' : 'name'];
  const meta = isRecord(params._meta) ? params._meta : {};
  const longNumbers = longNumbersIn(isUnpacked ? packed : text);
  return { body, method, params, meta, name: typeof name === 'string' ? name : undefined, longNumbers };
}

const invalid = (message: string) => new HttpError(400, 'malformed', message, { code: INVALID_REQUEST });

/** Validators recurse, and report every wrong element. These bounds keep both cheap. */
function requireModestShape(body: object): void {
  let values = 0;
  const walk = (container: object, depth: number) => {
    if (depth > MAX_DEPTH) throw invalid(`A message may nest at most ${MAX_DEPTH} levels deep.`);
    const entries = Array.isArray(container) ? container : Object.values(container);
    if (entries.length > MAX_ENTRIES) throw invalid(`An array or object may hold at most ${MAX_ENTRIES} entries.`);
    values += entries.length;
    if (values > MAX_VALUES) throw invalid(`A message may hold at most ${MAX_VALUES} values.`);
    for (const entry of entries) if (typeof entry === 'object' && entry !== null) walk(entry, depth + 1);
  };
  walk(body, 1);
}
