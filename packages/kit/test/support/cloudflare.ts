import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { Hono } from 'hono';
import { convertV4MiniflareOptions, fetch as forward, Miniflare } from 'miniflare';
import { unstable_splitSqlQuery } from 'wrangler';
import { faultOfUpload } from './cloudflare-rules.ts';

/** As many as the Free plan allows. */
const DATABASE_IDS = Array.from({ length: 10 }, () => randomUUID());

const MAX_CRONS = 5;

/** Has the rights that Cloudflare's docs list for the token of Workers Builds, so none to D1. New ones are reported to have more. */
export const BUILDS_TOKEN = 'builds-token';

// Who gives each of the first answers after an upload: the new code (+), no Worker at all (?), or the old code (-).
// A new Worker looks steady for a while, and then fails once more.
const ROLLOUTS = { first: '?+?+?+++++++?', later: '--+-' };

const ok = (result) => Response.json({ success: true, errors: [], messages: [], result });
const fail = (status, code, message, meta) =>
  Response.json({ success: false, errors: [{ code, message, meta }], messages: [], result: null }, { status });

/**
 * A loopback stand-in for one account of Cloudflare's API, written from what wrangler sends and expects. An uploaded
 * Worker really runs, on workerd, with the uploaded bindings and on the database that the API's queries reach. Where
 * users report that Cloudflare is awkward, so is this: in its rollouts, its cron triggers and how it splits SQL.
 */
export async function startCloudflare() {
  const folder = await mkdtemp(join(tmpdir(), 'mcp-cloudflare-'));
  const account = {
    workers: new Map(),
    databases: [],
    namespaces: [],
    buckets: [],
    domains: new Map(),
    calls: [],
    unknown: [],
  };
  /** The number of cron triggers, by Worker. */
  const crons = new Map();
  /** By Worker: the answers still to come, as in ROLLOUTS, and the code that it had before. */
  const rollouts = new Map();
  const faults = [];
  /** What a Worker gets for an address that is not on this machine. Nothing is ever sent there. */
  const internet = { answer: (_request) => new Response('Outside the test.', { status: 502 }) };
  const outboundService = (request) =>
    ['127.0.0.1', 'localhost'].includes(new URL(request.url).hostname)
      ? forward(request, { redirect: 'manual' })
      : internet.answer(request);

  const storage = { name: 'storage', modules: true, script: 'export default {}', d1Databases: DATABASE_IDS };
  const running = () => [...account.workers.values(), ...[...rollouts.values()].flatMap(({ old }) => old ?? [])];
  const options = () => ({
    ...convertV4MiniflareOptions({
      workers: [storage, ...running().map((worker) => ({ ...toMiniflare(worker), outboundService }))],
    }),
    cf: false,
    resourcePersistencePath: folder,
    handleStructuredLogs() {},
  });
  const miniflare = new Miniflare(options());
  const findDatabase = (which) => account.databases.find(({ name, uuid }) => which === name || which === uuid);
  const createDatabase = (name) => account.databases.push({ uuid: DATABASE_IDS[account.databases.length], name });
  async function query(which, text, split = splitAsD1) {
    const db = await miniflare.getD1Database(findDatabase(which).uuid, 'storage');
    return db.batch(split(text).map((statement) => db.prepare(statement)));
  }

  const api = new Hono();
  const ofWorker = (answer) => (c) => {
    const worker = account.workers.get(c.req.param('name'));
    return worker ? answer(worker, c) : fail(404, 10007, 'This Worker does not exist on your account.');
  };
  const reading = (path, answer) =>
    api.get(
      path,
      ofWorker((worker) => ok(answer(worker))),
    );
  const secretsOf = ({ bindings }) => bindings.filter(({ type }) => type === 'secret_text');
  const subdomainOf = ({ name, enabled }) => ({
    enabled,
    previews_enabled: false,
    url: `https://${name}.test.workers.dev`,
  });
  reading('/workers/services/:name', () => ({
    default_environment: {
      environment: 'production',
      script: { tag: 'tag', tags: [], last_deployed_from: 'wrangler' },
    },
  }));
  reading('/workers/scripts/:name/secrets', (worker) => secretsOf(worker).map(({ name, type }) => ({ name, type })));
  reading('/workers/scripts/:name/settings', ({ bindings }) => ({
    bindings: bindings.map((binding) => ({ ...binding, id: binding.database_id })),
  }));
  reading('/workers/scripts/:name/deployments', () => ({ deployments: [] }));
  reading('/workers/workers/:name', (worker) => ({ subdomain: subdomainOf(worker) }));
  api.get('/workers/subdomain', () => ok({ subdomain: 'test' }));
  api.patch('/workers/scripts/:name/script-settings', () => ok({}));
  api.put('/workers/scripts/:name/schedules', async (c) => {
    const wanted = new Map(crons).set(c.req.param('name'), (await c.req.json()).length);
    if ([...wanted.values()].reduce((sum, count) => sum + count) > MAX_CRONS)
      return fail(400, 10072, 'workers.api.error.too_many_crons');
    crons.set(c.req.param('name'), wanted.get(c.req.param('name')));
    return ok({});
  });
  api.post(
    '/workers/scripts/:name/subdomain',
    ofWorker(async (worker, c) => ok(subdomainOf(Object.assign(worker, await c.req.json())))),
  );
  api.post('/workers/scripts/:name/domains/changeset', () =>
    ok({ added: [], removed: [], updated: [], conflicting: [] }),
  );
  api.put('/workers/scripts/:name/domains/records', async (c) => {
    for (const { hostname } of (await c.req.json()).origins) account.domains.set(hostname, c.req.param('name'));
    return ok({});
  });

  api.put('/workers/scripts/:name', async (c) => {
    const name = c.req.param('name');
    const form = await c.req.formData();
    const metadata = JSON.parse(form.get('metadata'));
    const before = account.workers.get(name) ?? { bindings: [], enabled: false };
    const kept = before.bindings.filter(({ type }) => metadata.keep_bindings?.includes(type));
    const bindings = new Map(kept.map((binding) => [binding.name, binding]));
    for (const sent of metadata.bindings) {
      const binding = sent.type === 'inherit' ? before.bindings.find((old) => old.name === sent.name) : sent;
      if (!binding) return fail(400, 10057, `inherit binding '${sent.name}' is invalid`);
      bindings.set(sent.name, binding);
    }
    const script = await form.get(metadata.main_module).text();
    const worker = { ...metadata, enabled: before.enabled, name, script, bindings: [...bindings.values()] };
    const fault = faultOfUpload(worker, before, account);
    if (fault) return fail(400, fault.code, fault.message, fault.meta);
    const old = before.script && { ...before, name: `${name}-before` };
    rollouts.set(name, { old, answers: [...ROLLOUTS[old ? 'later' : 'first']] });
    account.workers.set(name, worker);
    await miniflare.setOptions(options());
    return ok({ id: name, etag: 'etag', deployment_id: randomUUID(), startup_time_ms: 1 });
  });
  async function putSecret(worker, { name, text }) {
    const others = worker.bindings.filter((binding) => binding.name !== name || binding.type !== 'secret_text');
    if (others.some((binding) => binding.name === name)) return fail(400, 10053, `The name ${name} is already in use.`);
    worker.bindings = [...others, { name, text, type: 'secret_text' }];
    await miniflare.setOptions(options());
    return ok({ name, type: 'secret_text' });
  }
  api.put(
    '/workers/scripts/:name/secrets',
    ofWorker(async (worker, c) => putSecret(worker, await c.req.json())),
  );

  const page = (c, all) => ok(Number(c.req.query('page') ?? 1) === 1 ? all : []);
  api.get('/storage/kv/namespaces', (c) => page(c, account.namespaces));
  api.post('/storage/kv/namespaces', async (c) => {
    const { title } = await c.req.json();
    if (account.namespaces.some((other) => other.title === title))
      return fail(400, 10014, 'The namespace already exists.');
    account.namespaces.push({ id: randomUUID().replaceAll('-', ''), title });
    return ok(account.namespaces.at(-1));
  });
  const findBucket = (name) => account.buckets.find((bucket) => bucket.name === name);
  api.get('/r2/buckets', () => ok({ buckets: account.buckets }));
  api.get('/r2/buckets/:name', (c) => {
    const bucket = findBucket(c.req.param('name'));
    return bucket ? ok(bucket) : fail(404, 10006, 'The specified bucket does not exist.');
  });
  api.post('/r2/buckets', async (c) => {
    const { name } = JSON.parse(await c.req.text());
    if (!/^[a-z\d][a-z\d-]{1,61}[a-z\d]$/.test(name)) return fail(400, 10005, 'The bucket name is not valid.');
    if (findBucket(name)) return fail(409, 10004, 'The bucket already exists.');
    account.buckets.push({ name, creation_date: new Date().toISOString() });
    return ok(findBucket(name));
  });
  api.get('/d1/database', (c) => page(c, account.databases));
  api.post('/d1/database', async (c) => {
    const { name } = await c.req.json();
    if (findDatabase(name)) return fail(409, 7502, 'The database already exists.');
    if (account.databases.length === DATABASE_IDS.length) return fail(400, 7406, 'The account has too many databases.');
    createDatabase(name);
    return ok(account.databases.at(-1));
  });
  api.get('/d1/database/:which', (c) => {
    const database = findDatabase(c.req.param('which'));
    return database ? ok(database) : fail(404, 7404, 'The database could not be found.');
  });
  api.post('/d1/database/:which/query', async (c) =>
    query(c.req.param('which'), (await c.req.json()).sql).then(ok, (error) => fail(400, 7500, error.message)),
  );

  const app = new Hono();
  app.use('/client/*', async (c, next) => {
    const call = `${c.req.method} ${c.req.path.replace('/client/v4/accounts/test-account', '')}`;
    account.calls.push(call);
    const allowed = call.includes(' /d1/') ? ['test-token'] : ['test-token', BUILDS_TOKEN];
    if (!allowed.includes(c.req.header('authorization')?.replace('Bearer ', '')))
      return fail(403, 10000, 'Authentication error');
    const fault = faults.findIndex((pattern) => pattern.test(call));
    if (fault < 0) return next();
    faults.splice(fault, 1);
    return fail(400, 10013, 'A failure that the test asked for.');
  });
  app.route('/client/v4/accounts/test-account', api);
  // Wrangler asks who the token is after a refusal.
  app.get('/client/v4/user/tokens/verify', () => ok({ status: 'active' }));
  app.get('/client/v4/user', () => ok({ email: 'owner@example.test' }));
  app.get('/client/v4/accounts', (c) => page(c, [{ id: 'test-account', name: 'Test' }]));
  app.get('/client/v4/memberships', (c) => page(c, [{ account: { id: 'test-account', name: 'Test' }, roles: [] }]));
  app.all('/edge', async (c) => {
    const url = new URL(c.req.query('url'));
    const name = account.domains.get(url.hostname) ?? url.hostname.replace('.test.workers.dev', '');
    const isServed = account.domains.has(url.hostname) || account.workers.get(name)?.enabled;
    const turn = c.req.query('settled') ? '+' : rollouts.get(name)?.answers.shift();
    if (!isServed || turn === '?') return c.text('error code: 1042', 404);
    const body = c.req.method === 'POST' ? await c.req.text() : undefined;
    const headers = { ...c.req.header(), host: url.host, 'accept-encoding': 'identity' };
    const worker = await miniflare.getWorker(turn === '-' ? rollouts.get(name).old.name : name);
    return worker.fetch(url, { method: c.req.method, headers, body, redirect: 'manual' });
  });
  app.notFound((c) => {
    account.unknown.push(`${c.req.method} ${c.req.path}`);
    return fail(404, 7000, 'No route for that URI.');
  });

  const server = createServer(async (incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const body = method === 'GET' ? undefined : await buffer(incoming);
    const response = await app.request(url, { method, headers, body });
    outgoing.writeHead(response.status, Object.fromEntries(response.headers));
    outgoing.end(Buffer.from(await response.arrayBuffer()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${server.address().port}`;

  return {
    ...account,
    crons,
    rollouts,
    createDatabase,
    internet,
    /** As the dashboard does. */
    setSecret: (worker, name, text) => putSecret(account.workers.get(worker), { name, text }),
    /** With these, wrangler and the scripts reach this stand-in and nothing else. */
    env: {
      CLOUDFLARE_API_BASE_URL: `${origin}/client/v4`,
      CLOUDFLARE_API_TOKEN: 'test-token',
      CLOUDFLARE_ACCOUNT_ID: 'test-account',
      WRANGLER_SEND_METRICS: 'false',
      WRANGLER_SEND_ERROR_REPORTS: 'false',
      WRANGLER_HIDE_BANNER: 'true',
      NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} --import=${import.meta.resolve('./loopback-only.ts')}`,
    },
    /** The next API call that matches, such as `PUT /workers/scripts/NAME`, fails. */
    failOnce: (pattern) => faults.push(pattern),
    binding: (worker, name) => account.workers.get(worker).bindings.find((binding) => binding.name === name),
    sql: async (database, text) => (await query(database, text, unstable_splitSqlQuery)).at(-1).results,
    /** Reaches the newest code, as a request does once the rollout is over. */
    fetch: (url, init) => fetch(`${origin}/edge?${new URLSearchParams({ url, settled: 'true' })}`, init),
    async close() {
      server.closeAllConnections();
      server.close();
      await miniflare.dispose();
      await rm(folder, { recursive: true, force: true });
    },
  };
}

/** The worst that is reported: comments are not recognised, and a trigger stays whole only on one line. */
function splitAsD1(text) {
  const parts = text.match(/(?:\bBEGIN\b.*\bEND\b|'[^']*'|[^;])+/g).filter((part) => part.trim());
  if (parts.some((part) => !part.replace(/--.*/g, '').trim())) throw new Error('SQL code did not contain a statement.');
  return parts;
}

function toMiniflare({ name, script, bindings, compatibility_date, compatibility_flags }) {
  const ofType = (type, value) =>
    Object.fromEntries(
      bindings.filter((binding) => type.test(binding.type)).map((binding) => [binding.name, value(binding)]),
    );
  return {
    name,
    script,
    modules: true,
    compatibilityDate: compatibility_date,
    compatibilityFlags: compatibility_flags,
    bindings: ofType(/_text$|^json$/, ({ text, json }) => text ?? json),
    r2Buckets: ofType(/^r2_bucket$/, ({ bucket_name }) => bucket_name),
    d1Databases: ofType(/^d1$/, ({ database_id }) => database_id),
    kvNamespaces: ofType(/^kv_namespace$/, ({ namespace_id }) => namespace_id),
    durableObjects: ofType(/^durable_object_namespace$/, ({ class_name }) => ({
      className: class_name,
      useSQLite: true,
    })),
    ratelimits: ofType(/^ratelimit$/, ({ namespace_id, simple }) => ({ namespace_id, simple })),
  };
}
