import type { Env } from '../base/env.ts';
import { DefinitionError, Refusal } from '../base/refusal.ts';
import { secureUrl } from '../base/sign-in-settings.ts';
import { type Api, isStored } from './definition.ts';

// These are checked where they are used, so that a connection which is not set up stops only its own tools.

export const KEYS_SETTING = 'CONNECTION_KEYS';

type Suffix = 'BASE_URL' | 'CLIENT_ID' | 'CLIENT_SECRET' | 'API_KEY';

export const settingName = ({ name }: Pick<Api, 'name'>, suffix: Suffix): string =>
  `${name.toUpperCase().replaceAll('-', '_')}_${suffix}`;

/** What the operator has to set for this connection. A public OAuth client does without the client secret. */
export function settingsOf(api: Pick<Api, 'name' | 'auth'>): string[] {
  const own = { oauth: ['CLIENT_ID', 'CLIENT_SECRET'], secret: ['API_KEY'], key: [], 'sign-in': [], none: [] } as const;
  return [...(isStored(api) ? [KEYS_SETTING] : []), ...own[api.auth].map((suffix) => settingName(api, suffix))];
}

export const setting = (env: object, name: string): string | undefined =>
  String(Reflect.get(env, name) ?? '').trim() || undefined;

export const badSetting = (name: string, problem: string): Refusal =>
  new Refusal('unavailable', `The server's setting ${name} ${problem}. Only its operator can mend that.`);

export function requireSetting(env: object, name: string): string {
  const value = setting(env, name);
  if (value === undefined) throw badSetting(name, 'is missing');
  return value;
}

export const BASE_URL_RULE = 'must be an https URL, or http on localhost, with no user, query or fragment';

const Secure = secureUrl();

export function isBaseUrl(text: string): boolean {
  const url = URL.parse(text);
  return url !== null && url.href === url.origin + url.pathname && Secure.safeParse(text).success;
}

export function requireOrg({ title }: Pick<Api, 'title'>, org: string | undefined): string {
  if (org !== undefined) return org;
  throw new Refusal(
    'forbidden',
    `${title} is reached for an organisation, and your credential names none. Nothing was changed. Sign in as a member of one, or use a key that was made for one.`,
  );
}

export function baseUrlOf(api: Api, { env, org }: { env: object; org?: string }): URL {
  const name = settingName(api, 'BASE_URL');
  let override = setting(env, name);
  if (typeof api.baseUrl === 'function') {
    if (override && !override.includes('{org}'))
      throw badSetting(name, "must have {org} where an organisation's name goes");
    override = override?.replaceAll('{org}', requireOrg(api, org));
  }
  if (override && !isBaseUrl(override)) throw badSetting(name, BASE_URL_RULE);
  if (override) return new URL(override);
  if (typeof api.baseUrl === 'string') return new URL(api.baseUrl);
  const given = api.baseUrl({ org: requireOrg(api, org), env: env as Env });
  if (!isBaseUrl(given)) throw new DefinitionError(`The baseUrl of the connection ${api.name} ${BASE_URL_RULE}.`);
  return new URL(given);
}

/** A name that no organisation can have. It shows whether the origin depends on the name. */
const ANY_ORG = '-';

/** The server's one key was made for one origin, so it may not follow an address that changes with the organisation. */
export function requireOneOrigin(api: Api, { env, org }: { env: object; org?: string }): void {
  if (typeof api.baseUrl !== 'function') return;
  const { origin } = baseUrlOf(api, { env, org });
  if (origin === commonOrigin(api, env)) return;
  throw new DefinitionError(
    `The connection ${api.name} would send the server's one key to each organisation's own host. Give it auth: 'key' and "connectedBy", so that each has its own.`,
  );
}

/** Undefined for a function that knows only certain organisations. */
function commonOrigin(api: Api, env: object): string | undefined {
  try {
    return baseUrlOf(api, { env, org: ANY_ORG }).origin;
  } catch {
    return undefined;
  }
}

/** The address that a token reply names, if it names one that a credential may go to. */
export function baseUrlIn(api: Api, reply: Record<string, unknown>): string | undefined {
  const given = api.baseUrlIn?.(reply);
  return given && isBaseUrl(given) ? given : undefined;
}
