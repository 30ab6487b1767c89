import sql, { join, type Sql } from 'sql-template-tag';
import { DAY } from '../base/time.ts';
import type { ScopedStore } from './scoped-store.ts';
import { columns } from './tables.ts';

export const AUDIT_RETENTION = 90 * DAY;

export type AuditRecord = {
  /** The id of the change's receipt. */
  id: string;
  at: number;
  user: string;
  org?: string | null;
  tool: string;
  /** The handles that the call named. */
  subject: string;
  /** What the user confirmed. */
  question: string | null;
  confirmed_by?: 'form' | 'token' | 'browser' | null;
  /** The second person, for a call that needed one. */
  approved_by?: string | null;
  /** The feature's own line. */
  note?: string | null;
  /** The id that an outside API was given. */
  operation: string | null;
  outcome: 'done' | 'refused' | 'outcome_unknown';
};

/** Part of the change's own transaction. Writing the same record twice leaves one. */
export function recordAudit(record: AuditRecord): Sql {
  const given = Object.entries(record).filter(([, value]) => value !== undefined && value !== null);
  return sql`
    INSERT INTO audit (${columns(given.map(([name]) => name))}) VALUES (${join(given.map(([, value]) => value))})
    ON CONFLICT DO NOTHING`;
}

export const settleAudit = (id: string, outcome: 'done' | 'refused', note?: string): Sql =>
  sql`UPDATE audit SET outcome = ${outcome}, note = ${note} WHERE id = ${id}`;

export const auditNote = (line: string | undefined): string | undefined => line?.slice(0, 2000);

export const auditRecord = (id: string, tool: string, { actor, handles }: ScopedStore): AuditRecord => ({
  id,
  tool,
  at: Date.now(),
  user: actor.user ?? '',
  org: actor.org,
  subject: handles.map((handle) => handle.id).join(' '),
  question: null,
  operation: null,
  outcome: 'done',
});
