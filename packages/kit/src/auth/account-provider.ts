import type { SignInSettings } from '../base/sign-in-settings.ts';
import { github } from './github.ts';
import type { Arrival, SignIn } from './membership.ts';
import { OAuthClient } from './oauth-client.ts';
import { openIdProvider } from './openid.ts';
import type { Metadata } from './provider.ts';
import type { Tokens } from './token-reply.ts';

/** A provider at which people have accounts: GitHub, or one of OpenID Connect. */
export interface AccountProvider {
  metadata: Metadata;
  /** Claims can be read again with the access token alone. Other providers give new claims only at a refresh. */
  readsWithAccessToken?: boolean;
  /** The parameters of the authorization request. */
  parameters(signIn: SignIn, nonce: string): Record<string, string>;
  /** The tokens' account and claims, or undefined if the provider refuses them. A sign-in passes `nonce`, and a later check `user`. */
  read(
    tokens: Tokens,
    client: OAuthClient,
    asked: { signIn: SignIn; nonce?: string; user?: string },
  ): Promise<Omit<Arrival, 'tokens'> | undefined>;
}

export async function openAccountProvider(settings: SignInSettings<'github' | 'oidc'>) {
  const provider = settings.SIGN_IN === 'github' ? github : await openIdProvider(settings.SIGN_IN_ISSUER);
  const { SIGN_IN_CLIENT_ID: clientId, SIGN_IN_CLIENT_SECRET: clientSecret } = settings;
  return { provider, clientId, client: new OAuthClient({ metadata: provider.metadata, clientId, clientSecret }) };
}
