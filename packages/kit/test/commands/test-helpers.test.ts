import { expect, onTestFinished, test, vi } from 'vitest';
import { probedServer } from '../../testing/index.ts';
import { MANUAL } from '../manual/worker.ts';

const server = await probedServer({
  ...MANUAL,
  vars: { LEGACY_API_KEY: 'key' },
  outbound: ({ url }) => Response.json({ url }),
});

test('a probed server takes outbound, and still records its storage calls', async () => {
  const reply = await (await server.user()).tool('read_legacy', { thing: 'order' });
  expect(JSON.parse(reply.text)).toEqual({ url: 'https://api.legacy.example/order' });
  expect(server.callsOf(reply)).not.toEqual([]);
});

test('on Windows, frozen refuses, and race still sends every request', async () => {
  const ada = await server.user();
  const platform = vi.spyOn(process, 'platform', 'get').mockReturnValue('win32');
  onTestFinished(() => platform.mockRestore());
  await expect(server.frozen(async () => {})).rejects.toThrow('frozen() cannot pause workerd on Windows');
  const replies = await server.race(
    [1, 2].map(() => ada.message('tools/call', { name: 'count_words', arguments: { text: 'a' } })),
  );
  expect(replies.map(({ data }) => data.words)).toEqual([1, 1]);
});
