import type { Context } from 'hono';
import { randomHex } from '../base/crypto.ts';
import { signedValueIn, signValue } from '../base/signed-value.ts';
import { MINUTE } from '../base/time.ts';
import { cookie } from '../http/cookies.ts';
import type { App } from '../http/request-context.ts';

// The state of a sign-in while the person is at their identity provider. It is kept in signed cookies, so that a stranger
// cannot make the server store anything.

/** The prefix of the OAuth `state`: whether the sign-in is for this server's pages, or to let an app in. */
type Kind = 'page' | 'app';

const LIFETIME = 15 * MINUTE;
/** A browser drops a cookie of over 4,096 bytes, and an app's own `state` can be longer than that. */
const COOKIE_PIECES = /.{1,3800}/g;

export const isStateOf = (kind: Kind, state: string): boolean => new RegExp(`^${kind}-[\\da-f]{32}$`).test(state);

/** Gives the `state` for the provider. */
export function savePendingSignIn(c: Context<App>, kind: Kind, pending: object): string {
  const state = `${kind}-${randomHex(16)}`;
  const signed = signValue(c.var.ctx.requireSettings().SIGNING_KEYS, state, [Date.now() + LIFETIME, pending]);
  for (const [at, piece] of (signed.match(COOKIE_PIECES) ?? []).entries())
    cookie(c, `${state}-${at}`).set(piece, LIFETIME);
  return state;
}

/** Undefined if the sign-in has expired, has ended, or was started in another browser. */
export function takePendingSignIn<T>(c: Context<App>, kind: Kind, state: string): T | undefined {
  if (!isStateOf(kind, state)) return undefined;
  let signed = '';
  for (let at = 0; ; at++) {
    const piece = cookie(c, `${state}-${at}`);
    if (!piece.value) break;
    signed += piece.value;
    piece.delete();
  }
  const [until = 0, pending] =
    signedValueIn<[number, T]>(c.var.ctx.requireSettings().SIGNING_KEYS, state, signed) ?? [];
  return until > Date.now() ? pending : undefined;
}
