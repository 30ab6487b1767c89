import { createHmac } from 'node:crypto';
import { describe, expect, onTestFinished, test } from 'vitest';
import { sha256 } from '../../src/base/crypto.ts';
import { erasureId } from '../../src/storage/erasures.ts';
import { loopbackService } from '../../testing/loopback.ts';
import { probedServer } from '../../testing/probe.ts';
import { SCHEMA } from '../fixtures/people-tables.ts';

// Export and erasure where people's data touches, where there is much of it, and where something comes too late.

let duringCheck: (() => Promise<unknown>) | undefined;
const API_URL = await loopbackService(async () => {
  await duringCheck?.();
  return { body: {} };
});
const server = await probedServer({
  entry: 'packages/kit/test/fixtures/people.ts',
  schema: SCHEMA,
  objects: { ROOMS: 'Room' },
  buckets: ['FILES'],
  vars: { API_URL },
});

const TOKEN = `mcpo_${'a'.repeat(64)}`;
await server.sql('INSERT INTO core_operator_tokens VALUES (?, 9e15)', sha256(TOKEN));
const operate = (verb, name) =>
  fetch(`${server.origin}/.operator/${verb}`, {
    method: 'POST',
    body: name,
    headers: { Authorization: `Bearer ${TOKEN}` },
  });
const erase = async (name) => (await operate('erase', name)).status;
const exportOf = async (name) => (await operate('export', name)).json();
const isOpen = async (name) => (await server.sql('SELECT 1 FROM core_erasures WHERE user = ?', name)).length > 0;
const notesOf = async (name) => (await server.sql('SELECT count(*) AS n FROM notes WHERE owner = ?', name))[0].n;
const counting = (count) => `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${count})`;
const newId = (kind) => `'${kind}_' || lower(hex(randomblob(16)))`;

async function warningsAfterCron() {
  await server.cron();
  const { warnings = [], problems = [] } = await (await fetch(`${server.origin}/health`)).json();
  return [...problems, ...warnings].join('\n');
}

/** The storage calls that `work` leads to, and the most that one step made. */
async function measured(work) {
  const from = server.calls.length;
  const result = await work();
  await server.idle();
  const calls = server.calls.slice(from);
  const starts = calls.flatMap(({ method }, at) => (method === 'takeStep' ? at : []));
  const mostInAStep = Math.max(...starts.map((start, at) => (starts[at + 1] ?? calls.length) - start - 1));
  const rowsRead = calls.reduce((sum, { rowsRead = 0 }) => sum + rowsRead, 0);
  return { result, calls, steps: starts.length, mostInAStep, rowsRead };
}

test('hooks and kinds of objects are on record from the first request, before any cron', async () => {
  await fetch(`${server.origin}/health`);
  expect(await server.sql('SELECT name FROM core_erasure_parts')).toEqual([
    { name: 'hook:rooms' },
    { name: 'objects:room' },
    { name: 'onDelete:photo' },
  ]);
});

describe("other people's rows", () => {
  test('stay when the row that they refer to is erased, and are not exported with it', async () => {
    await server.sql("INSERT INTO listings VALUES ('lamp', 'seller')");
    await server.sql(
      "INSERT INTO orders VALUES ('theirs', 'buyer', 'lamp', 'lamp'), ('own', 'seller', 'lamp', 'lamp')",
    );
    await server.sql("INSERT INTO order_lines VALUES ('theirs', 'A lamp'), ('own', 'A trial')");
    await server.sql("INSERT INTO notes (owner) VALUES ('seller'), ('Seller')");
    await server.sql("INSERT INTO words VALUES ('seller', 'lamp'), ('buyer', 'lamp')");
    expect((await exportOf('seller')).tables).toMatchObject({
      orders: [{ id: 'own' }],
      order_lines: [{ text: 'A trial' }],
      notes: [{ owner: 'seller' }],
      words: [{ owner: 'seller' }],
    });

    expect(await erase('seller')).toBe(204);
    expect(await server.sql('SELECT * FROM orders JOIN order_lines ON order_id = id')).toEqual([
      { id: 'theirs', buyer: 'buyer', restricted: null, cascading: null, order_id: 'theirs', text: 'A lamp' },
    ]);
    const others =
      "SELECT seller FROM listings UNION ALL SELECT owner FROM notes UNION ALL SELECT owner FROM words('lamp')";
    expect((await server.sql(others)).map(({ seller }) => seller)).toEqual(['Seller', 'buyer']);
  });

  test('that cannot let go of it keep the erasure open, and /health names their key', async () => {
    await server.sql("INSERT INTO listings VALUES ('offer', 'employee')");
    await server.sql("INSERT INTO contracts VALUES ('contract', 'offer')");
    expect((await exportOf('employee')).tables.contracts).toBeUndefined();
    expect(await erase('employee')).toBe(503);
    expect(await warningsAfterCron()).toContain('contracts.listing');
    expect(await server.sql('DELETE FROM contracts RETURNING id')).toEqual([{ id: 'contract' }]);
    expect(await warningsAfterCron()).not.toContain('contracts.listing');
    expect(await isOpen('employee')).toBe(false);
  });

  test('in a thread stay, while a tree that hangs on a handle goes whole', async () => {
    await server.sql(
      "INSERT INTO comments VALUES (1, 'poster', NULL), (2, 'other', 1), (3, 'poster', 2), (4, 'poster', 3)",
    );
    await server.sql("INSERT INTO handles VALUES ('drive', 'drive', 'poster', 0, 9e15, 0, NULL)");
    await server.sql("INSERT INTO folders VALUES (1, 'drive', NULL), (2, NULL, 1), (3, NULL, 2), (4, NULL, NULL)");
    await server.sql("INSERT INTO comment_words (comment_words) VALUES ('rebuild')");
    expect(await erase('poster')).toBe(204);
    expect(await server.sql('SELECT * FROM comments')).toEqual([{ id: 2, author: 'other', reply_to: null }]);
    expect(await server.sql("SELECT rowid AS id FROM comment_words('poster OR other')")).toEqual([{ id: 2 }]);
    expect(await server.sql('SELECT id FROM folders')).toEqual([{ id: 4 }]);
  });

  test('in the audit stop quoting a shared handle, even one that was cleaned up before the erasure', async () => {
    await server.sql(`INSERT INTO handles VALUES ('old', 'room', 'host', 0, ${Date.now() - 2 * 86_400_000}, 1, NULL)`);
    const insert =
      "INSERT INTO audit (id, at, user, tool, subject, question, outcome) VALUES (?, ?, 'guest', 't', ?, 'Delete?', 'done')";
    for (const subject of ['mine old', 'older']) await server.sql(insert, subject, Date.now(), subject);
    await server.cron();
    expect(await server.sql("SELECT 1 FROM handles WHERE id = 'old'")).toEqual([]);
    await erase('host');
    expect(await server.sql("SELECT subject, question FROM audit WHERE user = 'guest' ORDER BY id")).toEqual([
      { subject: 'mine old', question: null },
      { subject: 'older', question: 'Delete?' },
    ]);
    expect(await server.sql('SELECT * FROM core_past_handles')).toEqual([]);
  });
});

describe('an export', () => {
  test("is exact and readable, and holds an object's tables and values", async () => {
    const user = await server.user();
    const insert = `INSERT INTO notes VALUES (9007199254740993, ?1, '{"id": 9007199254740993}', 1767225600001),
      (9007199254740992, 'neighbour', '', 0), (-9007199254740993, ?1, '[no JSON', 1767225600), (7, ?1, 9e999, NULL)`;
    await server.sql(insert, user.name);
    await server.sql(
      "INSERT INTO note_parts VALUES (7, x'ff00'), (7, 'a' || char(0) || 'b'), (7, 0.1), (7, '1'), (7, 1)",
    );
    const id = (await user.tool('open_room')).text;
    for (const name of ['fill_room', 'keep_in_room']) await user.call(name, { id });

    const text = await (await operate('export', user.name)).text();
    const { tables, objects } = JSON.parse(text);
    expect(tables.notes).toMatchObject([
      { id: '-9007199254740993', text: '[no JSON', madeAt: 1767225600 },
      { id: 7, text: '9.0e+999' },
      { id: '9007199254740993', madeAt: '2026-01-01T00:00:00.001Z' },
    ]);
    expect(text).toContain('"text":{"id": 9007199254740993}');
    expect(tables.note_parts.map(({ part }) => part)).toEqual([
      0.1,
      1,
      '1',
      'a\0b',
      'data:application/octet-stream;base64,/wA=',
    ]);
    const {
      Marks,
      'storage.kv': { settings, ...long },
    } = objects[id];
    expect([Marks, settings]).toEqual([
      [{ id: '9007199254740993', Text: 'mark' }],
      {
        theme: 'dark',
        seen: [`${2n ** 60n}`],
        again: [`${2n ** 60n}`],
        last: 'RangeError: too far',
        loop: [
          ['up', '[Circular]'],
          ['same', '[Circular]'],
        ],
      },
    ]);
    expect(Object.entries(long).map(([key, value]) => value === key.repeat(600_000))).toEqual([true, true, true]);

    await erase(user.name);
    expect(
      await server.sql('DELETE FROM notes WHERE id > 1e15 OR id IN (7, -9007199254740993) RETURNING owner'),
    ).toEqual([{ owner: 'neighbour' }]);
  });

  test('reads each row a few times, as does an erasure, whatever the order of the index', async () => {
    const count = 6500;
    await server.sql(`${counting(count)} INSERT INTO notes SELECT 1e6 + i, 'prolific', 'Note ' || i, i % 97 FROM n`);
    await server.sql("INSERT INTO note_parts SELECT 1000001, id FROM notes WHERE owner = 'prolific'");
    const exported = await measured(() => exportOf('prolific'));
    const { notes, note_parts } = exported.result.tables;
    expect([new Set(notes.map(({ id }) => id)).size, notes.length, note_parts.length]).toEqual([count, count, count]);

    const erased = await measured(() => erase('prolific'));
    expect([erased.result, await notesOf('prolific')]).toEqual([204, 0]);
    expect(exported.rowsRead / (2 * count)).toBeLessThan(8);
    expect(erased.rowsRead / (2 * count)).toBeLessThan(17);
    expect(Math.max(exported.mostInAStep, erased.mostInAStep)).toBeLessThan(50);
  });

  test('takes large rows in small pages, and loses none when a row is deleted or an answer is lost meanwhile', async () => {
    const large = 11;
    await server.sql(
      `${counting(8 + large)} INSERT INTO notes SELECT 2e6 + i, 'heavy', iif(i > 8, hex(zeroblob(500000)), 'x'), i FROM n`,
    );
    let [pages, steps] = [0, 0];
    // The last row's id goes to somebody else.
    const change = async () => {
      await server.sql('DELETE FROM notes WHERE id = 2000001');
      await server.sql(`UPDATE notes SET owner = 'next', text = '' WHERE id = ${2e6 + 8 + large}`);
    };
    server.failWhen(async ({ method, sql }) => {
      if (sql?.[0]?.includes('AS c0') && sql[0].includes('JOIN "notes"') && ++pages === 2) await change();
      return method === 'takeStep' && ++steps === 2 && 'after';
    });
    const { notes } = (await exportOf('heavy')).tables;
    expect(notes.map(({ id }) => id - 2e6)).toEqual(Array.from({ length: 7 + large }, (_, at) => at + 1));
    expect(pages).toBeGreaterThanOrEqual(large);
    expect(steps).toBe(3);

    // A download that cannot go on must not pass for a whole one.
    steps = 0;
    server.failWhen(({ method }) => method === 'takeStep' && ++steps > 1 && 'before');
    const cut = await operate('export', 'heavy');
    expect(cut.status).toBe(200);
    await expect(cut.json()).rejects.toThrow();
    await server.sql("DELETE FROM notes WHERE owner = 'heavy'");
  });
});

describe('an erasure', () => {
  test('keeps its progress, and so finishes though no cron gets more than 50 calls', async () => {
    const [host, busy] = [await server.user(), await server.user()];
    const [shared, tasks] = [9, 40];
    const rooms = await server.sql(
      `${counting(shared)} INSERT INTO handles SELECT ${newId('room')}, 'room', ?, 0, 9e15, 0, NULL FROM n RETURNING id`,
      host.name,
    );
    for (const { id } of rooms) await host.call('fill_room', { id, member: busy.name });
    await server.sql(
      `${counting(tasks)} INSERT INTO handles SELECT ${newId('task')}, 'core:task', ?, 0, 9e15, 1, NULL FROM n`,
      busy.name,
    );
    // As release 0.2.0 leaves one that has been cut off.
    await server.sql('INSERT INTO core_erasures VALUES (?, ?, ?)', erasureId(busy.name), busy.name, Date.now());

    const from = server.calls.length;
    let crons = 0;
    while ((await isOpen(busy.name)) && ++crons < tasks / 5) {
      let calls = 0;
      server.failWhen(() => ++calls > 50 && 'before');
      await server.cron();
    }
    server.failWhen();
    expect([await isOpen(busy.name), crons > 2]).toEqual([false, true]);
    const erased = server.calls.slice(from).filter(({ method, fault }) => method === 'erase' && !fault);
    expect(new Set(erased.map(({ object }) => object)).size).toBe(tasks);
    for (const { id } of rooms) expect(await server.objectSql('Room', id, 'SELECT * FROM core_members')).toEqual([]);
  });

  test('stays open while a table is not declared, and an export is refused', async () => {
    await server.sql('CREATE TABLE diaries (owner TEXT)');
    await server.sql("INSERT INTO notes (owner) VALUES ('diarist')");
    const refused = await operate('export', 'diarist');
    expect([refused.status, await refused.text()]).toEqual([503, expect.stringContaining('lists diaries')]);
    expect([await erase('diarist'), await notesOf('diarist')]).toEqual([503, 0]);
    expect(await warningsAfterCron()).toMatch(/finish erasures.*lists diaries/);
    await server.sql('DROP TABLE diaries');
    await server.cron();
    expect(await isOpen('diarist')).toBe(false);
  });

  test('stays open while a feature with objects or a hook is not deployed', async () => {
    const user = await server.user();
    const id = (await user.tool('open_room')).text;
    await user.call('fill_room', { id });
    await server.redeploy({ WITHOUT_ROOMS: 'true' });
    expect([(await operate('export', user.name)).status, await erase(user.name)]).toEqual([503, 503]);
    expect(await warningsAfterCron()).toContain('npm run user -- forget hook:rooms objects:room');
    await server.redeploy();
    await server.cron();
    expect(await isOpen(user.name)).toBe(false);
    expect(await server.objectSql('Room', id, "SELECT name FROM sqlite_master WHERE name = 'Marks'")).toEqual([]);
  });
});

describe('after an erasure', () => {
  function deliver(user, more = {}) {
    const body = JSON.stringify({ id: crypto.randomUUID(), user, ...more });
    const headers = { 'X-Signature': createHmac('sha256', 'shh').update(body).digest('hex') };
    return fetch(`${server.origin}/credit`, { method: 'POST', body, headers }).then(({ status }) => status);
  }

  test('no webhook or schedule brings data back, however late, and the schedule goes on for others', async () => {
    await erase('gone');
    await server.sql('UPDATE core_erasures SET erased_at = 1 WHERE id = ?', erasureId('gone'));
    await server.sql("INSERT INTO subscribers VALUES ('gone'), ('staying')");
    expect(await warningsAfterCron()).not.toContain('credit subscribers');
    await server.sql('DELETE FROM subscribers');
    expect([await deliver('gone'), await notesOf('gone'), await notesOf('staying')]).toEqual([400, 0, 1]);
  });

  test.for([
    ['INSERT INTO notes (owner) VALUES (?)', (name) => name],
    ["INSERT INTO notes (owner) SELECT value ->> 'to' FROM json_each(?)", (to) => JSON.stringify([{ to }])],
    ['UPDATE notes SET owner = ? WHERE id = (SELECT max(id) FROM notes)', (name) => name],
    ['INSERT INTO comments (author) VALUES (?)', (name) => name],
  ])('a webhook with no user cannot give the person a row by %s', async ([statement, spell]) => {
    await erase('departed');
    expect(await deliver(undefined, { statement, value: spell('departed') })).toBe(400);
    expect(await deliver(undefined, { statement, value: spell('present') })).toBe(204);
    expect(await notesOf('departed')).toBe(0);
  });

  test("a webhook with no user may still store a text that equals the person's name", async () => {
    await erase('departed');
    const statement = "INSERT INTO notes (owner, text) VALUES ('present', ?)";
    expect(await deliver(undefined, { statement, value: 'departed' })).toBe(204);
  });

  test.for([
    ['signs in to a page', (user) => user.visit('/account')],
    ['makes a change', (user) => user.call('note')],
    ['is given a key', undefined],
  ])('a webhook works again once the person %s', async ([name, comeBack]) => {
    await erase(name);
    expect(await deliver(name)).toBe(400);
    const user = await server.user({ name });
    if (comeBack) {
      await comeBack(user);
      await server.sql('DELETE FROM access_keys WHERE user = ?', name);
    }
    expect(await deliver(name)).toBe(204);
  });

  test('a connect form that was under way stores no credential', async () => {
    const user = await server.user();
    duringCheck = () => erase(user.name);
    const { status } = await user.visit('/account/connections/api', { api_key: 'secret' });
    expect([status, await server.sql('SELECT * FROM core_connections')]).toEqual([400, []]);
  });
});

test("a hook's query gets other people's rows only if it names the person, or says acrossUsers", async () => {
  await server.redeploy({ WITH_PINS: 'true' });
  onTestFinished(async () => {
    await server.redeploy();
    await server.sql("DELETE FROM core_erasure_parts WHERE name = 'hook:pins'");
  });
  const [ada, bob] = [await server.user(), await server.user()];
  const [hers, his] = [(await ada.tool('open_room')).text, (await bob.tool('open_room')).text];
  await server.sql("INSERT INTO core_members VALUES (?, ?, 'editor')", his, ada.name);
  for (const pin of [
    [hers, bob.name, 'his in hers'],
    [his, ada.name, 'hers in his'],
    [his, bob.name, 'his in his'],
  ])
    await server.sql('INSERT INTO pins VALUES (?, ?, ?)', ...pin);

  const seen = {
    unfiltered: ['his in hers'],
    byBinding: ['his in hers'],
    named: ['hers in his'],
    across: ['hers in his', 'his in hers', 'his in his'],
  };
  expect(JSON.stringify(await exportOf(ada.name))).toContain(JSON.stringify(seen));
  expect(await erase(ada.name)).toBe(204);
  expect(await (await (await server.miniflare.getR2Bucket('FILES')).get('pins')).json()).toEqual(seen);
});

describe("a handle's onDelete", () => {
  const addPhoto = async (user) => (await user.tool('add_photo')).text;
  async function stored(ids) {
    const bucket = await server.miniflare.getR2Bucket('FILES');
    return Promise.all(ids.map(async (id) => (await bucket.head(id)) !== null));
  }

  test('runs before the cron deletes the handle, which stays for as long as that fails', async () => {
    const user = await server.user();
    const [ended, live] = [await addPhoto(user), await addPhoto(user)];
    await server.sql('UPDATE handles SET expires_at = 1 WHERE id = ?', ended);
    const bucket = await server.miniflare.getR2Bucket('FILES');
    await bucket.put('out of order', '');
    expect(await warningsAfterCron()).toContain('"onDelete" of the handle kind photo failed');
    await bucket.delete('out of order');
    await server.cron();
    expect(await stored([ended, live])).toEqual([false, true]);
    expect(await server.sql('SELECT id FROM handles WHERE owner = ?', user.name)).toEqual([{ id: live }]);
  });

  test('waits under READ_ONLY, since a server that has taken over may share the bucket', async () => {
    const id = await addPhoto(await server.user());
    await server.sql('UPDATE handles SET expires_at = 1 WHERE id = ?', id);
    await server.redeploy({ READ_ONLY: 'true' });
    await server.cron();
    const whileReadOnly = await stored([id]);
    await server.redeploy();
    await server.cron();
    expect([whileReadOnly, await stored([id])]).toEqual([[true], [false]]);
  });

  test('is waited for while its feature is not deployed, by the cron and by an erasure', async () => {
    const user = await server.user();
    const id = await addPhoto(user);
    await server.sql('UPDATE handles SET expires_at = 1 WHERE id = ?', id);
    await server.redeploy({ WITHOUT_ROOMS: 'true' });
    expect(await warningsAfterCron()).toContain('npm run user -- forget onDelete:photo');
    expect(await (await operate('export', user.name)).text()).toContain('onDelete:photo');
    await server.redeploy();
    expect(await warningsAfterCron()).not.toContain('onDelete');
    expect(await stored([id])).toEqual([false]);
  });

  test("runs in its owner's erasure, also for a handle that has ended", async () => {
    const [ada, bob] = [await server.user(), await server.user()];
    const ids = [await addPhoto(ada), await addPhoto(ada), await addPhoto(bob)];
    await server.sql('UPDATE handles SET expires_at = 1 WHERE id = ?', ids[0]);
    expect(await erase(ada.name)).toBe(204);
    expect(await stored(ids)).toEqual([false, false, true]);
  });
});

test("env.DB refuses by name to read a table that the call's object has, and reads D1's others", async () => {
  const user = await server.user();
  const id = (await user.tool('open_room')).text;
  await user.call('note');
  const read = async (query) => (await user.tool('read_beside_room', { id, query })).text;
  expect(await read('SELECT count(*) FROM "listings"')).toContain('Give the query to call.rows');
  expect(await read('SELECT * FROM marks')).toContain('Give the query to call.rows');
  expect(await read('SELECT text AS marks FROM notes')).toBe('[["credit"]]');
});

test('a bucket in a test refuses to delete no keys or over 1,000, as R2 does', async () => {
  const deleting = async (count) => (await fetch(`${server.origin}/files/${count}`, { method: 'POST' })).text();
  const refused = expect.stringContaining('between 1 and 1000');
  expect(await Promise.all([0, 1, 1000, 1001].map(deleting))).toEqual([refused, 'Deleted.', 'Deleted.', refused]);
});
