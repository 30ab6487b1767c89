import * as z from 'zod';
import { digest } from '../base/crypto.ts';
import { quote, Refusal } from '../base/refusal.ts';
import { Call } from '../call/call.ts';
import type { McpRequest } from '../call/mcp-request.ts';
import { catalogOf, type Definition } from '../define/catalog.ts';
import { RepeatArguments } from '../define/repeat-arguments.ts';
import { defineTool, type Tool } from '../define/tool.ts';
import { readArguments } from '../schema/arguments.ts';
import { isPlaceholder } from '../schema/placeholders.ts';
import { CompiledSchema } from '../schema/schema.ts';
import { visibleTo } from '../server/offers.ts';
import { searchedTool } from './searched.ts';

// These two run nothing. The endpoint turns a call of one into a call of the tool that it names, before any check.
// Their own code is reached only by a call that could not be passed on, and says why.

const Use = z.looseObject({
  name: z.string().trim().max(200).describe('As find_tools gave it.'),
  arguments: z.looseObject({}).optional().describe('As its input_schema says.'),
});
const USE = new CompiledSchema(Use, 'input');

export function useReadTool(searched: Definition[], scopes: string[]): Tool {
  const isPublic = searched.some(({ access }) => access === 'public');
  const tool = defineTool({
    name: 'use_read_tool',
    title: 'Use a tool that reads',
    description: 'Run a tool that find_tools gave, if its "changes" is false. It changes nothing.',
    access: isPublic ? 'public' : 'signed-in',
    input: z.object(Use.shape),
    annotations: { openWorldHint: true },
    _meta: { securitySchemes: [...(isPublic ? [{ type: 'noauth' }] : []), { type: 'oauth2', scopes }] },
    run: (args, call) => explain(Call.requestOf(call as Call), args.name, false),
  });
  return { ...tool, forward: (ctx) => forward(ctx, false) };
}

export function useWriteTool(scopes: string[]): Tool {
  const tool = defineTool({
    name: 'use_write_tool',
    title: 'Use a tool that changes something',
    description:
      'Run a tool that find_tools gave, if its "changes" is true. It may create, overwrite or delete. If that tool asks first, the user answers in a form or in their browser.',
    access: 'signed-in',
    input: z.object({ ...Use.shape, ...RepeatArguments.shape }),
    // A host's consent to this one covers every write.
    annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
    _meta: { securitySchemes: [{ type: 'oauth2', scopes }] },
    run: (args, call) => explain(Call.requestOf(call), args.name, true),
  });
  return { ...tool, changes: true, forward: (ctx) => forward(ctx, true) };
}

function forward(ctx: McpRequest, mayChange: boolean): ReturnType<NonNullable<Tool['forward']>> {
  const { value, json, refusal } = readArguments(USE, ctx.message.params.arguments);
  if (refusal) return undefined;
  const { name: _name, arguments: inside = {}, ...others } = json as z.input<typeof Use>;
  const target = searchedTool(ctx, (value as z.output<typeof Use>).name);
  if (!target || (target.changes && !mayChange)) return undefined;

  // Besides the key and the token, a model may put an argument there. The tool then takes it, or names it.
  const beside = Object.entries(others).filter(([field, given]) => !(isEmpty(given) && field in RepeatArguments.shape));
  const isTwofold = ([field, given]: [string, unknown]) =>
    Object.hasOwn(inside, field) && !isEmpty(inside[field]) && digest(inside[field]) !== digest(given);
  return beside.some(isTwofold) ? undefined : { target, arguments: { ...inside, ...Object.fromEntries(beside) } };
}

const isEmpty = (value: unknown) => value === null || isPlaceholder(value);

function explain(ctx: McpRequest, name: string, mayChange: boolean): never {
  const catalog = catalogOf(ctx);
  const tool = catalog.find('tool', name);
  const isVisible = tool && visibleTo(ctx, ctx.principal)(tool);
  if (isVisible && !catalog.isSearched(tool))
    throw new Refusal('invalid_input', `${name} is a listed tool, so call it by its own name. Nothing was changed.`);
  if (!isVisible || !searchedTool(ctx, name))
    throw new Refusal('not_found', `There is no tool ${quote(name, 80)}. Look for one with find_tools.`);
  if (tool.changes && !mayChange)
    throw new Refusal(
      'invalid_input',
      `${name} changes something, so only use_write_tool runs it. Nothing was changed.`,
    );
  throw new Refusal(
    'invalid_input',
    'One argument has two values, inside "arguments" and beside it. Nothing was changed. Give it once.',
  );
}
