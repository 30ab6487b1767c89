import { randomHex } from '../../src/base/crypto.ts';
import type { Store } from '../../src/storage/store.ts';
import { type ConfigChoice, configOf, wranglerFlags } from '../config.ts';
import { batchWorker } from './batch-worker.ts';
import { bindingsOf, type WorkerBindings } from './bindings.ts';
import { asMiniflareModules, bundleWorker, type WorkerModule } from './bundle.ts';

/** The project's real bundle, with the bindings of wrangler.toml and made-up secrets. */
export interface ProjectWorker extends WorkerBindings {
  modules: WorkerModule[];
}

export async function bundleProject({ config, env }: ConfigChoice = {}): Promise<ProjectWorker> {
  const { main, requiredSecrets, env: chosen } = configOf({ config, env });
  const [modules, worker] = await Promise.all([
    bundleWorker(main, undefined, wranglerFlags({ config, env })),
    // Wrangler would demand a local Postgres for these.
    bindingsOf(config ?? 'wrangler.toml', chosen, { hyperdrive: [] }),
  ]);
  // A feature may hand a secret to a library's constructor while it loads.
  const secrets = Object.fromEntries([...requiredSecrets, 'SIGNING_KEYS'].map((name) => [name, randomHex(32)]));
  return { ...worker, modules, bindings: { ...worker.bindings, ...secrets, AUTO_MIGRATE: 'false' } };
}

/** Runs it on workerd for as long as `work` takes. The storage is empty, and is thrown away. */
export async function whileRunning<T>(
  worker: ProjectWorker,
  work: (origin: string, d1: Store) => Promise<T>,
): Promise<T> {
  const { convertV4MiniflareOptions, Miniflare } = await import('miniflare');
  const batches = batchWorker(worker.d1Databases);
  const workers = [{ ...worker, ...asMiniflareModules(worker.modules) }, batches.options];
  const miniflare = new Miniflare({
    ...convertV4MiniflareOptions({ workers } as never),
    cf: false,
    // A feature that prints while it loads must not get into a command's output.
    handleStructuredLogs() {},
  });
  try {
    return await work((await miniflare.ready).origin, batches.storeIn(miniflare));
  } finally {
    // This repeats a failure to start.
    await miniflare.dispose().catch(() => {});
  }
}
