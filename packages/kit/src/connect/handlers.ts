import type { Context, Handler } from 'hono';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import sql, { type Sql } from 'sql-template-tag';
import type { Principal } from '../auth/principal.ts';
import { requireUser, SIGN_IN_PATH } from '../auth/session.ts';
import { randomId } from '../base/crypto.ts';
import { inOrg, type Party } from '../base/org.ts';
import { MINUTE } from '../base/time.ts';
import { isSendable } from '../connections/credentials.ts';
import { type Api, apis, isConnectionName, isStored } from '../connections/definition.ts';
import { decrypt, encrypt } from '../connections/encryption.ts';
import { callbackUrl, connectPath, isLinkFor, isWholeSignature, requireConnectable } from '../connections/links.ts';
import { type AttemptSecrets, openProvider } from '../connections/oauth.ts';
import { removeConnection } from '../connections/records.ts';
import { revokeGrants } from '../connections/revoke.ts';
import { baseUrlOf } from '../connections/settings.ts';
import { type Credential, type Holder, rowOf, Vault } from '../connections/vault.ts';
import { catalogOf } from '../define/catalog.ts';
import { cookie } from '../http/cookies.ts';
import { readForm } from '../http/forms.ts';
import { HttpError } from '../http/http-error.ts';
import { explain } from '../http/problem-page.ts';
import type { App } from '../http/request-context.ts';
import { d1Store, transact } from '../storage/store.ts';
import { accessTo, mayConnect, neededToConnect } from './access.ts';
import { checkKey } from './key-check.ts';
import { connectedPage, connectPage, unknownConnectionPage, wrongLinkPage } from './pages.ts';

const ATTEMPT_LIFETIME = 15 * MINUTE;

interface Visit {
  api: Api;
  person: Holder & { user: string; origin: string };
  vault: Vault;
  callback: string;
  /** Throws unless this sign-in may set the credential. */
  requireAccess(): void;
  /** The page with the form, perhaps with what went wrong last time. */
  form(problem?: string, status?: ContentfulStatusCode): Promise<Response>;
}

/** Whatever a link says, these pages connect only the person who is signed in. */
function connectionHandler(act: (c: Context<App>, visit: Visit) => Promise<Response>): Handler<App> {
  return async (c) => {
    const { ctx } = c.var;
    const principal = await requireUser(c);
    const { user, org } = principal;
    const api = apis.get(c.req.param('name') ?? '');
    if (!api || !isStored(api)) return unknownConnectionPage(c);
    const person = { env: c.env, origin: ctx.origin, user, org };
    const signature = c.req.query('for');
    if (signature !== undefined && !isLinkFor(person, api.name, signature))
      return wrongLinkPage(c, api, isWholeSignature(signature));
    requireConnectable(api, c.env);

    const vault = new Vault(api, person);
    // If no tool lists the connection, only its link shows that something which this user can call needs it.
    const isInvited = signature !== undefined && accessTo(catalogOf(ctx), api.name).length === 0;
    return act(c, {
      api,
      person,
      vault,
      callback: callbackUrl(ctx.origin, api.name),
      requireAccess() {
        if (!isInvited) requireMayConnect(c, principal, api.name);
      },
      async form(problem, status = problem ? 400 : 200) {
        const isConnected = api.auth !== 'sign-in' && (await vault.read()) !== undefined;
        return connectPage(c, api, { problem, status, signature, isConnected, org, host: baseUrlOf(api, person).host });
      },
    });
  };
}

/** An attempt counts only for the user and the organisation that it was begun in. */
const attemptBinding = ({ api, person }: Visit) => ['attempt', person.user, inOrg(api.name, person.org)];

/** Audits a change to an organisation's credential. It must directly follow the statement that makes the change. */
function auditStatements({ name, connectedBy }: Api, { user, org }: Party, action: 'connect' | 'remove'): Sql[] {
  if (!connectedBy) return [];
  return [
    sql`INSERT INTO audit (id, at, user, org, tool, subject, outcome)
        SELECT ${randomId('receipt')}, ${Date.now()}, ${user}, ${org}, ${`${action} ${name}`}, '', 'done' WHERE changes() > 0`,
  ];
}

function requireMayConnect(c: Context<App>, principal: Principal, name: string): void {
  const catalog = catalogOf(c.var.ctx);
  if (mayConnect(catalog, principal, name)) return;
  const problem = `To connect or remove ${apis.get(name)?.title ?? name}, sign in with a key or account that has ${neededToConnect(catalog, name)}. Nothing was changed.`;
  throw new HttpError(403, 'insufficient_scope', problem);
}

/** A failure at the other service leads back to the form, from which the person can try again. */
function formAfterFailure(c: Context<App>, { form }: Visit, failure: unknown): Promise<Response> {
  const { status, problem } = explain(failure, c);
  return form(`Nothing was connected. ${problem}`, status);
}

export const showConnect = connectionHandler((_c, { requireAccess, form }) => {
  requireAccess();
  return form();
});

export const connect = connectionHandler(async (c, visit) => {
  const { api, person, callback, requireAccess } = visit;
  requireAccess();
  if (api.auth === 'sign-in') return c.redirect(`${SIGN_IN_PATH}?next=${connectPath(api.name)}/done`, 303);
  if (api.auth !== 'oauth') return takeKey(c, visit);
  try {
    const { url, attempt } = await (await openProvider(api, person)).start(callback);
    const until = Date.now() + ATTEMPT_LIFETIME;
    const kept = await encrypt(c.env, attemptBinding(visit), { ...attempt, until });
    cookie(c, `connect-${api.name}`).set(kept, ATTEMPT_LIFETIME);
    return c.redirect(url, 303);
  } catch (failure) {
    return formAfterFailure(c, visit, failure);
  }
});

async function takeKey(c: Context<App>, { api, person, vault, form }: Visit): Promise<Response> {
  const given = (await readForm(c)).get('api_key');
  const token = withoutSurroundings(api, typeof given === 'string' ? given : '');
  if (!isSendable(token)) return form('That is not an API key. Copy it again, on one line and with nothing else.');
  const rejection = await checkKey(api, person, token);
  if (rejection) return form(rejection.problem, rejection.isTemporary ? 503 : 400);
  await vault.save({ token }, auditStatements(api, person, 'connect'));
  return connectedPage(c, api);
}

/** People paste a key with what stood around it. A word such as "Bearer" stays only if the connection adds none. */
function withoutSurroundings({ sendAs }: Api, given: string): string {
  const key = given.trim().replace(/^(["'`])(.*)\1$/, '$2');
  const isWholeHeader = typeof sendAs === 'object' && 'header' in sendAs && !sendAs.prefix;
  return isWholeHeader ? key : key.replace(/^(bearer|token) +/i, '');
}

/** The provider's answer counts only in the browser that was allowed to ask for it, and for the same user. */
export const returnFromProvider = connectionHandler(async (c, visit) => {
  const { api, person, form, vault, callback } = visit;
  if (api.auth !== 'oauth') return c.notFound();
  if (api.connectedBy) visit.requireAccess();
  const returned = new URL(c.req.url).searchParams;
  const kept = cookie(c, `connect-${api.name}`);
  const opened = await decrypt<AttemptSecrets & { until: number }>(c.env, attemptBinding(visit), kept.value ?? '');
  if (opened?.value.state !== returned.get('state') || opened.value.until <= Date.now())
    return form('That attempt is over, or began in another browser or as another account. It changed nothing.');
  kept.delete();
  if (returned.get('error') === 'access_denied')
    return form(`Access was denied at ${api.title}, so nothing was connected.`);
  let credential: Credential;
  try {
    credential = await (await openProvider(api, person)).finish(returned, callback, opened.value);
  } catch (failure) {
    return formAfterFailure(c, visit, failure);
  }
  await vault.save(credential, auditStatements(api, person, 'connect'));
  // We redirect, so that reloading the page does not send the code again.
  return c.redirect(`${connectPath(api.name)}/done`, 303);
});

export const showConnected = connectionHandler(async (c, { api, vault }) =>
  (await vault.read()) ? connectedPage(c, api) : c.redirect(connectPath(api.name), 303),
);

/** This also removes the credential of a connection that the project no longer defines. */
export const disconnect: Handler<App> = async (c) => {
  const principal = await requireUser(c);
  const name = c.req.param('name') ?? '';
  if (!isConnectionName(name)) return unknownConnectionPage(c);
  requireMayConnect(c, principal, name);
  const api = apis.get(name);
  const row = api?.connectedBy ? rowOf(api, principal) : { user: principal.user, name: inOrg(name, principal.org) };
  const record = api ? auditStatements(api, principal, 'remove') : [];
  const [removed = []] = await transact(d1Store(c.env.DB), [removeConnection(row.user, row.name), ...record]);
  // This is awaited, since a later revocation could end the new grant of a person who connects again at once.
  await revokeGrants(c.env, row.user, removed);
  return c.redirect('/account#connections', 303);
};
