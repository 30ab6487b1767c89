import { readdirSync } from 'node:fs';
import { afterAll, afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { gatherBuild } from '../../commands/build/gather.ts';
import { checkRollout } from '../../commands/deploy/rollout.ts';
import { WRANGLER } from '../../commands/wrangler.ts';
import { message } from '../../testing/wire.ts';
import { startCloudflare } from '../support/cloudflare.ts';
import { copyOfStarter, scratchFolder } from '../support/project.ts';

const NAME = 'mcp-edge-starter';
const ORIGIN = `https://${NAME}.test.workers.dev`;
const UPLOAD = /^PUT \/workers\/scripts\/[^/]+$/;

const GITHUB = '[vars]\nSIGN_IN = "GitHub"\nSIGN_IN_CLIENT_ID = "ours"\nSIGN_IN_ALLOW = "ada"\n';

const cloudflare = await startCloudflare();
const project = copyOfStarter(scratchFolder());
project.edit(
  'wrangler.toml',
  (text) => `${text}\n[[r2_buckets]]\nbinding = "UPLOADS"\n\n[[d1_databases]]\nbinding = "REPORTS"\n`,
);
const temporary = scratchFolder();
afterAll(() => cloudflare.close());
afterEach(() => {
  expect(cloudflare.unknown).toEqual([]);
  cloudflare.calls.length = 0;
});

const environment = { ...cloudflare.env, CI: '', TMPDIR: temporary };
const deploy = (args = [], env = {}) => project.command(['deploy', ...args], { ...environment, ...env }).ended;
const wrangler = (...args) => project.node([WRANGLER, ...args], environment);
const signingKeys = () => cloudflare.binding(NAME, 'SIGNING_KEYS').text;
const keyHolders = async () => (await cloudflare.sql(NAME, 'SELECT user FROM access_keys')).map(({ user }) => user);

const healthAt = async (origin = ORIGIN) => (await cloudflare.fetch(`${origin}/health`)).json();

async function userOf(key) {
  const response = await cloudflare.fetch(`${ORIGIN}/mcp`, message('tools/call', { name: 'whoami' }, { key }));
  return (await response.json()).result?.structuredContent.user;
}

// One account's history, in order.
describe('npm run deploy', { timeout: 480_000 }, () => {
  const original = project.read('wrangler.toml');
  project.edit(
    'src/features.ts',
    (text) => `import { waitUntil } from 'cloudflare:workers';\n${text}void waitUntil;\n`,
  );
  let firstKey;
  let connectionKeys;
  let firstSigningKeys;

  test('a dry run asks nothing of the account, and goes on if the machine cannot run workerd', async () => {
    const { status, output } = await deploy(['--dry-run'], { MINIFLARE_WORKERD_PATH: '/usr/bin/false' });
    expect(output).toMatch(/could not be run here.*checks no definition.*--dry-run: exiting now/s);
    expect([status, cloudflare.calls]).toEqual([0, []]);
  });

  test('the tables are there before the upload, and a failed upload leaves no secret on disk', async () => {
    cloudflare.failOnce(UPLOAD);
    const { status, output } = await deploy();
    expect([status, cloudflare.workers.size], output).toEqual([1, 0]);
    expect(cloudflare.calls.at(-1)).toMatch(UPLOAD);
    const applied = await cloudflare.sql(NAME, 'SELECT name FROM d1_migrations');
    expect(applied.map(({ name }) => name)).toEqual(gatherBuild().migrations.map(({ name }) => name));
    expect(readdirSync(temporary).filter((name) => name.startsWith('mcp-deploy'))).toEqual([]);
    expect(project.has('wrangler.deploy.json')).toBe(false);
  });

  test('the retry takes over what that attempt made, and ends with a working server and a first key', async () => {
    const made = structuredClone(cloudflare.namespaces);
    expect(made.map(({ title }) => title)).toContain(`${NAME}-oauth-kv`);
    const { status, output } = await deploy();
    expect(status, output).toBe(0);
    expect(cloudflare.namespaces).toEqual(made);
    expect(cloudflare.binding(NAME, 'OAUTH_KV').namespace_id).toBe(made[0].id);
    expect([cloudflare.buckets.length, cloudflare.binding(NAME, 'UPLOADS').bucket_name]).toEqual([
      1,
      `${NAME}-uploads`,
    ]);
    expect(cloudflare.databases.map(({ name }) => name)).toEqual([NAME, `${NAME}-reports`]);
    expect(output).toContain(`MCP endpoint: ${ORIGIN}/mcp`);
    expect(output).toMatch(/ok +whoami +signed in/);
    expect(output).toContain('The sign-in page asks for an access key.');
    expect(output).not.toMatch(/FAIL|WARNING: Cloudflare/);
    expect([cloudflare.rollouts.get(NAME).answers, cloudflare.crons.get(NAME)]).toEqual([[], 1]);

    firstKey = project.read(`.wrangler/${NAME}.key`).trim();
    firstSigningKeys = signingKeys();
    expect(firstSigningKeys).toMatch(/^[0-9a-f]{64}$/);
    expect(await userOf(firstKey)).toBe('me');
    expect(output).not.toMatch(new RegExp(`mcpk_|${firstSigningKeys}`));
    expect(project.read('wrangler.toml')).toBe(original);
    // The shop has an event, and no connection.
    connectionKeys = project.read(`.wrangler/${NAME}.connection-keys`).trim();
    expect(connectionKeys).toMatch(/^\w{64}$/);
    expect(cloudflare.binding(NAME, 'CONNECTION_KEYS').text).toBe(connectionKeys);
    expect(output).not.toContain(connectionKeys);
  });

  test('a failure to list the secrets is not taken to mean that there are none', async () => {
    cloudflare.failOnce(/secrets$/);
    expect((await deploy()).status).toBe(1);
    expect(cloudflare.calls).toEqual([`GET /workers/scripts/${NAME}/secrets`]);
  });

  test('a migration that fails is named, and keeps the new code from being uploaded', async () => {
    project.write('migrations/0099_notes.sql', 'CREATE TABLE notes (text TEXT');
    const { status, output } = await deploy();
    expect(output).toContain('The migration 0099_notes.sql failed, and changed nothing');
    expect([status, cloudflare.calls.filter((call) => UPLOAD.test(call))], output).toEqual([1, []]);
  });

  test('an address on localhost is refused before any change', async () => {
    const features = project.read('src/features.ts');
    const definition = "defineConnection({ name: 'desk', baseUrl: 'http://localhost:3000', auth: 'none' });";
    project.write('src/features.ts', `import { defineConnection } from '@mcp-edge/kit';\n${features}${definition}\n`);
    project.write('wrangler.toml', `${original}\n[vars]\nPUBLIC_URL = "http://127.0.0.1:8787"\n`);
    const { status, output } = await deploy();
    project.write('src/features.ts', features);
    project.write('wrangler.toml', original);
    expect(output).toMatch(/PUBLIC_URL is on localhost.*connection desk is on localhost.*DESK_BASE_URL/s);
    expect([status, cloudflare.calls]).toEqual([1, [`GET /workers/scripts/${NAME}/secrets`]]);
  });

  test('a second deploy migrates, keeps the keys and the storage, takes new secrets, and outlasts a refused cron', async () => {
    project.write('migrations/0099_notes.sql', 'CREATE TABLE notes (text TEXT);');
    const definition = "defineConnection({ name: 'desk', baseUrl: 'https://desk.invalid', auth: 'oauth' });";
    project.edit(
      'src/features.ts',
      (text) => `import { defineConnection } from '@mcp-edge/kit';\n${text}${definition}\n`,
    );
    project.edit('src/features.ts', (text) => text.replace(/version: '.*'/, "version: '7.0.0'"));
    project.write('wrangler.toml', `${original}\n${GITHUB}`);
    cloudflare.crons.set('others', 5);
    onTestFinished(() => void cloudflare.crons.delete('others'));
    const before = await healthAt();
    const { status, output } = await deploy([], {
      SIGNING_KEYS: 'a-local-value-that-must-not-be-uploaded',
      CONNECTION_KEYS: 'a-local-value-that-must-not-be-uploaded',
      DESK_CLIENT_ID: 'ours',
      SIGN_IN_CLIENT_SECRET: 'theirs',
    });
    expect(status, output).toBe(0);
    const { deploy_id } = await healthAt();
    expect(deploy_id).not.toBe(before.deploy_id);
    expect(output).toContain(`in order in version 7.0.0 (${deploy_id})`);
    expect(cloudflare.workers.get(NAME).annotations['workers/tag']).toBe(deploy_id);
    expect(await cloudflare.sql(NAME, 'SELECT * FROM notes')).toEqual([]);
    expect(cloudflare.calls.filter((call) => /^POST \/(d1\/database|storage\/kv\/namespaces)$/.test(call))).toEqual([]);
    expect([signingKeys(), await keyHolders(), await userOf(firstKey)]).toEqual([firstSigningKeys, ['me'], 'me']);

    expect(cloudflare.binding(NAME, 'DESK_CLIENT_ID').text).toBe('ours');
    expect(output).toContain(
      `needs DESK_CLIENT_SECRET. Its redirect URI is ${ORIGIN}/account/connections/desk/callback`,
    );
    expect(cloudflare.binding(NAME, 'CONNECTION_KEYS').text).toBe(connectionKeys);
    expect(output).toContain(`callback must be ${ORIGIN}/authorize/callback`);
    expect(output).toContain('People sign in with GitHub.');
    expect(output).not.toMatch(/CONNECTION_KEYS|asks for an access key/);
    expect(output).toContain('WARNING: Cloudflare refused the cron trigger');
  });

  test('healthy old code does not pass for the new, and the wait for it ends', async () => {
    const direct = globalThis.fetch;
    const { origin } = new URL(cloudflare.env.CLOUDFLARE_API_BASE_URL);
    vi.stubGlobal('fetch', (url, init) => direct(`${origin}/edge?${new URLSearchParams({ url: String(url) })}`, init));
    onTestFinished(() => void vi.unstubAllGlobals());
    expect(await checkRollout(new URL('/mcp', ORIGIN), 'never-uploaded', firstKey, 0)).toEqual([
      { mark: 'FAIL', name: 'Rollout', text: expect.stringContaining('still served by other code') },
    ]);
  });

  test('plain wrangler serves for a later deploy', async () => {
    const { namespace_id } = cloudflare.binding(NAME, 'OAUTH_KV');
    const { status, output } = await wrangler('deploy');
    expect(status, output).toBe(0);
    expect(cloudflare.binding(NAME, 'OAUTH_KV').namespace_id).toBe(namespace_id);
    expect([signingKeys(), await userOf(firstKey)]).toEqual([firstSigningKeys, 'me']);
  });

  test('a flag that npm kept, or an environment that would share the database, stops it before any call', async () => {
    expect((await deploy([], { npm_config_env: 'staging' })).output).toContain('npm kept --env');
    expect((await deploy(['--env', 'staging'])).output).toContain("would use production's data");
    expect(cloudflare.calls).toEqual([]);
  });
});
