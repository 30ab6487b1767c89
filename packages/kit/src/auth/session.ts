import type { Context } from 'hono';
import sql from 'sql-template-tag';
import { randomHex, sha256 } from '../base/crypto.ts';
import { DAY } from '../base/time.ts';
import { cookie } from '../http/cookies.ts';
import { onlyReads, refuseOtherSenders, requireOwnForm, requireSameViewer } from '../http/forms.ts';
import { HttpError } from '../http/http-error.ts';
import type { App } from '../http/request-context.ts';
import { setViewer } from '../http/viewer.ts';
import { formPageOf, SIGN_IN_PATH, SIGN_OUT_PATH } from '../http/ways-on.ts';
import { noteReturn } from '../storage/erasures.ts';
import { d1Store, select, transact } from '../storage/store.ts';
import { noteSignIn } from '../storage/users.ts';
import { type Access, type Principal, permits } from './principal.ts';
import { withGrants } from './restricted-scopes.ts';
import { CLAIMS_LIFETIME, nameOf, principalOf, type Subject } from './subject.ts';

export { SIGN_IN_PATH, SIGN_OUT_PATH };

/** A key is checked on every use. A provider's claims cannot always be read again, so that session is shorter. */
const lifetimeOf = (subject: Subject) => ('keyHash' in subject ? 7 * DAY : CLAIMS_LIFETIME);
/** A user's next session after this many ends their oldest. */
const MAX_SESSIONS = 20;

export interface Session {
  principal: Principal;
  subject: Subject;
}

/**
 * The person who is signed in to this browser: the same `user` that tools see. Anyone else is sent to sign in, and then
 * back. A request other than GET must come from a page that this server showed to that person, so change nothing on
 * a GET.
 *
 * @example
 * routes.post('/notes', async (c) => {
 *   const { user } = await requireUser(c, 'notes:write');
 *   await saveNote(c.env, user, await c.req.parseBody());
 *   return c.redirect('/notes', 303);
 * });
 */
export async function requireUser(
  c: Context<App>,
  access: Exclude<Access, 'public'> = 'signed-in',
): Promise<Principal> {
  const { principal } = await requireSession(c);
  if (!permits(principal, access)) {
    const problem = `You are signed in without the permission ${access}, which this needs. Nothing was changed. Sign in with a key or account that has it.`;
    throw new HttpError(403, 'insufficient_scope', problem);
  }
  return principal;
}

export async function requireSession(c: Context<App>): Promise<Session> {
  await refuseOtherSenders(c);
  const session = await findSession(c);
  if (!session) throw signInFirst(c);
  // Only now may the form be read: parsing a long one costs much CPU time, which a stranger must not get.
  await requireOwnForm(c);
  await requireSameViewer(c);
  c.header('Cache-Control', 'no-store');
  return session;
}

export type SignInReason = 'unsent' | 'export';

/** A redirect to the sign-in. A form cannot be sent again from there, so the person returns to the form's page. */
export function signInFirst(
  c: Context<App>,
  more: { with?: 'key'; why?: SignInReason; next?: string } = {},
): HttpError {
  const query = new URLSearchParams({ next: formPageOf(c), ...(!onlyReads(c) && { why: 'unsent' }), ...more });
  const headers = { Location: `${SIGN_IN_PATH}?${query}`, 'Cache-Control': 'no-store' };
  return new HttpError(303, 'unauthenticated', 'Sign in first.', { headers });
}

/** Never cached, so signing out and revoking a key act at once, everywhere. */
export async function findSession(c: Context<App>): Promise<Session | undefined> {
  const { ctx } = c.var;
  const secret = cookie(c, 'session').value;
  if (!secret) return undefined;
  const query = sql`SELECT subject FROM core_sessions WHERE hash = ${sha256(secret)} AND expires_at > ${Date.now()}`;
  const [row] = await select<{ subject: string }>(d1Store(ctx.env.DB), query);
  if (!row) return undefined;
  const subject: Subject = JSON.parse(row.subject);
  const principal = await principalOf(ctx, subject);
  ctx.line.user = principal?.user;
  if (!principal) return undefined;
  showPagesTo(c, { principal, subject });
  return { principal: await withGrants(ctx, principal), subject };
}

const showPagesTo = (c: Context<App>, session: Session) =>
  setViewer(c, { user: session.principal.user, org: session.principal.org, name: nameOf(session) });

/** Replaces the session that this browser had. */
export async function openSession(c: Context<App>, { principal, subject }: Session): Promise<void> {
  const { user, org } = principal;
  const now = Date.now();
  const secret = randomHex(32);
  const expiresAt = Math.floor(Math.min(now + lifetimeOf(subject), principal.expiresAt ?? Infinity));
  await transact(d1Store(c.env.DB), [
    deleteSession(c),
    ...noteReturn({ user, org }),
    ...(org ? [sql`INSERT OR IGNORE INTO core_org_sign_ins VALUES (${org}, ${user})`] : []),
    noteSignIn(principal, nameOf({ principal, subject })),
    sql`
      DELETE FROM core_sessions WHERE hash IN (
        SELECT hash FROM core_sessions WHERE user = ${user} ORDER BY expires_at DESC LIMIT -1 OFFSET ${MAX_SESSIONS - 1}
      )`,
    sql`
      INSERT INTO core_sessions (hash, user, org, subject, expires_at)
      VALUES (${sha256(secret)}, ${user}, ${org}, ${JSON.stringify(subject)}, ${expiresAt})`,
  ]);
  c.var.ctx.line.user = user;
  showPagesTo(c, { principal, subject });
  cookie(c, 'session').set(secret, Math.max(expiresAt - now, 0));
}

export async function closeSession(c: Context<App>): Promise<void> {
  const d1 = d1Store(c.env.DB);
  // Anyone may ask to be signed out, and only a session's holder makes us write.
  const found = await select(d1, sql`SELECT 1 FROM core_sessions WHERE hash = ${sessionHash(c)}`);
  if (found.length > 0) await transact(d1, [deleteSession(c)]);
  cookie(c, 'session').delete();
  setViewer(c, undefined);
}

const sessionHash = (c: Context<App>) => sha256(cookie(c, 'session').value ?? '');

const deleteSession = (c: Context<App>) => sql`DELETE FROM core_sessions WHERE hash = ${sessionHash(c)}`;
