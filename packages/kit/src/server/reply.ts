import {
  type CallToolResult,
  INTERNAL_ERROR,
  INVALID_PARAMS,
  type JSONRPCResponse,
  ProtocolErrorCode,
} from '@modelcontextprotocol/server';
import { wellFormed } from '../base/json.ts';
import { mask } from '../base/log.ts';
import { codeIn } from '../base/refusal.ts';
import type { McpRequest } from '../call/mcp-request.ts';

// A request's outcome is read from its reply, whoever made that: a tool, the core or the SDK by itself.

const READ_ONLY = 'This server is read-only for now, so it offers no tool that changes something.';

/** Logs the reply's outcome, and gives the reply as it may be sent. */
export function finishReply(ctx: McpRequest, reply: JSONRPCResponse): JSONRPCResponse {
  if ('error' in reply) {
    const { error } = reply;
    ctx.line.rpc_code = error.code;
    // Thrown outside every guard, such as while a schema was being listed.
    if (error.code === INTERNAL_ERROR && !codeIn(error.message)) error.message = mask(error.message, ctx.line).message;
    // A host may still have the list from before. It is said of any unknown tool, so that it gives no hidden one away.
    const isUnknownTool = ctx.message.method === 'tools/call' && !ctx.target && error.code === INVALID_PARAMS;
    if (isUnknownTool && ctx.settings.READ_ONLY) error.message += `. ${READ_ONLY}`;
  }
  ctx.line.outcome = outcomeOf(reply);
  if ('result' in reply) ctx.line.result_size = sizeOf(reply.result);
  // Lists hold no user's text, and are long. The id must go back as it came.
  return ctx.message.method.endsWith('/list') ? reply : ({ ...wellFormed(reply), id: reply.id } as JSONRPCResponse);
}

function outcomeOf(reply: JSONRPCResponse): string {
  if ('error' in reply) {
    const { code, message, data } = reply.error;
    if (code === ProtocolErrorCode.MissingRequiredClientCapability) return 'missing_capability';
    return codeIn(message) ?? (Object(data).reason === 'invalid_request_state' ? 'confirmation_invalid' : 'rejected');
  }
  const { isError, content, resultType, _meta } = reply.result as Partial<CallToolResult>;
  if (isError) return (content?.[0]?.type === 'text' && codeIn(content[0].text)) || 'tool_error';
  if (resultType === 'input_required') return resultType;
  return _meta?.replayed ? 'replayed' : 'ok';
}

/** Of a tool's, a resource's or a prompt's blocks, which is what hosts put a limit on. */
function sizeOf({ content, contents, messages }: Record<string, unknown>): number | undefined {
  const blocks = content ?? contents ?? messages;
  if (!Array.isArray(blocks)) return undefined;
  return blocks.reduce((size: number, entry) => {
    const block = entry?.content ?? entry;
    const { text, data, blob } = Object(block?.resource ?? block);
    return size + String(text ?? data ?? blob ?? '').length;
  }, 0);
}
