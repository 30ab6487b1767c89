import type { ProtocolEra } from '@modelcontextprotocol/server';
import type { MiddlewareHandler } from 'hono';
import type { Env } from '../base/env.ts';
import { type LogLine, logFault, writeLog } from '../base/log.ts';
import { requireSettings, type Settings } from '../base/settings.ts';
import type { Trace } from '../base/trace.ts';
import { shareLimit } from '../storage/limits.ts';
import { refusedWrites } from '../storage/store.ts';
import type { Message } from './message.ts';
import type { ServerInfo } from './server-info.ts';

/** The type of a Hono app whose handlers find the request's context at `c.var.ctx`. */
export type App = { Bindings: Env; Variables: { ctx: RequestContext } };

/** One HTTP request, with what every step on its way needs. */
export class RequestContext {
  readonly request: Request;
  readonly url: URL;
  readonly env: Env;
  readonly catalog: ServerInfo;
  readonly line: LogLine;
  /** The JSON-RPC id, once the body has been read. */
  id: string | number | null = null;
  /** For /mcp, once the body has been read. */
  message?: Message;
  era?: ProtocolEra;
  trace?: Trace;
  readonly #context: Pick<ExecutionContext, 'waitUntil'>;

  constructor(request: Request, env: Env, context: Pick<ExecutionContext, 'waitUntil'>, catalog: ServerInfo) {
    this.request = request;
    this.url = new URL(request.url);
    this.env = env;
    this.catalog = catalog;
    this.line = { event: 'request', route: `${request.method} ${this.url.pathname.slice(0, 100)}` };
    this.#context = context;
  }

  requireSettings(): Settings {
    return requireSettings(this.env);
  }

  /** The server's public origin, for links and OAuth. */
  get origin(): string {
    return this.requireSettings().PUBLIC_URL ?? this.url.origin;
  }

  /** A copy of the request, with no body, that a feature's code may see. */
  withoutCredentials(): Request {
    const { headers, signal } = this.request;
    const request = new Request(this.url.origin + this.url.pathname, { method: 'POST', headers, signal });
    request.headers.delete('authorization');
    request.headers.delete('cookie');
    return request;
  }

  /** Lets work that the answer does not need go on after it. */
  defer(work: Promise<unknown>): void {
    this.#context.waitUntil(work.catch(logFault));
  }
}

/** Makes the request's context, and writes its one log line when it is over. */
export const startRequest =
  (catalog: ServerInfo): MiddlewareHandler<App> =>
  async (c, next) => {
    const started = Date.now();
    const ctx = new RequestContext(c.req.raw, c.env, c.executionCtx, catalog);
    c.set('ctx', ctx);
    await next();

    const { status, headers } = c.res;
    const finish = () => {
      const { line, trace } = ctx;
      line.request_id = ctx.id?.toString().slice(0, 60);
      line.status = status;
      line.outcome ??= status < 400 ? 'ok' : 'rejected';
      line.duration_ms = Date.now() - started;
      writeLog(line);
      if (refusedWrites.isNews) ctx.defer(shareLimit(ctx.env));
      // A flood that is being turned away should not be passed on to the collector.
      if (status !== 429) trace?.end(line, (exported) => ctx.defer(exported));
    };
    // Asking for `body` makes the runtime build a stream, so other responses are spared that.
    const body = headers.get('content-type') === 'text/event-stream' && c.res.body;
    if (!body) return finish();

    // A stream's outcome is known only at its end.
    const { readable, writable } = new TransformStream();
    const disconnected = () => {
      ctx.line.outcome ??= 'disconnected';
    };
    ctx.defer(body.pipeTo(writable).catch(disconnected).then(finish));
    c.res = new Response(readable, c.res);
    // Some clients read text as Latin-1 unless told otherwise.
    c.res.headers.set('content-type', 'text/event-stream; charset=utf-8');
  };
