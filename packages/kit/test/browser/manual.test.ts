import { testHost } from '@mcp-edge/kit/test';
import { expect, test } from 'vitest';
import { testServer } from '../../testing/server.ts';

const server = await testServer();
const host = await testHost(server);

test("the manual's call of `show` puts a tool's view in a frame, in the theme that it asks for", async () => {
  const user = await server.user();
  const { basket_id } = await user.call('create_basket');
  await user.call('add_item', { basket_id, sku: 'MUG-01' });
  const { view, page, errors, deliver } = await host.show(user, 'get_basket', { basket_id }, { theme: 'dark' });
  await expect.poll(() => view.locator('main').innerText()).toContain('Harbour enamel mug');
  expect(await view.locator('html').getAttribute('data-theme')).toBe('dark');
  expect([page.frames().length > 1, errors, typeof deliver]).toEqual([true, [], 'function']);
});
