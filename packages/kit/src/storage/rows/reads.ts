import sql, { join, raw, type Sql } from 'sql-template-tag';
import { DefinitionError } from '../../base/refusal.ts';
import { quoted } from '../tables.ts';
import { expressionsIn, type Place, type Source, verbAt } from './clauses.ts';
import type { Conditions } from './conditions.ts';
import type { Table, Tables } from './ownership.ts';
import { append, enclose, prepend, splitAt, type Token } from './tokens.ts';

// A common table expression with a table's name hides that table from the whole statement, wherever it is named. But it
// has no rowid and no full-text functions. A source that needs those reads the real table, with a condition beside it.

export const ROWID = ['rowid', 'oid', '_rowid_'];

/** Puts these queries in the place of the tables that they are named after. */
export function hideTables(statement: Token[], queries: [name: string, query: Sql][]): void {
  const own = expressionsIn(statement.slice(0, verbAt(statement)));
  const [first, second] = statement;
  const hasWith = first?.word === 'WITH';
  const expressions = queries
    .filter(([name]) => !own.includes(name))
    .map(([name, query]) => sql`${quoted(name)} AS NOT MATERIALIZED (${query})`);
  if (expressions.length === 0) return;
  if (hasWith) append(second?.word === 'RECURSIVE' ? second : first, sql` ${join(expressions)},`);
  else prepend(first, sql`WITH ${join(expressions)} `);
}

/** Adds a condition for a source that needs the real table, and says whether it did. `tokens` is the whole statement. */
export function filterInPlace(source: Source, table: Table, tokens: Token[], conditions: Conditions): boolean {
  const { alias, place, isLeftJoined, isIndexed } = source;
  const isRowid = ({ name = '' }: Token) => table.hasRowid && ROWID.includes(name) && !table.columns.includes(name);
  const isVirtual = table.type === 'virtual';
  if (!place) {
    const needsRowid = tokens.some(
      (each, at) => isRowid(each) && (tokens[at - 1]?.word !== '.' || tokens[at - 2]?.name === alias),
    );
    if (!isVirtual && !isIndexed && !needsRowid) return false;
    throw new DefinitionError(
      `It uses the rowid, an index or the full-text search of ${table.name} in a join that cannot be filtered. Use JOIN, or LEFT JOIN with ON, outside parentheses; or select from ${table.name} in a subquery.`,
    );
  }
  // On the right of a LEFT JOIN, SQLite would first copy out all of the caller's rows of a child table.
  const wouldBeCopied = isLeftJoined && table.ownership?.kind === 'parent';
  if (!isVirtual && !isIndexed && !wouldBeCopied && !tokens.some(isRowid)) return false;

  const condition =
    isVirtual || isLeftJoined ? conditions.allows('reading', table, alias) : conditions.finds(table, alias);
  addCondition(place, condition);
  return true;
}

function addCondition(place: Place, condition: Sql): void {
  if ('end' in place) {
    append(place.end, sql` ${raw(place.isWritten ? 'AND' : 'WHERE')} ${condition} `);
    place.isWritten = true;
  } else enclose(place.expression, sql` ${condition} AND (`, raw(') '));
}

/**
 * Whether a child is joined to its parent by their foreign key. The parent's filter is then enough for both, as it would
 * be by hand. `ownNames` are those of the statement's WITH clauses, which may stand for anything.
 */
export function isJoinedToParent(source: Source, table: Table, tables: Tables, ownNames: string[]): boolean {
  if (table.ownership?.kind !== 'parent' || !source.joined) return false;
  const { from, to, table: parent } = table.ownership.reference;
  if (ownNames.includes(parent) || /\bCOLLATE\b/i.test(table.sql + tables.get(parent)?.sql)) return false;
  const equations = source.joined.expressions
    .filter((expression) => !expression.some(({ word }) => /^(OR|BETWEEN|CASE)$/.test(word)))
    .flatMap((expression) => splitAt(expression, 'AND'))
    .map((term) => splitAt(term, '='));
  const isEquated = (other: Source, column: string, key = '') =>
    equations.some(
      (sides) =>
        sides.length === 2 &&
        sides.some((side, at) => isColumn(side, source, column) && isColumn(sides[1 - at] ?? [], other, key)),
    );
  return source.joined.others.some(
    (other) => other.name === parent && from.every((column, at) => isEquated(other, column, to[at])),
  );
}

/** A bare name will do, since SQLite refuses one that two sources have. That does not hold for the rowid, or a string. */
function isColumn(tokens: Token[], { alias }: Source, column: string): boolean {
  const [first, dot, last] = tokens;
  if (tokens.length === 3) return first?.name === alias && dot?.word === '.' && last?.name === column;
  return tokens.length === 1 && first?.name === column && !first.text.startsWith("'") && !ROWID.includes(column);
}
