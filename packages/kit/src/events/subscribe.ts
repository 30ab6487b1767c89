import {
  EventsError,
  type EventsOptions,
  type WebhookSubscriptionRecord,
} from '@modelcontextprotocol/server/ext/events';
import sql from 'sql-template-tag';
import type { Principal } from '../auth/principal.ts';
import { withRetry } from '../base/retry.ts';
import { DAY, MINUTE } from '../base/time.ts';
import type { McpRequest } from '../call/mcp-request.ts';
import { requireKeys } from '../connections/encryption.ts';
import { KEYS_SETTING, setting } from '../connections/settings.ts';
import { countRequest } from '../http/rate-limits.ts';
import { d1Store, select, transact } from '../storage/store.ts';
import { guardsFor } from './access.ts';
import { wakeSubscription } from './announce.ts';
import { CALLBACK_RULE, isPublicCallback, post } from './callback.ts';
import { type Page, type Reading, startOf } from './log.ts';
import { subscriberOf } from './subscriber.ts';
import { findSubscription, requireRoom, type Subscription, saveSubscription } from './subscriptions.ts';

/** Shorter than events are kept, so that each refresh moves a quiet subscription's cursor before it is too old. */
const SUBSCRIPTION_LIFETIME = DAY;

/** The store and the sender behind one request. The SDK verifies the callback and words the answer, and deliver.ts does the rest. */
export class WebhookRequest {
  readonly #ctx: McpRequest;
  readonly #isSubscribing: boolean;
  #found?: Subscription;
  #cursor?: number;

  constructor(ctx: McpRequest) {
    this.#ctx = ctx;
    this.#isSubscribing = ctx.message.method === 'events/subscribe';
  }

  /** The SDK's options for webhooks. If they are empty, it does not offer that delivery. */
  options(): EventsOptions {
    const { env, principal, settings } = this.#ctx;
    if (!principal || !setting(env, KEYS_SETTING)) return {};
    const vouchedFor = (settings.SIGN_IN === 'external' && principal.expiresAt) || Infinity;
    return {
      webhookTtlMs: Math.floor(Math.max(MINUTE, Math.min(SUBSCRIPTION_LIFETIME, vouchedFor - Date.now()))),
      webhookSender: post,
      webhookStore: {
        get: (id) => this.#get(principal, id),
        put: (record) => this.#put(principal, record),
        delete: (id) => this.#delete(id),
        // Only the SDK's `emit` and `terminate` list subscriptions, and neither is used.
        async *listByName() {},
      },
    };
  }

  async around<Result extends object>(answer: () => Promise<Result>): Promise<Result> {
    const { env, message, principal } = this.#ctx;
    if (!this.#isSubscribing) return answer();
    if (!principal) throw new EventsError('forbidden', 'forbidden: Sign in to have events sent to a webhook.');
    if (!setting(env, KEYS_SETTING)) {
      const problem = `Delivery by webhook needs the server's setting ${KEYS_SETTING}, which is missing. Poll or stream until its operator has set it.`;
      throw new EventsError('unsupported', problem, { feature: 'deliveryMode', value: 'webhook' });
    }
    requireKeys(env);
    const { url } = Object(message.params.delivery);
    if (typeof url === 'string' && !isPublicCallback(url))
      throw new EventsError('invalidParams', `delivery.url ${CALLBACK_RULE}.`);

    const result = await answer();
    if (!this.#found) return result;
    // The SDK has seen no delivery, so it would answer a refresh with the client's own cursor.
    const { cursor, delivered_at, last_error } = this.#found;
    const lastDeliveryAt = delivered_at === null ? null : new Date(delivered_at).toISOString();
    return {
      ...result,
      cursor: String(cursor),
      deliveryStatus: { active: true, lastDeliveryAt, lastError: last_error },
    };
  }

  /** The SDK's first `check` of a new subscription. It gets no events, since the stored subscription will. */
  async start(reading: Reading, cursor: string | null, maxAge?: number): Promise<Page> {
    const start = await startOf(this.#ctx.env, reading, cursor, maxAge);
    this.#cursor = Number(start.cursor);
    return start;
  }

  async #get({ user }: Principal, id: string): Promise<WebhookSubscriptionRecord | undefined> {
    const { env } = this.#ctx;
    const found = await findSubscription(env, id);
    if (found && found.expires_at > Date.now()) {
      this.#found = found;
      const { name, url, secret, previousSecret, created_at: createdAt, expires_at: expiresAt } = found;
      return { id, principal: user, name, arguments: {}, url, secret, previousSecret, createdAt, expiresAt };
    }
    if (this.#isSubscribing) {
      // The SDK verifies the callback next, and its own limits on that end with this request.
      await countRequest(env.LIMIT_REGISTER, `callbacks of ${user}`, 'new webhook subscriptions');
      await withRetry(() => transact(d1Store(env.DB), [requireRoom(user, id)]));
    }
    return undefined;
  }

  async #put(principal: Principal, record: WebhookSubscriptionRecord): Promise<void> {
    const ctx = this.#ctx;
    const { user, org = null } = principal;
    const { id, name, url, secret, previousSecret, createdAt: created_at, expiresAt: expires_at } = record;
    const cursor = this.#cursor ?? Number(this.#found?.cursor);
    await saveSubscription(
      ctx.env,
      { id, user, org, name, created_at, expires_at, cursor },
      { url, secret, previousSecret, subscriber: await subscriberOf(ctx, principal) },
      guardsFor({ access: ctx.target?.access ?? 'signed-in' }, principal),
    );
    ctx.defer(wakeSubscription(ctx.env, id));
  }

  async #delete(id: string): Promise<boolean> {
    await select(d1Store(this.#ctx.env.DB), sql`DELETE FROM core_subscriptions WHERE id = ${id}`);
    // The SDK deletes only what it has just found, and a retry would find nothing left.
    return true;
  }
}
