import { MINUTE, SECOND } from '../base/time.ts';
import { HttpError } from '../http/http-error.ts';
import { addressOf, countByAddress } from '../http/rate-limits.ts';
import type { RequestContext } from '../http/request-context.ts';
import type { Principal } from './principal.ts';
import { withGrants } from './restricted-scopes.ts';

/** How long a revoked credential can go on working in one isolate. */
const TRUSTED_FOR = 25 * SECOND;
const MAX_CACHED = 5000;

const known = new Map<string, { principal: Principal; checkedAt: number }>();
/** Addresses that are over their limit. Asking a rate limiter counts as a use, so its refusal is cached here. */
const guessers = new Map<string, { refusal: HttpError; until: number }>();

/** Saves most requests a round trip to storage. `name` is the credential's key in this isolate's cache. */
export async function cachedPrincipal(
  ctx: RequestContext,
  name: string,
  lookUp: () => Promise<Principal | undefined>,
): Promise<Principal | undefined> {
  const checkedAt = Date.now();
  const entry = known.get(name);
  if (entry && checkedAt - entry.checkedAt < TRUSTED_FOR) return entry.principal;
  // A guesser at a shared address cannot lock out a credential that worked here before.
  const guesser = guessers.get(addressOf(ctx));
  if (!entry && guesser && guesser.until > checkedAt) throw guesser.refusal;

  const found = await lookUp();
  const principal = found && { ...(await withGrants(ctx, found)), checkedAt };
  known.delete(name);
  if (principal) remember(known, name, { principal, checkedAt });
  else if (!entry) await countGuess(ctx);
  return principal;
}

/** Only failures count, because after a deploy every credential is new, and a host's users share its addresses. */
const countGuess = (ctx: RequestContext) =>
  countByAddress(ctx, 'LIMIT_LOOKUP', 'unknown credentials').catch((refusal) => {
    if (refusal instanceof HttpError) remember(guessers, addressOf(ctx), { refusal, until: Date.now() + MINUTE });
    throw refusal;
  });

function remember<T>(cache: Map<string, T>, key: string, value: T): void {
  cache.set(key, value);
  if (cache.size > MAX_CACHED) cache.delete(cache.keys().next().value ?? key);
}

/** Makes this isolate check these credentials again. Other isolates do so when their own entries expire. */
export function invalidateByPrefix(prefix: string): void {
  for (const [name, entry] of known) if (name.startsWith(prefix)) entry.checkedAt = 0;
}

export function invalidateHolders(isAffected: (principal: Principal) => boolean): void {
  for (const entry of known.values()) if (isAffected(entry.principal)) entry.checkedAt = 0;
}
