import { AuthorizationError, type AuthRequest, type OAuthHelpers } from '@cloudflare/workers-oauth-provider';
import { HttpError } from '../../http/http-error.ts';
import type { RequestContext } from '../../http/request-context.ts';
import { covers } from '../principal.ts';
import { knownScopes } from '../resource.ts';
import { withIncluded } from '../scopes.ts';
import { hasAllowedScheme } from './redirects.ts';
import { normalizeResource } from './server.ts';

// What an app asks for in the consent page's address, and which of those scopes the person grants.

export async function readRequest(ctx: RequestContext, api: OAuthHelpers): Promise<AuthRequest> {
  const url = new URL(`/authorize${ctx.url.search}`, ctx.origin);
  normalizeResource(ctx, url.searchParams);
  const redirectUri = url.searchParams.get('redirect_uri') ?? '';
  if (URL.canParse(redirectUri) && !hasAllowedScheme(ctx, redirectUri)) {
    const problem = 'This app wants its answer by a kind of link that is not allowed here.';
    throw new HttpError(400, 'invalid_request', `${problem} The operator can add it to ALLOWED_REDIRECT_SCHEMES.`);
  }
  const request = await api.parseAuthRequest(new Request(url));
  // The library does not require PKCE of a client that has a secret.
  if (!request.codeChallenge) {
    throw new AuthorizationError('invalid_request', { ...request, description: 'PKCE with S256 is required' });
  }
  return { ...request, scope: askedScopes(ctx) };
}

/** Clients add scopes such as `openid` or `mcp:tools` by habit, so naming only unknown ones is naming none. */
export function askedScopes(ctx: RequestContext): string[] {
  const asked = scopesIn(ctx, ctx.url.searchParams);
  return asked.length > 0 ? asked : Object.keys(ctx.catalog.scopes);
}

export const scopesIn = (ctx: RequestContext, parameters: URLSearchParams): string[] =>
  knownScopes(ctx, (parameters.get('scope') ?? '').split(/[\s,]+/));

/** A form with no scope field at all takes what was asked. The page always sends an empty one, beside those ticked. */
export function chosenScopes({ catalog }: RequestContext, asked: string[], form: FormData): string[] {
  if (!form.has('scope')) return asked;
  const ticked = withIncluded(catalog, asked).filter((scope) => form.getAll('scope').includes(scope));
  const isIncluded = (scope: string) => covers(ticked.toSpliced(ticked.indexOf(scope), 1), scope);
  return ticked.filter((scope) => asked.includes(scope) || !isIncluded(scope));
}
