import type { Env } from '../base/env.ts';
import type { ServerInfo } from '../http/server-info.ts';
import type { MembershipRecord } from '../storage/memberships.ts';
import type { Account } from './subject.ts';
import type { Tokens } from './token-reply.ts';

// What sign-in needs of `defineSignIn`. connections/ implements it, because the provider's token is stored as a connection.

declare module '../http/server-info.ts' {
  interface ServerInfo {
    readonly signIn: SignIn;
  }
}

/** What the identity provider says of a person. */
export interface Claims {
  sub: string;
  /** Only an address that the provider has verified. */
  email?: string;
  [name: string]: unknown;
}

export interface Membership {
  org?: string;
  /** Restricted scopes. */
  grants?: string[];
}

/** A request's context, or what a task has in its place. */
export interface Host {
  env: Env;
  catalog: ServerInfo;
}

/** A person who has just come back from the provider. */
export interface Arrival {
  account: Account;
  claims: Claims;
  tokens: Tokens;
}

export interface SignIn {
  /** What to ask the provider for, beyond who the person is. */
  scopes(): string[];
  parameters: Record<string, string>;
  /** The owner's function, if there is one, with its answer checked. Undefined turns the person away. */
  admit?(host: Host, claims: Claims): Promise<Membership | undefined>;
  /** Stores the membership and the provider's token, and gives the membership's id. Undefined turns the person away. */
  enter(host: Host, arrival: Arrival): Promise<string | undefined>;
  /** The record as it stands now, for which the provider is asked if that is due. Undefined once it has ended. */
  current(host: Host, record: MembershipRecord): Promise<MembershipRecord | undefined>;
}
