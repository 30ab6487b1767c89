import { covers } from '../auth/principal.ts';
import { Refusal } from '../base/refusal.ts';
import { requireSettings } from '../base/settings.ts';
import type { BaseContext } from '../call/base-context.ts';
import { ungated } from '../outside/gate.ts';
import { type Api, isStored } from './definition.ts';
import { connectUrl } from './links.ts';
import { providerOf } from './provider.ts';
import { badSetting, baseUrlOf, requireOneOrigin, requireSetting, settingName } from './settings.ts';
import { type Stored, Vault } from './vault.ts';

/** A call or a task. */
export type Caller = BaseContext<string | undefined>;

/** Whether a header can carry the token. For any other, the runtime would throw an error that quotes it. */
export const isSendable = (token: string): boolean => /^[ -~]{1,4096}$/.test(token);

/** A credential that the API has refused for one request. It `isDead` if the connection's `check` was refused too. */
interface Refused {
  token: string;
  isDead?: boolean;
  said: string;
}

/** Finds the credential for a call, and keeps it for the rest of that call or, in a task, of that step. */
export class Credentials {
  readonly #api: Api;
  readonly #kept = new WeakMap<Caller, { at: number; stored?: Stored }>();

  constructor(api: Api) {
    this.#api = api;
  }

  /** The page to send the user to, unless their credential is unexpired or can be refreshed. */
  async missing(call: Caller): Promise<{ url: string; message: string } | undefined> {
    const api = this.#api;
    // These two throw if the caller has no base URL or the server no key, so that the call fails before any question.
    if (typeof api.baseUrl === 'function') baseUrlOf(api, call);
    if (!isStored(api)) this.#serverToken(call);
    if (!isStored(api) || (await this.#load(call))) return undefined;
    this.#requireAbleToConnect(call);
    const message = api.connectedBy
      ? `Connect ${api.title} for everyone in ${call.org}.`
      : `Connect your ${api.title} account, so that this server can act there as you.`;
    return { url: connectUrl(call, api.name), message };
  }

  /** For a connection with `baseUrlIn`, whose credential says where it goes. */
  async baseUrl(call: Caller): Promise<URL> {
    return this.#baseUrlFor(call, await this.#require(call));
  }

  async token(call: Caller, to: URL): Promise<string | undefined> {
    return isStored(this.#api) ? this.#tokenFor(call, to, await this.#require(call)) : this.#serverToken(call);
  }

  /** Gives another token to try, or throws. */
  async replace(call: Caller, to: URL, { token, isDead, said }: Refused): Promise<string> {
    if (!isStored(this.#api)) throw badSetting(settingName(this.#api, 'API_KEY'), `was refused by ${this.#api.title}`);
    // Another request of the same call may have replaced it already.
    const kept = this.#kept.get(call)?.stored;
    if (kept?.token !== token) return this.#tokenFor(call, to, kept ?? this.#askToConnect(call));
    if (!kept.refreshToken && !isDead) {
      // Some endpoints answer 401 to anyone but an administrator, so one 401 is no reason to delete the credential.
      const doubt = "Either the user's credential no longer works, or their account may not do this.";
      this.#askToConnect(call, `${said} ${doubt} If other tools fail too, ask them to connect again at this link.`);
    }
    return this.#tokenFor(call, to, this.#keep(call, await this.#renew(call, kept)) ?? this.#askToConnect(call));
  }

  async #require(call: Caller): Promise<Stored> {
    const kept = this.#kept.get(call);
    const stored = kept?.at === call.now ? kept.stored : undefined;
    return stored ?? (await this.#load(call)) ?? this.#askToConnect(call);
  }

  #baseUrlFor(call: Caller, { baseUrls }: Stored): URL {
    const named = baseUrls?.[this.#api.name];
    return named ? new URL(named) : baseUrlOf(this.#api, call);
  }

  /** A refresh can name another address than the one that the request was made for. */
  #tokenFor(call: Caller, to: URL, stored: Stored): string {
    if (this.#baseUrlFor(call, stored).origin === to.origin) return stored.token;
    throw new Refusal('unavailable', `${this.#api.title} has moved this account to another address. Try again.`);
  }

  async #load(call: Caller): Promise<Stored | undefined> {
    const stored = await new Vault(this.#api, call).read();
    const hasExpired = stored?.expiresAt && stored.expiresAt <= Date.now();
    return this.#keep(call, hasExpired ? await this.#renew(call, stored) : stored);
  }

  /** A credential that was given for another address counts as none. */
  #keep(call: Caller, found: Stored | undefined): Stored | undefined {
    const api = this.#api;
    const named = found?.baseUrls?.[api.name];
    const fits = named
      ? api.baseUrlIn || new URL(named).origin === baseUrlOf(api, call).origin
      : api.auth !== 'sign-in';
    const stored = fits ? found : undefined;
    this.#kept.set(call, { at: call.now, stored });
    return stored;
  }

  #renew(call: Caller, stale: Stored): Promise<Stored | undefined> {
    const api = this.#api;
    const vault = new Vault(api, call);
    return ungated(async () => {
      // The provider is discovered first, because the refresh's lease is too short to include that.
      const provider = stale.refreshToken ? await providerOf(api, call) : undefined;
      return provider ? (await import('./refresh.ts')).refresh(api, provider, vault, stale) : vault.drop(stale);
    });
  }

  #serverToken({ env, org }: Caller): string | undefined {
    if (this.#api.auth === 'none') return undefined;
    requireOneOrigin(this.#api, { env, org });
    const name = settingName(this.#api, 'API_KEY');
    const token = requireSetting(env, name);
    if (!isSendable(token)) throw badSetting(name, 'holds a character that no API key has');
    return token;
  }

  /** Throws, with another remedy, if the connection's page could not help this caller. */
  #requireAbleToConnect(call: Caller, why?: string): void {
    const { name, title, auth, connectedBy } = this.#api;
    if (connectedBy && !covers(call.scopes, connectedBy)) {
      const problem = why ?? `The organisation has no working connection to ${title}.`;
      const remedy = `Someone who has the permission ${connectedBy} must open this link. Then repeat the call.`;
      throw new Refusal('connection_required', `${problem} ${remedy}\nconnect_url: ${connectUrl(call, name)}`);
    }
    if (auth !== 'sign-in') return;
    // A user from an identity provider has a colon in their name, and an access key's user has none.
    if (!call.user?.includes(':'))
      throw new Refusal('forbidden', `${title} is reached with a person's own sign-in, and an access key has none.`);
    // An outside issuer's tokens are made for this server, and must not be passed on.
    if (requireSettings(call.env).SIGN_IN === 'external')
      throw badSetting('SIGN_IN', `must be github or oidc for the connection ${name}, whose auth is 'sign-in'`);
  }

  #askToConnect(call: Caller, why?: string): never {
    const { name, title } = this.#api;
    this.#requireAbleToConnect(call, why);
    const none = `The user has no working connection to ${title}. Ask them to open this link, and then repeat the call.`;
    throw new Refusal('connection_required', `${why ?? none}\nconnect_url: ${connectUrl(call, name)}`);
  }
}
