import {
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  PROTOCOL_VERSION_META_KEY,
} from '@modelcontextprotocol/server';
import * as z from 'zod';
import type { Env } from '../base/env.ts';
import { settingsIfValid } from '../base/settings.ts';
import { Catalog } from '../define/catalog.ts';
import { defineTool } from '../define/tool.ts';
import { createApp } from './app.ts';

const ones = (length: number) => '1'.repeat(length);
const allow = { limit: async () => ({ success: true }) };

/** The OAuth library's record of the token below. It decrypts to `{ keyHash: '' }`, which is no access key's hash. */
const TOKEN_RECORD = {
  expiresAt: Infinity,
  wrappedEncryptionKey: 'uPKumaOoUXQB4vPrlUCzHfmacP4hNIW5+QHj4Cby0+KGRYYUo+QxjQ==',
  grant: { encryptedProps: 'xaabQmW/1RsqA8cNn+hO5/aFZNLC5uh6PGcVdtvF' },
};

/** No credential is found here, so none is remembered. */
const EMPTY_BINDINGS = {
  SIGNING_KEYS: ones(32),
  LIMIT_ANONYMOUS: allow,
  LIMIT_LOOKUP: allow,
  DB: { prepare: () => ({ bind() {} }), batch: async (queries: unknown[]) => queries.map(() => ({ results: [] })) },
  OAUTH_KV: { get: async () => TOKEN_RECORD },
} as unknown as Env;

/** V8 compiles a function when it first runs, and a regular expression when it runs again. */
const REHEARSALS = 3;

/** Does at start-up, which may take 1,000 ms, what would otherwise fall on the first request, which may take 10. */
export function warmUp(env: Env): void {
  settingsIfValid(env);
  // V8 copies each new object twice before it leaves it alone. 10 MB of garbage makes it do so now for all that the
  // start-up has built, which would cost the first request 2 ms.
  for (let made = 0; made < 1200; made++) new Array(1000).fill(0);
  for (let round = 0; round < REHEARSALS; round++) void rehearse();
}

/**
 * Makes a few calls on an app that has none of the owner's tools or storage. At start-up they leave nothing, not even a
 * log line: each ends where it would make its response, which Workers forbid there.
 */
export function rehearse(): Promise<PromiseSettledResult<Response>[]> {
  const identity = { name: 'warm-up', version: '0', description: '' };
  const input = z.object({
    text: z.string().max(9).describe('A text.'),
    count: z.int().min(0).max(9).optional(),
    kind: z.enum(['a']).optional(),
  });
  const echo = defineTool({
    name: 'echo',
    description: '',
    access: 'public',
    input,
    output: input,
    run: (args) => args,
  });
  const app = createApp(new Catalog(identity, [{ offers: [echo] }]), { migrations: [], workerNames: [], domains: [] });

  const call = async (headers: object, meta?: object) => {
    // Random values and bodies are forbidden too, so the trace is given and the text is supplied by hand.
    const _meta = { traceparent: `00-${ones(32)}-${ones(16)}-00`, ...meta };
    const params = { name: 'echo', arguments: { text: '', count: 0, kind: 'a' }, _meta };
    const request = new Request('https://warm-up.invalid/mcp', {
      method: 'POST',
      headers: { 'Content-Type': 'application/json', 'Content-Length': '0', Accept: 'application/json', ...headers },
    });
    request.text = async () => JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params });
    return app.fetch(request, EMPTY_BINDINGS, {} as ExecutionContext);
  };
  const version = '2026-07-28';
  return Promise.allSettled([
    call(
      { 'MCP-Protocol-Version': version, 'Mcp-Method': 'tools/call', 'Mcp-Name': 'echo' },
      { [PROTOCOL_VERSION_META_KEY]: version, [CLIENT_CAPABILITIES_META_KEY]: {}, [CLIENT_INFO_META_KEY]: identity },
    ),
    call({}),
    call({ Authorization: `Bearer mcpk_${ones(48)}` }),
    call({ Authorization: `Bearer ${ones(32)}:1:1` }),
  ]);
}
