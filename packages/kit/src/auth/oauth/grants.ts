import type { AuthRequest, GrantSummary } from '@cloudflare/workers-oauth-provider';
import { SECOND } from '../../base/time.ts';
import type { RequestContext } from '../../http/request-context.ts';
import { userId } from '../../storage/users.ts';
import { invalidateByPrefix } from '../credential-cache.ts';
import { narrow } from '../principal.ts';
import { knownScopes } from '../resource.ts';
import type { Session } from '../session.ts';
import { storedId } from './client-id.ts';
import { destinationOf } from './redirects.ts';
import { authorizationServer, clientName, type Props } from './server.ts';

/** An app has a grant for each time that the person let it in: on another device, or for more scopes. */
export interface ConnectedApp {
  clientId: string;
  name: string;
  destination?: string;
  scopes: string[];
  since: number;
  until?: number;
}

/** Gives the client's address, with the code. */
export async function grant(ctx: RequestContext, request: AuthRequest, { principal, subject }: Session) {
  const { api } = authorizationServer(ctx);
  const app = await clientName(api, request.clientId);
  ctx.line.user = principal.user;
  const { redirectTo } = await api.completeAuthorization({
    request: { ...request, clientId: storedId(request.clientId) },
    userId: userId(principal.user),
    scope: knownScopes(ctx, narrow(request.scope, principal.scopes)),
    props: { ...subject, app } satisfies Props,
    metadata: { app, org: principal.org },
    // Signing in on a second device must not sign the first one out.
    revokeExistingGrants: false,
  });
  return redirectTo;
}

/** Newest first. */
export async function listApps(ctx: RequestContext, user: string): Promise<ConnectedApp[]> {
  const { api } = authorizationServer(ctx);
  const { items } = await api.listUserGrants(userId(user));
  const newestFirst = items.toSorted((a, b) => b.createdAt - a.createdAt);
  const apps = [...Map.groupBy(newestFirst, ({ clientId }) => clientId)].map(async ([clientId, grants]) => {
    const { metadata, redirectUri } = grants[0] as GrantSummary;
    return {
      clientId,
      name: metadata?.app ?? (await clientName(api, clientId)),
      destination: redirectUri && destinationOf(redirectUri).name,
      scopes: grants.flatMap(({ scope }) => scope),
      since: Math.min(...grants.map(({ createdAt }) => createdAt)) * SECOND,
      // A grant has no end until its code is redeemed.
      until: Math.max(...grants.map(({ expiresAt = 0 }) => expiresAt)) * SECOND || undefined,
    };
  });
  return Promise.all(apps);
}

/** Ends every grant that the user gave this client, with its tokens. */
export async function disconnectApp(ctx: RequestContext, user: string, clientId: string): Promise<void> {
  const { api } = authorizationServer(ctx);
  const holder = userId(user);
  const { items } = await api.listUserGrants(holder);
  await Promise.all(items.filter((each) => each.clientId === clientId).map(({ id }) => api.revokeGrant(id, holder)));
  invalidateByPrefix(`${holder}:`);
}
