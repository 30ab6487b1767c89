import sql, { type Sql } from 'sql-template-tag';
import { DefinitionError } from '../../base/refusal.ts';
import { withRetry } from '../../base/retry.ts';
import type { Handle, HandleRules } from '../handles.ts';
import { D1 } from '../location.ts';
import type { ScopedStore } from '../scoped-store.ts';
import { expressionsIn, sourcesIn } from './clauses.ts';
import { isKitTable } from './declarations.ts';
import { withSchema } from './known-schema.ts';
import { levelsOf, tokenize } from './tokens.ts';

/** All objects of one kind run the same migrations, so an isolate asks only one of them. */
const tablesByKind = new WeakMap<HandleRules, string[]>();

/**
 * `env.DB` is D1, but a change in a call with an object commits in that object. If both have a table of one name, a query
 * builder would read one and write the other.
 */
export async function refuseTablesOfObject(store: ScopedStore, queries: Sql[]): Promise<void> {
  const location = store.locate();
  if (location === D1) return;
  const inObject = await tablesOf(store, location);
  for (const name of queries.flatMap(tablesReadBy)) {
    if (!inObject.includes(name)) continue;
    // An upgrade declares every table as everyone's, and must change no query's result.
    if (await withSchema(store.env, ({ tables }) => tables.get(name)?.rule === 'everyone')) continue;
    throw new DefinitionError(
      `It reads ${name} through env.DB, which is D1, but the call's ${location.rules.kind} has that table in its Durable Object. Give the query to call.rows, or to call.at('D1').rows.`,
    );
  }
}

async function tablesOf(store: ScopedStore, handle: Handle): Promise<string[]> {
  const known = tablesByKind.get(handle.rules);
  if (known) return known;
  const query = sql`SELECT lower(name) AS name FROM sqlite_master WHERE type IN ('table', 'view')`;
  // This also checks the handle, which the read of D1 would have done first. So it costs no round trip of its own.
  const [rows = []] = await withRetry(() => store.transact(handle, [query]));
  const names = rows.map(({ name }) => String(name)).filter((name) => !isKitTable(name));
  tablesByKind.set(handle.rules, names);
  return names;
}

function tablesReadBy(query: Sql): string[] {
  const levels = levelsOf(tokenize(query.sql));
  const ownNames = levels.flatMap(expressionsIn);
  return levels.flatMap(sourcesIn).flatMap(({ name }) => (ownNames.includes(name) ? [] : name));
}
