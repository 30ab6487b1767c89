import sql, { type Sql } from 'sql-template-tag';
import type { Env } from '../../base/env.ts';
import { logFault } from '../../base/log.ts';
import { withRetry } from '../../base/retry.ts';
import type { Migration } from '../build.ts';
import { d1Store, NoOrg, type Row, select, transact } from '../store.ts';
import { type Declaration, RECORDED, recordDeclarations, withRecorded } from './declarations.ts';
import { type Schema, schemaOf } from './ownership.ts';
import { SHAPES, shapesFrom } from './schema.ts';

// An isolate reads the schema once, beside its check of the migrations. No promise is shared, because one request cannot
// safely wait for another's I/O.

export interface KnownSchema extends Schema {
  /** The tables that any version of the code has declared. */
  recorded: string[];
  fingerprint?: unknown;
}

/** It changes with the schema, and reads far fewer rows. */
const FINGERPRINT = sql`SELECT count(*) || ' ' || total(length(sql)) AS fingerprint FROM sqlite_master`;

const code = { declared: [] as Declaration[], migrations: [] as Migration[], records: [] as Sql[] };
const known = new WeakMap<D1Database, KnownSchema>();
/** The databases for which this code is the deployed version, and so may record its declarations. */
const serving = new WeakSet<D1Database>();

/** `records` are further statements that record what the deployed code has. They write nothing the second time. */
export function declareTables(declared: Declaration[], migrations: Migration[], records: Sql[]): void {
  Object.assign(code, { declared, migrations, records });
}

/** For an isolate's first request or cron. It never throws, since a statement that needs the schema asks again. */
export async function learnSchemaOnce(env: Env, migrating: Promise<void>): Promise<void> {
  if (serving.has(env.DB) || code.declared.length === 0) return migrating;
  serving.add(env.DB);
  const learn = () => readSchema(env).catch(() => {});
  await Promise.all([learn(), migrating]);
  if (!known.has(env.DB)) await learn();
}

/** If `work` refuses something by what the isolate remembers, it gets a second try with the schema of now. */
export async function withSchema<T>(env: Env, work: (schema: Schema) => T): Promise<T> {
  const remembered = known.get(env.DB);
  if (remembered) {
    try {
      return work(remembered);
    } catch (failure) {
      // That follows from the declarations, which a newer schema would not change.
      if (failure instanceof NoOrg) throw failure;
    }
  }
  return work(await readSchema(env));
}

/** For /health, which should also see a table that was made by hand a moment ago. */
export async function currentSchema(env: Env): Promise<KnownSchema> {
  const remembered = known.get(env.DB);
  const [now] = remembered ? await select(d1Store(env.DB), FINGERPRINT) : [];
  return remembered && remembered.fingerprint === now?.fingerprint ? remembered : readSchema(env);
}

async function readSchema({ DB }: Env): Promise<KnownSchema> {
  const d1 = d1Store(DB);
  const { declared, migrations } = code;
  const records = serving.has(DB) ? code.records : [];
  const [shapes = [], recorded, [{ fingerprint } = {} as Row] = [], applied = []] = await withRetry(() =>
    transact(d1, [SHAPES, RECORDED, FINGERPRINT, sql`SELECT name FROM d1_migrations`, ...records]),
  ).catch(async (failure: Error): Promise<Row[][]> => {
    if (!String(failure.cause).includes('no such table')) throw failure;
    return [await select(d1, SHAPES)];
  });
  const names = (recorded ?? []).map(({ name }) => String(name));
  const schema = { ...schemaOf(shapesFrom(shapes), declared), recorded: names, fingerprint };
  // A schema that is about to change is not remembered.
  if (!recorded || schema.tables.has('core_restore')) return schema;

  const onRecord = withRecorded([], recorded);
  const isRecorded = ({ name, rule, personal }: Declaration) =>
    onRecord.some(
      (old) => JSON.stringify([old.name, old.rule, old.personal]) === JSON.stringify([name, rule, personal]),
    );
  try {
    if (serving.has(DB) && !declared.every(isRecorded)) await select(d1, recordDeclarations(declared));
  } catch (failure) {
    // Reads go on, and the next one tries this again.
    logFault(failure);
    return schema;
  }
  const isApplied = ({ name, statements }: Migration) => !statements.length || applied.some((row) => row.name === name);
  if (migrations.every(isApplied)) known.set(DB, { ...schema, isRemembered: true });
  return schema;
}
