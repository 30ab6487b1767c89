import {
  type CallToolResult,
  INTERNAL_ERROR,
  INVALID_PARAMS,
  type InputRequiredResult,
  MissingRequiredClientCapabilityError,
  ProtocolError,
} from '@modelcontextprotocol/server';
import type { Access } from '../auth/principal.ts';
import { mask } from '../base/log.ts';
import { Refusal } from '../base/refusal.ts';
import type { McpRequest } from './mcp-request.ts';
import { Question } from './question.ts';

// The SDK sends a thrown error's message to the client. So all of an author's code runs inside one of these guards.

/** A handler found that the caller lacks a scope. The request is then answered with a 403 that names it. */
export class MissingScope extends Refusal {
  readonly scope: Access;

  constructor(scope: Access) {
    super('forbidden', `This needs the scope ${scope}.`);
    this.scope = scope;
  }
}

/** An error has no `structuredContent`, because clients would check that against the output schema. */
export const toolError = (text: string): CallToolResult => ({ isError: true, content: [{ type: 'text', text }] });

export async function guardTool<T>(
  ctx: McpRequest,
  work: () => Promise<T>,
): Promise<T | CallToolResult | InputRequiredResult> {
  try {
    return await orQuestion(work);
  } catch (failure) {
    return toolError(refusalFor(failure, ctx).message);
  }
}

/** For resources, prompts, completions and tasks, whose errors are JSON-RPC errors. */
export async function guardRequest<T>(ctx: McpRequest, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (failure) {
    const { code, message } = refusalFor(failure, ctx);
    if (code === 'internal' || code === 'unavailable') throw new ProtocolError(INTERNAL_ERROR, message);
    const { method, name } = ctx.message;
    throw new ProtocolError(INVALID_PARAMS, message, method === 'resources/read' ? { uri: name } : undefined);
  }
}

/** Turns a question that interrupted `work` into the round's result. */
export const orQuestion = <T>(work: () => Promise<T>): Promise<T | InputRequiredResult> =>
  work().catch((interruption: unknown) => {
    if (interruption instanceof Question) return interruption.result();
    throw interruption;
  });

function refusalFor(failure: unknown, ctx: McpRequest): Refusal {
  if (failure instanceof MissingRequiredClientCapabilityError) throw failure;
  // The runtime's errors for a closed connection have no type or code of their own.
  const hasHungUp =
    ctx.request.signal.aborted && !(failure instanceof Refusal) && /abort|closed/i.test(String(failure));
  ctx.refusal = hasHungUp ? new Refusal('unavailable', 'The connection closed.') : mask(failure, ctx.line);
  return ctx.refusal;
}
