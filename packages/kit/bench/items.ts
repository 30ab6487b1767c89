import { type Served, serve } from './serve.ts';

/** The rows that `read` finds. Each has the text `item ID`. */
export const ITEMS = 1000;

/** A server whose tools include `read` and `write`, with their table. */
export async function serveWithItems(script: string, tools: number): Promise<Served> {
  const server = await serve(script, tools, { bindings: { WORK: 'true' } });
  await server.query([
    'CREATE TABLE items (id INTEGER PRIMARY KEY, owner TEXT NOT NULL, text TEXT NOT NULL) STRICT',
    'CREATE INDEX items_by_owner ON items (owner)',
    `WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < ${ITEMS})
     INSERT INTO items SELECT id, 'bench', 'item ' || id FROM ids`,
  ]);
  return server;
}

/** Deletes what `write` has added, so that every round starts alike. Throws unless each call left one row. */
export async function takeWritten(server: Served, calls: number): Promise<void> {
  const [rows = []] = await server.query([`DELETE FROM items WHERE id > ${ITEMS} RETURNING id`]);
  if (rows.length !== calls) throw new Error(`${calls} writes left ${rows.length} rows.`);
}
