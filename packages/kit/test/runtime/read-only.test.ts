import { expect, test } from 'vitest';
import { testServer } from '../../testing/server.ts';
import { callerOf } from '../../testing/user.ts';
import { WITH_TASKS } from '../../testing/wire.ts';
import { backedUp, sendEvent } from '../fixtures/backed-up-setup.ts';

const bank = backedUp();
const server = await testServer(bank.options);
const withTasks = { capabilities: WITH_TASKS };
const SOON = { timeout: 60_000 };

const notes = async () => (await server.sql('SELECT text FROM notes ORDER BY text')).map(({ text }) => text);

test('under READ_ONLY a webhook, a plain route, a schedule and a running task change nothing, and afterwards each does', async () => {
  const ada = callerOf(server.url, 'ada', await server.createKey('ada'));
  const answer = bank.hold('/ask/task');
  const { taskId } = (await ada.tool('note_later', { text: 'task' }, withTasks)).result;
  const task = async () => (await ada.send('tasks/get', { taskId }, withTasks)).result;
  const { ttlMs } = await task();

  await server.redeploy({ READ_ONLY: 'true' });
  answer();
  const refused = await sendEvent(server.origin, 'event');
  const plain = await fetch(`${server.origin}/plain`, { method: 'POST' });
  await server.cron();
  await expect.poll(async () => JSON.stringify(await task()), SOON).toMatch(/read-only|completed/);
  expect(await notes()).toEqual([]);
  for (const { status, headers } of [refused, plain]) expect([status, headers.get('retry-after')]).toEqual([503, '60']);
  expect((await task()).ttlMs).toBeGreaterThan(ttlMs);

  await server.redeploy();
  await Promise.all([sendEvent(server.origin, 'event'), server.cron()]);
  await expect.poll(notes, SOON).toEqual(['daily', 'event', 'task']);
}, 120_000);
