import sql from 'sql-template-tag';
import { revokeAllGrants } from '../auth/oauth/sweep.ts';
import { revokeGrants } from '../connections/revoke.ts';
import { eraseTasksAmong, forEach } from './erase-objects.ts';
import { ROWS_AT_ONCE, repeat, scan } from './erase-records.ts';
import type { Stage } from './erasing.ts';
import { isConnectionIn, tasksIn } from './org-records.ts';

// The stages that only an organisation's erasure has.

const CONNECTIONS_AT_ONCE = 6;
/** About what it takes to end one grant, here or at a provider. */
const CALLS_TO_REVOKE = 3;

export const eraseTasksIn =
  (org: string): Stage =>
  (erasing, after) =>
    eraseTasksAmong(erasing, tasksIn(org), after);

export const revokeGrantsIn =
  (org: string): Stage =>
  (erasing, after) =>
    forEach(erasing, sql`SELECT user AS id FROM core_org_sign_ins WHERE org = ${org}`, after, async (user) => {
      erasing.budget.count(CALLS_TO_REVOKE);
      await revokeAllGrants(erasing.env.OAUTH_KV, user, org);
      // Now and not at the end, so that one who signs in again meanwhile stays on record.
      await erasing.transact([sql`DELETE FROM core_org_sign_ins WHERE org = ${org} AND user = ${user}`]);
    });

export const eraseConnectionsIn = (org: string): Stage =>
  async function* (erasing) {
    const some = sql`SELECT user, name FROM core_connections WHERE ${isConnectionIn(org)} LIMIT ${CONNECTIONS_AT_ONCE}`;
    for (;;) {
      const [rows = []] = await erasing.transact([
        sql`DELETE FROM core_connections WHERE (user, name) IN (${some}) RETURNING *`,
      ]);
      if (rows.length === 0) return;
      erasing.budget.count(CALLS_TO_REVOKE * rows.length);
      await Promise.all(rows.map((row) => revokeGrants(erasing.env, String(row.user), [row])));
      yield '';
    }
  };

export const eraseAuditIn =
  (org: string): Stage =>
  (erasing, after) =>
    scan(
      erasing,
      'audit',
      after,
      (isInRange) => sql`
        UPDATE audit SET user = '', org = NULL, approved_by = NULL, subject = '', question = NULL, note = NULL
        WHERE ${isInRange} AND org = ${org}`,
    );

export const forgetTasksIn =
  (org: string): Stage =>
  (erasing) =>
    repeat(erasing, [sql`DELETE FROM core_org_tasks WHERE id IN (${tasksIn(org)} LIMIT ${ROWS_AT_ONCE}) RETURNING 1`]);
