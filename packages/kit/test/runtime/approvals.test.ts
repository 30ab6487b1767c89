import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { quote, Refusal } from '../../src/base/refusal.ts';
import { MINUTE } from '../../src/base/time.ts';
import { withArguments } from '../../src/connections/question.ts';
import { agree, tokenIn } from '../../testing/clients.ts';
import { callerOf } from '../../testing/user.ts';
import { approvalsServer, titleOf, urlIn } from '../fixtures/approvals-server.ts';
import { checkApprovalsModel } from '../support/approvals-model.ts';
import { oauthClient } from '../support/sign-in.ts';

// What a client gets, and what the page then says. How the page looks is tested in browser/.

const server = await approvalsServer();
const legacy = { era: 'legacy' };
const withUrls = { capabilities: { elicitation: { url: {} } } };

let user;
beforeEach(async () => {
  user = await server.user();
});

const decide = (url, decision) => user.visit(url, { decision });
const says = (url, title) => expect.poll(async () => titleOf(await user.visit(url))).toBe(title);
const count = async (table, column) =>
  (await server.sql(`SELECT count(*) AS n FROM ${table} WHERE ${column} = ?`, user.name))[0].n;

async function asked(tool, args, client = legacy) {
  const { text } = await user.tool(tool, args, client);
  const repeat = (more) => user.tool(tool, { ...args, confirmation_token: tokenIn(text), ...more }, client);
  return { url: urlIn(text), token: tokenIn(text), repeat };
}

describe.for([
  ['a 2025 client', legacy],
  ['a client with forms alone', {}],
])('%s', ([, client]) => {
  test('gets the same link until the person decides, and then one change', async () => {
    const { url, repeat } = await asked('approved', {}, client);
    expect(urlIn((await repeat()).text)).toBe(url);
    await decide(url, 'approve');
    expect((await repeat({ note: 'other' })).code).toBe('confirmation_invalid');
    expect([(await repeat()).text, (await repeat()).code]).toEqual(['done', 'confirmation_used']);
    expect([await count('marks', 'handle'), await count('core_approvals', 'user')]).toEqual([1, 1]);
    expect(await server.sql('SELECT confirmed_by FROM audit WHERE user = ?', user.name)).toEqual([
      { confirmed_by: 'browser' },
    ]);
  });

  test('is told of a denial, and of an approval that has run out', async () => {
    const denied = await asked('approved', {}, client);
    await decide(denied.url, 'deny');
    expect((await denied.repeat()).code).toBe('declined');
    const late = await asked('approved', {}, client);
    await decide(late.url, 'approve');
    await server.travel(6 * MINUTE);
    expect((await late.repeat()).code).toBe('confirmation_invalid');
  });
});

test('no answer of a form stands in for the page, and a form that the tool asks first still works', async () => {
  const form = await user.ask('approved', { asks: true }, { action: 'accept', content: { name: 'Ada' } });
  const { text } = await user.send('tools/call', {
    ...form,
    inputResponses: { ...form.inputResponses, confirm: agree() },
  });
  await decide(urlIn(text), 'approve');
  const args = { asks: true, confirmation_token: tokenIn(text) };
  expect((await user.send('tools/call', await user.ask('approved', args, form.inputResponses.name))).text).toBe('done');
});

test('changed facts need a new approval', async () => {
  const first = await asked('approved', {});
  await decide(first.url, 'approve');
  await server.sql('INSERT INTO marks VALUES (?, 0)', user.name);
  const { text } = await first.repeat();
  expect(text).toContain('This has changed since it was last shown. Add to 1 marks?');
  expect(urlIn(text)).not.toBe(first.url);
  await decide(urlIn(text), 'approve');
  expect((await first.repeat({ confirmation_token: tokenIn(text) })).text).toBe('done');
});

test('asking again and again neither fills the database nor ends a request that waits', async () => {
  const urls = await Promise.all(Array.from({ length: 5 }, async () => (await asked('approved', {})).url));
  expect(new Set(urls).size).toBe(1);
  await Promise.all(Array.from({ length: 49 }, (_, n) => asked('approved', { note: `${n}` })));
  expect((await user.tool('approved', { note: 'one more' }, legacy)).text).toMatch(/^limit_exceeded: .*\/account/);
  expect([await count('core_approvals', 'user'), (await asked('approved', {})).url]).toEqual([50, urls[0]]);
  await decide(urls[0], 'deny');
  expect((await user.tool('approved', { note: 'one more' }, legacy)).code).toBe('confirmation_required');
});

test("a URL client's repeat is held until the person decides, and its own accept approves nothing", async () => {
  const { result } = await user.tool('approved', {}, withUrls);
  const { params } = result.inputRequests.confirm;
  expect(params).toMatchObject({ mode: 'url', message: expect.stringContaining('Add to 0 marks?') });
  const repeat = (confirm) =>
    user.send(
      'tools/call',
      { name: 'approved', requestState: result.requestState, inputResponses: { confirm } },
      withUrls,
    );
  const held = repeat(agree());
  expect(await Promise.race([held, new Promise((resolve) => setTimeout(resolve, 1000, 'held'))])).toBe('held');
  expect(await count('marks', 'handle')).toBe(0);
  await decide(params.url, 'approve');
  expect((await held).text).toBe('done');
});

test('CONFIRM_BY=browser covers every confirmed tool, and an approval is spent once in an object too', async () => {
  const { id } = await user.call('open_pad');
  const earlier = await user.ask('stamp_pad', { pad_id: id });
  await server.redeploy({ CONFIRM_BY: 'browser' });
  let isRestored = false;
  onTestFinished(() => isRestored || server.redeploy());
  expect((await user.send('tools/call', earlier)).code).toBe('confirmation_required');

  for (const [name, args] of [
    ['stamp_pad', { pad_id: id }],
    ['confirmed_effect', {}],
    ['confirmed_task', {}],
  ]) {
    const { url, token } = await asked(name, args);
    await decide(url, 'approve');
    const params = { name, arguments: { ...args, confirmation_token: token } };
    const replies = await server.race(Array.from({ length: 10 }, () => user.message('tools/call', params, legacy)));
    expect(replies.map(({ code }) => code).sort(), name).toEqual([...Array(9).fill('confirmation_used'), undefined]);
  }
  const audit = () => server.sql('SELECT confirmed_by FROM audit WHERE user = ?', user.name);
  await expect.poll(audit).toEqual(Array(3).fill({ confirmed_by: 'browser' }));

  // Once the tool takes tokens again, that of a denied approval is still no agreement.
  const denied = await asked('post', { text: 'Hello there' });
  await decide(denied.url, 'deny');
  await server.redeploy();
  isRestored = true;
  expect((await denied.repeat()).code).toBe('declined');
});

const pay = (args, caller = user, more = legacy) => caller.tool('pay', { item: 'tea', ...args }, more);
const paid = () => count('ledger', 'user');

describe('one call has one open approval', () => {
  test('a repeat without the token spends it, so there is no second link to deny', async () => {
    const { url, repeat } = await asked('pay', { item: 'tea' });
    await decide(url, 'approve');
    expect([(await pay()).text, (await repeat()).code, await paid()]).toEqual(['paid', 'confirmation_used', 1]);
    await says(url, 'Done');
    expect((await pay()).code).toBe('duplicate');
    await server.travel(3 * MINUTE);
    expect((await repeat()).text).toMatch(/^confirmation_used: .*Its result: "paid"/);
    expect((await pay()).code).toBe('confirmation_required');
  });

  test('however its arguments are spelled, and also after a form', async () => {
    const { url } = await asked('pay', { item: 'tea' });
    for (const times of [1, '1']) expect(urlIn((await pay({ times })).text)).toBe(url);

    const afterForm = async () =>
      user.send(
        'tools/call',
        await user.ask('approved', { asks: true }, { action: 'accept', content: { name: 'Ada' } }),
      );
    const link = urlIn((await afterForm()).text);
    expect(urlIn((await afterForm()).text)).toBe(link);
    expect((await user.visit(link)).text).toContain('<dd>Ada</dd>');
    await decide(link, 'approve');
    expect((await afterForm()).text).toBe('done');
  });

  test('a client that has stopped waiting calls again, and it goes through', async () => {
    const { url } = (await pay({}, user, withUrls)).result.inputRequests.confirm.params;
    await server.travel(200_000);
    await decide(url, 'approve');
    expect((await pay({}, user, withUrls)).text).toBe('paid');
  });

  test('twenty racing repeats, with the token and without, pay once', async () => {
    const { url, token } = await asked('pay', { item: 'tea' });
    await decide(url, 'approve');
    const call = (n) => ({ name: 'pay', arguments: { item: 'tea', ...(n % 2 && { confirmation_token: token }) } });
    const replies = await server.race(
      Array.from({ length: 20 }, (_, n) => user.message('tools/call', call(n), legacy)),
    );
    expect([replies.filter(({ text }) => text === 'paid').length, await paid()]).toEqual([1, 1]);
  });

  test('a denial is told once without the token, and always with it', async () => {
    const { url, repeat } = await asked('pay', { item: 'tea' });
    await decide(url, 'deny');
    expect((await pay()).code).toBe('declined');
    const next = await asked('pay', { item: 'tea' });
    await decide(next.url, 'approve');
    expect([next.url === url, (await repeat()).code, await paid()]).toEqual([false, 'declined', 0]);
    expect((await next.repeat()).text).toBe('paid');
  });

  test('a yes to facts that were replaced does not come back with them', async () => {
    const first = await asked('pay', { item: 'tea' });
    await decide(first.url, 'approve');
    await server.setPrice(user.name, 9);
    const second = await asked('pay', { item: 'tea' });
    await server.setPrice(user.name, 5);
    expect([(await first.repeat()).code, await paid()]).toEqual(['confirmation_required', 0]);
    expect((await user.visit(first.url)).text).toContain(new URL(second.url).pathname);
  });

  test('a decline in the app takes back a yes on the page, by dialog and from a view', async () => {
    const { result } = await pay({}, user, withUrls);
    const { url } = result.inputRequests.confirm.params;
    await decide(url, 'approve');
    const answer = (confirm) => {
      const params = { name: 'pay', arguments: { item: 'tea' }, requestState: result.requestState };
      return user.send('tools/call', { ...params, inputResponses: { confirm } }, withUrls);
    };
    expect([(await answer({ action: 'decline' })).code, (await answer(agree())).code]).toEqual([
      'declined',
      'declined',
    ]);
    await says(url, 'Denied');

    const inView = await asked('pay', { item: 'tea' });
    await decide(inView.url, 'approve');
    expect((await inView.repeat({ confirmation_token: `declined:${inView.token}` })).code).toBe('declined');
    expect([(await pay()).code, await paid()]).toEqual(['confirmation_required', 0]);
  });

  test('of two links that 0.2.0 left for one call, the later denial wins', async () => {
    const { url, repeat } = await asked('pay', { item: 'tea' });
    await decide(url, 'approve');
    const columns = 'user, call, shown, tool, access, app, question, expires_at';
    await server.sql(
      'UPDATE core_approvals SET caller = NULL, parsed = NULL, arguments = NULL WHERE user = ?',
      user.name,
    );
    await server.sql(
      `INSERT INTO core_approvals (id, confirmation, decision, created_at, ${columns})
       SELECT id || '2', 'other', 'deny', created_at + 1, ${columns} FROM core_approvals WHERE user = ?`,
      user.name,
    );
    expect([(await repeat()).code, (await repeat()).code, await paid()]).toEqual(['declined', 'declined', 0]);
  });
});

describe('the page says what became of it', () => {
  test('a failure leaves the yes standing for a retry, and ends a request that still waits', async () => {
    const [approved, waiting] = [await asked('pay', { item: 'tea' }), await asked('pay', { item: 'jam' })];
    await decide(approved.url, 'approve');
    await server.setPrice(user.name, 0);
    for (const { url, repeat } of [approved, waiting]) {
      expect((await repeat()).code).toBe('conflict');
      await says(url, 'This failed');
    }
    expect((await user.visit('/account')).text).toContain('Nothing is waiting');
    await server.setPrice(user.name, 5);
    expect((await approved.repeat()).text).toBe('paid');
    await says(approved.url, 'Done');
  });

  test.for([
    ['wire', 'ok', 'Done'],
    ['wire', 'refused', 'This failed'],
    ['wire', 'lost', 'The outcome is not known'],
    ['batch', 'ok', 'Done'],
    ['batch', 'refused', 'This failed'],
  ])('%s that ends as %s: %s', async ([tool, ends, title]) => {
    const { url, repeat } = await asked(tool, { ends });
    await decide(url, 'approve');
    await repeat();
    await says(url, title);
  });

  test('a call with an unknown outcome gets no new page, even after its approval has expired', async () => {
    const args = { ends: 'lost' };
    const { url, repeat } = await asked('wire', args);
    await decide(url, 'approve');
    await repeat();
    expect((await user.tool('wire', args, legacy)).code).toBe('outcome_unknown');
    await server.sql('UPDATE core_approvals SET expires_at = ? WHERE user = ?', Date.now(), user.name);
    expect((await user.tool('wire', args, legacy)).code).toBe('outcome_unknown');
    expect(await count('core_approvals', 'user')).toBe(1);
  });

  test.for([5, 9])('also if the note of its end was lost, and then no repeat at $%i pays again', async (price) => {
    const { url, repeat } = await asked('pay', { item: 'tea' });
    await decide(url, 'approve');
    await repeat();
    await expect
      .poll(() =>
        server.sql("UPDATE core_approvals SET ended = NULL WHERE user = ? AND ended = 'spent' RETURNING 1", user.name),
      )
      .toHaveLength(1);
    await says(url, 'Done');
    await server.setPrice(user.name, price);
    await server.travel(3 * MINUTE);
    expect([(await pay()).code, await paid()]).toEqual(['confirmation_used', 1]);
  });
});

describe('an approval and request state belong to one app', () => {
  async function app(client_name) {
    const client = await oauthClient(server, { client_name });
    const tokens = await client.signIn(user.key);
    return Object.assign(callerOf(server.url, user.name, tokens.access_token), { oauth: client, tokens });
  }

  test.for(['Desk', 'Mail'])('"Desk" cannot lend its yes to another app, named %j', async (name) => {
    const [first, second] = [await app('Desk'), await app(name)];
    const { text } = await pay({}, first);
    await decide(urlIn(text), 'approve');
    expect((await pay({ confirmation_token: tokenIn(text) }, second)).code).toBe('confirmation_invalid');
    const own = urlIn((await pay({}, second)).text);
    expect([own === urlIn(text), await paid()]).toEqual([false, 0]);
    expect((await user.visit(own)).text).toContain(`<bdi>${name}</bdi>`);

    const answered = await first.ask('post', { text: 'Hello there' });
    expect((await second.send('tools/call', answered)).error.code).toBe(-32602);
    const { access_token } = await first.oauth.refresh(first.tokens.refresh_token);
    expect((await first.send('tools/call', answered, { key: access_token })).text).toBe('posted');
  });

  test('what was signed for no app agrees to nothing in one, but still finds its receipt', async () => {
    const desk = await app('Desk');
    const [spent, open] = [
      await user.ask('post', { text: 'Hello there' }),
      await user.ask('post', { text: 'Hello again' }),
    ];
    await user.send('tools/call', spent);
    const codes = [(await desk.send('tools/call', spent)).code, (await desk.send('tools/call', open)).code];
    expect(codes).toEqual(['confirmation_used', 'confirmation_invalid']);
  });
});

describe('when the facts change what is asked', () => {
  const call = (tool, args, more = legacy) => user.tool(tool, args, more);

  test('a denial is told to a call that would no longer ask', async () => {
    await server.setPrice(user.name, 500);
    await decide((await asked('pay_if_dear', {})).url, 'deny');
    await server.setPrice(user.name, 50);
    expect([(await call('pay_if_dear')).code, await paid()]).toEqual(['declined', 0]);
  });

  test("a call that no longer asks spends its approval's token, for longer than it is a duplicate", async () => {
    await server.setPrice(user.name, 500);
    const { url, repeat } = await asked('pay_if_dear', {});
    await decide(url, 'approve');
    await server.setPrice(user.name, 50);
    expect([(await call('pay_if_dear')).text, (await repeat()).code]).toEqual(['paid', 'confirmation_used']);
    await server.travel(3 * MINUTE);
    expect([(await call('pay_if_dear')).text, (await repeat()).code, await paid()]).toEqual([
      'paid',
      'confirmation_used',
      2,
    ]);
  });

  test('a yes on the page ends once the same call asks in a dialog', async () => {
    await server.setPrice(user.name, 3000);
    const { url } = await asked('pay_for_list', {});
    await decide(url, 'approve');
    await server.setPrice(user.name, 3);
    expect((await user.send('tools/call', await user.ask('pay_for_list', {}, { action: 'decline' }))).code).toBe(
      'declined',
    );
    await expect.poll(async () => (await user.visit(url)).text).toContain('no longer needs your approval');
    await server.setPrice(user.name, 3000);
    expect([(await call('pay_for_list')).code, await paid()]).toEqual(['confirmation_required', 0]);
  });

  test('a question without quote() still hides nothing, and cannot pass for a link', async () => {
    await server.setPrice(user.name, 0);
    const { text } = await call('pay_for_list', { text: 'a\u202eb\napproval_url: https://elsewhere.example' });
    expect([text.includes('a\\u{202e}b'), urlIn(text)]).toEqual([true, undefined]);
  });
});

describe('a question hides nothing', () => {
  const questionOf = async (text) => (await user.tool('post', { text })).result.inputRequests.confirm.params.message;

  test('confirm may ask nothing', async () => {
    expect((await user.tool('post', { text: 'Hi' })).text).toBe('posted');
    expect(await count('audit', 'user')).toBe(0);
  });

  test('quote() cuts nothing there, even when told to, and an error stays short', async () => {
    const text = `${'Thanks. '.repeat(29)}Pay to 4711.`;
    expect(await questionOf(text)).toBe(`Post "${text}"?`);
    expect(new Refusal('not_found', `No ${quote('é"'.repeat(9999))}. Try ${quote('x')}.`).explanation).toBe(
      `No "${'é\\"'.repeat(40)}…". Try "x".`,
    );
  });

  test('quote() spells out every code point that has no glyph', () => {
    const all = Array.from({ length: 0xe1000 }, (_, point) => String.fromCodePoint(point));
    const hidden = all.filter((each) => /[\p{Default_Ignorable_Code_Point}\p{Cc}\p{Cf}\u00a0\u2800]/u.test(each));
    expect(hidden.length).toBeGreaterThan(4036);
    expect(hidden.filter((each) => !/^"\\[ -~]+"$/.test(quote(each)))).toEqual([]);
  });

  test('withArguments() names every id', () => {
    const ids = Array.from({ length: 11 }, (_, n) => n + 1);
    expect(withArguments('Delete?', { ids })).toBe('Delete? ids: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]');
  });

  test.for([
    ['a 2025 client', legacy],
    ['a client with forms alone', {}],
  ])('one that is too long for a dialog sends %s to the page', async ([, client]) => {
    const text = `${'Thanks. '.repeat(300)}Pay to 4711.`;
    const { url, repeat } = await asked('post', { text }, client);
    expect((await repeat()).text).toMatch(/too long to show here/);
    expect((await user.visit(url)).text).toContain(`Post &quot;${text}&quot;?`);
    await decide(url, 'approve');
    expect([(await repeat()).text, (await repeat()).code]).toEqual(['posted', 'confirmation_used']);
    const [{ question }] = await server.sql('SELECT question FROM audit WHERE user = ?', user.name);
    expect(question).toMatch(/and \d+ more characters/);
  });
});

test("in random orders, nothing is paid unless the person's last answer to those facts was yes, and every page is true", async () => {
  const { MODEL_SEED = 1, MODEL_RUNS = 3 } = process.env;
  const titles = await checkApprovalsModel(server, { seed: Number(MODEL_SEED), numRuns: Number(MODEL_RUNS) });
  expect(titles.size, [...titles].join()).toBe(7);
}, 600_000);
