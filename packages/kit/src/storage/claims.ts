import sql, { type Sql } from 'sql-template-tag';
import { DefinitionError, isRefusal, Refusal } from '../base/refusal.ts';
import { DAY } from '../base/time.ts';
import { NotSentAgain } from '../outside/write-record.ts';
import { AUDIT_RETENTION } from './audit.ts';
import type { Handle } from './handles.ts';
import { type Guard, refuseOn } from './store.ts';

// A claim is a receipt with no result yet: an outside effect is running, or its outcome is unknown.

/** The `lease_until` of a receipt that is settled, or that never had a claim. */
export const NO_LEASE = 0;
/** The `lease_until` of a claim whose effect has stopped running with no known outcome. */
export const LEASE_ENDED = 1;

/** APIs commonly forget an idempotency key after a day, and would then act again. */
export const RESEND_WITHIN = DAY;

/** A query of D1 that describes the claim with this id as JSON, unless it has been settled. */
export const openClaim = (id: Sql, caller: string | undefined, now = Date.now()): Sql => sql`
  SELECT json_object(
    'id', audit.id, 'tool', tool, 'isRunning', result IS NULL AND lease_until > ${now}, 'isOwn', audit.user = ${caller},
    'canResend', facts IS NOT NULL AND at > ${now - RESEND_WITHIN})
  FROM audit LEFT JOIN receipts ON receipts.id = audit.id
  WHERE audit.id = ${id} AND outcome = 'outcome_unknown' AND at > ${now - AUDIT_RETENTION}`;

/** The next step for a caller who has met a claim. */
export function describeClaim(json: string): string {
  const { id, tool, isRunning, isOwn, canResend } = JSON.parse(json);
  if (isRunning) return `That call (${id}) is still running. Try again shortly.`;
  if (!isOwn) {
    const repeat = canResend ? 'The member who made that call can repeat it. ' : '';
    return `${repeat}The owner can check with the service and release it on this server's page /account, or the operator can settle ${id}.`;
  }
  if (canResend) return `To finish that call, call ${tool} with the same arguments and the idempotency_key ${id}.`;
  return `It is not known whether the outside service acted on that call. The operator must settle ${id}.`;
}

export class HandleInUse extends Refusal {
  constructor(kind: string) {
    super(
      'conflict',
      `Another call is using this ${kind} with an outside service. Nothing was changed. Try again shortly.`,
    );
  }
}

/** For any change, in either store. */
export const requireNoRunningEffect = ({ id, rules }: Handle, now: number): Guard => ({
  query: sql`
    SELECT 1 FROM handles JOIN receipts ON receipts.id = handles.claim
    WHERE handles.id = ${id} AND result IS NULL AND lease_until > ${now}`,
  error: () => new HandleInUse(rules.kind),
});

/** For an outside effect, which must also not follow one whose outcome is unknown. */
export const requireUnclaimed = ({ id, rules }: Handle, caller: string | undefined): Guard =>
  refuseOn(
    openClaim(sql`(SELECT claim FROM handles WHERE id = ${id})`, caller),
    'conflict',
    (claim) =>
      `Another call has used this ${rules.kind} with an outside service, and has no outcome yet. Nothing was changed. ${describeClaim(claim)}`,
  );

export function outcomeUnknown(receipt: string, canResend: boolean, cause?: unknown): Refusal {
  const link = isRefusal(cause, 'connection_required') ? `\n${cause.explanation}` : '';
  const next =
    canResend && !(cause instanceof NotSentAgain)
      ? `Repeat the call with the same arguments and the same idempotency_key or confirmation, or else the idempotency_key ${receipt}. The service will not act twice.`
      : `A repeat with the same idempotency_key or confirmation will not call it again. Check with the service before starting over; the operator can settle ${receipt}.`;
  const explanation = `The outside service was called, but it is not known whether it acted. ${causeText(cause)}${next}${link}`;
  return new Refusal('outcome_unknown', explanation, { cause });
}

/** Most refusals say that nothing was changed, which is true only of their own request. So their text is left out. */
function causeText(cause: unknown): string {
  if (cause instanceof DefinitionError || cause instanceof NotSentAgain) return `${cause.explanation} `;
  return cause instanceof Refusal && cause.definite ? `The last request was refused (${cause.code}). ` : '';
}

/** The outside service has acted, and the receipt says so, but what the effect returned could not be stored. */
export class NotStored extends Refusal {
  constructor(receipt: string, cause: unknown) {
    const mistake = cause instanceof DefinitionError ? ` ${cause.explanation}` : '';
    const explanation = `The outside service has acted, so do not repeat this call. This server could not store the result, and its operator can look up ${receipt}.${mistake}`;
    super('internal', explanation, { cause });
  }
}
