import { rmSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, inject, test } from 'vitest';
import { callerOf } from '../../testing/user.ts';
import { committedCopy, copyOfRelease, projectAt, scratchFolder } from '../support/project.ts';
import {
  CI,
  commit,
  filesOf,
  follow,
  followApps,
  git,
  HOW_TOS,
  npmRun,
  npmTest,
  pack,
  RELEASES,
  refusal,
  runs,
  succeeds,
  whileServing,
  wrapGitea,
} from './owner.ts';

// One project's life, in order.

const folder = scratchFolder();
const project = projectAt(join(folder, 'blank'));
const page = (name) => project.read(`node_modules/@mcp-edge/kit/docs/${name}.md`);
const changes = () => git(project, 'status', '--porcelain');

const later = committedCopy(join(folder, 'later'));
symlinkSync(resolve('node_modules'), join(later.folder, 'node_modules'));

function releaseLater(version) {
  for (const manifest of ['package.json', 'packages/kit/package.json'])
    later.edit(manifest, (text) => text.replace(/"version": ".*"/, `"version": "${version}"`));
  return pack(later, folder);
}

const VIEW_TEST = `import { testHost, testServer } from '@mcp-edge/kit/test';
import { expect, test } from 'vitest';

const server = await testServer();
const host = await testHost(server);

test('the view shows the result', async () => {
  const { view } = await host.show(await server.user({ name: 'ada' }), 'whoami');
  await expect.poll(() => view.locator('body').innerText()).toContain('"user":"ada"');
});
`;

describe('a blank project', () => {
  test('installs itself at npm start, and answers to the key that it prints', async () => {
    const create = ['--yes', `--package=${inject('release')}`, 'mcp-edge-starter', 'blank', '--blank'];
    await succeeds(projectAt(folder), 'npx', create);
    await whileServing(project, async (origin, printed) => {
      await expect.poll(printed).toContain('Bearer ');
      const key = /Bearer ([^\s']+)/.exec(printed())[1];
      expect((await callerOf(`${origin}/mcp`, 'me', key).tool('whoami')).data).toMatchObject({ user: 'me' });
      expect(await npmRun(project, 'call', 'whoami', '--port', new URL(origin).port)).toContain('"user": "me"');
    });
  });

  test('passes its tests and checks, and no command changes a file', async () => {
    await npmTest(project);
    await npmRun(project, 'check');
    await npmRun(project, 'deploy', '--dry-run');
    await succeeds(project, 'npm', ['install', '--no-audit', '--omit-lockfile-registry-resolved']);
    expect(await changes()).toBe('');
  });

  test('passes the conformance scenarios that need no fixtures', async () => {
    expect((await npmRun(project, 'conformance')).match(/as shipped: ([1-9]\d*)\/\1 /g)).toHaveLength(2);
  });

  test('builds and tests the code of the how-to pages, with an imported document and a view', async () => {
    await npmRun(project, 'new', 'recipes');
    await wrapGitea(project, page('wrap-an-api'));
    for (const name of Object.keys(HOW_TOS)) follow(project, page(name));
    followApps(project, page('apps'));
    project.write('test/browser/me.test.ts', VIEW_TEST);
    const output = await succeeds(project, 'npm', ['test', '--', '--update']);
    expect(output).toContain(`Test Files  ${Object.keys(HOW_TOS).length + 3} passed`);
    expect(await npmRun(project, 'test:browser', '--reporter=verbose')).toMatch(/✓.*the view of whoami connects/);
    await npmRun(project, 'docs');
    await npmRun(project, 'format');
    await npmRun(project, 'check');
    await commit(project);
  });

  test("has the kit's types, so a wrong definition or binding does not compile", async () => {
    project.write(
      'src/wrong.ts',
      `import { defineTool, type Env } from '@mcp-edge/kit';
       export const tool = defineTool({ name: 'a', description: 'b', run: () => '' });
       export const read = (env: Env) => [env.CALENDAR_URL, env.TASKS, env.ABSENT];`,
    );
    const { output } = await runs(project, 'node', ['node_modules/typescript/bin/tsc']);
    rmSync(join(project.folder, 'src/wrong.ts'));
    expect(output.match(/^\S+\(\d+/gm)).toEqual(['src/wrong.ts(2', 'src/wrong.ts(3']);
    expect(output).toContain("'ABSENT' does not exist");
  });
});

describe('an upgrade', () => {
  const upgrade = (source) => runs(project, 'npm', ['run', 'upgrade', '--', source]);

  test('to the same release changes nothing', async () => {
    expect(await npmRun(project, 'upgrade', inject('release'))).toContain('already has that release');
    expect(await changes()).toBe('');
  });

  test('is refused, and changes nothing, from a source that is missing or older', async () => {
    expect(await upgrade('../absent.tgz')).toMatchObject(refusal('There is no'));
    const older = copyOfRelease(RELEASES['0.2.0'], join(folder, 'older'));
    expect(await upgrade(await pack(older, folder))).toMatchObject(refusal('from 0.3.0 on'));
    expect(await changes()).toBe('');
  });

  test('that fails after the install puts every file back', async () => {
    project.edit('wrangler.toml', (text) => `${text}\n[[broken\n`);
    const result = await upgrade(await releaseLater('9.0.0'));
    await git(project, 'checkout', 'wrangler.toml');
    expect(result).toMatchObject(refusal('could not be finished'));
    expect(await changes()).toBe('');
  });

  test('is a new tarball and no merge, and names what to add to wrangler.toml', async () => {
    later.edit('package.json', (text) => text.replace('"eject":', '"later": "mcp-edge later",\n$&'));
    later.edit('wrangler.toml', (text) =>
      `${text}\n[[kv_namespaces]]\nbinding = "LATER"\n`.replace('minify = true\n', '$&logpush = false\n'),
    );
    later.write('packages/kit/migrations/0000_core_99_later.sql', 'CREATE TABLE core_later (text TEXT);\n');
    // A release may reword what the kit adds to a listing.
    later.edit('packages/kit/src/define/repeat-arguments.ts', (text) => text.replace(/(describe\(.*)\./g, '$1!'));
    const [tarball] = (await filesOf(project)).filter((path) => path.startsWith('vendor/'));
    const head = await git(project, 'rev-parse', 'HEAD');

    const output = await npmRun(project, 'upgrade', await releaseLater('9.1.0'));
    expect(output).toMatch(/Add to wrangler.toml.*logpush = false\s+\[\[kv_namespaces]]\s+binding = "LATER"\n/s);
    expect(output).not.toMatch(/EXPORTS|WORKSPACES/);
    expect(output).toContain('New commands: npm run later');
    expect(await git(project, 'rev-parse', 'HEAD')).toBe(head);
    expect(await git(project, 'status', '--porcelain', '-uall')).toBe(
      ` M package-lock.json\n M package.json\n D ${tarball}\n?? vendor/mcp-edge-kit-9.1.0.tgz\n`,
    );
    expect(project.read('package-lock.json')).not.toMatch(/"resolved": "http/);
    await commit(project);
  });

  test("leaves the owner's checks and snapshots passing, and the Worker with the new kit's migration", async () => {
    expect(await npmRun(project, 'check')).toContain('docs/tools.md is behind');
    await npmTest(project, 'test/catalog');
    expect(project.read('.wrangler/build.js')).toContain('core_later');
  });

  test("still lets a change to one of the owner's tools fail its snapshot and the reference", async () => {
    project.edit('src/features/counters/index.ts', (text) => text.replace('Add one to', 'Add 1 to'));
    const tested = await runs(project, 'npm', ['test', '--', 'test/catalog', '-t', 'count_up'], CI);
    const checked = await runs(project, 'npm', ['run', 'docs', '--', '--check']);
    await git(project, 'checkout', '.');
    expect([tested, checked]).toMatchObject([refusal('Snapshots  1 failed'), refusal('Run: npm run docs')]);
  });

  test('cannot go back', async () => {
    expect(await upgrade(inject('release'))).toMatchObject(refusal('cannot go back'));
    expect(await changes()).toBe('');
  });
});

describe('eject', () => {
  test('gives a project that runs from source, where an edit to the kit takes effect', async () => {
    await npmRun(project, 'eject');
    await commit(project);
    expect((await filesOf(project)).filter((path) => /^vendor\/|\/dist\//.test(path))).toEqual([]);
    expect(project.read('wrangler.toml')).toMatch(/^watch_dir.*"packages\/kit\/src"/m);
    expect(page('tutorial')).toContain('book_room');

    project.edit('packages/kit/src/server/worker.ts', (text) => `${text}\nReflect.set(globalThis, 'kit', 'edited');\n`);
    project.edit('src/features/account/index.ts', (text) =>
      text.replace(/=> \(\{ user,/, "=> ({ user: user + Reflect.get(globalThis, 'kit'),"),
    );
    const key = (await succeeds(project, 'npm', ['run', '-s', 'key', '--', 'create', 'ada'])).match(/^mcp\S+$/m)[0];
    await whileServing(project, async (origin) => {
      expect((await callerOf(`${origin}/mcp`, 'ada', key).tool('whoami')).data).toMatchObject({ user: 'adaedited' });
    });
    await git(project, 'checkout', '.');
  });

  test('leaves the checks and tests passing', async () => {
    await npmRun(project, 'check');
    await npmTest(project, 'features/rooms');
    expect(await changes()).toBe('');
  });

  test("makes an upgrade refuse, and the manual's steps take one and keep the edits", async () => {
    const source = await releaseLater('9.2.0');
    expect(await runs(project, 'npm', ['run', 'upgrade', '--', source])).toMatchObject(
      refusal('would drop your edits'),
    );

    const ejected = (await git(project, 'rev-parse', 'HEAD')).trim();
    project.edit('packages/kit/src/base/time.ts', (text) => `${text}// Ours\n`);
    await commit(project);
    const [steps] = /^git diff EJECT.*?(?=^```)/ms.exec(page('updating'));
    await succeeds(project, 'sh', ['-ec', steps.replaceAll('EJECT', ejected).replace('SOURCE', source)]);
    expect(JSON.parse(project.read('node_modules/@mcp-edge/kit/package.json')).version).toBe('9.2.0');
    expect(project.read('node_modules/@mcp-edge/kit/src/base/time.ts')).toContain('// Ours');
  });
});
