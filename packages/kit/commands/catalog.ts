import { readFileSync } from 'node:fs';
import type { Description } from '../src/operator/description.ts';
import { type Store, transact } from '../src/storage/store.ts';
import { kitMigrations } from './build/gather.ts';
import type { ConfigChoice } from './config.ts';
import { migrateAll } from './database/migrate-all.ts';
import { OperatorToken } from './operator-token.ts';
import { mistakeIn } from './worker/mistake.ts';
import { bundleProject, type ProjectWorker, whileRunning } from './worker/project.ts';

/** What the kit adds to a listing. An upgrade may reword these. */
export const CORE_ARGUMENTS = ['idempotency_key', 'confirmation_token'];
/** Whether a result with these fields is the kit's `Excerpt`, of any release. */
export const isExcerpt = (fields: string[]): boolean =>
  ['status', 'data', 'note', 'next_page'].every((field) => fields.includes(field));
export const SEARCH_TOOLS = ['find_tools', 'use_read_tool', 'use_write_tool'];
export const CORE_TOOLS = ['get_task', ...SEARCH_TOOLS];

/** False in the template itself. */
export const isProject = (): boolean => 'template' in JSON.parse(readFileSync('package.json', 'utf8'));

/** The fault is this machine's, or that of a binding which has no local form. The project's code may be sound. */
export class RuntimeFailed extends Error {}

class CatalogMistake extends Error {}

/** What the project offers, as its real bundle tells it on workerd. */
export const loadCatalog = async (choice?: ConfigChoice): Promise<Description> =>
  catalogOf(await bundleProject(choice));

export async function catalogOf(worker: ProjectWorker): Promise<Description> {
  try {
    return await whileRunning(worker, async (origin, d1) => {
      await migrateAll(d1, kitMigrations());
      return describedBy(origin, d1);
    });
  } catch (failure) {
    if (failure instanceof CatalogMistake) throw failure;
    const mistake = mistakeIn(String(failure));
    throw mistake
      ? new Error(mistake)
      : new RuntimeFailed(`The Worker could not be run here. ${Object(failure).message}`);
  }
}

/** Asks a local Worker for its catalog. `d1` is its database, in which we prove that we are its operator. */
export async function describedBy(origin: string, d1: Store): Promise<Description> {
  const token = new OperatorToken();
  await transact(d1, [token.storing()]);
  const described = await (await token.at(origin)('catalog', '')).json<Description | { mistake: string }>();
  if ('mistake' in described) throw new CatalogMistake(described.mistake);
  return described;
}
