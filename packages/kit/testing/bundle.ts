import { existsSync } from 'node:fs';
import { readFile, rename, writeFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import type { BuildOptions } from 'esbuild';
import { gatherBuild, kitMigrations } from '../commands/build/gather.ts';
import { buildModule } from '../commands/build/search.ts';
import { inKit } from '../commands/kit-folder.ts';
import { bindingsOf, type WorkerBindings } from '../commands/worker/bindings.ts';
import { bundleWorker, type WorkerModule } from '../commands/worker/bundle.ts';
import type { Build } from '../src/storage/build.ts';

/** A Worker, ready to run. */
export interface Bundle {
  modules: WorkerModule[];
  bindings: WorkerBindings;
  build: Build;
}

export async function bundle(entry: string, project?: string): Promise<Bundle> {
  const once = project ? <T>(_name: string, make: () => Promise<T>) => make() : oncePerRun;
  // The kit's fixtures have none of the project's features, and without its tables theirs can have any name.
  const isFixture = resolve(entry).startsWith(inKit('test', 'fixtures'));
  const built = isFixture ? { ...gatherBuild(project), migrations: kitMigrations() } : gatherBuild(project);
  const [modules, bindings] = await Promise.all([
    once(entry, () => (isFixture ? bundleFixture(entry, built) : bundleWorker(entry, project))),
    once('wrangler.toml', () => bindingsOf(join(project ?? '.', 'wrangler.toml'))),
  ]);
  if (isFixture) bindings.durableObjects = Object.fromEntries(Object.entries(bindings.durableObjects).filter(isKits));
  return { modules, bindings, build: built };
}

const isKits = ([binding]: [string, unknown]) => binding === 'TASKS' || binding === 'HUBS';

/** The same Worker, behind the probe. */
export async function withProbe(modules: WorkerModule[]): Promise<WorkerModule[]> {
  const main = JSON.stringify(`./${modules[0]?.name}`);
  const contents = `import worker from ${main};
    import { probed } from ${JSON.stringify(inKit('testing/probed.ts'))};
    export * from ${main};
    export default probed(worker);`;
  const external = [...BUILT_IN, JSON.parse(main)];
  // The probe reports with the runtime's own fetch, which it takes before the kit can replace it.
  const banner = { js: "import fetch from './plain-fetch.js';" };
  return [
    await moduleOf('with-probe.js', { stdin: { contents, resolveDir: '.' }, external, banner }),
    { name: 'plain-fetch.js', type: 'ESModule', contents: 'export default fetch.bind(globalThis);' },
    ...modules,
  ];
}

const BUILT_IN = ['cloudflare:*', 'node:*'];

async function moduleOf(name: string, options: BuildOptions): Promise<WorkerModule> {
  const { build } = await import('esbuild');
  const { outputFiles } = await build({
    bundle: true,
    format: 'esm',
    target: 'es2024',
    conditions: ['workerd', 'worker', 'browser'],
    external: BUILT_IN,
    ...options,
    write: false,
  });
  return { name, type: 'ESModule', contents: outputFiles[0]?.text ?? '' };
}

/** Straight from esbuild, which takes a fifth of wrangler's time. */
async function bundleFixture(entry: string, built: Build): Promise<WorkerModule[]> {
  const fixture = await moduleOf('fixture.js', {
    entryPoints: [entry],
    minify: true,
    alias: { 'zod/v4': 'zod' },
    define: { 'process.env.NODE_ENV': '"production"' },
    plugins: [
      {
        name: 'build',
        setup(esbuild) {
          esbuild.onResolve({ filter: /^#build$/ }, ({ path }) => ({ path, namespace: 'build' }));
          esbuild.onLoad({ filter: /./, namespace: 'build' }, () => ({
            contents: buildModule(built, true),
            resolveDir: '.',
          }));
          esbuild.onResolve({ filter: /^skills\// }, ({ path, resolveDir }) => ({
            path: join(resolveDir, 'skills', basename(path)),
            namespace: 'skill',
          }));
          esbuild.onLoad({ filter: /./, namespace: 'skill' }, async ({ path }) => {
            const { buildSkill } = await import('../commands/build/skill.ts');
            return { contents: JSON.stringify(await buildSkill(path)), loader: 'json' };
          });
        },
      },
    ],
  });
  return [fixture];
}

/** The test files of one run share what they make, in the folder that global-setup.ts names. */
async function oncePerRun<T>(name: string, make: () => Promise<T>): Promise<T> {
  if (!process.env.TEST_BUNDLES) return make();
  const file = join(process.env.TEST_BUNDLES, encodeURIComponent(name));
  if (existsSync(file)) return deserialize(await readFile(file));
  const made = await make();
  const draft = `${file}.${crypto.randomUUID()}`;
  await writeFile(draft, serialize(made));
  await rename(draft, file);
  return made;
}
