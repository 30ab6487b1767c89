import sql, { raw, type Sql } from 'sql-template-tag';
import { inOrg, orgAsOwner } from '../base/org.ts';

// Where the kit's own tables hold what is an organisation's.

/** A condition on a column that holds what `inOrg` gave. */
export const isNamedIn = (column: string, org: string): Sql =>
  sql`substr(${raw(column)}, ${-inOrg('', org).length}) = ${inOrg('', org)}`;

/** Matches the organisation's own connections, and those that its members made in it. */
export const isConnectionIn = (org: string): Sql => sql`(user = ${orgAsOwner(org)} OR ${isNamedIn('name', org)})`;

export const tasksIn = (org: string): Sql => sql`SELECT id FROM core_org_tasks WHERE org = ${org}`;

/** A cached credential can make these records again during the erasure. So this runs at its start and at its end. */
export const signOutOf = (org: string): Sql[] => [
  sql`DELETE FROM core_sessions WHERE org = ${org}`,
  sql`DELETE FROM core_memberships WHERE org = ${org}`,
  sql`DELETE FROM core_approvals WHERE org = ${org}`,
  sql`UPDATE core_users SET org = NULL WHERE org = ${org}`,
];

export const lockOut = (org: string): Sql[] => [
  sql`DELETE FROM access_keys WHERE org = ${org}`,
  sql`DELETE FROM core_grants WHERE ${isNamedIn('scope', org)}`,
  sql`DELETE FROM core_subscriptions WHERE org = ${org}`,
  ...signOutOf(org),
  // So that no task starts after it has been erased.
  sql`UPDATE handles SET finished = 1 WHERE id IN (${tasksIn(org)}) AND NOT finished`,
  sql`DELETE FROM task_orders WHERE id IN (${tasksIn(org)})`,
];
