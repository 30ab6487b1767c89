import sql, { empty, join, raw, Sql } from 'sql-template-tag';
import { quoted } from '../tables.ts';
import { belongsToOrgs, type Table, type Tables } from './ownership.ts';
import type { Reference } from './schema.ts';

type Use = 'reading' | 'changing';

/** Whose rows a statement may see and change. */
export interface Rights {
  /** An anonymous caller owns nothing. */
  user: string | undefined;
  org?: string;
  /** The ids of the handles that the call has named for each use. Each is checked, with its role, before the statement runs. */
  named: Record<Use, string[]>;
  /** The time at which the caller's other handles must be alive. Without it, those that have ended count too. */
  now?: number;
  /** Leaves out the handles that others share with the user. */
  ownedOnly?: boolean;
}

export const columnOf = (row: string, column: string): Sql => sql`${quoted(row)}.${quoted(column)}`;

/** The parent's column comes first, because its collation is the one that a foreign key goes by. */
export const refersTo = ({ from, to }: Reference, child: string, parent: string): Sql =>
  join(
    from.map((column, at) => sql`${columnOf(parent, to[at] ?? column)} = ${columnOf(child, column)}`),
    ' AND ',
  );

/** The same SQL with its values written into the text. They must be texts, numbers or nulls. */
export function inlined({ strings, values }: Sql): Sql {
  const literal = (value: unknown) =>
    typeof value === 'string' ? `CAST(x'${Buffer.from(value).toString('hex')}' AS TEXT)` : String(value ?? 'NULL');
  return new Sql(
    [...strings],
    values.map((value) => raw(literal(value))),
  );
}

/** SQL that tells the caller's rows from other people's. `row` is what the statement calls the table. */
export class Conditions {
  readonly #tables: Tables;
  readonly #rights: Rights;

  constructor(tables: Tables, rights: Rights) {
    this.#tables = tables;
    this.#rights = rights;
  }

  /** The table's rows are organisations', and the caller has none. */
  lacksOrgFor(table: Table): boolean {
    return this.#rights.org === undefined && belongsToOrgs(table);
  }

  /** A query of the table's rows that the caller may read. It is a join, so SQLite can start from either end. */
  rowsOf(table: Table, selected: Sql = raw('core_0.*')): Sql {
    let joins = empty;
    let [last, depth] = [table, 0];
    for (; last.ownership?.kind === 'parent'; depth++) {
      const { reference } = last.ownership;
      const [child, parent] = [`core_${depth}`, `core_${depth + 1}`];
      last = this.#parentOf(reference);
      joins = sql`${joins} JOIN main.${quoted(last.name)} AS ${quoted(parent)} ON ${refersTo(reference, child, parent)}`;
    }
    return sql`SELECT ${selected} FROM main.${quoted(table.name)} AS core_0${joins} WHERE ${this.finds(last, `core_${depth}`)}`;
  }

  /** Whether the caller may read the row, in a form by which an index can find all such rows. */
  finds(table: Table, row: string): Sql {
    const { ownership } = table;
    if (ownership?.kind === 'handle') {
      const id = columnOf(row, ownership.column);
      const { user, ownedOnly } = this.#rights;
      const joined = sql`UNION ALL SELECT id FROM main.core_members CROSS JOIN main.handles ON id = handle
        WHERE user = ${user} AND role IS NOT NULL ${this.#isLive()}`;
      return sql`(${this.#isNamedOr('reading', id)} ${id} IN (
        SELECT id FROM main.handles WHERE owner = ${user} ${this.#isLive()} ${ownedOnly ? empty : joined}))`;
    }
    // IN would compare by the child's collation.
    if (ownership?.kind !== 'parent' || /\bCOLLATE\b/i.test(table.sql)) return this.allows('reading', table, row);
    const { from, to } = ownership.reference;
    const keys = join(to.map((column) => columnOf('core_0', column)));
    return sql`(${join(from.map((column) => columnOf(row, column)))}) IN (${this.rowsOf(this.#parentOf(ownership.reference), keys)})`;
  }

  /** Whether the caller may read or change a row that has been found already. */
  allows(use: Use, table: Table, row: string): Sql {
    const { ownership } = table;
    const { user, org, ownedOnly } = this.#rights;
    if (ownership?.kind === 'owner' || ownership?.kind === 'org') {
      const [owner, caller] = [columnOf(row, ownership.column), ownership.kind === 'org' ? org : user];
      // The column's collation or affinity could take "Ada" for "ada", or "007" for "7".
      return sql`(${owner} = ${caller} AND CAST(${owner} AS TEXT) = ${caller} COLLATE BINARY)`;
    }
    if (ownership?.kind === 'handle') {
      const id = columnOf(row, ownership.column);
      const isMember = sql`OR EXISTS (SELECT 1 FROM main.core_members WHERE handle = core_handle.id AND user = ${user} AND role IS NOT NULL)`;
      return sql`(${this.#isNamedOr(use, id)} EXISTS (SELECT 1 FROM main.handles AS core_handle WHERE core_handle.id = ${id} ${this.#isLive()} AND (owner = ${user} ${use === 'reading' && !ownedOnly ? isMember : empty})))`;
    }
    if (ownership?.kind !== 'parent') return sql`1`;
    const parent = this.#parentOf(ownership.reference);
    const alias = `core_${parent.name}`;
    return sql`EXISTS (SELECT 1 FROM main.${quoted(parent.name)} AS ${quoted(alias)} WHERE ${refersTo(ownership.reference, row, alias)} AND ${this.allows(use, parent, alias)})`;
  }

  #parentOf({ table }: Reference): Table {
    return this.#tables.get(table) as Table;
  }

  /** The start of a condition: it ends in OR, or is empty. */
  #isNamedOr(use: Use, id: Sql): Sql {
    const named = this.#rights.named[use];
    if (named.length === 0) return empty;
    if (named.length === 1) return sql`${id} = ${named[0]} OR`;
    return sql`${id} IN (SELECT value FROM json_each(${JSON.stringify(named)})) OR`;
  }

  #isLive(): Sql {
    const { now } = this.#rights;
    return now === undefined ? empty : sql`AND expires_at > ${now} AND NOT finished`;
  }
}
