import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { stringify } from 'smol-toml';
import { type Row, type Statement, transact } from '../../src/storage/store.ts';
import { configOf } from '../config.ts';
import { type DatabaseChoice, requireBinding } from '../database/choice.ts';
import { withOpen } from '../database/open.ts';
import type { Source } from './format.ts';

export function sourceOf(choice: DatabaseChoice): Source {
  const { path, account } = configOf(choice);
  const { database_name, database_id, preview_database_id } = requireBinding(choice);
  const folder = choice.remote ? undefined : resolve(choice['persist-to'] || join(dirname(path), '.wrangler/state'));
  return { folder, account, database: { database_name, database_id, preview_database_id } };
}

/** Runs queries on the database that a backup was taken from. Throws if that cannot be reached. */
export async function querySource({ folder, account, database }: Source, queries: Statement[]): Promise<Row[][]> {
  // Opening a local database would create it.
  if (folder && !existsSync(folder)) throw new Error(`There is no folder ${folder}.`);
  // Inside the project, because wrangler chooses the account by folder.
  mkdirSync('.wrangler', { recursive: true });
  const scratch = mkdtempSync(join('.wrangler', 'source-'));
  try {
    const config = join(scratch, 'wrangler.toml');
    writeFileSync(config, stringify({ ...account, d1_databases: [{ binding: 'DB', ...database }] }));
    return await withOpen({ config, env: '', remote: !folder, 'persist-to': folder }, ({ d1 }) =>
      transact(d1, queries),
    );
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
