import type { Migration } from '../../src/storage/build.ts';
import { applyMigrations, migrationStatus } from '../../src/storage/migrations.ts';
import type { Store } from '../../src/storage/store.ts';

/** Applies those of these migrations that the database lacks, as the Worker would. */
export const migrateAll = async (d1: Store, migrations: Migration[]): Promise<void> =>
  applyMigrations(d1, await migrationStatus(d1, migrations));
