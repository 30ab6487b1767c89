import {
  type CallToolResult,
  INTERNAL_ERROR,
  INVALID_PARAMS,
  type JSONRPCResponse,
  ProtocolErrorCode,
} from '@modelcontextprotocol/server';
import { wellFormed } from '../base/json.ts';
import { mask } from '../base/log.ts';
import type { Refusal } from '../base/refusal.ts';
import type { McpRequest } from '../call/mcp-request.ts';

// Every reply passes here, whoever made it: a tool, the kit, or the SDK by itself.

const READ_ONLY = 'This server is read-only for now, so it offers no tool that changes something.';

/** Logs the reply's outcome, and gives the reply as it may be sent. */
export function finishReply(ctx: McpRequest, reply: JSONRPCResponse): JSONRPCResponse {
  if ('error' in reply) {
    const { error } = reply;
    ctx.line.rpc_code = error.code;
    // An error that was thrown outside every guard, such as while a schema was being listed, is masked here.
    if (error.code === INTERNAL_ERROR) {
      ctx.refusal ??= mask(error.message, ctx.line);
      error.message = ctx.refusal.message;
    }
    // A host may have listed the tools before READ_ONLY was set. Every unknown tool gets this note, so that the note
    // does not reveal which hidden tools exist.
    const isUnknownTool = ctx.message.method === 'tools/call' && !ctx.target && error.code === INVALID_PARAMS;
    if (isUnknownTool && ctx.settings.READ_ONLY) error.message += `. ${READ_ONLY}`;
  }
  ctx.line.outcome = outcomeOf(reply, ctx.refusal);
  if ('result' in reply) ctx.line.result_size = sizeOf(reply.result);
  // Lists hold no user's text, and are long. The id must go back as it came.
  return ctx.message.method.endsWith('/list') ? reply : ({ ...wellFormed(reply), id: reply.id } as JSONRPCResponse);
}

function outcomeOf(reply: JSONRPCResponse, refusal: Refusal | undefined): string {
  if ('error' in reply) {
    const { code, data } = reply.error;
    if (code === ProtocolErrorCode.MissingRequiredClientCapability) return 'missing_capability';
    return refusal?.code ?? (Object(data).reason === 'invalid_request_state' ? 'confirmation_invalid' : 'rejected');
  }
  const { isError, resultType, _meta } = reply.result as Partial<CallToolResult>;
  if (isError) return refusal?.code ?? 'tool_error';
  if (resultType === 'input_required') return resultType;
  return _meta?.replayed ? 'replayed' : 'ok';
}

/** The characters in a tool's, a resource's or a prompt's blocks. Hosts put their limit on those. */
function sizeOf({ content, contents, messages }: Record<string, unknown>): number | undefined {
  const blocks = content ?? contents ?? messages;
  if (!Array.isArray(blocks)) return undefined;
  return blocks.reduce((size: number, entry) => {
    const block = entry?.content ?? entry;
    const { text, data, blob } = Object(block?.resource ?? block);
    return size + String(text ?? data ?? blob ?? '').length;
  }, 0);
}
