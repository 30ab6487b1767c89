import { EventsError } from '@modelcontextprotocol/server/ext/events';
import type { Principal } from '../auth/principal.ts';
import { isRefusal } from '../base/refusal.ts';
import { HttpError } from '../http/http-error.ts';
import { requireStillAllowed } from '../storage/still-allowed.ts';
import type { Guard } from '../storage/store.ts';
import type { EventOffer, Reading } from './log.ts';

export const accessEnded = (): EventsError =>
  new EventsError('forbidden', 'forbidden: Your access to this event has ended. Sign in again, and subscribe anew.');

/** An isolate caches a credential for some seconds. These guards let a block or a revocation in D1 stop a read at once. */
export function guardsFor({ access }: Pick<EventOffer, 'access'>, principal: Principal | undefined): Guard[] {
  if (!principal) return [];
  const { user, org, keyHash, checkedAt: since, granted } = principal;
  const grant = granted?.find((scope) => scope === access);
  return requireStillAllowed({ user, org, keyHash, since, grant }).filter((statement) => 'error' in statement);
}

export const readingFor = (event: EventOffer, principal: Principal | undefined): Reading => ({
  name: event.name,
  reader: { user: principal?.user, org: principal?.org },
  guards: guardsFor(event, principal),
});

/** The extension has codes of its own, by which a client knows whether to try again. */
export function asEventsError(failure: unknown): unknown {
  const status = failure instanceof HttpError ? failure.status : undefined;
  if (isRefusal(failure, 'forbidden') || status === 401 || status === 403) return accessEnded();
  if (isRefusal(failure, 'limit_exceeded') || status === 429)
    return new EventsError('resourceExhausted', (failure as Error).message);
  return failure;
}
