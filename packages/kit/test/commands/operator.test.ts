import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { sha256 } from '../../src/base/crypto.ts';
import { locally, remotely } from '../support/operated.ts';

// npm run backup, restore and user, on one server's history, in order. Locally they run in this process. With --remote
// each is a process that launches wrangler, so what does not depend on the place is tried only locally.

const API_KEY = 'the-key-that-ada-has-at-the-desk';
const ZOE = "Zoë O'Neil";
const FILES = { 'plan.md': '\ufeffÜber\u2028\0 🌱\r\n', 'notes/large.txt': 'many words '.repeat(80_000), empty: '' };

const places = { locally: await locally(), 'with --remote': await remotely() };

describe.each(Object.keys(places))('%s', { timeout: 400_000 }, (place) => {
  const { project, server } = places[place];
  const isRemote = place !== 'locally';
  const locallyOnly = isRemote ? () => {} : test;
  const [first, second] = [server('first'), server('second')];
  let ada;
  let zoe;
  /** More keys of Zoë's. One that the server has seen keeps its scopes for some seconds. */
  let unused;
  let leaked;
  let workspace_id;
  let invitation_id;
  let questions;
  let answers;
  let firstSecrets;

  async function succeeds(running) {
    const { status, stdout, output } = await running;
    expect(status, output).toBe(0);
    return stdout;
  }

  async function ask(on) {
    const said = [];
    for (const question of questions) said.push(await on.round(...question));
    // Each use moves a handle's expiry.
    return JSON.parse(JSON.stringify(said, (name, value) => (name === 'expires_at' ? undefined : value)));
  }

  test('a server gets orders, a shared workspace and a connection', async () => {
    await first.start();
    firstSecrets = first.secrets();
    [ada, zoe, leaked, ...unused] = await first.newKeys('ada', ZOE, 'eve', ZOE, ZOE);
    const { basket_id } = await first.call(ada, 'create_basket');
    await first.call(ada, 'add_item', { basket_id, sku: 'PRS-01', quantity: 2 });
    const checkout = { basket_id, shipping: 'standard', idempotency_key: 'the first order' };
    const { order_id } = await first.call(ada, 'checkout_basket', checkout);
    const open = await first.call(zoe, 'create_basket');
    await first.call(zoe, 'add_item', { basket_id: open.basket_id, sku: 'MUG-01' });

    ({ workspace_id } = await first.call(ada, 'open_workspace', { name: 'Plans' }));
    await first.call(zoe, 'open_workspace', { name: 'Never used' });
    const invite = async (role) => (await first.call(ada, 'share_workspace', { workspace_id, role })).invitation_id;
    await first.call(zoe, 'join_workspace', { invitation_id: await invite('viewer') });
    invitation_id = await invite('editor');
    const writes = Object.entries(FILES).map(([path, content]) => ({
      workspace_id,
      path,
      content,
      idempotency_key: `write ${path}`,
    }));
    for (const write of writes) await first.call(ada, 'write_file', write);
    await first.connect('ada', API_KEY, firstSecrets[1]);

    questions = [
      [ada, 'list_orders', {}],
      [ada, 'checkout_basket', checkout],
      [ada, 'search_products', { query: 'cafe' }],
      [zoe, 'get_basket', { basket_id: open.basket_id }],
      [ada, 'get_basket', { basket_id: open.basket_id }],
      [zoe, 'list_workspaces', {}],
      [zoe, 'list_members', { workspace_id }],
      [zoe, 'read_file', { workspace_id, path: 'plan.md' }],
      [zoe, 'read_file', { workspace_id, path: 'notes/large.txt', offset: 879_994 }],
      [zoe, 'list_files', { workspace_id }],
      [zoe, 'write_file', writes[0]],
      [ada, 'write_file', writes[0]],
      [ada, 'desk_me', {}],
    ];
    answers = await ask(first);
    expect(answers).toMatchObject([
      { orders: [{ order_id, total_cents: 6200 }] },
      { order_id },
      { products: [{ sku: 'PRS-01', stock: 118 }] },
      { total_cents: 1400 },
      expect.stringMatching(/^not_found/),
      { workspaces: [{}, {}] },
      { members: [{ user: ZOE, role: 'viewer' }, { user: 'ada' }] },
      { content: FILES['plan.md'] },
      { content: 'words ' },
      { files: [{}, {}, {}] },
      expect.stringMatching(/^forbidden/),
      { version: 1 },
      { sent: sha256(`Bearer ${API_KEY}`) },
    ]);
  });

  test('its backup says what it leaves out, is private, and holds no secret', async () => {
    const said = await succeeds(first.run('backup', 'first.backup'));
    expect(said).toMatch(/in D1 and 2 Durable Objects\..*one consistent state.*Left out: the Worker's secrets; OAuth/s);
    expect(statSync(join(project.folder, 'first.backup')).mode & 0o077).toBe(0);
    expect((await project.run('git', ['status', '--porcelain'])).output).not.toContain('.backup');
    const text = project.read('first.backup');
    expect(firstSecrets).toHaveLength(2);
    for (const secret of [...firstSecrets, API_KEY, ada, zoe, 'mcpo_']) expect(text).not.toContain(secret);
    expect(text).not.toContain('{"table":"core_sessions"');
    expect(text).not.toContain('{"table":"core_operator_tokens"');
    expect(text).toContain('{"table":"core_migration_hashes"');
    if (isRemote) return;

    expect(await first.run('backup', 'first.backup')).toMatchObject({
      status: 1,
      output: expect.stringContaining('exists already'),
    });
    expect(project.read('first.backup')).toBe(text);
    expect(readdirSync(project.folder).filter((name) => name.endsWith('.partial'))).toEqual([]);
  });

  locallyOnly("a restore refuses a server that has users' data", async () => {
    await first.call(ada, 'write_file', { workspace_id, path: 'later', content: 'after the backup' });
    const { status, output } = await first.run('restore', 'first.backup');
    expect([status, output]).toEqual([1, expect.stringMatching(/has users' data, in .*orders.*Nothing was changed/)]);
    expect(await first.call(ada, 'read_file', { workspace_id, path: 'later' })).toMatchObject({ version: 1 });
  });

  test('restored into an empty one, it gives the same answers', async () => {
    await succeeds(first.run('key', 'revoke', 'eve'));
    await first.stop();
    if (isRemote) await second.start({ CONNECTION_KEYS: firstSecrets[1] });
    const own = (await succeeds(second.run('key', 'create', 'operator'))).trim();
    project.write('cut.backup', project.read('first.backup').slice(0, -2000));
    expect(await second.run('restore', 'cut.backup')).toMatchObject({
      status: 1,
      output: expect.stringContaining('cut off'),
    });

    const said = await succeeds(second.run('restore', 'first.backup'));
    expect(said).toMatch(/Restored [\d,]+ rows, in D1 and 2 Durable Objects\./);
    expect(said).not.toMatch(/Not restored|connect again|lacks|could not be asked/);
    if (!isRemote) await second.start();
    expect(await second.call(leaked, 'whoami')).toBe('HTTP 401');
    expect(await ask(second)).toEqual(answers);
    expect(await second.call(own, 'join_workspace', { invitation_id })).toEqual({ workspace_id, role: 'editor' });
    const write = { workspace_id, path: 'plan.md', content: 'new', if_version: 1 };
    expect(await second.call(own, 'write_file', write)).toMatchObject({ version: 2 });
  });

  locallyOnly('a restricted scope is granted, shown and revoked', async () => {
    await succeeds(second.run('user', 'grant', ZOE.normalize('NFD'), 'desk:admin'));
    expect(await second.call(unused[0], 'run_desk')).toBe('running');
    expect(JSON.parse(await succeeds(second.run('user', 'show', ZOE)))).toEqual({
      user: ZOE,
      access_keys: 3,
      browser_sessions: 0,
      restricted_scopes: ['desk:admin'],
      connections: [],
      owns: { basket: 1, workspace: 1 },
      member_of: 1,
      audit_records: expect.any(Number),
      is_blocked: false,
      is_being_erased: false,
    });
    await succeeds(second.run('user', 'revoke', ZOE, 'desk:admin'));
    expect(await second.call(unused[1], 'run_desk')).not.toBe('running');
    expect((await second.run('user', 'revoke', ZOE, 'desk:admin')).output).toContain('no such grant');
  });

  test('a person is exported and erased, and nobody else is', async () => {
    const exported = await succeeds(second.run('user', 'export', 'ada'));
    const { tables, objects } = JSON.parse(exported);
    expect(tables).toMatchObject({ orders: [{ total_cents: 6200 }], connections: [{ name: 'desk' }] });
    expect(objects[workspace_id].files.map(({ content }) => content)).toEqual(['new', FILES['notes/large.txt'], '']);
    expect(exported).not.toContain(API_KEY);

    if (!isRemote) expect(await succeeds(second.run('user', 'erase', 'Ada'))).toContain('Check the name');
    expect(await succeeds(second.run('user', 'erase', 'ada'))).toMatch(/^Erased all that was stored of "ada"/);
    expect(await second.call(ada, 'whoami')).toBe('HTTP 401');
    expect(await second.call(zoe, 'list_files', { workspace_id })).toMatch(/^not_found/);
    expect((await second.call(zoe, 'list_workspaces')).workspaces).toMatchObject([{ name: 'Never used' }]);
    expect(JSON.parse(await succeeds(second.run('user', 'show', 'ada')))).toMatchObject({
      access_keys: 0,
      connections: [],
      audit_records: 0,
      is_being_erased: false,
    });
  });

  locallyOnly('an organisation is exported and erased, and its member is not', async () => {
    await succeeds(second.run('key', 'create', ZOE, '--org', 'acme'));
    const keys = async () =>
      JSON.parse(await succeeds(second.run('user', 'export', '--org', 'acme'))).tables.access_keys;
    expect(await succeeds(second.run('user', 'erase', '--org', 'Acme'))).toContain('Check the name');
    expect(await keys()).toMatchObject([{ user: ZOE }]);
    expect(await succeeds(second.run('user', 'erase', '--org', 'acme'))).toMatch(/^Erased all that was stored of acme/);
    expect(await keys()).toEqual([]);
    expect((await second.call(zoe, 'list_workspaces')).workspaces).toHaveLength(1);
  });

  locallyOnly("an erasure waits for a removed feature's hook, until that is forgotten", async () => {
    await second.execute("INSERT INTO core_erasure_parts VALUES ('hook:uploads')");
    expect((await second.run('user', 'erase', 'ada')).output).toContain('npm run user -- forget hook:uploads');
    expect((await second.run('user', 'forget', 'uploads')).output).toContain('No such part');
    await succeeds(second.run('user', 'forget', 'hook:uploads'));
    await succeeds(second.run('user', 'erase', 'ada'));
  });
});
