import {
  AuthorizationError,
  type AuthRequest,
  authorizationErrorRedirect,
  CimdFetchError,
  type OAuthHelpers,
} from '@cloudflare/workers-oauth-provider';
import type { Context, Handler } from 'hono';
import { digest } from '../../base/crypto.ts';
import { HOUR } from '../../base/time.ts';
import { cookie } from '../../http/cookies.ts';
import { isOwnForm, readForm, refuseOtherOrigins, wasShownToViewer } from '../../http/forms.ts';
import { HttpError } from '../../http/http-error.ts';
import type { App } from '../../http/request-context.ts';
import { setViewer } from '../../http/viewer.ts';
import { invalidKey, signInByKey } from '../key-form.ts';
import { savePendingSignIn, takePendingSignIn } from '../pending-sign-in.ts';
import { narrow } from '../principal.ts';
import { findSession, openSession, type Session } from '../session.ts';
import { principalOf, whyNotLetIn } from '../subject.ts';
import { type SignInSecrets, upstreamOf } from '../upstream.ts';
import { grant } from './grants.ts';
import { closeForm, openForm, requestOfForm } from './open-form.ts';
import { answeredPage, type Consent, consentPage, refusalPage } from './pages.ts';
import { askedScopes, chosenScopes, readRequest } from './request.ts';
import { authorizationServer } from './server.ts';
import { UNFETCHED_HEADER } from './unfetched.ts';

// The consent flow, in which a person lets an app in. Their browser carries the request, and nothing is stored until they have signed in.

type PendingSignIn = SignInSecrets & { request: AuthRequest };

/** GET /authorize */
export const askConsent = consentHandler(async (c, api) => ask(c, api, { session: await sessionFor(c) }));

/** POST /authorize */
export const takeAnswer = consentHandler(async (c, api) => {
  await refuseOtherOrigins(c);
  const form = await readForm(c);
  const handle = String(form.get('handle') ?? '');
  const answered = cookie(c, 'answered').value;
  if (answered?.endsWith(digest(handle))) return answeredPage(c, answered.startsWith('approve'));
  return form.get('decision') === 'deny' ? deny(c, api, handle) : approve(c, api, handle, form);
});

async function deny(c: Context<App>, api: OAuthHelpers, handle: string): Promise<Response> {
  const { ctx } = c.var;
  const request = (await requestIfOpen(c, handle)) ?? (await readRequest(ctx, api));
  ctx.line.outcome = 'denied';
  closeForm(c, handle);
  cookie(c, 'answered').set(`deny.${digest(handle)}`, HOUR);
  return redirectTo(c, authorizationErrorRedirect(request, 'access_denied'));
}

/** Approving uses the page up, so whatever can fail comes first. */
async function approve(c: Context<App>, api: OAuthHelpers, handle: string, form: FormData): Promise<Response> {
  const { ctx } = c.var;
  const usesKeys = ctx.requireSettings().SIGN_IN === 'access-key';
  const signedIn = await sessionFor(c);
  const isPasted = usesKeys && Boolean(form.get('access_key'));
  const session = isPasted ? await signInByKey(ctx, form) : signedIn;
  const wanted = chosenScopes(ctx, askedScopes(ctx), form);
  const again = (problem: string) => ask(c, api, { handle, session: signedIn, ticked: wanted, problem });

  // A pasted key says by itself whose consent this is.
  if (!isPasted && !(await wasShownToViewer(c)) && (await isOwnForm(c))) {
    ctx.line.outcome = 'wrong_user';
    return ask(c, api, { handle, session, ticked: wanted, notCounted: session ? 'other person' : 'signed out' });
  }
  if (!session && usesKeys) return again(invalidKey(ctx));
  if (session && wanted.length > 0 && narrow(wanted, session.principal.scopes).length === 0) {
    ctx.line.outcome = 'insufficient_scope';
    return again(`That key does not allow what this app asks for (${wanted.join(', ')}). Use one that does, or deny.`);
  }
  if (session && isPasted && (await isOwnForm(c))) await openSession(c, session);
  const upstream = session ? undefined : await upstreamOf(ctx);

  const approved = await requestIfOpen(c, handle);
  if (!approved) return ask(c, api, { session, ticked: wanted, notCounted: 'expired' });
  const request = { ...approved, scope: chosenScopes(ctx, approved.scope, form) };
  if (upstream) {
    const pending: PendingSignIn = { ...upstream.newSecrets(), request };
    closeForm(c, handle);
    return redirectTo(c, await upstream.signInUrl(savePendingSignIn(c, 'app', pending), pending));
  }
  const address = await grant(ctx, request, session as Session);
  closeForm(c, handle);
  cookie(c, 'answered').set(`approve.${digest(handle)}`, HOUR);
  return redirectTo(c, address);
}

/** GET /authorize/callback */
export const returnFromUpstream = consentHandler(async (c) => {
  const { ctx } = c.var;
  const upstream = await upstreamOf(ctx);
  if (!upstream) return c.notFound();
  const pending = takePendingSignIn<PendingSignIn>(c, 'app', c.req.query('state') ?? '');
  if (!pending)
    throw new HttpError(400, 'expired', 'This sign-in has expired, has been used, or was started in another browser.');
  const { request } = pending;
  const denial = authorizationErrorRedirect(request, 'access_denied');
  const subject = await upstream.subjectFrom(ctx.url, pending);
  if (!subject) {
    ctx.line.outcome = 'denied';
    return redirectTo(c, denial);
  }

  const principal = await principalOf(ctx, subject);
  if (!principal) return refusalPage(c, 403, whyNotLetIn(ctx, subject), denial);
  await openSession(c, { principal, subject });
  return redirectTo(c, await grant(ctx, request, { principal, subject }));
});

/** With no handle, the form is a fresh one. */
async function ask(c: Context<App>, api: OAuthHelpers, consent: Partial<Consent>): Promise<Response> {
  const request = await readRequest(c.var.ctx, api);
  const client = await api.describeConsent(request);
  return consentPage(c, { ...consent, client, handle: consent.handle || openForm(c, request) });
}

/** A key opens the pages under any SIGN_IN, but lets an app in only where keys are the way to sign in. */
async function sessionFor(c: Context<App>): Promise<Session | undefined> {
  const session = await findSession(c);
  const usesKeys = c.var.ctx.requireSettings().SIGN_IN === 'access-key';
  const isByKey = session && 'keyHash' in session.subject;
  if (isByKey === usesKeys) return session;
  setViewer(c, undefined);
  return undefined;
}

/** Undefined if the form has expired. Its cookie expires too, so `isOwnForm` tells an old page from another browser's. */
async function requestIfOpen(c: Context<App>, handle: string): Promise<AuthRequest | undefined> {
  const request = requestOfForm(c, handle);
  if (request) return request;
  if (!(await isOwnForm(c))) throw new HttpError(400, 'invalid_request', 'This was not started in this browser.');
  c.var.ctx.line.outcome = 'expired';
  return undefined;
}

/** An error goes back to the client only once the library has checked the client's address. */
function consentHandler(work: (c: Context<App>, api: OAuthHelpers) => Promise<Response>): Handler<App> {
  return (c) =>
    work(c, authorizationServer(c.var.ctx).api).catch((failure) => {
      if (failure instanceof CimdFetchError) {
        const problem = 'The description that this app publishes cannot be fetched, or is not valid.';
        const remedy = 'If this goes on, the operator can set CLIENT_METADATA_DOCUMENTS to false.';
        throw new HttpError(400, 'unknown_client', `${problem} ${remedy}`, { headers: { [UNFETCHED_HEADER]: 'true' } });
      }
      if (!(failure instanceof AuthorizationError)) throw failure;
      c.var.ctx.line.outcome = failure.code;
      if (failure.redirectTo) return redirectTo(c, failure.redirectTo);
      return refusalPage(c, 400, 'This link is cut short, or comes from an app that this server does not know.');
    });
}

/** 303, so that no browser sends the form, and the key in it, on to the next address. */
function redirectTo(c: Context, address: string): Response {
  c.header('Cache-Control', 'no-store');
  return c.redirect(address, 303);
}
