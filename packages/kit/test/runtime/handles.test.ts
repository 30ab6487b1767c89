import { describe, expect, test } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../src/base/time.ts';
import { keepsGuarantees } from '../../testing/guarantees.ts';
import { stateServer } from '../fixtures/state-server.ts';

const server = await stateServer();

describe.each([
  ['D1', 'slate', (_id, ...query) => server.sql(...query)],
  ['a Durable Object', 'pad', (id, ...query) => server.objectSql('Pad', id, ...query)],
])('in %s', (_store, kind, sqlAt) => {
  const argument = `${kind}_id`;
  const use = (verb, id, more) => [`${verb}_${kind}`, { [argument]: id, ...more }];
  const open = async (user) => (await user.call(`open_${kind}`)).id;
  const count = async (user, id) => (await user.call(...use('read', id))).count;
  const racing = (user, copies, params) =>
    server.race(Array.from({ length: copies }, () => user.message('tools/call', params)));

  keepsGuarantees(server, {
    argument,
    user: { org: 'acme' },
    async open(user) {
      expect(await server.sql('SELECT org FROM access_keys WHERE user = ?', user.name)).toEqual([{ org: 'acme' }]);
      return open(user);
    },
    count,
    change: (id, mark) => use('mark', id, { mark }),
    confirmed: (id) => use('close', id),
    otherUses: (id) => ['read', 'stamp', 'number', 'fill'].map((verb) => use(verb, id)),
    uris: (id) => [`${kind}://${id}`],
    expire: (id) => sqlAt(id, 'UPDATE handles SET expires_at = 1 WHERE id = ?', id),
  });

  test('keepsGuarantees names what its description lacks', () => {
    expect(() => keepsGuarantees(server, { argument, open: 'open_it', count })).toThrow(
      /needs "open" as a function, "change" as a function, "confirmed" as a function\. For example/,
    );
  });

  test('50 resends of a confirmation that ends nothing are carried out once', async () => {
    const user = await server.user();
    const id = await open(user);
    const replies = await racing(user, 50, await user.ask(...use('stamp', id)));
    expect(replies.filter(({ code }) => code === 'confirmation_used')).toHaveLength(49);
    expect(await count(user, id)).toBe(1);
  });

  test('a change is made only if what it read still holds', async () => {
    const user = await server.user();
    const id = await open(user);
    const [name, args] = use('number', id);
    const replies = await racing(user, 20, { name, arguments: args });
    const numbers = replies.flatMap(({ data }) => data?.count ?? []).sort((a, b) => a - b);
    expect(numbers).toEqual(Array.from({ length: await count(user, id) }, (_, n) => n + 1));
    for (const { code } of replies) expect([undefined, 'conflict']).toContain(code);
  });

  test('ids are random, and racing calls cannot pass the cap', async () => {
    const replies = await racing(await server.user(), 12, { name: `open_${kind}` });
    const ids = new Set(replies.flatMap(({ data }) => data?.id ?? []));
    expect([...ids]).toEqual(Array(5).fill(expect.stringMatching(`^${kind}_[0-9a-f]{32}$`)));
    expect(replies.filter(({ code }) => code === 'limit_exceeded')).toHaveLength(7);
  });

  test('each use keeps a handle alive, and an idle one ends', async () => {
    const user = await server.user();
    const id = await open(user);
    for (const minutes of [50, 100]) {
      await server.travel(minutes * MINUTE);
      expect(await count(user, id)).toBe(0);
    }
    await server.travel(161 * MINUTE);
    await expect(count(user, id)).rejects.toThrow(/^expired: /);
  });

  test('a receipt answers for 24 hours, though state and handle have ended', async () => {
    const user = await server.user();
    const id = await open(user);
    const params = await user.ask(...use('close', id, { idempotency_key: 'k' }));
    await user.send('tools/call', params);

    await server.travel(DAY - HOUR);
    expect((await user.tool(...use('close', id, { idempotency_key: 'k' }))).data).toEqual({ count: 0 });
    const unkeyed = { ...params, arguments: { [argument]: id } };
    expect((await user.send('tools/call', unkeyed)).text).toMatch(/^confirmation_used: .*\{"count":0\}/);
    await server.travel(DAY + HOUR);
    expect((await user.tool(...use('close', id, { idempotency_key: 'k' }))).code).toBe('expired');
  });
});

test('a tool that never reads its handles still answers only their owner', async () => {
  const [owner, stranger] = [await server.user(), await server.user()];
  const [mine, theirs] = [await stranger.call('open_slate'), await owner.call('open_slate')];
  expect(await stranger.call('careless', { nested: [mine] })).toBe('private to 1');
  await expect(stranger.call('careless', { nested: [mine, theirs] })).rejects.toThrow(/^not_found: /);
});
