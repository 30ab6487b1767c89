import * as z from 'zod';

// A backup is one JSON value a line: a Head; for each store, D1 first, a Layout with its Pages and Values; the tasks;
// each file, followed by its bytes; and an End. Format 1 had only stores with Pages.

export const FORMAT = 2;

/** Plain JSON where that is exact. A `number` is SQL's text for a 64-bit integer or a real, and `text` is Base64 of text that is not UTF-8. */
const Value = z.union([
  z.null(),
  z.string(),
  z.int(),
  z.strictObject({ number: z.string().regex(/^-?[\d.]+(e[+-]?\d+)?$/) }),
  z.strictObject({ base64: z.string() }),
  z.strictObject({ text: z.string() }),
]);

const Table = z.object({
  name: z.string(),
  columns: z.array(z.string()),
  /** The columns by which it is read in order. They come first in `columns`, unless a rowid has no room there. */
  key: z.array(z.string()),
  parents: z.array(z.object({ table: z.string(), from: z.array(z.string()), to: z.array(z.string()) })),
});

/** The database that a backup was taken from, by names that still hold after wrangler.toml has changed. */
const Source = z.object({
  /** Where a local one is kept. A deployed one has none. */
  folder: z.string().optional(),
  account: z.object({ account_id: z.string().optional(), compliance_region: z.string().optional() }),
  database: z.object({
    database_name: z.string().optional(),
    database_id: z.string().optional(),
    preview_database_id: z.string().optional(),
  }),
});

export const Head = z.object({
  backup: z.number(),
  server: z.string(),
  /** Release 0.2.0 wrote none. */
  source: Source.optional(),
  taken_at: z.string(),
  /** Short digests of the keys in CONNECTION_KEYS. */
  key_ids: z.array(z.string()),
});

const Layout = z.object({
  /** The handle whose Durable Object this is, or none for D1. */
  handle: z.string().optional(),
  migrated: z.array(z.int()).optional(),
  schema: z.array(z.object({ type: z.string(), name: z.string(), sql: z.string() })),
  /** Those that hold rows, each after its parents where that can be. */
  tables: z.array(Table),
});

const Page = z.object({ table: z.string(), rows: z.array(z.array(Value)) });

/** Of an object's key-value storage. Each value is in devalue's notation. */
const Values = z.object({ values: z.array(z.tuple([z.string(), z.string()])) });

const TaskEntry = z.object({
  task: z.object({ id: z.string(), order: z.string(), record: z.unknown().optional(), extraTime: z.number() }),
});

const FileEntry = z.object({
  file: z.object({
    binding: z.string(),
    kind: z.enum(['R2', 'KV']),
    key: z.string(),
    size: z.int(),
    expires_at: z.number().optional(),
    metadata: z.unknown().optional(),
  }),
});

/** Base64. */
const Bytes = z.object({ bytes: z.string() });

export const Entry = z.union([Page, Layout, Values, TaskEntry, FileEntry, Bytes]);

export const End = z.object({ sha256: z.string(), caveats: z.array(z.string()) });

export type Value = z.infer<typeof Value>;
export type Table = z.infer<typeof Table>;
export type Source = z.infer<typeof Source>;
export type Head = z.infer<typeof Head>;
export type Layout = z.infer<typeof Layout>;
export type Page = z.infer<typeof Page>;
export type Values = z.infer<typeof Values>;
export type TaskEntry = z.infer<typeof TaskEntry>;
export type FileEntry = z.infer<typeof FileEntry>;
export type Entry = z.infer<typeof Entry>;
