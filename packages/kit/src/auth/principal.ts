/** A verified caller. Tools see this, and never the credential or the way of signing in. */
export interface Principal {
  /** An access key's user, `github:ID` or `ISSUER#SUBJECT`. A key's user has no colon, so none can pass for another. */
  user: string;
  /** The organisation that they act in, if their credential names one. */
  org?: string;
  scopes: string[];
  /** Those of `scopes` that the operator has granted. */
  granted?: string[];
  /** The restricted scopes that `admit` gave for the provider's claims. */
  claimed?: string[];
  /** The id of the membership that the credential ends with, if it is from GitHub or OpenID Connect. */
  membership?: string;
  /** When the credential stops working, if it does. */
  expiresAt?: number;
  /** The OAuth client that holds the credential: the name that it gave itself, or its id at an outside issuer. */
  app?: string;
  /** That client's id, for a token that this server issued. */
  clientId?: string;
  /** The id of the OAuth grant that such a token is from. */
  appGrant?: string;
  /** The scopes that an access key was made with, if it names them. No grant of the operator's goes beyond these. */
  ceiling?: string[];
  /** The SHA-256 of the access key that the credential is, or was given out for. */
  keyHash?: string;
  /** When storage last said that the credential works. */
  checkedAt?: number;
}

export type Scope = `${string}:${string}`;

/** Who may use something: anyone, any verified caller, or one with this scope. */
export type Access = 'public' | 'signed-in' | Scope;

/** `x:write` includes `x:read`. */
export const covers = (scopes: string[], scope: string): boolean =>
  scopes.includes(scope) || scopes.includes(scope.replace(/:read$/, ':write'));

/** What is left of `wanted` for someone who holds only `held`: `x:write` falls back to `x:read`. */
export function narrow(wanted: string[], held: string[]): string[] {
  const allowed = (scope: string) => [scope, scope.replace(/:write$/, ':read')].find((each) => covers(held, each));
  return [...new Set(wanted.flatMap((scope) => allowed(scope) ?? []))];
}

export function permits(principal: Principal | undefined, access: Access): boolean {
  if (access === 'public') return true;
  return principal !== undefined && (access === 'signed-in' || covers(principal.scopes, access));
}

/** Whether the principal has each of the server's ordinary scopes. */
export const hasAllScopes = (server: { scopes: Record<string, string> }, { scopes }: Principal): boolean =>
  Object.keys(server.scopes).every((scope) => covers(scopes, scope));
