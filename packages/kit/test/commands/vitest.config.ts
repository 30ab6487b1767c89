import { defineConfig } from 'vitest/config';
import { SETTINGS } from '../../testing/config.ts';

// A command may launch wrangler many times.
export default defineConfig({
  test: {
    ...SETTINGS,
    include: ['packages/kit/test/{commands,manual}/*.test.ts'],
    testTimeout: 240_000,
    hookTimeout: 240_000,
  },
});
