import { Hono, type MiddlewareHandler } from 'hono';
import { accountRoutes, requireClearOfAccount } from '../account/routes.ts';
import { oauthRoutes, signInRoutes } from '../auth/routes.ts';
import type { Catalog } from '../define/catalog.ts';
import { readUrlsOf } from '../define/feature.ts';
import { limitBody, smallBody } from '../http/body-limit.ts';
import { errorResponse, HttpError } from '../http/http-error.ts';
import { originPolicy, requireHttps } from '../http/origins.ts';
import { errorPage, wantsPage } from '../http/problem-page.ts';
import { limitAddress } from '../http/rate-limits.ts';
import { type App, startRequest } from '../http/request-context.ts';
import { operatorRoutes } from '../operator/routes.ts';
import { loggingTo, withReadUrls } from '../outside/gate.ts';
import type { Build } from '../storage/build.ts';
import { migrateOnce } from '../storage/self-migration.ts';
import { mcpEndpoint } from './endpoint.ts';
import { health } from './health.ts';
import { landing } from './landing.ts';
import { refuseIfReadOnly } from './read-only.ts';

const boundedBody = limitBody(4 * 1024 * 1024);

/** Every route of the Worker, in the order in which a request meets them. */
export function createApp(catalog: Catalog, build: Build): Hono<App> {
  const app = new Hono<App>({ strict: false });
  app.onError((failure, c) => (wantsPage(c) ? errorPage(failure, c) : errorResponse(failure, c.var.ctx)));
  app.use(startRequest(catalog), requireHttps, migrateFirst(build));
  app.all('/mcp', originPolicy, boundedBody, mcpEndpoint);
  // Ahead of the limit on strangers, who would otherwise starve the refreshes of a host whose address they share.
  app.route('/', oauthRoutes);
  app.route('/', operatorRoutes);

  app.use(limitAddress('LIMIT_ANONYMOUS', 'requests'));
  limitBodies(app, catalog);
  app.get('/health', health(build));
  const challenge = catalog.identity.openaiChallenge?.trim();
  if (challenge) app.get('/.well-known/openai-apps-challenge', (c) => c.text(challenge));
  app.use((c, next) => {
    c.var.ctx.requireSettings();
    return next();
  });
  app.get('/', landing);
  app.route('/', signInRoutes);
  app.route('/', accountRoutes);
  for (const feature of catalog.features) {
    if (!feature.routes) continue;
    requireClearOfAccount(feature.routes);
    for (const { path } of feature.routes.routes) app.use(path, refuseIfReadOnly);
    // For the webhooks among them. The other routes are not gated.
    app.use((c, next) => loggingTo(c.var.ctx.line, () => withReadUrls(readUrlsOf(feature, c.env), next)));
    app.route('/', feature.routes);
  }
  app.notFound((c) =>
    wantsPage(c)
      ? errorPage(
          new HttpError(404, 'rejected', 'There is nothing at this address. Check that it was copied whole.'),
          c,
        )
      : c.text('Not found. The MCP endpoint is /mcp.', 404),
  );
  return app;
}

const migrateFirst =
  (build: Build): MiddlewareHandler<App> =>
  async (c, next) => {
    // With this header, a request at the usual address reaches a version that has no traffic yet.
    await migrateOnce(c.env, build, c.req.url, c.req.raw.headers.has('cloudflare-workers-version-overrides'));
    await next();
  };

/** A feature's own limit takes the place of the usual one, on the paths that it names. The account's forms are small. */
function limitBodies(app: Hono<App>, { features }: Catalog): void {
  const limited = new WeakSet<object>();
  const limits = features.flatMap(({ bodyLimits = {} }) => Object.entries(bodyLimits));
  for (const [path, limit] of [
    ...accountRoutes.routes.map(({ path }) => [path, smallBody] as const),
    ...limits.map(([path, bytes]) => [path, limitBody(bytes)] as const),
    ['*', boundedBody] as const,
  ])
    app.use(path, (c, next) => {
      if (limited.has(c)) return next();
      limited.add(c);
      return limit(c, next);
    });
}
