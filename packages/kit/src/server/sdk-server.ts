import {
  type CacheHint,
  McpServer,
  mergeCapabilities,
  type ServerCapabilities,
  type ServerExtension,
} from '@modelcontextprotocol/server';
import { MINUTE } from '../base/time.ts';
import { verifyState } from '../call/request-state.ts';
import type { Definition } from '../define/catalog.ts';
import { refuseCompletion } from '../engine/completion.ts';
import { register } from '../engine/register.ts';
import { tasksExtension } from '../engine/task/extension.ts';
import { standIn } from './forward.ts';
import { chosenFeatures, isOffered, listedTo, type ServedRequest } from './offers.ts';
import { type OnReply, tapTransport } from './transport.ts';

const LISTS = new Map<string, Definition['kind']>([
  ['tools/list', 'tool'],
  ['prompts/list', 'prompt'],
  ['resources/list', 'resource'],
  ['resources/templates/list', 'resource'],
]);

/** A server for one request, holding only what that request addresses. Its cost does not grow with the catalog. */
export function createServer(ctx: ServedRequest, extensions: ServerExtension[], onReply: OnReply): McpServer {
  const { catalog, settings, message, era, target } = ctx;
  const listed = LISTS.get(message.method);
  const hasTasks = era === 'modern' && (target ? 'task' in target && target.task : catalog.hasTasks && !listed);
  // A shared cache must not store the list if AUTH_REQUIRED hides it, or if it differs by caller.
  const isPrivate = settings.AUTH_REQUIRED || Object.keys(catalog.restrictedScopes).length > 0;
  const cacheHint: CacheHint = { ttlMs: 5 * MINUTE, cacheScope: isPrivate ? 'private' : 'public' };

  // The SDK repeats the identity in every result, and an icon can be large.
  const isGreeting = message.method === 'server/discover' || message.method === 'initialize';
  const { name, version, title, description, websiteUrl, icons } = catalog.identity;
  const info = { name, version, title, description, websiteUrl, icons: isGreeting ? icons : undefined };
  const server = new McpServer(info, {
    instructions: target ? undefined : instructionsOf(ctx),
    capabilities: isGreeting ? withExtensions(ctx, capabilitiesOf(ctx)) : capabilitiesOf(ctx),
    cacheHints: listed || message.method === 'server/discover' ? { [message.method]: cacheHint } : undefined,
    requestState: { verify: (state, sdk) => verifyState(ctx, state, sdk) },
    extensions: hasTasks ? [tasksExtension(ctx), ...extensions] : extensions,
  });
  tapTransport(server, onReply);

  if (message.method === 'completion/complete' && !target) refuseCompletion(server, ctx);
  const registered = target && register(target, server, ctx);
  if (registered && ctx.via) standIn(registered, ctx.via);
  if (listed) for (const definition of listedTo(ctx, ctx.principal, listed)) register(definition, server, ctx);
  return server;
}

const instructionsOf = (ctx: ServedRequest): string =>
  [ctx.catalog.identity.description, ...chosenFeatures(ctx).flatMap(({ instructions }) => instructions ?? [])].join(
    '\n\n',
  );

const withExtensions = (ctx: ServedRequest, own: ServerCapabilities): ServerCapabilities =>
  ctx.catalog.extensions
    .filter(([, offers]) => offers.some((offer) => isOffered(offer, ctx)))
    .reduce((merged, [extension]) => mergeCapabilities(merged, extension.capabilities(ctx.era)), own);

/** Declares only what the server delivers. A 2025 client has no stream on which to hear of changes. */
function capabilitiesOf({ catalog, era, target }: ServedRequest): ServerCapabilities {
  const declared = catalog.capabilities;
  if (target) return { logging: declared.logging };
  const listens = era === 'modern';
  const list = (name: 'tools' | 'prompts' | 'resources') => ({
    listChanged: listens && declared[name]?.listChanged === true,
  });
  return {
    ...declared,
    tools: list('tools'),
    prompts: list('prompts'),
    resources: { ...list('resources'), subscribe: listens && catalog.hasSubscriptions },
    completions: {},
  };
}
