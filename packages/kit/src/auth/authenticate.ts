import { sha256 } from '../base/crypto.ts';
import type { RequestContext } from '../http/request-context.ts';
import { findAccessKey, isAccessKey } from './access-keys.ts';
import { unlessBlocked } from './blocking.ts';
import { badCredential } from './challenge.ts';
import { cachedPrincipal } from './credential-cache.ts';
import { grantOf } from './oauth/token-shape.ts';
import { isOwnersKey } from './owner-key.ts';
import type { Principal } from './principal.ts';

const JWT = /^[\w-]+\.[\w-]+\.[\w-]+$/;

/** Undefined for a caller with no credential. A bad one is never treated as none. */
export async function authenticate(ctx: RequestContext): Promise<Principal | undefined> {
  const header = ctx.request.headers.get('authorization');
  if (header === null) return undefined;
  // An OWNER_KEY may be a phrase, with spaces.
  const token = /^Bearer +(\S.*)$/i.exec(header)?.[1];
  const principal = token && (await identify(ctx, token));
  if (!principal || (principal.expiresAt ?? Infinity) <= Date.now()) throw badCredential(ctx);
  return principal;
}

/** The credential's format decides how it is checked. A library is loaded only when a credential needs it. */
function identify(ctx: RequestContext, token: string): Promise<Principal | undefined> | undefined {
  if (isOwnersKey(ctx, token)) return cachedPrincipal(ctx, 'OWNER_KEY', () => findAccessKey(ctx, sha256(token)));
  if (isAccessKey(token)) return cachedPrincipal(ctx, token, () => findAccessKey(ctx, sha256(token)));

  // A token is valid at only one of the Worker's origins, so its cache key includes the origin.
  const cacheKey = `${ctx.origin} ${sha256(token)}`;
  const settings = ctx.requireSettings();
  if (settings.SIGN_IN === 'external') {
    if (!JWT.test(token)) return undefined;
    return cachedPrincipal(ctx, cacheKey, async () => {
      const { principal, problem } = await (await import('./external.ts')).verifyJwt(ctx, settings, token);
      if (problem) ctx.line.error = problem;
      return principal && unlessBlocked(ctx, principal);
    });
  }
  const grant = grantOf(token);
  if (!grant) return undefined;
  return cachedPrincipal(ctx, `${grant} ${cacheKey}`, async () =>
    (await import('./oauth/access-token.ts')).findToken(ctx, token),
  );
}
