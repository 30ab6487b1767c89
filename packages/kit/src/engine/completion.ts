import type { McpServer } from '@modelcontextprotocol/server';
import type * as z from 'zod';
import { Refusal } from '../base/refusal.ts';
import { guardRequest } from '../call/boundary.ts';
import type { McpRequest } from '../call/mcp-request.ts';
import { Round } from '../call/round.ts';
import type { Completers } from '../define/completers.ts';
import { coerce } from '../schema/coerce.ts';
import { CompiledSchema } from '../schema/schema.ts';
import { collectHandles } from '../storage/handle-ids.ts';

const MAX_SUGGESTIONS = 100;

export function serveCompletion(
  server: McpServer,
  ctx: McpRequest,
  input: z.ZodObject,
  completers: Completers<'signed-in', z.ZodObject> = {},
): void {
  server.server.registerCapabilities({ completions: {} });
  server.server.setRequestHandler('completion/complete', ({ params: { argument, context: given } }, sdk) =>
    guardRequest(ctx, async () => {
      const complete = Object.hasOwn(completers, argument.name) ? completers[argument.name] : undefined;
      const [others, handles] = collectHandles(() =>
        validSoFar(input, { ...given?.arguments, [argument.name]: undefined }),
      );
      const round = new Round(ctx, sdk, { value: others, json: given?.arguments ?? {}, handles, ignored: [] });
      const values = complete ? await round.read((call) => complete(argument.value.slice(0, 1000), call, others)) : [];
      return { completion: { values: values.slice(0, MAX_SUGGESTIONS), hasMore: values.length > MAX_SUGGESTIONS } };
    }),
  );
}

export function refuseCompletion(server: McpServer, ctx: McpRequest): void {
  const refusal = new Refusal('not_found', 'There is no such prompt or resource template.');
  server.server.setRequestHandler('completion/complete', () => guardRequest(ctx, () => Promise.reject(refusal)));
}

/** Every argument arrives as text, whatever its type. */
const parsed = (field: z.ZodType, text: string) =>
  field.safeParse(coerce(text, new CompiledSchema(field, 'input').json)).data;

function validSoFar(input: z.ZodObject, given: Record<string, string | undefined>): Record<string, unknown> {
  const fields = Object.entries<z.ZodType>(input.shape);
  return Object.fromEntries(
    fields.map(([name, field]) => [name, given[name] ? parsed(field, given[name]) : undefined]),
  );
}
