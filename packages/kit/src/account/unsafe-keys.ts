import { orgAsOwner } from '../base/org.ts';
import {
  belongsToOrgs,
  isPrivate,
  orgColumnsOf,
  type Table,
  type Tables,
  userColumnsOf,
} from '../storage/rows/ownership.ts';
import { levelsOf, tokenize } from '../storage/rows/tokens.ts';
import { isEveryones, type Link, parentKeyOf, personalRows } from './personal-rows.ts';

// An erasure deletes a person's or an organisation's rows. If somebody else's row refers to one of them, that row stays,
// and its key is set to NULL.

export const nameOfKey = ({ child, key }: Link): string =>
  key.from.length === 1 ? `${child.name}.${key.from}` : `${child.name} (${key.from.join(', ')})`;

/** The columns of a key that can be set to NULL without changing whose row it is. */
export const nullableIn = ({ child, key }: Link): string[] => nullableAmong(key.from, child);

export function nullableAmong(columns: string[], child: Table): string[] {
  if (!child.ownership && !isEveryones(child)) return [];
  const kept = [
    ...child.required,
    ...child.primaryKey,
    ...userColumnsOf(child),
    ...orgColumnsOf(child),
    ...(parentKeyOf(child)?.from ?? []),
    ...checkedForNull(child),
  ];
  return columns.filter((column) => !kept.includes(column));
}

/** The names in a constraint such as CHECK (post IS NOT NULL OR project IS NOT NULL). */
const checkedForNull = (table: Table): string[] =>
  levelsOf(tokenize(table.sql)).flatMap((level) =>
    level.flatMap(({ inner }, at) => {
      const tokens = inner && level[at - 1]?.word === 'CHECK' ? levelsOf(inner).flat() : [];
      const demandsValue = tokens.some(({ word }) => /^(NULL|NOTNULL|COALESCE|IFNULL)$/.test(word));
      return demandsValue ? tokens.flatMap(({ name }) => name ?? []) : [];
    }),
  );

/** For each foreign key that an erasure could not follow safely, a sentence that names it and its remedy. */
export function unsafeKeys(tables: Tables): string[] {
  const erasable = [...personalRows(tables, ''), ...personalRows(tables, orgAsOwner(''))];
  const faults = erasable.flatMap(({ table, links }) =>
    links.flatMap((link) => (link.isFollowed ? [] : (faultOf(link, table) ?? []))),
  );
  return [...new Set(faults)];
}

/** A warning for each key that takes rows which are everyone's along with a person's. Only the author knows whose they are. */
export function sweepingKeys(tables: Tables): string[] {
  const warnings = personalRows(tables, '').flatMap(({ table, links }) =>
    links
      .filter(({ child, isFollowed }) => isFollowed && isEveryones(child) && table.personal && !child.personal)
      .map(
        (link) =>
          `When a person's row in ${table.name} is erased, so is each row that refers to it by ${nameOfKey(link)}. If those may be somebody else's, name their owner's column under "tables", or give the key ON DELETE SET NULL.`,
      ),
  );
  return [...new Set(warnings)];
}

/** A warning for each key by which one owner's row could block another owner's delete. */
export function keysAcrossOwners(tables: Tables): string[] {
  const links = [...tables.values()]
    .filter(isPrivate)
    .flatMap((child) => child.references.map((key) => ({ child, key })));
  return links.flatMap((link) => {
    const { child, key } = link;
    const parent = tables.get(key.table);
    if (!parent || !isPrivate(parent) || key === parentKeyOf(child) || staysWithOneUser(link, parent)) return [];
    // The author has chosen what happens, or `unsafeKeys` fails the check.
    if (key.onDelete !== 'NO ACTION' || nullableIn(link).length === 0) return [];
    return `The foreign key ${nameOfKey(link)} may lead to somebody else's row in ${parent.name}. Its owner then could not delete that row. Put the owner's column in the key, as "Foreign keys" in the manual's tables.md shows. If it may lead there, give it ON DELETE SET NULL, CASCADE or RESTRICT.`;
  });
}

function faultOf(link: Link, parent: Table): string | undefined {
  const { child, key } = link;
  // A table with no working declaration has a fault of its own.
  if (!child.ownership || key.onDelete === 'SET DEFAULT') return undefined;
  if (key === parentKeyOf(child))
    return `"personalData.tables" erases a person's rows in ${parent.name} also inside what is somebody else's, and that user's rows in ${child.name} belong to them by ${nameOfKey(link)}. Take ${parent.name} out of it, and blank the person's name and text in an "erase" hook.`;
  if (staysWithOneUser(link, parent)) return undefined;
  const isOrgs = belongsToOrgs(parent);
  const [holder, whose] = isOrgs ? ['organisation', "an organisation's"] : ['user', "a person's"];
  const column = isOrgs ? "the organisation's column" : "the owner's column";
  if (isPrivate(child) && belongsToOrgs(child) !== isOrgs && nullableIn(link).length === 0)
    return `The foreign key ${nameOfKey(link)} cannot be NULL, so ${whose} row in ${parent.name} could not be erased without ${isOrgs ? "a member's own" : "an organisation's"} row in ${child.name}. Let the column be NULL, with ON DELETE SET NULL.`;
  if (parentKeyOf(child) && nullableIn(link).length === 0)
    return `The foreign key ${nameOfKey(link)} cannot be NULL, and may lead to another ${holder}'s row than its parent does. Give ${child.name} an ${isOrgs ? 'org' : 'owner'} column, and put that in each of its foreign keys. "Foreign keys" in the manual's tables.md shows how.`;
  const declare = `If its rows belong to those of ${parent.name}, declare ${child.name} as { parent: '${key.from[0]}' }.`;
  if (nullableIn(link).length === 0)
    return `The foreign key ${nameOfKey(link)} cannot be NULL, so ${whose} row in ${parent.name} could not be erased while somebody else's refers to it. ${declare} If they are other people's, as votes or comments are, let the column be NULL: an erasure then keeps them. Otherwise make ${column} part of the key.`;
  // Its author may count on the key to take these rows along, and they would silently stay.
  const isUndecided = isEveryones(child) && !child.personal && ['CASCADE', 'NO ACTION'].includes(key.onDelete);
  if (!isUndecided) return undefined;
  return `The foreign key ${nameOfKey(link)} leads from rows that are everyone's to ${whose} rows in ${parent.name}. ${declare} If they should outlast an erasure, give the key ON DELETE SET NULL.`;
}

/** The key includes the column that says whose a row is, on both sides. So nobody else's row can have it. */
function staysWithOneUser({ child, key }: Link, parent: Table): boolean {
  const pairs = (from?: string, to?: string) => key.from.some((column, at) => column === from && key.to[at] === to);
  const [below, above] = [parentKeyOf(child), parentKeyOf(parent)];
  const holdersIn = belongsToOrgs(parent) ? orgColumnsOf : userColumnsOf;
  const holders = holdersIn(parent);
  if (!above) return holders.every((to) => holdersIn(child).some((from) => pairs(from, to))) && holders.length > 0;
  const hasSameParent = below?.table === above.table && String(below.to) === String(above.to);
  return holders.length === 0 && hasSameParent && below.from.every((from, at) => pairs(from, above.from[at]));
}
