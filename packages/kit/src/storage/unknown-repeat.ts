import sql, { empty, type Sql } from 'sql-template-tag';
import type { Party } from '../base/org.ts';
import { Refusal } from '../base/refusal.ts';
import { isOpen } from './approvals.ts';
import { describeClaim, openClaim } from './claims.ts';
import type { Guard } from './store.ts';

// A confirmed call's receipt is known by its confirmation. After an unknown outcome, a model may send the call again
// without that, and the user would be asked anew and could pay twice. These guards find the first call by its arguments.

/** What makes two calls the same, apart from keys and confirmations. */
export interface SameCall extends Party {
  tool: string;
  /** Digests of the arguments, as sent and as parsed. */
  sent: string;
  parsed: string;
}

/** This call did nothing. It is the earlier one whose outcome is unknown. */
export class RepeatsUnknown extends Refusal {
  constructor(claim: string) {
    super(
      'outcome_unknown',
      `The same call was confirmed earlier and has no outcome yet, so it was not carried out again. ${describeClaim(claim)}`,
    );
  }
}

/** For the transaction that claims an effect or stores a task. */
export const requireNoUnknownRepeat = (call: SameCall | undefined): Guard[] => (call ? [guardFor(call, empty)] : []);

/** For before a question. A call whose approval is still open is left to find its receipt through that approval. */
export const requireNoUnknownRepeatToAsk = (call: SameCall): Guard =>
  guardFor(
    call,
    sql`AND NOT EXISTS (
      SELECT 1 FROM core_approvals WHERE user = ${call.user} AND ${isOpen()} AND instr(attempts, earlier.id))`,
  );

function guardFor({ user, org, tool, sent, parsed }: SameCall, more: Sql): Guard {
  const now = Date.now();
  // The + before user keeps SQLite on the small index of unsettled records.
  const id = sql`(
    SELECT earlier.id FROM audit AS earlier CROSS JOIN receipts USING (id)
    WHERE outcome = 'outcome_unknown' AND +earlier.user = ${user} AND earlier.org IS ${org} AND tool = ${tool}
      AND confirmation IS NOT NULL AND lease_until <= ${now} AND expires_at > ${now}
      AND (instr(arguments, ${`${sent}.`}) = 1 OR instr(arguments, ${`.${parsed}`})) ${more})`;
  return { query: openClaim(id, user, now), error: (claim) => new RepeatsUnknown(claim) };
}
