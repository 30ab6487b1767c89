import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { Progress } from '../../commands/backup/progress.ts';
import { Restore } from '../../commands/backup/put-back.ts';
import { entriesOf, requireBackup } from '../../commands/backup/reader.ts';
import { takeBackup } from '../../commands/backup/take.ts';
import { BackupWriter } from '../../commands/backup/writer.ts';
import { gatherBuild, kitMigrations } from '../../commands/build/gather.ts';
import { migrateAll } from '../../commands/database/migrate-all.ts';
import { randomHex, sha256 } from '../../src/base/crypto.ts';
import { type RuntimeOptions, startRuntime } from '../../testing/runtime.ts';
import { callerOf } from '../../testing/user.ts';
import { WITH_TASKS } from '../../testing/wire.ts';
import { scratchFolder } from './project.ts';

// Backups and restores in this process, against the real Worker.

export const folder = scratchFolder();
export const newPath = () => join(folder, `${randomHex(8)}.backup`);
export const unseen = () => Object.assign(new Progress(), { show() {} });

/** By origin, which is the name that their backups give them. */
const running = new Map();

/** `before` sees the body and the route of each of the operator's requests, and may wait or throw. */
export async function deployment(
  options: RuntimeOptions = {},
  atEnd: (close: () => Promise<void>) => void = onTestFinished,
) {
  const runtime = await startRuntime(options);
  atEnd(runtime.close);
  running.set(runtime.origin, runtime);
  const migrations = options.entry ? kitMigrations() : gatherBuild().migrations;
  const token = `mcpo_${randomHex(32)}`;
  await runtime.sql('INSERT INTO core_operator_tokens VALUES (?, 9e15)', sha256(token));
  let rowsRead = 0;
  const operator = (before) => async (route, body) => {
    await before?.(typeof body === 'string' ? body : '', route);
    const init = { method: 'POST', body, headers: { Authorization: `Bearer ${token}` } };
    const response = await fetch(`${runtime.origin}/.operator/${route}`, init);
    if (!response.ok) throw new Error(await response.text());
    rowsRead += Number(response.headers.get('d1-rows-read'));
    return response;
  };
  return {
    ...runtime,
    send: operator(undefined),
    /** By the operator's requests. */
    rowsRead: () => rowsRead,
    as: ({ name = undefined, key = undefined }) => callerOf(runtime.url, name, key),
    user: async (name) => callerOf(runtime.url, name, await runtime.createKey(name)),
    async backUp(before = undefined, backupOptions = {}) {
      const path = newPath();
      const file = new BackupWriter(path);
      file.finish(await takeBackup(operator(before), { server: runtime.origin }, file, unseen(), backupOptions));
      return path;
    },
    async restore(path, before = undefined, beforeMigrating = async () => {}) {
      const apply = () => beforeMigrating().then(() => migrateAll(runtime.d1, migrations));
      const restore = new Restore(operator(before), { all: migrations, apply }, unseen());
      const head = await requireBackup(path);
      return restore.run(path, head, async (queries) => {
        const source = running.get(head.server);
        return Promise.all(queries.map(({ sql, values }) => source.sql(sql, ...values)));
      });
    },
  };
}

/** A tool's structured result, or else its text. */
export async function data(user, tool, args = {}) {
  const { data, text } = await user.tool(tool, args);
  return data ?? text;
}

export const startTask = async (user, tool, args) =>
  (await user.tool(tool, args, { capabilities: WITH_TASKS })).result.taskId;

/** For `before`: runs `work` ahead of the first request whose route or body matches. */
export function at(pattern: RegExp, work: () => Promise<unknown>) {
  let done: Promise<unknown> | undefined;
  const before = async (body: string, route: string) => {
    if (done !== undefined || !pattern.test(`${route} ${body}`)) return;
    done = work();
    await done.catch(() => {});
  };
  /** A backup would take a failure for a lost request. This throws it, and also if nothing matched. */
  return Object.assign(before, { result: () => done ?? Promise.reject(new Error(`No request matched ${pattern}.`)) });
}

/** A copy of a backup, in which `change` has edited each line. It drops one by giving null. */
export async function edited(path: string, change: (entry) => unknown): Promise<string> {
  const { caveats, ...head } = await requireBackup(path);
  const copy = newPath();
  const file = new BackupWriter(copy);
  for (const entry of [head, ...(await Array.fromAsync(entriesOf(path)))])
    if (change(entry) !== null) file.write(entry);
  file.finish(caveats);
  return copy;
}
