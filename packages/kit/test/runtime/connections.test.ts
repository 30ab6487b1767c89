import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { afterEach, describe, expect, test } from 'vitest';
import { maskerFor } from '../../src/connections/mask.ts';
import { path } from '../../src/connections/path.ts';
import { excerpt } from '../../src/results/excerpt.ts';
import { storeCredential } from '../../testing/connections.ts';
import { CONNECTION_KEY } from '../../testing/runtime.ts';
import { testServer } from '../../testing/server.ts';
import { startDesk } from '../fixtures/desk.ts';
import { visitor } from '../support/sign-in.ts';

const desk = await startDesk();
const elsewhere = await startDesk();
const server = await testServer({
  entry: 'packages/kit/test/fixtures/connections.ts',
  vars: {
    DESK_BASE_URL: desk.origin,
    DESK_CLIENT_ID: 'the-client',
    DESK_CLIENT_SECRET: 'the-client-secret',
    KEYED_BASE_URL: desk.origin,
    SHARED_BASE_URL: desk.origin,
    SHARED_API_KEY: desk.keyFor('the server'),
  },
});

afterEach(async () => {
  desk.requests.length = 0;
  desk.next = {};
  const tables = ['core_connections', 'receipts', 'audit', 'task_orders'];
  const kept = JSON.stringify([
    server.logs,
    await Promise.all(tables.map((name) => server.sql(`SELECT * FROM ${name}`))),
  ]);
  expect(kept).not.toMatch(/s3cret|the-client-secret/);
  expect(elsewhere.requests).toEqual([]);
});

const linkIn = ({ text }) => /^connect_url: (\S+)$/m.exec(text)[1];
const rowsOf = (user) => server.sql('SELECT * FROM core_connections WHERE user = ?', user.name);
const refreshes = () => desk.sentTo('/token').filter(({ body }) => body.includes('grant_type=refresh_token'));

/** Opens a page in a new browser, and signs in on the way. */
async function visit(user, url, options) {
  const browser = visitor(options);
  return { browser, page: await browser.submit(await browser.open(url), { access_key: user.key }) };
}

async function connect(user, url) {
  const { browser, page } = await visit(user, url ?? linkIn(await user.tool('me_desk', {})));
  desk.visitor = user.name;
  expect((await browser.submit(page, {})).text).toContain('Desk is connected');
  desk.requests.length = 0;
  return Object.assign(user, { browser });
}
const connected = async () => connect(await server.user());

/** Makes the Worker hold the user's access token to be out of time. */
function expire(user) {
  const { access: token, refresh: refreshToken } = desk.grantOf(user.name);
  return storeCredential(server, user, {
    name: 'desk',
    auth: 'oauth',
    baseUrl: desk.origin,
    token,
    refreshToken,
    expiresAt: 1,
  });
}

/** Runs a task to its end, and gives all that was said of it then. */
async function ended(user, tool) {
  let reply = await user.tool(tool, {});
  const task_id = reply.data?.task_id;
  while (reply.data?.status === 'working') reply = await user.tool('get_task', { task_id });
  return reply.body;
}
const revoke = (user) => Object.assign(desk.grantOf(user.name), { access: undefined, refresh: undefined });

describe('connecting', () => {
  test('a tool gives the page before it asks or claims anything, and then acts as each user', async () => {
    const [ada, bob] = [await server.user(), await connected()];
    const first = await ada.tool('remove', { idempotency_key: 'k' });
    expect([first.code, await server.sql('SELECT * FROM receipts'), desk.requests]).toEqual([
      'connection_required',
      [],
      [],
    ]);
    await connect(ada, linkIn(first));
    expect(await ada.call('remove', { idempotency_key: 'k' })).toBe('removed');
    expect([await ada.call('me_desk'), await bob.call('me_desk')]).toEqual([{ user: ada.name }, { user: bob.name }]);
  });

  test('a client with URL elicitation opens the page, and its one call goes through', async () => {
    const answer = ({ url }) => connect(ada, url).then(() => ({ action: 'accept' }));
    const ada = await server.user({ capabilities: { elicitation: { url: {} } }, answer });
    expect(await ada.call('me_desk')).toEqual({ user: ada.name });
    revoke(ada);
    expect(await ada.call('write', { ids: ['200'] })).toBe('written');
  });

  test("one user's link, opened by another or by nobody, connects nothing", async () => {
    const [ada, bob] = [await server.user(), await server.user()];
    for (const tool of ['me_desk', 'me_keyed']) {
      const link = linkIn(await ada.tool(tool, {}));
      const post = { method: 'POST', body: new URLSearchParams({ api_key: desk.keyFor('bob') }) };
      const headers = { Origin: server.origin };
      const nobody = visitor({ headers });
      for (const init of [{}, post]) expect((await nobody.open(link, init)).text).toContain('name="access_key"');
      const { browser, page } = await visit(bob, link, { headers });
      expect([page.status, (await browser.open(link, post)).status]).toEqual([403, 403]);
    }
    expect([await rowsOf(ada), await rowsOf(bob), desk.requests]).toEqual([[], [], []]);
  });

  test("the provider's answer counts once, and only in the browser that asked for it", async () => {
    const [ada, bob] = [await server.user(), await server.user()];
    let callback;
    desk.visitor = bob.name;
    desk.next['/authorize'] = [
      (request, answer) => {
        callback = answer(request)[2].Location;
        return [200];
      },
      [200],
    ];
    const [his, hers] = [
      await visit(bob, linkIn(await bob.tool('me_desk', {}))),
      await visit(ada, linkIn(await ada.tool('me_desk', {}))),
    ];
    for (const { browser, page } of [his, hers]) await browser.submit(page, {});
    expect(Object.fromEntries(desk.requests[0].query)).toMatchObject({ scope: 'a b', code_challenge_method: 'S256' });

    expect((await hers.browser.open(callback)).status).toBe(400);
    expect([await rowsOf(ada), desk.sentTo('/token')]).toEqual([[], []]);
    expect((await his.browser.open(callback)).text).toContain('Desk is connected');
    expect([(await his.browser.open(callback)).status, desk.sentTo('/token').length]).toEqual([400, 1]);
  });

  test('a denial or a failure at the provider stores nothing, and says so', async () => {
    const ada = await server.user();
    const { browser, page } = await visit(ada, linkIn(await ada.tool('me_desk', {})));
    const deny = ({ query }) => [
      302,
      {},
      { Location: `${query.get('redirect_uri')}?error=access_denied&state=${query.get('state')}` },
    ];
    desk.next = { '/authorize': [deny], '/token': [[500, { access_token: 's3cret' }]] };
    const denied = await browser.submit(page, {});
    expect(denied.text).toContain('Access was denied at Desk');
    expect([(await browser.submit(denied, {})).status, await rowsOf(ada)]).toEqual([503, []]);
  });

  test('an API key is checked, taken as people paste it, and asked for again once it is dead', async () => {
    const ada = await server.user();
    const { browser, page } = await visit(ada, linkIn(await ada.tool('me_keyed', {})));
    for (const api_key of ['', 'two\nlines', 'clé', 's3cret-but-wrong']) {
      const { status, text } = await browser.submit(page, { api_key });
      expect([status, text.includes('s3cret'), await rowsOf(ada)]).toEqual([400, false, []]);
    }
    await browser.submit(page, { api_key: ` "Bearer ${desk.keyFor(ada.name)}"\n` });
    expect(await ada.call('me_keyed')).toEqual({ user: ada.name });
    expect((await ada.tool('read_keyed', { id: '401' })).code).toBe('forbidden');
    revoke(ada);
    expect([(await ada.tool('me_keyed', {})).code, await rowsOf(ada)]).toEqual(['connection_required', []]);
  });

  test('a form from another site connects and removes nothing', async () => {
    const ada = await connected();
    for (const action of ['keyed', 'desk/remove']) {
      const body = new URLSearchParams({ api_key: desk.keyFor('mallory') });
      expect(
        (await ada.browser.open(`${server.origin}/account/connections/${action}`, { method: 'POST', body })).status,
      ).toBe(403);
    }
    expect(await rowsOf(ada)).toMatchObject([{ name: 'desk' }]);
  });

  test("the account page lists and removes the user's own, and so does erasure", async () => {
    const [ada, bob] = [await connected(), await connected()];
    const { url, text } = await ada.browser.open(`${server.origin}/account`);
    const section = /<section id="connections">.*?<\/section>/s.exec(text)[0];
    expect(section).toMatch(/Desk.*Connected.*keyed.*Not connected/s);
    expect(section).not.toContain('shared');
    await ada.browser.submit({ url, text: section }, {});
    expect([(await ada.tool('me_desk', {})).code, (await rowsOf(bob)).length]).toEqual(['connection_required', 1]);
    await bob.visit('/account/erase', { confirm: 'erase' });
    expect(await rowsOf(bob)).toEqual([]);
  });

  test("the server's own secret needs no page, and its refusal is the operator's to mend", async () => {
    const ada = await server.user();
    expect(await ada.call('me_shared')).toEqual({ user: 'the server' });
    expect((await ada.tool('read_shared', { id: '401' })).text).toMatch(/^unavailable: .*SHARED_API_KEY was refused/);
  });

  test('a resource, which has no "uses", gives the link too', async () => {
    const ada = await server.user();
    await connect(ada, linkIn(await ada.send('resources/read', { uri: 'desk://me' })));
    expect((await ada.send('resources/read', { uri: 'desk://me' })).result.contents[0].text).toBe(ada.name);
  });
});

describe('refreshing', () => {
  const twenty = (user) =>
    server.race(Array.from({ length: 20 }, () => user.message('tools/call', { name: 'me_desk' })));

  test.for([
    ['is known to have expired', expire],
    ['gets a 401', (user) => Object.assign(desk.grantOf(user.name), { access: undefined })],
  ])('20 calls on two instances at a token that %s cause one refresh', async ([, spoil]) => {
    const ada = await connected();
    for (const count of [1, 2]) {
      await spoil(ada);
      expect((await twenty(ada)).map(({ data, text }) => data?.user ?? text)).toEqual(Array(20).fill(ada.name));
      expect(refreshes()).toHaveLength(count);
    }
  });

  test.for([
    [400, { error: 'invalid_grant' }],
    [400, { error: 'unauthorized_client', error_description: 'token was already used' }],
    [400, { error: 'unauthorized_client', error_description: 'unable to parse refresh token' }],
    [200, { error: 'bad_refresh_token' }],
    [400, { status: 400, message: 'Invalid refresh token' }],
    [400, { errors: [{ errorType: 'invalid_grant' }] }],
  ])('a refresh that gets %i %o leads back to the page', async (reply) => {
    const ada = await connected();
    await expire(ada);
    desk.next['/token'] = [reply];
    expect([(await ada.tool('remove', {})).code, await rowsOf(ada)]).toEqual(['connection_required', []]);
  });

  test.for([
    [[503, { error: 'invalid_grant' }]],
    [[429]],
    [[200, { ok: false, error: 'internal_error' }]],
    [[403, { error: 'rate_limit_exceeded' }]],
    [[400, { message: 'Invalid client' }]],
    [[200, '<html>']],
    [[401, { error: 'invalid_client' }]],
    ['drop'],
  ])('an outage, %j, loses no grant', async ([reply]) => {
    const ada = await connected();
    await expire(ada);
    desk.next['/token'] = [reply];
    expect((await ada.tool('me_desk', {})).code).toBe('unavailable');
    expect(await ada.call('me_desk')).toEqual({ user: ada.name });
  });

  test('a grant that is found revoked in the middle of a write spends no key', async () => {
    const ada = await connected();
    revoke(ada);
    const args = { ids: ['200'], idempotency_key: 'k' };
    await connect(ada, linkIn(await ada.tool('write', args)));
    expect(await ada.call('write', args)).toBe('written');
  });

  test('the lease of an instance that died is taken over when it runs out', async () => {
    const ada = await connected();
    await expire(ada);
    await server.sql('UPDATE core_connections SET lease_until = ? WHERE user = ?', Date.now() + 500, ada.name);
    expect([await ada.call('me_desk'), refreshes().length]).toEqual([{ user: ada.name }, 1]);
  });

  test('a refresh does not bring back a connection that was removed meanwhile', async () => {
    const ada = await connected();
    await expire(ada);
    const removing = () => server.sql('DELETE FROM core_connections WHERE user = ?', ada.name);
    desk.next['/token'] = [(request, answer) => removing().then(() => answer(request))];
    expect([(await ada.tool('me_desk', {})).code, await rowsOf(ada)]).toEqual(['connection_required', []]);
  });

  test('a task refreshes between its steps, and stores no token', async () => {
    const ada = await connected();
    const started = await ada.call('later');
    const { task_id } = started;
    const result = async () => (task_id ? (await ada.call('get_task', { task_id })).result : started);
    await expect.poll(result).toMatchObject({ user: ada.name });
    expect(refreshes()).toHaveLength(1);
  });

  test('a task takes no further step with a connection that was removed', async () => {
    const ada = await connected();
    desk.next['/expire'] = [
      () => server.sql('DELETE FROM core_connections WHERE user = ?', ada.name).then(() => [200]),
    ];
    expect([await ended(ada, 'later'), desk.sentTo('/me')]).toEqual([expect.stringContaining('connect_url: '), []]);
  });
});

describe('the client', async () => {
  const ada = await server.user();
  await storeCredential(server, ada, {
    name: 'desk',
    auth: 'oauth',
    baseUrl: desk.origin,
    token: desk.keyFor(ada.name),
  });
  await storeCredential(server, ada, {
    name: 'keyed',
    auth: 'key',
    baseUrl: desk.origin,
    token: desk.keyFor(ada.name),
  });
  const read = (...replies) => {
    desk.next['/things/x'] = replies;
    return ada.tool('read_desk', { id: 'x' });
  };

  test('a value stays in its segment, and a query is written as APIs read it', async () => {
    await ada.call('read_desk', { id: '../a b?c#d', query: { q: 'a&b c+', tag: [1, 2], at: { least: 0 }, no: null } });
    for (const id of ['', '.', '..']) expect((await ada.tool('read_desk', { id })).code).toBe('invalid_input');
    await ada.call('read_keyed', { id: 'x', query: { q: 'a b', key: 'mine' } });
    expect(desk.requests.map(({ url }) => url)).toEqual([
      '/things/..%2Fa%20b%3Fc%23d?q=a%26b%20c%2B&tag=1&tag=2&at%5Bleast%5D=0',
      expect.stringMatching(/^\/things\/x\?q=a%20b&key=s3cret[^&]+$/),
    ]);
  });

  test('any value arrives whole in its own segment, or is refused', async () => {
    const values = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: fc.constantFrom(...'./\\%2e?#') }));
    const property = fc.property(values, (value) => {
      const url = () => path`/a/${value}/b`.under(new URL('https://api.example/v1/'));
      if (/^\.{0,2}$/.test(value)) expect(url).toThrow('invalid_input');
      else expect(url().pathname.split('/').map(decodeURIComponent)).toEqual(['', 'v1', 'a', value, 'b']);
    });
    await fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test.for([
    [400, 'invalid_input'],
    [403, 'forbidden'],
    [404, 'not_found'],
    [409, 'conflict'],
    [422, 'invalid_input'],
    [429, 'limit_exceeded'],
    [501, 'unavailable'],
  ])("the status %i is %s, with the API's own words", async ([status, code]) => {
    expect((await ada.tool('read_desk', { id: String(status) })).text).toContain(
      `${code}: Desk answered ${status}: "Said\\nthe API; field: title".`,
    );
  });

  test('a read is tried three times, waits as it is told, and passes a long wait on', async () => {
    expect((await read('drop', [503])).data.status).toBe(200);
    expect((await read([502], [502], [502, '<html>Bad</html>'])).text).toBe(
      'unavailable: Desk answered 502. Try again shortly.',
    );
    const notBefore = Date.now() + 1000;
    expect(
      (await read([429, {}, { 'Retry-After': '1' }], () => [Date.now() >= notBefore ? 200 : 400])).data.status,
    ).toBe(200);
    expect((await read([403, {}, { 'Retry-After': '90' }])).text).toMatch(/^limit_exceeded: .*in 90 seconds/);
    expect(desk.requests).toHaveLength(9);
  });

  test('a read that gets no answer gives up', async () => {
    desk.next['/me'] = [() => new Promise(() => {})];
    expect([(await ada.tool('me_shared', {})).code, desk.requests.length]).toEqual(['unavailable', 1]);
  });

  test('a redirect is followed inside the origin, and never out of it', async () => {
    expect((await read([302, {}, { Location: '/me' }])).data.data).toEqual({ user: ada.name });
    for (const status of [301, 302, 307])
      expect((await read([status, {}, { Location: elsewhere.origin }])).code).toBe('forbidden');
    desk.next['/things/x'] = [[307, {}, { Location: '/things/200' }]];
    await ada.call('write', { ids: ['x'] });
    expect(desk.requests.at(-1)).toMatchObject({ method: 'POST', path: '/things/200', body: '{"text":"Hello"}' });
  });

  test('a credential that the API repeats is hidden', async () => {
    for (const tool of ['read_desk', 'read_keyed', 'read_shared']) {
      for (const status of [200, 400]) {
        const echo = ({ url, headers }) =>
          JSON.stringify({ message: `${url} ${headers.authorization}` }).replaceAll('/', '\\/');
        desk.next['/things/x'] = [(request) => [status, echo(request), { Link: `<${request.url}>; rel=next` }]];
        const { body } = await ada.tool(tool, { id: 'x' });
        expect(body).toContain('[hidden]');
        expect(body).not.toMatch(/s3cret|czNjcmV0/);
      }
    }
  });

  test("it is hidden in a reply's headers too, and is no argument of the next page", async () => {
    const echo = ({ url }) => [200, {}, { Location: url, Link: `<${url}&page=2>; rel=next` }];
    desk.next['/things/x'] = [echo, echo];
    const headers = await ada.call('headers');
    expect([headers.includes('[hidden]'), headers.includes('s3cret')]).toEqual([true, false]);
    expect((await ada.call('read_keyed', { id: 'x' })).next_page).toEqual({ page: '2' });
  });

  test('it is hidden however a URL or JSON spells it', async () => {
    const hex = (character) => character.charCodeAt(0).toString(16);
    const spellings = [
      String,
      encodeURI,
      encodeURIComponent,
      (token) => new URLSearchParams({ '': token }).toString().slice(1),
      (token) => token.replace(/\W/g, (character) => `%${hex(character)}`),
      (token) => token.replace(/\W/g, (character) => `\\u00${hex(character).toUpperCase()}`),
      (token) => JSON.stringify(token).slice(1, -1).replaceAll('/', '\\/'),
    ];
    const property = fc.property(fc.string({ minLength: 8 }), fc.constantFrom(...spellings), (middle, spell) => {
      expect(maskerFor(`a${middle}z`)(`<${spell(`a${middle}z`)}>`)).toBe('<[hidden]>');
    });
    await fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test('a reply is parsed by its schema, bounded, and keeps the digits of a long id', async () => {
    desk.next['/me'] = [
      [200, { user: 'a', salary: 1 }],
      [200, { user: 1 }],
      [200, { user: 'a'.repeat(5_000_000) }],
    ];
    expect(await ada.call('me_desk')).toEqual({ user: 'a' });
    expect([(await ada.tool('me_desk', {})).code, (await ada.tool('me_desk', {})).code]).toEqual([
      'internal',
      'limit_exceeded',
    ]);
    expect((await read([200, '{"id":1234567890123456789,"n":1.5}'])).data.data).toEqual({
      id: '1234567890123456789',
      n: 1.5,
    });
    expect((await read([200, 'PNG', { 'Content-Type': 'image/png' }])).data).toEqual({
      status: 200,
      note: expect.stringContaining('a file'),
    });
  });

  test('a large reply is cut, and keeps a note and its small fields, but no cursor past the cut', async () => {
    const items = (count) => Array.from({ length: count }, (_, id) => ({ id, text: 'a'.repeat(1000) }));
    const { data } = await read([200, { items: items(200), total: 200, next: 'n' }]);
    expect(data).toEqual({
      status: 200,
      data: { items: items(21), total: 200 },
      note: expect.stringMatching(/cut.*Narrow the request with: limit/),
    });
    expect((await read([200, items(6000)])).data.note).toContain('cut');
  });

  test('whatever its shape, an excerpt stays in bounds', async () => {
    const large = fc.tuple(fc.jsonValue(), fc.integer({ min: 1, max: 9000 }), fc.nat(2));
    const property = fc.property(large, ([value, count, shape]) => {
      const copies = Array(count).fill(value);
      const body = [copies, { ...copies }, { deep: [{ text: JSON.stringify(copies) }] }][shape];
      expect(JSON.stringify(excerpt({ status: 200, headers: new Headers(), body }).data).length).toBeLessThan(24_000);
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });

  test("the API's cursor becomes ours", async () => {
    const { tickets, next_cursor } = await ada.call('list_tickets');
    expect([tickets, await ada.call('list_tickets', { cursor: next_cursor })]).toEqual([[1, 2], { tickets: [3] }]);
    expect(desk.requests.at(-1).query.get('after')).toBe('x+y');
    expect((await ada.tool('list_tickets', { cursor: 'x+y' })).code).toBe('invalid_input');
  });

  test.for([
    ['write', ['422'], 'invalid_input'],
    ['write', ['429'], 'limit_exceeded'],
    ['write', ['..'], 'invalid_input'],
    ['search_then_write', ['422'], 'invalid_input'],
    ['write', ['500'], 'outcome_unknown'],
    ['write', ['302'], 'outcome_unknown'],
    ['write', ['dropped'], 'outcome_unknown'],
    ['write', ['200', '422'], 'outcome_unknown'],
    ['write', ['200', '..'], 'outcome_unknown'],
    ['write_together', ['slow', '422'], 'outcome_unknown'],
    ['write_after_fetch', ['422'], 'outcome_unknown'],
    ['write_and_rethrow', ['422', '200'], 'outcome_unknown'],
  ])('%s to %j is %s, and runs again only if it certainly did nothing', async ([tool, ids, code]) => {
    desk.next = { '/things/dropped': ['drop'], '/things/slow': [() => sleep(500, [200])] };
    const args = { ids, idempotency_key: crypto.randomUUID() };
    expect([(await ada.tool(tool, args)).code, (await ada.tool(tool, args)).code]).toEqual([code, code]);
    expect(desk.sentTo(`/things/${ids[0]}`)).toHaveLength(ids[0] === '..' ? 0 : code === 'outcome_unknown' ? 1 : 2);
  });

  test.for(['delete_in_run', 'patch_in_load'])('%s is refused before it is sent', async (tool) => {
    expect([(await ada.tool(tool, {})).text, desk.requests]).toEqual([
      expect.stringMatching(/^internal: .*Send it from a tool's "perform"/),
      [],
    ]);
  });

  test("a task's write whose reply does not fit its schema is not sent again", async () => {
    desk.next['/things/x'] = Array(4).fill([200, { user: 1 }]);
    expect([await ended(ada, 'write_later'), desk.requests.length]).toEqual([
      expect.stringContaining('outcome_unknown'),
      1,
    ]);
  });

  test("each write of a call carries its own key, made from the operation's id", async () => {
    await ada.call('write', { ids: ['200', '200'] });
    const [first, second] = desk.requests.map(({ headers }) => headers['idempotency-key']);
    expect([first, second]).toEqual([expect.stringMatching(/^op_\w+$/), `${first}-2`]);
  });
});

describe('the vault', () => {
  test("a credential that is copied into another user's row is of no use there", async () => {
    const [ada, bob] = [await connected(), await connected()];
    await server.sql(
      'UPDATE core_connections SET encrypted = ? WHERE user = ?',
      (await rowsOf(ada))[0].encrypted,
      bob.name,
    );
    expect([(await bob.tool('me_desk', {})).code, desk.requests]).toEqual(['connection_required', []]);
  });

  test('a credential moves to a new key when it is used, and survives a wrong key or base URL', async () => {
    const [ada, bob] = [await connected(), await connected()];
    const codes = async () => [(await ada.tool('me_desk', {})).code, (await bob.tool('me_desk', {})).code];
    const newKey = 'n'.repeat(32);
    await server.redeploy({ CONNECTION_KEYS: `${newKey}, ${CONNECTION_KEY}` });
    await ada.call('me_desk');
    await server.redeploy({ CONNECTION_KEYS: newKey });
    expect(await codes()).toEqual([undefined, 'connection_required']);
    await server.redeploy({ DESK_BASE_URL: elsewhere.origin });
    expect(await codes()).toEqual(['connection_required', 'connection_required']);
    await server.redeploy();
    expect(await codes()).toEqual(['connection_required', undefined]);
  });

  test('a missing setting is named, and stops only what needs it', async () => {
    await server.redeploy({ CONNECTION_KEYS: '' });
    const ada = await server.user();
    expect((await ada.tool('me_desk', {})).text).toMatch(/^unavailable: .*CONNECTION_KEYS is missing/);
    expect(await ada.call('me_shared')).toEqual({ user: 'the server' });
  });
});
