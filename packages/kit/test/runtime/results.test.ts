import { beforeEach, describe, expect, test } from 'vitest';
import * as z from 'zod';
import { forView } from '../../src/define/asides.ts';
import { defineTool, requireListable } from '../../src/define/tool.ts';
import { pickFields } from '../../src/results/fields.ts';
import { API, KEY, startStock } from '../support/stock.ts';

const stock = await startStock();
const { server, ada, requests, follow } = stock;
beforeEach(() => void requests.splice(0));

const things = (count, length = 1000, first = 0) =>
  Array.from({ length: count }, (_, at) => ({ id: first + at, text: 'a'.repeat(length) }));
const lastQuery = () => decodeURIComponent(requests.at(-1).url.search).replace(`&key=${KEY}`, '');

describe('next_page', () => {
  test.for([
    [{}, `<${API}?page=2>; rel="next"`, '?page=2'],
    [{ state: ['a', 'b'] }, `<${API}?state=a&state=b&page=2>; rel="next"`, '?state=a&state=b&page=2'],
    [{ ids: '4,5' }, `<${API}?ids=4,5&page=2>; rel="next"`, '?ids=4,5&page=2'],
    [{}, `<${API}?page%5Bnumber%5D=2>; rel="next"`, '?page[number]=2'],
    [{ limit: 1, state: 'a' }, `<${API}?limit=1&since=e9>; rel="next"`, '?limit=1&since=e9'],
    [{}, `<${API}?page=1>; rel="prev", <${API}?page=2>; rel="last next"`, '?page=2'],
    [{}, `<${API}?page=2>; REL="Next"`, '?page=2'],
    [{}, `<${API}?year=1>; rel="next-archive", <?page=2>; title="a, b"; rel=next`, '?page=2'],
    [{}, '<http://behind.test:8080/things?page=2>; rel="next"', '?page=2'],
  ])('after %j and the link %s, it asks for %s', async ([query, link, sent]) => {
    stock.answer = () => ({ body: [1], link: requests.length === 1 && link });
    expect(await follow({ query })).toHaveLength(2);
    expect([requests[1].url.href.startsWith(`${API}?`), lastQuery()]).toEqual([true, sent]);
  });

  test("follows a link to another of the API's paths, and never holds the credential", async () => {
    stock.answer = () => ({ body: [1], link: `</v1/pages/2?key=${KEY}&size=5>; rel=next` });
    const [{ next_page }] = await follow();
    expect(Buffer.from(next_page.resume_from.slice(0, -24), 'base64url').toString()).not.toMatch(/s3cret|hidden/);
    expect(requests[1].url.href).toBe(`https://stock.test/v1/pages/2?size=5&key=${KEY}`);
  });

  test.for([
    { body: [1], link: `<${API}?year=1>; rel="next-archive"` },
    { body: [1], link: 'no link at all' },
    { body: { items: [1], next: 'https://stock.test/v1/payroll?all=1' } },
  ])('there is none after %j', async (reply) => {
    stock.answer = () => reply;
    expect(await follow()).toHaveLength(1);
  });

  test("a cursor waits for the last part, and a search's goes into its body", async () => {
    stock.answer = (_, { start_cursor }) => ({
      body: { total: 41, next_cursor: start_cursor ? null : 'c', items: start_cursor ? things(1, 9, 40) : things(40) },
    });
    const results = await follow({ text: 'x' }, 'search');
    expect(results.map(({ data }) => Object.keys(data).join())).toEqual([
      'total,items',
      'items,next_cursor',
      'total,next_cursor,items',
    ]);
    expect(results[0].note).toContain('item 22 of 40 in "items"');
    expect(requests.at(-1).json).toEqual({ text: 'x', start_cursor: 'c' });
  });

  test('is a conflict once the part that was shown has changed, and only then', async () => {
    const items = things(40);
    stock.answer = () => ({ body: { request_id: crypto.randomUUID(), items } });
    const { next_page } = await ada.call('list');
    items[39].text = 'New';
    items.push({ id: 40 });
    expect((await ada.call('list', next_page)).data.items).toEqual(items.slice(21));
    for (const change of [() => items.unshift({}), () => items.splice(0, 2), () => items.splice(1)]) {
      change();
      expect((await ada.tool('list', next_page)).code).toBe('conflict');
    }
  });

  test('leads past a field that changes on every read, after one conflict, and never past a moved item', async () => {
    const items = things(70);
    stock.answer = () => ({
      body: { load: Math.random(), items: items.map((item) => ({ ...item, url: Math.random() })) },
    });
    const first = await ada.call('list');
    const { code, text } = await ada.tool('list', first.next_page);
    const [, resume_from] = /^resume_from: (\S+)$/m.exec(text);
    const results = [first, ...(await follow({ resume_from }))];
    expect([code, results.flatMap(({ data }) => data.items.map(({ id }) => id))]).toEqual([
      'conflict',
      [...items.keys()],
    ]);
    items.shift();
    for (const next of [first.next_page, { resume_from }])
      expect((await ada.tool('list', next)).text).toMatch(/^conflict: (?!.*resume_from:)/s);
  });

  test('works in a tool that puts all of its arguments into the query', async () => {
    stock.answer = () => ({ body: things(30) });
    expect((await follow({}, 'list_with_all')).flatMap(({ data }) => data)).toEqual(things(30));
    expect(lastQuery()).not.toContain('resume_from');
  });

  test('counts only unaltered, and for its own user and request', async () => {
    stock.answer = () => ({ body: [1], link: `<${API}?page=2>; rel=next` });
    const { resume_from } = (await ada.call('list')).next_page;
    const other = Buffer.from('{"link":"/v1/payroll"}').toString('base64url');
    const refused = [
      await ada.tool('list', { resume_from: other + resume_from.slice(-24) }),
      await ada.tool('list', { resume_from, query: { state: 'a' } }),
      await (await server.user()).tool('list', { resume_from }),
    ];
    expect([refused.map(({ code }) => code), requests.length]).toEqual([Array(3).fill('invalid_input'), 1]);
    expect((await ada.call('list', { resume_from: 'null', fields: '' })).data).toEqual([1]);
  });

  test('a write has none, and keeps what names the thing that it made', async () => {
    const link = `<${API}?page=2&tag=a&tag=b>; rel=next`;
    stock.answer = () => ({ body: { id: 7 }, link });
    expect(await ada.call('create')).toEqual({ status: 200, data: { id: 7 } });
    expect((await ada.call('list_at_once')).next_page).toEqual({ page: '2', tag: ['a', 'b'] });
    stock.answer = () => ({ body: { lines: things(100), id: 7, created_at: 1 }, link });
    expect(await follow({}, 'create')).toEqual([
      { status: 200, data: { id: 7, created_at: 1, lines: things(21) }, note: expect.stringContaining('cut') },
    ]);
  });

  test("leads through a tool's own data too", async () => {
    const rows = (await follow({ fields: ['id', 'at'] }, 'own')).flatMap(({ data }) => data);
    expect(rows).toEqual(Array.from({ length: 1200 }, (_, id) => ({ id, at: '1970-01-01T00:00:00.000Z' })));
  });
});

describe('an API that names no next page', () => {
  const all = things(25, 1);
  const itemsOf = (results) => results.flatMap(({ data }) => (Array.isArray(data) ? data : data.items));
  const from = (at, size = 10) => all.slice(at, at + size);
  const page = (number, size = 10) => from(number * size, size);
  const after = (id) => (id ? Number(id) + 1 : 0);

  test.for([
    ['a total', 'offset', {}, 4, (at) => ({ total: 25, items: from(+at, 7) })],
    ['has_more', 'skip', {}, 4, (at) => ({ has_more: +at < 18, items: from(+at, 7) })],
    ['a full page', 'offset', { limit: 9 }, 3, (at) => from(+at, 9)],
    ['a size that it has capped', 'offset', { limit: 500 }, 3, (at) => from(+at)],
    ['a start from 0', 'start', {}, 3, (at) => from(+at)],
    ['a start from 1', 'start', {}, 4, (at) => from((at ?? 1) - 1)],
    ['a start from 1 and a total', 'startIndex', {}, 4, (at) => ({ total: 25, items: from((at ?? 1) - 1, 12) })],
    ["the caller's start of 1", 'start', { start: 1 }, 2, (at) => ({ total: 25, items: from(at - 1, 24) })],
    ['an offset from 1', 'offset', {}, 4, (at) => from((at ?? 1) - 1)],
    ['a second list', 'offset', {}, 3, (at) => ({ included: all, items: from(+at) })],
    [
      'a text that it calls an offset',
      'offset',
      {},
      3,
      (at) => ({ offset: at === 'c20' ? null : `c${+(at?.slice(1) ?? 0) + 10}`, items: from(+(at?.slice(1) ?? 0)) }),
    ],
    ["this page's number", 'page', {}, 3, (n) => ({ page: +(n ?? 1), total_pages: 3, items: page((n ?? 1) - 1) })],
    [
      "the next page's number",
      'page',
      {},
      3,
      (n) => ({ next_page: n === '3' ? null : +(n ?? 1) + 1, items: page((n ?? 1) - 1) }),
    ],
    ['pages from 1', 'page', {}, 4, (n) => page((n ?? 1) - 1)],
    ['pages from 1 and a total', 'page', {}, 5, (n) => ({ total: 25, items: page((n ?? 1) - 1, 7) })],
    ['pages from 0', 'page[number]', {}, 3, (n) => page(+n)],
    ['its last page again', 'page', { page: 1, per_page: 5 }, 6, (n) => page(Math.min(n - 1, 4), 5)],
    ['no heed to the offset', 'offset', {}, 2, () => all],
    ["the last item's id", 'starting_after', {}, 3, (id) => ({ has_more: after(id) < 20, items: from(after(id)) })],
    [
      'paging.next.after',
      'after',
      {},
      3,
      (at) => ({ paging: at === '20' ? {} : { next: { after: +at + 10 } }, items: from(+at) }),
    ],
  ])('gives every item once, with %s', async ([, cursor, query, count, bodyAt]) => {
    stock.answer = (given) => ({ body: bodyAt(given.get(cursor)) });
    expect([itemsOf(await follow({ cursor, query })), requests.length]).toEqual([all, count]);
  });

  test("goes on from the caller's own offset, and through pages that come in parts", async () => {
    const large = things(75);
    stock.answer = (given) => ({ body: large.slice(+given.get('offset')).slice(0, 30) });
    expect(itemsOf(await follow({ cursor: 'offset', query: { offset: 3 } }))).toEqual(large.slice(3));
    stock.answer = (given) => ({ body: large.slice(((given.get('page') ?? 1) - 1) * 30).slice(0, 30) });
    expect(itemsOf(await follow({ cursor: 'page' }))).toEqual(large);
  });

  test.for([
    { body: from(0, 7) },
    { body: { total: 10, items: from(0) } },
    { body: { next: null, items: from(0) } },
    { body: from(0), link: `<${API}?page=1>; rel="first"` },
  ])('has ended in reply %#', async (reply) => {
    stock.answer = () => reply;
    expect(await follow({ cursor: 'page' })).toHaveLength(1);
  });
});

describe('a decimal with more digits than a number holds', () => {
  const LONG = '1.234567890123456789';

  test('keeps them in an excerpt, which still shows only what the tool left in the body', async () => {
    stock.answer = () => ({ body: `{"secret":${LONG},"items":[${LONG},0.10000000000000001,1e400,2.50]}` });
    const items = [LONG, 0.1, '1e400', 2.5];
    for (const tool of ['list', 'create']) expect((await ada.call(tool, {})).data).toEqual({ secret: LONG, items });
    expect((await ada.call('without_secret', {})).data).toEqual({ items });
  });

  test("keeps them in a reply, unless the field's schema asks for a number", async () => {
    stock.answer = () => ({ body: `{"near":${LONG},"exact":${LONG}}` });
    expect((await ada.call('prices', {})).data).toEqual({ near: Number(LONG), exact: LONG });
  });

  test.for([
    ['keep', `{"amount":${LONG}}`, 'amount'],
    ['keep', `{"amount":"${LONG}"}`, 'amount'],
    ['keep', '{"amount":90071992547409.93}', 'amount'],
    ['keep', '{"amount":1e-400}', 'amount'],
    ['pass_on', `{"amount":${LONG}}`, 'amount'],
    ['pass_on', `{"more":{"of":[${LONG}]}}`, 'more.of.0'],
  ])('is refused by name in %s %s', async ([tool, args, name]) => {
    expect((await ada.tool(tool, args)).text).toMatch(new RegExp(`^invalid_input: ${name}: .*more digits than`));
    expect(requests).toEqual([]);
  });

  test.for(['48.858370123456789', '-122.41941512345679', '3.3333333333333333'])(
    'is the nearest number if it is a measure such as %s, with no more digits than numbers are printed with',
    async (measure) => expect((await ada.call('keep', `{"amount":${measure}}`)).data).toEqual({ amount: +measure }),
  );

  test('arrives whole as an argument that takes text', async () => {
    stock.answer = () => ({ body: {} });
    await ada.call('pass_on', `{"text":${LONG},"unlisted":"${LONG}"}`);
    expect(requests[0].json).toEqual({ text: LONG, unlisted: LONG });
  });

  test.for(['0.1000000000000000055', '0.10000000000000000555', '0.10000000000000001', '0.100000000000000000000'])(
    'is not %s, which only spells a number out',
    async (spelled) => expect((await ada.call('keep', `{"amount":${spelled}}`)).data).toEqual({ amount: 0.1 }),
  );
});

test('an argument named __proto__ is passed on, refused or noted like any other', async () => {
  stock.answer = () => ({ body: {} });
  const args = '{"__proto__":"a"}';
  await ada.call('pass_on', args);
  expect(JSON.stringify(requests[0].json)).toBe(args);
  for (const [tool, given] of [
    ['create', args],
    ['keep', args],
    ['keep', `{"tags":${args}}`],
  ])
    expect((await ada.tool(tool, given)).text).toMatch(/^invalid_input: .*no such arguments: "(tags\.)?__proto__"/);
  expect((await ada.tool('list', args)).result.content.at(-1).text).toMatch(/^Ignored.*"__proto__"/);
});

test.for([3000, 100_000])(
  'a reply of 3 MB that is nested %i deep gets an answer that a client can read',
  async (depth) => {
    stock.answer = () => ({ body: `${'{"a":'.repeat(depth)}"${'x'.repeat(3_000_000)}"${'}'.repeat(depth)}` });
    for (const tool of ['list', 'create']) {
      const { text, data } = await ada.tool(tool, {});
      expect([text.length <= 24_000, data.note]).toEqual([true, expect.stringContaining('nests too deeply')]);
    }
  },
);

describe('fields', () => {
  const item = { id: 1, owner: { name: 'Ada', email: 'a@b.test' }, 'a.b': 2 };
  const page = { kind: 'list', items: [item], has_more: true };

  test.for([
    [[item], ['id', 'owner.name'], [{ id: 1, owner: { name: 'Ada' } }]],
    [item, ['a.b', 'owner', 'owner.name'], { owner: item.owner, 'a.b': 2 }],
    [{ ticket: item }, ['id'], { ticket: { id: 1 } }],
    [{ items: [] }, ['id'], { items: [] }],
    ...['id', 'items.id', 'items[].id', '$.items[*].id'].map((id) => [
      page,
      [id],
      { items: [{ id: 1 }], has_more: true },
    ]),
  ])('of %j, %j leaves %j', ([body, fields, data]) => {
    expect(pickFields(body, fields)).toEqual({ data });
  });

  test('one that is not there is named, and they may come as a text', async () => {
    stock.answer = () => ({ body: [item] });
    for (const fields of ['id, title', '["id","title"]'])
      expect(await ada.call('list', { fields })).toEqual({
        status: 200,
        data: [{ id: 1 }],
        note: expect.stringMatching(/Not found here: "title".*"owner"/),
      });
    expect(requests[0].url.searchParams.has('fields')).toBe(false);
  });
});

describe('media, and data for the view alone', () => {
  const media = [
    { type: 'image', data: 'iVBORw==', mimeType: 'image/png' },
    { type: 'audio', data: 'UklGRg==', mimeType: 'audio/wav' },
  ];

  test.for(['modern', 'legacy', 'v1'])('reach the %s client beside the data, and no listing', async (kind) => {
    const client = await (await server.user({ client: kind })).client();
    const { content, structuredContent, _meta } = await client.callTool({ name: 'report', arguments: {} });
    expect([structuredContent, content]).toEqual([{ total: 2 }, [{ type: 'text', text: '{"total":2}' }, ...media]]);
    expect(_meta.view.rows).toHaveLength(2000);
    const { outputSchema } = (await client.listTools()).tools.find(({ name }) => name === 'report');
    expect([Object.keys(outputSchema.properties), outputSchema.required]).toEqual([['total'], ['total']]);
  });

  test("come again from a receipt and from a task, and stay out of a duplicate's text", async () => {
    const keyed = () => ada.tool('store_report', { idempotency_key: 'one' });
    const replies = [await keyed(), await keyed(), await ada.tool('report_later', {})];
    for (const { result } of replies)
      expect([result.content.slice(1, 3), result._meta.view.rows.length]).toEqual([media, 2000]);
    const { result, data } = await ada.tool('get_task', { task_id: replies[2].data.task_id });
    expect([result.content.slice(1), data.result.total, data.result.rows]).toEqual([media, 2, undefined]);
    await ada.call('store_report');
    expect((await ada.tool('store_report', {})).text).toMatch(/^duplicate: .*Its result: \{"total":2\}$/);
  });

  test('a mark that would be ignored is refused by name', () => {
    const output = z.object({ page: z.object({ rows: forView(z.array(z.int())) }) });
    const tool = defineTool({ name: 'deep', description: '', access: 'public', output, run: () => ({}) });
    expect(() => requireListable(tool)).toThrow(/deep.*only as fields of the outermost/);
  });

  test('the author is told of a result that is too large, and the caller gets it whole', async () => {
    expect((await ada.call('all_rows')).rows).toHaveLength(5000);
    await expect
      .poll(() => server.logs.flatMap(({ warning }) => warning ?? []))
      .toEqual([expect.stringMatching(/^The result of all_rows has 138\d{3} characters/)]);
  });
});
