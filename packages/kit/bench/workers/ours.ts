import { defineTool, type Feature, sql } from '@mcp-edge/kit';
import build from '#build';
import { createWorker } from '../../src/server/worker.ts';
import { answer, DOES_WORK, describeTool, IDENTITY, NAMES, READ, WRITE } from './tools.ts';
import { unlimited } from './unlimited.ts';

const offers = NAMES.map((name) => {
  const { description, inputSchema: input, outputSchema: output } = describeTool(name);
  return defineTool({ name, description, access: 'items:read', input, output, run: answer });
});

const read = defineTool({
  name: 'read',
  description: READ.description,
  access: 'items:read',
  input: READ.inputSchema,
  output: READ.outputSchema,
  run: ({ id }, call) => call.one(sql`SELECT id, text FROM items WHERE id = ${id}`, READ.outputSchema),
});

const write = defineTool({
  name: 'write',
  description: WRITE.description,
  access: 'items:write',
  onlyAdds: true,
  input: WRITE.inputSchema,
  output: WRITE.outputSchema,
  commit: ({ text }, call) => ({
    statements: [sql`INSERT INTO items (owner, text) VALUES (${call.user}, ${text})`],
    result: { text },
  }),
});

const idle: Feature = { offers, scopes: { 'items:read': 'Read items' } };
const working: Feature = {
  offers: [read, write],
  scopes: { 'items:write': 'Add items' },
  tables: { items: { owner: 'owner' } },
};

export default unlimited(createWorker(IDENTITY, DOES_WORK ? [idle, working] : [idle], build).worker);
