import { createHmac } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { settleUnknown } from '../../commands/audit-records.ts';
import { DAY, HOUR } from '../../src/base/time.ts';
import { WITH_TASKS } from '../../testing/wire.ts';
import { gateServer } from '../fixtures/gate-server.ts';

const { api, server, it } = await gateServer();
const withTasks = { capabilities: WITH_TASKS };

const start = async (tool, args) => {
  const { result, code } = await it.user.tool(tool, { tag: it.tag, ...args }, withTasks);
  return code ?? result.taskId;
};
const get = async (taskId) => (await it.user.send('tasks/get', { taskId }, withTasks)).result;
const cancel = (taskId) => it.user.send('tasks/cancel', { taskId }, withTasks);

async function ended(task_id) {
  const read = () => it.user.call('get_task', { task_id });
  await expect.poll(async () => (await read()).status, { timeout: 50_000 }).not.toBe('working');
  await expect.poll(() => server.sql('SELECT 1 FROM handles WHERE id = ? AND NOT finished', task_id)).toEqual([]);
  return read();
}
const outcomes = async () => (await it.audit()).map(({ outcome }) => outcome);

describe("a task's step", () => {
  test('that has paid does not run again when its next read fails, and can be settled', async () => {
    api.plan(`${it.tag} read`, '503', '503', '503');
    const { error } = await ended(await start('pay_then_look'));
    const [{ id }] = await it.audit();
    expect(error).toMatch(new RegExp(`^outcome_unknown: The step "Paying" failed .* operator can settle ${id}`));
    expect([api.requests(it.tag).length, await outcomes()]).toEqual([1, ['outcome_unknown']]);
    expect(api.requests(it.tag)[0].key).toMatch(/^op_/);
    await it.age(HOUR);
    expect(await start('pay_then_look')).toBe('outcome_unknown');
    expect((await it.call('pay_then_look', { idempotency_key: 'new' })).text).toMatch(`must settle ${id}`);
  });

  test('that has paid is not let pay again under a key with a new random part', async () => {
    const { error } = await ended(await start('task_habit', { habit: 'a random part in its key' }));
    expect([error, it.acts()]).toEqual([expect.stringMatching(/^outcome_unknown: .*key has changed/), 1]);
  });

  test('that a deploy cuts off is sent again only with a key that contains the id of its task', async () => {
    const keyed = `${it.tag} keyed`;
    for (const tag of [it.tag, keyed]) api.plan(tag, 'slow');
    const tasks = [await start('pay_then_look'), await start('pay_with_task_key', { tag: keyed })];
    await expect.poll(() => it.acts() + api.acts(keyed).length).toBe(2);
    await server.redeploy();
    api.release();
    expect((await ended(tasks[0])).error).toMatch(/^outcome_unknown: The step "Paying" was cut off/);
    expect((await ended(tasks[1])).status).toBe('completed');
    expect([api.requests(it.tag).length, api.acts(keyed).length, api.requests(keyed).length > 1]).toEqual([1, 1, true]);
  });

  test('inside another is refused by name', async () => {
    expect((await ended(await start('nest'))).error).toContain('"Inner" is inside another step');
  });
});

describe('a task with "once"', () => {
  test('frees its mark if it is cancelled before any step, and the same call then goes ahead', async () => {
    await cancel(await start('look_then_pay', { pause: HOUR }));
    const again = await start('look_then_pay', { pause: HOUR });
    expect([again, await outcomes()]).toEqual([expect.stringMatching(/^task_/), []]);
    await cancel(again);
  });

  test('frees its mark if a connection refuses before any write', async () => {
    api.plan(`${it.tag} read`, '404');
    expect((await ended(await start('look_then_pay'))).error).toMatch(/^not_found/);
    expect([(await ended(await start('look_then_pay'))).status, it.acts()]).toEqual(['completed', 1]);
  });

  test('keeps a mark that the operator can settle, after any other failure or a cancel while it pays', async () => {
    await ended(await start('look_then_pay', { tag: `${it.tag} 1`, byFetch: true }));
    api.plan(it.tag, 'slow');
    const paying = await start('look_then_pay');
    await expect.poll(it.acts).toBe(1);
    await cancel(paying);
    api.release();
    expect((await get(paying)).statusMessage).toMatch(/1 done, 0 failed, 1 unknown.* can settle receipt_/);
    expect(await outcomes()).toEqual(['outcome_unknown', 'outcome_unknown']);
    expect(await start('look_then_pay', { idempotency_key: 'new' })).toBe('conflict');
  });
});

describe('a task with many writes', () => {
  test.for([
    ['each', 300],
    ['steps', 6],
    ['one step', 6],
  ])('as %s waits for a Retry-After, and goes on', async ([how, count]) => {
    api.plan(it.tag, 'ok', 'ok', '429');
    const task = await ended(await start('pay_all', { how, count }));
    const [, , refused, again] = api.requests(it.tag);
    expect([task.status, again.n, again.at - refused.at >= 990]).toEqual(['completed', 2, true]);
    expect(api.acts(it.tag).map(({ n }) => n)).toEqual([...Array(count).keys()]);
    if (how === 'each')
      expect(task.progress).toEqual({ total: count, done: count, failed: 0, unknown: 0, not_tried: 0 });
  });

  test('counts what failed and what is unknown, also when its author does not look', async () => {
    api.plan(it.tag, 'ok', 'lost', '402');
    const task = await ended(await start('pay_all', { how: 'each', count: 4 }));
    expect(task.progress).toEqual({ total: 4, done: 2, failed: 1, unknown: 1, not_tried: 0 });
    expect(task.result.content[1].text).toMatch(
      /^Of 4 items: 2 done, 1 failed, 1 unknown, 0 not tried\. \[Paying #2: outcome_unknown/,
    );
    expect([it.acts(), await outcomes()]).toEqual([3, ['outcome_unknown']]);
  });

  test('stops when the service is down, and counts what it did not try', async () => {
    api.plan(it.tag, 'ok', ...Array(9).fill('500'));
    const { error, status } = await ended(await start('pay_all', { how: 'each', count: 20 }));
    expect([status, error]).toEqual([
      'failed',
      expect.stringContaining('Of 20 items: 1 done, 0 failed, 5 unknown, 14 not tried.'),
    ]);
    expect(it.acts()).toBe(6);
  });

  test('shows its progress, and when cancelled counts the item that was under way as unknown', async () => {
    api.plan(it.tag, 'ok', 'slow');
    const task_id = await start('pay_all', { how: 'each', count: 5 });
    await expect.poll(it.acts).toBe(2);
    expect((await get(task_id)).statusMessage).toBe('Paying: 2 of 5');
    await cancel(task_id);
    api.release();
    expect((await ended(task_id)).progress).toEqual({ total: 5, done: 1, failed: 0, unknown: 1, not_tried: 3 });
    expect(it.acts()).toBe(2);
  });

  test('as steps says how many were done, and names the last in their order', async () => {
    api.plan(it.tag, ...Array(11).fill('ok'), '402');
    const task_id = await start('pay_all', { how: 'steps', count: 20 });
    const { error } = await ended(task_id);
    expect(error).toMatch(/11 done, 1 failed, 0 unknown.*"Paying 8", "Paying 9", "Paying 10"/);
    expect((await get(task_id)).statusMessage).toBe(error);
  });
});

describe("an author's habit in a task", () => {
  test.for([
    ['two writes in a step', ['ok', '402'], 1, /outcome_unknown: The step \\"Paying\\" failed \(declined\)/],
    ['a step for each try', ['500'], 1, /an earlier step sent it/],
    ['one key for all', [], 1, /1 done, 1 failed.*Two different writes have one/],
    ['no look at the status', ['ok', '429', 'ok', '402', '500'], 3, /2 done, 1 failed, 1 unknown, 0 not tried/],
    ['declined cards', Array(5).fill('402'), 1, /1 done, 5 failed, 0 unknown, 0 not tried.*answered 402/],
    ['forEach', [], 3, /Finished/],
  ])('of %s is told as it went', async ([habit, script, acts, said]) => {
    api.plan(it.tag, ...script);
    expect(JSON.stringify(await ended(await start('task_habit', { habit })))).toMatch(said);
    expect(it.acts()).toBe(acts);
  });

  test('frees its mark if every item was refused', async () => {
    api.plan(it.tag, ...Array(6).fill('402'));
    for (const _time of [1, 2]) await ended(await start('task_habit', { habit: 'declined cards' }));
    expect(it.acts()).toBe(6);
  });
});

test.for([
  ['pay_bill', 'pay_bill_later'],
  ['pay_bill_later', 'pay_bill'],
])('after an unknown outcome of %s, its handle takes no write from %s', async (tools) => {
  const id = (await it.call('open_bill')).text;
  api.plan(it.tag, '500');
  const said = [];
  for (const tool of tools)
    said.push(
      tool === 'pay_bill' ? (await it.call(tool, { id })).text : (await ended(await start(tool, { id }))).error,
    );
  expect([said.map((text) => text.split(':')[0]), it.acts()]).toEqual([['outcome_unknown', 'conflict'], 1]);
});

const deliver = (route) => {
  const body = JSON.stringify({ tag: `${it.tag} ${route}` });
  const headers = { 'X-Signature': createHmac('sha256', 'shared').update(body).digest('hex') };
  return fetch(`${server.origin}/${route}`, { method: 'POST', headers, body }).then(({ status }) => status);
};

test("a webhook's event that the operator has settled as done stays done", async () => {
  api.plan(`${it.tag} forward`, '500');
  expect(await deliver('forward')).toBe(503);
  const [{ id }] = await server.sql("SELECT id FROM audit WHERE tool = '/forward' AND outcome = 'outcome_unknown'");
  expect(await settleUnknown(server.d1, id, 'done')).toBe(true);
  await it.age(2 * DAY);
  expect([await deliver('forward'), api.acts(`${it.tag} forward`).length]).toEqual([204, 1]);
});

test("job.perform inside a webhook's commit is refused before it sends", async () => {
  expect([await deliver('nested'), api.requests(`${it.tag} nested`)]).toEqual([500, []]);
});

test('a sleeping task is polled when it wakes', async () => {
  const taskId = await start('look_then_pay', { pause: 6 * HOUR });
  await expect.poll(async () => Math.round((await get(taskId)).pollIntervalMs / HOUR)).toBe(6);
});

describe('a schedule', () => {
  const due = async (...names) => {
    const tags = names.map((name) => `${it.tag} ${name}`);
    await server.sql('DELETE FROM due');
    await server.sql('DELETE FROM core_jobs');
    for (const tag of tags) await server.sql('INSERT INTO due VALUES (?)', tag);
    return tags;
  };
  const counts = (tags) => Promise.all(tags.map(async (tag) => [api.acts(tag).length, await it.notes(tag)]));
  const warnings = async () => (await (await fetch(`${server.origin}/health`)).json()).warnings;

  test("pays each user once, and one user's failure stops only that user's work", async () => {
    const tags = await due('ada', 'bob', 'cy', 'di');
    api.plan(tags[1], '500');
    api.plan(tags[2], '402');
    await server.cron();
    expect(await counts(tags)).toEqual([
      [1, 1],
      [1, 0],
      [0, 0],
      [1, 1],
    ]);
    for (const _cron of [2, 3]) await server.cron();
    expect(await counts(tags)).toEqual([
      [1, 1],
      [1, 0],
      [1, 1],
      [1, 1],
    ]);
    expect(await it.notes(`${tags[0]} batch`)).toBe(0);
    expect(await warnings()).toEqual([expect.stringContaining('"billing" failed')]);
  });

  test('never overlaps itself', async () => {
    const tags = await due('ada', 'bob');
    api.plan(tags[0], 'slow');
    const first = server.cron();
    await expect.poll(() => api.acts(tags[0]).length).toBe(1);
    await server.cron();
    expect(await counts(tags)).toEqual([
      [1, 0],
      [0, 0],
    ]);
    api.release();
    await first;
    expect(await counts(tags)).toEqual([
      [1, 1],
      [1, 1],
    ]);
  });

  test('and a webhook keep their keys for good', async () => {
    const tags = [...(await due('ada')), `${it.tag} credit`, `${it.tag} forward`];
    for (const _year of [1, 2]) {
      await server.cron();
      expect(await Promise.all(['credit', 'forward', 'forward'].map(deliver))).toEqual([204, 204, 204]);
      await it.age(400 * DAY);
      await server.sql('DELETE FROM core_jobs');
    }
    expect(await counts(tags)).toEqual([
      [1, 1],
      [0, 1],
      [1, 1],
    ]);
  });
});
