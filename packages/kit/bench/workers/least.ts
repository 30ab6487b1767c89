import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { CompiledSchema } from '../../src/schema/schema.ts';
import { tapTransport } from '../../src/server/transport.ts';
import { answer, describeTool, IDENTITY, resultOf } from './tools.ts';

const { description, inputSchema, outputSchema } = describeTool('any');
const listing = {
  description,
  inputSchema: new CompiledSchema(inputSchema, 'input').forSdk,
  outputSchema: new CompiledSchema(outputSchema, 'output').forSdk,
};

/** The least that a call through the SDK can cost: one tool, registered as ours is, with no check and no log line. */
export default {
  async fetch(request: Request) {
    const parsedBody = await request.json<{ params: { name: string } }>();
    const handler = createMcpHandler(() => {
      const server = new McpServer(IDENTITY);
      tapTransport(server, (reply) => reply);
      server.registerTool(parsedBody.params.name, listing, (args) => resultOf(answer(args as { query: string })));
      return server;
    });
    return handler.fetch(request, { parsedBody });
  },
};
