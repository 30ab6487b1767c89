import { readFileSync } from 'node:fs';

/** The options of `testServer` for the Worker that has the manual's excerpts. */
export const MANUAL = {
  entry: 'packages/kit/test/fixtures/manual/worker.ts',
  schema: readFileSync('packages/kit/test/fixtures/manual/schema.sql', 'utf8'),
};
