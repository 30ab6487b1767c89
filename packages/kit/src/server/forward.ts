import type { RegisteredTool } from '@modelcontextprotocol/server';
import { longNumbersIn } from '../base/json.ts';
import type { Tool } from '../define/tool.ts';
import type { ServedRequest } from './offers.ts';

/**
 * Turns the call of a tool that only passes calls on into a call of the tool that it names. Every later step, from the
 * check of access to the receipt, then sees a direct call.
 */
export function forwardCall(ctx: ServedRequest): void {
  const { target: via, message } = ctx;
  const forwarded = via && 'forward' in via && via.forward?.(ctx);
  if (!forwarded) return;
  const { name } = forwarded.target;
  const params = { ...message.params, arguments: forwarded.arguments };
  // A model may have sent the arguments as JSON in a text.
  const packed = Object(message.params.arguments).arguments;
  const longNumbers = typeof packed === 'string' ? longNumbersIn(packed.trim()) : message.longNumbers;
  ctx.via = via;
  ctx.target = forwarded.target;
  ctx.line.name = name;
  // The body keeps the name that was sent, because the SDK compares it with the Mcp-Name header.
  ctx.message = { ...message, name, longNumbers, params: { ...params, name }, body: { ...message.body, params } };
}

/** The SDK checks a call's headers against the tool's name and schema, so it gets those of the tool that the client called. */
export function standIn(registered: RegisteredTool, { name, input }: Tool): void {
  registered.update({ name });
  registered.inputSchema = input.forSdk;
}
