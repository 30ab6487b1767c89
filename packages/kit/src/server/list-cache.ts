import type { JSONRPCResponse } from '@modelcontextprotocol/server';
import { permits, type Scope } from '../auth/principal.ts';
import type { Catalog } from '../define/catalog.ts';
import type { ServedRequest } from './offers.ts';

const MAX_LISTS = 32;
const MAX_KEY_LENGTH = 8192;
const TRACE = ['traceparent', 'tracestate', 'baggage'];

const lists = new WeakMap<Catalog, Map<string, string>>();

/**
 * The cache key holds everything that can change the answer to a `tools/list`, or get it refused. There is no key for
 * any other message, or for a catalog with `withSdk`, which could list something else each time.
 */
export function listKey({
  message,
  id,
  catalog,
  settings,
  url,
  request,
  principal,
}: ServedRequest): string | undefined {
  if (message.method !== 'tools/list' || catalog.usesSdk) return undefined;
  if (typeof id !== 'string' && !Number.isSafeInteger(id)) return undefined;
  const headers = [...request.headers].filter(([name]) => name === 'accept' || name.startsWith('mcp-'));
  const held = Object.keys(catalog.restrictedScopes).filter((scope) => permits(principal, scope as Scope));
  const key = JSON.stringify([{ ...message.body, id: 0 }, headers, url.search, held, settings], (name, value) =>
    TRACE.includes(name) && typeof value === 'string' ? '' : value,
  );
  return key.length <= MAX_KEY_LENGTH ? key : undefined;
}

/** The SDK's own earlier answer to the same question. */
export function cachedList({ catalog, id }: ServedRequest, key: string): Response | undefined {
  const result = lists.get(catalog)?.get(key);
  if (result === undefined) return undefined;
  return new Response(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${result}}`, {
    headers: { 'Content-Type': 'application/json' },
  });
}

export function keepList({ catalog }: ServedRequest, key: string, reply: JSONRPCResponse, response: Response): void {
  if (!('result' in reply) || response.headers.get('content-type') !== 'application/json') return;
  const kept = lists.get(catalog) ?? new Map<string, string>();
  lists.set(catalog, kept);
  const result = JSON.stringify(reply.result);
  // Most clients get the same list, and share one copy of it.
  kept.set(key, kept.values().find((other) => other === result) ?? result);
  if (kept.size > MAX_LISTS) kept.delete(kept.keys().next().value ?? key);
}
