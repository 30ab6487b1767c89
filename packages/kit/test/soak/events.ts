import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { fetch } from 'miniflare';
import { MINUTE } from '../../src/base/time.ts';
import { callerOf } from '../../testing/user.ts';
import { receivers, subscription } from '../support/receiver.ts';
import { check, count } from './findings.ts';

// Each customer follows order.placed by webhook, at a receiver that fails at random, and in the end by poll too.

const NAME = 'order.placed';
const hooks = receivers();
const followers = new Map();

/** The help desk is on loopback, and gets its requests as before. */
export const outbound = (request) =>
  new URL(request.url).hostname === '127.0.0.1' ? fetch(request, { redirect: 'manual' }) : hooks.outbound(request);

export async function subscribe(server, customer) {
  const caller = callerOf(server.url, customer.name, customer.key);
  const heard = [];
  const endpoint = hooks.add({
    status(message) {
      heard.push(message);
      const roll = hash('sha256', `${customer.name} attempt ${heard.length}`, 'buffer').readUInt32BE() % 10;
      count('Events', 'attempts at delivery');
      // The server doubles its pause after each failure, and the end of the run waits for the last delivery.
      if (roll >= 4 || heard.at(-5)?.eventId === message.eventId) return 204;
      count('Events', roll === 0 ? 'broken off' : 'refused');
      if (roll === 0) throw new Error('The receiver broke off.');
      return 503;
    },
  });
  const { result, body } = await caller.send('events/subscribe', subscription(NAME, endpoint));
  followers.set(customer, { caller, endpoint, heard, cursor: result?.cursor ?? assert.fail(body) });
}

/** Every committed order has given exactly one event id, to its owner, and nobody has heard of anything else. */
export async function checkEvents(server) {
  // For an announcement that a kill cut off.
  await server.cron();
  const deadline = Date.now() + 2 * MINUTE;
  for (const [{ name }, follower] of followers)
    await check('events', () => checkFollower(server, name, follower, deadline), name);
}

async function checkFollower(server, user, { caller, endpoint, heard, cursor }, deadline) {
  const orders = await server.sql('SELECT id AS order_id, total_cents FROM orders WHERE owner = ? ORDER BY id', user);
  const taken = () => [...new Set(endpoint.taken().map(({ eventId }) => eventId))];
  while (taken().length < orders.length && Date.now() < deadline) await sleep(500);

  const polled = [];
  for (let page = { cursor, hasMore: true }; page.hasMore; ) {
    const { result, body } = await caller.send('events/poll', { name: NAME, cursor: page.cursor });
    page = result ?? assert.fail(body);
    polled.push(...page.events);
  }
  const payloads = polled.map(({ data }) => data).toSorted((a, b) => (a.order_id < b.order_id ? -1 : 1));
  assert.deepEqual(payloads, orders);
  assert.deepEqual(
    taken(),
    polled.map(({ eventId }) => eventId),
  );
  const pairs = (events) => new Set(events.map(({ eventId, data }) => `${eventId} ${data?.order_id}`));
  assert.deepEqual(pairs(heard), pairs(polled));
  for (const _event of polled) count('Events', 'orders heard of under one id');
}
