import { McpServer, type RegisteredTool } from '@modelcontextprotocol/server';
import * as z from 'zod';
import { RESULT_BUDGET } from '../base/budget.ts';
import { Call } from '../call/call.ts';
import type { McpRequest } from '../call/mcp-request.ts';
import type { Definition } from '../define/catalog.ts';
import { defineTool, type Tool } from '../define/tool.ts';
import { register } from '../engine/register.ts';
import type { JsonSchema } from '../schema/schema.ts';
import { visibleTo } from '../server/offers.ts';
import { ranking } from './ranking.ts';
import { isForModels } from './searched.ts';

const MAX_FOUND = 5;
const NOTHING = 'No tool has these words. Try others for the same thing, such as the name of the record and a verb.';

const Found = z.object({
  name: z.string(),
  description: z.string(),
  input_schema: z.looseObject({}),
  changes: z.boolean(),
});

export function findTools(searched: Definition[]): Tool {
  // At start-up, which has more time than a request. It reads no schema, so none is built before it is needed.
  const rank = ranking(
    searched.filter(isForModels).map((tool) => ({
      name: tool.name,
      description: tool.description,
      tool,
      title: 'phases' in tool ? tool.phases.title : undefined,
    })),
  );
  return defineTool({
    name: 'find_tools',
    title: 'Find tools',
    description:
      'Search the tools of this server that are not listed, and get the five that fit best, each with its input_schema. Use it when no listed tool does the job. use_read_tool runs one whose "changes" is false, and use_write_tool the others.',
    // It shows what `tools/list` would, and anyone may ask for that.
    access: 'public',
    input: z.object({
      query: z.string().max(2000).describe('A few words for the action and its object, such as "close ticket".'),
    }),
    output: z.object({ tools: z.array(Found), note: z.string().optional() }),
    run({ query }, call) {
      const ctx = Call.requestOf(call as Call);
      const isVisible = visibleTo(ctx, ctx.principal);
      const best = rank(query)
        .filter(({ tool }) => isVisible(tool))
        .slice(0, MAX_FOUND);
      const tools = best.map(({ tool }) => foundOf(tool, ctx));
      while (tools.length > 1 && JSON.stringify({ tools }).length > RESULT_BUDGET) tools.pop();
      return { tools, note: tools.length === 0 ? NOTHING : undefined };
    },
  });
}

function foundOf(tool: Definition, ctx: McpRequest): z.input<typeof Found> {
  const { name, description, changes = false } = tool;
  // Only by registering it does one learn the schema of a tool that `withSdk` made. No target means "for a list".
  const forList = Object.create(ctx, { target: { value: undefined } });
  const { inputSchema } = register(tool, new McpServer(ctx.catalog.identity), forList) as RegisteredTool;
  const json: JsonSchema = inputSchema?.['~standard'].jsonSchema.input({ target: 'draft-2020-12' }) ?? {
    type: 'object',
  };
  // `use_write_tool` lists these itself.
  const isShown = ([field]: [string, unknown]) =>
    !changes || !['idempotency_key', 'confirmation_token'].includes(field) || json.required?.includes(field);
  const properties = Object.fromEntries(Object.entries(json.properties ?? {}).filter(isShown));
  return { name, description, input_schema: { ...json, properties }, changes };
}
