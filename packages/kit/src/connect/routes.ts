import { Hono } from 'hono';
import { connectPath } from '../connections/links.ts';
import { lazy } from '../http/lazy.ts';
import { errorPage } from '../http/problem-page.ts';
import type { App } from '../http/request-context.ts';

const handlers = () => import('./handlers.ts');

export const connectRoutes = new Hono<App>()
  .basePath(connectPath(':name'))
  .get('/', lazy(handlers, 'showConnect'))
  .post('/', lazy(handlers, 'connect'))
  .get('/callback', lazy(handlers, 'returnFromProvider'))
  .get('/done', lazy(handlers, 'showConnected'))
  .post('/remove', lazy(handlers, 'disconnect'))
  .onError(errorPage);
