import { describe, expect, onTestFinished, test } from 'vitest';
import { sha256 } from '../../src/base/crypto.ts';
import { block, unblock, userId } from '../../src/storage/users.ts';
import { agree, testServer, tokenIn, WITH_TASKS } from '../../testing/index.ts';

const posted = [];
const server = await testServer({
  entry: 'packages/kit/test/fixtures/organisations.ts',
  provider: true,
  schema: 'CREATE TABLE payments (org TEXT NOT NULL);',
  vars: {
    ...{ SIGN_IN: 'github', SIGN_IN_CLIENT_ID: 'an-id', SIGN_IN_ALLOW: 'everyone' },
    ...{ BY_HOST_API_KEY: 'one-key', BY_LIST_API_KEY: 'one-key', BY_PATH_API_KEY: 'one-key' },
  },
  outbound({ url }) {
    posted.push(new URL(url).pathname);
    return new Response();
  },
});

/** One person, with a key in each of two organisations and one in none. */
async function inEach(options = {}) {
  const name = `user ${crypto.randomUUID()}`;
  const [acme, bolt, alone] = await Promise.all(
    ['acme', 'bolt', undefined].map((org) => server.user({ name, org, ...options[org] })),
  );
  return { acme, bolt, alone };
}
const run = ({ sql, values }) => server.sql(sql, ...values);
const withTasks = { capabilities: WITH_TASKS };

describe('what one person does in one organisation', () => {
  test('is no resend of the same in another, with a key or without', async () => {
    const { acme, bolt, alone } = await inEach();
    for (const args of [{}, { idempotency_key: 'one key' }]) {
      const texts = [];
      for (const user of [acme, bolt, alone]) texts.push((await user.tool('note', args)).text);
      expect(texts).toEqual(['Noted in acme.', 'Noted in bolt.', 'Noted in undefined.']);
    }
    expect((await bolt.tool('note')).code).toBe('duplicate');
  });

  test('marks a thing as done for that organisation alone, and is audited under it', async () => {
    const { acme, bolt } = await inEach();
    const colleague = await server.user({ org: 'acme' });
    const codes = [];
    for (const user of [acme, colleague, bolt]) codes.push((await user.tool('pay', { thing: 'invoice-1' })).code);
    expect(codes).toEqual([undefined, 'conflict', undefined]);
    expect(posted.filter((path) => path.endsWith('/invoice-1'))).toEqual(['/acme/invoice-1', '/bolt/invoice-1']);
    expect(await server.sql('SELECT org FROM audit WHERE user = ? ORDER BY org', acme.name)).toEqual([
      { org: 'acme' },
      { org: 'bolt' },
    ]);
  });

  test('confirms nothing in another, by form or by token', async () => {
    const { acme, bolt, alone } = await inEach();
    const answered = await acme.ask('ask');
    const confirmation_token = tokenIn((await acme.tool('ask', {}, { era: 'legacy' })).text);
    for (const other of [bolt, alone]) {
      expect((await other.send('tools/call', answered)).error.code).toBe(-32602);
      expect((await other.tool('ask', { confirmation_token }, { era: 'legacy' })).code).toBe('confirmation_invalid');
    }
    expect((await acme.send('tools/call', answered)).text).toBe('Done in acme.');
  });

  test('sends no notice to their stream in another', async () => {
    const { acme, bolt } = await inEach();
    const streams = [];
    for (const user of [acme, bolt]) {
      const stream = await user.stream('subscriptions/listen', {
        notifications: { resourceSubscriptions: ['board://mine'] },
      });
      onTestFinished(stream.close);
      await expect.poll(() => stream.messages.length).toBe(1);
      streams.push(stream);
    }
    for (const [user, thing] of [
      [acme, 'a'],
      [acme, 'b'],
      [bolt, 'c'],
    ])
      await user.tool('note', { thing });
    await expect.poll(() => streams.map(({ messages }) => messages.length - 1)).toEqual([2, 1]);
  });

  test('starts a task that only that organisation finds', async () => {
    const { acme, bolt } = await inEach();
    const { taskId } = (await acme.tool('slowly', {}, withTasks)).result;
    expect((await acme.send('tasks/get', { taskId }, withTasks)).result.taskId).toBe(taskId);
    expect((await bolt.send('tasks/get', { taskId }, withTasks)).error.code).toBe(-32602);
  });
});

test("a caller with none is refused before the outside effect of a feature that has organisations' rows", async () => {
  const { acme, alone } = await inEach();
  expect((await alone.tool('pay_and_record')).text).toMatch(/^forbidden.*names no organisation/);
  expect(await acme.call('pay_and_record')).toBe('Paid.');
  expect(posted.filter((path) => path.endsWith('/recorded'))).toEqual(['/acme/recorded']);
});

test("the server's one key goes to one origin, whatever the organisation", async () => {
  const acme = await server.user({ org: 'acme' });
  for (const name of ['by_host', 'by_list']) expect((await acme.tool(name)).text).toContain("organisation's own host");
  expect(await acme.call('by_path')).toBe('200');
  expect(posted.filter((path) => path.endsWith('/keyed'))).toEqual(['/acme/keyed']);
});

test('a restricted scope counts only in the organisation that it was granted in', async () => {
  const grants = ['work:admin'];
  const first = await inEach({ acme: { grants } });
  const second = await inEach({ undefined: { grants } });
  const holders = async (keys) =>
    Promise.all(Object.values(keys).map(async (user) => (await user.tool('manage')).text === 'Managed.'));
  expect([await holders(first), await holders(second)]).toEqual([
    [true, false, false],
    [false, false, true],
  ]);
});

test("a task stops when its key is revoked, its grant is taken back or the owner's key changes, and no other does", async () => {
  const kept = await server.user({ org: 'acme' });
  const revoked = await server.user({ name: kept.name, org: 'acme' });
  const admin = await server.user({ org: 'acme', grants: ['work:admin'] });
  const [oldKey, newKey] = ['1', '2'].map((digit) => digit.repeat(32));
  await server.redeploy({ OWNER_KEY: oldKey });
  onTestFinished(() => server.redeploy());
  const send = (key, method, params) => kept.send(method, params, { ...withTasks, key });

  async function start(name, key, readersKey = key) {
    const { taskId } = (await send(key, 'tools/call', { name, arguments: { idempotency_key: key } })).result;
    await expect.poll(async () => (await send(key, 'tasks/get', { taskId })).result.status).toBe('input_required');
    return { taskId, readersKey };
  }
  const tasks = await Promise.all([
    start('slowly', kept.key),
    start('slowly', revoked.key, kept.key),
    start('slowly', oldKey, newKey),
  ]);
  const { taskId: adminsTask } = await start('slowly_as_admin', admin.key);

  await server.sql('DELETE FROM access_keys WHERE hash = ?', sha256(revoked.key));
  // A task that has been loaded anew checks at once, and any other within 20 seconds.
  await server.redeploy({ OWNER_KEY: newKey });
  // Both instances now trust the admin's grant for some seconds, so the admin can still answer and read.
  for (const _instance of ['a', 'b']) await admin.tool('manage');
  await server.sql('DELETE FROM core_grants WHERE user = ?', admin.name);

  async function finish({ taskId, readersKey }) {
    await send(readersKey, 'tasks/update', { taskId, inputResponses: { go: agree() } });
    const read = async () => (await send(readersKey, 'tasks/get', { taskId })).result;
    await expect.poll(async () => (await read()).status).toBe('completed');
    return (await read()).result.content[0].text;
  }
  expect(await Promise.all([...tasks, { taskId: adminsTask, readersKey: admin.key }].map(finish))).toEqual([
    'Done in acme.',
    expect.stringMatching(/^forbidden: .*key that started it has been revoked/),
    expect.stringMatching(/^forbidden: .*key that started it has been revoked/),
    expect.stringMatching(/^forbidden: .*no longer has the scope work:admin/),
  ]);
  const names = [kept.name, admin.name, 'owner'];
  expect(posted.filter((path) => names.some((name) => path.endsWith(`/${name}`)))).toEqual([`/acme/${kept.name}`]);
});

test('a task stops when the app that started it is disconnected, and goes on when its grant only runs out', async () => {
  const apps = [];
  for (const id of [81, 82, 83]) apps.push(await server.signIn({ id }));
  const [, disconnected, runsOut] = apps;
  const kv = await server.miniflare.getKVNamespace('OAUTH_KV');
  const [{ name: grant }] = (await kv.list({ prefix: `grant:${userId(runsOut.name)}:` })).keys;
  const expiresAt = Math.floor(Date.now() / 1000) + 30;
  await kv.put(grant, JSON.stringify({ ...(await kv.get(grant, 'json')), expiresAt }));

  const ids = [];
  const read = async (app, taskId) => (await app.send('tasks/get', { taskId }, withTasks)).result;
  for (const app of apps) {
    const { taskId } = (await app.tool('slowly', {}, withTasks)).result;
    await expect.poll(async () => (await read(app, taskId)).status).toBe('input_required');
    ids.push(taskId);
  }
  await kv.delete(grant);
  // A task that has been loaded anew checks at once.
  await server.redeploy();
  await disconnected.visit('/account', {}, '/account/apps/disconnect');

  const others = [apps[0], await server.signIn({ id: 82 }), runsOut];
  const results = others.map(async (app, at) => {
    await app.send('tasks/update', { taskId: ids[at], inputResponses: { go: agree() } }, withTasks);
    await expect.poll(async () => (await read(app, ids[at])).status).toBe('completed');
    return (await read(app, ids[at])).result.content[0].text;
  });
  const done = expect.stringMatching(/^Done/);
  expect(await Promise.all(results)).toEqual([
    done,
    expect.stringMatching(/^forbidden: .*app that started it has been disconnected/),
    done,
  ]);
  expect(posted.filter((path) => decodeURIComponent(path).endsWith(`/${disconnected.name}`))).toEqual([]);
  expect(posted.filter((path) => decodeURIComponent(path).endsWith(`/${runsOut.name}`))).toHaveLength(1);
  // A token that still works starts no task once its grant is gone.
  expect((await runsOut.tool('slowly', { idempotency_key: 'another' })).body).toContain('app has been disconnected');
});

test('a block stops keys, tokens, sessions, sign-ins and tasks, until it is undone', async () => {
  const [byKey, byToken, other] = [
    await server.user({ org: 'acme' }),
    await server.signIn({ id: 77 }),
    await server.user(),
  ];
  const { taskId } = (await byKey.tool('slowly', {}, withTasks)).result;
  const task = async () => (await byKey.send('tasks/get', { taskId }, withTasks)).result;
  await expect.poll(async () => (await task()).status).toBe('input_required');
  for (const user of [byKey, byToken]) await user.visit('/account');
  const hasPosted = () => posted.includes(`/acme/${byKey.name}`);

  // Both instances trust the credentials now. A change checks in its own transaction.
  await server.redeploy();
  for (const user of [byKey, byKey, byToken, byToken]) await user.tool('who');
  for (const { name } of [byKey, byToken]) await run(block(name));
  for (const user of [byKey, byToken])
    expect((await user.tool('pay', { thing: 'blocked' })).text).toMatch(/blocked this user/);
  await byKey.send('tasks/update', { taskId, inputResponses: { go: agree() } }, withTasks);

  await server.redeploy();
  for (const user of [byKey, byToken]) expect((await user.tool('who')).status).toBe(401);
  expect((await byKey.visit('/account')).text).toContain('may be blocked');
  await expect(server.signIn({ id: 77 })).rejects.toThrow('has blocked your account');
  expect((await other.tool('who')).status).toBe(200);
  expect(hasPosted()).toBe(false);

  for (const { name } of [byKey, byToken]) await run(unblock(name));
  expect((await byToken.tool('who')).data.user).toBe('github:77');
  await expect.poll(async () => (await task()).status, { timeout: 40_000 }).toBe('completed');
  expect(hasPosted()).toBe(true);
});
