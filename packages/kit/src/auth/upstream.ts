import * as oauth from 'oauth4webapi';
import { Refusal } from '../base/refusal.ts';
import type { SignInSettings } from '../base/sign-in-settings.ts';
import type { RequestContext } from '../http/request-context.ts';
import { openAccountProvider } from './account-provider.ts';
import { OAuthClient } from './oauth-client.ts';
import { discover, endpointOf, type Metadata, providerFailed } from './provider.ts';
import { resourceOf } from './resource.ts';
import { isOnAllowList, type Subject } from './subject.ts';
import type { Tokens } from './token-reply.ts';

// This Worker as a client of GitHub, an OpenID Connect provider or an outside issuer, for signing a person in.

/** The PKCE verifier and the nonce of one sign-in. */
export type SignInSecrets = { verifier: string; nonce: string };

interface Flow {
  metadata: Metadata;
  client: OAuthClient;
  /** The parameters of the authorization request. */
  parameters(secrets: SignInSecrets): Record<string, string>;
  /** Whose tokens these are. */
  subject(tokens: Tokens, secrets: SignInSecrets): Promise<Subject>;
}

function failed(failure: unknown): never {
  if (failure instanceof Refusal) throw failure;
  throw providerFailed(`Signing in upstream failed: ${failure instanceof Error ? failure.message : failure}`);
}

/** Undefined if the settings name no provider at which this server is a client. */
export async function upstreamOf(ctx: RequestContext) {
  const settings = ctx.requireSettings();
  if (settings.SIGN_IN === 'access-key' || !settings.SIGN_IN_CLIENT_ID) return undefined;
  const callback = `${ctx.origin}/authorize/callback`;
  const { metadata, client, parameters, subject } = await (settings.SIGN_IN === 'external'
    ? atOutsideIssuer(ctx, settings, settings.SIGN_IN_CLIENT_ID)
    : withAccount(ctx, settings));
  // A provider with no usable endpoint must fail here, before the consent form is used up.
  endpointOf(metadata, 'authorization_endpoint');

  return {
    newSecrets: (): SignInSecrets => ({
      verifier: oauth.generateRandomCodeVerifier(),
      nonce: oauth.generateRandomNonce(),
    }),

    signInUrl: (state: string, secrets: SignInSecrets): Promise<string> =>
      client.authorizationUrl({ ...secrets, callback }, state, parameters(secrets)),

    /** Undefined if the person said no. The caller has already matched the `state` to this browser. */
    async subjectFrom(returned: URL, secrets: SignInSecrets): Promise<Subject | undefined> {
      if (returned.searchParams.get('error') === 'access_denied') return undefined;
      const { resource } = parameters(secrets);
      const redeemed = client.redeem({ ...secrets, callback }, returned.searchParams, resource ? { resource } : {});
      return subject(await redeemed.catch(failed), secrets);
    },
  };
}

async function withAccount(ctx: RequestContext, settings: SignInSettings<'github' | 'oidc'>): Promise<Flow> {
  const { provider, client } = await openAccountProvider(settings);
  const { signIn } = ctx.catalog;
  return {
    metadata: provider.metadata,
    client,
    parameters: ({ nonce }) => ({ ...provider.parameters(signIn, nonce), ...signIn.parameters }),
    async subject(tokens, { nonce }) {
      const said = await provider.read(tokens, client, { signIn, nonce }).catch(failed);
      const { account, claims } = said ?? failed('The provider refused the token that it had just given.');
      const membership = isOnAllowList(settings, account)
        ? await signIn.enter(ctx, { account, claims, tokens })
        : undefined;
      return { account, membership };
    },
  };
}

/** Gets the token that a host would get, and checks it as /mcp would, so the user and the scopes are the same. */
async function atOutsideIssuer(
  ctx: RequestContext,
  settings: SignInSettings<'external'>,
  clientId: string,
): Promise<Flow> {
  const { SIGN_IN_ISSUER: issuer, SIGN_IN_AUDIENCE: audience, SIGN_IN_CLIENT_SECRET: clientSecret } = settings;
  const { signIn, scopes } = ctx.catalog;
  const metadata = await discover(issuer);
  const openid = metadata.scopes_supported?.filter((scope) => scope === 'openid') ?? [];
  const scope = [...openid, ...Object.keys(scopes), ...signIn.scopes()].join(' ');
  return {
    metadata,
    client: new OAuthClient({ metadata, clientId, clientSecret }),
    parameters: () => ({ ...signIn.parameters, scope, resource: resourceOf(ctx), ...(audience && { audience }) }),
    async subject(tokens) {
      const { principal, problem } = await (await import('./external.ts')).verifyJwt(ctx, settings, tokens.token);
      return {
        token: principal ?? failed(problem ?? 'The access token is not a JWT that this server accepts.'),
        issuer,
      };
    },
  };
}
