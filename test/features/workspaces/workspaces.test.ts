import { keepsGuarantees, testServer } from '@mcp-edge/kit/test';
import { describe, expect, test } from 'vitest';

const server = await testServer();
const MIB = 1024 * 1024;
const inObject = (id, ...query) => server.objectSql('Workspace', id, ...query);
const tablesOf = async (id) =>
  (await inObject(id, "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_*'")).map((t) => t.name);

/** A new user's new workspace. `call` and `tool` add its id to the arguments. */
async function workspace(options) {
  const user = await server.user(options);
  const { workspace_id } = await user.call('open_workspace');
  const call = (tool, args) => user.call(tool, { workspace_id, ...args });
  return {
    user,
    id: workspace_id,
    call,
    tool: (tool, args) => user.tool(tool, { workspace_id, ...args }),
    write: (path, content = '', more = {}) => call('write_file', { path, content, ...more }),
    paths: async () => (await call('list_files')).files.map(({ path }) => path),
  };
}

describe('a workspace', () => {
  keepsGuarantees(server, {
    argument: 'workspace_id',
    async open(user) {
      const { workspace_id } = await user.call('open_workspace');
      await user.call('write_file', { workspace_id, path: 'count.txt', content: '' });
      return workspace_id;
    },
    change: (workspace_id, n) => ['write_file', { workspace_id, path: 'count.txt', content: String(n) }],
    count: async (user, workspace_id) => (await user.call('read_file', { workspace_id, path: 'count.txt' })).version,
    confirmed: (workspace_id) => ['close_workspace', { workspace_id }],
    otherUses: (workspace_id) => [
      ['read_file', { workspace_id, path: 'count.txt' }],
      ['search_files', { workspace_id, text: 'a' }],
      ['delete_files', { workspace_id, paths: ['count.txt'] }],
      ['share_workspace', { workspace_id, role: 'viewer' }],
      ['remove_member', { workspace_id, user: 'anyone' }],
      ['withdraw_invitation', { workspace_id }],
    ],
    uris: (id) => [`workspace://${id}/count.txt`],
    // `reported_expiry` too, since an object with news wakes its alarm, which would then free it.
    expire: (id) => inObject(id, 'UPDATE handles SET expires_at = 1, reported_expiry = 1'),
  });

  test('is shared by invitation: a viewer reads, an editor also writes, and only the owner closes', async () => {
    const [owner, viewer, editor] = [await server.user(), await server.user(), await server.user()];
    const { workspace_id } = await owner.call('open_workspace', { name: 'Ours' });
    const invite = async (role) => (await owner.call('share_workspace', { workspace_id, role })).invitation_id;
    for (const [role, member] of Object.entries({ viewer, editor })) {
      expect(await member.call('join_workspace', { invitation_id: await invite(role) })).toEqual({
        workspace_id,
        role,
      });
      expect((await member.call('list_workspaces')).workspaces).toMatchObject([{ workspace_id, name: 'Ours', role }]);
    }
    const file = { workspace_id, path: 'a.txt' };
    await editor.call('write_file', { ...file, content: 'shared' });
    expect((await viewer.call('read_file', file)).content).toBe('shared');
    expect((await viewer.call('list_members', { workspace_id })).members).toHaveLength(3);
    const refused = [
      await viewer.tool('write_file', { ...file, content: '' }),
      await viewer.tool('delete_files', { workspace_id, paths: ['a.txt'] }),
      await editor.tool('close_workspace', { workspace_id }),
      await editor.tool('share_workspace', { workspace_id, role: 'editor' }),
      await editor.tool('remove_member', { workspace_id, user: viewer.name }),
      await (await server.user({ name: owner.name, scopes: ['files:read'] })).tool('remove_member', {
        workspace_id,
        user: viewer.name,
      }),
    ];
    expect(refused.map(({ code }) => code)).toEqual(Array(6).fill('forbidden'));

    const { task_id } = await viewer.call('export_workspace', { workspace_id });
    await expect.poll(async () => (await viewer.call('get_task', { task_id })).result?.file_count).toBe(1);
    const invitation_id = await invite('editor');
    await viewer.call('remove_member', { workspace_id, user: viewer.name });
    expect((await viewer.tool('get_task', { task_id })).body).not.toContain('download_url');
    expect((await viewer.tool('join_workspace', { invitation_id })).code).toBe('not_found');
    expect((await viewer.tool('read_file', file)).code).toBe('not_found');
  });

  test('is listed by name until it is closed, and 20 is the most', async () => {
    const user = await server.user();
    const open = (name) => user.message('tools/call', { name: 'open_workspace', arguments: { name } });
    const replies = await server.race(Array.from({ length: 23 }, (_, n) => open(`Plan ${n}`)));
    expect(replies.flatMap(({ code }) => code ?? [])).toEqual(Array(3).fill('limit_exceeded'));

    const [{ workspace_id, name, expires_at }] = (await user.call('list_workspaces')).workspaces;
    expect(name).toMatch(/^Plan \d+$/);
    expect((Date.parse(expires_at) - Date.now()) / 86_400_000).toBeCloseTo(7, 2);
    await user.call('close_workspace', { workspace_id });
    expect((await user.call('list_workspaces')).workspaces).toHaveLength(19);
    await expect(user.call('open_workspace')).resolves.toHaveProperty('workspace_id');
  });

  test('that was invented stores nothing', async () => {
    const workspace_id = `workspace_${'1'.repeat(32)}`;
    const args = { workspace_id, path: 'a', content: 'a', idempotency_key: 'k' };
    expect((await (await server.user()).tool('write_file', args)).code).toBe('not_found');
    expect(await tablesOf(workspace_id)).toEqual([]);
  });

  test('that was closed keeps its receipts and no file', async () => {
    const { id, write, call } = await workspace();
    await write('a.txt', 'secret');
    await call('close_workspace');
    expect(await inObject(id, 'SELECT * FROM files')).toEqual([]);
    expect(await inObject(id, 'SELECT result FROM receipts')).toEqual([{ result: `{"workspace_id":"${id}"}` }]);
  });

  test('is freed by its alarm once it has expired', async () => {
    const user = await server.user();
    const workspace_id = `workspace_${'2'.repeat(32)}`;
    const row = [workspace_id, user.name, Date.now() + 2000];
    await server.sql("INSERT INTO handles VALUES (?, 'workspace', ?, 0, ?, 0, NULL)", ...row);
    // A stranger's call makes the object take the handle over, and does not renew it.
    await (await server.user()).tool('list_files', { workspace_id });
    expect(await tablesOf(workspace_id)).toContain('files');
    await expect.poll(() => tablesOf(workspace_id)).toEqual([]);
  });
});

describe('a file', () => {
  test.each([
    ['nothing', ''],
    ['a byte order mark and Windows line ends', '\ufeffone\r\ntwo\r\n'],
    ['a NUL', 'a\0b'],
    ['padding', '  \t a \n\n'],
    ['decomposed accents and emoji', 'cafe\u0301 👩‍👩‍👧 שלום'],
    ['JSON', '{"a": null}'],
    ['a number', '007'],
    ['the word null', 'null'],
  ])('with %s comes back exactly as written', async (_what, content) => {
    const { user, id, write, call } = await workspace();
    await write('a.txt', content);
    expect(await call('read_file', { path: 'a.txt' })).toEqual({ content, version: 1 });
    const { contents } = await (await user.client()).readResource({ uri: `workspace://${id}/a.txt` });
    expect(contents[0].text).toBe(content);
  });

  test('that is long is read in pages, which split no character', async () => {
    const { write, call, tool } = await workspace();
    const content = `a${'😀é語'.repeat(12_000)}`;
    await write('long.txt', content);
    const pages = [];
    for (let offset = 0; offset !== undefined; offset = pages.at(-1).next_offset)
      pages.push(await call('read_file', { path: 'long.txt', offset }));
    expect(pages).toHaveLength(4);
    expect(pages.map((page) => page.content).join('')).toBe(content);
    for (const offset of [2, MIB])
      expect((await tool('read_file', { path: 'long.txt', offset })).code).toBe('invalid_input');
  });

  test('refuses a stale if_version, even after it was deleted and made again', async () => {
    const { write, call } = await workspace();
    await write('a', 'one', { if_version: 0 });
    await expect(write('a', 'x', { if_version: 0 })).rejects.toThrow(/^conflict: "a" is at version 1/);
    await call('delete_files', { paths: ['a'] });
    await expect(write('a', 'x', { if_version: 1 })).rejects.toThrow(/^conflict: "a" does not exist/);
    await write('a', 'two');
    await expect(write('a', 'x', { if_version: 1 })).rejects.toThrow(/^conflict: /);
    expect((await call('read_file', { path: 'a' })).content).toBe('two');
  });

  test('takes one of 20 racing writes with the same if_version', async () => {
    const { user, id, write, call } = await workspace();
    await write('a');
    const args = (n) => ({ workspace_id: id, path: 'a', content: String(n), if_version: 1 });
    const replies = await server.race(
      Array.from({ length: 20 }, (_, n) => user.message('tools/call', { name: 'write_file', arguments: args(n) })),
    );
    expect(replies.filter(({ code }) => code === 'conflict')).toHaveLength(19);
    const winner = replies.findIndex(({ data }) => data);
    expect(await call('read_file', { path: 'a' })).toEqual({ content: String(winner), version: 2 });
  });

  test('cannot share its name with a folder', async () => {
    const { write, paths } = await workspace();
    await write('a/b/c');
    await write('a/b.txt');
    for (const path of ['a', 'a/b', 'a/b/c/d']) await expect(write(path)).rejects.toThrow(/^conflict: One name/);
    expect(await paths()).toEqual(['a/b.txt', 'a/b/c']);
  });

  test('is found by its text, at an offset that read_file takes', async () => {
    const { write, call } = await workspace();
    await write('a', 'é\0 100% sure');
    await write('b', '100 percent');
    const { matches } = await call('search_files', { text: '100%' });
    expect(matches.map(({ path }) => path)).toEqual(['a']);
    expect((await call('read_file', matches[0])).content).toBe('100% sure');
  });
});

describe('a path', () => {
  test('names one file in every equivalent spelling', async () => {
    const { write, paths } = await workspace();
    const spellings = [
      'notes/café.md',
      'notes/cafe\u0301.md',
      '/notes/café.md',
      './notes//café.md',
      'notes\\café.md',
      ' notes / café.md\n',
      'notes/old/../café.md',
    ];
    for (const [n, path] of spellings.entries())
      expect(await write(path)).toEqual({ path: spellings[0], version: n + 1 });
    expect(await paths()).toEqual([spellings[0]]);
  });

  test.each(['資料/計画 1.txt', 'ملاحظات.txt', "it's 100% #1?.md", 'a%20b', '.env', 'a..b', '__proto__'])(
    '%s is kept, and can be read as a resource',
    async (path) => {
      const { user, id, write, paths } = await workspace();
      await write(path, 'here');
      expect(await paths()).toEqual([path]);
      const uri = `workspace://${id}/${path.split('/').map(encodeURIComponent).join('/')}`;
      expect((await (await user.client()).readResource({ uri })).contents[0].text).toBe('here');
    },
  );

  test('is refused if it leaves the workspace or names no file', async () => {
    const { tool, paths } = await workspace();
    const outside = ['../a', 'a/../../b', '..\\a', '/../a', ' .. /a', 'C:\\a.txt'];
    const nameless = ['', '/', '.', 'a/', 'a/..', 'a\0b', 'a\nb', 'a\u202eb', 'a'.repeat(256), 'a/'.repeat(600) + 1];
    for (const path of [...outside, ...nameless]) {
      const { text } = await tool('write_file', { path, content: '' });
      expect(text).toMatch(
        outside.includes(path) ? /^invalid_input: path: must stay inside/ : /^invalid_input: path: /,
      );
    }
    expect(await paths()).toEqual([]);
  });
});

describe('deleting', () => {
  test('shows what will go, and asks again if one of those files has changed', async () => {
    const { user, id, write, paths } = await workspace();
    for (const path of ['a', 'b', 'c']) await write(path, 'old');
    const params = await user.ask('delete_files', { workspace_id: id, paths: ['b', './a', 'a', 'typo'] });
    await write('a', 'new');
    const { result } = await user.send('tools/call', params);
    expect(result.inputRequests.confirm.params.message).toBe(
      `This has changed since it was last shown. Delete 2 files of 6 bytes ("a", "b") from the workspace with no name (${id})? 1 more of the paths given names no file. This cannot be undone.`,
    );

    await write('c', 'not among them');
    const again = { ...params, requestState: result.requestState };
    expect((await user.send('tools/call', again)).data).toEqual({ deleted: 2 });
    await write('a', 'written afterwards');
    expect((await user.send('tools/call', again)).code).toBe('confirmation_used');
    expect(await paths()).toEqual(['a', 'c']);
  });
});

describe('a limit', () => {
  test('of 1 MiB a file counts bytes, and of 20 MiB a workspace counts what a write replaces', async () => {
    const { write, call } = await workspace();
    await expect(write('a', `${'é'.repeat(MIB / 2)}a`)).rejects.toThrow(/^limit_exceeded: /);
    for (let n = 0; n < 20; n++) await write(`${n}`, 'é'.repeat(MIB / 2));
    await expect(write('more', 'a')).rejects.toThrow(/^limit_exceeded: /);
    await write('0', 'a'.repeat(MIB - 1));
    await write('more', 'a');
    await expect(write('more', 'ab')).rejects.toThrow(/^limit_exceeded: /);
    expect(await call('read_file', { path: 'more' })).toEqual({ content: 'a', version: 1 });
  });

  test('of 1,000 files holds, and that many can be searched with progress, deleted or closed', async () => {
    const { user, id, write } = await workspace();
    const paths = Array.from({ length: 1000 }, (_, n) => `${'folder/'.repeat(140)}${n}`);
    await write(paths[0], 'needle');
    const fill = "INSERT INTO files SELECT NULL, value, 1, 0, x'' FROM json_each(?)";
    await inObject(id, fill, JSON.stringify(paths.slice(1)));
    await expect(write('more')).rejects.toThrow(/^limit_exceeded: /);

    const progress = [];
    const search = { name: 'search_files', arguments: { workspace_id: id, text: 'needle' } };
    const found = await (await user.client()).callTool(search, { onprogress: (news) => progress.push(news.progress) });
    expect(found.structuredContent.matches).toEqual([{ path: paths[0], offset: 0 }]);
    expect(progress).toEqual(Array.from({ length: 20 }, (_, n) => 50 * (n + 1)));

    // No dialog holds so many names, so both ask on a page.
    const approved = async (tool, args) => user.call(tool, await user.approve(tool, { workspace_id: id, ...args }));
    expect(await approved('delete_files', { paths })).toEqual({ deleted: 1000 });
    await inObject(id, fill, JSON.stringify(paths));
    expect(await approved('close_workspace')).toEqual({ workspace_id: id });
  });
});

test('the official client hears of a write, a deletion and the close', async () => {
  const { user, id, write, call } = await workspace();
  const client = await user.client();
  const heard = [];
  client.setNotificationHandler('notifications/resources/updated', ({ params }) => heard.push(params.uri));
  const [a, b] = [`workspace://${id}/notes/caf%C3%A9`, `workspace://${id}/notes/caf%C3%A9.md`];
  await client.listen({ resourceSubscriptions: [a, b] });

  await write('notes/cafe\u0301');
  await expect.poll(() => heard).toEqual([a]);
  await call('delete_files', { paths: ['notes/café'] });
  await expect.poll(() => heard).toEqual([a, a]);
  await call('close_workspace');
  await expect.poll(() => heard).toEqual([a, a, a, b]);
});
