import { createHmac } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { sha256 } from '../../src/base/crypto.ts';
import { DAY } from '../../src/base/time.ts';
import { testServer, WITH_TASKS } from '../../testing/index.ts';
import { accessTokenFor } from '../../testing/sign-in/host.ts';
import { callerOf } from '../../testing/user.ts';
import { visitor } from '../../testing/visitor.ts';
import { newSecret, receivers, subscription } from '../support/receiver.ts';

const hooks = receivers();
const server = await testServer({
  entry: 'packages/kit/test/fixtures/events.ts',
  objects: { ROOMS: 'Room' },
  outbound: hooks.outbound,
});
const token = `mcpo_${'e'.repeat(64)}`;
await server.sql('INSERT INTO core_operator_tokens VALUES (?, 9e15)', sha256(token));

const [INVALID, NOT_FOUND, FORBIDDEN, EXHAUSTED, UNSUPPORTED, BAD_CALLBACK] = [
  -32602, -32023, -32024, -32025, -32026, -32027,
];
const soon = (read) => expect.poll(read, { timeout: 60_000, interval: 25 });
const textsOf = (events) => events.map(({ data, type }) => type ?? data.text);
const operate = (verb, body) =>
  fetch(`${server.origin}/.operator/${verb}`, { method: 'POST', body, headers: { Authorization: `Bearer ${token}` } });

const emit = (user, name, text, more = {}) => user.tool('by_commit', { name, text, ...more });
const poll = async (user, name, cursor, more = {}) =>
  (await user.send('events/poll', { name, cursor, ...more })).result;

/** Gives a function for the texts of all events since. */
async function follow(user, name) {
  const { cursor } = await poll(user, name);
  return async () => textsOf((await poll(user, name, cursor)).events);
}

async function subscribe(user, name, own = {}, more = {}) {
  const endpoint = hooks.add(own);
  const { result, body } = await user.send('events/subscribe', subscription(name, endpoint, more));
  expect(result, body).toBeDefined();
  return Object.assign(endpoint, { result, texts: () => textsOf(endpoint.taken()) });
}

async function listen(user, name) {
  const stream = await user.stream('events/stream', { name });
  const said = (kind) => stream.messages.filter(({ method }) => method === `notifications/events/${kind}`);
  await soon(() => said('active')).toHaveLength(1);
  return { stream, said, texts: () => textsOf(said('event').map(({ params }) => params)) };
}

test('only a modern client is told of events, and a list shows what the caller can get', async () => {
  const anyone = server.anonymous();
  const { capabilities } = (await anyone.send('server/discover')).result;
  expect(capabilities).toMatchObject({ extensions: { 'io.modelcontextprotocol/events': {} }, events: {} });
  expect((await anyone.send('events/list', {}, { era: 'legacy' })).error.code).toBe(-32601);
  const { events } = (await anyone.send('events/list')).result;
  expect(events.map(({ name }) => name)).toEqual(['user', 'org', 'everyone', 'board', 'room']);
  expect(events[0].delivery).toEqual(['poll', 'push']);

  const narrow = await server.user({ scopes: [] });
  expect((await anyone.send('events/poll', { name: 'user' })).status).toBe(401);
  for (const name of ['user', 'secret']) expect((await narrow.send('events/poll', { name })).status).toBe(403);
  expect((await narrow.send('events/poll', { name: 'none' })).error.code).toBe(NOT_FOUND);
  expect((await narrow.send('events/poll', { name: 'everyone', arguments: { a: 1 } })).error.code).toBe(INVALID);
});

describe('an event exists if and only if its change does', () => {
  test.for(
    ['commit', 'perform', 'task'].flatMap((phase) => [
      [phase, 'D1'],
      [phase, 'an object'],
    ]),
  )('from a %s in %s', async ([phase, where]) => {
    const ada = await server.user({ org: 'own' });
    const at = where === 'D1' ? {} : { room: (await ada.tool('open_room')).text };
    const [heard, hook] = [await follow(ada, 'user'), await subscribe(ada, 'user')];
    const call = (args) => ada.tool(`by_${phase}`, { name: 'user', ...at, ...args }, { capabilities: WITH_TASKS });
    await call({ text: 'failed', fails: true });
    for (let copy = 0; copy < 2; copy++) await call({ text: 'done', idempotency_key: 'a' });
    await soon(hook.texts).toEqual(['done']);
    expect(await heard()).toEqual(['done']);
    expect(hook.taken()[0].data).toEqual({ text: 'done' });
  });

  test('from a schedule and from a webhook', async () => {
    const heard = await follow(await server.user({ name: 'reader' }), 'user');
    const body = JSON.stringify({ id: 'hook', to: 'reader' });
    const headers = { 'x-signature': createHmac('sha256', 'shh').update(body).digest('hex') };
    for (let copy = 0; copy < 2; copy++) {
      await fetch(`${server.origin}/hook`, { method: 'POST', body, headers });
      await server.cron();
    }
    expect(await heard()).toEqual(['hook', 'job']);
  });

  test.for([
    [{ name: 'unoffered', text: 'a' }, 'which no feature lists'],
    [{ name: 'user', text: 1 }, 'does not fit its schema'],
    [{ name: 'user', text: 'é'.repeat(17_000) }, 'over 32 KiB'],
    [{ name: 'board', text: 'a' }, 'which board it is about'],
    [{ name: 'board', text: 'a', to: `board_${'0'.repeat(32)}` }, 'not to a board that this call has named'],
    [{ name: 'everyone', text: 'a', to: 'ada' }, 'takes no "to"'],
    [{ name: 'org', text: 'a' }, 'names no organisation'],
  ])('a mistake is refused by name: %#', async ([args, cause]) => {
    expect((await (await server.user()).tool('by_commit', args)).text).toContain(cause);
  });
});

describe('an audience', () => {
  test('of a user, an organisation or everyone has nobody else in it', async () => {
    const ada = await server.user({ org: 'acme' });
    const readers = {
      ada,
      'ada elsewhere': await server.user({ name: ada.name, org: 'bolt' }),
      colleague: await server.user({ org: 'acme' }),
      stranger: await server.user(),
    };
    const names = ['user', 'org', 'everyone'];
    const following = Object.entries(readers).map(async ([who, user]) => [
      who,
      await Promise.all(names.map((name) => follow(user, name))),
    ]);
    const followers = await Promise.all(following);
    const [ofOrg, anonymous] = [await listen(readers.colleague, 'org'), await listen(server.anonymous(), 'everyone')];
    const hook = await subscribe(readers.colleague, 'org');
    for (const name of names) await emit(ada, name, name);

    const heard = followers.map(async ([who, reads]) => [who, (await Promise.all(reads.map((read) => read()))).flat()]);
    expect(Object.fromEntries(await Promise.all(heard))).toEqual({
      ada: names,
      'ada elsewhere': ['everyone'],
      colleague: ['org', 'everyone'],
      stranger: ['everyone'],
    });
    await soon(() => [ofOrg.texts(), hook.texts(), anonymous.texts()]).toEqual([['org'], ['org'], ['everyone']]);
    for (const { stream } of [ofOrg, anonymous]) stream.close();
  });

  test.for(['board', 'room'])(
    'of a %s loses a member who is removed, also for what they have not had yet',
    async (kind) => {
      const [ada, bob, eve] = [await server.user(), await server.user(), await server.user()];
      const [ofAda, ofBob, ofEve] = await Promise.all([ada, bob, eve].map((user) => follow(user, kind)));
      const id = (await ada.tool(`open_${kind}`)).text;
      await bob.tool(`join_${kind}`, { invitation: (await ada.tool(`invite_to_${kind}`, { id })).text });
      const [hook, { stream, texts }] = [await subscribe(bob, kind), await listen(bob, kind)];
      await emit(bob, kind, 'first', { [kind]: id });
      await soon(() => [hook.texts(), texts()]).toEqual([['first'], ['first']]);
      stream.close();

      hook.status = () => 500;
      await emit(ada, kind, 'waiting', { [kind]: id });
      await soon(() => textsOf(hook.attempts)).toContain('waiting');
      await ada.tool(`remove_from_${kind}`, { id, user: bob.name });
      hook.status = () => 204;
      await emit(ada, kind, 'after', { [kind]: id });
      await bob.send('events/subscribe', subscription(kind, hook));
      await bob.tool(`open_${kind}`);
      await soon(hook.texts).toEqual(['first', 'opened']);
      await soon(ofAda).toEqual(['opened', 'first', 'waiting', 'after']);
      expect([await ofBob(), await ofEve()]).toEqual([['opened'], []]);
    },
  );
});

test('a user has at most 10 streams, and one that is closed gives its place back', async () => {
  const ada = await server.user();
  const open = await Promise.all(Array.from({ length: 10 }, () => listen(ada, 'user')));
  expect((await ada.send('events/stream', { name: 'user' })).error.code).toBe(EXHAUSTED);
  for (const { stream } of open) stream.close();
  await soon(async () => {
    const stream = await ada.stream('events/stream', { name: 'user' });
    await soon(() => stream.hasEnded || stream.messages.length > 0).toBe(true);
    stream.close();
    return stream.messages[0]?.method;
  }).toBe('notifications/events/active');
});

describe('a cursor', () => {
  test('pages through a backlog with nothing lost or repeated', async () => {
    const ada = await server.user();
    let page = await poll(ada, 'user');
    const [{ stream, texts }, hook] = [await listen(ada, 'user'), await subscribe(ada, 'user')];
    await emit(ada, 'user', 'many', { times: 60 });
    const ids = [];
    do {
      page = await poll(ada, 'user', page.cursor, { maxEvents: 25 });
      ids.push(...page.events.map(({ eventId }) => eventId));
    } while (page.hasMore);
    expect([ids.length, new Set(ids).size, page.truncated]).toEqual([60, 60, false]);
    expect((await poll(ada, 'user', page.cursor)).events).toEqual([]);
    await soon(texts).toHaveLength(60);
    await soon(() => hook.taken().map(({ eventId }) => eventId)).toEqual(ids);
    stream.close();
  });

  test('that is older than events are kept is told so, and goes on with what is left', async () => {
    const ada = await server.user();
    const hook = await subscribe(ada, 'user', { status: () => 500 });
    for (const text of ['old', 'new']) await emit(ada, 'user', text);
    await server.sql(
      `UPDATE core_events SET seq = seq - ? WHERE owner = ? AND data LIKE '%old%'`,
      8 * DAY * 1000,
      ada.name,
    );
    await server.cron();
    expect(await server.sql('SELECT 1 FROM core_events WHERE owner = ?', ada.name)).toHaveLength(1);

    const old = (Date.now() - 9 * DAY) * 1000;
    for (const cursor of [String(old), 'not ours', '9'.repeat(16)])
      expect(await poll(ada, 'user', cursor)).toMatchObject({ truncated: true, events: [{ data: { text: 'new' } }] });
    const late = await subscribe(ada, 'user', {}, { cursor: String(old) });
    await soon(late.texts).toEqual(['new']);
    expect(late.result.truncated).toBe(true);

    await server.sql('UPDATE core_subscriptions SET cursor = ? WHERE id = ?', old, hook.result.id);
    hook.status = ({ type }) => (type || hook.taken().length > 0 ? 204 : 500);
    await ada.send('events/subscribe', subscription('user', hook));
    await soon(hook.texts).toEqual(['gap', 'new']);
  });
});

describe('a webhook', () => {
  test('is sent again under the same ids, follows no redirect, and reports its state at a refresh', async () => {
    const ada = await server.user();
    const hook = await subscribe(ada, 'user', { status: () => 307 });
    for (const text of ['a', 'b']) await emit(ada, 'user', text);
    const stored = () => server.sql('SELECT last_error FROM core_subscriptions WHERE id = ?', hook.result.id);
    await soon(stored).toEqual([{ last_error: 'http_4xx' }]);
    const { result } = await ada.send('events/subscribe', subscription('user', hook, { cursor: '1' }));
    expect(result).toMatchObject({ deliveryStatus: { lastError: 'http_4xx' } });
    expect(await poll(ada, 'user', result.cursor)).toMatchObject({ truncated: false, events: [{}, {}] });
    hook.status = () => 204;
    await soon(hook.texts).toEqual(['a', 'b']);
    expect(new Set(hook.attempts.map(({ eventId, webhookId }) => eventId + webhookId)).size).toBe(2);
    expect(hooks.requested.filter((url) => url.endsWith('/elsewhere'))).toEqual([]);
  });

  test("has its own webhook-id for each subscription, since the SDK's receiver drops an id that it has seen", async () => {
    const ada = await server.user();
    const both = [await subscribe(ada, 'user'), await subscribe(ada, 'user')];
    await emit(ada, 'user', 'a');
    for (const hook of both) await soon(hook.texts).toEqual(['a']);
    const [first, second] = both.map(({ attempts }) => attempts[0]);
    expect(first.eventId).toBe(second.eventId);
    expect(first.webhookId).not.toBe(second.webhookId);
  });

  test('tells of an event that it keeps refusing and goes on, but loses none while it is down', async () => {
    const ada = await server.user();
    const hook = await subscribe(ada, 'user', { status: () => 500 });
    for (const text of ['refused', 'later']) await emit(ada, 'user', text);
    const tryAgain = () => ada.send('events/subscribe', subscription('user', hook));
    await server.sql('UPDATE core_subscriptions SET failures = 9 WHERE id = ?', hook.result.id);
    await tryAgain();
    await soon(() => textsOf(hook.attempts)).toContain('gap');
    expect(textsOf(hook.attempts)).not.toContain('later');

    hook.status = ({ data }) => (data?.text === 'refused' ? 400 : 204);
    await soon(() => tryAgain().then(hook.texts)).toEqual(['gap', 'later']);
    expect(textsOf(hook.attempts).slice(-3)).toEqual(['refused', 'gap', 'later']);
  });

  test('tells of an event that was too large for it, verifies under both secrets in a rotation, and ends when asked', async () => {
    const ada = await server.user();
    const hook = await subscribe(ada, 'user', { status: ({ data }) => (data?.text === 'large' ? 413 : 204) });
    const next = newSecret();
    await ada.send('events/subscribe', subscription('user', { ...hook, secret: next }));
    await emit(ada, 'user', 'large');
    await soon(hook.texts).toEqual(['gap']);
    hook.secret = next;
    await emit(ada, 'user', 'small');
    await soon(hook.texts).toEqual(['gap', 'small']);

    const rows = () => server.sql('SELECT * FROM core_subscriptions WHERE user = ?', ada.name);
    for (const secret of [next.slice(6), hook.url, sha256(ada.key)])
      expect(JSON.stringify(await rows())).not.toContain(secret);
    const target = { name: 'user', delivery: { url: hook.url } };
    expect((await (await server.user()).send('events/unsubscribe', target)).error.code).toBe(NOT_FOUND);
    await ada.send('events/unsubscribe', target);
    expect(await rows()).toEqual([]);
  });

  test('must be public https, and no request leaves for any other', async () => {
    const ada = await server.user();
    const hosts =
      'localhost LOCALHOST. a.localhost 127.0.0.1 127.1 0x7f.1 2130706433 [::1] 192.0.2.1 wiki printer.local db.internal a:b@hooks.example.test';
    for (const url of [
      'http://hooks.example.test/',
      'hooks.example.test',
      ...hosts.split(' ').map((host) => `https://${host}/`),
    ]) {
      const { error } = await ada.send('events/subscribe', subscription('user', { url, secret: newSecret() }));
      expect(error, url).toMatchObject({ code: INVALID, message: expect.stringContaining('public host name') });
    }
    expect(hooks.requested.filter((url) => !/^https:..hooks.example.test.\w+$/.test(url))).toEqual([]);
  });

  test('must echo its challenge, and a user has at most 20', async () => {
    const ada = await server.user();
    const attempt = async (own) =>
      (await ada.send('events/subscribe', subscription('user', hooks.add(own)))).error?.code;
    expect(await attempt({ handle: () => new Response('x'.repeat(1_000_000)) })).toBe(BAD_CALLBACK);
    const codes = await Promise.all(Array.from({ length: 21 }, () => attempt()));
    expect(codes.filter(Boolean)).toEqual([EXHAUSTED]);
    const url = 'https://hooks.example.test/one_too_many';
    expect([await attempt({ url }), hooks.requested.includes(url)]).toEqual([EXHAUSTED, false]);
  });
});

describe('deliveries end', () => {
  test.for([
    ['a revoked key', 'DELETE FROM access_keys WHERE user = ?'],
    ['a revoked grant of the operator', 'DELETE FROM core_grants WHERE user = ?'],
    ['a block', "INSERT INTO core_users (id, user, blocked_at) VALUES ('blocked', ?, 1)"],
  ])('with %s', async ([, statement]) => {
    const [ada, sender] = [await server.user({ grants: ['news:admin'] }), await server.user()];
    const { cursor } = await poll(ada, 'secret');
    const [hook, { said, texts }] = [await subscribe(ada, 'secret'), await listen(ada, 'secret')];
    await server.sql(statement, ada.name);
    await emit(sender, 'secret', 'after', { to: ada.name });
    await soon(hook.taken).toMatchObject([{ type: 'terminated', error: { code: FORBIDDEN } }]);
    await soon(() => said('terminated')).toMatchObject([{ params: { error: { code: FORBIDDEN } } }]);
    expect([texts(), await poll(ada, 'secret', cursor)]).toEqual([[], undefined]);
  });

  test('when the app that subscribed is disconnected', async () => {
    const ada = await server.user();
    const browser = visitor();
    const consent = async (url) =>
      browser.submit(await browser.open(url), { decision: 'approve', access_key: ada.key });
    const app = callerOf(server.url, ada.name, await accessTokenFor(server.url, { reach: fetch, consent }));
    const hook = await subscribe(app, 'user');
    await emit(ada, 'user', 'before');
    await soon(hook.texts).toEqual(['before']);
    await ada.visit('/account', {}, '/account/apps/disconnect');
    await emit(ada, 'user', 'after');
    await soon(hook.texts).toEqual(['before', 'terminated']);
  });

  test.for(['user', 'org'])('with the erasure of a %s, whose export has their events, and no secret', async (kind) => {
    const org = `erased-${kind}`;
    const [ada, other] = [await server.user({ org }), await server.user()];
    const owner = kind === 'org' ? `org:${org}` : ada.name;
    const hook = await subscribe(ada, kind);
    await emit(ada, kind, 'theirs');
    await emit(other, 'user', 'not theirs');
    await soon(hook.texts).toEqual(['theirs']);
    const exported = await (await operate('export', owner)).json();
    expect(exported.tables).toMatchObject({
      events: [{ name: kind, data: { text: 'theirs' } }],
      subscriptions: [{ name: kind, host: 'hooks.example.test' }],
    });
    expect(JSON.stringify(exported)).not.toMatch(/encrypted|whsec/);

    expect((await operate('erase', owner)).status).toBe(204);
    if (kind === 'user') await emit(other, 'user', 'too late', { to: ada.name });
    const left =
      'SELECT owner FROM core_events WHERE owner IN (?1, ?2) OR org = ?3 UNION ALL SELECT user FROM core_subscriptions WHERE user = ?1';
    expect(await server.sql(left, ada.name, other.name, org)).toEqual([{ owner: other.name }]);
  });
});

test('a delivery outlives a kill, waits for CONNECTION_KEYS, and the cron finds it', async () => {
  const ada = await server.user();
  const hook = await subscribe(ada, 'user', { status: () => 500 });
  await emit(ada, 'user', 'a');
  await soon(() => hook.attempts.length).toBeGreaterThan(0);
  await server.crash();
  hook.status = () => 204;
  await soon(hook.texts).toEqual(['a']);
  expect(new Set(hook.attempts.map(({ eventId }) => eventId)).size).toBe(1);

  await server.redeploy({ CONNECTION_KEYS: '' });
  const { error } = await ada.send('events/subscribe', subscription('user', hooks.add()));
  expect(error).toMatchObject({ code: UNSUPPORTED, message: expect.stringContaining('CONNECTION_KEYS') });
  const heard = await follow(ada, 'user');
  await emit(ada, 'user', 'b');
  expect(await heard()).toEqual(['b']);
  await server.redeploy();
  await server.cron();
  await soon(() => [...new Set(hook.texts())]).toEqual(['a', 'b']);
  expect(server.logs.filter(({ event }) => event === 'fault')).toEqual([]);
});
