import { text } from 'node:stream/consumers';
import { SECOND } from '../src/base/time.ts';
import { deployedOrigin, originAt } from './address.ts';
import { configOf } from './config.ts';
import { DATABASE_OPTIONS, type DatabaseChoice } from './database/choice.ts';
import { withOpen } from './database/open.ts';
import { execute, withDatabase } from './database.ts';
import { prepareLocalServer, startLocalServer } from './local-server.ts';
import { type Operator, OperatorToken, TOKEN_LIFETIME } from './operator-token.ts';
import { mistakeIn } from './worker/mistake.ts';
import { asFlags } from './wrangler.ts';

// Wrangler cannot reach Durable Objects, so some commands go through the Worker.

export const OPERATOR_OPTIONS = { ...DATABASE_OPTIONS, url: { type: 'string' } } as const;

export type OperatorChoice = DatabaseChoice & { url?: string };

// By default a signal skips the handlers of `exit`, which stop a server and remove a partial file.
const interrupt = () => process.exit(130);
const terminate = () => process.exit(143);

export async function asOperator<T>(choice: OperatorChoice, work: (send: Operator) => Promise<T>): Promise<T> {
  const named = choice.url ? originAt(choice.url) : choice.remote ? deployedOrigin(choice) : undefined;
  const token = new OperatorToken();
  let storedAt = Date.now();
  await withDatabase(choice, (d1) => execute(d1, token.storing()));
  process.on('SIGINT', interrupt).on('SIGTERM', terminate);
  let server: Server | undefined;
  try {
    server = named ? { origin: named } : await findOrStart(choice, token);
    const send = token.at(server.origin);
    let answeredAt = Date.now();
    return await work(async (route, body) => {
      if (Date.now() - storedAt > TOKEN_LIFETIME / 2) {
        storedAt = Date.now();
        await withOpen(choice, ({ d1 }) => execute(d1, token.storing()));
      }
      // Wrangler blocks this process for seconds at a time, in which a kept connection may be closed unnoticed. A
      // restore's requests cannot be repeated, so a harmless request goes first and takes that failure.
      if (Date.now() - answeredAt > 2 * SECOND) await send('keys', '').catch(() => {});
      const response = await send(route, body);
      answeredAt = Date.now();
      return response;
    });
  } finally {
    await server?.stop?.();
    // The token expires by itself, and a failure here must not hide how the work went.
    await withOpen(choice, ({ d1 }) => execute(d1, token.deleting())).catch(() => {});
    process.off('SIGINT', interrupt).off('SIGTERM', terminate);
  }
}

interface Server {
  origin: string;
  stop?(): Promise<unknown>;
}

/** The server of `npm start`, or else the same Worker on the same local data, on any free port. */
async function findOrStart(choice: DatabaseChoice, { headers }: OperatorToken): Promise<Server> {
  const probe = (origin: string, signal?: AbortSignal) =>
    fetch(`${origin}/.operator`, { headers, signal }).catch(() => undefined);
  const usual = `http://localhost:${configOf(choice).port}`;
  if ((await probe(usual, AbortSignal.timeout(20 * SECOND)))?.status === 204) return { origin: usual };

  await prepareLocalServer(choice);
  const flags = asFlags({ 'persist-to': choice['persist-to'] });
  const env = choice.env === undefined ? [] : [`--env=${choice.env}`];
  const server = startLocalServer(choice, ['--port=0', '--inspector-port=0', ...env, ...flags], 'ignore');
  const errors = text(server.errors);
  const stop = () => server.child.kill() && server.ended;
  process.on('exit', stop);
  // Wrangler listens before the Worker has loaded, so only an answer shows that it did.
  const answering = server.listening.then(async (origin) => (await probe(origin))?.status === 204 && origin);
  const origin = await Promise.race([answering, server.ended.then(() => false as const)]);
  if (origin) return { origin, stop: async () => stop() };
  await stop();
  const printed = await errors;
  throw new Error(mistakeIn(printed) ?? `The local server did not start.\n${printed}`);
}
