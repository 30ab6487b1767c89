import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { requireBackup } from '../../commands/backup/reader.ts';
import { BackupWriter } from '../../commands/backup/writer.ts';
import { inKit } from '../../commands/kit-folder.ts';
import { loopbackService } from '../../testing/loopback.ts';
import { backedUp, sendEvent } from '../fixtures/backed-up-setup.ts';
import { at, data, deployment, folder, startTask } from '../support/backups.ts';
import { addOrders, auditBooks, startCustomers } from '../support/busy-shop.ts';

const PAUSED = /^unavailable: A backup is being taken/;
const SECOND_PAGE = /FROM \\"notes\\" WHERE/;
const SOON = { timeout: 60_000 };

/** Stands between a command and its server, so that a test can stop the command at a chosen request. */
let relay;
const relayOrigin = await loopbackService((request) => relay(request));

/** Its notes take two pages. */
async function withNotes() {
  const bank = backedUp();
  const source = await deployment(bank.options);
  await source.sql(`WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 1200)
    INSERT INTO notes SELECT i, NULL FROM n`);
  return { bank, source, ada: await source.user('ada') };
}

const notesOf = async (server) =>
  (await server.sql('SELECT text FROM notes WHERE text NOT NULL ORDER BY text')).map(({ text }) => text);

const pauseTriggers = (server) =>
  server.sql("SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'core_*'");

describe('a backup', { timeout: 180_000 }, () => {
  test('that is taken while people order and write files restores to books that balance', async () => {
    const [source, target] = [await deployment(), await deployment()];
    await addOrders(source, 1500);
    const { seen, stop } = await startCustomers(source, 3);
    // However fast the backup is, every table's second page comes after some more tries of theirs.
    const path = await source.backUp(async (body) => {
      const tries = seen.orders + seen.refusals;
      if (/\\" WHERE \(/.test(body)) await expect.poll(() => seen.orders + seen.refusals, SOON).toBeGreaterThan(tries);
    });
    const customers = await stop();
    expect(await target.restore(path)).toEqual([]);
    expect(await auditBooks(target, customers)).toBeGreaterThan(1502);
    expect(seen.reads).toBeGreaterThan(0);
  });

  test('turns every kind of change away while it reads D1, lets reads through, and loses none of them', async () => {
    const { bank, source, ada } = await withNotes();
    const locker_id = await data(ada, 'open_locker');
    const answerTask = bank.hold('/ask/task');
    const taskId = await startTask(ada, 'note_later', { text: 'task' });
    const plain = () => fetch(`${source.origin}/plain`, { method: 'POST' });
    const refusedSteps = () => source.logs.filter(({ event, outcome }) => event === 'task' && outcome).length;

    const meanwhile = at(SECOND_PAGE, async () => {
      answerTask();
      expect(await data(ada, 'note', { text: 'tool' })).toMatch(PAUSED);
      expect(await data(ada, 'pay', { text: 'perform' })).toMatch(PAUSED);
      expect(await data(ada, 'store', { locker_id, name: 'early' })).toMatch(PAUSED);
      for (const response of [await sendEvent(source.origin, 'event'), await plain()])
        expect([response.status, response.headers.has('retry-after')]).toEqual([503, true]);
      await source.cron();
      expect(await data(ada, 'things', { locker_id })).toBe('[]');
      expect(await data(await source.user('new'), 'get_task', { task_id: taskId })).toMatch(/^not_found/);
      await expect(source.backUp()).rejects.toThrow('Another backup is being taken');
      // More than the tries that a step has.
      await expect.poll(refusedSteps, SOON).toBeGreaterThan(5);
      expect(await notesOf(source)).toEqual([]);
    });
    await source.backUp(meanwhile);
    await meanwhile.result();

    expect(await pauseTriggers(source)).toEqual([]);
    expect(bank.requests).toEqual(['/ask/task']);
    expect(await (await fetch(`${source.origin}/health`)).text()).not.toMatch(/daily|clean/);
    expect(await data(ada, 'pay', { text: 'perform' })).toBe('Noted.');
    expect(await data(ada, 'store', { locker_id, name: 'late' })).toBe('Stored.');
    await Promise.all([sendEvent(source.origin, 'event'), plain(), source.cron()]);
    await expect.poll(() => notesOf(source), SOON).toEqual(['daily', 'event', 'perform', 'plain', 'task']);
  });

  test('lets each store go once it is read, and first reads an object that someone is waiting for', async () => {
    const { source, ada } = await withNotes();
    const lockers: string[] = [];
    for (let count = 0; count < 4; count++) lockers.push(await data(ada, 'open_locker'));
    const read = new Set<string>();
    let [heartbeats, wanted] = [0, ''];
    const meanwhile = at(/^sql {"handle":"locker/, async () => {
      expect(await data(ada, 'note', { text: 'after D1' })).toBe('Noted.');
      wanted = lockers.sort().at(-1);
      expect(await data(ada, 'store', { locker_id: wanted, name: 'early' })).toMatch(PAUSED);
      await expect.poll(() => heartbeats, SOON).toBeGreaterThan(heartbeats + 1);
    });
    const path = await source.backUp(async (body, route) => {
      if (body.includes('SET until')) heartbeats++;
      const handle = /^{"handle":"(\w+)/.exec(body)?.[1];
      if (handle) read.add(handle);
      await meanwhile(body, route);
      if (handle && read.size === 3) await data(ada, 'store', { locker_id: wanted, name: 'late' });
    });
    await meanwhile.result();
    expect([...read][1]).toBe(wanted);
    expect(await data(ada, 'things', { locker_id: wanted })).toContain('late');
    expect((await requireBackup(path)).caveats[0]).toContain('one consistent state');
  });

  test('holds up no outcome of an outside effect, and its restore repeats none', async () => {
    const { bank, source, ada } = await withNotes();
    const answers = ['during', 'after'].map((text) => bank.hold(`/pay/${text}`));
    const calls = ['during', 'after'].map((text) => ({ text, idempotency_key: `pay ${text}` }));
    const paying = calls.map((args) => data(ada, 'pay', args));
    await expect.poll(() => bank.requests, SOON).toHaveLength(2);
    const meanwhile = at(SECOND_PAGE, async () => {
      answers[0]();
      expect(await paying[0]).toBe('Noted.');
    });
    const path = await source.backUp(meanwhile);
    await meanwhile.result();
    answers[1]();
    expect(await paying[1]).toBe('Noted.');

    const target = await deployment(bank.options);
    expect(await target.restore(path)).toEqual([expect.stringContaining('unknown outcome: 1')]);
    expect(await notesOf(target)).toEqual(['during']);
    expect(await data(target.as(ada), 'pay', calls[0])).toBe('Noted.');
    expect(await data(target.as(ada), 'pay', calls[1])).toMatch(/^outcome_unknown/);
    expect(bank.requests).toHaveLength(2);
  });

  test('whose command is killed leaves nothing paused, and the next one removes its partial file', async () => {
    const [bank, state] = [backedUp(), mkdtempSync(join(folder, 'killed-'))];
    const source = await deployment({ ...bank.options, storage: join(state, 'v3') });
    const ada = await source.user('ada');
    const locker_id = await data(ada, 'open_locker');
    const change = async () => [
      await data(ada, 'note', { text: 'a' }),
      await data(ada, 'store', { locker_id, name: 'a' }),
    ];
    const files = () => readdirSync(state).filter((name) => name.includes('.backup'));

    const isReading = Promise.withResolvers<void>();
    relay = async ({ path, headers, body }) => {
      if (JSON.stringify(body ?? '').includes('octet_length')) return new Promise(() => isReading.resolve());
      const init = { method: 'POST', headers: { Authorization: headers.authorization }, body: JSON.stringify(body) };
      const response = await fetch(source.origin + path, init);
      return { status: response.status, body: await response.json() };
    };
    const args = ['backup', join(state, 'killed.backup'), `--url=${relayOrigin}`, `--persist-to=${state}`];
    const command = spawn(process.execPath, [inKit('bin.js'), ...args], { stdio: ['ignore', 'ignore', 'pipe'] });
    const said = text(command.stderr);
    await Promise.race([isReading.promise, said.then((failure) => Promise.reject(new Error(failure)))]);
    command.kill('SIGKILL');
    await once(command, 'exit');

    expect(await change()).toEqual([expect.stringMatching(PAUSED), expect.stringMatching(PAUSED)]);
    expect(files()).toEqual([expect.stringMatching(/\.partial$/)]);
    // Nothing renews the lease now, so this stands for waiting its 20 seconds.
    await source.sql('UPDATE core_pause SET until = until - 20000');
    expect(await change()).toEqual(['Noted.', 'Stored.']);
    new BackupWriter(join(state, 'next.backup')).discard();
    expect(files()).toEqual([]);
    await source.backUp();
    expect(await pauseTriggers(source)).toEqual([]);
  });

  test('that falls silent, or would take too long, leaves nothing paused and no file', async () => {
    const { source, ada } = await withNotes();
    const locker_id = await data(ada, 'open_locker');
    const change = async () => [
      await data(ada, 'note', { text: 'a' }),
      await data(ada, 'store', { locker_id, name: 'a' }),
    ];
    const resumes = () => expect.poll(change, SOON).toEqual(['Noted.', 'Stored.']);
    const slow = at(SECOND_PAGE, resumes);
    await expect(source.backUp(slow, { maxPause: 1000 })).rejects.toThrow('Changes had waited for 1 second');

    let silence: Promise<unknown> | undefined;
    const asleep = source.backUp((body) => {
      if (SECOND_PAGE.test(body)) silence ??= whileSilent();
      return silence;
    });
    async function whileSilent() {
      expect(await change()).toEqual([expect.stringMatching(PAUSED), expect.stringMatching(PAUSED)]);
      // Its lease is what ends the pause, so this brings the lease's end forward.
      const [{ until }] = await source.sql('SELECT until FROM core_pause');
      expect(until).toBeLessThanOrEqual(Date.now() + 20_000);
      await source.sql('UPDATE core_pause SET until = until - 20000');
      await resumes();
      await source.cron();
      expect([await pauseTriggers(source), await source.sql('SELECT 1 FROM core_pause')]).toEqual([[], []]);
    }
    await expect(asleep).rejects.toThrow('let changes go on');
    await silence;
  });
});
