import { sign, verify } from '../base/crypto.ts';
import { orgAsOwner, type Party, partyId } from '../base/org.ts';
import { requireSettings } from '../base/settings.ts';
import type { BaseContext } from '../call/base-context.ts';
import { type Api, apis } from './definition.ts';
import { keysFor, requireKeys } from './encryption.ts';
import { requireSetting, settingName } from './settings.ts';

type Person = Pick<BaseContext, 'env' | 'origin'> & Party;

/** A link to an organisation's connection is for whoever may connect it there. */
const signedFor = (party: Party, name: string) => [
  party.org && apis.get(name)?.connectedBy ? orgAsOwner(party.org) : partyId(party),
  name,
];

export const connectPath = (name: string): string => `/account/connections/${name}`;

/** The redirect URI to register with a provider. Each connection has its own, so no provider can pose as another. */
export const callbackUrl = (origin: string, name: string): string => `${origin}${connectPath(name)}/callback`;

/** Throws, with the setting's name, if the connection's page cannot work yet. */
export function requireConnectable(api: Api, env: object): void {
  requireKeys(keysFor(api, env));
  if (api.auth === 'oauth') requireSetting(env, settingName(api, 'CLIENT_ID'));
}

/** The link grants nothing. Its signature only lets the page turn away anyone but the user whom it was made for. */
export function connectUrl(person: Person, name: string): string {
  const { env, origin } = person;
  const api = apis.get(name);
  if (api) requireConnectable(api, env);
  return `${origin}${connectPath(name)}?for=${sign(requireSettings(env).SIGNING_KEYS, 'connect', signedFor(person, name))}`;
}

export const isWholeSignature = (signature: string): boolean => /^[0-9a-f]{24}$/.test(signature);

export const isLinkFor = (person: Person, name: string, signature: string): boolean =>
  verify(requireSettings(person.env).SIGNING_KEYS, 'connect', signedFor(person, name), signature);
