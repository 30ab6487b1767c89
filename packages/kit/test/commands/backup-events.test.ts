import { expect, test } from 'vitest';
import { deployment } from '../support/backups.ts';
import { receivers, subscription } from '../support/receiver.ts';

test('a restore keeps events, cursors and webhooks, and later events reach a cursor from after the backup', async () => {
  const hooks = receivers();
  const options = { entry: 'packages/kit/test/fixtures/events.ts', objects: { ROOMS: 'Room' } };
  let isDown = false;
  const outbound = (request) => (isDown ? new Response(null, { status: 503 }) : hooks.outbound(request));
  const [source, target] = [
    await deployment({ ...options, outbound }),
    await deployment({ ...options, outbound: hooks.outbound }),
  ];
  const poll = async (user, cursor = undefined) => (await user.send('events/poll', { name: 'user', cursor })).result;
  const emit = (user, text, more = {}) => user.tool('by_commit', { name: 'user', text, ...more });

  const ada = await source.user('ada');
  const hook = hooks.add();
  const { cursor } = (await ada.send('events/subscribe', subscription('user', hook))).result;
  isDown = true;
  await emit(ada, 'in D1');
  await emit(ada, 'in an object', { room: (await ada.tool('open_room')).text });
  const failures = async () => (await source.sql('SELECT failures FROM core_subscriptions'))[0].failures;
  await expect.poll(failures, { timeout: 60_000 }).toBeGreaterThan(0);
  await source.sql('UPDATE core_subscriptions SET retry_at = ?', Date.now() + 600_000);
  const path = await source.backUp();
  await emit(ada, 'lost with its change');
  const before = await poll(ada, cursor);

  await target.restore(path);
  await target.cron();
  const taken = () => hook.taken().map(({ eventId }) => eventId);
  await expect.poll(taken, { timeout: 60_000 }).toEqual(before.events.slice(0, 2).map(({ eventId }) => eventId));
  await emit(target.as(ada), 'after the restore');
  expect((await poll(target.as(ada), before.cursor)).events).toMatchObject([{ data: { text: 'after the restore' } }]);
}, 180_000);
