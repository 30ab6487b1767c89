import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { delimiter, dirname, join } from 'node:path';
import { expect } from 'vitest';
import { freePort } from '../support/free-port.ts';
import { projectAt } from '../support/project.ts';

// What the owner of a project does.

export const RELEASES = { '0.1.0': '012912d', '0.2.0': '35557de' };

/** Each how-to page, with the feature that it builds. */
export const HOW_TOS_OF_FIRST = { tutorial: 'rooms', 'add-a-tool': 'drafts', tasks: 'reminders', storage: 'counters' };
export const HOW_TOS_OF_SECOND = { ...HOW_TOS_OF_FIRST, sharing: 'projects', extending: 'credits', files: 'uploads' };
export const HOW_TOS = { ...HOW_TOS_OF_SECOND };

const MACHINES_PATH = process.env.PATH.split(delimiter).filter((entry) => !entry.includes('node_modules'));

/** The machine's own Node and npm, which may be too old for a project. Creating one must work there too. */
export const ON_MACHINES_NODE = { PATH: MACHINES_PATH.join(delimiter) };
export const CI = { CI: 'true' };

/** As in a user's shell, with a Node that is new enough and nothing of this test run. */
const SHELL = {
  ...Object.fromEntries(
    Object.keys(process.env)
      .filter((name) => /^(npm_|VITEST|NODE_ENV|TEST_BUNDLES|INIT_CWD|CI$)/.test(name))
      .filter((name) => !/^npm_config_(registry|cache)/.test(name))
      .map((name) => [name, undefined]),
  ),
  PATH: [dirname(process.execPath), ...MACHINES_PATH].join(delimiter),
  npm_config_prefer_offline: 'true',
  GIT_AUTHOR_NAME: 'a',
  GIT_COMMITTER_NAME: 'a',
  EMAIL: 'a@example.test',
};

export const runs = (project, command, args, env) => project.run(command, args, { ...SHELL, ...env });

export async function succeeds(project, command, args, env) {
  const { status, output } = await runs(project, command, args, env);
  expect(status, `${command} ${args.join(' ')}\n${output.slice(-20_000)}`).toBe(0);
  return output;
}

export const git = (project, ...args) => succeeds(project, 'git', args);
export const npmRun = (project, script, ...args) => succeeds(project, 'npm', ['run', script, '--', ...args]);
export const npmTest = (project, ...args) => succeeds(project, 'npm', ['test', '--', ...args], CI);
export const filesOf = async (project) => (await git(project, 'ls-files')).trim().split('\n');
export const refusal = (cause) => ({ status: 1, output: expect.stringContaining(cause) });

export async function commit(project) {
  await git(project, 'add', '--all');
  await git(project, 'commit', '--allow-empty', '-m', 'A change');
}

/** Runs an earlier release's bin where it lies. */
export async function create(release, folder, ...flags) {
  await succeeds(release, process.execPath, ['create/bin.mjs', folder, ...flags]);
  return projectAt(folder);
}

/** Gives the path of a template's tarball. */
export async function pack(template, folder) {
  await succeeds(template, 'npm', ['pack', `--pack-destination=${folder}`]);
  const { name, version } = JSON.parse(template.read('package.json'));
  return join(folder, `${name}-${version}.tgz`);
}

/** Saves the code of a page where the page says. */
export function follow(project, text) {
  for (const [, path, code] of text.matchAll(/^```\w+\n(?:\/\/|--) (\S+\/\S+)\n(.*?)^```/gms))
    project.write(path, code);
  for (const [, kept, added] of text.matchAll(/^```diff\n (.*)\n\+(.*)\n```/gm))
    project.edit('src/features.ts', (features) => features.replace(`${kept}\n`, `${kept}\n${added}\n`));
  for (const [, tables] of text.matchAll(/^```toml\n(.*?)^```/gms))
    project.edit('wrangler.toml', (config) => `${config}\n${tables}`);
}

/** Follows the page on Apps, whose diffs replace lines of the feature `account`. */
export function followApps(project, page) {
  follow(project, page);
  for (const [, before, after] of page.matchAll(/^```diff\n-(.*)\n\+(.*)\n```/gm))
    project.edit('src/features/account/index.ts', (text) => text.replace(before, after));
}

/** Gives `whoami` the view of 0.2.0's page on Apps, which has no diffs. */
export function addView(project, page) {
  project.write('src/features/account/views/me/main.ts', /^```ts\n(.*?)^```/ms.exec(page)[1]);
  project.edit('src/features/account/index.ts', (text) =>
    text
      .replace('type Feature }', 'type Feature, withView }')
      .replace('[whoami]', "[...withView(whoami, () => import('views/account/me'))]"),
  );
}

/** Runs `npm start` until `work` is done with the healthy server. It gets the origin, and a way to read its output. */
export async function whileServing(project, work) {
  const port = await freePort();
  const origin = `http://localhost:${port}`;
  const command = ['start', '--', `--port=${port}`, '--inspector-port=0'];
  const server = spawn('npm', command, { cwd: project.folder, env: { ...process.env, ...SHELL }, detached: true });
  let output = '';
  const keep = (text) => {
    output += text;
  };
  for (const stream of [server.stdout, server.stderr]) stream.on('data', keep);
  const closed = once(server, 'close');
  try {
    const health = async () =>
      server.exitCode === null ? (await fetch(`${origin}/health`).catch(() => undefined))?.status : 'ended';
    await expect.poll(health, { timeout: 600_000, interval: 500 }).toBeOneOf([200, 'ended']);
    expect(server.exitCode, output).toBe(null);
    await work(origin, () => output);
  } finally {
    // The whole group, since npm hands no signal on to the shell's child.
    if (server.exitCode === null) process.kill(-server.pid, 'SIGTERM');
    await closed;
  }
}

/** The part of Gitea's document that the page on wrapping an API needs. */
const GITEA = JSON.stringify({
  openapi: '3.0.3',
  info: { title: 'Gitea', version: '1' },
  servers: [{ url: 'https://gitea.example/api/v1' }],
  paths: {
    '/repos/{owner}/{repo}/issues/{index}': {
      get: {
        operationId: 'issueGetIssue',
        summary: 'Get one issue of a repository, by its number',
        parameters: Object.entries({ owner: 'string', repo: 'string', index: 'integer' }).map(([name, type]) => ({
          name,
          in: 'path',
          required: true,
          schema: { type },
        })),
        responses: { 200: { description: 'The issue' } },
      },
    },
  },
});

/** Follows that page: an import, and a tool by hand beside it. */
export async function wrapGitea(project, page) {
  project.write('gitea.json', GITEA);
  await npmRun(project, 'import', 'gitea.json', '--name', 'gitea', '--auth', 'key');
  const [, path, code] = /^```ts\n\/\/ (\S+)\n(.*?)^```/ms.exec(page);
  project.write(path, code);
  project.edit('src/features/gitea/index.ts', (text) =>
    `import { closeIssue } from './close-issue.ts';\n${text}`.replace('offers: [\n', '$&    closeIssue,\n'),
  );
}
