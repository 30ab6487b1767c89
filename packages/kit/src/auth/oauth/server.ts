import { OAuthAuthorizationServer, OAuthError, type OAuthHelpers } from '@cloudflare/workers-oauth-provider';
import { DAY, SECOND } from '../../base/time.ts';
import { countRequest } from '../../http/rate-limits.ts';
import type { RequestContext } from '../../http/request-context.ts';
import { appName } from '../app-name.ts';
import { resourceOf } from '../resource.ts';
import { principalOf, type Subject } from '../subject.ts';
import { CLIENT_LIFETIME, withHeldWrites } from './held-writes.ts';
import { oauthStorage } from './storage.ts';

/** What the library keeps with a grant, encrypted, and copies into each token. Older grants name no app. */
export type Props = Subject & { app?: string };

/** This Worker as an authorization server. It is made for each request, because its issuer is the request's origin. */
export function authorizationServer(ctx: RequestContext) {
  const env = { OAUTH_KV: withHeldWrites(oauthStorage(ctx.env.OAUTH_KV), ctx.requireSettings().SIGNING_KEYS) };
  const server: OAuthAuthorizationServer<typeof env> = new OAuthAuthorizationServer({
    issuer: ctx.origin,
    resources: [resourceOf(ctx)],
    scopesSupported: Object.keys(ctx.catalog.scopes),
    clientRegistrationEndpoint: '/oauth/register',
    clientRegistrationTTL: CLIENT_LIFETIME,
    clientIdMetadataDocumentEnabled: ctx.requireSettings().CLIENT_METADATA_DOCUMENTS,
    // Narrowed by `hasAllowedScheme`.
    allowPrivateUseRedirectUris: true,
    // Each refresh replaces the refresh token, which signs out a second process that shares it, so they are kept rare.
    // A long lifetime delays no revocation, because a token's key or account is checked whenever the token is.
    accessTokenTTL: DAY / SECOND,
    async tokenExchangeCallback({ props, grantId, clientId }) {
      const principal = await principalOf(ctx, props);
      if (!principal) throw new OAuthError('invalid_grant', { description: 'This access has ended. Sign in again.' });
      ctx.line.user = principal.user;
      // Each refresh writes to KV. Counted by grant, since one host refreshes for all its users from a few addresses.
      await countRequest(ctx.env.LIMIT_SIGN_IN, grantId, 'refreshes');
      if (!props.app)
        return { accessTokenProps: { ...props, app: await clientName(server.getOAuthApi(env), clientId) } };
    },
    onError({ internal }) {
      ctx.line.outcome = internal.reason;
    },
  });
  return { server, env, api: server.getOAuthApi(env) };
}

/** A name is only for show, so the id is used if the client cannot be looked up. */
export async function clientName(api: OAuthHelpers, clientId: string): Promise<string> {
  const client = await api.lookupClient(clientId).catch(() => null);
  return appName(client?.clientName ?? '') || appName(clientId);
}

/** Clients name this server with a slash or a query at the end, by its origin alone, or with an empty value. */
export function normalizeResource(ctx: RequestContext, parameters: URLSearchParams): void {
  const spellings = ['', ctx.origin, resourceOf(ctx)];
  const named = parameters.getAll('resource').map((resource) => resource.replace(/\/?(\?.*)?$/, ''));
  if (named.every((resource) => spellings.includes(resource))) parameters.set('resource', resourceOf(ctx));
}
