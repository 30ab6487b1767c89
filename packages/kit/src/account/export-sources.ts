import sql, { join, type Sql } from 'sql-template-tag';
import { orgBehind } from '../base/org.ts';
import { isRefusal } from '../base/refusal.ts';
import { isKitTable } from '../storage/rows/declarations.ts';
import { orgColumnsOf, type Tables } from '../storage/rows/ownership.ts';
import { SHAPES, shapesFrom } from '../storage/rows/schema.ts';
import { type Store, select } from '../storage/store.ts';
import { mentionsOf } from './mentions.ts';
import { isConnectionIn, isNamedIn } from './org-records.ts';
import { holdsRows, personalRows } from './personal-rows.ts';
import { keyOf, type RowSet } from './row-pages.ts';

/** One list of an export. */
export interface Source extends RowSet {
  store: Store;
  columns: string[];
}

/** By the name that each has in the export. */
export type Sources = Map<string, Source>;

/** The lists of an export that come from D1. They hold no credential, and no hash of one. */
export function sourcesInD1(store: Store, tables: Tables, owner: string): Sources {
  const exported = personalRows(tables, owner).filter(({ table, isExported }) => isExported && !isKitTable(table.name));
  const features = [...Map.groupBy(exported, ({ table }) => table)].map(([table, sets]): [string, Source] => {
    const anyOf = (condition: 'where' | 'test') =>
      join(
        sets.map((set) => set[condition]),
        ' OR ',
      );
    return [
      table.name,
      { store, table, key: keyOf(table), columns: table.spelled, where: anyOf('where'), test: anyOf('test') },
    ];
  });

  const sources: Sources = new Map();
  const add: Add = (name, from, columns, where, more) => {
    const table = tables.get(from);
    if (!table) return;
    const source = {
      store,
      table,
      key: keyOf(table),
      columns: columns?.split(' ') ?? table.spelled,
      where,
      test: where,
    };
    // A feature's table may have the same name.
    sources.set(features.some(([taken]) => taken === name) ? `core_${name}` : name, { ...source, ...more });
  };
  const org = orgBehind(owner);
  if (org) addRecordsIn(org, add);
  else addRecordsOf(owner, add);
  return new Map([...sources, ...features, ...(org ? [] : mentionsIn(store, tables, owner))]);
}

/** Adds a list from one of the kit's tables. With no `columns`, it has all. */
type Add = (name: string, from: string, columns: string | undefined, where: Sql, more?: Partial<Source>) => void;

const APPROVAL =
  'tool app question arguments created_at expires_at decision ended problem approvers approved_by denied_by';

const EVENT = 'id name audience at data';
const SUBSCRIPTION = 'name host created_at expires_at delivered_at';

function addRecordsOf(user: string, add: Add): void {
  const isTheirs = sql`user = ${user}`;
  add('handles', 'handles', 'id kind created_at expires_at finished', sql`owner = ${user}`);
  add('memberships', 'core_members', 'handle role', sql`${isTheirs} AND role IS NOT NULL`);
  add(
    'members',
    'core_members',
    'handle user role',
    sql`handle IN (SELECT id FROM handles WHERE owner = ${user}) AND role IS NOT NULL`,
    {
      test: sql`EXISTS (SELECT 1 FROM handles WHERE handles.id = handle AND +owner = ${user}) AND role IS NOT NULL`,
    },
  );
  add('access_keys', 'access_keys', 'org scopes created_at expires_at', isTheirs);
  add('account', 'core_users', 'name org signed_in_at blocked_at', isTheirs);
  add('organisations', 'core_org_sign_ins', 'org', isTheirs);
  add('from_claims', 'core_memberships', 'org grants checked_at', isTheirs);
  add('restricted_scopes', 'core_grants', 'scope', isTheirs);
  add('connections', 'core_connections', 'name connected_at', isTheirs);
  add('approvals', 'core_approvals', `org ${APPROVAL}`, isTheirs);
  // What was asked is the asker's data.
  const isAnswered = sql`(approved_by = ${user} OR denied_by = ${user})`;
  add('approvals_answered', 'core_approvals', 'org tool submitted_at approvers approved_by denied_by', isAnswered);
  add('actions_approved', 'audit', 'id at org tool outcome', sql`approved_by = ${user}`);
  add('events', 'core_events', EVENT, sql`owner = ${user}`);
  add('subscriptions', 'core_subscriptions', `org ${SUBSCRIPTION}`, isTheirs);
  add('audit', 'audit', undefined, isTheirs, { key: ['at', 'id'] });
}

function addRecordsIn(org: string, add: Add): void {
  const isIts = sql`org = ${org}`;
  add('signed_in', 'core_org_sign_ins', 'user', isIts);
  add('access_keys', 'access_keys', 'user scopes created_at expires_at', isIts);
  add('from_claims', 'core_memberships', 'user grants checked_at', isIts);
  add('restricted_scopes', 'core_grants', 'user scope', isNamedIn('scope', org));
  add('connections', 'core_connections', 'user name connected_at', isConnectionIn(org));
  add('approvals', 'core_approvals', `user ${APPROVAL}`, isIts);
  add('events', 'core_events', EVENT, isIts);
  add('subscriptions', 'core_subscriptions', `user ${SUBSCRIPTION}`, isIts);
  add('audit', 'audit', undefined, isIts, { key: ['at', 'id'] });
}

/** The organisations' rows that name the user. Only their keys are shown, since the user may have left the organisation. */
const mentionsIn = (store: Store, tables: Tables, user: string): [string, Source][] =>
  mentionsOf(tables, user).map((rows) => {
    const { name, columns, spelled, primaryKey } = rows.table;
    const shown = [...orgColumnsOf(rows.table), ...primaryKey, rows.column];
    return [
      `${name}.${rows.column}`,
      { ...rows, store, columns: spelled.filter((_each, at) => shown.includes(columns[at] ?? '')) },
    ];
  });

/** All that the feature keeps in the tables of one handle's object. */
export async function sourcesInObject(store: Store): Promise<Sources> {
  const shapes = await select(store, SHAPES).catch((failure) =>
    isRefusal(failure, 'not_found') ? [] : Promise.reject(failure),
  );
  const all = sql`true`;
  return new Map(
    shapesFrom(shapes).flatMap((table, at): [string, Source][] =>
      holdsRows(table) && !isKitTable(table.name)
        ? [
            [
              String(shapes[at]?.name),
              { store, table, key: keyOf(table), columns: table.spelled, where: all, test: all },
            ],
          ]
        : [],
    ),
  );
}
