import type { Api } from './definition.ts';
import type { Credential, Holder } from './vault.ts';

/** Who gave a grant, and can renew or end it. */
export interface Provider {
  clientId: string;
  /** Undefined if the grant has been revoked or has run out. An outage is thrown. */
  refresh(stale: Credential): Promise<Credential | undefined>;
  revoke(credential: Credential): Promise<void>;
}

/** Undefined for an API key, which has no provider. */
export async function providerOf(api: Api, holder: Holder): Promise<Provider | undefined> {
  if (api.auth === 'sign-in') return (await import('./sign-in/provider.ts')).openSignInProvider(holder.env);
  return api.openProvider?.(holder);
}
