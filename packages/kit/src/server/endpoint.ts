import { CLIENT_INFO_META_KEY, PROTOCOL_VERSION_META_KEY, type ProtocolEra } from '@modelcontextprotocol/server';
import type { Handler } from 'hono';
import { authenticate } from '../auth/authenticate.ts';
import { requireAccess } from '../auth/challenge.ts';
import type { Principal } from '../auth/principal.ts';
import { isRecord } from '../base/json.ts';
import { startTrace } from '../base/trace.ts';
import { catalogOf } from '../define/catalog.ts';
import { HttpError } from '../http/http-error.ts';
import { type Message, readMessage } from '../http/message.ts';
import { addressOf, countRequest, limitCaller } from '../http/rate-limits.ts';
import type { App, RequestContext } from '../http/request-context.ts';
import { forwardCall } from './forward.ts';
import { requireHonestHeaders } from './mirrored-headers.ts';
import { accessFor, chosenFeatures, type ServedRequest, targetOf } from './offers.ts';
import { serve } from './serve.ts';

/** Finds out who is calling, reads their message, checks that they may send it, and only then hands it to the SDK. */
export const mcpEndpoint: Handler<App> = async (c) => {
  const { ctx } = c.var;
  const settings = ctx.requireSettings();
  if (ctx.request.method !== 'POST') {
    throw new HttpError(405, 'malformed', 'This endpoint takes only POST. It has no sessions.', {
      headers: { Allow: 'POST' },
    });
  }

  const principal = await admit(ctx);
  const message = await readMessage(ctx, c.req.raw);
  const era: ProtocolEra = PROTOCOL_VERSION_META_KEY in message.meta ? 'modern' : 'legacy';
  ctx.message = message;
  ctx.era = era;
  // This refuses an unknown name in `?features=`, whatever the message addresses.
  chosenFeatures(ctx);
  const target = targetOf(ctx, message);
  logMessage(ctx, message, era, target?.name);
  ctx.trace = await startTrace(settings, ctx.catalog.identity, message.meta, ctx.request);
  ctx.line.trace_id = ctx.trace.id;
  requireHonestHeaders(ctx.request.headers, message, target?.kind === 'tool' ? target.input?.json : undefined);

  const admitted: ServedRequest = Object.assign(ctx, {
    catalog: catalogOf(ctx),
    settings,
    message,
    era,
    principal,
    target,
  });
  forwardCall(admitted);
  if (principal && admitted.target?.destructive)
    await countRequest(ctx.env.LIMIT_DESTRUCTIVE, principal.user, 'calls that need a confirmation');
  requireAccess(ctx, principal, accessFor(admitted));
  return serve(admitted);
};

/** Counts every request before its body is read, since parsing one is the most that a stranger can make us do. */
async function admit(ctx: RequestContext): Promise<Principal | undefined> {
  const principal = await authenticate(ctx).catch(async (failure: unknown) => {
    // Counted apart from anonymous requests, so that a flood of those cannot hide the 401 from a host whose token has expired.
    if (failure instanceof HttpError && failure.status === 401)
      await countRequest(ctx.env.LIMIT_ANONYMOUS, `bad ${addressOf(ctx)}`, 'bad credentials from this address');
    throw failure;
  });
  ctx.line.user = principal?.user;
  await limitCaller(ctx, principal?.user);
  return principal;
}

const NAMING = ['tools/call', 'prompts/get'];
/** Only text that looks like a name is logged, since anything else may be a user's value. */
const NAME = /^[\w.:/-]{1,64}$/;

/** `name` is the definition's own. A URI or a task id counts as an argument, and is never logged. */
function logMessage(
  { line, request }: RequestContext,
  { method, params, meta, name: asked }: Message,
  era: ProtocolEra,
  name?: string,
): void {
  const client = meta[CLIENT_INFO_META_KEY] ?? params.clientInfo;
  const version =
    meta[PROTOCOL_VERSION_META_KEY] ?? params.protocolVersion ?? request.headers.get('mcp-protocol-version');
  line.method = short(method);
  line.name = name;
  if (!name && NAMING.includes(method) && NAME.test(asked ?? '')) line.unknown_name = asked;
  line.era = era;
  line.protocol_version = short(version);
  line.client = short(isRecord(client) ? client.name : request.headers.get('user-agent'));
}

const short = (text: unknown) => (typeof text === 'string' ? text.slice(0, 60) : undefined);
