import { readFileSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import { expect, test } from 'vitest';
import { mentionsOf, unerasableMentions } from '../../src/account/mentions.ts';
import { keysAcrossOwners, sweepingKeys, unsafeKeys } from '../../src/account/unsafe-keys.ts';
import { declarationsOf } from '../../src/storage/rows/declarations.ts';
import { misfitsIn, warningsOf } from '../../src/storage/rows/faults.ts';
import { resolveTables } from '../../src/storage/rows/ownership.ts';
import { SHAPES, shapesFrom } from '../../src/storage/rows/schema.ts';
import { triggerFaultsIn } from '../../src/storage/rows/trigger-faults.ts';

const PARENTS = `
  CREATE TABLE handles (id TEXT PRIMARY KEY, owner TEXT);
  CREATE TABLE products (id PRIMARY KEY);
  CREATE TABLE listings (id PRIMARY KEY, seller, UNIQUE (seller, id));
  CREATE TABLE tickets (id PRIMARY KEY, org, UNIQUE (org, id));
  CREATE TABLE bills (id PRIMARY KEY, payer);
  CREATE TABLE lists (id PRIMARY KEY, board REFERENCES handles, UNIQUE (board, id));`;
const DECLARED = {
  tickets: { org: 'org' },
  products: 'everyone',
  listings: { owner: 'seller' },
  bills: 'everyone',
  lists: { parent: 'board' },
};

/** `personal` is the column that `personalData.tables` names. */
function tablesWith(columns, rule, personal) {
  using db = new DatabaseSync(':memory:');
  db.exec(`${PARENTS} CREATE TABLE child (who, ${columns})`);
  const personalData = { tables: { bills: 'payer', ...(personal ? { child: personal } : {}) } };
  const declared = declarationsOf([{ tables: { ...DECLARED, child: rule }, personalData }]);
  return resolveTables(shapesFrom(db.prepare(SHAPES.sql).all()), declared);
}

const OWNED = { owner: 'who' };
const ORGS = { org: 'who' };

test.for([
  ['ref NOT NULL REFERENCES listings', OWNED],
  ['ref NOT NULL REFERENCES listings ON DELETE CASCADE', ORGS],
  ['ref NOT NULL REFERENCES handles ON DELETE CASCADE', ORGS],
  ['ref NOT NULL REFERENCES listings, ticket REFERENCES tickets', { parent: 'ticket' }],
  ['ref NOT NULL REFERENCES tickets', ORGS],
  ['ref NOT NULL REFERENCES tickets ON DELETE CASCADE', OWNED],
  ['ref REFERENCES tickets ON DELETE CASCADE', 'everyone'],
  ['ref NOT NULL REFERENCES listings ON DELETE CASCADE', OWNED],
  ['ref NOT NULL REFERENCES listings ON DELETE SET NULL', OWNED],
  ['ref PRIMARY KEY REFERENCES listings', OWNED],
  ['ref REFERENCES listings, other, CHECK (ref IS NOT NULL OR other IS NOT NULL)', OWNED],
  ['ref NOT NULL REFERENCES handles ON DELETE CASCADE', OWNED],
  ['id PRIMARY KEY, ref NOT NULL REFERENCES child', OWNED],
  ['ref NOT NULL REFERENCES lists, listing REFERENCES listings', { parent: 'listing' }],
  ['ref REFERENCES listings ON DELETE CASCADE', 'everyone'],
  ['ref NOT NULL REFERENCES bills ON DELETE RESTRICT', 'everyone'],
  ['ref NOT NULL REFERENCES bills ON DELETE CASCADE', 'everyone', 'who'],
])('the check names "%s" in a table declared %j', ([columns, rule, personal]) => {
  expect(unsafeKeys(tablesWith(columns, rule, personal))).toEqual([expect.stringContaining('foreign key child.ref ')]);
});

test.for([
  ['ref NOT NULL REFERENCES products', OWNED],
  ['ref NOT NULL, FOREIGN KEY (who, ref) REFERENCES tickets (org, id)', ORGS],
  ['ref REFERENCES listings ON DELETE SET NULL', ORGS],
  ['ref NOT NULL REFERENCES tickets', { parent: 'ref' }, 'who'],
  ['ref REFERENCES listings ON DELETE RESTRICT', OWNED],
  ['ref NOT NULL, FOREIGN KEY (who, ref) REFERENCES listings (seller, id)', OWNED],
  ['ref NOT NULL REFERENCES listings ON DELETE RESTRICT', { parent: 'ref' }],
  [
    'board REFERENCES handles, ref NOT NULL, FOREIGN KEY (board, ref) REFERENCES lists (board, id)',
    { parent: 'board' },
  ],
  ['ref REFERENCES listings ON DELETE SET NULL', 'everyone'],
  ['ref NOT NULL REFERENCES bills', 'everyone'],
  ['ref NOT NULL REFERENCES handles ON DELETE CASCADE', 'everyone', 'who'],
])('the check accepts "%s" in a table declared %j', ([columns, rule, personal]) => {
  expect(unsafeKeys(tablesWith(columns, rule, personal))).toEqual([]);
});

test("the check warns of rows that are everyone's and would be erased with a person's", () => {
  const warningsOf = (action) => sweepingKeys(tablesWith(`ref REFERENCES bills ON DELETE ${action}`, 'everyone', ''));
  const named = [expect.stringContaining('refers to it by child.ref')];
  expect(['CASCADE', 'NO ACTION', 'SET NULL', 'RESTRICT'].map(warningsOf)).toEqual([named, named, [], []]);
});

/** All that the check says of a schema. */
function faultsOf(schema, tables, personal) {
  using db = new DatabaseSync(':memory:');
  db.exec(`${PARENTS} ${schema}`);
  const declared = declarationsOf([{ tables: { ...DECLARED, ...tables }, personalData: { tables: personal } }]);
  const resolved = resolveTables(shapesFrom(db.prepare(SHAPES.sql).all()), declared);
  return [...misfitsIn(resolved), ...triggerFaultsIn(resolved), ...unsafeKeys(resolved)].join();
}

const onDelete = (body) => `CREATE TRIGGER gone AFTER DELETE ON listings BEGIN ${body}; END;`;
const TALK = ['CREATE TABLE talk (who, listing);', { talk: OWNED }];
const MEMOS = ['CREATE VIRTUAL TABLE memos USING fts5 (who UNINDEXED, name);', { memos: OWNED }];
const WORDS = ["CREATE VIRTUAL TABLE words USING fts5 (seller, content = 'listings');", { words: { parent: 'rowid' } }];

test.for([
  [TALK, onDelete('DELETE FROM talk WHERE listing = old.id'), /trigger on listings changes rows of talk/],
  [TALK, onDelete('DELETE FROM talk WHERE listing = old.id AND who = old.seller'), /^$/],
  [MEMOS, onDelete('DELETE FROM memos WHERE name = old.id'), /trigger on listings changes rows of memos/],
  [MEMOS, onDelete('DELETE FROM memos WHERE rowid = old.rowid'), /^$/],
  [WORDS, '', /words would keep an erased person's words/],
  [WORDS, onDelete("INSERT INTO words (words, rowid, seller) VALUES ('delete', old.rowid, old.seller)"), /^$/],
  [['CREATE TABLE todos (ref REFERENCES listings ON DELETE SET NULL);', { todos: { parent: 'ref' } }], '', /nobody's/],
])('the check of %j with the trigger "%s" says %s', ([[schema, tables], trigger, said]) => {
  expect(faultsOf(schema + trigger, tables)).toMatch(said);
});

test.for([
  [
    'UPDATE talk SET listing = (SELECT count(*) FROM listings) WHERE who = new.seller',
    /reads every user's rows of listings/,
  ],
  ['INSERT INTO talk (who, listing) SELECT new.seller, max(id) FROM listings', /reads every user's rows of listings/],
  ['INSERT INTO talk SELECT new.seller, count(*) FROM listings WHERE seller = new.seller', /^$/],
  ['INSERT INTO talk SELECT seller, id FROM listings WHERE id = new.id', /^$/],
  ['INSERT INTO talk SELECT new.seller, count(*) FROM products', /^$/],
  ["SELECT RAISE(ABORT, 'full') WHERE (SELECT count(*) FROM listings) > 100", /^$/],
])('the check of a trigger that runs "%s" says %s', ([step, said]) => {
  const trigger = `CREATE TRIGGER added AFTER INSERT ON listings BEGIN ${step}; END;`;
  expect(faultsOf(TALK[0] + trigger, TALK[1])).toMatch(said);
});

test.for([
  ['ref REFERENCES listings', /child\.ref.*could not delete/],
  ['ref REFERENCES listings ON DELETE CASCADE', /^$/],
  ['ref REFERENCES listings ON DELETE SET NULL', /^$/],
  ['ref REFERENCES listings ON DELETE RESTRICT', /^$/],
  ['ref, FOREIGN KEY (who, ref) REFERENCES listings (seller, id)', /^$/],
  ['ref REFERENCES products', /^$/],
])("the check of a user's table with the key %s warns %s", ([columns, said]) => {
  expect(keysAcrossOwners(tablesWith(columns, OWNED)).join()).toMatch(said);
});

test("the check names a member's rows that the owner's rows hang from", () => {
  const schema = `CREATE TABLE cards (id PRIMARY KEY, board REFERENCES handles ON DELETE CASCADE, author);
    CREATE TABLE replies (card REFERENCES cards ON DELETE CASCADE);`;
  const tables = { cards: { parent: 'board' }, replies: { parent: 'card' } };
  expect([faultsOf(schema, tables), faultsOf(schema, tables, { cards: 'author' })]).toEqual([
    '',
    expect.stringContaining('replies.card'),
  ]);
});

test("the manual's join table passes the check", () => {
  const [, schema] = /## Foreign keys.*?```sql\n(.*?)```/s.exec(readFileSync('docs/tables.md', 'utf8'));
  const owned = { owner: 'owner' };
  expect(faultsOf(schema, { notes: owned, tags: owned, note_tags: owned })).toBe('');
});

test("the check names what does not fit an organisation's table", () => {
  const trigger = (on, step) => `x); CREATE TRIGGER t AFTER DELETE ON ${on} BEGIN ${step}; END; CREATE TABLE z (x`;
  const faultsOf = (...given) => {
    const tables = tablesWith(...given);
    return [
      ...misfitsIn(tables),
      ...triggerFaultsIn(tables),
      ...unsafeKeys(tables),
      ...unerasableMentions(mentionsOf(tables, '')),
    ].join();
  };
  expect(faultsOf('x', { org: 'team' })).toContain('has no column team');
  expect(warningsOf(tablesWith('x', ORGS)).join()).toContain('No index of child starts with who');
  expect(faultsOf('author NOT NULL', ORGS, 'author')).toContain('child.author, which cannot be NULL');
  expect(faultsOf('author', ORGS, 'author')).toBe('');
  expect(faultsOf('ref NOT NULL, FOREIGN KEY (who, ref) REFERENCES listings (seller, id)', ORGS)).toContain(
    "an organisation's row in child",
  );
  expect(faultsOf(trigger('listings', 'DELETE FROM child WHERE who = old.seller'), ORGS)).toContain('erasing a member');
  expect(faultsOf(trigger('tickets', 'DELETE FROM child WHERE who = old.org'), OWNED)).toContain(
    'erasing an organisation',
  );
  expect(faultsOf(trigger('tickets', 'DELETE FROM child WHERE x = old.id'), ORGS)).toContain("another organisation's");
  expect(faultsOf(trigger('tickets', 'DELETE FROM child WHERE who = old.org'), ORGS)).toBe('');
});
