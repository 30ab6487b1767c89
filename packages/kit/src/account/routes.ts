import { Hono } from 'hono';
import { lazy } from '../http/lazy.ts';
import { errorPage } from '../http/problem-page.ts';
import type { App } from '../http/request-context.ts';
import { addedSections, type Section } from './section.ts';

const overview = () => import('./overview.ts');
const approvals = () => import('./approvals.ts');
const yourData = () => import('./your-data.ts');
const apps = () => import('./apps.ts');

/** A person's own pages. Each handler starts by asking who is signed in. */
export const accountRoutes = new Hono<App>()
  .get('/account', lazy(overview, 'showAccount'))
  .get('/account/approvals/:id', lazy(approvals, 'showApproval'))
  .post('/account/approvals/:id', lazy(approvals, 'decide'))
  .post('/account/apps/disconnect', lazy(apps, 'disconnect'))
  .get('/account/apps/disconnected', lazy(apps, 'showDisconnected'))
  .post(
    '/account/release',
    lazy(() => import('./held-handles.ts'), 'release'),
  )
  .get('/account/export', lazy(yourData, 'downloadData'))
  .on(['GET', 'POST'], '/account/erase', lazy(yourData, 'eraseData'))
  .onError(errorPage);

/** Adds a section and its routes, once, for a part of the kit that not every project uses. Call it while modules load. */
export function addToAccount(section: Section, routes: Hono<App>): void {
  if (addedSections.has(section)) return;
  addedSections.add(section);
  accountRoutes.route('/', routes);
}

const sectionOf = (path: string) => /^\/account(?=[/*]|$)\/?([^/]*)/.exec(path)?.[1];

/** The account's pages come first, so a feature's route on one of their paths would never run. */
export function requireClearOfAccount(routes: Hono<App>): void {
  const taken = accountRoutes.routes.map(({ path }) => sectionOf(path));
  for (const { path } of routes.routes) {
    const section = sectionOf(path);
    if (section !== undefined && (taken.includes(section) || /^[:*]/.test(section)))
      throw new Error(`A feature has the route ${path}, which is among the account's own pages. Give it another path.`);
  }
}
