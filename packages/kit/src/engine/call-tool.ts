import {
  type CallToolResult,
  type InputRequiredResult,
  isInputRequiredResult,
  type McpServer,
  type RegisteredTool,
  type ServerContext,
} from '@modelcontextprotocol/server';
import { isRefusal } from '../base/refusal.ts';
import { guardTool } from '../call/boundary.ts';
import { wayToConfirm } from '../call/confirmation.ts';
import { canBeAsked } from '../call/form.ts';
import type { McpRequest } from '../call/mcp-request.ts';
import { requirePrerequisites } from '../call/prerequisite.ts';
import { Round } from '../call/round.ts';
import { splitRepeatArguments } from '../define/repeat-arguments.ts';
import type { Tool } from '../define/tool.ts';
import { nameList, readArguments } from '../schema/arguments.ts';
import { readChangeArguments } from '../schema/change-arguments.ts';
import { requireUnused } from '../storage/change.ts';
import { withQuota } from '../storage/quota.ts';
import { type Changed, makeChange } from './change/change.ts';
import { quotaOf } from './change/prepare.ts';
import { withHooks } from './hooks.ts';
import { toolResult, warnIfTooLarge } from './result.ts';
import { answerWithTask } from './task/reply.ts';

const REPLAYED =
  'This is the stored result of an earlier call with this idempotency_key. Nothing was done now, and things may have changed since. For a new action, use a new random key.';

export function registerTool(tool: Tool, server: McpServer, ctx: McpRequest): RegisteredTool {
  const { name, title, description, input, output, annotations } = tool;
  const { icons, _meta, unportable } = tool.phases;
  const inputSchema = unportable ? input.forSdk : input.forModels;
  const listing = { title, description, inputSchema, outputSchema: output?.forSdk, annotations, icons, _meta };
  return server.registerTool(name, listing, (_given, sdk) => guardTool(ctx, () => callTool(tool, ctx, sdk)));
}

/** One round of a tool's call: its arguments are parsed, its phases run, and its result is parsed. */
function callTool(tool: Tool, ctx: McpRequest, sdk: ServerContext): Promise<CallToolResult | InputRequiredResult> {
  const { phases } = tool;
  // From the message, because the SDK's copy has lost any argument named `__proto__`.
  const given = ctx.message.params.arguments;
  const { own, key, token } = tool.changes ? splitRepeatArguments(tool, given) : { own: given };
  const takesToken = token && tool.destructive && wayToConfirm(ctx, phases) !== 'form';
  const args = (tool.changes ? readChangeArguments : readArguments)(tool.input, own, ctx.message.longNumbers);
  const round = new Round(ctx, sdk, args, takesToken ? token : undefined);
  return withHooks(round, () => replyOf(tool, round, key));
}

async function replyOf(
  tool: Tool,
  round: Round,
  key: string | undefined,
): Promise<CallToolResult | InputRequiredResult> {
  const { phases } = tool;
  const { ctx } = round;
  const work = phases.run ? run(tool, round) : makeChange(tool, round, key);
  const { result: value, isReplay } = await work.catch(async (failure: unknown) => {
    // An outside API has rejected a stored credential. This client can open the page to connect again by itself.
    if (isRefusal(failure, 'connection_required') && canBeAsked(ctx, 'url'))
      await requirePrerequisites(round, phases.uses);
    throw failure;
  });
  if (isInputRequiredResult(value)) return value;

  const result = tool.task ? await answerWithTask(value, round) : toolResult(tool, value);
  warnIfTooLarge(result, ctx.line);
  const note = (text: string) => result.content?.push({ type: 'text', text });
  const { ignored, converted = [], unlisted = [] } = round.args;
  if (ignored.length > 0) note(`Ignored, because this tool has no such arguments: ${nameList(ignored)}.`);
  if (converted.length > 0) note(`Converted to fit the schema: ${nameList(converted)}.`);
  if (unlisted.length > 0) note(`Sent as given, though this tool does not list them: ${nameList(unlisted)}.`);
  if (!isReplay) return result;
  note(REPLAYED);
  return { ...result, _meta: { ...result._meta, replayed: true } };
}

function run(tool: Tool, round: Round): Promise<Changed> {
  const { value, refusal } = round.args;
  if (refusal) throw refusal;
  return withQuota(round.ctx.env, quotaOf(tool, round), async () => {
    const result = await round.read((call) => tool.phases.run?.(value, call), tool.phases.uses);
    requireUnused([...round.store.opened], [result]);
    return { result };
  });
}
