import sql, { join, raw } from 'sql-template-tag';
import { orgBehind } from '../base/org.ts';
import { reach } from '../base/refusal.ts';
import { withRetry } from '../base/retry.ts';
import { catalogOf } from '../define/catalog.ts';
import { hasObject } from '../storage/handle-kinds.ts';
import { handleWithId } from '../storage/handles.ts';
import { D1, storeAt } from '../storage/location.ts';
import type { ValuesPage } from '../storage/object-values.ts';
import { readTables } from '../storage/rows/ownership.ts';
import { d1Store, type Store, select } from '../storage/store.ts';
import { columnsIn } from '../storage/tables.ts';
import { Budget } from './budget.ts';
import { runDataHook } from './data-hooks.ts';
import { hooksFor, requireParts } from './erasure-parts.ts';
import { type Source, type Sources, sourcesInD1, sourcesInObject } from './export-sources.ts';
import { requireDeclared } from './personal-rows.ts';
import { exactly, readableCell, readableValue } from './readable.ts';
import { fromPage, type ListFrom, listRows } from './row-pages.ts';
import type { Server } from './steps.ts';

const STEP_BYTES = 8 * 1024 * 1024;
const OBJECTS_AT_ONCE = 500;

/** `at` is "D1", or the id of a handle that has an object. `after` is the last key that is done. */
type Work =
  | { kind: 'open' | 'close'; text: string }
  | { kind: 'hook'; feature: number }
  | { kind: 'tables'; at: string }
  | { kind: 'rows'; at: string; name: string; from?: ListFrom }
  | { kind: 'page'; at: string; name: string; keys: string }
  | { kind: 'objects'; after: string }
  | { kind: 'values'; at: string; after?: string };

/** All of an export's progress. */
export interface ExportCursor {
  /** What is left to do, in order. */
  todo: Work[];
  needsComma: boolean;
}

/** Writes the next part of the document. It is bounded in calls and in bytes. */
export async function exportStep(server: Server, owner: string, from?: ExportCursor) {
  const step = new ExportStep(server, owner, from?.needsComma ?? true);
  const todo = from?.todo ?? (await step.plan());
  while (!step.isFull) {
    const work = todo.shift();
    if (!work) break;
    todo.unshift(...(await step.carryOut(work)));
  }
  const cursor = todo.length > 0 ? { todo, needsComma: step.needsComma } : undefined;
  return { body: new Blob(step.pieces).stream(), cursor };
}

const within = (name: string, [open, close]: '[]' | '{}', ...inside: Work[]): Work[] => [
  { kind: 'open', text: `${JSON.stringify(name)}:${open}` },
  ...inside,
  { kind: 'close', text: `${close}` },
];

class ExportStep {
  readonly pieces: string[] = [];
  needsComma: boolean;
  readonly #server: Server;
  readonly #owner: string;
  readonly #budget = new Budget();
  readonly #d1: Store;
  readonly #sources = new Map<string, Sources>();
  #bytes = 0;

  constructor(server: Server, owner: string, needsComma: boolean) {
    this.#server = server;
    this.#owner = owner;
    this.needsComma = needsComma;
    this.#d1 = this.#budget.counting(d1Store(server.env.DB));
  }

  get isFull(): boolean {
    return this.#budget.isSpent || this.#bytes >= STEP_BYTES;
  }

  async plan(): Promise<Work[]> {
    const catalog = catalogOf(this.#server);
    await Promise.all([this.#sourcesAt(D1), requireParts(this.#d1, catalog, this.#owner, { withHooks: false })]);
    const hooks = catalog.features.flatMap((feature, position): Work | [] =>
      hooksFor(this.#owner, feature)?.export ? { kind: 'hook', feature: position } : [],
    );
    return [
      ...within('features', '[]', ...hooks),
      ...within('tables', '{}', { kind: 'tables', at: D1 }),
      ...(orgBehind(this.#owner) ? [] : within('objects', '{}', { kind: 'objects', after: '' })),
      { kind: 'close', text: '}\n' },
    ];
  }

  /** Gives the work that takes its place. */
  async carryOut(work: Work): Promise<Work[]> {
    switch (work.kind) {
      case 'open':
        this.#write(work.text);
        this.needsComma = false;
        return [];
      case 'close':
        this.pieces.push(work.text);
        this.needsComma = true;
        return [];
      case 'hook':
        return this.#runHook(work.feature);
      case 'tables':
        return [...(await this.#sourcesAt(work.at)).keys()].flatMap((name) =>
          within(name, '[]', { kind: 'rows', at: work.at, name }),
        );
      case 'rows': {
        const source = await this.#source(work);
        const { pages, next, isComplete } = await listRows(source.store, source, source.columns, work.from);
        const reads = pages.map((keys): Work => ({ kind: 'page', at: work.at, name: work.name, keys }));
        // Several pages take a while, in which a row may be replaced, and so move to the end.
        return isComplete && pages.length <= 1 ? reads : [...reads, { ...work, from: next }];
      }
      case 'page':
        return this.#writePage(await this.#source(work), work.keys);
      case 'objects':
        return this.#listObjects(work.after);
      case 'values':
        return this.#writeValues(work.at, work.after);
    }
  }

  #write(text: string): void {
    this.pieces.push(this.needsComma ? ',\n' : '\n', text);
    this.needsComma = true;
    this.#bytes += text.length;
  }

  /** What a hook spends cannot be counted, so it ends its step. */
  async #runHook(position: number): Promise<Work[]> {
    const feature = catalogOf(this.#server).features[position];
    const data = await runDataHook(this.#server, feature, this.#owner, { hook: 'export' });
    this.#write(readableValue({ name: feature?.name, data }));
    this.#budget.endStep();
    return [];
  }

  async #writePage(source: Source, keys: string): Promise<Work[]> {
    const { store, table, columns } = source;
    const cells = columns.map((column, at) => sql`${exactly(columnsIn(table.name, [column]))} AS ${raw(`c${at}`)}`);
    const rows = await select(store, sql`SELECT ${join(cells)} ${fromPage(source, keys)}`);
    const labels = columns.map((column) => `${JSON.stringify(column)}:`);
    for (const row of rows)
      this.#write(`{${columns.map((column, at) => labels[at] + readableCell(column, row[`c${at}`]))}}`);
    return [];
  }

  async #listObjects(after: string): Promise<Work[]> {
    const own = await select<{ id: string }>(
      this.#d1,
      sql`SELECT id FROM handles WHERE owner = ${this.#owner} AND NOT finished AND id > ${after} AND ${hasObject()}
          ORDER BY id LIMIT ${OBJECTS_AT_ONCE}`,
    );
    const objects = own.flatMap(({ id: at }) => within(at, '{}', { kind: 'tables', at }, { kind: 'values', at }));
    const last = own[OBJECTS_AT_ONCE - 1];
    return last ? [...objects, { kind: 'objects', after: last.id }] : objects;
  }

  async #writeValues(at: string, after: string | undefined): Promise<Work[]> {
    const object = () => handleWithId(at).rules.object?.(this.#server.env).getByName(at);
    this.#budget.count(1);
    const page = await withRetry(() => reach(async () => object()?.readValues(after)));
    const { values = [], last }: Partial<ValuesPage> = Object(page);
    if (values.length === 0) return [];
    if (after === undefined) await this.carryOut({ kind: 'open', text: '"storage.kv":{' });
    for (const [key, value] of values) this.#write(`${JSON.stringify(key)}:${readableValue(value)}`);
    const more: Work[] = last === undefined ? [] : [{ kind: 'values', at, after: last }];
    return after === undefined ? [...more, { kind: 'close', text: '}' }] : more;
  }

  async #source({ at, name }: { at: string; name: string }): Promise<Source> {
    const source = (await this.#sourcesAt(at)).get(name);
    if (!source) throw new Error(`The table ${name} has gone during an export.`);
    return source;
  }

  async #sourcesAt(at: string): Promise<Sources> {
    const sources = this.#sources.get(at) ?? (await this.#findSources(at));
    this.#sources.set(at, sources);
    return sources;
  }

  async #findSources(at: string): Promise<Sources> {
    if (at !== D1) return sourcesInObject(this.#budget.counting(storeAt(this.#server.env, handleWithId(at))));
    const tables = await readTables(this.#d1, catalogOf(this.#server).tables);
    requireDeclared(tables);
    return sourcesInD1(this.#d1, tables, this.#owner);
  }
}
