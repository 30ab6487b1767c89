import type { ChildProcess } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { statementsIn } from '../commands/build/sql.ts';
import { migrateAll } from '../commands/database/migrate-all.ts';
import { batchWorker } from '../commands/worker/batch-worker.ts';
import { asMiniflareModules } from '../commands/worker/bundle.ts';
import { mistakeIn } from '../commands/worker/mistake.ts';
import { newAccessKey } from '../src/auth/access-keys.ts';
import { sha256 } from '../src/base/crypto.ts';
import { parseJson } from '../src/base/json.ts';
import { type Bundle, bundle, withProbe } from './bundle.ts';
import { startRoundRobin } from './round-robin.ts';
import { varsForTests } from './settings.ts';
import type { Provider } from './sign-in/stand-in.ts';
import { withStrictBuckets } from './strict-buckets.ts';
import type { Json } from './wire.ts';
import { canFreeze, newestWorkerd } from './workerd.ts';

export const SIGNING_KEY = 'a-signing-key-that-only-tests-ever-use';
export const CONNECTION_KEY = 'an-encryption-key-that-only-tests-ever-use';

export interface RuntimeOptions {
  /** Another Worker to bundle, such as one with fixture tools. */
  entry?: string;
  /** Settings and secrets. */
  vars?: Record<string, unknown>;
  /** Durable Object classes of that Worker that wrangler.toml does not bind, by binding. */
  objects?: Record<string, string>;
  /** R2 bindings of that Worker that wrangler.toml lacks. */
  buckets?: string[];
  /** Requests a minute by binding. Those not named are out of reach. */
  limits?: Record<string, number>;
  /** SQL to run after the migrations. */
  schema?: string;
  /** Answers the Worker's own `fetch` calls with a Response, in place of the network. */
  outbound?: (request: Request) => unknown;
  /** Keeps wrangler.toml's way of signing in, with a stand-in for its identity provider. By default, keys are the way. */
  provider?: boolean;
  /** Opens V8's inspector. */
  inspectorPort?: number;
  /** Another project's folder, to run in place of this one. */
  project?: string;
  /** A folder that keeps the data after `close`. A later start on it applies only the new migrations. */
  storage?: string;
}

export type Runtime = Awaited<ReturnType<typeof startRuntime>>;

export interface KeyOptions {
  /** By default, none. */
  org?: string;
  /** By default, all. */
  scopes?: string[];
  expiresAt?: number | null;
}

/**
 * The real bundle on workerd, with the bindings of wrangler.toml: two instances that share storage, behind
 * round-robin. Your own .dev.vars is not used.
 */
export async function startRuntime({
  entry = 'src/index.ts',
  vars = {},
  objects = {},
  buckets = [],
  limits = {},
  schema = '',
  outbound: answerOthers,
  provider: hasProvider = false,
  inspectorPort,
  project,
  storage,
}: RuntimeOptions = {}) {
  const [bundled, { convertV4MiniflareOptions, Miniflare }] = await Promise.all([
    bundle(entry, project),
    import('miniflare'),
  ]);
  bundled.bindings.bindings = varsForTests(bundled.bindings.bindings, { hasProvider, given: vars });
  const provider = hasProvider
    ? await (await import('./sign-in/provider.ts')).providerFor({ ...bundled.bindings.bindings, ...vars })
    : undefined;
  const outbound = provider ? withProvider(provider, answerOthers) : answerOthers;
  const hasBuckets = buckets.length + Object.keys(bundled.bindings.r2Buckets ?? {}).length > 0;
  if (hasBuckets) bundled.modules = withStrictBuckets(bundled.modules);
  if (vars.PROBE_URL) bundled.modules = await withProbe(bundled.modules);
  const folder = storage ?? (await mkdtemp(join(tmpdir(), 'mcp-state-')));
  const logs: Json[] = [];
  let restarted = Promise.withResolvers<void>();
  let workerd: ChildProcess | undefined;
  let urls: URL[];

  const batches = batchWorker(bundled.bindings.d1Databases);
  const options = (settings: object) => ({
    ...convertV4MiniflareOptions({
      workers: [
        ...['a', 'b'].map((name) => instance(name, bundled, settings, { objects, buckets, limits, outbound })),
        batches.options,
      ],
    }),
    cf: false,
    inspectorPort,
    resourcePersistencePath: folder,
    unsafeInspectDurableObjects: true,
    unsafeHandleRuntimeRestart: () => restarted.resolve(),
    handleStructuredLogs({ message }: { message: string }) {
      const line: Json = parseJson(message) ?? { message };
      if (line.warning && !logs.some(({ name, warning }) => warning && name === line.name)) console.warn(line.warning);
      logs.push(line);
    },
  });
  const miniflare = new Miniflare(options(vars));
  const ready = async () => {
    urls = await Promise.all(['a', 'b'].map((name) => miniflare.unsafeGetDirectURL(name)));
    workerd = newestWorkerd();
  };
  await ready().catch(async (failure: unknown) => {
    // This repeats a failure to start.
    await miniflare.dispose().catch(() => {});
    if (!storage) await rm(folder, { recursive: true, force: true });
    const mistake = mistakeIn([...logs.map(({ message }) => message ?? ''), failure].join('\n'));
    throw mistake ? new Error(mistake, { cause: failure }) : failure;
  });
  const d1 = batches.storeIn(miniflare);
  await migrateAll(d1, bundled.build.migrations);
  if (schema) await d1(statementsIn(schema).map(({ text }) => ({ text, values: [] })));
  const balancer = await startRoundRobin(() => urls);

  const runtime = {
    miniflare,
    /** The stand-in for the identity provider, if one was asked for. */
    provider,
    /** Every line that the Worker has logged, parsed. */
    logs,
    origin: balancer.origin,
    url: `${balancer.origin}/mcp`,
    cutNextReply: balancer.cutNextReply,
    pid: () => workerd?.pid,

    /** Runs a transaction on D1. */
    d1,

    /** Runs a statement on D1, and gives its rows. */
    async sql(text: string, ...values: unknown[]): Promise<Json[]> {
      const [rows = []] = await d1([{ text, values }]);
      return rows;
    },

    /** The same inside the Durable Object of that name, which for a handle is its id. */
    async objectSql(className: string, name: string, text: string, ...values: Json[]): Promise<Json[]> {
      return (await miniflare.unsafeGetDurableObjectStorage('a', className, { name })).exec(text, ...values);
    },

    async createKey(user: string, { org, scopes, expiresAt = null }: KeyOptions = {}): Promise<string> {
      const key = newAccessKey();
      const granted = scopes ? JSON.stringify(scopes) : null;
      await runtime.sql(
        'INSERT INTO access_keys (hash, user, org, scopes, created_at, expires_at) VALUES (?, ?, ?, ?, ?, ?)',
        sha256(key),
        user,
        org ?? null,
        granted,
        Date.now(),
        expiresAt,
      );
      return key;
    },

    /** Fresh isolates with other settings, on the same storage. */
    async redeploy(changed: Record<string, unknown> = {}) {
      await miniflare.setOptions(options({ ...vars, ...changed }));
      await ready();
    },

    /** Kills workerd with SIGKILL, and waits until it has been started again on the same storage. */
    async crash() {
      restarted = Promise.withResolvers();
      workerd?.kill('SIGKILL');
      await restarted.promise;
      await ready();
    },

    /** Stops workerd while `work` runs, so that it then finds everything that was sent meanwhile at once. */
    async frozen(work: () => Promise<unknown>): Promise<void> {
      if (!canFreeze()) throw new Error('frozen() cannot pause workerd on Windows, which has no SIGSTOP.');
      workerd?.kill('SIGSTOP');
      await work().finally(() => workerd?.kill('SIGCONT'));
    },

    /** Runs the scheduled clean-up. */
    cron: async () => ((await miniflare.getWorker('a')) as Json).scheduled(),

    async close() {
      balancer.close();
      await miniflare.dispose();
      if (!storage) await rm(folder, { recursive: true, force: true });
    },
  };
  return runtime;
}

/** The provider hears each of the Worker's requests first. The rest go to `outbound`, or else to the network. */
function withProvider(provider: Provider, outbound: RuntimeOptions['outbound']) {
  return async (request: Request) => {
    const answer = await provider.answer(request);
    if (answer || outbound) return answer ?? outbound?.(request);
    const { fetch } = await import('miniflare');
    return fetch(request as never, { redirect: 'manual' });
  };
}

function instance(name: string, bundled: Bundle, settings: object, options: RuntimeOptions) {
  const { objects = {}, buckets = [], limits = {}, outbound: outboundService } = options;
  const worker: Json = structuredClone(bundled.bindings);
  for (const [binding, limiter] of Object.entries<Json>(worker.ratelimits))
    limiter.simple = { ...limiter.simple, limit: limits[binding] ?? 1e9 };
  for (const [binding, className] of Object.entries(objects))
    worker.durableObjects[binding] = { className, useSQLite: true };
  for (const binding of buckets) worker.r2Buckets = { ...worker.r2Buckets, [binding]: binding };
  if (name !== 'a') for (const object of Object.values<Json>(worker.durableObjects)) object.scriptName = 'a';
  const bindings = {
    ...worker.bindings,
    SIGNING_KEYS: SIGNING_KEY,
    CONNECTION_KEYS: CONNECTION_KEY,
    HEARTBEAT_SECONDS: '0.2',
    ...settings,
  };
  return {
    ...worker,
    ...asMiniflareModules(bundled.modules),
    name,
    bindings,
    outboundService,
    unsafeDirectSockets: [{ port: 0 }],
  };
}
