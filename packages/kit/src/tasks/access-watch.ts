import sql from 'sql-template-tag';
import type { Host } from '../auth/membership.ts';
import { type AppGrant, findAppGrant } from '../auth/oauth/app-grant.ts';
import { covers } from '../auth/principal.ts';
import { sha256 } from '../base/crypto.ts';
import { requireSettings } from '../base/settings.ts';
import { MINUTE, SECOND } from '../base/time.ts';
import { membershipIn, membershipsOf } from '../storage/memberships.ts';
import { isGrantRevoked, isKeyRevoked } from '../storage/still-allowed.ts';
import { d1Store, select } from '../storage/store.ts';
import { isBlocked } from '../storage/users.ts';
import type { Failure } from './record.ts';
import type { TaskSpec } from './spec.ts';

export const ACCESS_CHECKED_EVERY = 20 * SECOND;

type Found = Record<'blocked' | 'key_revoked' | 'grant_revoked', number> & { memberships: string };

/** Checks before a step that the task's user may still act. A short task never has to ask. */
export class AccessWatch {
  #allowedAt = 0;
  #isBlocked = false;

  /** Whether the latest check found the user blocked. */
  get isBlocked(): boolean {
    return this.#isBlocked;
  }

  /** The transaction that stored the task has checked its user. */
  noteAllowed(at: number): void {
    this.#allowedAt = at;
  }

  /** A task waits while its user is blocked, and ends with a failure once it has lost a right that it was started with. */
  async check(host: Host, spec: TaskSpec): Promise<'allowed' | 'blocked' | Failure> {
    const now = Date.now();
    if (now - this.#allowedAt < ACCESS_CHECKED_EVERY) return 'allowed';
    const { user, keyHash, grant } = spec;
    const [found] = await select<Found>(
      d1Store(host.env.DB),
      sql`SELECT ${isBlocked(user)} AS blocked, (${membershipsOf(user)}) AS memberships,
            ${keyHash ? isKeyRevoked(keyHash) : 0} AS key_revoked, ${grant ? isGrantRevoked(spec, grant) : 0} AS grant_revoked`,
    );
    this.#isBlocked = Boolean(found?.blocked);
    if (this.#isBlocked) return 'blocked';
    const loss = await lossOf(host, spec, found as Found);
    if (loss) return { code: 'forbidden', explanation: `The task was stopped, because ${loss}.` };
    this.#allowedAt = now;
    return 'allowed';
  }
}

async function lossOf(host: Host, spec: TaskSpec, found: Found): Promise<string | undefined> {
  const { access, ownerKeyHash, appGrant, membership, isClaimed } = spec;
  const hasNewOwnerKey = ownerKeyHash && ownerKeyHash !== sha256(requireSettings(host.env).OWNER_KEY ?? '');
  if (found.key_revoked || hasNewOwnerKey) return 'the access key that started it has been revoked';
  if (found.grant_revoked) return `its user no longer has the scope ${access}`;
  if (appGrant && (await isDisconnected(host, appGrant))) return 'the app that started it has been disconnected';
  if (!membership) return undefined;

  const stored = membershipIn(found.memberships, membership);
  const current = stored && (await host.catalog.signIn.current(host, stored));
  const isAllowed = current && (!isClaimed || covers(current.grants ?? [], access));
  return isAllowed ? undefined : 'the identity provider no longer allows its user what it needs';
}

/** A grant that runs out is gone from KV too, and stops no task. The minute allows for KV's own clock. */
const isDisconnected = async ({ env }: Host, { id, expiresAt = Infinity }: AppGrant): Promise<boolean> =>
  Date.now() < expiresAt - MINUTE && !(await findAppGrant(env.OAUTH_KV, id));
