import { describe, expect, test } from 'vitest';
import { checkTables } from '../../commands/tables.ts';
import { Project } from '../../commands/tailor/project.mjs';
import { listDirectSql } from '../../commands/upgrade/steps/direct-sql.ts';
import { renewExamples } from '../../commands/upgrade/steps/examples.ts';
import { declareTables } from '../../commands/upgrade/steps/tables.ts';
import { declarationsOf } from '../../src/storage/rows/declarations.ts';
import { bareProject } from '../support/bare-project.ts';
import { inFolderOf } from '../support/in-process.ts';
import { copyOfStarter, scratchFolder } from '../support/project.ts';

const project = bareProject();
project.write(
  'migrations/0001_notes.sql',
  `CREATE TABLE notes (id INTEGER PRIMARY KEY, author TEXT, text TEXT);
   CREATE TABLE tags (note INTEGER REFERENCES notes ON DELETE CASCADE, tag TEXT, PRIMARY KEY (note, tag));
   CREATE VIRTUAL TABLE words USING fts5 (text, content = 'notes', content_rowid = 'id');
   CREATE TRIGGER gone AFTER DELETE ON notes BEGIN INSERT INTO words (words, rowid, text) VALUES ('delete', old.id, old.text); END;
   CREATE VIEW "note count" AS SELECT count(*) FROM notes;
   CREATE TABLE likes (user TEXT PRIMARY KEY, note INTEGER REFERENCES notes);`,
);

describe('the check', () => {
  const FITTING = {
    ...{ notes: { owner: 'author' }, tags: { parent: 'note' }, words: { parent: 'rowid' } },
    ...{ 'note count': 'everyone', likes: { owner: 'user' } },
  };
  const check = (tables) => inFolderOf(project, () => checkTables(declarationsOf([{ tables }])));

  test('passes declarations that fit, and warns of a missing index and of a view that shows all rows', async () => {
    const { status, output } = await check(FITTING);
    expect(status).toBe(0);
    expect(output.trim().split('\n').sort()).toEqual([
      expect.stringContaining('CREATE INDEX notes_by_author ON notes (author);'),
      expect.stringContaining("likes.note may lead to somebody else's row"),
      expect.stringContaining("note count is everyone's"),
    ]);
  });

  test('names every fault at once', async () => {
    const { status, output } = await check({
      ...{ notes: 'everyone', tags: { parent: 'note' }, likes: { owner: 'usr' }, ghosts: 'everyone' },
    });
    expect(status).toBe(1);
    for (const fault of [
      'the table words',
      'the view note count',
      'table ghosts',
      'no column usr',
      "notes, which is everyone's",
    ])
      expect(output).toContain(fault);
  });

  test('names a foreign key that an erasure could not follow', async () => {
    const { status, output } = await check({ ...FITTING, tags: { owner: 'tag' } });
    expect([status, output]).toEqual([1, expect.stringContaining('The foreign key tags.note cannot be NULL')]);
  });
});

describe('the move from 0.2.0', { timeout: 120_000 }, () => {
  const files = ['src/features.ts', 'src/features/account/index.ts', 'src/features/notes/index.ts'];
  async function run(step, paths) {
    const listed = [];
    await inFolderOf(project, async () => {
      const moved = new Project('.');
      await step({ project: moved, code: () => paths, notice: (text, list = [text]) => listed.push(...list) });
      moved.save();
    });
    return listed;
  }

  test("declares every table as everyone's, so that the check passes, and lists what to tighten", async () => {
    project.write(
      files[2],
      `import { defineTool, type Feature, sql } from '@mcp-edge/kit';

const count = defineTool({
  name: 'count',
  description: 'Counts.',
  access: 'public',
  run: async (_args, call) => String((await call.rows(sql\`SELECT * FROM notes JOIN tags ON note = id\`)).length),
});

export const notes = { personalData: { tables: { notes: 'author' } }, offers: [count] } satisfies Feature;
`,
    );
    project.edit(
      files[0],
      (text) => `import { notes } from './features/notes/index.ts';\n${text.replace('  account,', '$&\n  notes,')}`,
    );
    expect((await project.command(['docs']).ended).status).toBe(0);

    expect(await run(declareTables, files)).toEqual([
      "likes: { owner: 'user' }",
      "notes: { owner: 'author' }",
      "tags: { parent: 'note' }",
      "words: { parent: 'rowid' }",
    ]);
    expect(project.read(files[2])).toContain("tables: { notes: 'everyone', tags: 'everyone' }");
    expect(project.read(files[2])).toContain("personalData: { tables: { notes: 'author' } }");
    await project.node(['node_modules/@biomejs/biome/bin/biome', 'check', '--write', ...files]);
    const { status, output } = await project.command(['check']).ended;
    expect(status, output).toBe(0);
  });

  test("lists each direct write, and each use of the kit's tables", async () => {
    const code = `import { drizzle } from 'drizzle-orm/d1';
defineTool({
  load: (_args, call) => call.env.DB.prepare('SELECT * FROM handles').all(),
  async commit(_args, call) {
    await call.env.DB.prepare('INSERT INTO notes VALUES (?)').run(); // , in "commit"
    await db.update(notes).set({}); // , in "commit"
    seen.delete('a');
  },
  perform: () => kysely.deleteFrom('notes').execute(), // , in "perform"
  run: (_args, call) => call.rows(sql\`SELECT * FROM audit\`), // 
});
new Hono().post('/plain', (c) => c.env.DB.prepare('DELETE FROM notes').run());
const send = (db, text) => db.prepare(text).run(); // , in send, unless only a route calls that`;
    project.write('src/direct.ts', code);
    const expected = code
      .split('\n')
      .flatMap((line, at) => (line.includes('// ') ? `src/direct.ts:${at + 1}${line.split('// ')[1]}` : []));
    expect((await run(listDirectSql, ['src/direct.ts'])).sort()).toEqual(expected.sort());
  });
});

test("the move leaves an example as it is if the owner's own SQL reads its tables", () => {
  const owned = copyOfStarter(scratchFolder());
  owned.write('src/features/sales.ts', 'export const sales = sql`SELECT sum(total_cents) FROM orders`;');
  const paths = ['migrations/0001_shop.sql', 'migrations/0002_workspaces.sql', 'src/features/sales.ts'];
  const kept = [];
  renewExamples({
    ...{ project: new Project(owned.folder), starter: new Project('.'), code: () => paths.slice(2) },
    head: { paths, changedSince: () => [], has: (path) => paths.includes(path) },
    notice: (_text, list) => kept.push(...list),
  });
  expect(kept).toEqual(['shop']);
});
