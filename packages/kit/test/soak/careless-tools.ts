import { defineTool, type Feature, randomId, type Sql, sql } from '@mcp-edge/kit';
import * as z from 'zod';

// No statement here has a filter on the owner or the organisation. Only the kit keeps callers apart.

const access = 'signed-in';
const Id = z.object({ id: z.string() });
const Note = Id.extend({ text: z.string() });
const Notes = z.object({ notes: z.array(Note.extend({ tags: z.int() })) });
const NOTES = 'SELECT id, text, (SELECT count(*) FROM note_tags WHERE note_id = notes.id) AS tags FROM notes';

const change = <Input extends z.ZodObject>(name: string, input: Input, statement: (args: z.output<Input>) => Sql) =>
  defineTool({
    name,
    description: 'Run one statement.',
    access,
    input,
    output: z.object({ isDone: z.boolean() }),
    commit: (args) => ({ statements: [statement(args)], result: { isDone: true } }),
  });

export const notes: Feature = {
  tables: { notes: { owner: 'owner' }, note_tags: { parent: 'note_id' } },
  offers: [
    defineTool({
      name: 'add_note',
      description: 'Add a note. Each run gives it another id.',
      access,
      input: z.object({ text: z.string(), owner: z.string().optional() }),
      output: Note,
      commit({ text, owner }, call) {
        const id = randomId('note');
        return {
          statements: [sql`INSERT INTO notes VALUES (${id}, ${owner ?? call.user}, ${text})`],
          result: { id, text },
        };
      },
    }),
    defineTool({
      name: 'list_notes',
      description: 'List all notes, through env.DB.',
      access,
      output: Notes,
      run: async (_args, call) => ({ notes: (await call.env.DB.prepare(NOTES).all()).results }),
    }),
    defineTool({
      name: 'find_notes',
      description: 'List the notes with either id.',
      access,
      input: z.object({ first: z.string(), second: z.string() }),
      output: z.object({ notes: z.array(Note) }),
      run: async ({ first, second }, call) => ({
        notes: await call.rows(sql`SELECT id, text FROM notes WHERE id = ${first} OR id = ${second}`),
      }),
    }),
    change('edit_note', Note, ({ id, text }) => sql`UPDATE notes SET text = ${text} WHERE id = ${id}`),
    change('tag_note', Id, ({ id }) => sql`INSERT INTO note_tags (note_id) VALUES (${id})`),
    change('delete_note', Id, ({ id }) => sql`DELETE FROM notes WHERE id = ${id}`),
    change('blank_notes', z.object({}), () => sql`UPDATE notes SET text = ''`),
  ],
};

const Payment = z.object({ id: z.string(), org: z.string(), invoice: z.string() });

export const payments: Feature = {
  tables: { payments: { org: 'org' } },
  restrictedScopes: { 'payments:approve': "Approve other people's payments" },
  offers: [
    defineTool({
      name: 'pay_invoice',
      description: 'Pay an invoice once, after another member approves.',
      access,
      input: z.object({ invoice: z.string() }),
      output: Payment,
      once: ({ invoice }) => `pay ${invoice}`,
      approvers: () => 'payments:approve',
      commit({ invoice }, { org }) {
        const id = randomId('payment');
        return {
          statements: [sql`INSERT INTO payments (id, org, invoice) VALUES (${id}, ${org}, ${invoice})`],
          result: { id, org, invoice },
        };
      },
    }),
    defineTool({
      name: 'list_payments',
      description: 'List the newest payments.',
      access,
      output: z.object({ payments: z.array(Payment) }),
      run: async (_args, call) => ({
        payments: await call.rows(sql`SELECT id, org, invoice FROM payments ORDER BY number DESC LIMIT 10`),
      }),
    }),
    change('void_payment', Id, ({ id }) => sql`DELETE FROM payments WHERE id = ${id}`),
  ],
};
