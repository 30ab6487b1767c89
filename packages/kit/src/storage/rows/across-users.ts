import { Sql } from 'sql-template-tag';
import { DefinitionError } from '../../base/refusal.ts';
import { HandleStatement } from '../handle-statement.ts';
import type { Guard } from '../store.ts';
import { type Builder, compiled } from './builders.ts';

/** The mark is in the SQL text, because only the text survives when one statement is put inside another. */
const MARK = '/*acrossUsers*/';

class AcrossUsers extends Sql {
  constructor(statement: Sql) {
    super([MARK, ''], [statement]);
  }
}

/**
 * Lets one whole statement or guard read and change every user's rows.
 * @example const taken = await call.rows(acrossUsers(sql`SELECT room FROM bookings WHERE day = ${day}`));
 */
export function acrossUsers(guard: Guard): Guard;
export function acrossUsers(statement: Sql | Builder): Sql;
export function acrossUsers(given: Sql | Builder | Guard): Sql | Guard {
  const statement = compiled(given);
  if (statement instanceof HandleStatement) return statement;
  if (statement instanceof Sql) return new AcrossUsers(statement);
  if (Object(statement).query instanceof Sql) return { ...statement, query: new AcrossUsers(statement.query) };
  throw new DefinitionError('acrossUsers takes one sql`…` statement, query builder or guard.');
}

/** Keeps `acrossUsers` when the kit wraps an author's whole statement in SQL of its own. */
export const around = (inner: Sql, outer: Sql): Sql => (inner instanceof AcrossUsers ? new AcrossUsers(outer) : outer);

export function isAcrossUsers(statement: Sql): boolean {
  if (statement instanceof AcrossUsers) return true;
  if (!statement.strings.some((text) => text.includes(MARK))) return false;
  throw new DefinitionError('It has acrossUsers inside another statement. Put it round the whole statement or guard.');
}
