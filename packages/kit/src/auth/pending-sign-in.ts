import type { Context } from 'hono';
import { randomHex } from '../base/crypto.ts';
import { signedValueIn, signValue } from '../base/signed-value.ts';
import { MINUTE } from '../base/time.ts';
import { cookie } from '../http/cookies.ts';
import type { App } from '../http/request-context.ts';

// What a person was doing when they left for their identity provider. Their browser keeps it, so strangers store nothing.

/** The start of a trip's `state`: whether it is for this server's pages, or to let an app in. */
type Kind = 'page' | 'app';

const LIFETIME = 15 * MINUTE;
/** A browser drops a cookie of over 4,096 bytes, and an app's own `state` can be longer than that. */
const COOKIE_PIECES = /.{1,3800}/g;

export const isTrip = (kind: Kind, state: string): boolean => new RegExp(`^${kind}-[\\da-f]{32}$`).test(state);

/** Gives the `state` for the provider. */
export function startTrip(c: Context<App>, kind: Kind, trip: object): string {
  const state = `${kind}-${randomHex(16)}`;
  const signed = signValue(c.var.ctx.requireSettings().SIGNING_KEYS, state, [Date.now() + LIFETIME, trip]);
  for (const [at, piece] of (signed.match(COOKIE_PIECES) ?? []).entries())
    cookie(c, `${state}-${at}`).set(piece, LIFETIME);
  return state;
}

/** Undefined if the trip has expired, has ended, or was started in another browser. */
export function endTrip<T>(c: Context<App>, kind: Kind, state: string): T | undefined {
  if (!isTrip(kind, state)) return undefined;
  let signed = '';
  for (let at = 0; ; at++) {
    const piece = cookie(c, `${state}-${at}`);
    if (!piece.value) break;
    signed += piece.value;
    piece.delete();
  }
  const [until = 0, trip] = signedValueIn<[number, T]>(c.var.ctx.requireSettings().SIGNING_KEYS, state, signed) ?? [];
  return until > Date.now() ? trip : undefined;
}
