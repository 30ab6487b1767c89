import { parse } from 'smol-toml';
import { describe, expect, test } from 'vitest';
import { requireTarget } from '../../commands/deploy/target.ts';
import { addEnvironment } from '../../commands/environment/add.ts';
import { removeExample } from '../../commands/tailor/examples.mjs';
import { Project } from '../../commands/tailor/project.mjs';
import { copyOfStarter, scratchFolder } from '../support/project.ts';

const project = copyOfStarter(scratchFolder());
const SHIPPED = project.read('wrangler.toml');
const OWNERS = `routes = [{ pattern = "mcp.example.test", custom_domain = true }]
workers_dev = false
${SHIPPED.replace('binding = "DB"', '$&\ndatabase_id = "1111"').replace('binding = "OAUTH_KV"', '$&\nid = "2222"')}
[secrets]
required = ["SIGNING_KEYS", "API_TOKEN"]

[vars] # ours
PUBLIC_URL = "https://mcp.example.test"
GREETING = """
[env.staging] # is not a table
It's "$&" \\\\ 🙂"""
"A.B" = { list = [{ n = 1 }], empty = {} }

[[r2_buckets]]
binding = "FILES"
bucket_name = "files"

[[queues.producers]]
binding = "JOBS"
queue = "jobs"

[[queues.consumers]]
queue = "jobs"

[[services]]
binding = "BILLING"
service = "billing"

[[hyperdrive]]
binding = "CUSTOMERS"
id = "4444"

[[durable_objects.bindings]]
name = "LEDGER"
class_name = "Ledger"
script_name = "books"

[ai]
binding = "AI"
`;

function tailored(text, name = 'staging') {
  project.write('wrangler.toml', text);
  const files = new Project(project.folder);
  const said = addEnvironment(files, name).join('\n');
  files.save();
  const written = project.read('wrangler.toml');
  return { said, written, environment: parse(written).env[name] };
}

function target(text, env = 'staging') {
  project.write('wrangler.toml', text);
  return requireTarget({ env, config: `${project.folder}/wrangler.toml` });
}

describe('npm run tailor -- --env', () => {
  test("gives every binding, the owner's secrets and variables, its own stores and limits, and no route", () => {
    const { said, written } = tailored(OWNERS);
    expect(written.startsWith(OWNERS)).toBe(true);
    const { config: production } = target(written, '');
    const { PUBLIC_URL: _address, ...vars } = production.vars;
    const { config } = target(written);
    expect(config.vars).toEqual(vars);
    expect(config.d1_databases).toEqual([{ binding: 'DB', database_name: 'mcp-edge-starter-staging' }]);
    expect(config.kv_namespaces).toEqual([{ binding: 'OAUTH_KV' }, { binding: 'EXPORTS' }]);
    expect(config).toMatchObject({
      name: 'mcp-edge-starter-staging',
      routes: [],
      workers_dev: true,
      secrets: { required: ['SIGNING_KEYS', 'API_TOKEN'] },
      durable_objects: { bindings: production.durable_objects.bindings.map(({ name }) => ({ name })) },
      ratelimits: production.ratelimits.map(({ name, simple }) => ({ name, simple })),
      r2_buckets: [{ binding: 'FILES', bucket_name: 'files-staging' }],
      queues: { producers: [{ queue: 'jobs-staging' }], consumers: [{ queue: 'jobs-staging' }] },
      ai: { binding: 'AI' },
    });
    const limits = [...config.ratelimits, ...production.ratelimits].map(({ namespace_id }) => namespace_id);
    expect(new Set(limits).size).toBe(limits.length);
    expect(said).toContain('so check each: GREETING, A.B.');
  });

  test("binds nothing to production's other Workers or outside databases", () => {
    const { said, written, environment } = tailored(OWNERS);
    expect(environment.services).toEqual([{ binding: 'BILLING', service: 'billing-staging' }]);
    expect(environment.durable_objects.bindings.at(-1)).toMatchObject({ name: 'LEDGER', script_name: 'books-staging' });
    expect(environment.hyperdrive).toBeUndefined();
    expect(said).toMatch(/its own: CUSTOMERS\..*deploy them first: books-staging, billing-staging\./s);
    expect(tailored(written)).toMatchObject({ written, said: expect.stringContaining('its own: CUSTOMERS.') });
    const own = `${written}\n[[env.staging.hyperdrive]]\nbinding = "CUSTOMERS"\nid = "5555"\n`;
    expect(tailored(own).said).toContain('lacks nothing');
  });

  test('copies nothing that is inherited', () => {
    expect(Object.keys(tailored(SHIPPED).environment).join(' ')).toBe(
      'routes workers_dev d1_databases kv_namespaces durable_objects ratelimits',
    );
  });

  test('changes nothing the second time, and a second environment leaves the first alone', () => {
    const { written } = tailored(OWNERS);
    expect(tailored(written)).toMatchObject({ written, said: expect.not.stringContaining('Wrote') });
    expect(tailored(written, 'qa').written.startsWith(written)).toBe(true);
  });

  test('adds what an environment lacks, and keeps its values and comments', () => {
    const byHand = `${OWNERS}
# For the team.
[env.staging]
route = "staging.example.test/*" # asked for by Ada
secrets = { required = ["SIGNING_KEYS", "DEBUG_TOKEN"] }
vars = { GREETING = "Hi # there", "A.B" = { list = [] } }

[[env.staging.d1_databases]]
binding   = 'DB' # made by hand
database_id = '3333'
`;
    const { written, environment } = tailored(byHand);
    expect(environment).toMatchObject({ route: 'staging.example.test/*', d1_databases: [{ database_id: '3333' }] });
    expect(environment.secrets.required).toEqual(['SIGNING_KEYS', 'DEBUG_TOKEN', 'API_TOKEN']);
    expect(environment.vars).toEqual({ GREETING: 'Hi # there', 'A.B': { list: [] } });
    for (const kept of ['# For the team.', '# asked for by Ada', "binding   = 'DB' # made by hand"])
      expect(written).toContain(kept);
    // Wrangler prefers an inherited `routes` to the environment's own `route`.
    expect(() => target(written)).toThrow("production's address");
  });

  test('adds the consumer of a later queue, which has no binding to be known by', () => {
    const { environment } = tailored(`${tailored(OWNERS).written}\n[[queues.consumers]]\nqueue = "mail"\n`);
    expect(environment.queues.consumers).toEqual([{ queue: 'jobs-staging' }, { queue: 'mail-staging' }]);
  });

  test('removing an example later takes its bindings out of the environment too', () => {
    tailored(SHIPPED);
    const files = new Project(project.folder);
    removeExample(files, 'workspaces');
    expect(files.read('wrangler.toml')).not.toMatch(/WORKSPACES|EXPORTS/);
    expect(target(files.read('wrangler.toml')).config.durable_objects.bindings).toHaveLength(2);
  });

  test.for([
    ['Staging!', SHIPPED, 'small letters'],
    ['x'.repeat(50), SHIPPED, 'small letters'],
    ['staging', `env.staging.minify = false\n${SHIPPED}`, 'Nothing was changed'],
  ])('refuses the name %s, or a file that it cannot edit safely', ([name, text, said]) => {
    expect(() => tailored(text, name)).toThrow(said);
    expect(project.read('wrangler.toml')).toBe(text);
  });
});

describe('a deploy refuses an environment that', () => {
  const { written } = tailored(OWNERS);
  const changed = (line) => written.replace('routes = []', line);

  test.for([
    ['inherits the custom domain', changed(''), 'address, mcp.example.test'],
    ['has a route on the same host', changed('routes = ["https://MCP.example.test/staging/*"]'), 'address'],
    [
      'has the same PUBLIC_URL',
      written.replace('.vars]', '$&\nPUBLIC_URL = "https://mcp.example.test/mcp"'),
      'address',
    ],
    ['has the same name', changed('routes = []\nname = "mcp-edge-starter"'), "production's Worker"],
    ['finds the database by its name', written.replace('starter-staging', 'starter'), "production's data"],
    ['lacks a binding', written.replace(/\[\[env.staging.kv_namespaces]]\n.*/, ''), /lacks OAUTH_KV.*npm run tailor/],
    ['is not there', OWNERS, 'npm run tailor -- --env staging'],
  ])('%s', ([, text, said]) => {
    expect(() => target(text)).toThrow(said);
  });
});
