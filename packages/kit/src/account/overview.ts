import type { Context, Handler } from 'hono';
import type { Principal } from '../auth/principal.ts';
import { scopeList } from '../auth/scopes.ts';
import { requireSession, SIGN_OUT_PATH } from '../auth/session.ts';
import { nameOf } from '../auth/subject.ts';
import { mask } from '../base/log.ts';
import { html, page } from '../http/page.ts';
import type { App } from '../http/request-context.ts';
import { viewerName } from '../http/viewer.ts';
import { recentActions } from './actions.ts';
import { submittedApprovals, waitingApprovals } from './approval-lists.ts';
import { connectedApps } from './apps.ts';
import { heldHandles } from './held-handles.ts';
import { addedSections, LOCAL_TIMES, type Section } from './section.ts';
import { yourData } from './your-data.ts';

/** In the order of the page. */
const sections = (): Section[] => [
  waitingApprovals,
  submittedApprovals,
  heldHandles,
  connectedApps,
  ...addedSections,
  recentActions,
  yourData,
];

const STYLE = `
header, .entries > li { display: flex; flex-wrap: wrap; align-items: start; justify-content: space-between; gap: 0.5rem 1rem; }
header > div, .entries > li > div { flex: 1 1 16rem; min-width: 0; }
header form, .entries form { margin: 0; }
:is(header, .entries) form button:first-of-type {
  margin: 0; color: inherit; background: var(--card); border-color: color-mix(in srgb, var(--muted) 70%, var(--card));
}
:is(header, .entries) form button:first-of-type:hover { background: var(--inset); }
header { margin-bottom: 1rem; }
header p { margin: 0; }
summary { color: var(--muted); }
h2 { margin: 2.25rem 0 0.75rem; }
.entries { padding: 0; list-style: none; background: var(--card); border: 1px solid var(--line); border-radius: 0.7rem; }
.entries > li { margin: 0; padding: 0.9rem 1rem; }
.entries > li + li { border-top: 1px solid var(--line); }
.entries :is(p, ul) { margin: 0.15rem 0; }
.entries ul { list-style: disc; }
`;

/** GET /account */
export const showAccount: Handler<App> = async (c) => {
  const { catalog } = c.var.ctx;
  const session = await requireSession(c);
  const { principal } = session;
  const name = nameOf(session);
  const body = html`
<header>
  <div>
    <h1>Your account</h1>
    <p>You are signed in to <a href="/">${catalog.title}</a> as ${viewerName(c)}.
    ${name !== principal.user && html`<br><small>Tools know you as <code>${principal.user}</code>.</small>`}</p>
  </div>
  <form method="post" action="${SIGN_OUT_PATH}"><button>Sign out</button></form>
</header>
<details><summary>What this sign-in allows</summary>${scopeList(catalog, principal.scopes)}</details>
${await Promise.all(sections().map((section) => render(c, principal, section)))}`;
  return page(c, { title: `Your account at ${catalog.title}`, body, style: STYLE, script: LOCAL_TIMES });
};

/** A store that is down takes only its own section with it. */
async function render(c: Context<App>, principal: Principal, section: Section) {
  const content = await section.render(c, principal).catch((failure) => {
    mask(failure, c.var.ctx.line);
    return html`<p role="alert">This part could not be loaded. Reload the page to try again.</p>`;
  });
  return content && html`<section id="${section.id}"><h2>${section.title}</h2>${content}</section>`;
}
