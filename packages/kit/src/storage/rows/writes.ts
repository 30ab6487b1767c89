import sql, { empty, raw, type Sql } from 'sql-template-tag';
import { DefinitionError } from '../../base/refusal.ts';
import { NOT_YOURS } from '../store.ts';
import { quoted } from '../tables.ts';
import { endOfClause, type Target, verbAt } from './clauses.ts';
import type { Conditions } from './conditions.ts';
import { ownerColumnsOf, type Table } from './ownership.ts';
import { ROWID } from './reads.ts';
import { append, enclose, levelsOf, positionOf, printed, splitAt, type Token } from './tokens.ts';

// A write checks each row itself, so it needs no trigger and writes nothing more. SET sees a row as it was, and
// RETURNING sees it as it is now, or as it was deleted. Both raise an error at a row that is not the caller's.

/** An invalid JSON path is how plain SQL raises an error. */
export const raiseUnless = (condition: Sql, error = NOT_YOURS) =>
  sql`json_extract('{}', iif(${condition}, '$', '${raw(error)}'))`;

export function checkWrite(statement: Token[], target: Target, table: Table, conditions: Conditions): void {
  const { name, type } = table;
  const { alias = name } = target;
  if (type === 'view') throw new DefinitionError(`It writes to the view ${name}. Write to its tables.`);
  const check = (row: string) => raiseUnless(conditions.allows('changing', table, row));

  for (const assignments of setClausesOf(statement)) checkAssignments(assignments, table, check(alias));
  checkReturned(statement, target, table, check(name));
}

/** The statement's SET clauses, each as a list of assignments. */
const setClausesOf = (statement: Token[]): Token[][][] =>
  statement.flatMap(({ word }, at) =>
    word === 'SET' ? [splitAt(statement.slice(at + 1, endOfClause(statement, at + 1)), ',')] : [],
  );

function assignsAny(assignments: Token[][], columns: string[]): boolean {
  const assigned = assignments.flatMap(([column]) => column?.inner ?? column ?? []).map(({ name }) => name);
  return columns.some((column) => assigned.includes(column));
}

/** Whether a write can put a new value in one of these columns. */
export const maySet = (statement: Token[], { verb }: Target, columns: string[]): boolean =>
  verb === 'INSERT' || setClausesOf(statement).some((assignments) => assignsAny(assignments, columns));

/** Adds a check to the statement's RETURNING clause, which runs for each row that it writes. */
export function checkReturned(statement: Token[], { verb }: Target, { type }: Table, check: Sql): void {
  // SQLite has RETURNING on a virtual table only for an INSERT.
  if (type === 'virtual' && verb !== 'INSERT') return;
  const end = verb === 'INSERT' ? statement.length : positionOf(statement, 0, (word) => /^(ORDER|LIMIT)$/.test(word));
  const isReturning = statement.some(({ word }) => word === 'RETURNING');
  append(statement[end - 1], sql`${raw(isReturning ? ',' : ' RETURNING')} ${check} AS core_checked `);
}

function checkAssignments(assignments: Token[][], table: Table, check: Sql): void {
  const mayHandOver = assignsAny(assignments, decidingColumns(table));
  const isVirtual = table.type === 'virtual';
  if (isVirtual && mayHandOver)
    throw new DefinitionError(`It sets the owner or the rowid in ${table.name}. Delete the row, and insert another.`);

  // Of two assignments to one column, SQLite runs only the last.
  const [column, , ...value] = assignments.at(-1) ?? [];
  if (!column?.inner) enclose(value, sql` CASE WHEN ${check} IS NOT NULL THEN (`, raw(') END '));
  else if (mayHandOver || isVirtual || /\bAS\s*\(/i.test(table.sql))
    throw new DefinitionError(`It sets a list of columns of ${table.name} at once. Set each as "column = value".`);
}

/** The columns that say whose a row is. If one of them may be the rowid, the rowid's other names count too. */
function decidingColumns(table: Table): string[] {
  const columns = ownerColumnsOf(table);
  return columns.some((column) => [...table.primaryKey, 'rowid'].includes(column)) ? [...columns, ...ROWID] : columns;
}

/** For a DELETE from a virtual table: a query that raises the error at any row which it would wrongly delete. */
export function rehearseDelete(statement: Token[], target: Target, table: Table, conditions: Conditions): Sql {
  const { alias = table.name } = target;
  const start = positionOf(statement, 0, (word) => /^(WHERE|ORDER|LIMIT)$/.test(word));
  const rest = statement.slice(start);
  if (levelsOf(statement).some((level) => level.some(({ word }) => /^(RANDOM|RANDOMBLOB)$/.test(word))))
    throw new DefinitionError(`It deletes rows of ${table.name} at random. Choose them in "load".`);
  const verb = verbAt(statement);
  // Its WITH clause, or else the one that the gate has put before it.
  const expressions = verb > 0 ? printed(statement.slice(0, verb)) : (statement[0]?.before?.[0] ?? empty);
  return sql`${expressions} SELECT ${raiseUnless(conditions.allows('changing', table, alias))}
    FROM main.${quoted(table.name)} AS ${quoted(alias)} ${printed(rest)}`;
}
