import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { describe, expect, onTestFinished, test } from 'vitest';
import { WITH_TASKS } from '../../testing/wire.ts';
import { authoredServer } from '../fixtures/authored-server.ts';

const { server, it, open, valuesOf, hold } = await authoredServer();
const withTasks = { capabilities: WITH_TASKS };
const about = (method, taskId, more) => it.user.send(`tasks/${method}`, { taskId, ...more }, withTasks);
const start = async (tool, args) => (await it.user.tool(tool, args, withTasks)).result.taskId;
const until = (id, status) => expect.poll(async () => (await about('get', id)).result.status).toMatch(status);
const answer = (id, key, content) => about('update', id, { inputResponses: { [key]: { action: 'accept', content } } });

async function endOf(id) {
  await until(id, /completed|failed/);
  const { result, error } = (await about('get', id)).result;
  return error?.message ?? result.content[0].text;
}

describe.each(['slip', 'box'])('on a %s', (kind) => {
  test('racing tasks that read and then write lose no update', async () => {
    const id = await open(kind);
    await it.user.call(`write_${kind}`, { id });
    const release = hold();
    const tasks = await Promise.all(Array.from({ length: 15 }, () => start(`count_${kind}`, { id })));
    await expect.poll(() => it.sent).toHaveLength(15);
    release();
    for (const task of tasks) expect(await endOf(task)).toBe('counted');
    expect(await valuesOf(id)).toEqual([16]);
  });

  test("a task's form takes no handle of another user's", async () => {
    const [task, id] = [await start(`ask_later_${kind}`), await open(kind, await server.user())];
    await until(task, 'input_required');
    await answer(task, 'which', { id });
    expect(await endOf(task)).toMatch(/^not_found: /);
  });

  test('a task goes on after it has finished its own handle, which is dead for all else', async () => {
    const id = await open(kind);
    expect(await endOf(await start(`end_${kind}`, { id }))).toBe('sent');
    expect((await it.user.tool(`read_${kind}`, { id })).code).toBe('expired');
  });
});

describe('a task that was committed', () => {
  test('runs without being polled, though its object failed at first', async () => {
    let calls = 0;
    server.failWhen(({ binding }) => binding === 'TASKS' && calls++ === 0 && 'before');
    expect((await it.user.tool('tell', { tag: it.tag }, withTasks)).result.status).toBe('working');
    await expect.poll(() => it.sent).toMatchObject([{ path: `/${it.tag}` }]);
  });

  test('is started by the cron, if its Worker died', async () => {
    let crashed;
    server.failWhen(({ binding }) => {
      if (binding !== 'TASKS') return undefined;
      crashed ??= server.crash();
      return 'before';
    });
    await it.user.tool('tell', { tag: it.tag }, withTasks).catch(() => {});
    await crashed;
    server.failWhen();
    expect(it.sent).toEqual([]);
    await server.cron();
    await expect.poll(() => it.sent).toMatchObject([{ path: `/${it.tag}` }]);
  });
});

test.each(['wait_for_answer', 'tell'])(
  'at the cap, %s names the tasks, and cancelling one frees its place',
  async (tool) => {
    const release = hold();
    onTestFinished(() => release());
    const args = tool === 'tell' ? { tag: 'hang' } : {};
    const ids = await Promise.all(Array.from({ length: 20 }, () => start(tool, args)));
    await expect.poll(() => it.sent).toHaveLength(tool === 'tell' ? 20 : 0);
    const { text } = await it.user.tool(tool, args, withTasks);
    expect(text).toMatch(/^limit_exceeded: .*tasks\/cancel/);
    expect(text.match(/task_[0-9a-f]+/g).sort()).toEqual(ids.sort());
    await about('cancel', ids[0]);
    expect(await start(tool, args)).toMatch(/^task_/);
  },
);

test("a result's own status and task_id are kept, for the official client too", async () => {
  const own = { status: 'shipped', task_id: 7 };
  const { data, result } = await it.user.tool('track');
  expect(data).toEqual(own);
  expect(result.content[1].text).toMatch(/^The task task_\w+ has completed/);
  const tasks = new TasksClientExtension();
  await (await server.user({ extensions: [tasks] })).client();
  const { task } = await tasks.callTool({ name: 'track' });
  expect((await tasks.waitFor(task.taskId, { pollIntervalMs: 50 })).result.structuredContent).toEqual(own);
});

test('steps side by side each keep their pauses between tries', async () => {
  const triesOf = (path) => it.sent.filter((request) => request.path === path);
  it.answer = (path) => ({ status: triesOf(path).length < 3 ? 500 : 200 });
  expect(await endOf(await start('fan_out'))).toBe('done');
  for (const path of ['/a', '/b', '/c']) expect(triesOf(path)[2].at - triesOf(path)[0].at).toBeGreaterThanOrEqual(1200);
});

test('a task that a deploy has made invalid says what it had done', async () => {
  const id = await start('two_parts', { tag: it.tag });
  await until(id, 'input_required');
  await server.redeploy({ RELEASE: '2' });
  onTestFinished(() => server.redeploy());
  await answer(id, 'go', { go: true });
  expect(await endOf(id)).toMatch(/^conflict: The tool two_parts has changed(?!.*Nothing was changed).*"First part"/);
});

test('steps that follow at once do not replay those before them', async () => {
  expect(await endOf(await start('many_steps'))).toBe('30');
});
