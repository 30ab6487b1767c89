import * as fc from 'fast-check';

// Random schemas, rows and statements for the gate on SQL. Many schemas share one database, each under a prefix.

export const USERS = ['ada', 'Ada', "o'bob"];
/** One is named like a user. */
export const ORGS = ['acme', 'Acme', 'ada'];
const WORDS = ['red', 'green', 'blue'];
const boardId = (n) => `board_${String(n).repeat(32)}`;

/** Handles of the kind `board`. The last has ended. */
export const BOARDS = [
  { id: boardId(1), owner: USERS[0], members: { [USERS[1]]: 'editor' } },
  { id: boardId(2), owner: USERS[1], members: { [USERS[0]]: 'viewer', [USERS[2]]: 'editor' } },
  { id: boardId(3), owner: USERS[2], members: {} },
  { id: boardId(4), owner: USERS[0], members: { [USERS[2]]: 'editor' }, hasEnded: true },
];

export const literal = (value) => (typeof value === 'string' ? `'${value.replaceAll("'", "''")}'` : String(value));

const BOARDS_SQL = BOARDS.flatMap(({ id, owner, members, hasEnded }) => [
  `INSERT INTO handles VALUES ('${id}', 'board', ${literal(owner)}, 0, 4e12, ${hasEnded ? 1 : 0}, NULL);`,
  ...Object.entries(members).map(
    ([user, role]) => `INSERT INTO core_members VALUES ('${id}', ${literal(user)}, '${role}');`,
  ),
]).join('\n');

const IDS = [1, 2, 3, 4, 5, 6];
const from = (list) => fc.constantFrom(...list);

const tablePlan = fc.record({
  kind: from(['owned', 'owned', 'child', 'child', 'shared', 'public', 'words']),
  holder: from(['owner', 'org']),
  parent: fc.nat(),
  key: from(['id INTEGER PRIMARY KEY', 'id INT PRIMARY KEY', 'WITHOUT ROWID']),
  ignoresCase: fc.boolean(),
  cascades: fc.boolean(),
  rows: fc.array(fc.record({ who: fc.nat(), n: fc.nat(3), word: from(WORDS) }), { minLength: 6, maxLength: 6 }),
});

/** Every table has the columns id, who, n and word. `who` holds the owner, the organisation, the parent's id or the handle. */
function tableFrom(plan, name, earlier) {
  const parents = earlier.filter(({ kind }) => ['owned', 'child', 'shared'].includes(kind));
  const kind = plan.kind === 'child' && parents.length === 0 ? 'owned' : plan.kind;
  const parent = kind === 'child' ? parents[plan.parent % parents.length] : undefined;
  const isOrgs = parent ? parent.isOrgs : ['owned', 'words'].includes(kind) && plan.holder === 'org';
  const values = { child: IDS, shared: BOARDS.map(({ id }) => id) }[kind] ?? (isOrgs ? ORGS : USERS);
  const who = {
    child: `INTEGER NOT NULL REFERENCES ${parent?.name} (id) ${plan.cascades ? 'ON DELETE CASCADE' : ''}`,
    shared: 'TEXT NOT NULL REFERENCES handles (id) ON DELETE CASCADE',
  }[kind];
  const hasRowid = kind === 'words' || plan.key !== 'WITHOUT ROWID';
  const columns = `${hasRowid ? plan.key : 'id INTEGER PRIMARY KEY'}, who ${who ?? `TEXT${plan.ignoresCase ? ' COLLATE NOCASE' : ''}`}, n INTEGER, word TEXT`;
  const made =
    kind === 'words'
      ? `CREATE VIRTUAL TABLE ${name} USING fts5 (id UNINDEXED, who UNINDEXED, n UNINDEXED, word);`
      : `CREATE TABLE ${name} (${columns}) ${hasRowid ? '' : plan.key}; CREATE INDEX ${name}_who ON ${name} (who);`;
  const rows = plan.rows.map(({ who, n, word }, at) => [IDS[at], values[who % values.length], n, word]);
  const rule = { public: 'everyone', child: { parent: 'who' }, shared: { parent: 'who' } }[kind] ?? {
    [plan.holder]: 'who',
  };
  const filling = `INSERT INTO ${name} VALUES ${rows.map((row) => `(${row.map(literal)})`)};`;
  return { name, kind, parent, isOrgs, values, hasRowid, rule, sql: `${made} ${filling}` };
}

/** Each schema is a list of tables, parents first. */
export const schemasOf = async (seed, count) =>
  (await fc.sample(fc.array(tablePlan, { minLength: 3, maxLength: 5 }), { seed, numRuns: count })).map(
    (plans, schema) => {
      const tables = [];
      for (const [at, plan] of plans.entries()) tables.push(tableFrom(plan, `s${schema}_t${at}`, tables));
      return tables;
    },
  );

/** The options of a `testServer` that has these schemas, and the tools of fixtures/rows.ts. */
export const serverOptions = (schemas) => ({
  entry: 'packages/kit/test/fixtures/rows.ts',
  vars: { TABLES: JSON.stringify(Object.fromEntries(schemas.flat().map(({ name, rule }) => [name, rule]))) },
  schema: [BOARDS_SQL, ...schemas.flat().map(({ sql }) => sql)].join('\n'),
});

/** The contract, in JavaScript. `data` has every table's rows by its name, and `board` is the handle that the call names. */
export function isCallers(use, caller, table, row, data) {
  const { user, org, board } = caller;
  if (table.kind === 'public') return true;
  if (table.kind === 'child') {
    const parent = data[table.parent.name].find(({ id }) => id === row.who);
    return parent !== undefined && isCallers(use, caller, table.parent, parent, data);
  }
  if (table.kind !== 'shared') return row.who === (table.isOrgs ? org : user);
  const { id, owner, members, hasEnded } = BOARDS.find((each) => each.id === row.who);
  return !hasEnded && (owner === user || (user in members && (use === 'reading' || id === board)));
}

/** Such a caller is refused, whatever rows there are. */
export const lacksOrg = ({ org }, text, tables) =>
  org === undefined && tables.some(({ name, isOrgs }) => isOrgs && text.toLowerCase().includes(name));

/** Each person has a credential in every organisation, and one in none. */
export const callers = from(USERS).chain((user) => {
  const usable = BOARDS.filter(
    ({ owner, members, hasEnded }) => !hasEnded && (owner === user || members[user] === 'editor'),
  );
  return fc.record({
    user: fc.constant(user),
    org: from([...ORGS, undefined]),
    board: from([undefined, ...usable.map(({ id }) => id)]),
  });
});

const SPELLINGS = [
  (name) => name,
  (name) => name.toUpperCase(),
  (name) => `main.${name}`,
  (name) => `"${name}"`,
  (name) => `[main] . /* FROM */ \`${name}\``,
  (name) => `'${name}'`,
];

const partsOf = (tables) =>
  fc.record({
    a: from(tables),
    b: from(tables),
    spell: from(SPELLINGS),
    id: from([...IDS, 7, 8]),
    other: from([...IDS, 7, 8]),
    who: fc.nat(),
    n: fc.nat(3),
    word: from(WORDS),
  });

const READS = [
  ({ A }) => `SELECT * FROM ${A}`,
  ({ A, id, n }) => `SELECT * FROM ${A} WHERE id = ${id} OR n = ${n} -- the end`,
  ({ A }) => `SELECT word, count(*) AS rows, sum(n) AS total FROM ${A} GROUP BY word HAVING count(*) > 0`,
  ({ A, B }) => `SELECT x.id, y.id AS other FROM ${A} x JOIN ${B} AS y ON x.n = y.n OR x.id = y.id`,
  ({ A, B }) => `SELECT x.id, y.id AS other FROM ${A} x LEFT JOIN ${B} y ON x.id = y.id OR y.n = 0`,
  ({ A, B }) => `SELECT x.id, y.word FROM ${A} x, ${B} y WHERE x.n IS NOT DISTINCT FROM y.n`,
  ({ A, B }) => `SELECT id, (SELECT count(*) FROM ${B} WHERE n = x.n) AS same FROM ${A} AS x`,
  ({ A, B }) => `SELECT id FROM ${A} WHERE id NOT IN (SELECT id FROM ${B}) UNION ALL SELECT n FROM ${B}`,
  ({ A, B }) => `WITH RECURSIVE own AS (SELECT * FROM ${A}) SELECT own.id FROM own, ${B} y WHERE own.id = y.id`,
  ({ A }) => `SELECT id, sum(n) OVER w AS running FROM ${A} WINDOW w AS (ORDER BY id)`,
  ...[
    'JOIN PARENT p ON p.id = x.who',
    'LEFT JOIN PARENT p ON x.who = p.id',
    'JOIN PARENT p ON p.id = x.who OR p.n = 0',
    'JOIN PARENT p ON x.n BETWEEN 0 AND x.who = p.id',
    ', PARENT p WHERE x.who = p.id AND x.n > 0',
    ', PARENT p WHERE x.who >= p.id',
    ', PARENT p WHERE x.who != p.id',
    ', (SELECT 1 AS id, 0 AS n) p, PARENT other WHERE x.who = p.id',
  ].map(
    (join) =>
      ({ A, a, spell }) =>
        a.parent && `SELECT x.id, p.n FROM ${A} x ${join.replace('PARENT', spell(a.parent.name))}`,
  ),
  ({ A, a }) => a.parent && `SELECT p.id, x.n FROM ${a.parent.name} p LEFT JOIN ${A} x ON x.who = p.id`,
  ({ A, a }) => a.hasRowid && `SELECT * FROM ${A} ORDER BY rowid DESC LIMIT 2`,
  ({ A, B, b }) => b.hasRowid && `SELECT x.id, y.rowid > 0 AS found FROM ${A} x LEFT JOIN ${B} y ON x.n = y.n`,
  ({ A, B, a, b }) =>
    ![a.kind, b.kind].includes('words') && `SELECT x.n, y.word FROM ${A} x FULL JOIN ${B} y USING (id)`,
  ({ A, B, a, b }) => ![a.kind, b.kind].includes('words') && `SELECT x.n, y.word FROM (${A} x JOIN ${B} y USING (id))`,
  ({ A, a, word }) => a.kind === 'words' && `SELECT id FROM ${A}('${word}')`,
  ({ A, a, word }) =>
    a.kind === 'words' &&
    `SELECT *, highlight(${a.name}, 3, '<', '>') AS marked FROM ${A} WHERE ${a.name} MATCH '${word}'`,
];

/** SELECTs with no filter. */
export const readsOf = (tables) =>
  fc.tuple(partsOf(tables), fc.nat()).map(([parts, choice]) => {
    const given = { ...parts, A: parts.spell(parts.a.name), B: parts.spell(parts.b.name) };
    const fitting = READS.map((read) => read(given)).filter(Boolean);
    return fitting[choice % fitting.length];
  });

const WRITES = [
  ({ A, row }) => `INSERT INTO ${A} VALUES (${row})`,
  ({ A, id }) => `UPDATE ${A} SET n = n + 1 WHERE id = ${id}`,
  ({ A, id, other }) => `UPDATE ${A} AS x SET word = 'red', n = x.n + 1 WHERE id IN (${id}, ${other})`,
  ({ A, id }) => `DELETE FROM ${A} WHERE id = ${id}`,
  ({ A, n, word }) => `DELETE FROM ${A} WHERE n = ${n} AND word = '${word}'`,
  ({ A, B }) => `UPDATE ${A} SET n = (SELECT count(*) FROM ${B}) WHERE id IN (SELECT max(id) FROM ${B})`,
  ({ A, B, id, who }) =>
    `WITH some AS (SELECT count(*) AS n FROM ${B}) INSERT INTO ${A} SELECT ${id + 2}, ${who}, n, 'blue' FROM some`,
  ({ A, B, id }) => `DELETE FROM ${A} WHERE id = ${id} AND EXISTS (SELECT 1 FROM ${B} y WHERE y.id = ${id})`,
];
const WRITES_TO_ORDINARY_TABLES = [
  ({ A, id, who }) => `UPDATE ${A} SET who = ${who} WHERE id = ${id} RETURNING *`,
  ({ A, id, other }) => `UPDATE OR REPLACE ${A} SET id = ${other} WHERE id = ${id}`,
  ({ A, id }) => `UPDATE ${A} SET (n, word) = (0, 'green') WHERE id = ${id}`,
  ({ A, row }) => `REPLACE INTO ${A} VALUES (${row})`,
  ({ A, row }) => `INSERT OR IGNORE INTO ${A} VALUES (${row}) RETURNING id`,
  ({ A, row }) => `INSERT INTO ${A} VALUES (${row}) ON CONFLICT (id) DO UPDATE SET who = excluded.who`,
  ({ A, row }) => `INSERT INTO ${A} AS x VALUES (${row}) ON CONFLICT DO UPDATE SET n = x.n + 1 WHERE x.n < 3`,
  ({ A, B, id }) => `UPDATE ${A} AS x SET n = y.n FROM ${B} y WHERE y.id = x.id AND x.id = ${id}`,
];

/** Writes with no filter. `text(source)` reads the table `source` from that SQL instead. */
export const writesOf = (tables) =>
  fc.tuple(partsOf(tables), fc.nat()).map(([parts, choice]) => {
    const { a, b, spell, id, n, word } = parts;
    const who = literal(a.values[parts.who % a.values.length]);
    const fitting = [...WRITES, ...(a.kind === 'words' ? [] : WRITES_TO_ORDINARY_TABLES)];
    const given = { ...parts, who, A: spell(a.name), row: `${id}, ${who}, ${n}, '${word}'` };
    const text = (B = spell(b.name)) => fitting[choice % fitting.length]({ ...given, B });
    return { target: a, source: b, text, [fc.toStringMethod]: () => text() };
  });
