import { createHash, randomBytes } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { settleUnknown } from '../../commands/audit-records.ts';
import { requireBackup } from '../../commands/backup/reader.ts';
import { DAY, HOUR } from '../../src/base/time.ts';
import type { Json } from '../../testing/wire.ts';
import { backedUp } from '../fixtures/backed-up-setup.ts';
import { at, data, deployment, edited, startTask } from '../support/backups.ts';

const FILES = { 'ü/../a b\n.txt': 'line\nline', empty: '', large: new Uint8Array(randomBytes(9_000_000)) };
const OF_FILES = { httpMetadata: { contentType: 'a/b', cacheExpiry: new Date(4e12) }, customMetadata: { by: 'Zoë' } };
const RENT = { text: 'rent', idempotency_key: 'the rent' };

const bank = backedUp();
const [source, target] = [await deployment(bank.options, afterAll), await deployment(bank.options, afterAll)];

const storesOf = async ({ miniflare }): Promise<Json> => ({
  r2: await miniflare.getR2Bucket('UPLOADS'),
  kv: await miniflare.getKVNamespace('EXPORTS'),
  oauth: await miniflare.getKVNamespace('OAUTH_KV'),
});

/** The file as it would be had everything happened that much earlier. */
function aged(path: string, age: number): Promise<string> {
  let tables = [];
  return edited(path, (entry) => {
    if (entry.taken_at) entry.taken_at = new Date(Date.parse(entry.taken_at) - age).toISOString();
    if (entry.file?.expires_at) entry.file.expires_at -= age;
    if (entry.task)
      entry.task.order = entry.task.order.replace(/(?<="createdAt":)\d+/, (time) => String(Number(time) - age));
    tables = entry.tables ?? tables;
    const column = tables.find(({ name }) => name === entry.table)?.columns.indexOf('expires_at');
    for (const row of entry.rows ?? []) if (typeof row[column] === 'number') row[column] -= age;
  });
}

describe('the restore of a backup that is a month old', { timeout: 180_000 }, () => {
  let ada;
  let coat;
  let tasks;
  let path;
  let notices;

  beforeAll(async () => {
    ada = await source.user('ada');
    coat = { locker_id: await data(ada, 'open_locker'), name: 'coat', idempotency_key: 'the coat' };
    await data(ada, 'store', coat);
    await data(ada, 'values', { locker_id: coat.locker_id, method: 'fill' });
    await source.sql(`INSERT INTO handles (id, kind, owner, created_at, expires_at)
      VALUES ('over_1', 'over', 'ada', 1, ${Date.now() - HOUR})`);
    tasks = {
      waiting: await startTask(ada, 'pay_later', RENT),
      ended: await startTask(ada, 'note_later', { text: 'a' }),
    };
    await vi.waitUntil(async () => (await source.sql('SELECT 1 FROM handles WHERE finished')).length, 60_000);
    await source.cron();

    const { r2, kv, oauth } = await storesOf(source);
    for (const [key, body] of Object.entries({ ...FILES, gone: '1', replaced: '1', taken: 'old' }))
      await r2.put(key, body, OF_FILES);
    await kv.put('zip', new Uint8Array([0, 10, 255]), { metadata: { size: 3 }, expirationTtl: 3600 });
    await kv.put('empty', '');
    await oauth.put('grant:1', 'secret');
    await (await storesOf(target)).r2.put('taken', 'new');

    const meanwhile = at(/^files\/read/, () => Promise.all([r2.delete('gone'), r2.put('replaced', '2')]));
    path = await aged(await source.backUp(meanwhile), 30 * DAY);
    notices = await target.restore(path);
    await target.cron();
  }, 180_000);

  test('gives handles, receipts and values in KV the time that they had left', async () => {
    const hoursFromNow = (time) => Math.round((time - Date.now()) / HOUR);
    const handles = await target.sql("SELECT expires_at FROM handles WHERE kind != 'core:task' ORDER BY id");
    expect(handles.map(({ expires_at }) => hoursFromNow(expires_at))).toEqual([24, -1]);
    await data(target.as(ada), 'store', coat);
    expect(await data(target.as(ada), 'things', { locker_id: coat.locker_id })).toBe('[coat]');
    const { keys } = await (await storesOf(target)).kv.list();
    expect(keys.map(({ expiration }) => expiration && hoursFromNow(expiration * 1000))).toEqual([undefined, 1]);
  });

  test("brings back an object's key-value storage, whatever it holds", async () => {
    const show = { locker_id: coat.locker_id, method: 'show' };
    const shown = await data(ada, 'values', show);
    expect(shown).toMatch(/Circular.*RangeError: too far.*long 29.*__proto__.*1180591620717411303424n/s);
    expect(await data(target.as(ada), 'values', show)).toBe(shown);
  });

  test("brings back features' R2 and KV, names what went missing, and overwrites nothing", async () => {
    expect((await requireBackup(path)).caveats.join('\n')).toMatch(/Missing: "gone" in UPLOADS.*\nNewer.*"replaced"/);
    expect(notices).toContainEqual(expect.stringMatching(/1 of the files in UPLOADS, which already has/));
    const { r2, kv, oauth } = await storesOf(target);
    const sha = (bytes) => createHash('sha256').update(bytes).digest('hex');
    for (const [key, body] of Object.entries(FILES)) {
      const file = await r2.get(key);
      expect({ httpMetadata: file?.httpMetadata, customMetadata: file?.customMetadata }).toEqual(OF_FILES);
      expect(sha(Buffer.from(await file.arrayBuffer()))).toBe(sha(body));
    }
    expect(await (await r2.get('taken')).text()).toBe('new');
    const { value, metadata } = await kv.getWithMetadata('zip', 'arrayBuffer');
    expect([[...new Uint8Array(value)], metadata, await kv.get('empty')]).toEqual([[0, 10, 255], { size: 3 }, '']);
    expect(await oauth.get('grant:1')).toBeNull();

    const without = await source.backUp(undefined, { withoutFiles: true });
    await edited(without, ({ file }) => expect(file).toBeUndefined());
  });

  const said = async (server, task_id) => JSON.stringify(await data(server.as(ada), 'get_task', { task_id }));

  async function expectUnknownOutcome(server) {
    expect(await startTask(server.as(ada), 'pay_later', RENT)).toBe(tasks.waiting);
    expect(await said(server, tasks.waiting)).toMatch(/outcome_unknown: The server was restored.*settle receipt_/);
    const anew = { ...RENT, idempotency_key: 'the rent again' };
    const [, receipt] = /^conflict.*must settle (receipt_\w+)/.exec(await data(server.as(ada), 'pay_later', anew));
    await settleUnknown(server.d1, receipt, 'refused');
    expect(await startTask(server.as(ada), 'pay_later', anew)).toMatch(/^task_/);
    expect(bank.requests).toEqual(['/ask/a']);
  }

  test('gives a task that had ended its result, and one that was waiting an unknown outcome', async () => {
    expect(notices).toContainEqual(expect.stringContaining('unknown outcome: 1'));
    expect(await said(target, tasks.ended)).toContain('Noted.');
    await expectUnknownOutcome(target);
  });

  test('knows a waiting task by its receipt, if the backup holds no tasks, as those of 0.2.0 do', async () => {
    const other = await deployment(bank.options);
    await other.restore(await edited(path, ({ task, file, bytes }) => (task ?? file ?? bytes) && null));
    await expectUnknownOutcome(other);
  });
});
