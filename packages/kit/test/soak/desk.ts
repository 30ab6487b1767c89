import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

const TOKEN_SECONDS = 10;

/**
 * A stand-in for an API and its OAuth provider. Its access tokens expire, each refresh token works once, and a second
 * use ends the grant. `restarts()` counts the Worker's restarts so far.
 */
export async function startDesk(restarts) {
  const issued = new Map();
  const desk = {
    /** By idempotency key. */
    refunds: new Map(),
    /** Each user's newest grant. */
    grants: new Map(),
    counts: { refreshes: 0, needless: 0, reused: 0, interrupted: 0 },
  };
  const ageOf = ({ at }) => (Date.now() - at) / 1000;

  function issue(grant) {
    const token = randomUUID();
    issued.set(token, { grant, at: Date.now() });
    return token;
  }

  function exchange(form) {
    const old = issued.get(form.get('code') ?? form.get('refresh_token'));
    if (form.has('refresh_token')) countRefresh(old);
    if (old.spentAfter !== undefined) old.grant.hasEnded = true;
    if (old.grant.hasEnded) return [400, { error: 'invalid_grant' }];
    old.spentAfter = restarts();
    return [200, { access_token: issue(old.grant), refresh_token: issue(old.grant), expires_in: TOKEN_SECONDS }];
  }

  function countRefresh(old) {
    desk.counts.refreshes++;
    // The Worker renews in the last tenth of a token's life, or after a 401.
    // A callback that is resent uses its code twice, which ends the grant.
    if (ageOf(old) < 0.9 * TOKEN_SECONDS && !old.grant.hasEnded) desk.counts.needless++;
    // A Worker that died before it stored the new token has only the spent one.
    if (old.spentAfter !== undefined) desk.counts[old.spentAfter < restarts() ? 'interrupted' : 'reused']++;
  }

  function answer({ pathname, searchParams }, headers, body) {
    if (pathname === '/token') return exchange(new URLSearchParams(body));
    if (pathname === '/authorize') {
      const grant = { user: headers['desk-user'] };
      desk.grants.set(grant.user, grant);
      const back = new URLSearchParams({ code: issue(grant), state: searchParams.get('state') });
      return [302, {}, { Location: `${searchParams.get('redirect_uri')}?${back}` }];
    }
    const token = issued.get(headers.authorization.split(' ')[1]);
    const { user, hasEnded } = token.grant;
    if (hasEnded || ageOf(token) > TOKEN_SECONDS) return [401, {}];
    if (pathname === '/me') return [200, { user }];
    const key = headers['idempotency-key'];
    if (!desk.refunds.has(key)) desk.refunds.set(key, { user, ticket: JSON.parse(body).ticket });
    return [200, desk.refunds.get(key)];
  }

  const server = createServer({ keepAliveTimeout: 120_000 }, async (incoming, outgoing) => {
    const sent = await text(incoming).catch(() => {});
    if (sent === undefined) return;
    const [status, body, headers] = answer(new URL(incoming.url, desk.origin), incoming.headers, sent);
    outgoing.writeHead(status, { 'Content-Type': 'application/json', ...headers }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return Object.assign(desk, { origin: `http://127.0.0.1:${server.address().port}` });
}
