import sql, { empty, join, raw, type Sql } from 'sql-template-tag';
import { DefinitionError } from '../../base/refusal.ts';
import { NO_ORG, NOT_YOURS } from '../store.ts';
import { quoted } from '../tables.ts';
import { targetOf, type Verb } from './clauses.ts';
import { type Conditions, columnOf, inlined, refersTo } from './conditions.ts';
import { isPrivate, ownerColumnsOf, type Table, type Tables } from './ownership.ts';
import type { Index } from './schema.ts';
import { positionOf, splitAt, type Token, tokenize } from './tokens.ts';

// A statement cannot see the rows that its REPLACE deletes, or those that the schema's own triggers write. For such a
// statement the gate makes triggers, and drops them in the same transaction. So no migration or backup ever meets one.

/** One way in which a statement changes a table. */
interface Write {
  table: Table;
  verb: Verb;
  replaces: boolean;
}

/** A CREATE TRIGGER for each trigger that this statement needs, by the trigger's name. */
export function triggersFor(statement: Token[], tables: Tables, conditions: Conditions): Map<string, Sql> {
  const direct = writesOf(statement, tables, false);
  const indirect = writesOfTriggers(direct, tables);
  const triggers = new Map<string, Sql>();
  const add = (kind: string, moment: string, table: Table, isWrong: Sql) => {
    const { name } = table;
    const [trigger, error] = [`core_${kind}_${name}`, conditions.lacksOrgFor(table) ? NO_ORG : NOT_YOURS];
    const made = sql`CREATE TRIGGER ${quoted(trigger)} ${raw(moment)} ON ${quoted(name)} WHEN ${isWrong} BEGIN SELECT RAISE(ABORT, '${raw(error)}'); END`;
    triggers.set(trigger, inlined(made));
  };

  for (const write of [...direct, ...indirect]) {
    const { table, verb } = write;
    if (!isPrivate(table)) continue;
    if (write.replaces && table.type === 'virtual' && direct.includes(write))
      throw new DefinitionError(`It uses REPLACE on ${table.name}. Delete the row, and insert another.`);
    if (table.type !== 'table') continue;
    const isOthers = (row: string) => sql`(${conditions.allows('changing', table, row)}) IS NOT TRUE`;
    const keys = write.replaces ? keysAcrossUsers(table) : [];
    if (keys.length > 0)
      add(`replace_${verb}`, `BEFORE ${verb}`, table, collidesWithOthers(table, keys, isOthers('core_row')));
    if (direct.includes(write)) continue;
    if (verb === 'INSERT') add(verb, 'AFTER INSERT', table, isOthers('new'));
    else {
      const isWrong = verb === 'UPDATE' ? sql`(${isOthers('old')} OR ${isOthers('new')})` : isOthers('old');
      add(verb, `BEFORE ${verb}`, table, sql`${isWrong} ${unlessForeignKeyAction(table)}`);
    }
  }
  return triggers;
}

function writesOf(statement: Token[], tables: Tables, isInsideReplace: boolean): Write[] {
  const target = targetOf(statement);
  const table = tables.get(target?.token.name ?? '');
  if (!target || !table) return [];
  const mayReplace = isInsideReplace || target.replaces || /\bON\s+CONFLICT\s+REPLACE\b/i.test(table.sql);
  const isUpsert = target.verb === 'INSERT' && statement.some(({ word }) => word === 'SET');
  const verbs: Verb[] = isUpsert ? ['INSERT', 'UPDATE'] : [target.verb];
  return verbs.map((verb) => ({ table, verb, replaces: mayReplace && verb !== 'DELETE' }));
}

/** What the triggers of these writes do, and theirs in turn. */
function writesOfTriggers(first: Write[], tables: Tables): Write[] {
  const found: Write[] = [];
  const waiting = [...first];
  for (const { table, verb, replaces } of waiting) {
    for (const trigger of table.triggers.map(readTrigger)) {
      if (trigger.verb !== verb) continue;
      for (const write of trigger.steps.flatMap((step) => writesOf(step, tables, replaces))) {
        const isKnown = (other: Write) =>
          other.table === write.table && other.verb === write.verb && other.replaces === write.replaces;
        if (found.some(isKnown)) continue;
        found.push(write);
        waiting.push(write);
      }
    }
  }
  return found;
}

/** What fires a trigger, and the statements of its body. */
export function readTrigger(text: string): { verb?: string; steps: Token[][] } {
  const tokens = tokenize(text);
  const body = positionOf(tokens, 0, (word, at) => word === 'BEGIN' && startsStatement(tokens[at + 1]));
  const verb = tokens.find(({ word }) => ['INSERT', 'UPDATE', 'DELETE'].includes(word))?.word;
  return { verb, steps: splitAt(tokens.slice(body + 1), ';') };
}

const startsStatement = (token?: Token) =>
  /^(SELECT|VALUES|WITH|INSERT|REPLACE|UPDATE|DELETE)$/.test(token?.word ?? '');

/** The unique keys on which a row of the caller's can collide with somebody else's. */
function keysAcrossUsers(table: Table): Index['columns'][] {
  const { name, indexes, hasRowid } = table;
  const isPerUser = ({ columns }: Index) =>
    ownerColumnsOf(table).every((own) =>
      columns.some(([column, collation]) => column === own && collation === 'BINARY'),
    );
  const unique = indexes.filter((index) => index.isUnique && !isPerUser(index));
  if (unique.some(({ isPartial, columns }) => isPartial || columns.some(([column]) => column === null)))
    throw new DefinitionError(
      `It uses REPLACE on ${name}, which has a unique index with an expression or a condition. Use ON CONFLICT DO UPDATE.`,
    );
  return [...unique.map(({ columns }) => columns), ...(hasRowid ? [[['_rowid_', 'BINARY']] as Index['columns']] : [])];
}

function collidesWithOthers({ name }: Table, keys: Index['columns'][], isOthers: Sql): Sql {
  const collides = (key: Index['columns']) =>
    key.map(
      ([column, collation]) =>
        sql`${columnOf('core_row', String(column))} = ${columnOf('new', String(column))} COLLATE ${quoted(collation)}`,
    );
  const found = keys.map(
    (key) =>
      sql`EXISTS (SELECT 1 FROM ${quoted(name)} AS core_row WHERE ${join(collides(key), ' AND ')} AND ${isOthers})`,
  );
  return join(found, ' OR ');
}

/** Foreign-key actions fire triggers too. They reach a row only once what it refers to is gone. */
function unlessForeignKeyAction({ references }: Table): Sql {
  const isIntact = references.map((reference) => {
    const isNull = reference.from.map((column) => sql`${columnOf('old', column)} IS NULL`);
    return sql`AND (${join(isNull, ' OR ')} OR EXISTS (SELECT 1 FROM ${quoted(reference.table)} AS core_row WHERE ${refersTo(reference, 'old', 'core_row')}))`;
  });
  return isIntact.length > 0 ? join(isIntact, ' ') : empty;
}
