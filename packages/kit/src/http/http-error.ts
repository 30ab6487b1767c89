import { HTTPException } from 'hono/http-exception';
import { mask } from '../base/log.ts';
import { LimitReached } from '../base/refusal.ts';
import { InvalidSettings } from '../base/settings.ts';
import type { RequestContext } from './request-context.ts';
import { toolChallenge } from './tool-challenge.ts';

interface HttpErrorOptions {
  /** The JSON-RPC error code. */
  code?: number;
  data?: unknown;
  headers?: Record<string, string>;
  /** For a page, if the message starts with a code that is meant for a model. */
  explanation?: string;
}

/** JSON-RPC has no code for "not allowed" or "too many", and MCP wants new codes outside the reserved range. */
const codeFor = (status: number) => ([401, 403, 429].includes(status) ? status : status < 500 ? -32600 : -32603);

/** Turns a request away with an HTTP status. What a tool has to say to a model is a `Refusal`. */
export class HttpError extends Error {
  readonly status: number;
  /** For the log line. */
  readonly outcome: string;
  readonly code: number;
  readonly data: unknown;
  readonly headers: Record<string, string>;
  readonly explanation: string;

  constructor(
    status: number,
    outcome: string,
    message: string,
    { code = codeFor(status), data, headers = {}, explanation = message }: HttpErrorOptions = {},
  ) {
    super(message);
    this.status = status;
    this.outcome = outcome;
    this.code = code;
    this.data = data;
    this.headers = headers;
    this.explanation = explanation;
  }
}

/** The error boundary of every route. */
export function errorResponse(failure: unknown, ctx: RequestContext): Response {
  const error = loggedError(failure, ctx);
  const { status, code, data, message, headers } = error;
  if (!/^\/mcp\/?$/.test(ctx.url.pathname))
    return new Response(message, { status, headers: { ...headers, 'X-Content-Type-Options': 'nosniff' } });
  ctx.line.rpc_code = code;
  // An id that has not been read is left out. MCP allows no null.
  const body = { jsonrpc: '2.0', id: ctx.id ?? undefined, error: { code, message, data } };
  return toolChallenge(error, ctx) ?? Response.json(body, { status, headers });
}

/** What the caller may hear of a failure. The log line gets its outcome. */
export function loggedError(failure: unknown, ctx: RequestContext): HttpError {
  const rejection = asHttpError(failure, ctx);
  ctx.line.outcome = rejection.outcome;
  return rejection;
}

function asHttpError(failure: unknown, ctx: RequestContext): HttpError {
  if (failure instanceof HttpError) return failure;
  // From Hono's own middleware, on a feature's route.
  if (failure instanceof HTTPException && failure.status < 500) {
    return new HttpError(failure.status, 'rejected', failure.message, {
      headers: Object.fromEntries(failure.res?.headers ?? []),
    });
  }
  if (failure instanceof InvalidSettings) return new HttpError(503, 'invalid_settings', failure.message);
  const { code, message, explanation } = mask(failure, ctx.line);
  const seconds = failure instanceof LimitReached ? '600' : '1';
  if (code === 'unavailable')
    return new HttpError(503, code, message, { explanation, headers: { 'Retry-After': seconds } });
  if (code === 'internal') return new HttpError(500, code, message, { explanation });
  return new HttpError(code === 'not_found' ? 404 : 400, code, message, { explanation });
}
