import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { COMPILE_CACHE } from '../commands/wrangler.ts';

/** Gives the run a folder in which its test files share their bundles. */
export default function setup() {
  const folder = mkdtempSync(join(tmpdir(), 'mcp-bundles-'));
  process.env.TEST_BUNDLES = folder;
  // Wrangler and Miniflare then load more quickly in each test file.
  process.env.NODE_COMPILE_CACHE ??= COMPILE_CACHE;
  return () => rmSync(folder, { recursive: true, force: true });
}
