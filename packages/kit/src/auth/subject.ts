import type { SignInSettings } from '../base/sign-in-settings.ts';
import { HOUR } from '../base/time.ts';
import type { RequestContext } from '../http/request-context.ts';
import { membershipIn } from '../storage/memberships.ts';
import { userId } from '../storage/users.ts';
import { findAccessKey } from './access-keys.ts';
import { lookUpUser, type UserLookup, unlessBlocked } from './blocking.ts';
import type { Principal } from './principal.ts';
import { knownScopes } from './resource.ts';

/** A person at GitHub or an OpenID Connect provider. */
export interface Account {
  user: string;
  /** SIGN_IN_ISSUER, or undefined for GitHub. */
  issuer?: string;
  id: string;
  login?: string;
  verifiedEmails: string[];
  /** The address is verified, but the account is not managed by the organisation that owns its domain. */
  isPersonal?: boolean;
}

/** For how long claims are trusted if the provider cannot be asked again. */
export const CLAIMS_LIFETIME = 12 * HOUR;

interface AccountSubject {
  account: Account;
  /** The membership's id. A sign-in that was stored by 0.2.0 or earlier has none. */
  membership?: string;
  /** Set on the copy that is stored with an approval, which stays valid beyond CLAIMS_LIFETIME. */
  isApprover?: true;
}

/** How the person behind a grant or a session signed in. `token` is what an outside issuer's token said. */
export type Subject = { keyHash: string } | AccountSubject | { token: Principal; issuer: string };

/** The most that the holder may do today. Undefined once their key is revoked, or they are blocked or no longer let in. */
export async function principalOf(
  ctx: RequestContext,
  subject: Subject,
  lookup?: UserLookup,
): Promise<Principal | undefined> {
  if ('keyHash' in subject) return findAccessKey(ctx, subject.keyHash);
  const principal = admitted(ctx, subject);
  if (!principal) return undefined;
  const user = lookup ?? lookUpUser(ctx, userId(principal.user));
  const member = 'account' in subject ? await asMember(ctx, principal, subject, user) : principal;
  return member && unlessBlocked(ctx, member, user);
}

async function asMember(
  ctx: RequestContext,
  principal: Principal,
  { membership, isApprover }: AccountSubject,
  user: UserLookup,
): Promise<Principal | undefined> {
  if (!membership) return principal;
  const stored = membershipIn((await user)?.memberships, membership);
  const record = stored && (await ctx.catalog.signIn.current(ctx, stored));
  if (!record) return undefined;
  if (!record.canAsk && !isApprover && Date.now() - record.checkedAt > CLAIMS_LIFETIME) return undefined;
  return { ...principal, org: record.org || undefined, claimed: record.grants ?? [], membership };
}

function admitted(ctx: RequestContext, subject: Exclude<Subject, { keyHash: string }>): Principal | undefined {
  const settings = ctx.requireSettings();
  const { SIGN_IN, SIGN_IN_ISSUER } = settings;
  const { signIn } = ctx.catalog;
  // A sign-in from before the project read claims has not passed `admit`, so the person signs in again.
  if ('token' in subject) {
    const { user, org, scopes, claimed, expiresAt = 0 } = subject.token;
    const isLive = SIGN_IN === 'external' && subject.issuer === SIGN_IN_ISSUER && expiresAt > Date.now();
    if (!isLive || Boolean(claimed) !== Boolean(signIn.admit)) return undefined;
    return { user, org, scopes: knownScopes(ctx, scopes), claimed, expiresAt };
  }
  const { account, membership } = subject;
  if (!isOnAllowList(settings, account) || (signIn.admit && !membership)) return undefined;
  return { user: account.user, scopes: Object.keys(ctx.catalog.scopes) };
}

/** Whether SIGN_IN_ALLOW lets them in. */
export function isOnAllowList({ SIGN_IN_ISSUER, SIGN_IN_ALLOW = [] }: SignInSettings, account: Account): boolean {
  return account.issuer === SIGN_IN_ISSUER && SIGN_IN_ALLOW.some((entry) => matchesEntry(entry, account));
}

/** What a person calls themselves. A provider's `user` is only a number. */
export const nameOf = ({ principal, subject }: { principal: Principal; subject: Subject }): string =>
  ('account' in subject && (subject.account.login ?? subject.account.verifiedEmails[0])) || principal.user;

/** Logs that a provider's user was turned away, and gives the message to show them. */
export function whyNotLetIn(ctx: RequestContext, subject: Subject): string {
  const { line } = ctx;
  line.outcome = 'not_allowed';
  if (!('keyHash' in subject) && admitted(ctx, subject)) return 'Whoever runs this server has blocked your account.';
  if (!('account' in subject)) return 'Your sign-in has already run out.';
  const { user, login, verifiedEmails, id } = subject.account;
  line.user = user;
  const name = login ?? verifiedEmails[0] ?? 'with no verified email address';
  const remedy = isOnAllowList(ctx.requireSettings(), subject.account)
    ? 'Ask whoever runs this server, or your organisation, for access.'
    : `The operator can add id:${id} to SIGN_IN_ALLOW.`;
  return `Your account (${name}) is not let in here. ${remedy}`;
}

function matchesEntry(entry: string, { id, login, verifiedEmails, isPersonal }: Account): boolean {
  const name = lower(entry);
  if (name === 'everyone') return true;
  if (name.startsWith('id:')) return entry.slice(3) === id;
  if (!name.includes('@')) return login !== undefined && name === lower(login);
  const emails = verifiedEmails.map(lower);
  return name.startsWith('@') ? !isPersonal && emails.some((email) => email.endsWith(name)) : emails.includes(name);
}

/** ASCII only: `toLowerCase` turns some other letters, such as the Kelvin sign, into ASCII ones. */
const lower = (text: string) => text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
