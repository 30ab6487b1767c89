import { execFile } from 'node:child_process';
import { globSync } from 'node:fs';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { extname, join, parse } from 'node:path';
import { promisify } from 'node:util';
import { chosenEnvironment } from '../environment/choose.ts';
import { WRANGLER, wranglersEnvironment } from '../wrangler.ts';

/** One of the files that make a Worker. The entry point comes first. */
export interface WorkerModule {
  name: string;
  type: 'ESModule' | 'Text' | 'Data' | 'CompiledWasm';
  contents: string | Uint8Array;
}

const TYPES: Record<string, WorkerModule['type']> = {
  '.js': 'ESModule',
  '.mjs': 'ESModule',
  '.bin': 'Data',
  '.wasm': 'CompiledWasm',
};

/** What `wrangler deploy` would upload for this entry point. */
export async function bundleWorker(
  entry: string,
  project?: string,
  flags = [`--env=${chosenEnvironment(undefined, project) ?? ''}`],
): Promise<WorkerModule[]> {
  const folder = await mkdtemp(join(tmpdir(), 'mcp-bundle-'));
  try {
    const args = [WRANGLER, 'deploy', entry, '--dry-run', '--upload-source-maps=false', `--outdir=${folder}`, ...flags];
    // The banner asks the registry for a newer version.
    const env = { ...wranglersEnvironment(), WRANGLER_HIDE_BANNER: 'true', WRANGLER_SEND_METRICS: 'false' };
    await promisify(execFile)(process.execPath, args, { env, cwd: project }).catch(({ stderr }) => {
      throw new Error(`${entry} could not be bundled.\n${stderr}`);
    });
    const main = `${parse(entry).name}.js`;
    const others = globSync('**/*.*', { cwd: folder, exclude: [main, '**/*.map', 'README.md'] });
    return await Promise.all(
      [main, ...others].map(async (name) => {
        const type = TYPES[extname(name)] ?? 'Text';
        const bytes = await readFile(join(folder, name));
        return { name, type, contents: type === 'ESModule' || type === 'Text' ? bytes.toString() : bytes };
      }),
    );
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** The same, as Miniflare takes it. */
export const asMiniflareModules = (modules: WorkerModule[]) => ({
  modulesRoot: tmpdir(),
  modules: modules.map(({ name, type, contents }) => ({ type, contents, path: join(tmpdir(), name) })),
});
