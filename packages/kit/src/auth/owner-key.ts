import { sha256 } from '../base/crypto.ts';
import type { RequestContext } from '../http/request-context.ts';
import type { Principal } from './principal.ts';

/** The user whose access key is the secret OWNER_KEY. */
export const OWNER = 'owner';

const LEAST_LENGTH = 32;

/** A short key could be guessed, so it counts as none. Only the owner depends on it, so the server keeps serving. */
function ownersKey(ctx: RequestContext): string | undefined {
  const { OWNER_KEY = '' } = ctx.requireSettings();
  return OWNER_KEY.length >= LEAST_LENGTH ? OWNER_KEY : undefined;
}

export function ownerKeyProblem(ctx: RequestContext): string | undefined {
  if (ctx.requireSettings().OWNER_KEY === ownersKey(ctx)) return undefined;
  return `OWNER_KEY must have at least ${LEAST_LENGTH} characters, so it signs nobody in. Make one with: openssl rand -hex 32`;
}

/** Sessions and tokens keep only the hash, so they end when the secret changes. Comparing hashes leaks no timing of the key. */
export function isOwnersHash(ctx: RequestContext, hash: string): boolean {
  const key = ownersKey(ctx);
  return key !== undefined && hash === sha256(key);
}

export const isOwnersKey = (ctx: RequestContext, key: string): boolean =>
  ownersKey(ctx) !== undefined && isOwnersHash(ctx, sha256(key));

/** It has no `keyHash`, since D1 has no row of this key for a change to check. */
export const owner = ({ catalog }: RequestContext): Principal => ({ user: OWNER, scopes: Object.keys(catalog.scopes) });
