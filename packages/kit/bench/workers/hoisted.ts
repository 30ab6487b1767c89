import { env } from 'cloudflare:workers';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { callResult, DOES_WORK, describeTool, IDENTITY, NAMES, READ, resultOf, WRITE } from './tools.ts';

const { DB } = env as { DB: D1Database };
const tools = NAMES.map((name) => ({ name, listing: describeTool(name) }));

/** With no filter by owner, and no receipt. */
function registerWork(server: McpServer): void {
  server.registerTool('read', READ, async ({ id }) =>
    resultOf((await DB.prepare('SELECT id, text FROM items WHERE id = ?').bind(id).first()) ?? {}),
  );
  server.registerTool('write', WRITE, async ({ text }) => {
    await DB.prepare('INSERT INTO items (owner, text) VALUES (?, ?)').bind('bench', text).run();
    return resultOf({ text });
  });
}

/** Makes the schemas once, and registers every tool for each request. */
const handler = createMcpHandler(() => {
  const server = new McpServer(IDENTITY);
  for (const { name, listing } of tools) server.registerTool(name, listing, callResult);
  if (DOES_WORK) registerWork(server);
  return server;
});

export default { fetch: (request: Request) => handler.fetch(request) };
