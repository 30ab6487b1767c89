import { writeFileSync } from 'node:fs';
import { type ProjectWorker, whileRunning } from '../worker/project.ts';

const VERSION = '2026-07-28';

/** Settings that would keep the list, or a part of it, from a local caller who has no credential. */
const IN_THE_WAY = /^(SIGN_IN|AUTH_REQUIRED$|READ_ONLY$|PUBLIC_URL$|OTEL_)/;

export const snapshotOf = (tool: string): string => `test/snapshots/${tool}.snap`;

/** Writes these tools' listings as the catalog test expects to find them. */
export async function writeSnapshots(worker: ProjectWorker, names: string[]): Promise<void> {
  const bindings = Object.fromEntries(Object.entries(worker.bindings).filter(([name]) => !IN_THE_WAY.test(name)));
  for (const tool of await whileRunning({ ...worker, bindings }, listTools)) {
    if (names.includes(tool.name)) writeFileSync(snapshotOf(tool.name), `${JSON.stringify(tool, null, 2)}\n`);
  }
}

async function listTools(origin: string): Promise<{ name: string }[]> {
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': VERSION,
    'io.modelcontextprotocol/clientCapabilities': {},
  };
  const response = await fetch(new URL('/mcp?tools=all', origin), {
    method: 'POST',
    headers: {
      'Content-Type': 'application/json',
      Accept: 'application/json',
      'MCP-Protocol-Version': VERSION,
      'Mcp-Method': 'tools/list',
    },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/list', params: { _meta } }),
  });
  const reply = await response.json<{ result?: { tools: { name: string }[] } }>();
  if (!reply.result) throw new Error(`The server did not list its tools. ${JSON.stringify(reply)}`);
  return reply.result.tools;
}
