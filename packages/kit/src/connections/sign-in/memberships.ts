import { waitUntil } from 'cloudflare:workers';
import sql, { type Sql } from 'sql-template-tag';
import type { Arrival, Claims, Host, Membership } from '../../auth/membership.ts';
import { providerFailed } from '../../auth/provider.ts';
import { isOnAllowList } from '../../auth/subject.ts';
import type { Tokens } from '../../auth/token-reply.ts';
import { logFault } from '../../base/log.ts';
import { isUnavailable } from '../../base/refusal.ts';
import { requireSettings } from '../../base/settings.ts';
import { MINUTE } from '../../base/time.ts';
import { ungated } from '../../outside/gate.ts';
import {
  endMemberships,
  isUnchanged,
  type MembershipRecord,
  membershipIn,
  membershipsOf,
  noteNoAnswer,
  renewMembership,
  saveMembership,
} from '../../storage/memberships.ts';
import { actingFor } from '../../storage/rows/caller.ts';
import { d1Store, transact } from '../../storage/store.ts';
import { findUser, noteSignIn, userId } from '../../storage/users.ts';
import { SIGN_IN_API, signInApis } from '../definition.ts';
import { refresh } from '../refresh.ts';
import { baseUrlIn, baseUrlOf } from '../settings.ts';
import { Vault } from '../vault.ts';
import { openSignInProvider } from './provider.ts';

const admit = async (host: Host, claims: Claims): Promise<Membership | undefined> =>
  host.catalog.signIn.admit ? host.catalog.signIn.admit(host, claims) : {};

export async function enter(host: Host, { account: { user }, claims, tokens }: Arrival): Promise<string | undefined> {
  const { env } = host;
  const d1 = d1Store(env.DB);
  const [known, membership] = await Promise.all([findUser(d1, userId(user)), admit(host, claims)]);
  if (known?.blocked_at) return undefined;
  if (!membership) {
    // This is newer than what their earlier sign-ins rest on. A stranger has none, and makes us write nothing.
    if (known) await transact(d1, endMemberships(sql`core_memberships.user = ${user}`));
    return undefined;
  }
  const { org, grants } = membership;
  const { provider, credentialOf } = await openSignInProvider(env);
  const lasts = provider.readsWithAccessToken && !tokens.expiresAt;
  const answers = await new Vault(SIGN_IN_API, { env, user, org }).save(
    { ...credentialOf(tokens), baseUrls: baseUrlsFor(host, org, tokens) },
    [noteSignIn({ user, org }), saveMembership(user, org, grants, Boolean(tokens.refreshToken || lasts))],
  );
  return String(answers.at(-1)?.[0]?.id);
}

/** The token is for these addresses and no other. A connection that has none for this person stops only its own tools. */
function baseUrlsFor({ env }: Host, org: string | undefined, { reply }: Tokens): Record<string, string> {
  const baseUrls: Record<string, string> = {};
  for (const api of signInApis()) {
    if (org === undefined && typeof api.baseUrl === 'function') continue;
    try {
      const baseUrl = api.baseUrlIn ? baseUrlIn(api, reply) : baseUrlOf(api, { env, org }).href;
      if (baseUrl) baseUrls[api.name] = baseUrl;
    } catch (failure) {
      logFault(failure);
    }
  }
  return baseUrls;
}

/** Asks the provider about a member, and gives the record that then stands. */
async function askAgain(host: Host, record: MembershipRecord): Promise<MembershipRecord | undefined> {
  const d1 = d1Store(host.env.DB);
  // This can happen inside a call, even another person's, and is no part of it.
  const changes = await ungated(() => actingFor(undefined, () => changesTo(host, record))).catch(
    async (failure: unknown) => {
      if (isUnavailable(failure)) await transact(d1, [noteNoAnswer(record)]);
      throw failure;
    },
  );
  const answers = await transact(d1, [...changes, membershipsOf(record.user)]);
  return membershipIn(answers.at(-1)?.[0]?.memberships, record.id);
}

async function changesTo(host: Host, record: MembershipRecord): Promise<Sql[]> {
  const claims = await claimsOf(host, record);
  const membership = claims && (await admit(host, claims));
  // A credential is never moved: its host was let in to this organisation, and to no other.
  const remains = membership && (membership.org ?? '') === record.org;
  return remains ? [renewMembership(record, membership.grants)] : endMemberships(isUnchanged(record));
}

/** Undefined if the provider no longer vouches for the person. */
async function claimsOf({ env, catalog: { signIn } }: Host, { user, org }: MembershipRecord) {
  const vault = new Vault(SIGN_IN_API, { env, user, org: org || undefined });
  const [upstream, stale] = await Promise.all([openSignInProvider(env), vault.read()]);
  if (!stale) return undefined;
  const { provider, client } = upstream;
  const isEnough = provider.readsWithAccessToken || Date.now() - (stale.refreshed?.at ?? 0) < MINUTE;
  const isLive = (stale.expiresAt ?? Infinity) > Date.now();
  const stored =
    (isEnough && isLive) || !stale.refreshToken ? stale : await refresh(SIGN_IN_API, upstream, vault, stale);
  if (!stored) return undefined;

  const reply = { access_token: stored.token, token_type: 'bearer', id_token: stored.refreshed?.idToken };
  const said = await provider
    .read({ token: stored.token, reply }, client, { signIn, user })
    .catch((cause) => Promise.reject(providerFailed(cause)));
  // The address that let them in may be theirs no longer.
  return said?.account.user === user && isOnAllowList(requireSettings(env), said.account) ? said.claims : undefined;
}

/** Asks the provider again. That goes on after the answer, if the caller does not wait for it. */
export function startAsking(host: Host, record: MembershipRecord): Promise<MembershipRecord | undefined> {
  const asking = askAgain(host, record);
  waitUntil(asking.catch(logFault));
  return asking;
}
