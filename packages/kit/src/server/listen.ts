import {
  CLIENT_CAPABILITIES_META_KEY,
  INVALID_PARAMS,
  InMemoryServerEventBus,
  type McpHttpHandler,
  ProtocolErrorCode,
  type ServerEvent,
  type ServerEventBus,
} from '@modelcontextprotocol/server';
import { authenticate } from '../auth/authenticate.ts';
import { badCredential, requireAccess } from '../auth/challenge.ts';
import { type Access, permits } from '../auth/principal.ts';
import { sha256 } from '../base/crypto.ts';
import { isRecord } from '../base/json.ts';
import type { Party } from '../base/org.ts';
import { isRefusal, reach } from '../base/refusal.ts';
import { MINUTE } from '../base/time.ts';
import type { McpRequest } from '../call/mcp-request.ts';
import { checkHandlesIn, topicFor } from '../engine/read-resource.ts';
import { HttpError } from '../http/http-error.ts';
import { addressOf } from '../http/rate-limits.ts';
import { STREAMS_PER_LISTENER } from '../storage/hub.ts';
import { hubOf, listChanged, type Topic } from '../storage/topics.ts';
import { isOffered, type ServedRequest } from './offers.ts';

const MAX_URIS = 20;
export const STREAM_LIFETIME = 15 * MINUTE;
/** The credential is checked before each notice. This only frees the place of a quiet stream whose credential is dead. */
const IDLE_CHECK_INTERVAL = 4 * MINUTE;

/** A topic that the caller may hear, and what the SDK is told when it changes. */
type Followed = { topic: Topic; event: ServerEvent; access?: Access; check?(): Promise<void> };

/** Serves `subscriptions/listen`: the SDK writes the stream, and sockets to the hubs feed its bus. */
export async function listen(
  ctx: ServedRequest,
  handlerWith: (bus: ServerEventBus) => McpHttpHandler,
): Promise<Response> {
  const { message, principal } = ctx;
  const filter = isRecord(message.params.notifications) ? message.params.notifications : {};
  if (filter.taskIds !== undefined) requireTasksCapability(ctx);
  const followed = [...followedLists(ctx, filter), ...(await followedResources(ctx, filter))];
  const until = Math.min(Date.now() + STREAM_LIFETIME, principal?.expiresAt ?? Infinity);

  const events = new InMemoryServerEventBus();
  const sockets: WebSocket[] = [];
  const timers: ReturnType<typeof setTimeout>[] = [];
  const release = () => {
    for (const timer of timers) clearTimeout(timer);
    for (const socket of sockets.splice(0)) socket.close();
  };
  const handler = handlerWith({
    publish: (event) => events.publish(event),
    subscribe(listener) {
      events.subscribe(listener);
      return release;
    },
  });
  const end = () => {
    ctx.line.outcome ??= 'ok';
    ctx.defer(handler.close());
  };
  const tell = (each: Followed) => void recheck(ctx, each).then(() => events.publish(each.event), end);

  try {
    // Connected before the acknowledgement goes out, so that no later change can be missed.
    for (const hub of hubsFor(followed, principal ?? { user: undefined })) sockets.push(await connect(ctx, hub, until));
    const response = await handler.fetch(ctx.request, { parsedBody: message.body });
    if (events.listenerCount === 0) return response;

    for (const socket of sockets) {
      socket.addEventListener('close', end);
      socket.addEventListener('error', end);
      socket.addEventListener('message', ({ data }) => {
        const changed: string[] = JSON.parse(String(data));
        for (const each of followed) if (changed.some((name) => each.topic.name.startsWith(name))) tell(each);
      });
    }
    timers.push(setTimeout(end, until - Date.now()));
    if (principal) timers.push(setInterval(() => void authenticate(ctx).catch(end), IDLE_CHECK_INTERVAL));
    return response;
  } finally {
    if (events.listenerCount === 0) release();
  }
}

/** A credential, a grant or a membership may have ended since the stream began. */
async function recheck(ctx: ServedRequest, { access = 'public', check }: Followed): Promise<void> {
  const principal = await authenticate(ctx);
  if (principal?.org !== ctx.principal?.org) throw badCredential(ctx);
  requireAccess(ctx, principal, access);
  // A handle that has expired is a change that the listener should hear of.
  await check?.().catch((failure: unknown) => {
    if (!isRefusal(failure, 'expired')) throw failure;
  });
}

/** The extension demands this error, and the SDK does not give it. */
function requireTasksCapability({ message }: ServedRequest): void {
  const tasks = 'io.modelcontextprotocol/tasks';
  if (Object(message.meta[CLIENT_CAPABILITIES_META_KEY]).extensions?.[tasks]) return;
  throw new HttpError(400, 'missing_capability', `To follow tasks, declare the extension ${tasks}.`, {
    code: ProtocolErrorCode.MissingRequiredClientCapability,
    data: { requiredCapabilities: { extensions: { [tasks]: {} } } },
  });
}

function followedLists(ctx: ServedRequest, filter: Record<string, unknown>): Followed[] {
  return (['tools', 'prompts', 'resources'] as const)
    .filter((list) => filter[`${list}ListChanged`] === true)
    .filter((list) => ctx.catalog.features.some(({ capabilities }) => capabilities?.[list]?.listChanged))
    .map((list) => ({ topic: listChanged(list), event: { kind: `${list}_list_changed` } }));
}

/** Cuts the filter down to the URIs that the caller may read, which is then all that the SDK acknowledges. */
async function followedResources(ctx: ServedRequest, filter: Record<string, unknown>): Promise<Followed[]> {
  const uris = filter.resourceSubscriptions;
  if (!Array.isArray(uris) || !uris.every((uri) => typeof uri === 'string')) return [];
  if (uris.length > MAX_URIS) {
    const explanation = `limit_exceeded: One stream may follow at most ${MAX_URIS} resources. Open another for the rest.`;
    throw new HttpError(400, 'limit_exceeded', explanation, { code: INVALID_PARAMS });
  }
  const distinct = [...new Set(uris)];
  const followed = await Promise.all(distinct.map((uri) => followedResource(ctx, uri)));
  filter.resourceSubscriptions = distinct.filter((_uri, position) => followed[position]);
  return followed.filter((each) => each !== undefined);
}

async function followedResource(ctx: ServedRequest, uri: string): Promise<Followed | undefined> {
  const { principal } = ctx;
  const resource = ctx.catalog.resourceAt(uri);
  if (!resource || !isOffered(resource, ctx) || !('subscribable' in resource) || !resource.subscribable)
    return undefined;
  if (!principal) requireAccess(ctx, principal, resource.access);
  const topic = permits(principal, resource.access) ? await topicFor(resource, uri, ctx) : undefined;
  const check = topic?.handle ? () => checkHandlesIn(resource, uri, ctx) : undefined;
  return topic && { topic, event: { kind: 'resource_updated', uri }, access: resource.access, check };
}

/** The user's own hub counts their streams. So it comes first, and is joined even if only a shared handle is followed. */
const hubsFor = (followed: Followed[], party: Party) =>
  new Set(followed.flatMap(({ topic }) => [hubOf({ shared: topic.shared }, party), hubOf(topic, party)]));

export async function connect(ctx: McpRequest, hub: string, until: number): Promise<WebSocket> {
  const { principal } = ctx;
  const query = new URLSearchParams({
    listener: sha256(principal?.user ?? `@${addressOf(ctx)}`),
    until: String(until),
  });
  const { webSocket } = await reach(() =>
    ctx.env.HUBS.getByName(hub).fetch(`https://hub/?${query}`, { headers: { Upgrade: 'websocket' } }),
  );
  if (!webSocket) {
    const explanation = `limit_exceeded: You already have ${STREAMS_PER_LISTENER} streams open. Close one first.`;
    throw new HttpError(429, 'limit_exceeded', explanation, { headers: { 'Retry-After': '60' } });
  }
  webSocket.accept();
  return webSocket;
}
