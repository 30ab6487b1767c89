import type { Scope } from '../auth/principal.ts';
import type { ReadTokens } from '../auth/token-reply.ts';
import type { Env } from '../base/env.ts';
import { SIGN_IN_TOKEN } from '../storage/memberships.ts';
import type { ReadReply } from './failure.ts';
import type { Path } from './path.ts';
import type { Provider } from './provider.ts';
import type { Spelling } from './spelling.ts';
import type { Holder } from './vault.ts';

export type KeyPlace = { header: string; prefix?: string } | { query: string };

interface Common {
  /** Lower case. It names the connection's page and its settings, such as NAME_BASE_URL. */
  name: string;
  /** What people call the API. */
  title?: string;
  /** Credentials go to this origin and no other. A function gives each organisation its own. NAME_BASE_URL overrides it. */
  baseUrl: string | ((tenant: { org: string; env: Env }) => string);
  /** Sent with every request, such as the API's version. */
  headers?: Record<string, string>;
  /** Where the credential goes, if not in `Authorization: Bearer`. For `basic` it is `USER:PASSWORD`, and for a list `KEY:KEY`. */
  sendAs?: KeyPlace | KeyPlace[] | 'basic';
  /** How lists and objects are written in a query or a form. The default is `repeat`. */
  spelling?: Spelling;
  /** The header that carries a write's idempotency key. The default is `Idempotency-Key`. */
  idempotencyHeader?: string | false;
  /** Milliseconds for a request with its retries. Inside `perform`, the tool's own `timeout` applies. */
  timeout?: number;
  /** For an API whose failures the usual reading gets wrong. */
  readReply?: ReadReply;
  /** A provider's defaults for these options, such as `slackDialect`. */
  dialect?: Dialect;
}

/** What a provider's own way of revoking a grant may need. */
interface Revocation {
  token: string;
  clientId: string;
  clientSecret?: string;
  baseUrl: URL;
}

/** How a provider speaks OAuth. */
export interface OAuthOptions {
  /** Where the endpoints are discovered. The default is the origin of the base URL. */
  issuer?: string;
  /** For a provider without discovery. Each may be relative to the base URL. `revocation` is that of RFC 7009. */
  endpoints?: { authorization: string; token: string; refresh?: string; revocation?: string };
  /** More for the authorization request, such as Google's `access_type: 'offline'`. */
  parameters?: Record<string, string>;
  /** The parameters that ask for the scopes, if not `scope` with spaces between them. */
  askFor?(scopes: string[]): Record<string, string>;
  /** For a provider that takes the client's secret only in a Basic header, and does not say so by discovery. */
  clientAuth?: 'basic';
  /** For a token endpoint that takes no form. */
  tokenBody?: 'json';
  readTokens?: ReadTokens;
  /** The request that revokes a grant, at a provider that does not follow RFC 7009. */
  revoke?(grant: Revocation): Request;
}

interface Granted {
  /** The provider's scopes to ask for. */
  scopes?: string[];
  /**
   * For a provider whose token reply says where the person's API is. `baseUrl` is then only where they sign in.
   * @example baseUrlIn: ({ instance_url }) => `${instance_url}/services/data/v62.0`
   */
  baseUrlIn?(reply: Record<string, unknown>): string;
}

interface Connected {
  /** Makes it the organisation's: all members use one credential, which only a holder of this restricted scope can set. */
  connectedBy?: Scope;
}

/** Each user's own grant. The settings NAME_CLIENT_ID and NAME_CLIENT_SECRET identify this server. */
export interface OAuthDefinition extends Common, OAuthOptions, Granted, Connected {
  auth: 'oauth';
}

/** The token that the identity provider gave this server when the user signed in. It is never a host's token. */
interface SignInTokenDefinition extends Common, Granted {
  auth: 'sign-in';
}

/** Each user's own API key. */
interface KeyDefinition extends Common, Connected {
  auth: 'key';
  /** Tells a person where to get a key. */
  help?: string;
  /** A read that any valid key may make. It validates a key when it is entered, and again before deleting it after a 401. */
  check?: Path;
}

/** One credential for the whole server, in the secret NAME_API_KEY, or none at all. */
interface ServerDefinition extends Common {
  auth: 'secret' | 'none';
}

export type ConnectionDefinition = OAuthDefinition | SignInTokenDefinition | KeyDefinition | ServerDefinition;

/** What is the same for every connection to one provider. */
export type Dialect = Omit<Common, 'name' | 'baseUrl' | 'dialect'> & OAuthOptions;

export const BEARER = { header: 'Authorization', prefix: 'Bearer ' };

interface Completed {
  title: string;
  /** Set for `auth: 'oauth'`. Erasure revokes grants through it, and so needs no import of the OAuth client. */
  openProvider?(holder: Holder): Promise<Provider>;
}

/** A connection's definition, with its defaults filled in. */
export type Api<Definition = ConnectionDefinition> = Definition & Granted & Connected & Completed;

/** Every connection that the project defines, by name. It is complete once the modules have loaded. */
export const apis = new Map<string, Api>();

export const signInApis = (): Api[] => [...apis.values()].filter(({ auth }) => auth === 'sign-in');

/** Stands for all connections with `auth: 'sign-in'`, which share one credential. */
export const SIGN_IN_API: Api = { name: SIGN_IN_TOKEN, title: 'The identity provider', auth: 'sign-in', baseUrl: '' };

/** Whether the credential is stored for a user or an organisation. */
export const isStored = ({ auth }: Pick<Api, 'auth'>): boolean => auth !== 'secret' && auth !== 'none';

/** Whether a person connects it on its page. */
export const isPersonal = ({ auth }: Pick<Api, 'auth'>): boolean => auth === 'oauth' || auth === 'key';

export const isConnectionName = (name: string): boolean =>
  /^[a-z][a-z\d]*([_-][a-z\d]+)*$/.test(name) && name.length <= 30 && !/^sign[_-]in/.test(name);

export function checkConnectedBy(restrictedScopes: Record<string, string>): void {
  for (const { name, connectedBy } of apis.values())
    if (connectedBy && !Object.hasOwn(restrictedScopes, connectedBy))
      throw new Error(
        `The connection ${name} is connected by "${connectedBy}", which no feature lists under "restrictedScopes". Anyone can give themselves an ordinary scope.`,
      );
}
