import { isAccessKey } from '../auth/access-keys.ts';
import { readAccessToken } from '../auth/oauth/access-token.ts';
import { findAppGrant } from '../auth/oauth/app-grant.ts';
import { isOwnersKey } from '../auth/owner-key.ts';
import { type Access, narrow, type Principal, permits } from '../auth/principal.ts';
import { withGrants } from '../auth/restricted-scopes.ts';
import { principalOf, type Subject } from '../auth/subject.ts';
import { sha256 } from '../base/crypto.ts';
import type { Party } from '../base/org.ts';
import type { RequestContext } from '../http/request-context.ts';
import { accessEnded } from './access.ts';

/** What is needed to check a subscriber's access again. The credential itself is not kept. */
export interface Subscriber {
  subject: Subject;
  scopes: string[];
  /** The OAuth grant that it ends with. */
  grant?: string;
}

export async function subscriberOf(ctx: RequestContext, principal: Principal): Promise<Subscriber> {
  const { scopes } = principal;
  const settings = ctx.requireSettings();
  const token = String(ctx.request.headers.get('authorization')).replace(/^Bearer +/i, '');
  if (isOwnersKey(ctx, token) || isAccessKey(token)) return { subject: { keyHash: sha256(token) }, scopes };
  if (settings.SIGN_IN === 'external')
    return { subject: { token: principal, issuer: settings.SIGN_IN_ISSUER }, scopes };

  const issued = await readAccessToken(ctx, token);
  if (!issued) throw accessEnded();
  return { subject: issued.props, scopes, grant: principal.appGrant };
}

/** An outside issuer cannot be asked about a user, so their access ends when its token expires. */
export const vouchedUntil = ({ subject }: Subscriber): number =>
  'token' in subject ? (subject.token.expiresAt ?? 0) : Infinity;

/** Whether the subscriber may still get the event. This reads storage, and uses no cache. */
export async function isStillAllowed(
  ctx: RequestContext,
  { subject, scopes, grant }: Subscriber,
  { user, org }: Party,
  access: Access,
): Promise<boolean> {
  const [principal, isGranted] = await Promise.all([
    principalOf(ctx, subject),
    grant === undefined || findAppGrant(ctx.env.OAUTH_KV, grant),
  ]);
  if (!principal || !isGranted || principal.user !== user || principal.org !== org) return false;
  return permits(await withGrants(ctx, { ...principal, scopes: narrow(scopes, principal.scopes) }), access);
}
