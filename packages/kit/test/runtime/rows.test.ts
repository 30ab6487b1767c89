import { createHmac } from 'node:crypto';
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { testServer } from '../../testing/server.ts';

const TABLES = {
  ...{ notes: { owner: 'owner' }, note_words: { parent: 'rowid' }, note_lengths: { owner: 'owner' } },
  ...{ tags: { parent: 'note' }, totals: { owner: 'owner' }, cards: { parent: 'board' }, memos: { owner: 'owner' } },
  ...{
    slugs: { owner: 'owner' },
    names: { owner: 'owner' },
    quoting: { owner: 'owner' },
    notices: 'everyone',
    payments: 'everyone',
  },
};
let duringEffect = () => {};
const server = await testServer({
  entry: 'packages/kit/test/fixtures/rows.ts',
  vars: { TABLES: JSON.stringify(TABLES), JOB_USER: 'ada' },
  outbound: async () => (await duringEffect()) ?? Response.json({}),
  schema: `
    CREATE TABLE notes (id INTEGER PRIMARY KEY, owner TEXT, text TEXT, quotes INTEGER REFERENCES notes ON DELETE SET NULL);
    CREATE INDEX notes_by_owner ON notes (owner);
    CREATE VIRTUAL TABLE note_words USING fts5 (text, content = 'notes', content_rowid = 'id');
    CREATE TRIGGER note_added AFTER INSERT ON notes BEGIN INSERT INTO note_words (rowid, text) VALUES (new.id, new.text); END;
    CREATE TRIGGER note_removed AFTER DELETE ON notes BEGIN
      INSERT INTO note_words (note_words, rowid, text) VALUES ('delete', old.id, old.text);
      UPDATE notes SET text = text WHERE id = old.quotes AND owner = old.owner;
    END;
    CREATE VIEW note_lengths AS SELECT owner, length(text) AS length FROM notes;
    CREATE TABLE tags (note INTEGER REFERENCES notes ON DELETE CASCADE, tag TEXT);
    CREATE TABLE cards (board TEXT REFERENCES handles ON DELETE CASCADE, text TEXT);
    CREATE VIRTUAL TABLE memos USING fts5 (owner UNINDEXED, text);
    CREATE TABLE slugs (slug TEXT COLLATE NOCASE UNIQUE ON CONFLICT REPLACE DEFAULT 'home', owner TEXT);
    CREATE TABLE names (name TEXT, owner TEXT);
    CREATE UNIQUE INDEX names_by_name ON names (lower(name));
    CREATE TABLE totals (owner TEXT PRIMARY KEY, total INTEGER);
    CREATE TABLE payments (payee TEXT, amount INTEGER);
    CREATE TRIGGER paid AFTER INSERT ON payments BEGIN UPDATE totals SET total = total + new.amount WHERE owner = new.payee; END;
    CREATE TABLE notices (text TEXT);
    CREATE TABLE forgotten (owner TEXT, secret TEXT);
    CREATE VIEW quoting (owner, quote, among) AS
      SELECT a.owner, b.text, (SELECT count(*) FROM note_lengths) FROM notes a LEFT JOIN notes b ON b.id = a.quotes;
    CREATE VIEW all_notes AS SELECT * FROM notes;
    CREATE TABLE lost (id);
    CREATE VIEW broken AS SELECT * FROM lost;
    DROP TABLE lost;`,
});
const [ada, bob] = [await server.user({ name: 'ada' }), await server.user({ name: 'bob' })];

beforeEach(async () => {
  duringEffect = () => {};
  const db = await server.miniflare.getD1Database('DB');
  const emptied = ['notes', 'notices', 'totals', 'slugs', 'memos', 'handles'].map((table) => `DELETE FROM ${table}`);
  const filled = [
    "INSERT INTO notes VALUES (1, 'ada', 'red apple', NULL), (2, 'bob', 'red plum', 1)",
    "INSERT INTO totals VALUES ('ada', 100), ('bob', 100)",
    "INSERT INTO slugs VALUES ('Home', 'bob')",
    "INSERT INTO memos VALUES ('ada', 'call me'), ('bob', 'call him')",
  ];
  await db.batch([...emptied, ...filled].map((text) => db.prepare(text)));
});

/** The values of the rows, or else the error's text. */
async function read(query, user = ada, more = {}) {
  const { text, code } = await user.tool('read', { query, ...more });
  return code ? text : JSON.parse(text).flatMap(Object.values);
}
const change = (statements, more = {}, user = ada, tool = 'change') =>
  user.tool(tool, { statements: [statements].flat(), ...more });
const stored = async (query) => (await server.sql(query)).flatMap(Object.values);
const notes = () => stored('SELECT text FROM notes ORDER BY id');
/** A task that is quick answers in the call itself. */
function finished({ text }) {
  const [task_id] = /task_\w{32}/.exec(text) ?? [];
  const outcome = async () => (await ada.tool('get_task', { task_id })).text.replace(/.*working.*/s, '');
  return task_id ? vi.waitUntil(outcome, { timeout: 20_000 }) : text;
}
function hook(event) {
  const body = typeof event === 'string' ? event : JSON.stringify({ id: crypto.randomUUID(), ...event });
  const headers = { 'x-signature': createHmac('sha256', 'shh').update(body).digest('hex') };
  return fetch(`${server.origin}/hook`, { method: 'POST', body, headers });
}

describe('a read', () => {
  test.for([
    ['SELECT text FROM notes WHERE id = 2', []],
    ['SELECT main.notes.text FROM main.notes;', ['red apple']],
    ['SELECT * FROM notes INDEXED BY notes_by_owner ORDER BY rowid', [1, 'ada', 'red apple', null]],
    ['SELECT length FROM note_lengths', [9]],
    ["SELECT snippet(note_words, 0, '[', ']', '', 5) FROM note_words('red') ORDER BY rank", ['[red] apple']],
    [
      "SELECT notes.id FROM note_words w JOIN notes ON id = w.rowid WHERE w.text MATCH 'red' ORDER BY bm25(note_words)",
      [1],
    ],
    ["SELECT ('bob', 100) IN totals, ('ada', 100) IN main.totals", [0, 1]],
    ['SELECT (WITH notes AS (SELECT 7 AS id) SELECT id FROM notes), (SELECT count(*) FROM notes)', [7, 1]],
    ["SELECT 'audit' AS forgotten, 1 AS receipts", ['audit', 1]],
    ['across SELECT text FROM notes', ['red apple', 'red plum']],
  ])('of %s gives %j', async ([query, values]) => {
    expect(await read(query)).toEqual(values);
  });

  test('by an anonymous caller finds only what belongs to everyone', async () => {
    await server.sql("INSERT INTO notes VALUES (3, NULL, 'nobody', NULL), (4, '', 'empty', NULL)");
    await server.sql("INSERT INTO notices VALUES ('open')");
    expect(await read('SELECT text FROM notes UNION ALL SELECT text FROM notices', server.anonymous())).toEqual([
      'open',
    ]);
  });

  test.for([
    ['SELECT * FROM forgotten', 'table forgotten, which no feature lists'],
    ['across SELECT * FROM notes, "Forgotten"', 'table forgotten, which no feature lists'],
    ['SELECT * FROM all_notes', 'view all_notes, which no feature lists'],
    ['SELECT * FROM main.audit', "audit, which is the kit's own"],
    ['SELECT * FROM memos_content', "every user's data"],
    ['WITH notes AS (SELECT * FROM main.notes) SELECT * FROM notes', 'hides notes'],
    ['SELECT n.rowid FROM totals LEFT JOIN notes n USING (owner)', 'a join that cannot be filtered'],
    ['DELETE FROM notes RETURNING *', 'no SELECT'],
    ['SELECT 1; SELECT 2', 'one SELECT'],
    ['SELECT 1) UNION SELECT text FROM (notes', 'parenthesis'],
  ])('of %s is refused by name', async ([query, words]) => {
    expect(await read(query)).toContain(words);
  });

  test('is refused if its table was made after the isolate started, and is not declared', async () => {
    await server.sql('CREATE TABLE newcomers (name)');
    onTestFinished(() => server.sql('DROP TABLE newcomers'));
    expect((await change("INSERT INTO newcomers VALUES ('ada')")).text).toContain('no feature lists');
    expect(await read('SELECT * FROM newcomers')).toContain('no feature lists');
  });

  test('is refused if acrossUsers is inside it', async () => {
    expect((await ada.tool('nest')).text).toContain('acrossUsers inside another statement');
  });

  test('may still bind as many values as D1 takes', async () => {
    const ids = Array.from({ length: 100 }, (_, id) => id);
    expect((await ada.tool('among', { ids })).text).toBe('[{"text":"red apple"}]');
  });
});

describe('a change', () => {
  test.for([
    "UPDATE notes SET text = 'mine' WHERE id = 2",
    'DELETE FROM notes',
    "UPDATE notes SET owner = 'ada' WHERE id = 2",
    "UPDATE notes SET owner = 'ada', owner = 'ada' WHERE id = 2",
    "UPDATE notes SET owner = 'bob' WHERE id = 1",
    'DELETE FROM notes ORDER BY id DESC LIMIT 1',
    "INSERT INTO tags VALUES (2, 'mine')",
    "INSERT INTO tags VALUES (NULL, 'mine')",
    "REPLACE INTO notes VALUES (2, 'ada', 'mine', NULL)",
    "INSERT INTO slugs (owner) VALUES ('ada')",
    "SELECT 1; UPDATE notes SET text = 'mine' WHERE id = 2",
    "INSERT INTO payments VALUES ('bob', -50)",
    "DELETE FROM memos WHERE memos MATCH 'call'",
    "INSERT INTO note_words (note_words) VALUES ('delete-all')",
  ])('is rolled back whole by %s', async (statement) => {
    expect((await change(["INSERT INTO notices VALUES ('first')", statement])).code).toBe('not_found');
    expect(await notes()).toEqual(['red apple', 'red plum']);
    expect(
      await stored(
        "SELECT * FROM notices UNION ALL SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'core*'",
      ),
    ).toEqual([]);
  });

  test("may replace the caller's rows and have triggers change them, and leaves no trigger of its own", async () => {
    const { text } = await change(
      [
        "REPLACE INTO notes VALUES (3, 'ada', 'one', NULL)",
        "REPLACE INTO notes VALUES (3, 'ada', 'two', NULL)",
        "INSERT INTO payments VALUES ('ada', 5)",
        "DELETE FROM memos WHERE memos MATCH 'me'",
      ],
      { result: 'SELECT json_quote(group_concat(text) || (SELECT sum(total) FROM totals)) FROM notes' },
    );
    expect(text).toBe('red apple,two105');
    expect(
      await stored(
        "SELECT text FROM memos UNION ALL SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'core*'",
      ),
    ).toEqual(['call him']);
  });

  test("lets a foreign key act on another user's row", async () => {
    expect((await change('DELETE FROM notes WHERE id = 1')).text).toBe('Done.');
    expect(await stored('SELECT id, quotes FROM notes')).toEqual([2, null]);
  });

  test('reaches other users only in the statements and guards that say acrossUsers', async () => {
    const transfer = [
      "UPDATE totals SET total = 90 WHERE owner = 'ada'",
      "UPDATE totals SET total = 110 WHERE owner = 'bob'",
    ];
    const guard = 'EXISTS (SELECT 1 FROM notes WHERE id = 2)';
    expect((await change(transfer)).code).toBe('not_found');
    expect((await change([], { guard: `across ${guard}` })).code).toBe('conflict');
    expect(await stored('SELECT total FROM totals')).toEqual([100, 100]);
    const result = 'across SELECT json_quote(group_concat(total)) FROM totals';
    expect((await change([transfer[0], `across ${transfer[1]}`], { guard, result })).text).toBe('90,110');
  });

  test("is asked about again when another user's row has changed, only if load read across users", async () => {
    const answer = async (load) => {
      const confirmed = await ada.ask('change_if_confirmed', { load });
      await server.sql("UPDATE notes SET text = text || '!' WHERE id = 2");
      return (await ada.send('tools/call', confirmed)).result.resultType;
    };
    expect(await answer('SELECT text FROM notes')).toBe('complete');
    expect(await answer('across SELECT text FROM notes')).toBe('input_required');
    expect((await change([], { load: 'across SELECT text FROM notes' })).text).toBe('Done.');
  });

  test.for([
    ["UPDATE handles SET owner = 'ada'", 'writes to handles'],
    ['across DELETE FROM core_members', "the kit's own"],
    ["INSERT INTO forgotten VALUES ('ada', '')", 'no feature lists'],
    ['DELETE FROM note_lengths', 'the view note_lengths'],
    ["REPLACE INTO memos (rowid, owner) VALUES (2, 'ada')", 'REPLACE on memos'],
    ["UPDATE memos SET owner = 'ada'", 'sets the owner'],
    ["REPLACE INTO names VALUES ('Bob', 'ada')", 'Use ON CONFLICT'],
    ["UPDATE notes SET (owner, text) = ('ada', '')", 'a list of columns'],
    ['DROP TABLE notes', 'in a migration'],
  ])('with %s is refused by name', async ([statement, words]) => {
    expect((await change(statement)).text).toContain(words);
  });

  test('is checked in a task, and in a webhook that names a user', async () => {
    const statements = ["UPDATE notes SET text = 'changed' WHERE id = 2"];
    expect(await finished(await change(statements, {}, ada, 'change_in_task'))).toContain('not_found');
    expect((await hook({ statements, user: 'ada' })).status).toBe(404);
    expect(await notes()).toEqual(['red apple', 'red plum']);
    await hook({ user: 'ada' });
    await hook({ statements });
    expect(await notes()).toEqual(['red apple', 'changed']);
    expect(await stored('SELECT * FROM notices')).toEqual(['hook: red apple', 'hook: red apple,red plum']);
  });
});

describe('the rows of a shared handle', () => {
  let board;
  let card;
  beforeEach(async () => {
    board = (await ada.tool('open_board')).text;
    card = `INSERT INTO cards VALUES ('${board}', 'card')`;
    await server.sql("INSERT INTO core_members VALUES (?, 'bob', 'editor')", board);
  });
  const removeBob = async () => void (await server.sql('DELETE FROM core_members'));

  test('are read by its members, and changed by them only in a call that names it', async () => {
    expect((await change(card, {}, bob)).code).toBe('not_found');
    expect((await change(card, { board }, bob)).text).toBe('Done.');
    expect((await change(card)).text).toBe('Done.');
    expect(await read('SELECT text FROM cards', bob)).toEqual(['card', 'card']);
    await removeBob();
    expect(await read('SELECT text FROM cards', bob)).toEqual([]);
  });

  test('are only read by a viewer whose call also names a handle with a stronger role', async () => {
    await change(card);
    await server.sql("UPDATE core_members SET role = 'viewer'");
    const own = (await bob.tool('open_board')).text;
    const named = { source: board, board: own };
    expect((await change("UPDATE cards SET text = 'changed'", named, bob)).code).toBe('not_found');
    expect((await change(`INSERT INTO cards SELECT '${own}', text FROM cards`, named, bob)).text).toBe('Done.');
    expect(await stored('SELECT text FROM cards')).toEqual(['card', 'card']);
  });

  test('are changed by a member with the only role of its kind, beside a handle of their own', async () => {
    const [from, into] = ['a', 'b'].map((digit) => `pad_${digit.repeat(32)}`);
    const open = "INSERT INTO handles (id, kind, owner, created_at, expires_at) VALUES (?, 'pad', ?, 0, 9e12)";
    await server.sql(open, from, 'bob');
    await server.sql(open, into, 'ada');
    await server.sql("INSERT INTO core_members VALUES (?, 'bob', 'editor')", into);
    const insert = `INSERT INTO cards VALUES ('${into}', 'card')`;
    expect((await change(insert, { from, into }, bob, 'merge_pads')).text).toBe('Done.');
  });

  test('take the change of a resent effect, if its load had found the handle beside another', async () => {
    const named = { found: board, board: (await bob.tool('open_board')).text, idempotency_key: 'found' };
    const call = () => change(card, named, bob, 'change_with_found_board');
    duringEffect = () => new Response('', { status: 500 });
    expect((await call()).code).toBe('outcome_unknown');
    duringEffect = () => {};
    expect((await call()).text).toBe('Done.');
    expect(await stored('SELECT text FROM cards')).toEqual(['card']);
  });

  test('can be changed by the call that ends it, and are hidden after that', async () => {
    expect((await change(card, { board }, ada, 'close_board')).text).toBe('Done.');
    expect(await read('SELECT text FROM cards')).toEqual([]);
  });

  test('take what perform returns, though its caller was removed or the handle expired meanwhile', async () => {
    duringEffect = removeBob;
    expect((await change(card, { board }, bob, 'change_after_call')).text).toBe('Done.');
    duringEffect = async () => void (await server.sql('UPDATE handles SET expires_at = 1'));
    expect((await change(card, {}, ada, 'change_after_call')).text).toBe('Done.');
    expect(await stored('SELECT text FROM cards')).toEqual(['card', 'card']);
  });

  test("take a member's change when its effect is sent again", async () => {
    const call = () => change(card, { board, idempotency_key: 'again' }, bob, 'change_after_call');
    duringEffect = () => new Response('', { status: 500 });
    expect((await call()).code).toBe('outcome_unknown');
    duringEffect = () => {};
    expect((await call()).text).toBe('Done.');
    expect(await stored('SELECT text FROM cards')).toEqual(['card']);
  });
});

test("an effect whose change would touch another user's row is settled without it, and is not sent again", async () => {
  let sent = 0;
  duringEffect = () => void sent++;
  const call = () => change('DELETE FROM notes', { idempotency_key: 'once' }, ada, 'change_after_call');
  expect((await call()).text).toContain('The outside service has acted');
  await call();
  expect([sent, await notes()]).toEqual([1, ['red apple', 'red plum']]);
});

describe('env.DB', () => {
  const answer = async (place, args) => {
    const reply = await ada.tool(`in_${place}`, args);
    return ['task', 'step'].includes(place) ? finished(reply) : reply.text;
  };

  test.for(['run', 'load', 'commit', 'perform', 'task', 'step', 'hook', 'sdk'])(
    "in %s reads the caller's rows, and cannot write",
    async (place) => {
      expect(await answer(place, {})).toMatch(/red apple(?!,)/);
      expect(await answer(place, { writes: true })).toContain('no SELECT');
      expect(await stored('SELECT * FROM notices')).toEqual([]);
    },
  );

  test("in a resource and a prompt reads the caller's rows", async () => {
    expect((await bob.send('resources/read', { uri: 'notes://mine' })).result.contents[0].text).toBe('red plum');
    expect((await bob.send('prompts/get', { name: 'notes' })).result.messages[0].content.text).toBe('red plum');
  });

  test('in a schedule reads all rows, or those of job.as(user), and cannot write', async () => {
    await server.cron();
    expect(await stored('SELECT * FROM notices')).toEqual([
      'job: red apple,red plum | [{"text":"red apple"}] | red apple',
    ]);
  });

  test("in an export reads the person's rows, if the query does not name them", async () => {
    await server.sql('DROP TABLE forgotten');
    onTestFinished(() => server.sql('CREATE TABLE forgotten (owner TEXT, secret TEXT)'));
    const { features } = JSON.parse((await ada.visit('/account/export')).text);
    expect(features[0].data).toEqual(['red apple', [{ 'count(*)': 1 }]]);
  });

  test('is the plain binding in a route, and in an SDK tool that changes something', async () => {
    expect(await (await fetch(`${server.origin}/plain`)).text()).toBe('red apple,red plum');
    expect((await ada.tool('in_sdk_change', { writes: true })).text).toBe('red apple,red plum');
    expect(await stored('SELECT * FROM notices')).toEqual(['direct', 'direct']);
  });

  test('answers in the shapes that D1 does', async () => {
    const db = await server.miniflare.getD1Database('DB');
    const query =
      'SELECT text, 1, n.id, t.rowid AS id, ?2 || ?1 || ?2 AS bound FROM notes n, totals t WHERE n.owner = t.owner';
    const own = db.prepare(`${query} AND n.owner = 'ada'`).bind('a', 'b');
    const gated = async (method, option) =>
      JSON.parse((await ada.tool('bind', { query, values: ['a', 'b'], method, option })).text);
    const { results } = await own.all();
    expect(await gated('all')).toMatchObject({ success: true, results, meta: { rows_written: 0 } });
    expect(await gated('batch')).toMatchObject([{ results }, { results }]);
    expect(await gated('first')).toEqual(await own.first());
    expect(await gated('first', 'bound')).toBe('bab');
    expect(await gated('raw', { columnNames: true })).toEqual(await own.raw({ columnNames: true }));
    const { text } = await ada.tool('bind', { query: 'SELECT text FROM notes', method: 'session' });
    expect(JSON.parse(text).results).toEqual([{ text: 'red apple' }]);
    expect((await ada.tool('bind', { query: 'DELETE FROM notes', method: 'exec' })).text).toContain('DB.exec');
  });
});

test('/health names each table that nobody has declared, and fails on a declaration that does not fit', async () => {
  const health = async () => (await fetch(`${server.origin}/health`)).json();
  const { status, warnings } = await health();
  expect(status).toBe('ok');
  expect(warnings.flatMap((warning) => /No feature lists the \w+ (\w+)/.exec(warning)?.[1] ?? []).sort()).toEqual([
    'all_notes',
    'broken',
    'forgotten',
  ]);

  const recreate = (columns) => server.sql(`DROP TABLE names; CREATE TABLE names (${columns})`);
  onTestFinished(() => recreate('name, owner'));
  await recreate('name, author');
  expect(await health()).toMatchObject({ status: 'failing', problems: ['The table names has no column owner.'] });
});

describe('a value', () => {
  test('that is a list is refused by name, unless D1 gave it as a BLOB', async () => {
    await server.sql("INSERT INTO notices VALUES ('one'), ('two'), ('three')");
    expect((await ada.tool('keep_only', { ids: [1, 2] })).text).toContain('It binds a list');
    expect(await stored('SELECT * FROM notices')).toHaveLength(3);
    const query = 'SELECT * FROM notes WHERE id NOT IN (?)';
    expect((await ada.tool('bind', { query, values: [[1, 2]], method: 'all' })).text).toContain('It binds a list');
    expect((await ada.tool('copy_bytes')).text).toBe('00FF');
  });

  test('in a row is exact, or refused by name', async () => {
    await server.sql("INSERT INTO notes VALUES (9007199254740993, 'ada', 'large', NULL)");
    const where = "FROM notes WHERE text = 'large'";
    expect(await read(`SELECT * ${where}`)).toContain('The column id holds an integer beyond 2^53');
    expect((await ada.tool('bind', { query: `SELECT -id ${where}`, method: 'raw' })).text).toContain('beyond 2^53');
    expect((await ada.tool('read_json', { query: `SELECT json_array(id) ${where}` })).text).toContain('beyond 2^53');
    expect(await read(`SELECT CAST(id AS TEXT), id - 2, 1e17 ${where}`)).toEqual([
      '9007199254740993',
      2 ** 53 - 1,
      1e17,
    ]);

    const result = `SELECT json_object('id', id) ${where}`;
    expect((await change("INSERT INTO notices VALUES ('one')", { result })).text).toContain('beyond 2^53');
    expect(await stored('SELECT * FROM notices')).toEqual([]);
  });

  test.for([
    ['{"number":9007199254740993}', 'invalid_input'],
    ['{"number":"9.007199254740993e15"}', 'invalid_input'],
    ['{"numbers":"[1, -9007199254740993]"}', 'invalid_input'],
    ['{"id":9007199254740993}', '{"id":"9007199254740993"}'],
    [
      '{"numbers":[9007199254740991,0.30000000000000004,6.02e23]}',
      '{"numbers":[9007199254740991,0.30000000000000004,6.02e+23]}',
    ],
    ['{"id":"a\\\\\\" 9007199254740993"}', '{"id":"a\\\\\\" 9007199254740993"}'],
  ])('in the arguments %s gives %s', async ([args, expected]) => {
    const { headers, body } = ada.message('tools/call', { name: 'echo', arguments: 'ARGS' });
    const sent = (typeof body === 'string' ? body : JSON.stringify(body)).replace('"ARGS"', () => args);
    const { result } = await (await fetch(server.url, { method: 'POST', headers, body: sent })).json();
    expect(result.content[0].text).toContain(expected);
  });

  test('in a webhook is exact, or refused', async () => {
    expect((await hook('{"id":"large","amount":9007199254740993}')).status).toBe(400);
    for (const id of ['9007199254740992', '9007199254740993']) await hook(`{"id":${id},"unused":${id}}`);
    expect(await stored('SELECT * FROM notices')).toHaveLength(2);
  });
});

test("a view joins and counts only the caller's rows", async () => {
  expect(JSON.parse(await bob.call('read', { query: 'SELECT * FROM quoting' }))).toEqual([
    { owner: 'bob', quote: null, among: 1 },
  ]);
});

test("a result can select the changes() of a confirmed call's last statement", async () => {
  const statements = ["UPDATE notes SET text = '' WHERE id = 0"];
  expect(await ada.call('change_if_confirmed', { statements, result: "SELECT json_quote('' || changes())" })).toBe('0');
});

test('a change can rest on a join with many columns of one name', async () => {
  const load = `SELECT * FROM ${[...'abcdefg'].map((alias) => `notes AS ${alias}`)}`;
  expect(await ada.call('change', { load })).toBe('Done.');
});
