import { testServer as serverOf, storeCredential } from '@mcp-edge/kit/test';
import { parse } from 'smol-toml';
import { describe, expect, test } from 'vitest';
import { blocksOf } from './pages.ts';
import { MANUAL } from './worker.ts';

// The blocks that start a server with options. Each gets a `testServer` that stands for the reader's own project.

describe('testing: signing in', async () => {
  const { vars } = parse(blocksOf('docs/sign-in.md').find(({ language }) => language === 'toml').code);
  const testServer = (options) => serverOf({ vars, ...options });

  const server = await testServer({ provider: true });

  test('only the company is let in', async () => {
    const ada = await server.signIn({ email: 'ada@example.com' });
    expect((await ada.call('whoami')).user).toBe(ada.name);
    await expect(server.signIn({ email: 'eve@example.org' })).rejects.toThrow('not let in');
  });
});

describe('connections: a stored credential', async () => {
  const testServer = (options) => serverOf({ ...MANUAL, ...options });

  const server = await testServer({ vars: { HELPDESK_CLIENT_ID: 'test' }, outbound: () => Response.json({ id: 7 }) });
  const user = await server.user();
  const baseUrl = 'https://api.helpdesk.example/v1';
  await storeCredential(server, user, { name: 'helpdesk', auth: 'oauth', baseUrl, token: 'abc' });

  test('connects the user without the page', async () => {
    expect(await user.call('get_ticket', { id: 7 })).toEqual({ id: 7 });
  });
});
