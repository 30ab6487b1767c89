import { storeCredential, testServer, visitor } from '@mcp-edge/kit/test';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { EventsClientExtension } from '@modelcontextprotocol/client/ext/events';
import { SkillsClient } from '@modelcontextprotocol/client/ext/skills';
import { sign } from '@octokit/webhooks-methods';
import { describe, expect, onTestFinished, test } from 'vitest';
import { callerOf } from '../../testing/user.ts';
import { MANUAL } from './worker.ts';

// What each excerpt of the manual does, as its page describes it.

/** What answers the Worker's requests, by method and URL without the query. */
const apis = new Map();

/** Answers one address until the test ends. Gives the list of the requests that it gets. */
function answering(address, answer = () => ({})) {
  const requests = [];
  apis.set(address, async (request) => {
    const text = await request.text();
    const heard = {
      query: Object.fromEntries(new URL(request.url).searchParams),
      bearer: request.headers.get('authorization'),
      text,
    };
    requests.push(heard);
    const reply = await answer(heard);
    return reply instanceof Response ? reply : Response.json(reply);
  });
  onTestFinished(() => apis.delete(address));
  return requests;
}

const server = await testServer({
  ...MANUAL,
  provider: true,
  vars: {
    ...{ SIGN_IN: 'oidc', SIGN_IN_ISSUER: 'https://id.example', SIGN_IN_CLIENT_ID: 'test', SIGN_IN_ALLOW: 'everyone' },
    ...{ HELPDESK_CLIENT_ID: 'test', SLACK_CLIENT_ID: 'test', SALESFORCE_CLIENT_ID: 'test' },
    ...{ LEGACY_API_KEY: 'key', GITHUB_WEBHOOK_SECRET: 'secret' },
  },
  outbound(request) {
    const answer = apis.get(`${request.method} ${request.url.split('?')[0]}`);
    return answer ? answer(request) : new Response(null, { status: 404 });
  },
});

const HELPDESK = 'https://api.helpdesk.example/v1';

async function connectedTo(name, baseUrl) {
  const user = await server.user();
  await storeCredential(server, user, { name, auth: 'oauth', baseUrl, token: 'abc' });
  return user;
}

const bodiesOf = (requests) => requests.map(({ text }) => JSON.parse(text));
const connectUrlIn = ({ text }) => /^connect_url: (\S+)$/m.exec(text)[1];
const LEGACY = { era: 'legacy' };

describe('README', () => {
  test('anyone can count words', async () => {
    expect(await server.anonymous().call('count_words', { text: ' one two\nthree' })).toEqual({ words: 3 });
  });

  test('a draft is discarded after a question, only by its owner, and once however often that is sent', async () => {
    const [ada, eve] = [await server.user(), await server.user()];
    const { id: draft_id } = await ada.call('open_draft');
    await expect(eve.call('discard_draft', { draft_id })).rejects.toThrow('not_found');
    const answered = await ada.ask('discard_draft', { draft_id });
    expect(await server.sql('SELECT id FROM drafts')).toEqual([{ id: draft_id }]);
    expect((await ada.send('tools/call', answered)).text).toBe('Discarded.');
    expect((await ada.send('tools/call', answered)).code).toBe('confirmation_used');
    expect(await server.sql('SELECT id FROM drafts')).toEqual([]);
  });
});

describe('account', () => {
  test('user.approve gives the arguments with which the call goes through', async () => {
    const user = await server.user();
    await user.call('refund_ticket', await user.approve('refund_ticket', { ticket: 7 }));
    expect(await server.sql('SELECT * FROM refunded')).toEqual([{ owner: user.name, ticket: 7 }]);
  });

  test("a feature's page greets its user, and saves the form only with the scope", async () => {
    const [ada, reader] = [await server.user({ name: '<ada>' }), await server.user({ scopes: [] })];
    expect((await ada.visit('/nickname', { nickname: 'Countess' })).text).toContain('Hello, &lt;ada&gt;');
    expect((await reader.visit('/nickname', { nickname: 'Nobody' })).status).toBe(403);
    expect(await server.sql('SELECT * FROM nicknames')).toEqual([{ owner: '<ada>', nickname: 'Countess' }]);
  });
});

test('approvers: only a refund of more than $100 needs a manager, whom the chat tells', async () => {
  const refunds = answering('POST https://invoices.example/invoices/7/refunds');
  const messages = answering('POST https://team-chat.example/messages');
  const ada = await server.user({ org: 'acme' });
  const grace = await server.user({ org: 'acme', grants: ['billing:approve'] });
  await ada.call('refund', await grace.approveFor(ada, 'refund', { invoice: 7, cents: 250_00 }));
  await ada.call('refund', { invoice: 7, cents: 100_00 });
  expect(bodiesOf(refunds)).toEqual([{ cents: 250_00 }, { cents: 100_00 }]);
  await expect
    .poll(() => bodiesOf(messages))
    .toEqual([{ text: expect.stringContaining(`${ada.name} needs a yes: ${server.origin}/`) }]);
});

describe('connections', () => {
  test("a tool sends the user's own token, or asks them to connect", async () => {
    const requests = answering(`GET ${HELPDESK}/tickets/7`, () => ({ id: 7, internal: true }));
    const [ada, stranger] = [await connectedTo('helpdesk', HELPDESK), await server.user()];
    expect((await stranger.tool('get_ticket', { id: 7 }, LEGACY)).code).toBe('connection_required');
    expect(await ada.call('get_ticket', { id: 7 })).toEqual({ id: 7 });
    expect(requests).toMatchObject([{ bearer: 'Bearer abc' }]);
  });

  test("the server's cursor leads to the API's next page", async () => {
    answering(`GET ${HELPDESK}/tickets`, ({ query }) =>
      query.after === 'one' ? { items: [{ id: 2 }] } : { items: [{ id: 1 }], next: 'one' },
    );
    const ada = await connectedTo('helpdesk', HELPDESK);
    const first = await ada.call('browse_tickets', { limit: 1 });
    const second = await ada.call('browse_tickets', { limit: 1, cursor: first.next_cursor });
    expect([first.tickets, second]).toEqual([[{ id: 1 }], { tickets: [{ id: 2 }] }]);
  });
});

describe('dialects', () => {
  test("Slack's failure with the status 200 is a refusal", async () => {
    answering('GET https://slack.com/api/channel', () => ({ ok: false, error: 'channel_not_found' }));
    const ada = await connectedTo('slack', 'https://slack.com/api');
    expect((await ada.tool('read_slack', { thing: 'channel' })).code).toBe('not_found');
  });

  test.for([
    ['NO_SUCH_ORDER', 'not_found'],
    ['PARTLY_DONE', 'conflict'],
    ['FINE', undefined],
  ])('readReply reads %s as %s', async ([result, code]) => {
    answering('GET https://api.legacy.example/order', () => ({ result, why: 'Half is sent.' }));
    expect((await (await server.user()).tool('read_legacy', { thing: 'order' })).code).toBe(code);
  });
});

test('directories: a tool that uses a connection is listed as reaching outside', async () => {
  const { tools } = (await (await server.user()).send('tools/list')).result;
  const hintOf = (tool) => tools.find(({ name }) => name === tool).annotations.openWorldHint;
  expect(['get_ticket', 'refund', 'count_words'].map(hintOf)).toEqual([true, true, false]);
});

test('events: the official client hears of an order', async () => {
  const ada = await server.user();
  const info = { name: 'reader', version: '1' };
  const requestInit = { headers: { Authorization: `Bearer ${ada.key}` } };
  const transport = new StreamableHTTPClientTransport(new URL(server.url), { requestInit });
  const events = new EventsClientExtension();
  const client = new Client(info, { extensions: [events], versionNegotiation: { mode: 'auto' } });
  await client.connect(transport);
  const orders = await events.subscribe({ name: 'order.placed' });
  onTestFinished(() => client.close());
  await ada.call('place_order');

  const heard = [];
  async function handle(...event) {
    heard.push(event);
    await orders.cancel();
  }
  for await (const { eventId, data } of orders) await handle(eventId, data);
  expect(heard).toEqual([[expect.any(String), { order_id: 'A', total_cents: 100 }]]);
});

describe('extending', () => {
  test("a schedule sends each user's digest once", async () => {
    const messages = answering('POST https://mail.example/messages');
    await server.sql("INSERT INTO digests VALUES ('ada', 'For Ada'), ('bob', 'For Bob')");
    await server.cron();
    await server.cron();
    expect(bodiesOf(messages)).toEqual([{ text: 'For Ada' }, { text: 'For Bob' }]);
  });

  test("GitHub's webhook stores an opened issue once, and only with its signature", async () => {
    async function deliver(id, action, secret = 'secret') {
      const body = JSON.stringify({ action, issue: { number: 1, title: id } });
      const headers = {
        'Content-Type': 'application/json',
        'X-GitHub-Delivery': id,
        'X-GitHub-Event': 'issues',
        'X-Hub-Signature-256': await sign(secret, body),
      };
      return (await fetch(`${server.origin}/webhooks/github`, { method: 'POST', headers, body })).status;
    }
    expect([await deliver('a', 'opened'), await deliver('a', 'opened')]).toEqual([204, 204]);
    expect([await deliver('b', 'closed'), await deliver('c', 'opened', 'wrong')]).toEqual([204, 401]);
    expect(await server.sql('SELECT title FROM issues')).toEqual([{ title: 'a' }]);
  });
});

test('identity: clients get the name, title, icon and website', async () => {
  expect((await server.anonymous().client()).getServerVersion()).toMatchObject({
    name: 'notes',
    version: '1.2.0',
    title: 'Acme Notes',
    icons: [{ src: 'https://notes.example/icon.png' }],
    websiteUrl: 'https://notes.example',
  });
});

test("migrating: a note is cleared after a question, and another user's stays", async () => {
  const [ada, bob] = [await server.user(), await server.user()];
  const [hers, his] = [await ada.call('open_note'), await bob.call('open_note')];
  expect((await ada.send('tools/call', await ada.ask('clear_note', { note_id: hers.id }))).text).toBe('Cleared.');
  expect(await server.sql('SELECT note_id FROM lines')).toEqual([{ note_id: his.id }]);
});

describe('organisations', () => {
  const employee = (company, ...roles) => server.signIn({ claims: { company, roles } });

  test('admit turns away a person with no company', async () => {
    await expect(server.signIn()).rejects.toThrow('not let in');
  });

  test('colleagues share tickets and their replies, and others see none', async () => {
    const [ada, amy, gus] = [await employee('acme'), await server.user({ org: 'acme' }), await employee('globex')];
    await ada.call('open_ticket', { title: 'Printer' });
    expect(JSON.parse(await amy.call('list_desk'))).toEqual([{ title: 'Printer' }, { title: 'On it' }]);
    expect(await gus.call('list_desk')).toBe('[]');
  });

  test("the sign-in's token goes to the organisation's own address", async () => {
    const requests = answering('GET https://acme.example.com/invoices');
    await (await employee('acme')).call('read_billing', { thing: 'invoices' });
    expect(requests).toMatchObject([{ bearer: expect.stringMatching(/^Bearer ./) }]);
  });

  test('only an admin connects the chat, and a member then uses that key', async () => {
    const requests = answering('GET https://chat.example.com/rooms');
    const [admin, member] = [await employee('acme', 'admin'), await employee('acme')];
    const read = (user) => user.tool('read_chat', { thing: 'rooms' }, LEGACY);
    const page = connectUrlIn(await read(admin));
    expect((await member.visit(page)).text).not.toContain('name="api_key"');
    await admin.visit(page, { api_key: 'key-of-acme' });
    expect((await read(member)).text).toBe('{}');
    expect(requests).toMatchObject([{ bearer: 'Bearer key-of-acme' }]);
  });

  test('a token goes to the address that came with it', async () => {
    const issuer = 'https://login.salesforce.com';
    /** The person consents at Salesforce, and signs in here with their key. */
    async function reach(address, init) {
      const url = new URL(address);
      if (url.pathname === '/authorize/sign-in') url.searchParams.set('with', 'key');
      if (url.origin !== issuer) return fetch(url, init);
      const { redirect_uri, state } = Object.fromEntries(url.searchParams);
      return Response.redirect(`${redirect_uri}?${new URLSearchParams({ code: 'code', state })}`);
    }
    answering(`GET ${issuer}/.well-known/openid-configuration`, () => ({
      issuer,
      authorization_endpoint: `${issuer}/authorize`,
      token_endpoint: `${issuer}/token`,
    }));
    answering(`POST ${issuer}/token`, () => ({
      access_token: 'abc',
      token_type: 'Bearer',
      instance_url: 'https://acme.my.salesforce.com',
    }));
    const requests = answering('GET https://acme.my.salesforce.com/services/data/v62.0/limits');
    const ada = await server.user();
    const inBrowser = callerOf(server.url, ada.name, ada.key, {}, visitor({ reach }));
    await inBrowser.visit(connectUrlIn(await ada.tool('read_salesforce', { thing: 'limits' }, LEGACY)), {});
    await ada.call('read_salesforce', { thing: 'limits' });
    expect(requests).toMatchObject([{ bearer: 'Bearer abc' }]);
  });
});

describe('outside-writes', () => {
  test('a tool that reads may send both kinds of marked POST', async () => {
    const embeddings = answering('POST https://api.openai.com/v1/embeddings');
    answering(`POST ${HELPDESK}/search`, () => ({ ids: [7] }));
    const ada = await connectedTo('helpdesk', HELPDESK);
    expect(await ada.call('find_similar', { text: 'printer' })).toEqual({ ids: [7] });
    expect(bodiesOf(embeddings)).toEqual([{ input: 'printer' }]);
  });

  test('a declined charge may be tried again, and one that met a 500 may not', async () => {
    const failure = (status, type) =>
      Response.json({ error: { type } }, { status, headers: { 'Stripe-Should-Retry': 'false' } });
    const replies = [failure(402, 'card_error'), failure(500, 'api_error')];
    const charges = answering('POST https://api.stripe.com/v1/charges', () => replies.shift());
    const ada = await server.user();
    const args = { amount: 100, currency: 'usd', customer: 'cus_1', idempotency_key: 'one charge' };
    const charge = async () => (await ada.tool('charge_card', args)).code;
    expect([await charge(), await charge(), await charge()]).toEqual([
      'declined',
      'outcome_unknown',
      'outcome_unknown',
    ]);
    expect(charges).toHaveLength(2);
  });

  test('of two $90 refunds that both read a $100 invoice as whole, one is paid', async () => {
    const invoice = { paid: 100_00, refunded: 0 };
    const bothRead = Promise.withResolvers();
    const reads = answering('GET https://invoices.example/invoices/8', async () => {
      const read = { ...invoice };
      if (reads.length === 2) bothRead.resolve();
      await bothRead.promise;
      return read;
    });
    answering('POST https://invoices.example/invoices/8/refunds', ({ text }) => {
      invoice.refunded += JSON.parse(text).cents;
      return {};
    });
    const [ada, bob] = [await server.user(), await server.user()];
    const refund = (user) => user.tool('refund_invoice', { invoice: 8, cents: 90_00 });
    const [hers] = await Promise.all([refund(ada), refund(bob)]);
    expect(invoice.refunded).toBe(90_00);
    expect((await refund(hers.code ? ada : bob)).text).toContain('Only 1000 cents are left');
  });
});

test('protocol: an unportable tool lists its header, and the official client sends it', async () => {
  const anyone = server.anonymous();
  const { tools } = await (await anyone.client()).listTools();
  expect(tools.find(({ name }) => name === 'echo_region').inputSchema.properties.region['x-mcp-header']).toBe('Region');
  expect(await anyone.call('echo_region', { region: 'eu' })).toBe('eu');
  expect((await anyone.tool('echo_region', { region: 'eu' })).error.code).toBe(-32020);
});

test.for(['debit', 'debit_by_kysely'])(
  "query-builders: %s takes 10, and only from the caller's account",
  async (tool) => {
    const [ada, eve] = [await server.user(), await server.user()];
    const [{ id }] = await server.sql('INSERT INTO accounts (owner, balance) VALUES (?, 50) RETURNING id', ada.name);
    expect([(await eve.tool(tool, { id })).code, await ada.call(tool, { id })]).toEqual(['not_found', 'Debited.']);
    expect(await server.sql('SELECT balance FROM accounts WHERE id = ?', id)).toEqual([{ balance: 40 }]);
  },
);

describe('results', () => {
  test('an excerpt has the chosen fields, and the arguments for what follows', async () => {
    const requests = answering(`GET ${HELPDESK}/tickets`, ({ query }) =>
      query.cursor ? { tickets: [{ id: 2, title: 'B' }] } : { tickets: [{ id: 1, title: 'A' }], next_cursor: 'two' },
    );
    const ada = await connectedTo('helpdesk', HELPDESK);
    const args = { state: 'open', fields: ['id'] };
    const first = await ada.call('list_tickets', args);
    const second = await ada.call('list_tickets', { ...args, ...first.next_page });
    expect([first.data.tickets, second.data.tickets, second.next_page]).toEqual([[{ id: 1 }], [{ id: 2 }], undefined]);
    expect(requests.map(({ query }) => query)).toEqual([{ state: 'open' }, { state: 'open', cursor: 'two' }]);
  });

  test('the model gets the total and the image, and a view gets the rows', async () => {
    const { result } = await (await server.user()).tool('sales_report');
    expect(result.structuredContent).toEqual({ total: 30 });
    expect(result.content).toContainEqual({ type: 'image', data: 'iVBORw==', mimeType: 'image/png' });
    expect(result._meta.view.rows).toEqual([{ cents: 30 }]);
  });
});

test('skills: a user gets the skill, and the file to which it links', async () => {
  const skills = new SkillsClient(await (await server.user()).client());
  const { skill } = await skills.get('skill://refunds/SKILL.md');
  expect(skill.frontmatter.description).toContain('Decide on a refund');
  expect((await skills.read(skill, 'references/exceptions.md')).text).toContain('faulty product');
});

describe('tables', () => {
  test('a caller sees all products, and only their own orders and lines', async () => {
    const ada = await server.user();
    await server.sql("INSERT INTO products VALUES ('MUG')");
    await server.sql("INSERT INTO orders VALUES ('hers', ?), ('his', 'bob')", ada.name);
    await server.sql("INSERT INTO order_lines VALUES ('hers', 'her line'), ('his', 'his line')");
    expect(JSON.parse(await ada.call('read_products'))).toEqual([{ sku: 'MUG' }]);
    expect(JSON.parse(await ada.call('read_orders'))).toEqual([{ id: 'hers' }, { id: 'her line' }]);
  });

  test("a join table takes no one else's tag", async () => {
    const ada = await server.user();
    await server.sql("INSERT INTO notes VALUES (1, ?, '')", ada.name);
    await server.sql("INSERT INTO tags VALUES (1, ?, ''), (2, 'bob', '')", ada.name);
    await ada.call('tag_note', { note: 1, tag: 1 });
    await expect(ada.call('tag_note', { note: 1, tag: 2 })).rejects.toThrow();
    expect(await server.sql('SELECT tag_id FROM note_tags')).toEqual([{ tag_id: 1 }]);
  });

  test("acrossUsers reads others' bookings, and gives a credit to a user who exists", async () => {
    const ada = await server.user();
    await server.sql("INSERT INTO bookings VALUES ('bob', 'Attic', 'Monday')");
    expect(JSON.parse(await ada.call('taken_rooms', { day: 'Monday' }))).toEqual([{ room: 'Attic' }]);

    await server.sql("INSERT INTO credits VALUES (?, 5), ('bob', 0)", ada.name);
    expect((await ada.tool('give_credit', { to: 'nobody' })).code).toBe('not_found');
    await ada.call('give_credit', { to: 'bob' });
    expect(await server.sql('SELECT count FROM credits ORDER BY rowid')).toEqual([{ count: 4 }, { count: 1 }]);
  });
});

test('tasks: one failed item does not stop the others', async () => {
  answering('POST https://team-chat.example/invites', ({ text }) =>
    Response.json({}, { status: text.includes('@') ? 200 : 400 }),
  );
  const tally = await (await server.user()).call('invite_all', { emails: ['a@example.com', 'b', 'c@example.com'] });
  expect(JSON.parse(tally)).toMatchObject({ done: 2, problems: [{ index: 1, code: 'invalid_input' }] });
});

test('tool-search: a tool is left out of the list, and found by search', async () => {
  const ada = await server.user();
  expect((await ada.send('tools/list')).result.tools.map(({ name }) => name)).not.toContain('close_ticket');
  expect((await ada.call('find_tools', { query: 'close a ticket' })).tools[0].name).toBe('close_ticket');
});

// Last, since it changes the server's settings.
test('extending: during maintenance, the hook refuses changes and lets reads through', async () => {
  await server.redeploy({ MAINTENANCE: 'yes' });
  const ada = await server.user();
  expect((await ada.tool('open_draft')).text).toContain('Down for maintenance');
  expect(await ada.call('count_words', { text: 'one' })).toEqual({ words: 1 });
});
