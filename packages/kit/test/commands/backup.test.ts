import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import sql from 'sql-template-tag';
import { describe, expect, test } from 'vitest';
import { requireBackup } from '../../commands/backup/reader.ts';
import { takeBackup } from '../../commands/backup/take.ts';
import { BackupWriter } from '../../commands/backup/writer.ts';
import { gatherBuild } from '../../commands/build/gather.ts';
import { randomHex } from '../../src/base/crypto.ts';
import { noteRevokedGrant, noteRevokedKeys } from '../../src/storage/revocations.ts';
import { block } from '../../src/storage/users.ts';
import { CONNECTION_KEY } from '../../testing/runtime.ts';
import { data, deployment, edited, folder, newPath, unseen } from '../support/backups.ts';

// Awkward data and bad days, against the real Worker. operator.test.ts has the commands themselves.

const MIGRATIONS = gatherBuild().migrations;
const OF_RELEASE_0_2_0 = join(import.meta.dirname, 'backup-of-0.2.0.jsonl');

async function withWorkspace(files = { a: 'first' }) {
  const source = await deployment();
  const ada = await source.user('ada');
  const { workspace_id } = await data(ada, 'open_workspace', {});
  for (const [path, content] of Object.entries(files)) await data(ada, 'write_file', { workspace_id, path, content });
  return { source, ada, workspace_id };
}

const columns = (count) => Array.from({ length: count }, (_, n) => `a_rather_long_name_of_a_column_${n}`);

/** Its rows take two pages. */
const wideTable = (name, count) => `CREATE TABLE ${name} (${columns(count)});
  INSERT INTO ${name} SELECT ${columns(count).map((_, n) => (n % 9 ? 'id' : 'hex(zeroblob(2000)) || id'))} FROM tickets LIMIT 20;`;

const AWKWARD = `
  CREATE TABLE "odd ""name""" ("order", value);
  INSERT INTO "odd ""name""" VALUES (1, 9223372036854775807), (2, -9223372036854775808), (3, 1.0), (4, 0.1 + 0.2),
    (5, 1e300), (6, -9e999), (7, x''), (8, x'00ff'), (9, ''), (10, NULL), (11, 'n1'), (12, '007'),
    (13, 'a' || char(0) || 'b'), (14, char(65279, 8232, 13, 10, 127793) || '''); --'), (15, 5e-324);
  DELETE FROM "odd ""name""" WHERE "order" = 9;
  CREATE TABLE tickets (id INTEGER PRIMARY KEY AUTOINCREMENT, parent REFERENCES tickets, twice AS (id * 2));
  WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 2500)
    INSERT INTO tickets (id, parent) SELECT i, iif(i < 2400, i + 1, NULL) FROM n;
  DELETE FROM tickets WHERE id > 2450;
  CREATE TABLE tags (tag TEXT COLLATE NOCASE, ticket REFERENCES tickets, PRIMARY KEY (tag, ticket DESC)) WITHOUT ROWID;
  INSERT INTO tags SELECT iif(id % 2, 'a', 'B'), id FROM tickets;
  ${wideTable('wide', 94)} ${wideTable('widest', 100)} DELETE FROM widest WHERE rowid < 3;
  CREATE TABLE not_utf8 (name TEXT PRIMARY KEY, other) WITHOUT ROWID;
  INSERT INTO not_utf8 SELECT CAST(x'e9' || id AS TEXT), NULL FROM tickets LIMIT 1100;
  INSERT INTO not_utf8 VALUES ('a', CAST(x'ff00eda080' AS TEXT)), ('b', x'74ff00'), ('c', char(65279, 65533)), ('d', 1.0), ('e', x'');
  CREATE TABLE pictures (bytes BLOB);
  INSERT INTO pictures VALUES (randomblob(400000)), (randomblob(400000)), (randomblob(400000));
  CREATE VIRTUAL TABLE notes USING fts5 (body);
  INSERT INTO notes (notes, rank) VALUES ('rank', 'bm25(5.0)'), ('automerge', 8);
  INSERT INTO notes (rowid, body) VALUES (7, 'the quick fox'), (9, 'a slow snail');
  CREATE TABLE notes_data_log (line);
  CREATE TRIGGER tagged AFTER INSERT ON tags BEGIN INSERT INTO notes_data_log VALUES (new.tag); END;
  CREATE VIEW roots AS SELECT id FROM tickets WHERE parent IS NULL;
  CREATE VIRTUAL TABLE textless USING fts5 (body, content = '');`;

describe('a backup and its restore', { timeout: 180_000 }, () => {
  test("keep every kind of value, table and index of an owner's", async () => {
    const [source, target] = [await deployment({ schema: AWKWARD }), await deployment()];
    const path = await source.backUp();
    expect((await requireBackup(path)).caveats.join()).toMatch(
      /one consistent state.*Left empty: the full-text table textless/,
    );
    expect(await target.restore(path)).toEqual([]);
    for (const query of [
      'SELECT rowid, "order", typeof(value), quote(value), hex(value) FROM "odd ""name"""',
      'SELECT * FROM tickets',
      'SELECT * FROM tags',
      'SELECT rowid, * FROM wide',
      'SELECT * FROM widest',
      'SELECT hex(name), typeof(name), hex(other), typeof(other) FROM not_utf8',
      'SELECT hex(bytes) FROM pictures',
      "SELECT rowid, body, rank FROM notes WHERE notes MATCH 'snail'",
      'SELECT * FROM notes_config',
      'SELECT count(*) FROM notes_data_log',
      'SELECT * FROM roots',
      'INSERT INTO tickets (parent) VALUES (NULL) RETURNING id',
      'SELECT type, name, sql FROM sqlite_master ORDER BY name',
    ])
      expect(await target.sql(query), query).toEqual(await source.sql(query));
  });

  test('go into a server that has served already, where each person then reads only their own rows', async () => {
    const [source, target] = [await deployment(), await deployment()];
    const [ada, bob] = [await source.user('ada'), await source.user('bob')];
    await source.sql("INSERT INTO orders VALUES (1, 'order_1', 'ada', 'basket_1', 'standard', 100, '[]', 0)");
    for (const _instance of [1, 2]) await data(target.as({}), 'search_products', {});
    await target.cron();
    await target.sql("INSERT INTO core_connections VALUES ('ada', 'sign-in@acme', 'sealed', '1', NULL, 1)");
    await source.sql("UPDATE d1_migrations SET applied_at = datetime('now', '-9 days')");
    await target.restore(await source.backUp());
    // The backup's last cron, or the lack of one, says nothing of this server's.
    const health = await target.miniflare.dispatchFetch('https://mcp.example/health');
    expect(await health.json()).toEqual({ status: 'ok', version: expect.any(String) });
    expect((await data(target.as(ada), 'list_orders', {})).orders).toHaveLength(1);
    expect((await data(target.as(bob), 'list_orders', {})).orders).toEqual([]);
  });

  test('bring back no key, scope, person or organisation that was taken away after the backup', async () => {
    const [source, target] = [await deployment(), await deployment()];
    const people = {};
    for (const name of ['kept', 'revoked', 'blocked', 'blocked here', 'erased', 'back before'])
      people[name] = await source.user(name);
    const run = (server, ...statements) => Promise.all(statements.map(({ sql, values }) => server.sql(sql, ...values)));
    await source.send('erase', 'back before');
    people['back before'] = await source.user('back before');
    await data(people.erased, 'open_workspace', {});
    // Nothing but this row names the last of them.
    for (const [id, owner] of ['kept', 'erased', 'back before', 'keyless'].entries())
      await source.sql("INSERT INTO orders VALUES (?1, ?1, ?2, 'basket_1', 'standard', 100, '[]', 0)", id, owner);
    await source.sql("INSERT INTO core_grants VALUES ('kept', 'a:b'), ('kept', 'a:c'), ('kept', 'a:d@acme')");
    await source.sql("INSERT INTO access_keys (hash, user, org, created_at) VALUES ('of acme', 'kept', 'acme', 1)");
    const path = await source.backUp();

    await run(source, noteRevokedKeys(sql`user = 'revoked'`), noteRevokedGrant('kept', 'a:c'), block('blocked'));
    for (const owner of ['erased', 'keyless', 'org:acme']) await source.send('erase', owner);
    // To come back is not to ask for the erased data again.
    await data(await source.user('erased'), 'create_basket', {});
    await run(target, block('blocked here'));
    const cut = (_body, route) => route === 'erase' && Promise.reject(new Error('The connection was lost.'));
    await expect(target.restore(path, cut)).rejects.toThrow('has not finished');
    expect(await target.restore(path)).toEqual([
      'Repeated from after the backup: 1 key revocation, 1 scope revocation, 2 blocks, 3 erasures.',
    ]);

    const letIn = [];
    for (const [name, person] of Object.entries(people))
      if ((await target.as(person).tool('whoami', {})).status === 200) letIn.push(name);
    expect(letIn).toEqual(['kept', 'back before']);
    expect(await target.sql('SELECT owner FROM orders ORDER BY number')).toEqual([
      { owner: 'kept' },
      { owner: 'back before' },
    ]);
    expect(await target.sql('SELECT scope FROM core_grants')).toEqual([{ scope: 'a:b' }]);
    expect(await target.sql("SELECT 1 FROM handles UNION SELECT 1 FROM access_keys WHERE org = 'acme'")).toEqual([]);
  });

  test('leave a spent confirmation spent, although the new server has another signing key', async () => {
    const [source, target] = [await deployment(), await deployment({ vars: { SIGNING_KEYS: randomHex(32) } })];
    const ada = await source.user('ada');
    const { basket_id } = await data(ada, 'create_basket');
    await data(ada, 'add_item', { basket_id, sku: 'MUG-01' });
    const checkout = (user, more = {}) =>
      user.tool('checkout_basket', { basket_id, shipping: 'standard', ...more }, { capabilities: {} });
    const ask = async () => /^confirmation_token: (\S+)/m.exec((await checkout(ada)).text)[1];
    const [unspent, confirmation_token] = [await ask(), await ask()];
    const { order_id } = (await checkout(ada, { confirmation_token })).data;
    await target.restore(await source.backUp());

    const restored = target.as(ada);
    expect((await checkout(restored, { confirmation_token })).text).toMatch(
      new RegExp(`^confirmation_used.*${order_id}`),
    );
    const others = [
      await checkout(restored, { confirmation_token: unspent }),
      await checkout(restored, { confirmation_token, shipping: 'express' }),
      await checkout(await target.user('bob'), { confirmation_token }),
    ];
    await target.sql("UPDATE audit SET tool = 'another_tool'");
    others.push(await checkout(restored, { confirmation_token }));
    expect(others.map(({ code }) => code)).toEqual(Array(4).fill('confirmation_invalid'));
  });

  test('say so if a new database has taken the name of the one that was backed up', async () => {
    const [source, target] = [await deployment(), await deployment()];
    const path = await source.backUp();
    await source.sql("UPDATE d1_migrations SET applied_at = datetime('now', '+1 day')");
    expect(await target.restore(path)).toEqual([expect.stringContaining('could not be asked')]);
  });

  test('read no more rows than a table has, a few times over, if its rows refer to later ones', async () => {
    const schema = `CREATE TABLE posts (id INTEGER PRIMARY KEY, parent INTEGER REFERENCES posts);
      WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
        INSERT INTO posts SELECT i, nullif(1000, i) FROM n;`;
    const [source, target] = [await deployment({ schema }), await deployment()];
    await target.restore(await source.backUp());
    expect(await target.sql('SELECT count(*) AS posts FROM posts')).toEqual([{ posts: 1000 }]);
    expect(target.rowsRead()).toBeLessThan(50_000);
  });

  test('replace a view that has a trigger', async () => {
    const schema = `CREATE TABLE lines (line); CREATE VIEW log AS SELECT line FROM lines;
      CREATE TRIGGER logged INSTEAD OF INSERT ON log BEGIN INSERT INTO lines VALUES (new.line); END;`;
    const [source, target] = [await deployment({ schema }), await deployment({ schema })];
    await source.sql("INSERT INTO log VALUES ('before')");
    await target.restore(await source.backUp());
    await target.sql("INSERT INTO log VALUES ('after')");
    expect(await target.sql('SELECT * FROM log')).toEqual([{ line: 'before' }, { line: 'after' }]);
  });

  test("keep an owner's tables that are named like those behind a full-text table", async () => {
    // Renaming a table, as many a migration does, puts its name in quotes.
    const schema = `CREATE TABLE "pages_node" (id INTEGER PRIMARY KEY, body); CREATE TABLE "pages_parent" (page);
      INSERT INTO pages_node VALUES (1, 'fox'); INSERT INTO pages_parent VALUES (1);
      CREATE VIRTUAL TABLE pages USING fts5 (body, content = 'pages_node', content_rowid = 'id');`;
    const [source, target] = [await deployment({ schema }), await deployment()];
    await target.restore(await source.backUp());
    expect(await target.sql("SELECT body, page FROM pages('fox'), pages_parent")).toEqual([{ body: 'fox', page: 1 }]);
  });

  test('say that people must connect again, unless the server has the key', async () => {
    const source = await deployment();
    await source.sql("INSERT INTO core_connections VALUES ('ada', 'desk', 'sealed', '1', NULL, 1)");
    const path = await source.backUp();
    const restoredWith = async (CONNECTION_KEYS) => (await deployment({ vars: { CONNECTION_KEYS } })).restore(path);
    expect(await restoredWith(randomHex(32))).toEqual([expect.stringContaining('People must connect again')]);
    expect(await restoredWith(`${randomHex(32)}, ${CONNECTION_KEY}`)).toEqual([]);
  });

  test('give older data the later migrations, and name those that the project lacks', async () => {
    const [source, target] = [await deployment(), await deployment()];
    await source.sql('DROP TABLE workspace_names');
    await source.sql("UPDATE d1_migrations SET name = '0009_gone.sql' WHERE name = '0002_workspaces.sql'");
    expect(await target.restore(await source.backUp())).toEqual([expect.stringContaining('lacks: 0009_gone.sql')]);
    expect(await data(await target.user('ada'), 'open_workspace', { name: 'New' })).toHaveProperty('workspace_id');
  });

  test('keep the hashes of the migrations, so that a file that changed before the backup is still named', async () => {
    const [source, target] = [await deployment(), await deployment()];
    await source.sql("UPDATE core_migration_hashes SET hash = 'other' WHERE name = '0001_shop.sql'");
    await target.restore(await source.backUp());
    const { warnings } = await (await fetch(`${target.origin}/health`)).json();
    expect(warnings).toEqual([expect.stringContaining('0001_shop.sql has changed')]);
  });

  test('take a file that release 0.2.0 made, while new instances of the Worker start and migrate nothing', async () => {
    const target = await deployment();
    const hashTables = [];
    // The backup is loaded by then, and lacks a migration that a new instance would otherwise apply.
    const beforeMigrating = async () => {
      await target.redeploy();
      expect(await (await fetch(`${target.origin}/health`)).text()).toContain('A restore has not finished');
      hashTables.push(await target.sql("SELECT 1 FROM sqlite_master WHERE name = 'core_migration_hashes'"));
    };
    expect(await target.restore(OF_RELEASE_0_2_0, undefined, beforeMigrating)).toEqual([
      expect.stringContaining('could not be asked'),
    ]);
    expect(hashTables).toEqual([[]]);

    const ada = await target.user('ada');
    expect((await data(ada, 'list_orders', {})).orders).toMatchObject([{ total_cents: 1400 }]);
    const [{ workspace_id }] = await target.sql("SELECT id AS workspace_id FROM handles WHERE kind = 'workspace'");
    expect(await target.objectSql('Workspace', workspace_id, 'SELECT path FROM files')).toEqual([{ path: 'plan.md' }]);
    expect(await target.sql('SELECT name FROM core_migration_hashes')).toHaveLength(MIGRATIONS.length);
    expect(await (await fetch(`${target.origin}/health`)).json()).toEqual({
      status: 'ok',
      version: expect.any(String),
    });
  });

  test('keep an object that has not been used since release 0.1.0', async () => {
    const { source, ada, workspace_id } = await withWorkspace();
    const undone = [
      ...['core_members', 'core_invitations', 'core_unsynced', 'core_outbox'].map((table) => `DROP TABLE ${table}`),
      ...['confirmed_by', 'note', 'org', 'approved_by'].map((column) => `ALTER TABLE audit DROP ${column}`),
      ...['receipts DROP user', 'receipts DROP facts', 'receipts DROP org'].map((change) => `ALTER TABLE ${change}`),
    ];
    // SQL can take the object's tables back, but not its count of migrations.
    const path = newPath();
    const file = new BackupWriter(path);
    const asReleased = async (route, body) => {
      if (!body.includes(`"handle":"${workspace_id}"`)) return source.send(route, body);
      return Response.json({ ...(await (await source.send(route, body)).json()), migrated: [1, 1] });
    };
    await source.send(
      'sql',
      JSON.stringify({ handle: workspace_id, queries: undone.map((text) => ({ text, values: [] })) }),
    );
    file.finish(await takeBackup(asReleased, { server: source.origin }, file, unseen()));

    const target = await deployment();
    await target.restore(path);
    expect(await data(target.as(ada), 'read_file', { workspace_id, path: 'a' })).toMatchObject({ content: 'first' });
    expect(await data(target.as(ada), 'list_members', { workspace_id })).toMatchObject({ members: [{ user: 'ada' }] });
  });

  test('read an object again if it changes between two pages, and outlast a failed request', async () => {
    const large = 'x'.repeat(600_000);
    const { source, ada, workspace_id } = await withWorkspace({ a: large, b: large });
    let laterPages = 0;
    const path = await source.backUp(async (body) => {
      if (!/FROM \\"files\\" WHERE/.test(body)) return;
      if (++laterPages === 1) throw new Error('The connection was lost.');
      // As a method of the object's own would, which no pause stops.
      if (laterPages === 2)
        await source.objectSql('Workspace', workspace_id, "UPDATE files SET size = 3, content = x'6e6577'");
    });
    const target = await deployment();
    await target.restore(path);
    expect((await data(target.as(ada), 'list_files', { workspace_id })).files).toMatchObject([
      { size: 3 },
      { size: 3 },
    ]);
  });

  test('leave out, and count, rows whose parent came too late for a backup that paused nothing', async () => {
    const schema = `CREATE TABLE lines (id INTEGER PRIMARY KEY, handle REFERENCES handles);
      CREATE TABLE posts (id INTEGER PRIMARY KEY, handle REFERENCES handles, parent REFERENCES posts);
      INSERT INTO handles VALUES ('late', 'basket', 'ada', 1, 1, 0, NULL);
      INSERT INTO lines VALUES (1, NULL), (2, 'late');
      INSERT INTO posts VALUES (1, NULL, NULL), (2, 'late', NULL), (3, NULL, 2), (4, NULL, 3), (5, NULL, 1);`;
    const [source, target] = [await deployment({ schema }), await deployment()];
    const path = await edited(await source.backUp(), ({ table }) => table === 'handles' && null);
    expect(await target.restore(path)).toEqual([
      expect.stringContaining('Not restored: 1 of the rows of lines'),
      expect.stringContaining('Not restored: 3 of the rows of posts'),
    ]);
    expect(await target.sql('SELECT id FROM lines UNION ALL SELECT id FROM posts')).toEqual([
      { id: 1 },
      { id: 1 },
      { id: 5 },
    ]);
  });

  test('cut off at any request, the restore shows in /health and can be run again', async () => {
    const { source, ada, workspace_id } = await withWorkspace({ a: 'x'.repeat(600_000), b: 'second' });
    const path = await source.backUp();
    const target = await deployment();
    const own = await target.user('operator');
    const failures = [];
    // Each try gets one change further, and so starts on what the last one left.
    for (let allowed = 1; ; allowed++) {
      let changes = 0;
      const failure = await target
        .restore(path, (body) => {
          if (/CREATE |INTO |DROP /.test(body.replaceAll(/'CREATE [^']*/g, '')) && ++changes > allowed)
            throw new Error('The connection was lost.');
        })
        .catch(String);
      if (typeof failure !== 'string') break;
      failures.push(failure);
      expect(failure).toMatch(/connection was lost.*Run it again/s);
      expect(await (await fetch(`${target.origin}/health`)).text()).toContain('A restore has not finished');
    }
    expect(failures.length).toBeGreaterThan(2);
    expect((await fetch(`${target.origin}/health`)).status).toBe(200);
    expect(await data(target.as(ada), 'list_files', { workspace_id })).toEqual(
      await data(ada, 'list_files', { workspace_id }),
    );
    expect(await data(own, 'whoami', {})).toMatchObject({ user: 'operator' });
    await expect(target.restore(path)).rejects.toThrow("has users' data");
  });

  test('an unfinished restore is not run again over what people have made since', async () => {
    const { source, ada } = await withWorkspace();
    const [path, target] = [await source.backUp(), await deployment()];
    const cut = (body) => body.includes('CREATE TABLE files') && Promise.reject(new Error('The connection was lost.'));
    await expect(target.restore(path, cut)).rejects.toThrow('has not finished');
    await expect(target.backUp()).rejects.toThrow('has not finished');
    await data(target.as(ada), 'create_basket', {});
    await expect(target.restore(path)).rejects.toThrow("has users' data, in handles");
  });
});

test('a file that is not a whole backup is refused by its cause, and one that an editor saved again is not', async () => {
  const { source } = await withWorkspace();
  const text = readFileSync(await source.backUp(), 'utf8');
  const lines = text.split(/(?<=\n)/);
  const read = (content) => {
    const path = newPath();
    writeFileSync(path, content);
    return requireBackup(path);
  };
  for (const [content, cause] of [
    ['', 'is empty'],
    [lines.slice(0, -1).join(''), 'is cut off'],
    [text.slice(0, text.indexOf('Harbour')), 'damaged or cut off at line'],
    [text.replace('Harbour', 'Harbor'), 'checksum'],
    [lines.toSpliced(3, 1).join(''), 'checksum'],
    [text.slice(0, 30), 'cut off in its first line'],
    [text + text, 'goes on after the end'],
    [text.replace('"backup":2', '"backup":3'), 'newer format'],
    [gzipSync(text), 'Unpack it'],
    ['CREATE TABLE orders (id);\n', 'does not start as'],
  ])
    await expect(read(content), String(cause)).rejects.toThrow(String(cause));
  await expect(requireBackup(folder)).rejects.toThrow('There is no file');
  expect(await read(`\ufeff${text.replaceAll('\n', '\r\n')}\r\n`)).toEqual(await read(text));
});
