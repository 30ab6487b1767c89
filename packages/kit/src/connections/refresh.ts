import { waitUntil } from 'cloudflare:workers';
import { TOKEN_TIMEOUT } from '../auth/oauth-client.ts';
import { logFault } from '../base/log.ts';
import { isUnavailable, Refusal } from '../base/refusal.ts';
import { poll, withRetry } from '../base/retry.ts';
import { SECOND } from '../base/time.ts';
import type { Api } from './definition.ts';
import type { Provider } from './provider.ts';
import type { Credential, Stored, Vault } from './vault.ts';

/** The pauses between tries to store a new refresh token, of which there is no other copy. They total eight seconds, inside the lease. */
const PAUSES = [50, 200, 500, ...Array(7).fill(SECOND)];
const LEASE = TOKEN_TIMEOUT + 12 * SECOND;

/**
 * Gives the credential that follows `stale`, or undefined if the grant is gone. A provider may take each refresh token
 * only once, so one caller gets a lease and the others wait for what it stores.
 */
export async function refresh(api: Api, provider: Provider, vault: Vault, stale: Stored) {
  while (!(await vault.lease(stale, LEASE))) {
    const current = await afterLease(vault, stale);
    if (current?.version !== stale.version) return current;
    // A released lease means that the provider is down. An expired one means that its holder died, so we try to take it.
    if (!current.leaseUntil)
      throw new Refusal('unavailable', `${api.title} did not renew the user's access. Try again shortly.`);
  }

  const renewal = provider.refresh(stale).then(
    (fresh) =>
      fresh
        ? withRetry(() => store(vault, stale, fresh), isUnavailable, PAUSES)
        : afterRefusal(api, provider.clientId, vault, stale),
    async (outage: unknown) => {
      await vault.release(stale);
      throw outage;
    },
  );
  // A client that hangs up must not cut this off between spending the old token and storing the new one.
  waitUntil(renewal.catch(() => {}));
  return renewal;
}

function afterLease(vault: Vault, { version }: Stored): Promise<Stored | undefined> {
  const hasEnded = (current?: Stored) => current?.version !== version || (current.leaseUntil ?? 0) <= Date.now();
  return poll(() => vault.read(), hasEnded);
}

async function store(vault: Vault, stale: Stored, fresh: Credential): Promise<Stored | undefined> {
  return (await vault.replace(stale, fresh)) ?? vault.read();
}

async function afterRefusal({ name }: Api, clientId: string, vault: Vault, stale: Stored): Promise<Stored | undefined> {
  // A provider also refuses a good grant that another client presents, and the operator may yet put the id back.
  if (stale.clientId && stale.clientId !== clientId) {
    logFault(`A grant of the connection ${name} was given to another client id than the one that is set.`);
    await vault.release(stale);
    return undefined;
  }
  logFault(`The provider of the connection ${name} has refused a user's grant, which is now deleted.`);
  return vault.drop(stale);
}
