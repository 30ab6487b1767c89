import type { Context, Handler } from 'hono';
import type { Principal } from '../auth/principal.ts';
import { hasAllScopes } from '../auth/principal.ts';
import { closeSession, findSession, requireUser, signInFirst } from '../auth/session.ts';
import { logFault } from '../base/log.ts';
import { download } from '../http/download.ts';
import { readForm, requireOwnForm } from '../http/forms.ts';
import { HttpError } from '../http/http-error.ts';
import { html, page } from '../http/page.ts';
import { wantsPage } from '../http/problem-page.ts';
import type { App } from '../http/request-context.ts';
import { erasedPage, erasePage } from './erase-pages.ts';
import { erasureSince } from './erase-ticket.ts';
import { beginErasure, finishErasure } from './erasure.ts';
import { exportOf } from './export.ts';
import type { Section } from './section.ts';

const NEEDS_ALL = 'To export or erase your data, sign in with a key or account that has every permission.';

/** Both cover the data of every feature, so no narrower credential may do either. */
async function requireAllScopes(c: Context<App>): Promise<Principal> {
  const principal = await requireUser(c);
  if (!hasAllScopes(c.var.ctx.catalog, principal)) throw new HttpError(403, 'insufficient_scope', NEEDS_ALL);
  return principal;
}

export const yourData: Section = {
  id: 'data',
  title: 'Your data',
  render: async (c, principal) =>
    hasAllScopes(c.var.ctx.catalog, principal)
      ? html`<p><a href="/account/export">Download your data</a> as one JSON file, or <a href="/account/erase">erase it</a>.</p>`
      : html`<p><small>${NEEDS_ALL}</small></p>`,
};

/** GET /account/export */
export const downloadData: Handler<App> = async (c) => {
  // A download leaves the last page on screen, which would be the sign-in form.
  if (wantsPage(c) && !(await findSession(c))) throw signInFirst(c, { why: 'export', next: '/account/export?page' });
  const { user } = await requireAllScopes(c);
  if (c.req.query('page') !== undefined) return downloadPage(c);
  return download(c, await exportOf(c.var.ctx, user), { name: 'your-data.json', type: 'application/json' });
};

function downloadPage(c: Context<App>) {
  const body = html`
<h1>Download your data</h1>
<p>Your browser should now save the file <code>your-data.json</code>. If it does not, <a href="/account/export">download it here</a>.</p>`;
  c.header('Refresh', '0; url=/account/export');
  return page(c, { title: 'Download your data', body, narrow: true });
}

/** GET and POST /account/erase */
export const eraseData: Handler<App> = async (c) => {
  const { ctx } = c.var;
  await requireOwnForm(c);
  // The first press ends the session, so a second one arrives without any.
  const earlier = c.req.method === 'POST' && (await erasureSince(c));
  if (earlier && !(await findSession(c))) return erasedPage(c, earlier.isDone);

  const { user } = await requireAllScopes(c);
  if (c.req.method !== 'POST') return erasePage(c, user);
  const typed = String((await readForm(c)).get('confirm'));
  if (typed.trim().toLowerCase() !== 'erase')
    return erasePage(c, user, 'Nothing was erased. Type the word erase to go on.');

  await beginErasure(ctx, user);
  const erasing = finishErasure(ctx, user).catch(logFault);
  ctx.defer(erasing);
  const isDone = await erasing;
  await closeSession(c).catch(logFault);
  ctx.line.user = undefined;
  return erasedPage(c, isDone === true);
};
