import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { DAY, MINUTE } from '../../src/base/time.ts';
import { visitor } from '../../testing/visitor.ts';
import { gateServer } from '../fixtures/gate-server.ts';

const { api, server, it } = await gateServer({ isProbed: true });
const KEYED = { idempotency_key: 'k' };
const receiptIn = (text) => /receipt_[0-9a-f]{32}/.exec(text)[0];
const keysSent = () => api.requests(it.tag).map(({ key }) => key);

describe('a resend of an idempotent effect', () => {
  test('that meets a 409 frees neither the claim nor the mark', async () => {
    api.plan(it.tag, 'slow');
    expect((await it.call('refund', KEYED)).code).toBe('outcome_unknown');
    expect((await it.call('refund', KEYED)).text).toMatch(/^outcome_unknown: .*refused \(conflict\)/);
    api.release();
    expect((await it.call('refund', { idempotency_key: 'other' })).code).toBe('conflict');
    expect((await it.call('refund', KEYED)).text).toBe('Paid.');
    expect([it.acts(), new Set(keysSent()).size]).toEqual([1, 1]);
  });

  test.for([
    ['connection', 'customers'],
    ['connection', 'charges'],
    ['fetch', 'customers'],
    ['stripe', 'customers'],
  ])('keeps the key of a write by %s, when it skips an earlier one to /%s', async ([how, first]) => {
    api.plan(it.tag, 'ok', 'lost', ...(how === 'stripe' ? ['lost'] : []));
    expect((await it.call('subscribe', { ...KEYED, how, first })).code).toBe('outcome_unknown');
    await server.sql('INSERT INTO notes VALUES (?)', it.tag);
    expect((await it.call('subscribe', { ...KEYED, how, first })).text).toBe('Paid.');
    expect(api.acts(it.tag).filter(({ cents }) => cents)).toHaveLength(1);
    expect(new Set(keysSent()).size).toBe(2);
  });

  test('does not send a write whose body has changed, but knows one that only notes the time', async () => {
    api.plan(it.tag, 'lost');
    await it.call('subscribe', KEYED);
    await server.sql('INSERT INTO notes VALUES (?)', it.tag);
    expect((await it.call('subscribe', KEYED)).text).toMatch(/^outcome_unknown: .*its body has changed.*operator/);
    expect(keysSent()).toHaveLength(1);

    api.plan(it.tag, 'lost');
    await it.call('pay_now', KEYED);
    expect((await it.call('pay_now', KEYED)).text).toBe('Paid.');
    expect(keysSent()[2]).toBe(keysSent()[1]);
  });

  test.for([
    ['connection', 'Paid.', 2],
    ['stripe', 'the key that it first had is not on record', 2],
  ])('of a claim that has no record of writes, by %s, sends no new key', async ([how, said, sent]) => {
    api.plan(it.tag, 'lost', ...(how === 'stripe' ? ['lost'] : []));
    await it.call('subscribe', { ...KEYED, how });
    await server.sql("UPDATE receipts SET facts = json_remove(facts, '$.writes')");
    expect((await it.call('subscribe', { ...KEYED, how })).text).toContain(said);
    expect([it.acts(), keysSent().length, new Set(keysSent()).size]).toEqual([1, sent, 1]);
  });
});

describe("Stripe's own client", () => {
  test('is not let retry a lost write, and its error frees nothing, whatever the tool says', async () => {
    api.plan(it.tag, 'lost');
    expect((await it.call('pay_by_stripe', KEYED)).code).toBe('outcome_unknown');
    expect((await it.call('pay_by_stripe', { idempotency_key: 'other' })).code).toBe('conflict');
    expect(keysSent()).toHaveLength(1);
  });

  test('frees the claim with a declined card, and then pays', async () => {
    api.plan(it.tag, '402');
    expect((await it.call('pay_by_stripe', KEYED)).text).toBe('declined: Stripe said StripeCardError.');
    expect((await it.call('pay_by_stripe', KEYED)).text).toMatch(/^ch_/);
    expect(it.acts()).toBe(1);
  });
});

test('code that outlives its time-out sends nothing', async () => {
  expect((await it.call('pay_late')).code).toBe('outcome_unknown');
  await sleep(300);
  expect(api.requests(it.tag)).toEqual([]);
});

test('a write that nobody waits for goes out, unless its effect is refused first', async () => {
  expect((await it.call('pay_unawaited', { refuses: true })).code).toBe('conflict');
  expect((await it.call('pay_unawaited', { refuses: false })).text).toBe('Paid.');
  await expect.poll(it.acts).toBe(1);
});

describe("an author's habit", () => {
  test.for([
    ['a retry with a random id', 'lost'],
    ['a retry after its own time-out', 'slow'],
    ['a retry of a charge and its receipt', 'ok'],
    ['a random id in the path', 'lost'],
    ['the id in the body alone', 'lost'],
    ['a random part in the key in its body', 'lost'],
    ['a retry with the time in its key', 'ok'],
  ])('of %s pays once, whether or not it is idempotent', async ([habit, does]) => {
    for (const tool of ['habit', 'idempotent_habit']) {
      const tag = `${it.tag} ${tool}`;
      api.plan(tag, does);
      api.plan(`${tag} receipt`, '402');
      for (const _time of [1, 2]) await it.call(tool, { ...KEYED, habit, tag });
      api.release();
      expect(api.acts(tag), tool).toHaveLength(1);
    }
  });

  test.for([
    ['two equal charges', 3],
    ['equal charges with numbered keys', 2],
    ['equal charges with random keys', 3],
    ['forEach', 4],
    ['uploads', 2],
    ['a text about keys', 1],
  ])('of %s gets each write through, under a key of its own', async ([habit, count]) => {
    expect((await it.call('idempotent_habit', { habit })).text).toBe('Paid.');
    expect([it.acts(), new Set(keysSent()).size]).toEqual([count, count]);
    for (const key of keysSent()) expect(key).toMatch(/^op_/);
  });

  test('of one key for two charges is refused by name', async () => {
    expect((await it.call('habit', { habit: 'one key for two charges' })).text).toContain(
      'Two different writes have one',
    );
  });
});

describe('code that only reads', () => {
  test('sends no write under READ_ONLY either, and its author is told where one belongs', async () => {
    await server.redeploy({ READ_ONLY: 'true' });
    const [deleted, posted] = [await it.call('delete_in_run'), await it.call('post_unmarked')];
    await server.redeploy();
    expect(deleted.text).toMatch(
      /The DELETE to http:\S+ was not sent, because "run" .* Send it from a tool's "perform"/,
    );
    expect(posted.text).toMatch(/The POST .* a connection's "query", .* "postsThatRead"/);
    expect(api.requests(it.tag)).toEqual([]);
  });

  test.for([
    ['/v1/search', true],
    ['/v1/search/issues?q=1', true],
    ['/v1/search-and-replace', false],
    ['/v1/search/../charges', false],
  ])("may POST to %s under its feature's mark: %s", async ([to, isSent]) => {
    expect((await it.call('post_marked', { to })).code).toBe(isSent ? undefined : 'internal');
    expect(api.requests(it.tag)).toHaveLength(Number(isSent));
  });

  test.for([
    ['{ me { name } }', true],
    ['query { search(text: "} mutation {") { id } }', true],
    ['mutation rate (BRCA1)', true],
    ['mutation { pay }', false],
    ['# Pays.\nfragment F on A { id } mutation Pay($a: Int) { pay }', false],
  ])('may send %j as a query: %s', async ([query, isSent]) => {
    api.plan(it.tag, '503');
    expect((await it.call('query', { query })).code).toBe(isSent ? undefined : 'internal');
    expect(api.requests(it.tag)).toHaveLength(isSent ? 2 : 0);
  });
});

test('a plain route, and withSdk for a change, are not gated', async () => {
  expect((await fetch(`${server.origin}/plain`, { method: 'POST' })).status).toBe(200);
  expect((await it.user.tool('by_sdk')).text).toBe('200');
});

describe('the same call without a key', () => {
  test.for([
    ['add', 'Added.', () => it.notes()],
    ['pay', 'Paid.', () => it.acts()],
  ])('of %s is a duplicate for two minutes, unless it has a new key or another user', async ([tool, result, count]) => {
    server.cutNextReply();
    await expect(it.call(tool)).rejects.toThrow();
    await it.age(MINUTE);
    expect((await it.call(tool)).text).toMatch(new RegExp(`^duplicate: .*new idempotency_key.*${result}`));
    expect(await count()).toBe(1);
    expect([(await it.call(tool, KEYED)).text, (await it.call(tool, {}, await server.user())).text]).toEqual([
      result,
      result,
    ]);
    await it.age(MINUTE);
    expect([(await it.call(tool)).text, await count()]).toEqual([result, 4]);
    if (tool === 'pay') expect(new Set(keysSent()).size).toBe(4);
  });

  test.for(['add', 'pay'])('of %s, sent ten times at once, waits for the one that runs', async (name) => {
    const message = () => it.user.message('tools/call', { name, arguments: { tag: it.tag } });
    const replies = await server.race(Array.from({ length: 10 }, message));
    expect(replies.map(({ code }) => code).sort()).toEqual([...Array(9).fill('duplicate'), undefined]);
    expect(it.acts() + (await it.notes())).toBe(1);
  });

  test('stays unknown until it is settled, with no advice to use a new key', async () => {
    api.plan(it.tag, 'lost');
    await it.call('subscribe');
    await it.age(DAY / 2);
    const { text } = await it.call('subscribe');
    expect(text).toMatch(/^outcome_unknown: /);
    expect([text.includes('new'), keysSent().length]).toEqual([false, 1]);

    const named = { idempotency_key: receiptIn(text) };
    expect([(await it.call('subscribe', named)).text, (await it.call('subscribe')).code]).toEqual([
      'Paid.',
      'duplicate',
    ]);
    await it.age(3 * MINUTE);
    expect([(await it.call('subscribe')).text, (await it.call('subscribe', named)).text]).toEqual(['Paid.', 'Paid.']);
    expect(it.acts()).toBe(2);
  });

  test.for(['pay_confirmed', 'pay_confirmed_later'])(
    'of %s is neither asked about nor carried out while a confirmed one has an unknown outcome',
    async (name) => {
      const ask = () => it.user.ask(name, { tag: it.tag });
      const [first, second] = [await ask(), await ask()];
      api.plan(it.tag, 'lost');
      await it.user.send('tools/call', first);
      await expect.poll(() => it.audit()).toMatchObject([{ outcome: 'outcome_unknown' }]);
      await it.age(2 * DAY);

      const [{ id }] = await it.audit();
      for (const { text } of [await it.call(name), await it.user.send('tools/call', second)])
        expect(text).toMatch(new RegExp(`^outcome_unknown: .*settle ${id}`));
      expect(it.acts()).toBe(1);
      expect((await it.call(name, { tag: 'another' })).result.resultType).toBe('input_required');

      await server.sql("UPDATE audit SET outcome = 'refused' WHERE id = ?", id);
      expect((await it.user.send('tools/call', second)).text).toBe('Paid.');
    },
  );

  test('goes ahead if the first was refused, or the tool is repeatable', async () => {
    api.plan(it.tag, '402');
    expect([(await it.call('pay')).code, (await it.call('pay')).text]).toEqual(['declined', 'Paid.']);
    for (const _time of [1, 2]) await it.call('add_again');
    expect(await it.notes()).toBe(2);
  });
});

describe('a change', () => {
  test.for([
    ['pay', { amount: 500 }, 'amount'],
    ['pay', { action: 'partial' }, 'action'],
    ['order', { lines: [{ id: 1 }, { id: 2, count: 3 }] }, 'lines.count'],
    ['order', { extra: { inner: { a: 1, b: 2 } } }, 'extra.inner.b'],
    ['order', { named: { x: { a: 1, b: 2 } } }, 'named.x.b'],
    ['order', { by: { kind: 'card', last4: '4242', iban: 'DE1' } }, 'by.iban'],
  ])('%s refuses %j, of which its schema would drop a part', async ([tool, args, name]) => {
    expect((await it.call(tool, args)).text).toMatch(new RegExp(`^invalid_input: .*"${name}".* Nothing was changed`));
    expect(it.acts()).toBe(0);
  });

  test("passes on an open object's fields, and ignores n8n's, which do not make a resend a new call", async () => {
    const extra = { colour: 'red' };
    const fromN8n = (toolCallId) => ({ extra, toolCallId, sessionId: 's', action: 'sendMessage', chatInput: 'Hi' });
    expect(JSON.parse((await it.call('order', fromN8n('1'))).result.content[0].text)).toEqual({ tag: it.tag, extra });
    expect((await it.call('order', fromN8n('2'))).code).toBe('duplicate');
  });

  test.for([
    ['pay', 'access_keys'],
    ['add', 'access_keys'],
    ['pay_as_admin', 'core_grants'],
  ])('by %s is refused as soon as its row of %s is gone, though the credential is cached', async ([tool, table]) => {
    await server.sql("INSERT INTO core_grants VALUES (?, 'pay:admin')", it.user.name);
    for (const _instance of ['a', 'b']) await it.user.send('tools/list');
    await server.sql(`DELETE FROM ${table} WHERE user = ?`, it.user.name);
    expect([(await it.call(tool)).code, it.acts(), await it.notes()]).toEqual(['forbidden', 0, 0]);
  });
});

test('a conditional "once" lets one of two large refunds through, and both of two small ones', async () => {
  const race = async (cents) => {
    const message = (idempotency_key) =>
      it.user.message('tools/call', { name: 'refund_part', arguments: { tag: it.tag, cents, idempotency_key } });
    return (await server.race([message(`a${cents}`), message(`b${cents}`)])).map(({ code }) => code).sort();
  };
  expect([await race(90_00), await race(5_00), it.acts()]).toEqual([
    ['conflict', undefined],
    [undefined, undefined],
    3,
  ]);
});

describe('the outcome of an effect', () => {
  async function sharedBill() {
    const id = (await it.call('open_bill')).text;
    const member = await server.user();
    await server.sql("INSERT INTO core_members VALUES (?, ?, 'payer')", id, member.name);
    return { id, member };
  }
  const remove = (member) => server.sql('DELETE FROM core_members WHERE user = ?', member.name);
  const erase = (member) => member.visit('/account/erase', { confirm: 'erase' });

  test.for([
    ['removed', remove],
    ['erased', erase],
  ])('is stored though its member is %s meanwhile, and the owner goes on', async ([how, leave]) => {
    const { id, member } = await sharedBill();
    api.plan(it.tag, 'slow');
    const paying = it.call('pay_bill', { id }, member);
    await expect.poll(it.acts).toBe(1);
    await leave(member);
    api.release();
    expect([(await paying).text, await it.notes()]).toEqual(['Paid.', 1]);
    expect((await it.call('pay_bill', { id })).text).toBe('Paid.');
    await server.cron();
    const left = await server.sql(
      'SELECT user FROM receipts WHERE user = ?1 UNION SELECT user FROM audit WHERE user = ?1',
      member.name,
    );
    expect(left).toHaveLength(how === 'erased' ? 0 : 1);
  });

  test("that is unknown can be released by the handle's owner, and by nobody else", async () => {
    const { id, member } = await sharedBill();
    api.plan(it.tag, '500');
    const receipt = receiptIn((await it.call('pay_bill', { id }, member)).text);
    expect((await member.visit('/account')).text).not.toContain('/account/release');
    await remove(member);
    expect((await it.call('pay_bill', { id })).text).toMatch(/^conflict: .*release it on this server's page \/account/);

    const browser = visitor();
    const page = await browser.submit(await browser.open(`${server.origin}/account`), { access_key: it.user.key });
    expect((await browser.submit(page, {}, '/account/release')).text).not.toContain('/account/release');
    expect((await it.call('pay_bill', { id })).text).toBe('Paid.');
    expect((await it.audit()).map(({ note }) => note)).toContain(`Its owner released it from ${receipt}.`);
    expect(await it.audit(member)).toMatchObject([{ outcome: 'outcome_unknown' }]);
  });

  test.for(['before', 'after'])('is stored though D1 fails once, %s it takes it', async (when) => {
    const { id } = await sharedBill();
    const faults = [when];
    server.failWhen(() => it.acts() === 1 && faults.shift());
    expect([(await it.call('pay_bill', { id })).text, await it.notes(), faults]).toEqual(['Paid.', 1, []]);
  });

  test('is no obstacle if the claim was stored, its answer was lost, and D1 then failed again', async () => {
    const { id } = await sharedBill();
    const faults = ['after', 'before', 'before'];
    server.failWhen(({ sql }) => (faults.length < 3 || sql.join().includes('INSERT INTO receipts')) && faults.shift());
    expect([(await it.call('pay_bill', { id })).code, it.acts()]).toEqual(['unavailable', 0]);
    expect((await it.call('pay_bill', { id })).text).toBe('Paid.');
  });

  test('is settled as done, audited and finished, if its change cannot be stored', async () => {
    const { id } = await sharedBill();
    const args = { id, isFaulty: true, finishes: true, ...KEYED };
    expect((await it.call('pay_bill', args)).text).toMatch(
      /^internal: The outside service has acted, so do not repeat/,
    );
    expect((await it.call('pay_bill', args)).text).toMatch(/already carried out/);
    expect((await it.call('pay_bill', { id })).code).toBe('expired');
    expect(await it.audit()).toMatchObject([{ outcome: 'done', note: expect.stringContaining('could not be stored') }]);
    expect(it.acts()).toBe(1);
  });
});
