import sql, { type Sql } from 'sql-template-tag';
import { randomHex } from '../base/crypto.ts';
import type { Env } from '../base/env.ts';
import { inOrg, orgAsOwner, type Party } from '../base/org.ts';
import { DefinitionError } from '../base/refusal.ts';
import { requireNotErased } from '../storage/erasures.ts';
import { SIGN_IN_TOKEN } from '../storage/memberships.ts';
import { d1Store, type Row, transact } from '../storage/store.ts';
import type { Api } from './definition.ts';
import { decrypt, encrypt, keysFor, requireKeys } from './encryption.ts';
import { baseUrlOf, requireOrg } from './settings.ts';

export interface Credential {
  /** An API key or an access token. */
  token: string;
  refreshToken?: string;
  expiresAt?: number;
  /** The OAuth client that the grant was given to. */
  clientId?: string;
  /** By connection: the address that a token reply named, or that a sign-in's token was given for. */
  baseUrls?: Record<string, string>;
  /** Of a sign-in's token: its last refresh, from which the person's claims are read. */
  refreshed?: { at: number; idToken?: unknown };
}

export interface Stored extends Credential {
  version: string;
  leaseUntil?: number;
}

/** Whose row of `core_connections` holds the credential that this party uses, and under which name. */
export function rowOf(api: Pick<Api, 'name' | 'title' | 'auth' | 'connectedBy'>, { user, org }: Party) {
  if (api.connectedBy) return { user: orgAsOwner(requireOrg(api, org)), name: api.name };
  if (user !== undefined) return { user, name: inOrg(api.auth === 'sign-in' ? SIGN_IN_TOKEN : api.name, org) };
  const remedy = 'What uses it cannot be public, and a job must go through job.as(user).';
  throw new DefinitionError(`The connection ${api.name} acts as a user. ${remedy}`);
}

/** What the encryption is bound to. It includes the origin, so a new base URL is never sent the old one's credential. */
export const boundTo = (user: string, { name, auth }: Pick<Api, 'name' | 'auth'>, url?: URL): string[] => [
  'credential',
  user,
  name,
  auth,
  url?.origin ?? '',
];

export type Holder = Party & { env: Env };

/** A sign-in's token serves several connections, so it lists their addresses itself. */
export function bindingOf(api: Api, holder: Holder): string[] {
  const { user, name } = rowOf(api, holder);
  return boundTo(user, { name, auth: api.auth }, api.auth === 'sign-in' ? undefined : baseUrlOf(api, holder));
}

/** One user's or organisation's credential for one connection. A change applies only if the row still has the version that was read. */
export class Vault {
  readonly #env: Env;
  readonly #keys: object;
  readonly #party: Party;
  readonly #key: { user: string; name: string };
  readonly #boundTo: string[];
  readonly #row: Sql;
  readonly #openedAt = Date.now();

  constructor(api: Api, { env, user, org }: Holder) {
    this.#env = env;
    this.#party = { user, org };
    this.#key = rowOf(api, this.#party);
    this.#keys = keysFor(api, env);
    requireKeys(this.#keys);
    this.#boundTo = bindingOf(api, { env, user, org });
    this.#row = sql`user = ${this.#key.user} AND name = ${this.#key.name}`;
  }

  /** A credential that cannot be decrypted counts as missing. Its row stays, in case the key is restored. */
  async read(): Promise<Stored | undefined> {
    const row = await this.#run(sql`SELECT encrypted, version, lease_until FROM core_connections WHERE ${this.#row}`);
    const opened = row && (await decrypt<Credential>(this.#keys, this.#boundTo, String(row.encrypted)));
    if (!row || !opened) return undefined;
    const stored = { ...opened.value, version: String(row.version), leaseUntil: Number(row.lease_until) || undefined };
    if (opened.isKeyOld) await this.#update(stored, sql`encrypted = ${await this.#encrypt(opened.value)}`);
    return stored;
  }

  /** `alongside` runs last in the same transaction. */
  async save(credential: Credential, alongside: Sql[] = []): Promise<Row[][]> {
    const { user, name } = this.#key;
    const insert = sql`
      INSERT OR REPLACE INTO core_connections (user, name, encrypted, version, connected_at)
      VALUES (${user}, ${name}, ${await this.#encrypt(credential)}, ${randomHex(8)}, ${Date.now()})`;
    const guards = requireNotErased({ ...this.#party, since: this.#openedAt });
    return transact(d1Store(this.#env.DB), [...guards, insert, ...alongside]);
  }

  /** Undefined if the user has removed the old one meanwhile, or connected again. */
  async replace(old: Stored, credential: Credential): Promise<Stored | undefined> {
    const version = randomHex(8);
    const change = sql`encrypted = ${await this.#encrypt(credential)}, version = ${version}, lease_until = NULL`;
    return (await this.#update(old, change)) ? { ...credential, version } : undefined;
  }

  /** Gives the credential that has taken its place meanwhile, if any. */
  async drop({ version }: Stored): Promise<Stored | undefined> {
    await this.#run(sql`DELETE FROM core_connections WHERE ${this.#row} AND version = ${version}`);
    return this.read();
  }

  /** True for the one caller who may refresh this version. */
  lease(stored: Stored, duration: number): Promise<boolean> {
    const now = Date.now();
    return this.#update(stored, sql`lease_until = ${now + duration}`, sql`coalesce(lease_until, 0) <= ${now}`);
  }

  async release(stored: Stored): Promise<void> {
    await this.#update(stored, sql`lease_until = NULL`);
  }

  #encrypt(credential: Credential): Promise<string> {
    return encrypt(this.#keys, this.#boundTo, credential);
  }

  async #update({ version }: Stored, change: Sql, condition = sql`true`): Promise<boolean> {
    const where = sql`${this.#row} AND version = ${version} AND ${condition}`;
    return (await this.#run(sql`UPDATE core_connections SET ${change} WHERE ${where} RETURNING 1`)) !== undefined;
  }

  async #run(statement: Sql): Promise<Row | undefined> {
    return (await transact(d1Store(this.#env.DB), [statement]))[0]?.[0];
  }
}
