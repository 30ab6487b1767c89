import type { Context, Handler } from 'hono';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { readForm, requireOwnForm, requireSameViewer } from '../http/forms.ts';
import { html, page } from '../http/page.ts';
import { explain, problemPage } from '../http/problem-page.ts';
import { countByAddress } from '../http/rate-limits.ts';
import type { App } from '../http/request-context.ts';
import { invalidKey, keyField, signInByKey } from './key-form.ts';
import { isStateOf, savePendingSignIn, takePendingSignIn } from './pending-sign-in.ts';
import { closeSession, findSession, openSession, SIGN_IN_PATH, type SignInReason } from './session.ts';
import { principalOf, type Subject, whyNotLetIn } from './subject.ts';
import { type SignInSecrets, upstreamOf } from './upstream.ts';

// Signing in to this server's own pages.

type PendingSignIn = SignInSecrets & { next: string };

const REASONS: Record<SignInReason, string> = {
  unsent:
    'You were no longer signed in, so what you pressed did not count, and nothing was changed. Sign in, and then do it again.',
  export: 'You are not signed in, so nothing was downloaded. Sign in to download your data.',
};

function reasonOf(c: Context<App>) {
  const reason = Object.entries(REASONS).find(([name]) => name === c.req.query('why'))?.[1];
  return reason && html`<p role="note">${reason}</p>`;
}

/** GET /authorize/sign-in. Keys work beside every other way, so their holders can ask for the form with `with=key`. */
export const showSignIn: Handler<App> = async (c) => {
  const { ctx } = c.var;
  const settings = ctx.requireSettings();
  const hasProvider = c.req.query('with') !== 'key' && settings.SIGN_IN !== 'access-key' && settings.SIGN_IN_CLIENT_ID;
  // A provider may send the person straight back, and they would never learn that their form was not taken.
  if (hasProvider && c.req.query('why') === 'unsent') return unsentPage(c);
  const upstream = hasProvider && (await upstreamOf(ctx));
  if (!upstream) return keyPage(c);
  const pending: PendingSignIn = { ...upstream.newSecrets(), next: nextOf(c) };
  return c.redirect(await upstream.signInUrl(savePendingSignIn(c, 'page', pending), pending), 303);
};

/** POST /authorize/sign-in */
export const takeKey: Handler<App> = async (c) => {
  await requireOwnForm(c);
  await countByAddress(c.var.ctx, 'LIMIT_LOOKUP', 'attempts to sign in');
  const session = await signInByKey(c.var.ctx, await readForm(c));
  if (!session) return keyPage(c, invalidKey(c.var.ctx));
  await openSession(c, session);
  return c.redirect(nextOf(c), 303);
};

/** GET /authorize/callback. Operators register one address with their provider, so the consent page shares it. */
export const returnToPage: Handler<App> = async (c, next) => {
  const { ctx } = c.var;
  const state = c.req.query('state') ?? '';
  if (!isStateOf('page', state)) return next();

  const pending = takePendingSignIn<PendingSignIn>(c, 'page', state);
  const refuse = (status: ContentfulStatusCode, problem: string) => {
    const again = `${SIGN_IN_PATH}?${new URLSearchParams({ next: pending?.next ?? '/account' })}`;
    const next = html`<a href="${again}">Sign in again</a>, or <a href="${again}&amp;with=key">use an access key</a>.`;
    return problemPage(c, { status, title: 'That sign-in did not finish', problem, next });
  };
  if (!pending) return refuse(400, 'It has expired, has been used, or was started in another browser.');
  let subject: Subject | undefined;
  try {
    subject = await (await upstreamOf(ctx))?.subjectFrom(ctx.url, pending);
  } catch (failure) {
    const { status, problem } = explain(failure, c);
    return refuse(status, problem);
  }
  if (!subject) return refuse(403, 'It was declined at the identity provider.');
  const principal = await principalOf(ctx, subject);
  if (!principal) return refuse(403, whyNotLetIn(ctx, subject));
  await openSession(c, { principal, subject });
  return c.redirect(pending.next, 303);
};

/** POST /authorize/sign-out. With `next`, the person goes on to a page that will ask who they are. */
export const signOut: Handler<App> = async (c) => {
  await requireOwnForm(c);
  if (await findSession(c)) await requireSameViewer(c);
  await closeSession(c);
  return c.redirect(c.req.query('next') ? nextOf(c) : '/authorize/signed-out', 303);
};

/** GET /authorize/signed-out */
export const showSignedOut: Handler<App> = (c) => {
  const body = html`
<h1>You are signed out</h1>
<p>Apps that you connected stay connected.</p>
<p><a href="/">Go to the home page of ${c.var.ctx.catalog.title}</a></p>`;
  return page(c, { title: 'Signed out', body, narrow: true });
};

/** Always a path of this server, and short enough for a cookie. */
function nextOf(c: Context<App>): string {
  const { origin } = c.var.ctx.url;
  const url = URL.parse(c.req.query('next') || '/account', origin);
  const path = url?.origin === origin ? url.pathname + url.search : '';
  return /^\/(?!\/)/.test(path) && encodeURIComponent(path).length < 3000 ? path : '/account';
}

function unsentPage(c: Context<App>) {
  const body = html`
<h1>Sign in again</h1>
${reasonOf(c)}
<p><a href="${SIGN_IN_PATH}?${new URLSearchParams({ next: nextOf(c) })}">Sign in</a></p>`;
  return page(c, { title: 'Sign in again', body, narrow: true });
}

function keyPage(c: Context<App>, problem?: string) {
  const { catalog } = c.var.ctx;
  const settings = c.var.ctx.requireSettings();
  const title = `Sign in to ${catalog.title}`;
  const lacksClient = settings.SIGN_IN === 'external' && !settings.SIGN_IN_CLIENT_ID;
  const body = html`
<h1>${title}</h1>
${reasonOf(c)}
${lacksClient && html`<p role="note">You cannot sign in to these pages with your usual account yet. Whoever runs this server must register it with the identity provider, and set <code>SIGN_IN_CLIENT_ID</code>. Until then, only an access key works here.</p>`}
<form method="post">
  ${keyField({ problem, required: true })}
  <p><button>Sign in</button></p>
</form>`;
  return page(c, { title, body, narrow: true, status: problem ? 403 : 200 });
}
