import { sourcesIn, targetOf } from './clauses.ts';
import { belongsToOrgs, isPrivate, optionOf, ownerColumnsOf, type Table, type Tables } from './ownership.ts';
import { ROWID } from './reads.ts';
import { levelsOf, positionOf, type Token } from './tokens.ts';
import { readTrigger } from './triggers.ts';

// The gate cannot filter what a trigger reads. It also cannot check what a trigger writes during an erasure, which has no
// caller, or to a full-text table. So such a trigger must keep to one user or organisation by itself.

/** For each trigger that could reach another user's rows unchecked, or that is missing, a sentence for the author. */
export const triggerFaultsIn = (tables: Tables): string[] =>
  [...tables.values()].flatMap((table) => [
    ...deletesAcrossOrgs(table, tables),
    ...unfilteredWrites(table, tables),
    ...unfilteredReads(table, tables),
    ...missingDeleteTrigger(table, tables),
  ]);

/** A member's erasure must leave the organisation's rows, and an organisation's must leave its members' own. */
function deletesAcrossOrgs(table: Table, tables: Tables): string[] {
  if (!isPrivate(table) && !table.personal && table.name !== 'handles') return [];
  const steps = table.triggers.map(readTrigger).flatMap(({ verb, steps }) => (verb === 'DELETE' ? steps : []));
  return steps.map(targetOf).flatMap((target) => {
    const written = target?.verb === 'DELETE' && tables.get(target.token.name ?? '');
    if (!written || !isPrivate(written) || belongsToOrgs(written) === belongsToOrgs(table)) return [];
    const [erased, kept] = belongsToOrgs(table)
      ? ['an organisation', "its members'"]
      : ['a member', "an organisation's"];
    return `A trigger on ${table.name} deletes from ${written.name}, so erasing ${erased} would delete ${kept} rows. Let it UPDATE them instead, or delete them in the tool's own statements.`;
  });
}

function unfilteredWrites({ name, triggers }: Table, tables: Tables): string[] {
  return triggers.map(readTrigger).flatMap(({ verb, steps }) =>
    steps.flatMap((step) => {
      const target = targetOf(step);
      const written = tables.get(target?.token.name ?? '');
      if (!target || target.verb === 'INSERT' || !written) return [];
      const { ownership } = written;
      if (ownership?.kind !== 'owner' && ownership?.kind !== 'org') return [];
      const isVirtual = written.type === 'virtual';
      if (!isVirtual && !(verb === 'DELETE' && target.verb === 'DELETE')) return [];
      const { column, kind } = ownership;
      if (conditionNames(step, isVirtual ? [column, ...ROWID] : [column])) return [];
      return `A trigger on ${name} changes rows of ${written.name} that may be another ${kind === 'org' ? 'organisation' : 'user'}'s. Add "AND ${column} = …" to its WHERE, or declare ${written.name} as { parent: … } and let its foreign key cascade.`;
    }),
  );
}

/** A trigger that sums up or copies from a whole table would put other users' data into the caller's row. */
function unfilteredReads({ name, triggers }: Table, tables: Tables): string[] {
  return triggers
    .flatMap((trigger) => readTrigger(trigger).steps)
    .flatMap((step) => {
      const written = tables.get(targetOf(step)?.token.name ?? '');
      if (!written || !isPrivate(written)) return [];
      return levelsOf(step)
        .flatMap((level) => tablesReadWhole(level, tables))
        .map(
          (read) =>
            `A trigger on ${name} reads every ${belongsToOrgs(read) ? 'organisation' : 'user'}'s rows of ${read.name} to write ${written.name}. Give that query a WHERE on ${keyColumnsOf(read)[0]}, or on a key of ${read.name}.`,
        );
    });
}

/** The private tables that this level of a query reads, with no condition on their owner or on any of their keys. */
const tablesReadWhole = (level: Token[], tables: Tables): Table[] =>
  sourcesIn(level).flatMap(({ name, token }) => {
    const table = tables.get(name);
    if (!table || !isPrivate(table)) return [];
    const columns = keyColumnsOf(table);
    const rest = levelsOf(level.slice(level.indexOf(token) + 1)).flat();
    const isOfFiringRow = (at: number) =>
      rest[at - 1]?.word === '.' && ['new', 'old'].includes(rest[at - 2]?.name ?? '');
    return rest.some((each, at) => columns.includes(each.name ?? '') && !isOfFiringRow(at)) ? [] : table;
  });

const keyColumnsOf = (table: Table): string[] => [
  ...ownerColumnsOf(table),
  ...table.primaryKey,
  ...table.references.flatMap(({ from }) => from),
  ...table.indexes.flatMap(({ isUnique, columns }) => (isUnique ? columns.flatMap(([column]) => column ?? []) : [])),
  ...ROWID,
];

const conditionNames = (step: Token[], columns: string[]) =>
  levelsOf(step.slice(positionOf(step, 0, (word) => word === 'WHERE')))
    .flat()
    .some(({ name = '' }) => columns.includes(name));

/** An index that keeps a deleted row's words would give them to whichever row next has that rowid. */
function missingDeleteTrigger(index: Table, tables: Tables): string[] {
  const content = index.type === 'virtual' ? tables.get(optionOf(index, 'content') ?? '') : undefined;
  if (content?.type !== 'table' || !isPrivate(content)) return [];
  // An erasure itself deletes from such an index.
  if (index.personal && !belongsToOrgs(content)) return [];
  const forgets = content.triggers
    .map(readTrigger)
    .some(({ verb, steps }) => verb === 'DELETE' && steps.some((step) => targetOf(step)?.token.name === index.name));
  return forgets
    ? []
    : [
        `The index ${index.name} would keep an erased person's words. Give ${content.name} an AFTER DELETE trigger that removes them from it.`,
      ];
}
