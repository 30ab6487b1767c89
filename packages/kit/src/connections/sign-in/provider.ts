import { openAccountProvider } from '../../auth/account-provider.ts';
import { providerFailed } from '../../auth/provider.ts';
import type { Tokens } from '../../auth/token-reply.ts';
import type { Env } from '../../base/env.ts';
import { requireSettings } from '../../base/settings.ts';
import { badSetting } from '../settings.ts';
import type { Credential } from '../vault.ts';

/** The identity provider, as the provider of a connection. */
export async function openSignInProvider(env: Env) {
  const settings = requireSettings(env);
  if (settings.SIGN_IN !== 'github' && settings.SIGN_IN !== 'oidc')
    throw badSetting('SIGN_IN', 'is not github or oidc');
  const { provider, client, clientId } = await openAccountProvider(settings);
  const credentialOf = ({ reply: _, ...tokens }: Tokens): Credential => ({ ...tokens, clientId });

  return {
    provider,
    client,
    clientId,
    credentialOf,

    async refresh({ refreshToken = '', baseUrls }: Credential): Promise<Credential | undefined> {
      const tokens = await client.refresh(refreshToken).catch((cause) => Promise.reject(providerFailed(cause)));
      // The ID token is checked later, so that a bad one does not cost the only copy of the next refresh token.
      const { id_token: idToken } = tokens?.reply ?? {};
      return tokens && { ...credentialOf(tokens), baseUrls, refreshed: { at: Date.now(), idToken } };
    },

    revoke: (credential: Credential) => client.revoke(credential),
  };
}
