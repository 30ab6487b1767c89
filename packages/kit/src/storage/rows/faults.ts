import { isKitTable } from './declarations.ts';
import { isPrivate, optionOf, ownerColumnsOf, type Schema, type Table, type Tables } from './ownership.ts';
import { levelsOf, tokenize } from './tokens.ts';

// Compares the declarations with a real schema, and reports in sentences for the author.

/** Tables and views that no statement may name, because no feature has said whose rows they hold. */
export const undeclaredIn = (tables: Tables): Table[] =>
  [...tables.values()].filter(({ name, type, rule }) => !rule && type !== 'shadow' && !isKitTable(name));

export const undeclaredNotice = ({ name, type }: Table): string =>
  `No feature lists the ${type === 'view' ? 'view' : 'table'} ${name} under "tables". Say whose rows it holds, or drop it in a migration.`;

export const missingNotices = ({ missing }: Schema): string[] =>
  missing.map((name) => `A feature declares the table ${name}, which no migration has made.`);

/** Declarations that do not fit their table. */
export function misfitsIn(tables: Tables): string[] {
  const faults = [...tables.values()].flatMap(({ name, fault, personal = [], columns }) => [
    ...(fault ? [fault] : []),
    ...personal
      .filter((column) => !columns.includes(column))
      .map((column) => `The table ${name} has no column ${column}.`),
  ]);
  return [...new Set(faults)];
}

/** Declarations that work, but are probably a mistake. */
export const warningsOf = (tables: Tables): string[] =>
  [...tables.values()].flatMap((table) => missingIndex(table) ?? exposure(table, tables) ?? []);

function missingIndex(table: Table): string | undefined {
  const { name, type, indexes, primaryKey } = table;
  if (type !== 'table' || !isPrivate(table)) return undefined;
  const columns = ownerColumnsOf(table);
  const leading = [primaryKey[0], ...indexes.flatMap((index) => (index.isPartial ? [] : index.columns[0]?.[0]))];
  if (columns.some((column) => leading.includes(column))) return undefined;
  return `No index of ${name} starts with ${columns[0]}, so a caller's read goes through every user's rows. Add to a migration: CREATE INDEX ${name}_by_${columns[0]} ON ${name} (${columns.join(', ')});`;
}

/** A view or a full-text index reads its tables past the gate. */
function exposure(table: Table, tables: Tables): string | undefined {
  if (table.rule !== 'everyone' || table.type === 'table') return undefined;
  const named =
    table.type === 'view'
      ? levelsOf(tokenize(table.sql)).flatMap((level) => level.map(({ name }) => name))
      : [optionOf(table, 'content')];
  const source = [...tables.values()].find((other) => isPrivate(other) && named.includes(other.name));
  return source && `${table.name} is everyone's, and shows every caller what it takes from all rows of ${source.name}.`;
}
