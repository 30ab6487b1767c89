import { env } from 'cloudflare:workers';
import * as z from 'zod';

// The same generated tools for every way of serving them: three input fields, two output fields, and no work.

export const IDENTITY = { name: 'bench', version: '1.0.0', description: 'Generated tools.' };

export const NAMES = Array.from({ length: Number((env as { TOOLS: string }).TOOLS) }, (_, index) => `tool_${index}`);

export const describeTool = (name: string) => ({
  description: `Look up items in the collection of ${name}.`,
  inputSchema: z.object({
    query: z.string().max(200).describe('What to look for.'),
    limit: z.int().min(1).max(100).optional(),
    order: z.enum(['newest', 'oldest']).optional(),
  }),
  outputSchema: z.object({ query: z.string(), count: z.int() }),
});

export const answer = ({ query, limit = 0 }: { query: string; limit?: number }) => ({ query, count: limit });

export const resultOf = (structuredContent: Record<string, unknown>) => ({
  content: [{ type: 'text' as const, text: JSON.stringify(structuredContent) }],
  structuredContent,
});

export const callResult = (args: Parameters<typeof answer>[0]) => resultOf(answer(args));

// Two tools that do work, on the table in ../items.ts. They are served only if the binding WORK is set.

export const DOES_WORK = 'WORK' in env;

const Item = z.object({ id: z.int(), text: z.string().max(200) });

export const READ = { description: 'Read an item of yours.', inputSchema: Item.pick({ id: true }), outputSchema: Item };
export const WRITE = {
  description: 'Add an item.',
  inputSchema: Item.pick({ text: true }),
  outputSchema: Item.pick({ text: true }),
};
