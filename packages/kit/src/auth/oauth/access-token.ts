import { OAuthAuthorizationServer } from '@cloudflare/workers-oauth-provider';
import { SECOND } from '../../base/time.ts';
import type { RequestContext } from '../../http/request-context.ts';
import { appName } from '../app-name.ts';
import { lookUpUser } from '../blocking.ts';
import { narrow, type Principal } from '../principal.ts';
import { knownScopes, resourceOf } from '../resource.ts';
import { principalOf } from '../subject.ts';
import type { Props } from './server.ts';
import { oauthStorage } from './storage.ts';
import { grantOf } from './token-shape.ts';

/** What the library has stored with a token, if that is live and was issued at this origin. */
export function readAccessToken(ctx: RequestContext, token: string) {
  const resource = resourceOf(ctx);
  // This is on a call's path, so the library gets only the options that checking a token needs.
  const server = new OAuthAuthorizationServer({ issuer: ctx.origin, resources: [resource] });
  return server.validateToken<Props>(resource, token, { OAUTH_KV: oauthStorage(ctx.env.OAUTH_KV) });
}

/** The holder of a live access token that this Worker issued, at this origin. */
export async function findToken(ctx: RequestContext, token: string): Promise<Principal | undefined> {
  // An access key's own query finds a block, so only an account needs the user's record.
  const usesKeys = ctx.requireSettings().SIGN_IN === 'access-key';
  const lookup = usesKeys ? undefined : lookUpUser(ctx, token.slice(0, token.indexOf(':')));
  const issued = await readAccessToken(ctx, token);
  if (!issued) return undefined;
  const principal = await principalOf(ctx, issued.props, lookup);
  if (!principal) return undefined;
  return {
    user: principal.user,
    org: principal.org,
    scopes: knownScopes(ctx, narrow(issued.scope, principal.scopes)),
    expiresAt: Math.min(issued.expiresAt * SECOND, principal.expiresAt ?? Infinity),
    claimed: principal.claimed,
    membership: principal.membership,
    ceiling: principal.ceiling,
    keyHash: principal.keyHash,
    clientId: issued.clientId,
    appGrant: grantOf(token),
    app: issued.props.app ?? appName(issued.clientId),
  };
}
