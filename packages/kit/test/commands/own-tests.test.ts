import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { bareProject, SHELL } from '../support/bare-project.ts';

// An owner's `npm test`, in projects that differ from the starter.

const VITEST = 'node_modules/vitest/vitest.mjs';

const [oidc, external] = [...readFileSync('docs/sign-in.md', 'utf8').matchAll(/```toml\n(.*?)```/gs)].map(([, v]) => v);
const github = oidc.replace('"oidc"', '"github"').replace(/^SIGN_IN_ISSUER.*\n/m, '');

// Node cannot load this, and it has no `whoami`.
const FEATURE = `import { waitUntil } from 'cloudflare:workers';
import { defineTool, type Feature } from '@mcp-edge/kit';

const pay = defineTool({
  name: 'pay',
  description: 'Pay, after the user approves it in their browser.',
  access: 'signed-in',
  confirm: () => 'Pay?',
  confirmBy: 'browser',
  commit(_args, { user }) {
    waitUntil(Promise.resolve());
    return { statements: [], result: \`Paid by \${user}.\` };
  },
});

export const account: Feature = { offers: [pay] };
`;

const ownTest = (user, opensPages) => `import { testServer } from '@mcp-edge/kit/test';
import { expect, test } from 'vitest';

const server = await testServer();
const withProvider = await testServer({ provider: true });
const paid = async (user) => (await user.tool('pay', await user.approve('pay'), { era: 'legacy' })).text;

test.for([server, withProvider])('a user with a key opens a page and approves', async (each) => {
  const ada = await each.user({ name: 'ada' });
  expect((await ada.visit('/account')).text).toContain('ada');
  expect(await paid(ada)).toBe('Paid by ada.');
});

test('a person signs in at the provider', async () => {
  const ada = await withProvider.signIn({ id: 7, email: 'ada@example.com' });
  expect(ada.name).toBe('${user}');
  ${opensPages ? `expect(await paid(ada)).toBe('Paid by ${user}.');` : `expect((await ada.tool('pay')).status).toBe(200);`}
});
`;

function withoutWhoami(feature) {
  const project = bareProject();
  project.write('src/features/account/index.ts', feature);
  rmSync(join(project.folder, 'test/snapshots/whoami.snap'));
  return project;
}

async function expectPassing(project, files) {
  const { status, output } = await project.node([VITEST, 'run', '--update'], SHELL);
  expect(status, output).toBe(0);
  expect(output).toMatch(new RegExp(`Test Files +${files} passed`));
}

describe('npm test passes', { timeout: 480_000 }, () => {
  for (const [way, vars, user] of [
    ['oidc', oidc, 'https://accounts.google.com#7'],
    ['github', github, 'github:7'],
    ['external', external, 'https://example.auth0.com#7'],
  ]) {
    const project = withoutWhoami(FEATURE);
    test(`with the settings for ${way} from docs/sign-in.md, and a feature that imports cloudflare:workers`, async () => {
      // Nothing listens at the deployed server's address, so a test that was sent there would fail.
      project.edit('wrangler.toml', (text) => `${text}\n${vars}PUBLIC_URL = "http://127.0.0.1:9"\n`);
      project.write('test/pay.test.ts', ownTest(user, way !== 'external'));
      await expectPassing(project, 2);
      expect(project.read('test/snapshots/pay.snap')).toContain('Pay, after the user approves');
    });
  }

  const upgraded = withoutWhoami(FEATURE.replace(/( {2}confirm.*\n)+/, '  annotations: { openWorldHint: true },\n'));
  test('with a snapshot from before every tool had a title, and with less cautious hints', async () => {
    upgraded.write('package.json', JSON.stringify({ name: 'bare', type: 'module', template: {} }));
    await expectPassing(upgraded, 1);
    const { title, annotations, ...listing } = JSON.parse(upgraded.read('test/snapshots/pay.snap'));
    expect([title, annotations.destructiveHint]).toEqual(['Pay', true]);
    const hints = { destructiveHint: false, openWorldHint: false };
    const old = { ...listing, annotations: { ...annotations, title: undefined, ...hints } };
    upgraded.write('test/snapshots/pay.snap', `${JSON.stringify(old, null, 2)}\n`);
    const { status, output } = await upgraded.node([VITEST, 'run'], { ...SHELL, CI: 'true' });
    expect(status, output).toBe(0);
  });

  const empty = withoutWhoami('export const account = { offers: [] };\n');
  test('with no tool at all, once --update has deleted the snapshot of one that is gone', async () => {
    empty.write('test/snapshots/gone.snap', '{}');
    await expectPassing(empty, 1);
    expect(existsSync(join(empty.folder, 'test/snapshots/gone.snap'))).toBe(false);
  });

  const plain = bareProject();
  test('and npm run test:browser takes the tests in folders named browser, which npm test leaves', async () => {
    const files = ['test/browser/a.test.ts', 'test/features/b/browser/b.test.ts'];
    for (const file of files) plain.write(file, '');
    const found = async (...flags) => {
      const { stdout } = await plain.node([VITEST, 'list', '--filesOnly', ...flags], SHELL);
      return stdout.trim().split('\n').toSorted();
    };
    expect([await found('--mode=browser'), await found()]).toEqual([files, ['[project] test/catalog.test.ts']]);
  });

  test('and outside Vitest, a script can start the same server', async () => {
    plain.write(
      'script.js',
      `import { connect, resultOf, startRuntime } from '@mcp-edge/kit/test';
      const runtime = await startRuntime();
      const client = await connect(runtime.url, { key: await runtime.createKey('ada') });
      console.log(resultOf(await client.callTool({ name: 'whoami' })).user);
      await client.close();
      await runtime.close();`,
    );
    expect(await plain.node(['script.js'], SHELL)).toMatchObject({ status: 0, output: 'ada\n' });
  });
});
