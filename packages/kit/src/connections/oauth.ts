import { generateRandomCodeVerifier, generateRandomState } from 'oauth4webapi';
import { OAuthClient, TOKEN_TIMEOUT } from '../auth/oauth-client.ts';
import { discover, type Metadata } from '../auth/provider.ts';
import type { Tokens } from '../auth/token-reply.ts';
import { Refusal } from '../base/refusal.ts';
import type { Api, OAuthDefinition } from './definition.ts';
import { baseUrlIn, baseUrlOf, requireSetting, setting, settingName } from './settings.ts';
import type { Credential, Holder } from './vault.ts';

// The OAuth client of one connection, made from its definition and settings.

/** The secrets of one authorization request. */
export type AttemptSecrets = { state: string; verifier: string };

export async function openProvider(api: Api<OAuthDefinition>, holder: Holder) {
  const { env } = holder;
  const clientId = requireSetting(env, settingName(api, 'CLIENT_ID'));
  const clientSecret = setting(env, settingName(api, 'CLIENT_SECRET'));
  const baseUrl = baseUrlOf(api, holder);
  const failed = (cause: unknown): never => {
    const problem = `The sign-in service of ${api.title} did not answer as it should.`;
    const advice =
      "Try again shortly. If this goes on, the server's log says why, and connecting again at /account may help.";
    throw new Refusal('unavailable', `${problem} ${advice}`, { cause });
  };
  const metadata = await metadataOf(api, baseUrl).catch(failed);
  const client = new OAuthClient({
    metadata,
    clientId,
    clientSecret,
    clientAuth: api.clientAuth,
    tokenBody: api.tokenBody,
    readTokens: api.readTokens,
    refreshEndpoint: at(api.endpoints?.refresh, baseUrl),
    headers: URL.parse(metadata.token_endpoint ?? '')?.origin === baseUrl.origin ? api.headers : undefined,
  });
  /** A refresh need not say again where the API is. */
  function credentialOf({ reply, ...tokens }: Tokens, earlier?: Credential): Credential {
    const named = baseUrlIn(api, reply);
    if (api.baseUrlIn && !named && !earlier) failed(`The token reply names no https address for "baseUrlIn".`);
    return { ...tokens, clientId, baseUrls: named ? { [api.name]: named } : earlier?.baseUrls };
  }

  return {
    clientId,

    async start(callback: string): Promise<{ url: string; attempt: AttemptSecrets }> {
      const attempt = { state: generateRandomState(), verifier: generateRandomCodeVerifier() };
      return {
        url: await client.authorizationUrl({ ...attempt, callback }, attempt.state, parametersOf(api)),
        attempt,
      };
    },

    /** The caller has already matched the `state` to this browser. */
    async finish(returned: URLSearchParams, callback: string, attempt: AttemptSecrets): Promise<Credential> {
      // Without discovery the issuer's name is not known. Each connection has its own callback, which prevents the same mix-up as `iss`.
      if (api.endpoints) returned.delete('iss');
      return credentialOf(await client.redeem({ ...attempt, callback }, returned).catch(failed));
    },

    /** Undefined if the grant has been revoked or has run out. An outage is thrown. */
    async refresh(stale: Credential): Promise<Credential | undefined> {
      const tokens = await client.refresh(stale.refreshToken ?? '').catch(failed);
      return tokens && credentialOf(tokens, stale);
    },

    async revoke(credential: Credential): Promise<void> {
      if (!api.revoke) return client.revoke(credential);
      // A dialect's `revoke` needs an access token that has not expired.
      const { refreshToken, expiresAt = Infinity } = credential;
      const live = refreshToken && expiresAt <= Date.now() ? await client.refresh(refreshToken) : credential;
      if (!live) return;
      const request = api.revoke({ token: live.token, clientId, clientSecret, baseUrl });
      const { ok, status } = await fetch(request, { redirect: 'manual', signal: AbortSignal.timeout(TOKEN_TIMEOUT) });
      if (!ok) throw new Error(`${api.title} answered the revocation of a grant with status ${status}.`);
    },
  };
}

const at = (endpoint: string | undefined, base: URL) => endpoint && new URL(endpoint, base).href;

async function metadataOf({ endpoints, issuer }: Api<OAuthDefinition>, base: URL): Promise<Metadata> {
  const unlessSaid = { token_endpoint_auth_methods_supported: ['client_secret_post'] };
  if (!endpoints) return { ...unlessSaid, ...(await discover(issuer?.replace(/\/$/, '') ?? base.origin)) };
  return {
    ...unlessSaid,
    issuer: base.origin,
    authorization_endpoint: at(endpoints.authorization, base),
    token_endpoint: at(endpoints.token, base),
    revocation_endpoint: at(endpoints.revocation, base),
  };
}

function parametersOf({ scopes = [], askFor, parameters }: Api<OAuthDefinition>): Record<string, string> {
  const scope = askFor?.(scopes) ?? (scopes.length > 0 ? { scope: scopes.join(' ') } : undefined);
  // Google gives a refresh token only when it shows its consent screen, which it otherwise does once for each person.
  // It refuses `prompt` beside the older `approval_prompt`.
  const needsConsent = parameters?.access_type === 'offline' && !parameters.approval_prompt;
  return { ...scope, ...(needsConsent && { prompt: 'consent' }), ...parameters };
}
