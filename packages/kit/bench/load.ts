import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { isDeepStrictEqual } from 'node:util';
import { ITEMS, takeWritten } from './items.ts';
import { cpuTimeOf } from './process.ts';
import { KEY, type Served } from './serve.ts';

const CONNECTIONS = 4;

export interface Case {
  /** `call` takes the tools that do no work in turn. */
  method: 'list' | keyof typeof CALLS;
  tools: number;
  era: 'modern' | 'legacy';
}

/** The call with this number, and its right result. No two writes are alike, so none is a duplicate. */
const CALLS = {
  call: (id: number, tools: number) => ({
    params: { name: `tool_${id % tools}`, arguments: { query: `q${id}`, limit: 5, order: 'newest' } },
    right: { query: `q${id}`, count: 5 },
  }),
  read: (id: number) => ({
    params: { name: 'read', arguments: { id: (id % ITEMS) + 1 } },
    right: { id: (id % ITEMS) + 1, text: `item ${(id % ITEMS) + 1}` },
  }),
  write: (id: number) => ({ params: { name: 'write', arguments: { text: `w${id}` } }, right: { text: `w${id}` } }),
};

let lastId = 0;

const ENVELOPE = {
  'io.modelcontextprotocol/protocolVersion': '2026-07-28',
  'io.modelcontextprotocol/clientCapabilities': {},
  'io.modelcontextprotocol/clientInfo': { name: 'bench', version: '1.0.0' },
};

/** Keeps four connections busy for this long, checks every reply, and gives workerd's CPU milliseconds a request. */
export async function cpuPerRequest(server: Served, what: Case, milliseconds: number): Promise<number> {
  const { url, pid } = server;
  const agent = new Agent({ keepAlive: true });
  const until = performance.now() + milliseconds;
  const before = cpuTimeOf(pid);
  let sent = 0;
  const keepSending = async () => {
    for (; performance.now() < until; sent++) await exchange(url, agent, what, ++lastId);
  };
  await Promise.all(Array.from({ length: CONNECTIONS }, keepSending));
  const spent = cpuTimeOf(pid) - before;
  agent.destroy();
  if (what.method === 'write') await takeWritten(server, sent);
  return spent / sent;
}

/** Sends one request, and throws unless its reply is right. */
export async function exchange(
  url: URL,
  agent: Agent,
  { method, tools, era }: Case,
  id: number,
  token = KEY,
): Promise<void> {
  const isModern = era === 'modern';
  const call = method === 'list' ? undefined : CALLS[method](id, tools);
  const rpcMethod = call ? 'tools/call' : 'tools/list';
  const headers = {
    'Content-Type': 'application/json',
    Accept: 'application/json, text/event-stream',
    Authorization: `Bearer ${token}`,
    'MCP-Protocol-Version': isModern ? '2026-07-28' : '2025-11-25',
    ...(isModern && { 'Mcp-Method': rpcMethod }),
    ...(isModern && call && { 'Mcp-Name': call.params.name }),
  };
  const params = { ...call?.params, ...(isModern && { _meta: ENVELOPE }) };
  const outgoing = request(url.href, { method: 'POST', agent, headers });
  outgoing.end(JSON.stringify({ jsonrpc: '2.0', id, method: rpcMethod, params }));
  const [response] = await once(outgoing, 'response');
  const body = await text(response);

  const { id: answered, result } = JSON.parse(body.startsWith('{') ? body : (/^data: (.*)/m.exec(body)?.[1] ?? '{}'));
  const isRight = call
    ? isDeepStrictEqual(result?.structuredContent, call.right)
    : result?.tools?.length === tools && result.tools.at(-1).inputSchema.properties.query.maxLength === 200;
  if (answered !== id || !isRight) throw new Error(`Wrong reply: HTTP ${response.statusCode} ${body.slice(0, 300)}`);
}
