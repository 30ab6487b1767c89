import type * as z from 'zod';
import { isUnavailable, Refusal } from '../base/refusal.ts';
import { SECOND } from '../base/time.ts';
import { bodyFrom } from '../outside/body.ts';
import { awaited, currentRecord, isRead, withHints } from '../outside/gate.ts';
import { parseFromService } from '../schema/long-decimals.ts';
import { type Content, spellContent } from './content.ts';
import type { Caller, Credentials } from './credentials.ts';
import type { Api } from './definition.ts';
import { withHiddenValues } from './hidden-values.ts';
import type { Path } from './path.ts';
import type { Reply } from './reply.ts';
import { type Exchanged, exchange, headersFor, type Outgoing, refusesKey } from './request.ts';
import { baseUrlOf } from './settings.ts';
import { refusalFor, whatWasSaid } from './status.ts';

const DEFAULT_TIMEOUT = 15 * SECOND;
const MAX_TRIES = 3;
/** If the API asks for a longer wait, the caller is told and decides. */
const MAX_WAIT = 5 * SECOND;

export type Method = 'GET' | 'HEAD' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';

export interface SendOptions<Body> extends Content {
  /** What the reply's body must be. */
  schema?: z.ZodType<Body>;
  /** This POST only reads, as a search or a GraphQL query does. So any phase may send it, and it is tried again as a GET is. */
  isRead?: boolean;
}

/** Gives a reply that says success, or throws a `Refusal`. */
export const send: typeof request = (...given) => awaited(request(...given));

async function request<Body>(
  api: Api,
  credentials: Credentials,
  call: Caller,
  method: Method,
  path: Path,
  options: SendOptions<Body>,
): Promise<Reply<Body>> {
  try {
    const baseUrl = api.baseUrlIn ? await credentials.baseUrl(call) : baseUrlOf(api, call);
    const outgoing = prepare(api, call, method, path.under(baseUrl, api.spelling), options);
    if (outgoing.isWrite && outgoing.body) outgoing.body = withHiddenValues(api, call, outgoing.body);
    const hints = { url: outgoing.url, keyHeader: api.idempotencyHeader ?? 'Idempotency-Key', isRead: options.isRead };
    const { reply, failure } = await withHints(hints, () => authorized(api, credentials, call, outgoing));
    if (failure) throw refusalFor(api, reply, failure);
    return (options.schema ? { ...reply, body: parseBody(api, reply, options.schema) } : reply) as Reply<Body>;
  } catch (failure) {
    // The gate records every write of a connection, and overrules `definite` if one may have gone through.
    // The error is marked and not copied, because later code tells its class, such as `DefinitionError`.
    if (failure instanceof Refusal && failure.code !== 'outcome_unknown') Object.assign(failure, { definite: true });
    throw failure;
  }
}

function prepare(api: Api, call: Caller, method: Method, url: URL, options: SendOptions<unknown>): Outgoing {
  const { body, headers } = spellContent(options, api.spelling);
  const isWrite = !isRead({ method, url: url.href }, bodyFrom(body), options);
  // In `perform`, `call.fetch` has the operation's time-out. Elsewhere a read also ends when its client leaves.
  const isInPerform = currentRecord()?.isInTask === false;
  const limits: AbortSignal[] = [];
  if (!isInPerform) limits.push(AbortSignal.timeout(api.timeout ?? DEFAULT_TIMEOUT));
  if (!isInPerform && !isWrite) limits.push(call.signal);
  return {
    method,
    isWrite,
    url,
    body,
    headers: headersFor(api, call.origin, headers),
    signal: AbortSignal.any(limits),
  };
}

/** A request whose credential was refused did nothing, so even a write is sent once more with a renewed one. */
async function authorized(api: Api, credentials: Credentials, call: Caller, outgoing: Outgoing): Promise<Exchanged> {
  const attempt = (token?: string) => withRetries(outgoing, () => exchange(api, call, outgoing, token));
  const token = await credentials.token(call, outgoing.url);
  const first = await attempt(token);
  const { reply, failure } = first;
  if (failure?.kind !== 'unauthorized' || failure.mayHaveActed || token === undefined) return first;
  const isDead = await refusesKey(api, call, token);
  if (isDead === false) return first;
  return attempt(
    await credentials.replace(call, outgoing.url, { token, isDead, said: whatWasSaid(api, reply, failure) }),
  );
}

async function withRetries({ isWrite, signal }: Outgoing, attempt: () => Promise<Exchanged>): Promise<Exchanged> {
  // A task's step cannot run again once it has written, so a write of its that is rate-limited is retried here.
  const mayRetry = !isWrite || currentRecord()?.isInTask;
  for (let tries = 1; mayRetry && tries < MAX_TRIES; tries++) {
    const exchanged = await attempt().catch((failure: unknown) => {
      if (isWrite || signal?.aborted || !isUnavailable(failure)) throw failure;
    });
    const wait = exchanged?.failure?.wait ?? tries * (100 + Math.random() * 200);
    if (exchanged && (!isTemporary(exchanged, isWrite) || wait > MAX_WAIT)) return exchanged;
    await scheduler.wait(wait);
  }
  return attempt();
}

function isTemporary({ reply: { status }, failure }: Exchanged, isWrite: boolean): boolean {
  if (failure?.kind === 'throttled') return !failure.mayHaveActed;
  return failure?.kind === 'unavailable' && !isWrite && status !== 501 && status <= 504;
}

function parseBody<Body>({ title }: Api, { body, exactBody, isCut }: Reply, schema: z.ZodType<Body>): Body {
  if (isCut) throw new Refusal('limit_exceeded', `The reply of ${title} is larger than 4 MiB. Ask for less at a time.`);
  const parsed = parseFromService(schema, body, exactBody);
  if (parsed.success) return parsed.data;
  const causes = parsed.error.issues.slice(0, 5).map(({ path, code }) => `${path.join('.')}: ${code}`);
  const problem = `The reply of ${title} is not what this server expects. Its log says how it differs.`;
  const cause = `The reply does not fit its schema. ${causes.join('; ')}`;
  throw new Refusal('internal', problem, { cause });
}
