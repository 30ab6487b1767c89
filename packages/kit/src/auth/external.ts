import { createRemoteJWKSet, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { Refusal } from '../base/refusal.ts';
import type { SignInSettings } from '../base/sign-in-settings.ts';
import { SECOND } from '../base/time.ts';
import { HttpError } from '../http/http-error.ts';
import type { RequestContext } from '../http/request-context.ts';
import { appName } from './app-name.ts';
import type { Principal } from './principal.ts';
import { discover, endpointOf, PROVIDER_TIMEOUT, providerFailed, userAt } from './provider.ts';
import { knownScopes, resourceOf } from './resource.ts';
import { CLAIMS_LIFETIME } from './subject.ts';
import { vouchedEmail, withVouchedEmail } from './vouched-email.ts';

/** Asymmetric algorithms only, so that the issuer's public key cannot be used to sign. */
const ALGORITHMS = [
  'RS256',
  'RS384',
  'RS512',
  'PS256',
  'PS384',
  'PS512',
  'ES256',
  'ES384',
  'ES512',
  'EdDSA',
  'Ed25519',
];

interface Verdict {
  /** The token's holder, if the token is valid. */
  principal?: Principal;
  /** For the log, if the issuer signed the token but a claim is wrong. The operator may have a setting to correct. */
  problem?: string;
}

/** Checks that the outside issuer made this token for this server. */
export async function verifyJwt(
  ctx: RequestContext,
  { SIGN_IN_ISSUER, SIGN_IN_AUDIENCE }: SignInSettings<'external'>,
  token: string,
): Promise<Verdict> {
  const metadata = await discover(SIGN_IN_ISSUER);
  const verified = await jwtVerify(token, keysAt(endpointOf(metadata, 'jwks_uri')), {
    issuer: metadata.issuer,
    audience: SIGN_IN_AUDIENCE ?? [resourceOf(ctx), `${resourceOf(ctx)}/`],
    algorithms: ALGORITHMS,
    // The issuer's clock may be ahead of ours. `authenticate` checks the expiry again, with no tolerance.
    clockTolerance: '30s',
  }).catch((failure): Verdict => {
    if (failure instanceof Refusal) throw failure;
    return failure instanceof errors.JWTClaimValidationFailed
      ? { problem: `A token was refused: ${failure.message}` }
      : {};
  });
  if (!('payload' in verified)) return verified;

  const { payload } = verified;
  const { sub, exp, iat = Infinity, cnf, client_id, azp } = payload;
  // A token with `cnf` is bound to a key, and counts only with a proof that this server does not check.
  if (typeof sub !== 'string' || sub === '' || exp === undefined || cnf !== undefined) return {};
  const scopes = knownScopes(ctx, scopesIn(payload));
  // RFC 9068 says `client_id`. Auth0, Entra and Keycloak say `azp`.
  const app = [client_id, azp].find((id) => typeof id === 'string');
  const principal = { user: userAt(SIGN_IN_ISSUER, sub), scopes, expiresAt: exp * SECOND, app: app && appName(app) };
  const { signIn } = ctx.catalog;
  if (!signIn.admit) return { principal };

  const member = await signIn.admit(ctx, withVouchedEmail({ ...payload, sub }, vouchedEmail(SIGN_IN_ISSUER, payload)));
  // After a 401, a host would only fetch the same token again.
  if (!member)
    throw new HttpError(403, 'not_allowed', 'Your account is not let in here. Ask whoever runs this server.');
  // Claims change only with a new token, so a long-lived token is cut short.
  const expiresAt = Math.min(principal.expiresAt, iat * SECOND + CLAIMS_LIFETIME);
  return { principal: { ...principal, org: member.org, claimed: member.grants, expiresAt } };
}

/** RFC 9068 says `scope`, as text. Some issuers say `scp`, and some give a list. */
const scopesIn = ({ scope, scp }: JWTPayload) =>
  [scope ?? scp].flat().flatMap((each) => (typeof each === 'string' ? each.split(' ') : []));

let keySet: { href: string; find: JWTVerifyGetKey } | undefined;

/** jose keeps the keys for ten minutes, and fetches them again for an unknown key at most every 30 seconds. */
function keysAt(url: URL): JWTVerifyGetKey {
  if (keySet?.href !== url.href) {
    keySet = { href: url.href, find: createRemoteJWKSet(url, { timeoutDuration: PROVIDER_TIMEOUT }) };
  }
  const { find } = keySet;
  return async (header, token) => {
    try {
      return await find(header, token);
    } catch (failure) {
      const isTokensFault =
        failure instanceof errors.JWKSNoMatchingKey || failure instanceof errors.JWKSMultipleMatchingKeys;
      throw isTokensFault ? failure : providerFailed(failure);
    }
  };
}
