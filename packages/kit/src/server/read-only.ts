import type { MiddlewareHandler } from 'hono';
import { onlyReads } from '../http/forms.ts';
import { HttpError } from '../http/http-error.ts';
import type { App } from '../http/request-context.ts';

/** For features' routes, webhooks included. The kit cannot see what a plain route writes, so it goes by the method. */
export const refuseIfReadOnly: MiddlewareHandler<App> = (c, next) => {
  if (onlyReads(c) || !c.var.ctx.requireSettings().READ_ONLY) return next();
  const message = 'This server is read-only for now, so nothing was changed. Try again later.';
  throw new HttpError(503, 'unavailable', message, { headers: { 'Retry-After': '60' } });
};
