import { describe, expect, test } from 'vitest';
import { testServer } from '../../testing/server.ts';
import { message, post } from '../../testing/wire.ts';

// What an isolate does ahead of a request, or keeps from an earlier one.

const server = await testServer({ entry: 'packages/kit/test/fixtures/reuse.ts' });

test('the rehearsal at start-up leaves no log line, and goes the whole way of real calls', async () => {
  await server.anonymous().tool('echo', { text: 'a' });
  await expect.poll(() => server.logs.map(({ route, status }) => [route, status])).toEqual([['POST /mcp', 200]]);

  const echoed = [200, [{ type: 'text', text: '{"text":"","count":0,"kind":"a"}' }]];
  const replies = await (await fetch(`${server.origin}/rehearse`)).json();
  expect(replies).toEqual([echoed, echoed, [401, null], [401, null]]);
});

test('the credentials of the rehearsal are good for nothing', async () => {
  for (const key of [`mcpk_${'1'.repeat(48)}`, `${'1'.repeat(32)}:1:1`])
    expect((await post(server.url, message('tools/list', {}, { key }))).status).toBe(401);
});

describe.each(['modern', 'legacy'])('a %s list that both instances have given', (era) => {
  const list = (changes = {}, headers = {}) => {
    const sent = message('tools/list', changes.params, { era, headers });
    const { params } = JSON.parse(sent.body);
    return post(server.url, { ...sent, body: JSON.stringify({ ...JSON.parse(sent.body), ...changes, params }) });
  };
  const traced = (digit) => ({ params: { _meta: { traceparent: `00-${digit.repeat(32)}-${digit.repeat(16)}-00` } } });

  test('is given again without the SDK, the same but for its id, in any trace', async () => {
    const [first] = [await list(traced('1')), await list(traced('1'))];
    const id = 'a"\\\u2028é';
    const again = await list({ ...traced('2'), id });
    expect([first.headers.get('built'), again.headers.get('built')]).toEqual(['true', 'false']);
    expect(again.messages).toEqual([{ ...first.messages[0], id }]);
    expect(again.headers.get('content-type')).toBe(first.headers.get('content-type'));
  });

  test.each([
    ['a fraction as its id', { id: 1.5 }, {}, 400],
    ['no id', { id: undefined }, {}, 202],
    ['another JSON-RPC version', { jsonrpc: '1.0' }, {}, 400],
    ['an unknown protocol version', {}, { 'MCP-Protocol-Version': '2001-01-01' }, 400],
    ['a bad key', {}, { Authorization: 'Bearer wrong' }, 401],
  ])('is not given to a request with %s', async (_what, changes, headers, status) => {
    for (const _instance of ['a', 'b']) await list();
    const reply = await list(changes, headers);
    expect([reply.status, reply.result]).toEqual([status, undefined]);
  });
});
