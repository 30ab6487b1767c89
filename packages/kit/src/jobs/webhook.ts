import type { Handler } from 'hono';
import { routePath } from 'hono/route';
import type * as z from 'zod';
import type { Awaitable } from '../base/awaitable.ts';
import type { Env } from '../base/env.ts';
import { mask } from '../base/log.ts';
import { Refusal, type RefusalCode } from '../base/refusal.ts';
import { MINUTE } from '../base/time.ts';
import { HttpError } from '../http/http-error.ts';
import type { App } from '../http/request-context.ts';
import { inJob, onlyReading } from '../outside/gate.ts';
import type { Operation } from '../outside/write-record.ts';
import { parseFromService } from '../schema/long-decimals.ts';
import type { Change } from '../storage/change.ts';
import { HandleInUse } from '../storage/claims.ts';
import { WriteConflict } from '../storage/concurrency.ts';
import { collectHandles } from '../storage/handle-ids.ts';
import { Job, type PerformOptions } from './job.ts';
import { contentOf, covers, isOfOtherType, malformed, requireSignature } from './webhook-event.ts';
import { SCHEMES, type Scheme } from './webhook-schemes.ts';

/** What came with an event. A header need not be signed. */
export interface Delivery {
  id: string;
  /** By the webhook's `scheme`, such as `issues.opened` or `orders/paid`. */
  type?: string;
  headers: Headers;
}

interface Common<Event> {
  /** The key of the sender's HMAC-SHA256, as the sender shows it. */
  secret(env: Env): string | Uint8Array | undefined;
  /** Milliseconds by which a signed time may differ from the present. The default is five minutes. */
  maxAge?: number;
  input: z.ZodType<Event>;
  /** What the event is known by. A `scheme` knows the sender's own id. */
  id?(event: Event, headers: Headers): string | null | undefined;
  /** Whose handles the change may use, and whose streams hear of it. */
  user?(event: Event, job: Job, delivery: Delivery): Awaitable<string | undefined>;
  /** Whose `{ org }` rows and connections the change may use. */
  org?(event: Event, job: Job, delivery: Delivery): Awaitable<string | undefined>;
}

interface KnownSender {
  scheme: keyof typeof SCHEMES;
  /** The types to handle. `issues` and `issues.*` also cover `issues.opened`. Any other is acknowledged. */
  types?: string[];
  signature?: never;
}

interface OtherSender<Event> extends Pick<Scheme, 'signature' | 'prefix'>, Required<Pick<Common<Event>, 'id'>> {
  scheme?: never;
  types?: never;
}

type EventChange = Omit<Change<never>, 'result'>;

interface Commits<Event> {
  commit(event: Event, job: Job<string | undefined>, delivery: Delivery): Awaitable<EventChange>;
  perform?: never;
}

interface Performs<Event> extends PerformOptions {
  /** Acts on an outside service, at most once for an event. It may return a change, which is stored afterwards. */
  perform(event: Event, job: Job<string | undefined>, operation: Operation, delivery: Delivery): Promise<unknown>;
  commit?: never;
}

type Webhook<Event> = Common<Event> & (KnownSender | OtherSender<Event>) & (Commits<Event> | Performs<Event>);

/**
 * The handler of a signed webhook. However often an event is sent, it is handled once.
 * @example
 * new Hono<App>().post('/webhooks/billing', webhook({
 *   scheme: 'stripe', secret: (env) => env.BILLING_SECRET, types: ['invoice.paid'],
 *   input: Paid, commit: (event) => ({ statements: [sql`…`] }),
 * }))
 */
export function webhook<Event>(definition: Webhook<Event>): Handler<App> {
  if (!definition.commit === !definition.perform)
    throw new Error('A webhook has exactly one of "commit" and "perform".');
  const scheme = schemeOf(definition);
  const { types, maxAge = 5 * MINUTE } = definition;
  return async (c) => {
    const { env, origin, request, line } = c.var.ctx;
    const { headers } = request;
    const body = Buffer.from(await c.req.arrayBuffer());
    await requireSignature(scheme, { secret: definition.secret(env) ?? '', headers, body }, maxAge);
    const acknowledge = () => c.body(null, scheme.status ?? 204);
    // A sender repeats what is refused, and in the end turns the webhook off.
    const ignore = () => {
      line.outcome = 'ignored';
      return acknowledge();
    };

    const { content, exact } = contentOf(body.toString(), headers);
    const fields = Object(content);
    // Slack asks this before it sends any event.
    if (fields.type === 'url_verification' && fields.challenge) return c.json({ challenge: fields.challenge });
    const known = scheme.identify?.(fields, headers);
    const type = typeof known?.type === 'string' ? known.type : undefined;
    if (types && type && !types.some((each) => covers(each, type))) return ignore();
    if (types && !type) throw new HttpError(400, 'malformed', 'This event has no type.');
    const [{ data: event, error }, handles] = collectHandles(() => parseFromService(definition.input, content, exact));
    if (error && isOfOtherType(error.issues, content)) return ignore();
    if (error) throw malformed(error, content);
    const id = definition.id ? definition.id(event, headers) : known?.id;
    // It would pass for a repeat of every other event that has none.
    if (String(id ?? '') === '') throw new HttpError(400, 'malformed', 'This event has no id.');
    const delivery = { id: id as string, type, headers };

    // The path is not signed, and has many spellings. So an event is known by its route.
    const anonymous = new Job({ env, name: routePath(c), origin, signal: request.signal, sharesKeys: true, handles });
    const work = onlyReading(inJob('this part of a webhook'), () =>
      Job.running(anonymous, () => handle(definition, delivery, event, anonymous)),
    );
    // A sender that hangs up must not cut the work off between an outside effect and its receipt.
    c.var.ctx.defer(work.catch(() => {}));
    await work.catch((failure: unknown) => {
      // Often the very effect that set the event off still holds the handle. Some senders never repeat after a 4xx.
      const isTemporary = failure instanceof HandleInUse || failure instanceof WriteConflict;
      if (!isTemporary && !(failure instanceof Refusal && WORTH_RESENDING.includes(failure.code) && definition.perform))
        throw failure;
      const { code, message } = mask(failure, line);
      throw new HttpError(503, code, message, { headers: { 'Retry-After': '30' } });
    });
    return acknowledge();
  };
}

const WORTH_RESENDING: RefusalCode[] = ['outcome_unknown', 'limit_exceeded', 'connection_required'];

function schemeOf<Event>(definition: Webhook<Event>): Scheme {
  if (definition.signature) return { signature: definition.signature, prefix: definition.prefix };
  const scheme: Scheme | undefined = SCHEMES[definition.scheme];
  if (!scheme) throw new Error(`A webhook needs a "signature", or a "scheme": ${Object.keys(SCHEMES).join(', ')}.`);
  if (scheme.needsTypes && !definition.types)
    throw new Error(
      `A webhook from ${definition.scheme} must list its "types", since the body does not say which it is.`,
    );
  return scheme;
}

async function handle<Event>(definition: Webhook<Event>, delivery: Delivery, event: Event, anonymous: Job) {
  const { id } = delivery;
  const user = await definition.user?.(event, anonymous, delivery);
  const org = await definition.org?.(event, anonymous, delivery);
  const inOrg = org === undefined ? anonymous : anonymous.inOrg(org);
  const job: Job<string | undefined> = user === undefined ? inOrg : inOrg.as(user);
  if (definition.perform)
    await job.perform(id, (each, operation) => definition.perform(event, each, operation, delivery), definition);
  else await job.commit(id, async (each) => ({ ...(await definition.commit(event, each, delivery)), result: null }));
}
