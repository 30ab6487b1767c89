import {
  type CreateMcpHandlerOptions,
  createMcpHandler,
  type JSONRPCResponse,
  type McpHttpHandler,
  type McpServer,
  type ServerExtension,
  SUPPORTED_PROTOCOL_VERSIONS,
  WebStandardStreamableHTTPServerTransport,
} from '@modelcontextprotocol/server';
import { requireAccess } from '../auth/challenge.ts';
import { isRecord } from '../base/json.ts';
import { mask } from '../base/log.ts';
import { SECOND } from '../base/time.ts';
import { MissingScope } from '../call/boundary.ts';
import { accepts } from '../call/mcp-request.ts';
import { readUrlsOf } from '../define/feature.ts';
import { inTool, loggingTo, refusingWrites } from '../outside/gate.ts';
import { actingFor } from '../storage/rows/caller.ts';
import { ScopedStore } from '../storage/scoped-store.ts';
import { cachedList, keepList, listKey } from './list-cache.ts';
import { listen } from './listen.ts';
import { extensionsFor, type ServedRequest } from './offers.ts';
import { finishReply } from './reply.ts';
import { withCurrentError } from './sdk-errors.ts';
import { createServer } from './sdk-server.ts';
import { withSecuritySchemes } from './security-schemes.ts';
import type { OnReply } from './transport.ts';

/** Hands an admitted message to the SDK, which builds a server for it alone. */
export async function serve(ctx: ServedRequest): Promise<Response> {
  const key = listKey(ctx);
  const cached = key && cachedList(ctx, key);
  if (cached) return cached;

  const extensions = ctx.catalog.extensions.length > 0 ? await extensionsFor(ctx) : [];
  let sent: JSONRPCResponse | undefined;
  const factory = () =>
    loggedServer(ctx, extensions, (reply) => {
      sent = finishReply(ctx, withSecuritySchemes(ctx, reply));
      return sent;
    });
  const response = await gated(ctx, () => dispatch(ctx, factory));
  if (ctx.refusal instanceof MissingScope) requireAccess(ctx, ctx.principal, ctx.refusal.scope);
  if (key && sent) keepList(ctx, key, sent, response);
  return withCurrentError(ctx, response);
}

type Factory = () => McpServer;

/**
 * Each phase opens the gates as far as it may. Whatever else runs for a request, such as a schema, can only read, and
 * only the caller's rows.
 */
function gated<T>({ target, catalog, env, principal, line }: ServedRequest, work: () => Promise<T>): Promise<T> {
  if (target && 'usesSdk' in target && target.changes) return loggingTo(line, work);
  const reading = () => actingFor(new ScopedStore(env, { user: principal?.user, org: principal?.org }, []), work);
  return refusingWrites(
    { line, readUrls: readUrlsOf(catalog.featureOf(target), env), reader: inTool('this code') },
    reading,
  );
}

function dispatch(ctx: ServedRequest, factory: Factory): Promise<Response> {
  const { message, era } = ctx;
  if (message.method === 'prompts/get') spellOutArguments(message.params);
  if (era === 'legacy') return serveLegacy(ctx, factory);
  if (message.method === 'subscriptions/listen') return listen(ctx, (bus) => handlerFor(ctx, factory, bus));
  // The SDK shows its request to every handler. Ours pass it on only through `call.sdk`, which takes the copy itself.
  const request = ctx.catalog.usesSdk ? ctx.withoutCredentials() : ctx.request;
  return handlerFor(ctx, factory).fetch(request, { parsedBody: message.body });
}

/** The protocol gives a prompt only strings, but hosts also send numbers, and null for a field left empty. */
function spellOutArguments(params: Record<string, unknown>): void {
  if (!isRecord(params.arguments)) return;
  const given = Object.entries(params.arguments).filter(([, value]) => value !== null);
  params.arguments = Object.fromEntries(
    given.map(([name, value]) => [name, typeof value === 'string' ? value : JSON.stringify(value)]),
  );
}

/** The SDK answers a factory that throws with a bare 500, and the log would never learn why. */
function loggedServer(ctx: ServedRequest, extensions: ServerExtension[], onReply: OnReply): McpServer {
  try {
    return createServer(ctx, extensions, onReply);
  } catch (failure) {
    throw mask(failure, ctx.line);
  }
}

const handlerFor = (ctx: ServedRequest, factory: Factory, bus?: CreateMcpHandlerOptions['bus']): McpHttpHandler =>
  createMcpHandler(factory, {
    legacy: ctx.settings.LEGACY_CLIENTS,
    keepAliveMs: ctx.settings.HEARTBEAT_SECONDS * SECOND,
    bus,
  });

/**
 * `createMcpHandler` answers 2025 clients only with an event stream, and only if they name both media types. Plain
 * JSON costs less and suits more clients, so a stream is kept for calls that have something to send on it.
 */
async function serveLegacy(ctx: ServedRequest, factory: Factory): Promise<Response> {
  const { message, settings } = ctx;
  const request = ctx.withoutCredentials();
  request.headers.set('accept', 'application/json, text/event-stream');

  const version = request.headers.get('mcp-protocol-version');
  const isServed =
    settings.LEGACY_CLIENTS === 'stateless' && (version === null || SUPPORTED_PROTOCOL_VERSIONS.includes(version));
  if (!isServed || wantsStream(ctx)) return handlerFor(ctx, factory).fetch(request, { parsedBody: message.body });

  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await factory().connect(transport);
  return transport.handleRequest(request, { parsedBody: message.body });
}

function wantsStream(ctx: ServedRequest): boolean {
  const { message } = ctx;
  const logs =
    message.method === 'tools/call' && ctx.catalog.features.some(({ capabilities }) => capabilities?.logging);
  const notifies = logs || message.meta.progressToken !== undefined;
  return (notifies || !accepts(ctx, 'application/json')) && accepts(ctx, 'text/event-stream');
}
