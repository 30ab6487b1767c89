import { createHmac, randomUUID } from 'node:crypto';
import { sign } from '@octokit/webhooks-methods';
import { createSHA256HMAC } from '@shopify/shopify-api/runtime';
import { verifySlackRequest } from '@slack/bolt/dist/receivers/verify-request.js';
import { Webhook } from 'standardwebhooks';
import Stripe from 'stripe';
import { describe, expect, test } from 'vitest';
import { covers } from '../../src/jobs/webhook-event.ts';
import { testServer } from '../../testing/server.ts';

const SECRET = `whsec_${btoa('twenty-four random bytes')}`;
const server = await testServer({
  entry: 'packages/kit/test/fixtures/webhooks.ts',
  schema: 'CREATE TABLE seen (type TEXT, event TEXT)',
  vars: { SECRET },
});

const now = () => Math.floor(Date.now() / 1000);
const FORM = { 'Content-Type': 'application/x-www-form-urlencoded' };

/** The headers of one delivery, signed by the sender's own library. */
const SENDERS = {
  github: async (body, { id, secret, type = 'issues' }) => ({
    'X-Hub-Signature-256': await sign(secret, body),
    'X-GitHub-Delivery': id,
    'X-GitHub-Event': type,
  }),
  shopify: async (body, { id, secret, type = 'orders/paid' }) => ({
    'X-Shopify-Hmac-Sha256': await createSHA256HMAC(secret, body),
    'X-Shopify-Webhook-Id': id,
    'X-Shopify-Topic': type,
  }),
  // Slack's libraries only verify, so Bolt judges this signature.
  slack(body, { secret, time }) {
    const signature = `v0=${createHmac('sha256', secret).update(`v0:${time}:${body}`).digest('hex')}`;
    const headers = { 'x-slack-signature': signature, 'x-slack-request-timestamp': time };
    verifySlackRequest({ signingSecret: secret, body, headers, nowMilliseconds: time * 1000 });
    return headers;
  },
  standard: (body, { id, secret, time }) => ({
    'webhook-signature': `v1,${'A'.repeat(43)}= ${new Webhook(secret).sign(id, new Date(time * 1000), body)}`,
    'webhook-id': id,
    'webhook-timestamp': time,
  }),
  stripe: (payload, { secret, time }) => ({
    'Stripe-Signature': Stripe.webhooks.generateTestHeaderString({ payload, secret, timestamp: time }),
  }),
};

async function deliver(route, content, { headers, changed = '', sender = route, ...given } = {}) {
  const body = typeof content === 'string' ? content : JSON.stringify(content);
  const delivery = { id: randomUUID(), secret: SECRET, time: now(), ...given };
  const signed = await (SENDERS[sender] ?? SENDERS.stripe)(body, delivery);
  const init = { method: 'POST', body: body + changed, headers: { ...signed, ...headers } };
  const response = await fetch(`${server.origin}/webhooks/${route}`, init);
  return { status: response.status, text: await response.text() };
}

/** What has been handled since this was last called. */
const handled = async () =>
  (await server.sql('DELETE FROM seen RETURNING type, event')).map(({ type, event }) => [type, JSON.parse(event)]);
const paid = (id = randomUUID(), more = {}) => ({ id, type: 'invoice.paid', cents: 5, ...more });

// Where the id is a header, two events have the same body.
describe.for([
  ['github', () => ({ action: 'opened', title: 'Größe' }), 'issues.opened', 204],
  ['shopify', () => ({ id: 1 }), 'orders/paid', 204],
  ['slack', (event_id) => ({ type: 'event_callback', event_id, event: { type: 'app_mention' } }), 'app_mention', 200],
  ['standard', () => ({ type: 'contact.created' }), 'contact.created', 204],
  ['stripe', paid, 'invoice.paid', 204],
])('a webhook from %s', ([route, eventOf, type, status]) => {
  test('counts each event once, however often it is sent', async () => {
    const ids = [randomUUID(), randomUUID()];
    for (const [earlier, id] of [...ids, ...ids].entries())
      expect((await deliver(route, eventOf(id), { id, time: now() - earlier })).status).toBe(status);
    expect((await handled()).map(([seen]) => seen)).toEqual([type, type]);
  });

  test('refuses another secret, a changed body, and a signed time that is not the present', async () => {
    const isTimed = !['github', 'shopify'].includes(route);
    const times = isTimed ? [{ time: 1 }, { time: now() - 400 }, { time: now() + 400 }] : [];
    for (const wrong of [{ secret: `whsec_${btoa('another')}` }, { changed: ' ' }, ...times])
      expect((await deliver(route, eventOf(randomUUID()), wrong)).status).toBe(401);
    expect(await handled()).toEqual([]);
  });
});

test('a delivery is not replayed under other headers if its id and its state are read from the body', async () => {
  const statuses = [];
  for (const financial_status of ['pending', 'paid', 'paid'])
    statuses.push((await deliver('orders', { id: 7, financial_status }, { sender: 'shopify' })).status);
  expect([statuses, (await handled()).length]).toEqual([[400, 204, 204], 1]);
});

test('a long decimal keeps its digits, unless the input asks for a number', async () => {
  const exact = '1.234567890123456789';
  await deliver('priced', `{"id":"a","near":${exact},"exact":${exact}}`);
  expect(await handled()).toEqual([[null, { id: 'a', near: Number(exact), exact }]]);
});

test('a type that is not listed is acknowledged, though its body fits', async () => {
  const replies = [
    await deliver('github', { zen: 'Keep it simple.' }, { type: 'ping' }),
    await deliver('github', { action: 'closed' }),
    await deliver('github', { action: 'created' }, { type: 'starred' }),
    await deliver('github', { action: 'created' }, { type: 'star' }),
    await deliver('shopify', { id: 1 }, { type: 'orders/cancelled' }),
  ];
  expect(replies.map(({ status }) => status)).toEqual(Array(5).fill(204));
  expect(await handled()).toEqual([['star.created', { action: 'created' }]]);
  await expect.poll(() => server.logs.filter(({ outcome }) => outcome === 'ignored').length).toBe(4);
});

test.for(['stripe', 'literal', 'union', 'discriminated'])(
  'a type that the input (%s) does not take is acknowledged, and a broken event of its own type is not',
  async (route) => {
    const events = [{ id: 'a', type: 'customer.created' }, paid('b', { cents: 'five' }), { id: 'c', cents: 5 }];
    const replies = await Promise.all(events.map((event) => deliver(route, event)));
    expect([replies.map(({ status }) => status), await handled()]).toEqual([[204, 400, 400], []]);
  },
);

test("Slack's challenge is answered, if it is signed", async () => {
  const asked = { type: 'url_verification', challenge: 'abc' };
  expect(await deliver('slack', asked)).toEqual({ status: 200, text: '{"challenge":"abc"}' });
  expect([(await deliver('slack', asked, { secret: 'another' })).status, await handled()]).toEqual([401, []]);
});

test('a form is read, and so is JSON in its payload', async () => {
  const command = { command: '/note', text: 'a & b', trigger_id: '1' };
  const closed = { type: 'view_closed', view: { id: 'V1' } };
  const payload = (event) => `${new URLSearchParams({ payload: JSON.stringify(event) })}`;
  await deliver('slack', `${new URLSearchParams(command)}`, { headers: FORM });
  await deliver('slack', payload(closed), { headers: FORM });
  await deliver('github', payload({ action: 'opened' }), { headers: FORM });
  expect(await handled()).toEqual([
    ['/note', command],
    ['view_closed', closed],
    ['issues.opened', { action: 'opened' }],
  ]);
});

describe('a sender that is spelled out', () => {
  test('is held to the time in its prefix, unless maxAge says otherwise', async () => {
    const statuses = [];
    for (const time of [1, Date.now() - 400_000, '2020-01-01T00:00:00Z', now(), Date.now(), new Date().toISOString()]) {
      const body = JSON.stringify(paid());
      const signature = `t=${time},v1=${createHmac('sha256', SECRET).update(`${time}.${body}`).digest('hex')}`;
      statuses.push((await deliver('literal', body, { headers: { 'Stripe-Signature': signature } })).status);
    }
    expect(statuses).toEqual([401, 401, 401, 204, 204, 204]);
    expect([(await deliver('patient', paid(), { time: 1 })).status, (await handled()).length]).toEqual([204, 4]);
  });

  test('can have its id in a header', async () => {
    for (const id of ['a', 'b', 'a']) await deliver('header', {}, { headers: { 'X-Id': id } });
    expect([(await deliver('header', {})).status, (await handled()).length]).toEqual([400, 2]);
  });

  test('has ids of 64 bits told apart, or hears how to take them', async () => {
    const ids = ['820982911946154508', '820982911946154509'];
    for (const id of ids) await deliver('long', `{"id":${id}}`);
    expect(await deliver('numbered', `{"id":${ids[0]}}`)).toEqual({
      status: 400,
      text: expect.stringContaining('z.coerce.string()'),
    });
    expect(await handled()).toEqual(ids.map((id) => [null, { id }]));
  });
});

test.for([
  ['invoice.*', 'invoice.paid', true],
  ['*', 'star.created', true],
  ['orders', 'orders/paid', true],
  ['ORDERS_PAID', 'orders/paid', true],
  ['invoice.*', 'invoiceitem.created', false],
  ['issues', 'issue_comment.created', false],
])('whether the listed type "%s" covers %s is %s', ([listed, type, expected]) => {
  expect(covers(listed, type)).toBe(expected);
});
