import type { Context, Handler } from 'hono';
import { auth as basicCredentials } from 'hono/utils/basic-auth';
import { isRecord, parseJson } from '../../base/json.ts';
import { addressOf, countRequest } from '../../http/rate-limits.ts';
import type { App, RequestContext } from '../../http/request-context.ts';
import { invalidateByPrefix } from '../credential-cache.ts';
import { findAppGrant } from './app-grant.ts';
import { type Client, clientIdFor, MAX_ID_LENGTH } from './client-id.ts';
import { hasAllowedScheme } from './redirects.ts';
import { scopesIn } from './request.ts';
import { authorizationServer, normalizeResource } from './server.ts';
import { grantOf } from './token-shape.ts';

// The library answers these requests. It is strict, so what real clients send is normalised first.

/** RFC 8414. */
export const serverMetadata: Handler<App> = (c) => passToLibrary(c);

/** Dynamic registration (RFC 7591), for clients that have no metadata document. Nothing is stored. */
export const register: Handler<App> = async (c) => {
  const text = await c.req.text();
  const sent = parseJson(text);
  if (!isRecord(sent)) return passToLibrary(c, text);
  const metadata = Object.fromEntries(Object.entries(sent).filter(([, value]) => value !== null && value !== ''));

  const refuse = (error_description: string) => c.json({ error: 'invalid_client_metadata', error_description }, 400);
  const { application_type, redirect_uris } = metadata;
  // A client may list addresses that it cannot use here, beside one that it can.
  if (Array.isArray(redirect_uris) && !redirect_uris.some((uri) => hasAllowedScheme(c.var.ctx, uri))) {
    return refuse('A redirect URI must use https, http on loopback, or a scheme in ALLOWED_REDIRECT_SCHEMES');
  }
  // Both types may redirect to the same places, so the type is only checked and confirmed.
  if (application_type !== undefined && application_type !== 'native' && application_type !== 'web') {
    return refuse('application_type must be native or web');
  }
  const library = authorizationServer(c.var.ctx);
  const response = await passToLibrary(c, JSON.stringify(metadata), library);
  if (!response.ok) return response;

  const answer = await response.json<{ client_id: string }>();
  const held = await library.env.OAUTH_KV.get(`client:${answer.client_id}`, { type: 'json' });
  const client_id = clientIdFor(c.var.ctx.requireSettings().SIGNING_KEYS, held as Client);
  if (client_id.length > MAX_ID_LENGTH) return refuse('redirect_uris may hold about 2,500 characters in all');
  return Response.json({ ...answer, client_id, application_type }, response);
};

/** Redeems codes, refreshes tokens and revokes them (RFC 7009). */
export const token: Handler<App> = async (c) => {
  const { ctx } = c.var;
  const form = new URLSearchParams(await c.req.text());
  const grant = grantOf(form.get('refresh_token') || form.get('code') || form.get('token') || '');
  await limitByGrant(ctx, grant);
  normalizeResource(ctx, form);
  const scopes = scopesIn(ctx, form);
  if (scopes.length > 0) form.set('scope', scopes.join(' '));
  else form.delete('scope');
  // Naming the client in the body as well is no second way of authenticating.
  const client = basicCredentials(c.req.raw)?.username;
  if (client) form.delete('client_id', client);
  const response = await passToLibrary(c, form.toString());

  // A revocation ends a grant's tokens, and so does a code that is used twice.
  if (grant) invalidateByPrefix(`${grant} `);
  return response;
};

/** A host refreshes for all its users from a few addresses, so each real grant has its own count, and the rest share one. */
async function limitByGrant(ctx: RequestContext, grant: string | undefined): Promise<void> {
  const exists = grant && (await findAppGrant(ctx.env.OAUTH_KV, grant));
  await countRequest(ctx.env.LIMIT_LOOKUP, `token ${addressOf(ctx)} ${exists ? grant : ''}`, 'requests for tokens');
}

function passToLibrary(
  c: Context<App>,
  body?: string,
  { server, env } = authorizationServer(c.var.ctx),
): Promise<Response> {
  const { ctx } = c.var;
  const headers = new Headers(c.req.raw.headers);
  // Our own middleware adds the CORS headers, also to errors.
  headers.delete('origin');
  const request = new Request(`${ctx.origin}${c.req.path}`, { method: c.req.method, headers, body });
  return server.fetch(request, env, c.executionCtx as ExecutionContext);
}
