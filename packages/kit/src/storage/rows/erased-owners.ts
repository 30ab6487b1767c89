import sql, { join, type Sql } from 'sql-template-tag';
import { parseJson } from '../../base/json.ts';
import { erasedUsersAmong, isErasedOrg } from '../erasures.ts';
import { ORG_ERASED, USER_ERASED } from '../store.ts';
import type { Target } from './clauses.ts';
import { columnOf } from './conditions.ts';
import { orgColumnsOf, type Table, userColumnsOf } from './ownership.ts';
import { levelsOf, type Token } from './tokens.ts';
import { checkReturned, maySet, raiseUnless } from './writes.ts';

// A statement that is not limited to one caller's rows could give a row to somebody who has been erased.

/** These keep the list of possible names well under the 2 MB that D1 takes as one value. */
const MAX_NAMES = 5000;
const MAX_NAME_LENGTH = 256;

/** Makes the statement fail at a row that it gives to an erased organisation. */
export function refuseErasedOrgs(statement: Token[], target: Target, table: Table): void {
  const [column] = orgColumnsOf(table);
  if (!column || table.type === 'view' || !maySet(statement, target, [column])) return;
  const exists = sql`NOT ${isErasedOrg(columnOf(table.name, column))}`;
  checkReturned(statement, target, table, raiseUnless(exists, ORG_ERASED));
}

/**
 * Makes the statement fail at a row that it gives to an erased user. D1 keeps only a digest of such a user's name, and
 * SQL cannot compute one. So the names that are looked up are the texts that the statement binds.
 */
export function refuseErasedUsers(statement: Token[], target: Target, table: Table, except?: string): void {
  const holdsOwnRows = table.type === 'table' || (table.type === 'virtual' && table.ownership?.kind === 'owner');
  const columns = userColumnsOf(table).filter(
    (column) => table.columns.includes(column) && maySet(statement, target, [column]),
  );
  if (!holdsOwnRows || columns.length === 0) return;
  const names = boundTexts(statement).filter((name) => name !== except);
  if (names.length === 0) return;
  const erased = erasedUsersAmong(names);
  const exists = (column: string): Sql =>
    sql`(CAST(${columnOf(table.name, column)} AS TEXT) COLLATE BINARY IN (${erased})) IS NOT TRUE`;
  checkReturned(statement, target, table, raiseUnless(join(columns.map(exists), ' AND '), USER_ERASED));
}

/** If the statement takes JSON apart, the texts inside its JSON values are included. */
function boundTexts(statement: Token[]): string[] {
  const tokens = levelsOf(statement).flat();
  const readsJson = tokens.some(
    ({ word }, at) => word.startsWith('JSON') || (word === '>' && tokens[at - 1]?.word === '-'),
  );
  const waiting = tokens.map(({ bound }) => bound?.value);
  if (readsJson) waiting.push(...waiting.map((value) => (typeof value === 'string' ? parseJson(value) : undefined)));
  const texts = new Set<string>();
  for (const value of waiting) {
    if (texts.size === MAX_NAMES) break;
    if (typeof value === 'string' && value.length <= MAX_NAME_LENGTH) texts.add(value);
    if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) continue;
    for (const part of Array.isArray(value) ? value : Object.entries(value).flat()) waiting.push(part);
  }
  return [...texts];
}
