import { randomHex, type SigningKeys, sha256 } from '../../base/crypto.ts';
import { signedValueIn, signValue } from '../../base/signed-value.ts';
import { SECOND } from '../../base/time.ts';
import { appName } from '../app-name.ts';

// Anyone may register, so a registration is not stored: the client's id holds it, signed.

/** As much of the library's record of a client as any check or page reads. */
export interface Client {
  clientId: string;
  redirectUris: string[];
  clientName?: string;
  tokenEndpointAuthMethod: string;
  authMethodExplicit?: boolean;
  /** The SHA-256 of a long random secret, which gives nothing away. */
  clientSecret?: string;
  grantTypes: string[];
  responseTypes: string[];
  registrationDate?: number;
}

/** It goes into every authorization URL. */
export const MAX_ID_LENGTH = 4000;

/** What fits in a key of KV, after "client:". */
const MAX_STORED_ID_LENGTH = 505;

/** The id by which storage knows a client: in its record, that record's key, and its grants and tokens. */
export const storedId = (id: string): string =>
  id.length > MAX_STORED_ID_LENGTH && !URL.canParse(id) ? `long-${sha256(id)}` : id;

/** Names are short and default values are left out, because some hosts have little room for an id. */
interface Packed {
  /** Random, so that two registrations are two clients. */
  i: string;
  u: string[];
  n?: string;
  m?: string;
  /** The client named no method, so it may send its secret in either way. */
  e?: 1;
  s?: string;
  g?: string[];
  r?: string[];
}

const GRANT_TYPES = ['authorization_code', 'refresh_token'];
const RESPONSE_TYPES = ['code'];
const unlessDefault = <T>(value: T, fallback: T) => (String(value) === String(fallback) ? undefined : value);

export function clientIdFor(keys: SigningKeys, client: Client): string {
  const packed: Packed = {
    i: randomHex(8),
    u: client.redirectUris,
    n: client.clientName && appName(client.clientName),
    m: unlessDefault(client.tokenEndpointAuthMethod, 'none'),
    e: client.authMethodExplicit ? undefined : 1,
    s: client.clientSecret,
    g: unlessDefault(client.grantTypes, GRANT_TYPES),
    r: unlessDefault(client.responseTypes, RESPONSE_TYPES),
  };
  return signValue(keys, 'client', packed);
}

export function clientWithId(keys: SigningKeys, clientId: string): Client | undefined {
  const packed = signedValueIn<Packed>(keys, 'client', clientId);
  if (!packed) return undefined;
  return {
    clientId: storedId(clientId),
    redirectUris: packed.u,
    // Pages would otherwise show the whole id.
    clientName: packed.n || packed.i,
    tokenEndpointAuthMethod: packed.m ?? 'none',
    authMethodExplicit: packed.e ? undefined : true,
    clientSecret: packed.s,
    grantTypes: packed.g ?? GRANT_TYPES,
    responseTypes: packed.r ?? RESPONSE_TYPES,
    registrationDate: Math.floor(Date.now() / SECOND),
  };
}
