import sql, { empty, Sql } from 'sql-template-tag';
import { DefinitionError } from '../../base/refusal.ts';
import { NoOrg, notErasable, notMigrated, type Statement } from '../store.ts';
import { quoted } from '../tables.ts';
import { isAcrossUsers } from './across-users.ts';
import { expressionsIn, isQuery, sourcesIn, type Target, targetOf } from './clauses.ts';
import { Conditions, inlined, type Rights } from './conditions.ts';
import { isKitTable } from './declarations.ts';
import { refuseErasedOrgs, refuseErasedUsers } from './erased-owners.ts';
import { outlasts, withinBounds } from './erasure-bounds.ts';
import { indexOwning, isPrivate, type Schema, type Table } from './ownership.ts';
import { filterInPlace, hideTables, isJoinedToParent } from './reads.ts';
import { levelsOf, positionOf, printed, splitAt, type Token, tokenize } from './tokens.ts';
import { triggersFor } from './triggers.ts';
import { checkWrite, rehearseDelete } from './writes.ts';

// Every statement that an author's code sends to D1 is rewritten here, whichever phase or library it came from.

/** D1 binds at most 100 values, of which a receipt takes some. */
const MAX_VALUES = 90;

/** SQLite's own tables and functions, and the kit's mark on one of its tables, which has no name. */
const BUILT_IN = /^(sqlite_|pragma_|jsonb?_|main$|$)/;

const DIRECT_WRITE =
  'It sends D1 a statement that is no SELECT. A direct write has no receipt, so a resend would run it again. Return it under "statements" in a change: a query builder can go there as it is, with no await.';

/** Statements to run in the place of one, and the triggers that must exist meanwhile. */
interface Rewritten {
  statements: Sql[];
  triggers?: Map<string, Sql>;
}

/** For a hook of an export or an erasure. */
interface DataHook {
  /** The user, if it is about a person. */
  about?: string;
  /** The user or organisation that it erases. */
  erases?: string;
}

export class RowGate {
  readonly #schema: Schema;
  readonly #conditions?: Conditions;
  readonly #about?: string;
  readonly #erases?: string;

  /** With no `rights`, every row of a declared table is open, as it is to a job. */
  constructor(schema: Schema, rights: Rights | undefined, { about, erases }: DataHook = {}) {
    this.#about = about;
    this.#erases = erases;
    this.#schema = schema;
    this.#conditions = rights && new Conditions(schema.tables, rights);
  }

  /** The same SELECT, of the caller's rows alone. */
  query(query: Sql): Sql {
    const conditions = this.#conditionsFor(query) ?? this.#conditionsInHook(query);
    const statements = splitAt(tokenize(query.sql, query.values), ';');
    const [only, ...others] = statements;
    if (!statements.every(isQuery)) throw new DefinitionError(DIRECT_WRITE);
    if (!only || others.length > 0) throw new DefinitionError('A query must be one SELECT.');
    return this.#rewrite(only, conditions).statements[0] as Sql;
  }

  /** A change's statements and guards. They fail the transaction at any row that is not the caller's. */
  statements(given: Statement[]): Statement[] {
    const all: Statement[] = [];
    let existing = new Map<string, Sql>();
    const keepOnly = (triggers = new Map<string, Sql>()) => {
      for (const name of existing.keys()) if (!triggers.has(name)) all.push(sql`DROP TRIGGER ${quoted(name)}`);
      for (const [name, made] of triggers) if (!existing.has(name)) all.push(made);
      existing = triggers;
    };
    for (const statement of given) {
      if (!(statement instanceof Sql)) all.push({ ...statement, query: this.query(statement.query) });
      else {
        for (const { statements, triggers } of this.#rewriteAll(statement)) {
          keepOnly(triggers);
          all.push(...statements);
        }
      }
    }
    keepOnly();
    return this.#erases === undefined ? all : withinBounds(all, this.#schema.tables, this.#erases);
  }

  #conditionsFor(statement: Sql): Conditions | undefined {
    return isAcrossUsers(statement) ? undefined : this.#conditions;
  }

  /**
   * A person's hook looks for them in anybody's rows. But a query that does not name them would put other people's data
   * into their export, or delete other people's files, so it gets only the rows that they own.
   */
  #conditionsInHook(query: Sql): Conditions | undefined {
    const user = this.#about;
    if (user === undefined || isAcrossUsers(query) || query.values.includes(user)) return undefined;
    return new Conditions(this.#schema.tables, { user, named: { reading: [], changing: [] }, ownedOnly: true });
  }

  /** D1 takes several statements in one text. */
  #rewriteAll(given: Sql): Rewritten[] {
    const conditions = this.#conditionsFor(given);
    const tokens = tokenize(given.sql, given.values);
    const statements = splitAt(tokens, ';');
    const isGuarded = ({ name = '' }: Token) =>
      name === 'handles' || this.#isClosed(name) || (conditions && this.#privateTable(name));
    // A change of the schema is passed on whole, because the body of a CREATE TRIGGER has semicolons of its own.
    const changesSchema = statements.some(([first]) => /^(CREATE|DROP|ALTER)$/.test(first?.word ?? ''));
    if (changesSchema && !levelsOf(tokens).flat().some(isGuarded)) return [{ statements: [given] }];
    return statements.map((statement) => this.#rewrite(statement, conditions));
  }

  #rewrite(statement: Token[], conditions: Conditions | undefined): Rewritten {
    const levels = levelsOf(statement);
    for (const level of levels) this.#dropSchemaNames(level);
    const target = targetOf(statement);
    if (/^(PRAGMA|ANALYZE)$/.test(statement[0]?.word ?? '')) return { statements: [printed(statement)] };
    if (!target && !isQuery(statement))
      throw new DefinitionError(`It runs ${statement[0]?.word} in a change. Do that in a migration.`);
    const written = target && this.#tableWrittenBy(target);
    if (written && conditions?.lacksOrgFor(written)) throw new NoOrg();
    // `withinBounds` enforces this with triggers, which a full-text table cannot have.
    if (written && target.verb === 'DELETE' && this.#erases && outlasts(written, this.#erases)) throw notErasable();
    this.#filterReads(statement, levels, conditions, target);
    if (target && !conditions) this.#refuseErasedOwners(statement, target);
    if (!conditions || !target) return { statements: [finished(statement)] };

    const triggers = triggersFor(statement, this.#schema.tables, conditions);
    if (!written) return { statements: [finished(statement)], triggers };
    const isRehearsed = written.type === 'virtual' && target.verb === 'DELETE';
    const rehearsal = isRehearsed ? [rehearseDelete(statement, target, written, conditions)] : [];
    checkWrite(statement, target, written, conditions);
    return { statements: [...rehearsal, finished(statement)], triggers };
  }

  #refuseErasedOwners(statement: Token[], target: Target): void {
    const table = this.#schema.tables.get(target.token.name ?? '');
    if (!table) return;
    refuseErasedOrgs(statement, target, table);
    // A caller's `acrossUsers` is left alone: what `perform` returns must be stored, whoever has been erased meanwhile.
    if (!this.#conditions) refuseErasedUsers(statement, target, table, this.#erases);
  }

  /** `main.notes` would reach past an expression that hides `notes`. */
  #dropSchemaNames(level: Token[]): void {
    for (let at = 0; at + 2 < level.length; at++) {
      const [schema, dot, table] = level.slice(at, at + 3) as [Token, Token, Token];
      const name = table.name ?? '';
      const isTable = this.#schema.tables.has(name) || this.#schema.missing.includes(name);
      if (schema.name !== 'main' || dot.word !== '.' || !isTable) continue;
      table.lead = `${schema.lead} `;
      table.isQualified = true;
      level.splice(at, 2);
    }
  }

  #filterReads(statement: Token[], levels: Token[][], conditions: Conditions | undefined, target?: Target): void {
    const tokens = levels.flat();
    const ownNames = levels.flatMap(expressionsIn);
    const settled = new Set([target?.token]);
    for (const source of levels.flatMap(sourcesIn)) {
      const { name, token } = source;
      // Only SQLite knows whether such a name means the table here, so the table stays hidden.
      if (ownNames.includes(name) && !token.isQualified) continue;
      this.#requireOpen(name);
      const table = conditions && this.#privateTable(name);
      if (table && conditions.lacksOrgFor(table)) throw new NoOrg();
      const needsFilter = table && !isJoinedToParent(source, table, this.#schema.tables, ownNames);
      if (needsFilter && (table.type === 'view' || !filterInPlace(source, table, tokens, conditions))) {
        if (ownNames.includes(name)) throw new DefinitionError(`Its WITH clause hides ${name}. Give it another name.`);
        continue;
      }
      if (table || token.isQualified) token.text = ` main.${quoted(name).sql}`;
      settled.add(token);
    }

    // Any other token with a table's name may be a column. Hiding a table that is not used costs nothing.
    const others = tokens.filter((token, at) => !settled.has(token) && tokens[at + 1]?.word !== '.');
    const hidden = [...new Set(others.map(({ name = '' }) => name))].flatMap((name): [string, Sql][] => {
      if (this.#isClosed(name)) return [[name, sql`SELECT * FROM ${quoted(`${name} (not open to this statement)`)}`]];
      const table = conditions && this.#privateTable(name);
      if (!table) return [];
      return [[name, table.type === 'view' ? this.#rowsOfView(table, conditions) : conditions.rowsOf(table)]];
    });
    hideTables(statement, hidden);
  }

  /** The view itself would read all rows of its tables, into a sum or a join. So its SELECT is filtered in its place. */
  #rowsOfView(view: Table, conditions: Conditions): Sql {
    const tokens = tokenize(view.sql);
    const as = positionOf(tokens, 0, (word) => word === 'AS');
    const [select] = this.#rewrite(tokens.slice(as + 1), conditions).statements;
    const columns = tokens[as - 1]?.word === ')' ? printed(tokens.slice(as - 2, as)) : empty;
    return sql`WITH core_view ${columns} AS NOT MATERIALIZED (${select}\n)
      SELECT * FROM core_view WHERE ${conditions.allows('reading', view, 'core_view')}`;
  }

  /** The table that a statement writes, or undefined if it is everyone's. Throws if it may not be written at all. */
  #tableWrittenBy({ token: { name = '' } }: Target): Table | undefined {
    if (name === 'handles')
      throw new DefinitionError('It writes to handles, which is the kit\'s. Use "open" and "finish" of the handle.');
    this.#requireOpen(name);
    return this.#privateTable(name);
  }

  #privateTable(name: string): Table | undefined {
    const table = this.#schema.tables.get(name);
    return table && isPrivate(table) ? table : undefined;
  }

  #isClosed(name: string): boolean {
    const { tables, missing } = this.#schema;
    const table = tables.get(name);
    if (!table) return missing.includes(name);
    if (table.type === 'shadow' && !table.rule) return indexOwning(table, tables)?.rule !== 'everyone';
    return !table.ownership && name !== 'handles';
  }

  #requireOpen(name: string): void {
    const table = this.#schema.tables.get(name);
    const mayBeNew = !table && this.#schema.isRemembered && !BUILT_IN.test(name);
    if (!mayBeNew && !this.#isClosed(name)) return;
    if (!table) throw notMigrated(`no such table: ${name}`);
    if (isKitTable(name)) throw new DefinitionError(`It names the table ${name}, which is the kit's own.`);
    if (table.type === 'shadow')
      throw new DefinitionError(`It names ${name}, where a full-text table keeps every user's data.`);
    throw new DefinitionError(
      table.fault ??
        `It names the ${table.type === 'view' ? 'view' : 'table'} ${name}, which no feature lists under "tables".`,
    );
  }
}

/** The statement as SQL. If the gate's own values would exceed D1's limit, they are written into the text. */
function finished(statement: Token[]): Sql {
  const whole = printed(statement);
  if (whole.values.length <= MAX_VALUES) return whole;
  for (const token of levelsOf(statement).flat()) {
    token.before = token.before?.map(inlined);
    token.after = token.after?.map(inlined);
  }
  return printed(statement);
}
