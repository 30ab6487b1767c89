import { mentionsOf, unerasableMentions } from '../src/account/mentions.ts';
import { keysAcrossOwners, sweepingKeys, unsafeKeys } from '../src/account/unsafe-keys.ts';
import type { Declaration } from '../src/storage/rows/declarations.ts';
import { misfitsIn, missingNotices, undeclaredIn, undeclaredNotice, warningsOf } from '../src/storage/rows/faults.ts';
import { schemaOf } from '../src/storage/rows/ownership.ts';
import { SHAPES, type Shape, shapesFrom } from '../src/storage/rows/schema.ts';
import { triggerFaultsIn } from '../src/storage/rows/trigger-faults.ts';
import { select } from '../src/storage/store.ts';
import { gatherBuild } from './build/gather.ts';
import { migrateAll } from './database/migrate-all.ts';
import { batchWorker } from './worker/batch-worker.ts';

/** The tables and views that the kit's and the project's migrations make, in a local D1 that is thrown away. */
export async function migratedShapes(): Promise<Shape[]> {
  const { convertV4MiniflareOptions, Miniflare } = await import('miniflare');
  const batches = batchWorker(['DB']);
  const miniflare = new Miniflare({ ...convertV4MiniflareOptions(batches.options), cf: false });
  try {
    const d1 = batches.storeIn(miniflare);
    await migrateAll(d1, gatherBuild().migrations);
    return shapesFrom(await select(d1, SHAPES));
  } finally {
    await miniflare.dispose();
  }
}

/** Prints what is seldom meant, and throws what would be refused. */
export async function checkTables(declared: Declaration[]): Promise<void> {
  const schema = schemaOf(await migratedShapes(), declared);
  const { tables } = schema;
  for (const warning of [...warningsOf(tables), ...sweepingKeys(tables), ...keysAcrossOwners(tables)])
    console.warn(`Warning: ${warning}`);
  const faults = [
    ...undeclaredIn(tables).map(undeclaredNotice),
    ...missingNotices(schema),
    ...misfitsIn(tables),
    ...triggerFaultsIn(tables),
    ...unsafeKeys(tables),
    ...unerasableMentions(mentionsOf(tables, '')),
  ];
  if (faults.length > 0)
    throw new Error(
      ['The features\' "tables" do not fit the migrations. See tables.md in the manual.', ...faults].join('\n  '),
    );
}
