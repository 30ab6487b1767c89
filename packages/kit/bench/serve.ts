import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { convertV4MiniflareOptions, Miniflare } from 'miniflare';
import { unstable_readConfig } from 'wrangler';
import { gatherBuild } from '../commands/build/gather.ts';
import { run as build } from '../commands/build.ts';
import { migrateAll } from '../commands/database/migrate-all.ts';
import { batchWorker } from '../commands/worker/batch-worker.ts';
import { WRANGLER } from '../commands/wrangler.ts';
import { newAccessKey } from '../src/auth/access-keys.ts';
import { randomHex, sha256 } from '../src/base/crypto.ts';
import type { Row } from '../src/storage/store.ts';
import { newestWorkerd } from '../testing/workerd.ts';
import { mainThreadTimeOf } from './process.ts';

export const KEY = newAccessKey();

// The Workers here are bundled with no [build] step of their own.
await build();

const { compatibility_date, compatibility_flags, minify, keep_names, alias } = unstable_readConfig({});

/** Runs wrangler on a Worker that has the project's build settings and no bindings. It writes into `folder`. */
export function withWorker<T>(entry: string, use: (run: (...args: string[]) => string, folder: string) => T): T {
  const folder = mkdtempSync(join(tmpdir(), 'mcp-bench-'));
  const aliases = Object.fromEntries(Object.entries(alias ?? {}).map(([name, path]) => [name, resolve(String(path))]));
  const settings = { compatibility_date, compatibility_flags, minify, keep_names, alias: aliases };
  writeFileSync(join(folder, 'wrangler.json'), JSON.stringify({ name: 'bench', main: resolve(entry), ...settings }));
  try {
    return use(
      (...args) => execFileSync(process.execPath, [WRANGLER, ...args], { cwd: folder, encoding: 'utf8' }),
      folder,
    );
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

export const bundle = (entry: string): string =>
  withWorker(entry, (run, folder) => {
    run('deploy', '--dry-run', '--outdir=out');
    return readFileSync(join(folder, 'out', basename(entry).replace(/ts$/, 'js')), 'utf8');
  });

export interface Served {
  url: URL;
  pid: number;
  /** The main thread's milliseconds until it could serve. That includes workerd's own start, and Miniflare's Workers. */
  startUp: number;
  kv: KVNamespace;
  /** Runs statements on its D1, and gives the rows of each. */
  query(statements: string[]): Promise<Row[][]>;
  close(): Promise<void>;
}

/** One Worker in a workerd process of its own, on a socket that bypasses Miniflare's routing. */
export async function serve(
  script: string,
  tools: number,
  more: { bindings?: object; [option: string]: unknown } = {},
): Promise<Served> {
  const worker = {
    name: 'bench',
    script,
    modules: true,
    compatibilityDate: compatibility_date,
    compatibilityFlags: compatibility_flags,
    d1Databases: ['DB'],
    kvNamespaces: ['OAUTH_KV'],
    ...more,
    // With a fixed address, a token from one process works in the next.
    bindings: { TOOLS: String(tools), SIGNING_KEYS: randomHex(32), PUBLIC_URL: 'http://localhost', ...more.bindings },
    unsafeDirectSockets: [{ port: 0 }],
  };
  const batches = batchWorker(worker.d1Databases);
  const miniflare = new Miniflare({
    ...convertV4MiniflareOptions({ workers: [worker, batches.options] }),
    cf: false,
    handleStructuredLogs() {},
  });
  const url = new URL('/mcp', await miniflare.unsafeGetDirectURL('bench'));
  const pid = newestWorkerd()?.pid ?? 0;
  const startUp = mainThreadTimeOf(pid);
  const d1 = batches.storeIn(miniflare);
  await migrateAll(d1, gatherBuild().migrations);
  await d1([
    { text: "INSERT INTO access_keys (hash, user, created_at) VALUES (?, 'bench', 0)", values: [sha256(KEY)] },
  ]);
  const kv = (await miniflare.getKVNamespace('OAUTH_KV')) as unknown as KVNamespace;
  const query = (statements: string[]) => d1(statements.map((text) => ({ text, values: [] })));
  return { url, kv, query, pid, startUp, close: () => miniflare.dispose() };
}
