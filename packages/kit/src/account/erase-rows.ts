import sql, { empty, join, raw, type Sql } from 'sql-template-tag';
import { orgBehind } from '../base/org.ts';
import { withinBounds } from '../storage/rows/erasure-bounds.ts';
import { belongsToOrgs, readTables } from '../storage/rows/ownership.ts';
import type { Statement, Store } from '../storage/store.ts';
import { columnsIn, quoted } from '../storage/tables.ts';
import type { Stage } from './erasing.ts';
import { mentionsOf, unerasableMentions } from './mentions.ts';
import { Obstacle } from './obstacle.ts';
import { type PersonalRows, personalRows, requireDeclared } from './personal-rows.ts';
import { isOnPage, type ListFrom, listRows, type RowSet } from './row-pages.ts';
import { nameOfKey, nullableIn } from './unsafe-keys.ts';

/** Erases the owner's rows in features' tables, and a user's handles and mentions. It starts from what is left, so it has no position. */
export const eraseRows: Stage = async function* (erasing) {
  const { d1, catalog, owner } = erasing;
  const tables = await readTables(d1, catalog.tables);
  const all = referrersFirst(personalRows(tables, owner));
  const mentions = orgBehind(owner) ? [] : mentionsOf(tables, owner);
  for (;;) {
    const found = await erasing.transact(
      [...all, ...mentions].map(({ table, where }) => sql`SELECT 1 FROM ${quoted(table.name)} WHERE ${where} LIMIT 1`),
    );
    const left = all.filter((_rows, at) => found[at]?.length);
    const named = mentions.filter((_rows, at) => found[all.length + at]?.length);
    if (left.length + named.length === 0) return requireDeclared(tables);
    const [fault] = unerasableMentions(named);
    if (fault) throw new Obstacle(fault);
    yield '';
    for (const rows of named) {
      for await (const isDue of partsOf(d1, rows)) {
        const blank = sql`UPDATE ${quoted(rows.table.name)} SET ${quoted(rows.column)} = NULL WHERE ${isDue}`;
        await erasing.transact(withinBounds([blank], tables, owner));
        yield '';
      }
    }
    for (const rows of left) {
      for await (const isDue of partsOf(d1, rows)) {
        await erasing.transact(withinBounds(deleting(rows, isDue), tables, owner));
        yield '';
      }
    }
  }
};

/** A condition for each part that one transaction takes. */
async function* partsOf(d1: Store, rows: RowSet & { isTree?: boolean }): AsyncGenerator<Sql> {
  if (rows.isTree) return yield rows.where;
  for (let from: ListFrom | undefined; ; ) {
    const { pages, next, isComplete } = await listRows(d1, rows, [], from);
    yield* pages.map((page) => isOnPage(rows, page));
    if (isComplete) return;
    from = next;
  }
}

/** Deletes the due rows. It first sets other rows' keys to them to NULL, so that no cascade reaches those rows. */
function deleting({ table, key: own, links, isTree }: PersonalRows, isDue: Sql): Statement[] {
  const due = (columns: string[]) =>
    sql`SELECT ${columnsIn(table.name, columns)} FROM ${quoted(table.name)} WHERE ${isDue}`;
  const releases = links.flatMap((link): Statement | [] => {
    const { child, key, isFollowed } = link;
    if (key.onDelete === 'SET DEFAULT' || (isTree && isFollowed && child === table)) return [];
    const stays = child === table ? sql`AND (${columnsIn(table.name, own)}) NOT IN (${due(own)})` : empty;
    const refers = sql`(${columnsIn(child.name, key.from)}) IN (${due(key.to)}) ${stays}`;
    const nulls = isFollowed ? [] : nullableIn(link).map((column) => sql`${quoted(column)} = NULL`);
    if (nulls.length > 0) return sql`UPDATE ${quoted(child.name)} SET ${join(nulls)} WHERE ${refers}`;
    return {
      query: sql`SELECT 1 FROM ${quoted(child.name)} WHERE ${refers} LIMIT 1`,
      error: () =>
        new Obstacle(
          `${belongsToOrgs(table) ? "An organisation's" : "A person's"} rows in ${table.name} cannot be erased, because rows that may be somebody else's refer to them by ${nameOfKey(link)}. The operator can find the remedy with npm run check.`,
        ),
    };
  });
  return [raw('PRAGMA defer_foreign_keys = true'), ...releases, sql`DELETE FROM ${quoted(table.name)} WHERE ${isDue}`];
}

type Link = PersonalRows['links'][number];

/** Which keys a table must wait for, from strict to lax. In a circle of tables, keys that can be NULL are ignored first. */
const MUST_WAIT: ((link: Link) => boolean)[] = [
  () => true,
  (link) => link.isFollowed || nullableIn(link).length === 0,
  (link) => link.isFollowed,
];

/** Each table comes after those that refer to it. */
function referrersFirst(all: PersonalRows[]): PersonalRows[] {
  // A full-text index reads the words to forget from the table that it indexes.
  const isIndex = ({ table }: PersonalRows) => Number(table.type === 'virtual');
  const waiting = Map.groupBy(
    all.toSorted((one, other) => isIndex(other) - isIndex(one)),
    ({ table }) => table,
  );
  const readyIf = (mustWait: (link: Link) => boolean) =>
    [...waiting].filter(([table, sets]) =>
      sets.every(
        ({ links }) => !links.some((link) => link.child !== table && waiting.has(link.child) && mustWait(link)),
      ),
    );
  const ordered: PersonalRows[] = [];
  while (waiting.size > 0) {
    const ready = MUST_WAIT.values()
      .map(readyIf)
      .find((tables) => tables.length > 0);
    // The order that they came in is right for every key that is followed.
    if (!ready) return [...ordered, ...all.filter(({ table }) => waiting.has(table))];
    for (const [table, sets] of ready) {
      ordered.push(...sets);
      waiting.delete(table);
    }
  }
  return ordered;
}
