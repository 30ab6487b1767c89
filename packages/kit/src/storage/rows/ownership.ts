import { withRetry } from '../../base/retry.ts';
import { type Store, transact } from '../store.ts';
import { type Declaration, folded, RECORDED, withRecorded } from './declarations.ts';
import { type Reference, SHAPES, type Shape, shapesFrom } from './schema.ts';

/** Whose a row is, by a declaration that fits the schema. */
type Ownership =
  | { kind: 'everyone' }
  | { kind: 'owner'; column: string }
  | { kind: 'org'; column: string }
  /** The column holds the id of a handle. */
  | { kind: 'handle'; column: string }
  /** The chain of parents is finite, and ends at an owner, an organisation or a handle. */
  | { kind: 'parent'; reference: Reference; endsAtOrg: boolean };

/** A table or view of the database, the kit's own included, with what is declared of it. */
export interface Table extends Shape, Declaration {
  /** Missing if it has no rule, or one with a `fault`. */
  ownership?: Ownership;
  /** Why its rule does not fit the schema, as a sentence for its author. */
  fault?: string;
}

export type Tables = Map<string, Table>;

/** The database's tables, as the gate knows them. */
export interface Schema {
  tables: Tables;
  /** Declared, but not in the database. */
  missing: string[];
  /** It was read earlier, and may lack a table that has been made since. */
  isRemembered?: boolean;
}

/** Its rows are not all open to every caller. */
export const isPrivate = ({ ownership }: Table): boolean => ownership !== undefined && ownership.kind !== 'everyone';

/** Its rows belong to organisations, by a column of its own or through its parents. */
export const belongsToOrgs = ({ ownership }: Pick<Table, 'ownership'>): boolean =>
  ownership?.kind === 'org' || (ownership?.kind === 'parent' && ownership.endsAtOrg);

/** The columns that hold the user whose row it is. An organisation's row belongs to no user, even if it names one. */
export function userColumnsOf(table: Table): string[] {
  const { name, ownership, personal = [] } = table;
  if (name === 'handles') return ['owner'];
  if (belongsToOrgs(table)) return [];
  return [...new Set([...(ownership?.kind === 'owner' ? [ownership.column] : []), ...personal])];
}

export const orgColumnsOf = ({ ownership }: Table): string[] => (ownership?.kind === 'org' ? [ownership.column] : []);

/** The columns that a private table's declaration names: its owner, its organisation or the key to its parent. */
export function ownerColumnsOf({ ownership }: Table): string[] {
  if (!ownership || ownership.kind === 'everyone') return [];
  return ownership.kind === 'parent' ? ownership.reference.from : [ownership.column];
}

/** The virtual table whose data a shadow table holds. */
export const indexOwning = ({ name }: Table, tables: Tables): Table | undefined =>
  tables.get(name.slice(0, name.lastIndexOf('_')));

/** Every table that exists, by its name in lower case. One round trip. */
export async function readTables(d1: Store, declared: Declaration[]): Promise<Tables> {
  const [shapes = [], recorded = []] = await withRetry(() => transact(d1, [SHAPES, RECORDED]));
  return resolveTables(shapesFrom(shapes), withRecorded(declared, recorded));
}

export function schemaOf(shapes: Shape[], declared: Declaration[]): Schema {
  const tables = resolveTables(shapes, declared);
  return { tables, missing: declared.map(({ name }) => name).filter((name) => !tables.has(name)) };
}

export function resolveTables(shapes: Shape[], declarations: Declaration[]): Tables {
  const declared = new Map(declarations.map((declaration) => [declaration.name, declaration]));
  const tables: Tables = new Map(shapes.map((shape) => [shape.name, { ...shape, ...declared.get(shape.name) }]));
  for (const table of tables.values()) {
    // SQLite goes by the name alone, and so takes an index's own content table `notes_content` for its shadow.
    const index = table.type === 'shadow' && indexOwning(table, tables);
    if (index && optionOf(index, 'content') === table.name) table.type = 'table';
  }
  for (const table of tables.values()) {
    const found = table.rule && ownershipOf(table, tables, []);
    if (typeof found === 'string') table.fault = found;
    else table.ownership = found;
  }
  return tables;
}

/** Gives a sentence for the author if the rule does not fit. `children` are the tables whose parents have led here. */
function ownershipOf(table: Table, tables: Tables, children: string[]): Ownership | string {
  const { name, rule } = table;
  if (!rule) return `No feature lists ${name} under "tables".`;
  if (rule === 'everyone') return { kind: 'everyone' };
  if (!('parent' in rule)) {
    const [kind, column] = 'org' in rule ? (['org', rule.org] as const) : (['owner', rule.owner] as const);
    if (table.columns.length > 0 && !table.columns.includes(column))
      return `The table ${name} has no column ${column}.`;
    if (table.type === 'virtual' && optionOf(table, 'content') === '' && !optionOf(table, 'contentless_unindexed'))
      return `The index ${name} stores no content, and so no owner. Give it content = 'TABLE'.`;
    return { kind, column };
  }
  const reference = parentKeyOf(table, rule.parent);
  if (typeof reference === 'string') return reference;
  if (reference.onDelete.startsWith('SET'))
    return `The key ${name}.${rule.parent} has ON DELETE ${reference.onDelete}, which would leave rows that are nobody's. Let it cascade, or give ${name} an owner column.`;
  if (reference.table === 'handles') return { kind: 'handle', column: rule.parent };

  const parent = tables.get(reference.table);
  if (!parent) return `The parent of ${name} is ${reference.table}, which does not exist.`;
  if (children.includes(name)) return `The parents of ${name} lead back to it. One of them needs an owner.`;
  const above = ownershipOf(parent, tables, [...children, name]);
  if (typeof above === 'string') return above;
  if (above.kind === 'everyone')
    return `The parent of ${name} is ${parent.name}, which is everyone's. Give one of them an owner, or declare both as 'everyone'.`;
  return { kind: 'parent', reference, endsAtOrg: belongsToOrgs({ ownership: above }) };
}

function parentKeyOf(table: Table, column: string): Reference | string {
  const { name, type, columns, references } = table;
  const content = type === 'virtual' && optionOf(table, 'content');
  if (content && column === 'rowid')
    return { from: [column], table: content, to: [optionOf(table, 'content_rowid') ?? 'rowid'], onDelete: 'NO ACTION' };
  if (type === 'virtual')
    return `The table ${name} can have no foreign key. Declare an index with content = 'TABLE' as { parent: 'rowid' }, and give any other an owner column.`;
  if (type === 'view') return `The view ${name} can have no foreign key. Have it select the owner's column.`;
  if (!columns.includes(column)) return `The table ${name} has no column ${column}.`;
  const [reference] = references
    .filter(({ from }) => from.includes(column))
    .sort((one, other) => one.from.length - other.from.length);
  return reference ?? `The column ${name}.${column} is declared as its parent, but has no foreign key.`;
}

/** An option of a full-text table, such as `content = 'notes'`. */
export function optionOf({ sql }: Shape, option: string): string | undefined {
  const [, quoted, bare] =
    new RegExp(`[(,]\\s*${option}\\s*=\\s*(?:['"\`[](.*?)['"\`\\]]|(\\w+))`, 'i').exec(sql) ?? [];
  const value = quoted ?? bare;
  return value === undefined ? undefined : folded(value);
}
