import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { afterAll, describe, expect, test } from 'vitest';
import { argumentsFrom } from '../../commands/call/arguments.ts';
import { valueFrom } from '../../commands/call/fields.ts';
import { withFeature } from '../../commands/import/write.ts';
import { callerOf } from '../../testing/user.ts';
import { follow } from '../created/owner.ts';
import { bareProject, SHELL } from '../support/bare-project.ts';
import { freePort } from '../support/free-port.ts';
import { inProcess } from '../support/in-process.ts';
import { OFFLINE } from '../support/project.ts';

// What a coding agent does in one project: it follows AGENTS.md, runs npm run new, and calls its tools.

const GUIDE = readFileSync('AGENTS.md', 'utf8');
const project = bareProject();
const port = await freePort();

describe('AGENTS.md', () => {
  test("has at most 8 kB, also with a project's longer path", () => {
    expect(Buffer.byteLength(GUIDE) + 'node_modules/@mcp-edge/kit/'.length).toBeLessThanOrEqual(8000);
  });

  test('names only pages that the manual has, and commands that exist', () => {
    const pages = GUIDE.split('`docs/`')[1].match(/(?<=`)[a-z-]+(?=`)/g);
    expect(pages.length).toBeGreaterThan(30);
    expect(pages.filter((page) => !existsSync(`docs/${page}.md`))).toEqual([]);
    const { scripts } = JSON.parse(readFileSync('package.json', 'utf8'));
    expect(Object.keys(scripts)).toEqual(expect.arrayContaining(GUIDE.match(/(?<=npm run )[\w:]+/g)));
  });
});

/** AGENTS.md has no room for a test of its task. */
const TRACKING = `import { expect, test } from 'vitest';
const post = await testServer({ outbound: () => Response.json({ arrived: true }) });
test('a letter is tracked', async () => {
  const ada = await post.user();
  await storeCredential(post, ada, { name: 'mail', auth: 'key', baseUrl: 'https://mail.example', token: 'abc' });
  const { task_id } = await ada.call('track_letter', { number: 7 });
  await expect.poll(async () => (await ada.call('get_task', { task_id })).result?.arrived).toBe(true);
});`;

describe('npm run new', { timeout: 600_000 }, () => {
  test("writes features that pass the checks and tests, beside AGENTS.md's example", async () => {
    follow(project, GUIDE);
    project.edit('src/features.ts', (text) =>
      withFeature(text, 'letters').replace(/^(import \{ letters.*\n)(.*\n.*\n)/, '$2$1'),
    );
    // The second is a word of SQL.
    for (const name of [['Reading', 'Lists'], ['order']]) {
      const { status, output } = await inProcess(project, 'new', ...name);
      expect(status, output).toBe(0);
    }
    expect(readdirSync(`${project.folder}/migrations`).slice(1)).toEqual(['0021_reading_lists.sql', '0022_order.sql']);
    expect(project.read('test/snapshots/add_to_order.snap')).toContain('"destructiveHint": false');

    await project.run('git', ['init']);
    const checked = await project.command(['check']).ended;
    expect(checked.status, checked.output).toBe(0);
    // The tests of the guarantees must take a kind of two words too.
    project.edit('src/features/letters/index.ts', (text) => text.replace("kind: 'letter'", "kind: 'open_letter'"));
    project.edit('test/features/letters/letters.test.ts', (text) => text + TRACKING);
    const tested = await project.node(['node_modules/vitest/vitest.mjs', 'run', 'features/'], SHELL);
    expect(tested.output).toMatch(/Test Files +3 passed \(3\)/);
  });

  test.for([
    [[], 'Usage'],
    [['readingLists'], 'src/features/reading-lists exists already'],
    [['2fa'], 'start with a letter'],
    [['notes 日本'], 'letters from a to z'],
    [['core'], 'reserved'],
    [['mail'], 'already has mail:read'],
  ])('refuses %j, and changes nothing', async ([args, cause]) => {
    const state = () => [project.read('src/features.ts'), readdirSync(`${project.folder}/migrations`)];
    const before = state();
    expect(await inProcess(project, 'new', ...args)).toMatchObject({
      status: 1,
      output: expect.stringContaining(cause),
    });
    expect(state()).toEqual(before);
  });
});

const ASKING = `import { defineTool } from '@mcp-edge/kit';
import * as z from 'zod';
const common = { description: 'Asks the person something.', access: 'signed-in' };
const Form = z.object({ size: z.enum(['small', 'large']), count: z.int().max(9), note: z.string().optional() });
export const asking = { offers: [
  defineTool({ ...common, name: 'choose', output: Form, run: (_, call) => call.ask('cups', 'Which cups?', Form) }),
  defineTool({ ...common, name: 'slowly', output: Form, task: (_, task) => task.ask('cups', 'Which cups?', Form) }),
  defineTool({ ...common, name: 'pay', confirm: () => 'Pay?', confirmBy: 'browser', commit: () => ({ result: 'Paid.' }) }),
] };`;

describe('npm run call', { timeout: 480_000 }, () => {
  let server;
  afterAll(() => server?.child.kill() && server.ended);

  function start(...args) {
    const child = spawn(process.execPath, ['node_modules/@mcp-edge/kit/bin.js', 'call', ...args], {
      cwd: project.folder,
      env: { ...process.env, ...OFFLINE, PORT: String(port) },
    });
    const running = { stdin: child.stdin, stdout: '', stderr: '' };
    for (const stream of ['stdout', 'stderr'])
      child[stream].on('data', (text) => {
        running[stream] += text;
      });
    running.ended = once(child, 'close').then(([status]) => ({
      status,
      stdout: running.stdout,
      stderr: running.stderr,
    }));
    return running;
  }
  function call(args, typed = '') {
    const running = start(...args);
    running.stdin.end(typed);
    return running.ended;
  }
  async function resultOf(args, typed) {
    const { status, stdout, stderr } = await call(args, typed);
    expect(status, stderr).toBe(0);
    return JSON.parse(stdout);
  }
  const refusal = (cause) => ({ status: 1, stderr: expect.stringMatching(cause) });

  test('says when no server runs, and then needs no key', async () => {
    expect(await call(['whoami'])).toMatchObject(refusal('Run npm start'));
    project.write('src/features/asking/index.ts', ASKING);
    project.edit('src/features.ts', (text) => withFeature(text, 'asking'));
    server = project.command(['start', `--port=${port}`, '--inspector-port=0']);
    await expect.poll(() => server.output, { timeout: 150_000, interval: 200 }).toContain('Try:');
    expect(await resultOf(['whoami'])).toMatchObject({ user: 'me' });
    expect(await resultOf(['whoami', '--user=ada', '--org=acme'])).toMatchObject({ user: 'ada', org: 'acme' });
    expect(await call(['absent'])).toMatchObject(refusal('There are: .*whoami'));
  });

  test('confirms only after a yes', async () => {
    const { id } = await resultOf(['add-to-order', "{text: 'Tea'}"]);
    const remove = ['remove_from_order', `id=${id}`];
    expect(await call(remove)).toMatchObject(refusal(/No answer came.*declined/s));
    expect(await call(remove, 'n\n')).toMatchObject(refusal(/Delete "Tea"\?.*declined/s));
    expect(await call(remove, 'Yes\r\n')).toMatchObject({ status: 0, stdout: 'Deleted.\n' });
  });

  test.for(['choose', 'slowly'])('fills in the form of %s, and asks again after a wrong answer', async (tool) => {
    expect(await resultOf([tool], 'huge\nLarge\n12\n2\n\n')).toMatchObject({ size: 'large', count: 2 });
  });

  test("gives an approval's link with a key that opens it, and goes on after the approval", async () => {
    const running = start('pay');
    await expect.poll(() => running.stderr, { timeout: 60_000 }).toContain('Press Enter');
    const [, url, key] = /Open (\S+).*(mcpk_\w+)/s.exec(running.stderr);
    await callerOf(`http://localhost:${port}/mcp`, 'me', key).visit(url, { decision: 'approve' });
    running.stdin.end('\n');
    expect(await running.ended).toMatchObject({ status: 0, stdout: 'Paid.\n' });
  });

  test.for([
    [[], {}],
    [['{"a":"b c","n":[1,2.5],"no":null}'], { a: 'b c', n: [1, 2.5], no: null }],
    [['{a:', "'b',}"], { a: 'b' }],
    [[`'{"a":1}'`], { a: 1 }],
    [['{“a”: “b”}'], { a: 'b' }],
    [['{"id":9007199254740993}'], { id: '9007199254740993' }],
    [['a=b=c', 'n=007'], { a: 'b=c', n: '007' }],
  ])('reads the arguments %j', ([words, wanted]) => expect(argumentsFrom(words)).toEqual(wanted));

  test.for(['{a:b}', '{"a":', '[1]', 'hello', '{"a":1,"a":2}'])('refuses the arguments %s', (text) =>
    expect(() => argumentsFrom([text])).toThrow('must be a JSON object'),
  );

  test('reads a choice of several', () => {
    const field = { type: 'array', items: { enum: ['a', 'b'] } };
    expect([valueFrom('A, b', field), valueFrom('a, c', field)]).toEqual([['a', 'b'], undefined]);
  });
});
