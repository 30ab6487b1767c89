import * as oauth from 'oauth4webapi';
import { isRecord, parseJson } from '../base/json.ts';
import { quote } from '../base/quote.ts';
import { SECOND } from '../base/time.ts';
import { isLoopback } from '../http/origins.ts';
import { endpointOf, type Metadata, TENANT } from './provider.ts';
import { type ReadTokens, type TokenReply, type Tokens, tokensIn, withoutTokens } from './token-reply.ts';

export const TOKEN_TIMEOUT = 10 * SECOND;

/** This server's client registration at one provider. */
export interface Registration {
  metadata: Metadata;
  clientId: string;
  /** None for a public client. */
  clientSecret?: string;
  /** By default the secret goes in the body if the metadata allows that, and else in a Basic header. */
  clientAuth?: 'basic';
  tokenBody?: 'json';
  /** Sent to the token endpoint. */
  headers?: Record<string, string>;
  /** For a provider that refreshes tokens elsewhere than at its token endpoint. */
  refreshEndpoint?: string;
  readTokens?: ReadTokens;
}

/** What one authorization request began with. The caller keeps it, and matches its `state` to the browser. */
export interface CodeRequest {
  callback: string;
  verifier: string;
}

/** This Worker as an OAuth client, for signing in and for connections alike. Its errors are for the log. */
export class OAuthClient {
  readonly #registration: Registration;
  readonly #metadata: Metadata;
  readonly #client: oauth.Client;
  readonly #authentication: oauth.ClientAuth;

  constructor(registration: Registration) {
    this.#registration = registration;
    this.#metadata = registration.metadata;
    this.#client = { client_id: registration.clientId };
    this.#authentication = authenticationOf(registration);
  }

  /** Where to send a person for a code, with PKCE. */
  async authorizationUrl(
    { callback, verifier }: CodeRequest,
    state: string,
    asked: Record<string, string>,
  ): Promise<string> {
    const url = endpointOf(this.#metadata, 'authorization_endpoint');
    const pkce = { code_challenge: await oauth.calculatePKCECodeChallenge(verifier), code_challenge_method: 'S256' };
    const own = { client_id: this.#client.client_id, redirect_uri: callback, state, response_type: 'code', ...pkce };
    for (const [name, value] of Object.entries({ ...asked, ...own })) url.searchParams.set(name, value);
    return url.href;
  }

  /** Exchanges the authorization code for tokens. */
  async redeem({ callback, verifier }: CodeRequest, returned: URLSearchParams, more = {}): Promise<Tokens> {
    if (returned.has('error')) throw new Error(`The provider said ${quote(`${returned.get('error')}`, 60)}.`);
    const [metadata, client] = [this.#metadata, this.#client];
    const code = oauth.validateAuthResponse(metadata, client, returned, oauth.skipStateCheck);
    const options = this.#options(metadata.token_endpoint, more);
    const reply = await replyOf(
      oauth.authorizationCodeGrantRequest(metadata, client, this.#authentication, code, callback, verifier, options),
    );
    const tokens = tokensIn(reply, this.#registration.readTokens);
    if (!tokens) throw new Error(withoutTokens(reply));
    return tokens;
  }

  /** Undefined if the grant has been revoked or has run out. An outage, or a refusal of this client, is thrown. */
  async refresh(refreshToken: string, more = {}): Promise<Tokens | undefined> {
    const { refreshEndpoint = this.#metadata.token_endpoint, readTokens } = this.#registration;
    const metadata = { ...this.#metadata, token_endpoint: refreshEndpoint };
    const options = this.#options(refreshEndpoint, more);
    const reply = await replyOf(
      oauth.refreshTokenGrantRequest(metadata, this.#client, this.#authentication, refreshToken, options),
    );
    const tokens = tokensIn(reply, readTokens);
    return tokens && { ...tokens, refreshToken: tokens.refreshToken ?? refreshToken };
  }

  /** RFC 7009. A provider without that endpoint is not asked. */
  async revoke({ token, refreshToken }: Pick<Tokens, 'token' | 'refreshToken'>): Promise<void> {
    const endpoint = this.#metadata.revocation_endpoint;
    if (!endpoint) return;
    const options = this.#options(endpoint, { token_type_hint: refreshToken ? 'refresh_token' : 'access_token' });
    await oauth.processRevocationResponse(
      await oauth.revocationRequest(this.#metadata, this.#client, this.#authentication, refreshToken ?? token, options),
    );
  }

  /** The checked claims of the reply's ID token. With a nonce there must be one; a refresh may come without. */
  async claimsIn({ reply }: Tokens, nonce?: string): Promise<oauth.IDToken | undefined> {
    const metadata = { ...this.#metadata, issuer: issuerOf(this.#metadata, reply.id_token) };
    const response = Response.json(reply);
    const checked = nonce
      ? await oauth.processAuthorizationCodeResponse(metadata, this.#client, response, { expectedNonce: nonce })
      : await oauth.processRefreshTokenResponse(metadata, this.#client, response);
    return oauth.getValidatedIdTokenClaims(checked);
  }

  /** What the provider's userinfo endpoint says of this subject, if it has one that takes this token. */
  async userInfo({ token }: Tokens, subject: string): Promise<oauth.UserInfoResponse | undefined> {
    const endpoint = this.#metadata.userinfo_endpoint;
    if (!endpoint) return undefined;
    const response = await oauth.userInfoRequest(this.#metadata, this.#client, token, limitsAt(endpoint));
    // A token that was asked for an API of the owner's is of no use there.
    if (response.status === 401 || response.status === 403) return undefined;
    return oauth.processUserInfoResponse(this.#metadata, this.#client, subject, response);
  }

  #options(endpoint: string | undefined, additionalParameters: Record<string, string>) {
    const { tokenBody, headers: own } = this.#registration;
    const send = (url: string, init: oauth.CustomFetchOptions<'POST', URLSearchParams>) => {
      const headers = new Headers(own);
      for (const [name, value] of Object.entries(init.headers)) headers.set(name, value);
      if (tokenBody) headers.set('content-type', 'application/json');
      return fetch(url, {
        ...init,
        headers,
        body: tokenBody ? JSON.stringify(Object.fromEntries(init.body)) : init.body,
      });
    };
    return { ...limitsAt(endpoint ?? this.#metadata.issuer), additionalParameters, [oauth.customFetch]: send };
  }
}

const limitsAt = (endpoint: string) => ({
  signal: () => AbortSignal.timeout(TOKEN_TIMEOUT),
  [oauth.allowInsecureRequests]: isLoopback(new URL(endpoint)),
});

async function replyOf(request: Promise<Response>): Promise<TokenReply> {
  const response = await request;
  const body = parseJson(await response.text());
  return { status: response.status, body: isRecord(body) ? body : {} };
}

function authenticationOf({ metadata, clientId, clientSecret, clientAuth }: Registration): oauth.ClientAuth {
  if (!clientSecret) return oauth.None();
  if (!clientAuth && metadata.token_endpoint_auth_methods_supported?.includes('client_secret_post'))
    return oauth.ClientSecretPost(clientSecret);
  // RFC 6749 has both parts form-encoded, and many providers never decode them. So only what a decoder would misread is
  // escaped, where the library also escapes the `-` and `_` of most secrets.
  const escaped = (text: string) => text.replace(/[%+:]|[^ -~]+/g, encodeURIComponent);
  const basic = `Basic ${btoa(`${escaped(clientId)}:${escaped(clientSecret)}`)}`;
  return (_metadata, _client, _body, headers) => headers.set('authorization', basic);
}

/** Where one endpoint serves all tenants, an ID token's issuer must be that of the tenant which it names. */
function issuerOf({ issuer, tenantIssuer }: Metadata, idToken: unknown): string {
  if (!tenantIssuer) return issuer;
  const { tid } = Object(parseJson(Buffer.from(String(idToken).split('.')[1] ?? '', 'base64url').toString()));
  return tenantIssuer.replace(TENANT, () => encodeURIComponent(tid));
}
