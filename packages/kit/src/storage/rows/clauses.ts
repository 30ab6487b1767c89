import { positionOf, type Token } from './tokens.ts';

// Where a statement reads a table, and which one it writes.

/** A table, view or function in a FROM clause. */
export interface Source {
  token: Token;
  name: string;
  /** What its columns are qualified by. */
  alias: string;
  isLeftJoined: boolean;
  isIndexed: boolean;
  /** Where a condition would hide its rows and no others. Missing if the join leaves no such place. */
  place?: Place;
  /** The other sources of its FROM clause, and the ON and WHERE expressions that each of its rows must pass. */
  joined?: { others: Source[]; expressions: Token[][] };
}

/** The expression of an ON or WHERE clause, or else the token after which a WHERE would come. */
export type Place = { expression: Token[] } | { end: Token; isWritten?: boolean };

const CLAUSES = new Set('WHERE GROUP HAVING ORDER LIMIT UNION INTERSECT EXCEPT RETURNING'.split(' '));
const JOIN_WORDS = new Set('NATURAL LEFT RIGHT FULL OUTER INNER CROSS'.split(' '));
const NO_ALIAS = new Set([...JOIN_WORDS, 'ON', 'USING', 'INDEXED', 'NOT']);

const startsQuery = (tokens: Token[]): boolean => ['SELECT', 'WITH', 'VALUES'].includes(tokens[0]?.word ?? '');

const isFrom = (level: Token[], at: number) => level[at]?.word === 'FROM' && level[at - 1]?.word !== 'DISTINCT';

/** Where the clause that holds this position ends. WINDOW and CONFLICT can also be names. */
export const endOfClause = (level: Token[], start: number): number =>
  positionOf(
    level,
    start,
    (word, at) =>
      CLAUSES.has(word) ||
      isFrom(level, at) ||
      (word === 'WINDOW' && level[at + 2]?.word === 'AS') ||
      (word === 'ON' && level[at + 1]?.word === 'CONFLICT' && ['(', 'DO'].includes(level[at + 2]?.word ?? '')),
  );

/** The sources of one level of parentheses. */
export function sourcesIn(level: Token[]): Source[] {
  return level.flatMap(({ word }, at) => {
    if (word === 'IN') return sourceFrom(level.slice(at + 1, at + 2), []);
    if (!isFrom(level, at) || level[at - 1]?.word === 'DELETE') return [];
    const end = endOfClause(level, at + 1);
    const hasWhere = level[end]?.word === 'WHERE';
    const where = hasWhere
      ? { expression: level.slice(end + 1, endOfClause(level, end + 1)) }
      : { end: level[end - 1] as Token };
    return joinedIn(level.slice(at + 1, end), where);
  });
}

function joinedIn(clause: Token[], where?: Place): Source[] {
  const items = [{ join: [] as string[], tokens: [] as Token[] }];
  for (const token of clause) {
    const { tokens } = items.at(-1) as (typeof items)[number];
    if (token.word !== ',' && token.word !== 'JOIN') {
      tokens.push(token);
      continue;
    }
    const join: string[] = [];
    while (token.word === 'JOIN' && JOIN_WORDS.has(tokens.at(-1)?.word ?? '')) join.push(tokens.pop()?.word ?? '');
    items.push({ join, tokens: [] });
  }
  const keepsRightRows = items.some(({ join }) => join.includes('RIGHT') || join.includes('FULL'));
  const sources = items.flatMap(({ join, tokens }) => sourceFrom(tokens, join, keepsRightRows ? undefined : where));
  // After USING or NATURAL, a bare column name can mean the column of either table.
  const mergesColumns = clause.some(({ word }) => word === 'USING' || word === 'NATURAL');
  if (!where || keepsRightRows || mergesColumns) return sources;

  const ofInnerJoins = items.flatMap(({ join, tokens }) => (join.includes('LEFT') ? [] : [onClauseIn(tokens) ?? []]));
  const direct = sources.filter(({ token }) => clause.includes(token));
  for (const source of direct) {
    const own = source.place && 'expression' in source.place ? [source.place.expression] : [];
    source.joined = { others: direct.filter((other) => other !== source), expressions: [...own, ...ofInnerJoins] };
  }
  return sources;
}

function onClauseIn(item: Token[]): Token[] | undefined {
  const on = item.findIndex(({ word }) => word === 'ON');
  return on < 0 ? undefined : item.slice(on + 1);
}

function sourceFrom(tokens: Token[], join: string[], where?: Place): Source[] {
  const [token, ...rest] = tokens;
  if (token?.inner) return startsQuery(token.inner) ? [] : joinedIn(token.inner);
  if (token?.name === undefined) return [];
  const [next, afterNext] = rest.slice(rest[0]?.inner ? 2 : 0);
  const alias = next?.word === 'AS' ? afterNext?.name : NO_ALIAS.has(next?.word ?? '') ? undefined : next?.name;
  const isLeftJoined = join.includes('LEFT');
  const on = onClauseIn(rest);
  return [
    {
      token,
      name: token.name,
      alias: alias ?? token.name,
      isLeftJoined,
      isIndexed: rest.some(({ word }) => word === 'INDEXED'),
      place: where && (isLeftJoined ? on && { expression: on } : where),
    },
  ];
}

/** The names that this level gives to common table expressions. */
export const expressionsIn = (level: Token[]): string[] =>
  level.flatMap(({ word }, at) => {
    const isDefinition = word === 'AS' && ['(', 'NOT', 'MATERIALIZED'].includes(level[at + 1]?.word ?? '');
    if (!isDefinition) return [];
    // A named window is spelled alike, but comes after a SELECT.
    const isInWith = level.slice(0, at).findLast((token) => ['WITH', 'SELECT'].includes(token.word))?.word === 'WITH';
    return (isInWith && level[at - (level[at - 1]?.word === ')' ? 3 : 1)]?.name) || [];
  });

export type Verb = 'INSERT' | 'UPDATE' | 'DELETE';

export interface Target {
  verb: Verb;
  token: Token;
  alias?: string;
  /** It says REPLACE, and so deletes whichever row is in its way. */
  replaces: boolean;
}

const VERBS = ['SELECT', 'VALUES', 'INSERT', 'REPLACE', 'UPDATE', 'DELETE'];

/** The position of the word that says what a statement does. It comes after any WITH clause. */
export const verbAt = (statement: Token[]): number =>
  statement[0]?.word === 'WITH'
    ? positionOf(statement, 1, (word, at) => VERBS.includes(word) && statement[at - 1]?.word === ')')
    : 0;

export const isQuery = (statement: Token[]): boolean => startsQuery(statement.slice(verbAt(statement)));

/** Undefined for a statement that is no INSERT, REPLACE, UPDATE or DELETE. */
export function targetOf(statement: Token[]): Target | undefined {
  const tokens = statement.slice(verbAt(statement));
  const first = tokens.shift()?.word;
  if (first !== 'INSERT' && first !== 'REPLACE' && first !== 'UPDATE' && first !== 'DELETE') return undefined;
  const onConflict = tokens[0]?.word === 'OR' ? tokens.splice(0, 2)[1]?.word : first;
  const [token, next, alias] = tokens.slice(first === 'UPDATE' ? 0 : 1);
  return (
    token && {
      verb: first === 'REPLACE' ? 'INSERT' : first,
      token,
      alias: next?.word === 'AS' ? alias?.name : undefined,
      replaces: onConflict === 'REPLACE',
    }
  );
}
