import { readFileSync } from 'node:fs';
import { testServer } from '@mcp-edge/kit/test';
import { expect, test } from 'vitest';

// The manual's test code that runs on the starter's own Worker.

const server = await testServer();

test('whoami names the user', async () => {
  const ada = await server.user({ name: 'ada' });
  expect((await ada.call('whoami')).user).toBe('ada');
});

test('events: a poll gives the order that was placed after its cursor', async () => {
  const ada = await server.user();
  const { basket_id } = await ada.call('create_basket');
  await ada.call('add_item', { basket_id, sku: 'MUG-01' });
  const { cursor } = (await ada.send('events/poll', { name: 'order.placed' })).result;
  const order = await ada.call('checkout_basket', { basket_id, shipping: 'standard' });
  const { events } = (await ada.send('events/poll', { name: 'order.placed', cursor })).result;
  expect(events).toMatchObject([{ data: order }]);
});

test('operations: a call logs a line with these fields', async () => {
  const shown = JSON.parse(readFileSync(new URL('log-line.json', import.meta.url), 'utf8'));
  const me = await server.user({ name: 'me' });
  await me.tool('whoami');
  const [client, request_id, trace_id] = [
    expect.any(String),
    expect.any(String),
    expect.stringMatching(/^[0-9a-f]{32}$/),
  ];
  const [result_size, duration_ms] = [expect.any(Number), expect.any(Number)];
  await expect
    .poll(() => server.logs.find(({ user }) => user === 'me'))
    .toEqual({ ...shown, client, request_id, trace_id, result_size, duration_ms });
});
