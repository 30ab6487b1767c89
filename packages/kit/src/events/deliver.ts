import { waitUntil } from 'cloudflare:workers';
import { EventsError, WEBHOOK_SUBSCRIPTION_ID_HEADER } from '@modelcontextprotocol/server/ext/events';
import sql, { type Sql } from 'sql-template-tag';
import { digest } from '../base/crypto.ts';
import type { Env } from '../base/env.ts';
import { MINUTE, SECOND } from '../base/time.ts';
import { KEYS_SETTING, setting } from '../connections/settings.ts';
import { RequestContext } from '../http/request-context.ts';
import type { ServerInfo } from '../http/server-info.ts';
import { d1Store, select } from '../storage/store.ts';
import { accessEnded } from './access.ts';
import { post, signedHeaders } from './callback.ts';
import { type EventOffer, readEvents, resumeFrom } from './log.ts';
import { isStillAllowed, vouchedUntil } from './subscriber.ts';
import { findSubscription, type Subscription } from './subscriptions.ts';

// One subscription's deliveries, in order and one at a time. Its cursor moves only after the receiver's answer, so
// whatever is cut off in between is sent again.

/** Inside the Free plan's 50 queries for one invocation. */
const DELIVERIES_PER_TURN = 8;
const LONGEST_WAIT = 10 * MINUTE;
/** About 9 minutes of retries. The extension asks for a bound, so that one event cannot hold back all later ones. */
const ATTEMPTS = 10;

const GONE = 410;
const TOO_LARGE = 413;

type Host = { env: Env; catalog: ServerInfo };

/** Gives the time at which to go on, if there is more to do. */
export async function deliver(host: Host, id: string, offers: EventOffer[]): Promise<number | undefined> {
  const { env, catalog } = host;
  if (!setting(env, KEYS_SETTING)) return undefined;
  const ctx = new RequestContext(new Request('https://events.invalid'), env, { waitUntil }, catalog);
  for (let count = 0; count < DELIVERIES_PER_TURN; count++) {
    const subscription = await findSubscription(env, id);
    if (!subscription) return undefined;
    const { name, expires_at, retry_at, subscriber } = subscription;
    if (Math.min(expires_at, vouchedUntil(subscriber)) <= Date.now()) return undefined;
    if (retry_at > Date.now()) return retry_at;
    const event = offers.find((offer) => offer.name === name);
    if (!(await deliverNext(ctx, subscription, event))) return undefined;
  }
  return Date.now();
}

/** Says whether there may be more to do. */
async function deliverNext(ctx: RequestContext, subscription: Subscription, offer?: EventOffer): Promise<boolean> {
  const { env } = ctx;
  const { name, user, org, subscriber } = subscription;
  if (!offer) return end(env, subscription, new EventsError('notFound', 'Event type removed', { kind: 'event' }));

  const reader = { user, org: org ?? undefined };
  const from = String(subscription.cursor);
  const { events, cursor, truncated, hasMore } = await readEvents(env, { reader, name }, from, 1);
  const [event] = events;
  if (!event && !truncated) {
    await update(env, subscription, sql`cursor = ${Number(cursor)}, failures = 0`);
    return false;
  }
  if (!(await isStillAllowed(ctx, subscriber, reader, offer.access))) return end(env, subscription, accessEnded());

  const sendGap = (after: string) => send(subscription, `gap ${from}`, { type: 'gap', cursor: after });
  const position = truncated ? String(resumeFrom(from).position) : cursor;
  let outcome = await (truncated ? sendGap(position) : send(subscription, event?.eventId, { ...event, cursor }));
  // An event is skipped only if the receiver accepts a `gap` in its place. So a receiver that is down loses nothing.
  const isHopeless = outcome === TOO_LARGE || (!isAccepted(outcome) && subscription.failures + 1 >= ATTEMPTS);
  if (isHopeless && !truncated) outcome = await sendGap(position);

  if (isAccepted(outcome)) {
    const success = sql`cursor = ${Number(position)}, delivered_at = ${Date.now()}, failures = 0, last_error = NULL`;
    await update(env, subscription, success);
    return hasMore || truncated;
  }
  const error = typeof outcome === 'string' ? outcome : outcome >= 500 ? 'http_5xx' : 'http_4xx';
  const retryAt = Date.now() + Math.min(SECOND * 2 ** subscription.failures, LONGEST_WAIT);
  await update(env, subscription, sql`failures = failures + 1, last_error = ${error}, retry_at = ${retryAt}`);
  return true;
}

const isAccepted = (outcome: number | string): boolean =>
  typeof outcome === 'number' && ((outcome >= 200 && outcome < 300) || outcome === GONE);

/**
 * Gives the receiver's status, or why there is none. A message with the same `key` has the same `webhook-id`. That id
 * includes the subscription, because the SDK's receiver drops an id that it has seen for any subscription.
 */
async function send({ id, url, secret, previousSecret }: Subscription, key: unknown, message: object) {
  const secrets = previousSecret && previousSecret.expiresAt > Date.now() ? [secret, previousSecret.secret] : [secret];
  const body = JSON.stringify(message);
  const type = 'type' in message ? `${message.type}_` : '';
  const signed = await signedHeaders(secrets, `msg_${type}${digest(id, key)}`, body);
  const outcome = await post({ url, body, headers: { ...signed, [WEBHOOK_SUBSCRIPTION_ID_HEADER]: id } });
  return 'error' in outcome ? outcome.error : outcome.status;
}

/** The same id may have been unsubscribed and subscribed again meanwhile, at another cursor. */
const isSame = ({ id, created_at }: Subscription) => sql`id = ${id} AND created_at = ${created_at}`;

const update = (env: Env, subscription: Subscription, changes: Sql) =>
  select(d1Store(env.DB), sql`UPDATE core_subscriptions SET ${changes} WHERE ${isSame(subscription)}`);

/** The receiver is told once. One that misses it finds out at its next refresh. */
async function end(env: Env, subscription: Subscription, { code, message, data }: EventsError): Promise<false> {
  await select(d1Store(env.DB), sql`DELETE FROM core_subscriptions WHERE ${isSame(subscription)}`);
  await send(subscription, subscription.created_at, { type: 'terminated', error: { code, message, data } });
  return false;
}
