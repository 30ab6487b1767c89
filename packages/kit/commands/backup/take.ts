import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { MINUTE, SECOND } from '../../src/base/time.ts';
import { PAUSE_TRIGGER_PREFIX } from '../../src/storage/pause.ts';
import type { Operator } from '../operator-token.ts';
import { dump } from './dump.ts';
import { FORMAT, type Head, type Layout } from './format.ts';
import { handlesWithObjects } from './handles.ts';
import { isContentless, layoutOf, settingsOf } from './layout.ts';
import { awaitEffects, Pause } from './pause.ts';
import { counted, type Progress } from './progress.ts';
import { copyFiles, listFiles } from './read-files.ts';
import { ask, type Store, storeOf } from './store.ts';
import { isRestoring, keyIdsOf, SIGNING_KEY } from './target.ts';
import { savedTasks, tasksIn } from './tasks.ts';
import type { BackupWriter } from './writer.ts';

export interface BackupOptions {
  /** The longest that a change may be kept waiting, in milliseconds. */
  maxPause?: number;
  withoutFiles?: boolean;
}

const MAX_PAUSE = 5 * MINUTE;

const OBJECT_TRIES = 3;
const PAUSED_IN_A_REQUEST = 50;
const REQUESTS_AT_ONCE = 10;
const RETRY_AFTER = [SECOND, 4 * SECOND];

/** Writes D1, each object, the tasks and the files. Gives what the operator should know of this backup. */
export function takeBackup(
  operator: Operator,
  names: Pick<Head, 'server' | 'source'>,
  file: BackupWriter,
  progress: Progress,
  options: BackupOptions = {},
): Promise<string[]> {
  // Every request is safe to repeat, so none that fails need end a long backup.
  const send: Operator = async (route, body) => {
    for (const pause of RETRY_AFTER) {
      const response = await operator(route, body).catch(() => sleep(pause));
      if (response) return response;
    }
    return operator(route, body);
  };
  return new Backup(send, file, progress, options).take(names);
}

class Changed extends Error {}

/**
 * All stores are paused before any is read, so together they are the state of one moment. Each takes changes again as
 * soon as it has been read.
 */
class Backup {
  readonly #send: Operator;
  readonly #file: BackupWriter;
  readonly #progress: Progress;
  readonly #options: BackupOptions;
  readonly #pause: Pause;
  readonly #notices = new Set<string>();

  constructor(send: Operator, file: BackupWriter, progress: Progress, options: BackupOptions) {
    this.#send = send;
    this.#file = file;
    this.#progress = progress;
    this.#options = options;
    this.#pause = new Pause(storeOf(send), options.maxPause ?? MAX_PAUSE);
  }

  async take(names: Pick<Head, 'server' | 'source'>): Promise<string[]> {
    const head = { backup: FORMAT, ...names, key_ids: await keyIdsOf(this.#send) };
    const layout = await this.#layoutOfD1();
    const { waited, tasks, listings } = await this.#pause.during(() => this.#copyStores(head, layout));
    for await (const task of savedTasks(this.#send, tasks)) this.#file.write(task);
    return [
      `D1 and the Durable Objects are one consistent state. Changes to D1 waited for ${counted(waited, 'second')}.`,
      ...this.#notices,
      ...(await copyFiles(this.#send, listings, this.#file, this.#progress)),
      "Left out: the Worker's secrets; OAuth grants, so apps must sign in again; open approvals and browser sessions.",
      ...(this.#options.withoutFiles ? ["Left out, as asked: features' R2 and KV."] : []),
    ];
  }

  /** Gives the tasks and files that there were at that moment. */
  async #copyStores(head: Omit<Head, 'taken_at'>, expected: Layout) {
    const [send, pause] = [this.#send, this.#pause];
    const began = Date.now();
    const { layout, heldAt } = await this.#holdD1(expected);
    this.#file.write({ ...head, taken_at: new Date(heldAt).toISOString() });
    const [listings] = await Promise.all([this.#options.withoutFiles ? [] : listFiles(send), this.#copyD1(layout)]);
    const tasks = await tasksIn(storeOf(send));
    await pause.releaseD1();
    const waited = Math.ceil((Date.now() - began) / SECOND);

    for (let handle = pause.next(); handle; handle = pause.next()) await this.#copyObject(handle);
    await pause.confirm();
    return { waited, tasks, listings };
  }

  /** A migration may slip in before the hold, and bring a table that it does not cover. */
  async #holdD1(expected: Layout): Promise<{ layout: Layout; heldAt: number }> {
    const heldAt = await this.#pause.holdD1(expected);
    const layout = await this.#layoutOfD1();
    return isDeepStrictEqual(layout, expected) ? { layout, heldAt } : this.#holdD1(layout);
  }

  async #layoutOfD1(): Promise<Layout> {
    const { layout } = await layoutOf(storeOf(this.#send));
    if (!layout || isRestoring(layout)) throw new Error('A restore into this server has not finished. Run it again.');
    if (!layout.tables.some(({ name }) => name === 'core_pause'))
      throw new Error("The server's database lacks a migration that a backup needs. Run npm run migrate.");
    const isSaved = ({ name, type }: { name: string; type?: string }) =>
      name !== SIGNING_KEY && !(type === 'trigger' && name.startsWith(PAUSE_TRIGGER_PREFIX));
    return { ...layout, schema: layout.schema.filter(isSaved), tables: layout.tables.filter(isSaved) };
  }

  /** No new outside effect can begin, so it starts over at most once for each that is running. */
  async #copyD1(layout: Layout): Promise<void> {
    const pause = this.#pause;
    for (;;) {
      await awaitEffects(pause.d1);
      const { revision } = await pause.d1([]);
      await this.#pauseObjects();
      // A handle that was opened since the list was made would have no object in the backup.
      const sinceList: Store = async (queries) => {
        const answer = await pause.d1(queries);
        if (answer.revision !== revision) throw new Changed();
        return answer;
      };
      if (await this.#copy(sinceList, layout, true)) return;
    }
  }

  async #pauseObjects(): Promise<void> {
    const { id, objects } = this.#pause;
    const waiting: string[] = [];
    for await (const handle of handlesWithObjects(this.#send)) if (!objects.has(handle)) waiting.push(handle);
    const work = async () => {
      while (waiting.length > 0) {
        this.#pause.check();
        const handles = waiting.splice(-PAUSED_IN_A_REQUEST);
        for (const handle of await ask<string[]>(this.#send, 'pause', { handles, pause: id })) objects.add(handle);
      }
    };
    await Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, work));
  }

  /** The end of an outside effect can change a paused object, and so can a method of the feature's own. */
  async #copyObject(handle: string): Promise<void> {
    const store = storeOf(this.#send, handle);
    for (let tries = 1; ; tries++) {
      const { layout } = await layoutOf(store);
      if (!layout) break;
      const isLast = tries === OBJECT_TRIES;
      const isWhole = await this.#copy(store, { handle, ...layout }, !isLast);
      if (!isWhole && !isLast) continue;
      if (!isWhole) this.#notices.add(`Not of one moment: ${handle}, which its own methods kept changing.`);
      this.#progress.objects++;
      break;
    }
    await ask(this.#send, 'pause', { handles: [handle] });
    this.#pause.objects.delete(handle);
  }

  /** False if the store changed meanwhile. With `rewindsOnChange`, nothing of it is then left in the file. */
  async #copy(store: Store, layout: Layout, rewindsOnChange: boolean): Promise<boolean> {
    const [file, progress] = [this.#file, this.#progress];
    const [rewind, rows] = [file.mark(), progress.rows];
    for (const { name } of layout.schema.filter(isContentless))
      this.#notices.add(`Left empty: the full-text table ${name}, which keeps no text (content='').`);
    let isWhole = true;
    const onChange = () => {
      if (rewindsOnChange) throw new Changed();
      isWhole = false;
    };
    try {
      file.write({ ...layout, schema: [...layout.schema, ...(await settingsOf(store, layout))] });
      for await (const page of dump(store, layout, onChange)) {
        this.#pause.check();
        file.write(page);
        if ('rows' in page) progress.rows += page.rows.length;
        progress.show(layout.handle ?? 'D1');
      }
      return isWhole;
    } catch (failure) {
      this.#pause.check();
      if (!(failure instanceof Changed)) throw failure;
      rewind();
      progress.rows = rows;
      return false;
    }
  }
}
