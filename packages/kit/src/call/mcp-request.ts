import type { ProtocolEra } from '@modelcontextprotocol/server';
import { parseAccept } from 'hono/utils/accept';
import type { Access, Principal } from '../auth/principal.ts';
import type { Refusal } from '../base/refusal.ts';
import type { Settings } from '../base/settings.ts';
import type { Message } from '../http/message.ts';
import type { RequestContext } from '../http/request-context.ts';
import type { CompiledSchema } from '../schema/schema.ts';

/** Anything that a request can address: a tool, a resource, a prompt, a JSON-RPC method or an extension's offer. */
export interface Addressable {
  kind: 'tool' | 'resource' | 'prompt' | 'method' | 'event' | 'skill';
  /** For a resource, its URI or URI template. */
  name: string;
  description: string;
  access: Access;
  input?: CompiledSchema;
  /** A view is public, but names its tool. This is that tool's access, and hides the view wherever the tool is hidden. */
  listedAs?: Access;
  /** Left out under READ_ONLY. */
  changes?: boolean;
  /** Asks for a confirmation, and has the lower rate limit. */
  destructive?: boolean;
  /** For a tool whose receipts must last longer than the usual day. */
  receiptLifetime?: number;
}

/** The request's context, once its MCP message has been read and its credential, if any, verified. */
export interface McpRequest extends RequestContext {
  settings: Settings;
  message: Message;
  era: ProtocolEra;
  principal?: Principal;
  /** What the message addresses. Access is checked for this, and the request's server holds nothing else. */
  target?: Addressable;
  /** The tool that the client called, if that has passed the call on to `target`. */
  via?: Addressable;
  /** What the call was refused with, once it has been. The reply has only its text. */
  refusal?: Refusal;
}

/** Whether the client takes this media type. One that does not say takes any. */
export function accepts(ctx: McpRequest, type: 'application/json' | 'text/event-stream'): boolean {
  const accept = ctx.request.headers.get('accept')?.toLowerCase();
  if (!accept) return true;
  const ranges = parseAccept(accept);
  const [closest] = [type, type.replace(/\/.*/, '/*'), '*/*'].flatMap((name) =>
    ranges.filter((range) => range.type === name),
  );
  return closest !== undefined && closest.q > 0;
}
