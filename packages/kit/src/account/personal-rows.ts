import sql, { join, type Sql } from 'sql-template-tag';
import { orgBehind } from '../base/org.ts';
import { isKitTable } from '../storage/rows/declarations.ts';
import {
  isPrivate,
  optionOf,
  orgColumnsOf,
  type Table,
  type Tables,
  userColumnsOf,
} from '../storage/rows/ownership.ts';
import type { Reference, Shape } from '../storage/rows/schema.ts';
import { columnsIn, quoted } from '../storage/tables.ts';
import { Obstacle } from './obstacle.ts';
import { keyOf, type RowSet } from './row-pages.ts';

/** A foreign key, and the table that has it. */
export interface Link {
  child: Table;
  key: Reference;
}

/** Rows that are one user's or one organisation's, by one column or by one chain of foreign keys. */
export interface PersonalRows extends RowSet {
  table: Table;
  /** The keys that refer to these rows. Each says whether the rows that have it are the user's too. */
  links: (Link & { isFollowed: boolean })[];
  /** They are found from a handle of the user's through ON DELETE CASCADE alone, so they never outlast it anyway. */
  endsWithHandle: boolean;
  /** A row that is everyone's, and that only refers to one of theirs with no cascade, is erased but not shown. */
  isExported: boolean;
  /** `personalData.tables` names them as the user's, but by `tables` they belong to somebody else, such as a handle's owner. */
  isGuest?: boolean;
  /** They refer to each other, and so can only be deleted together. */
  isTree: boolean;
}

type Found = Omit<PersonalRows, 'links' | 'isTree' | 'key'>;

/** A view holds no rows of its own, and nor does a full-text index of another table. */
export const holdsRows = (shape: Shape): boolean =>
  shape.type === 'table' ||
  (shape.type === 'virtual' && optionOf(shape, 'content') === undefined && !/USING\s+fts5vocab/i.test(shape.sql));

/** An index of another table follows that table by its triggers, unless `personalData.tables` names it. */
const featureTables = (tables: Tables): Table[] =>
  [...tables.values()].filter(
    (table) => !isKitTable(table.name) && (holdsRows(table) || (table.type === 'virtual' && table.personal)),
  );

/** The first test can use an index. The second tells "Ada" from "ada" in a column that ignores case, and "007" from 7. */
export function holds(table: Table, column: string, name: string): Sql {
  const holder = columnsIn(table.name, [column]);
  return sql`(${holder} = ${name} AND CAST(${holder} AS TEXT) = ${name} COLLATE BINARY)`;
}

/** The foreign key through which a table is declared to belong to its parent. */
export function parentKeyOf({ ownership, references }: Table): Reference | undefined {
  if (ownership?.kind === 'parent') return ownership.reference;
  if (ownership?.kind !== 'handle') return undefined;
  return references.find(({ table, from }) => table === 'handles' && from.includes(ownership.column));
}

export const isEveryones = ({ rule, personal }: Table): boolean =>
  rule === 'everyone' || (rule === undefined && personal !== undefined);

/**
 * The rows in D1 of a user, their handles among them, or of an organisation as `orgAsOwner` names it. Rows come before
 * those through which they are found.
 */
export function personalRows(tables: Tables, owner: string): PersonalRows[] {
  const org = orgBehind(owner);
  const own = featureTables(tables);
  const links = own.flatMap((child) => child.references.map((key) => ({ child, key })));
  const linksTo = Map.groupBy(links, ({ key }) => key.table);

  function withDependants(found: Found, path: Table[]): PersonalRows[] {
    const { table } = found;
    const links = (linksTo.get(table.name) ?? []).map((link) => ({
      ...link,
      isFollowed: !path.includes(link.child) && follows(link, found),
    }));
    const followed = links.filter(({ isFollowed }) => isFollowed);
    const branches = followed.filter(({ child }) => child === table).map(({ key }) => key);
    const rows = branches.length > 0 ? withBranches(found, branches) : found;
    return [
      ...followed
        .filter(({ child }) => child !== table)
        .flatMap((link) => withDependants(referringTo(rows, link), [...path, table])),
      { ...rows, links, key: keyOf(table), isTree: branches.length > 0 },
    ];
  }

  return [tables.get('handles') ?? [], own].flat().flatMap((table) =>
    (org === undefined ? userColumnsOf(table) : orgColumnsOf(table))
      .filter((column) => table.columns.includes(column))
      .flatMap((column) => {
        const where = holds(table, column, org ?? owner);
        const endsWithHandle = table.name === 'handles';
        const isOwner = org !== undefined || (table.ownership?.kind === 'owner' && table.ownership.column === column);
        const isGuest = isPrivate(table) && !isOwner;
        return withDependants({ table, where, test: where, endsWithHandle, isExported: true, isGuest }, []);
      }),
  );
}

/** Whether a row that has this key to one of the user's rows is theirs too. */
function follows({ child, key }: Link, { table, endsWithHandle, isGuest }: Found): boolean {
  if (key === parentKeyOf(child)) return !isGuest;
  // Where neither table declares whose rows it holds, the key itself has to say.
  if (!isEveryones(child) || !(table.name === 'handles' || isEveryones(table))) return false;
  if (child.personal) return endsWithHandle && key.onDelete === 'CASCADE';
  return key.onDelete === 'CASCADE' || key.onDelete === 'NO ACTION';
}

function referringTo(parent: Found, { child, key }: Link): Found {
  const [from, to] = [columnsIn(child.name, key.from), columnsIn(key.table, key.to)];
  const cascades = key.onDelete === 'CASCADE';
  return {
    table: child,
    where: sql`(${from}) IN (SELECT ${to} FROM ${quoted(key.table)} WHERE ${parent.where})`,
    test: sql`EXISTS (SELECT 1 FROM ${quoted(key.table)} WHERE (${to}) = (${from}) AND +(${parent.test}))`,
    endsWithHandle: parent.endsWithHandle && cascades,
    isExported: parent.isExported && (cascades || key.table === 'handles' || key === parentKeyOf(child)),
  };
}

/** With the rows of the same table that refer to them, however deep. */
function withBranches(found: Found, branches: Reference[]): Found {
  const { name } = found.table;
  const key = keyOf(found.table);
  const isBranch = branches.map(({ from, to }) => sql`(${columnsIn('core_below', from)}) = (${columnsIn(name, to)})`);
  const where: Sql = sql`(${columnsIn(name, key)}) IN (
    WITH RECURSIVE core_tree (${join(key.map(quoted))}) AS (
      SELECT ${columnsIn(name, key)} FROM ${quoted(name)} WHERE ${found.where}
      UNION SELECT ${columnsIn('core_below', key)} FROM core_tree
        JOIN ${quoted(name)} ON (${columnsIn(name, key)}) = (${columnsIn('core_tree', key)})
        JOIN ${quoted(name)} AS core_below ON ${join(isBranch, ' OR ')})
    SELECT * FROM core_tree)`;
  return { ...found, where, test: where };
}

/** Throws if a table has no working declaration, since it may hold the user's rows. */
export function requireDeclared(tables: Tables): void {
  const faults = featureTables(tables).flatMap(({ name, rule, personal, columns, fault }) => {
    if (!rule && !personal) return `No feature lists ${name} under "tables".`;
    const unknown = personal?.find((column) => !columns.includes(column));
    return fault ?? (unknown ? `The table ${name} has no column ${unknown}.` : []);
  });
  if (faults.length > 0)
    throw new Obstacle(
      `The server cannot find all of a person's rows until its operator corrects this: ${faults.join(' ')}`,
    );
}
