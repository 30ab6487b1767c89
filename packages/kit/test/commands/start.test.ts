import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { freePort } from '../support/free-port.ts';
import { inProcess } from '../support/in-process.ts';
import { localSql } from '../support/local-data.ts';
import { copyOfStarter, scratchFolder } from '../support/project.ts';

// One run of npm start through an author's edits, in a project with no whoami and no migrations of its own.

const project = copyOfStarter(scratchFolder());
const port = await freePort();
const origin = `http://localhost:${port}`;

const withAccess = (access) =>
  project.write(
    'src/features.ts',
    `import { waitUntil } from 'cloudflare:workers';
     import { defineConnection, defineTool } from '@mcp-edge/kit';
     export const identity = { name: 'notes', version: '1.0.0', description: 'Notes.' };
     const desk = defineConnection({ name: 'desk', baseUrl: 'https://desk.invalid', auth: 'oauth' });
     const run = () => (waitUntil(Promise.resolve()), 'noted');
     const note = defineTool({ name: 'note', description: 'Notes.', access: '${access}', run });
     export const features = [{ scopes: { 'notes:read': 'Read notes' }, offers: [note] }];`,
  );
withAccess("notes:' mistyped");
rmSync(join(project.folder, 'migrations'), { recursive: true });
project.edit('wrangler.toml', (text) => text.replace(/\[\[durable_objects.bindings]]\nname = "WORKSPACES".*/s, ''));
project.edit('wrangler.toml', (text) => `${text}\n[secrets]\nrequired = []\n`);
const UNLISTED = randomUUID();
project.write('.dev.vars', `UNLISTED=${UNLISTED}\n`);

const server = project.command(['start', `--port=${port}`, '--inspector-port=0']);
afterAll(() => server.child.kill() && server.ended);

const SLOWLY = { timeout: 150_000, interval: 200 };
const printed = (pattern) => expect.poll(() => server.output, SLOWLY).toMatch(pattern);
const key = () => /mcpk_\w+/.exec(server.output)[0];
async function note() {
  const headers = { 'Content-Type': 'application/json', Authorization: `Bearer ${key()}` };
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'note' } });
  return (await (await fetch(`${origin}/mcp`, { method: 'POST', headers, body })).json()).result.content[0].text;
}

describe('npm start', { timeout: 480_000 }, () => {
  test('names a mistake of syntax that is there at the start', async () => {
    await printed(/src\/features\.ts:\d+.*after your next edit/s);
  });

  test('names a mistyped scope, and blames nothing else', async () => {
    withAccess('notes:reed');
    await printed(/The server cannot start\. The tool note needs the scope notes:reed.*\n.*after your next edit/);
    expect(server.output).not.toMatch(/workerd|Uncaught|Durable Object class/);
  });

  test('serves after the fix, with a feature that imports cloudflare:workers', async () => {
    withAccess('notes:read');
    await printed('Try:');
    expect(await note()).toBe('noted');
  });

  test('gives a first request that works with no whoami, and leaves no token behind', async () => {
    const { stdout } = await project.run('bash', ['-c', /curl \S+\/mcp .*?\n\n/s.exec(server.output)[0]]);
    expect(JSON.parse(stdout).result.tools).toMatchObject([{ name: 'note' }]);
    expect(await localSql(project, 'SELECT * FROM core_operator_tokens')).toEqual([]);
  });

  test('says what a connection still needs, which is not the key that it made itself', () => {
    expect(server.output).toContain(
      `The connection desk still needs DESK_CLIENT_ID and DESK_CLIENT_SECRET. Its redirect URI is ${origin}/account/`,
    );
  });

  test('smoke passes with no whoami, and still finds a wrong key', async () => {
    const { status, output } = await inProcess(project, 'smoke', origin, '--key', key());
    expect([status, output.match(/^ {2}\w+/gm).join('')], output).toEqual([0, `${'  ok'.repeat(5)}  skip  ok`]);
    const wrong = await inProcess(project, 'smoke', origin, '--key', `mcpk_${'0'.repeat(48)}`);
    expect([wrong.status, wrong.output]).toEqual([1, expect.stringMatching(/FAIL +whoami +HTTP 401. The key is not/)]);
  });

  test('applies a migration that is added while it serves', async () => {
    const from = server.output.length;
    project.write('migrations/0001_notes.sql', "CREATE TABLE notes (text); INSERT INTO notes VALUES ('first');");
    await expect.poll(() => server.output.slice(from), SLOWLY).toContain('Reloading');
    const notes = async () => (await fetch(`${origin}/health`)).ok && localSql(project, 'SELECT * FROM notes');
    await expect.poll(notes, SLOWLY).toEqual([{ text: 'first' }]);
  });

  test('gives the Worker a setting that [secrets] does not list, and keeps it off the command line', async () => {
    expect(server.output).toContain('env.UNLISTED');
    const { stdout } = await project.run('ps', ['-A', '-ww', '-o', 'args=']);
    const ours = stdout.split('\n').filter((line) => line.includes(' dev ') && line.includes(`--port=${port}`));
    expect(ours).not.toEqual([]);
    expect(ours.join()).not.toContain(UNLISTED);
  });

  test('passes on no warning of wrangler, and leaves nothing for git to see', async () => {
    expect(server.output).not.toMatch(/WARNING|custom build|⛅/);
    expect((await project.run('git', ['status', '--porcelain'])).stdout).not.toContain('local.toml');
  });

  test('names a mistake in a view, and serves the mended view, an edited skill and an edited wrangler.toml', async () => {
    const view = (code) => project.write('src/features/notes/views/note/main.ts', code);
    const skill = (words) =>
      project.write('src/features/notes/skills/filing/SKILL.md', `---\nname: filing\ndescription: ${words}\n---\n`);
    const serves = (words) => expect.poll(note, SLOWLY).toContain(words);
    skill('First skill');
    view("import './missing.ts';");
    await printed(/main\.ts:1:.*missing\.ts.*\n.*after your next edit/);
    view("document.title = 'Mended view';");
    project.edit('src/features.ts', (text) =>
      text.replace("'noted'", 'JSON.stringify([view, filing, env.COLOUR])').concat(`
        import { env } from 'cloudflare:workers';
        import view from 'views/notes/note';
        import filing from 'skills/notes/filing';`),
    );
    await serves('Mended view');
    skill('Later skill');
    await serves('Later skill');
    project.edit('wrangler.toml', (text) => `${text}\n[vars]\nCOLOUR = "teal"\n`);
    await serves('teal');
  });

  test('outlasts a mistake that is made while it serves, and shows no second key', async () => {
    const from = server.output.length;
    withAccess("notes:' mistyped");
    await expect.poll(() => server.output.slice(from), SLOWLY).toMatch(/src\/features\.ts:\d+/);
    withAccess('notes:write');
    await printed(/needs the scope notes:write.*\n.*after your next edit/);
    withAccess('notes:read');
    await expect.poll(note, SLOWLY).toBe('noted');
    expect(server.output.match(/Access key for|For another access key/g)).toHaveLength(1);
  });
});
