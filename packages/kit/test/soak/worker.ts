import { env } from 'cloudflare:workers';
import { defineConnection, defineTool, path } from '@mcp-edge/kit';
import * as z from 'zod';
import build from '#build';
import { features, identity } from '../../../../src/features.ts';
import { createWorker } from '../../src/server/worker.ts';
import { notes, payments } from './careless-tools.ts';

// The examples, and what neither of them has, such as a connection and an approval. DESK_BASE_URL points at desk.ts.

const desk = defineConnection({
  name: 'desk',
  baseUrl: 'https://desk.invalid',
  auth: 'oauth',
  endpoints: { authorization: '/authorize', token: '/token' },
});
const Me = z.object({ user: z.string() });
const Refund = z.object({ ticket: z.string() });

const offers = [
  defineTool({
    name: 'desk_user',
    description: 'Say who the user is at the desk.',
    access: 'signed-in',
    uses: [desk],
    output: Me,
    run: (_args, call) => desk.get(call, path`/me`, Me),
  }),
  defineTool({
    name: 'refund',
    description: 'Refund a ticket, after the user approves it in their browser.',
    access: 'signed-in',
    uses: [desk],
    input: Refund,
    output: Refund,
    confirm: ({ ticket }) => `Refund ${ticket}?`,
    confirmBy: 'browser',
    idempotent: true,
    perform: async ({ ticket }, call) => ({ result: await desk.post(call, path`/refunds`, { ticket }, Refund) }),
  }),
];

// A test server's limits are out of reach anyway, and the local limiter would cost each call a write to a Durable Object.
Object.assign(env, { LIMIT_USER: { limit: async () => ({ success: true }) } });

const { worker, TaskRunner, Hub } = createWorker(identity, [...features, { offers }, notes, payments], build);

export default worker;

export * from '../../../../src/features.ts';
export { Hub, TaskRunner };
