import { quote, Refusal } from '../base/refusal.ts';
import { SECOND } from '../base/time.ts';
import { type Answer, MOVED } from '../outside/answer.ts';
import { withHints } from '../outside/gate.ts';
import { type Api, BEARER } from './definition.ts';
import type { Failure } from './failure.ts';
import { noteHidden } from './hidden-values.ts';
import { asBasic, maskerFor } from './mask.ts';
import { failureIn } from './reading.ts';
import { type Reply, replyFrom } from './reply.ts';
import { placeKeys } from './send-as.ts';
import { baseUrlOf } from './settings.ts';
import { inDoubt, refusalFor } from './status.ts';

const MAX_REDIRECTS = 5;
const CHECK_TIMEOUT = 5 * SECOND;

export interface Outgoing {
  method: string;
  isWrite: boolean;
  url: URL;
  headers: Headers;
  body?: string;
  signal?: AbortSignal;
}

/** A reply, and what is wrong if it is no success. */
export interface Exchanged {
  reply: Reply;
  failure?: Failure;
}

/** What is needed of a call or a task. */
interface Sender {
  fetch(url: URL, init: RequestInit): Promise<Response>;
}

/** The request's headers, over the connection's, over two that some APIs insist on and a Worker does not send. */
export function headersFor(api: Api, origin: string, own: Record<string, string | undefined> = {}): Headers {
  const headers = new Headers({ Accept: 'application/json, */*;q=0.5', 'User-Agent': `mcp-server (${origin})` });
  for (const [name, value] of [...Object.entries(api.headers ?? {}), ...Object.entries(own)]) {
    if (value === undefined) continue;
    if (/[^ -~]/.test(value)) throw new Refusal('invalid_input', `The header ${name} may hold only printable ASCII.`);
    headers.set(name, value);
  }
  return headers;
}

export type Server = { env: object; origin: string; org?: string };

/** The API's answer to this key on the connection's `check`, if it has one. */
export async function sendCheck(api: Api, { env, origin, org }: Server, key: string): Promise<Exchanged | undefined> {
  if (api.auth !== 'key' || !api.check) return undefined;
  const url = api.check.under(baseUrlOf(api, { env, org }));
  const outgoing = {
    method: 'GET',
    isWrite: false,
    url,
    headers: headersFor(api, origin),
    signal: AbortSignal.timeout(CHECK_TIMEOUT),
  };
  return exchange(api, { fetch: (to, init) => fetch(to, init) }, outgoing, key);
}

/** Whether the API refuses a stored key on the connection's `check`. Undefined if there is no telling. */
export async function refusesKey(api: Api, server: Server, key: string): Promise<boolean | undefined> {
  const checked = await sendCheck(api, server, key);
  if (!checked) return undefined;
  const { reply, failure } = checked;
  if (failure?.kind === 'unavailable') throw refusalFor(api, reply, failure);
  if (failure?.kind === 'unauthorized') return true;
  // A key with few permissions is forbidden to read it.
  return !failure || failure.kind === 'forbidden' ? false : undefined;
}

/** "See other" says that a write is done. Its result is not fetched, since that could fail in its turn. */
const isRedirect = (status: number, { isWrite }: Outgoing) =>
  MOVED.includes(status) || status === 302 || (status === 303 && !isWrite);

/** Makes one request with the credential, and follows its redirects inside the origin. Gives any final status. */
export async function exchange(api: Api, sender: Sender, first: Outgoing, token?: string): Promise<Exchanged> {
  let outgoing = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const exchanged = await sendOnce(api, sender, outgoing, token, redirects > 0);
    const { status, headers } = exchanged.reply;
    if (!isRedirect(status, outgoing)) return exchanged;
    if (outgoing.isWrite && status === 302) throw inDoubt(`${api.title} answered 302.`);
    const url = URL.parse(headers.get('location') ?? '', outgoing.url.href);
    if (url?.origin !== first.url.origin) {
      const place = quote(url?.origin ?? '');
      throw new Refusal(
        'forbidden',
        `${api.title} redirects this to ${place}, and this server talks only to ${first.url.origin}.`,
      );
    }
    outgoing = { ...outgoing, url };
  }
  throw new Refusal('unavailable', `${api.title} redirected this more than ${MAX_REDIRECTS} times.`);
}

async function sendOnce(
  api: Api,
  sender: Sender,
  outgoing: Outgoing,
  token: string | undefined,
  isRedirected: boolean,
) {
  const { url, method, headers, body, signal } = withCredential(api, outgoing, token);
  const hide = maskerFor(token, ...(Array.isArray(api.sendAs) ? (token?.split(':') ?? []) : []));
  let exchanged: Exchanged | undefined;

  async function read(response: Response): Promise<Exchanged> {
    const { reply, unmasked } = await replyFrom(response, hide);
    if (unmasked) noteHidden(api, sender, unmasked, hide);
    return isRedirect(reply.status, outgoing)
      ? { reply }
      : { reply, failure: failureIn(api, reply, outgoing, isRedirected) };
  }
  // In a `perform` or a step the gate asks for this reading, before it records what became of a write.
  async function readForGate(response: Response): Promise<Answer | undefined> {
    exchanged = await read(response);
    return isRedirect(response.status, outgoing) ? undefined : answerOf(exchanged);
  }

  try {
    const init = { method, headers, body, signal, redirect: 'manual' };
    const response = await withHints({ read: readForGate }, () => sender.fetch(url, init));
    return exchanged ?? (await read(response));
  } catch (failure) {
    if (failure instanceof Refusal) throw failure;
    const cause = hide(String(failure));
    if (outgoing.isWrite) throw inDoubt(`${api.title} did not answer.`, cause);
    throw new Refusal('unavailable', `${api.title} did not answer. Try again shortly.`, { cause });
  }
}

function answerOf({ reply, failure }: Exchanged): Answer {
  if (!failure) return { state: 'done', isFailure: false };
  const { kind, wait, mayHaveActed } = failure;
  const isBusy = kind === 'throttled' || (reply.status === 503 && wait !== undefined);
  return { state: mayHaveActed ? 'unknown' : 'refused', isFailure: true, throttled: isBusy ? { wait } : undefined };
}

function withCredential(api: Api, outgoing: Outgoing, token?: string): Outgoing {
  const { sendAs = BEARER } = api;
  const url = new URL(outgoing.url);
  const headers = new Headers(outgoing.headers);
  if (token === undefined) return { ...outgoing, headers };
  if (sendAs === 'basic') headers.set('Authorization', `Basic ${asBasic(token)}`);
  else placeKeys(api, sendAs, token, url, headers);
  return { ...outgoing, url, headers };
}
