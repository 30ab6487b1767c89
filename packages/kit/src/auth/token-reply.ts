import * as z from 'zod';
import { isRecord } from '../base/json.ts';
import { MINUTE, SECOND } from '../base/time.ts';

export interface TokenReply {
  status: number;
  /** Empty if it is not a JSON object. */
  body: Record<string, unknown>;
}

/**
 * Gives the object that holds `access_token`, `refresh_token` and `expires_in`, or 'revoked' if the provider has refused
 * the grant itself. Undefined leaves the reply to the usual reading.
 */
export type ReadTokens = (reply: TokenReply) => object | 'revoked' | undefined;

export interface Tokens {
  token: string;
  refreshToken?: string;
  expiresAt?: number;
  /** The provider's whole reply, which may also hold an ID token or the address of the person's API. Never log it. */
  reply: Record<string, unknown>;
}

// The library's own parser is too strict: providers send errors with status 200, and token types of their own.
const Fields = z.object({
  access_token: z.string().regex(/^[ -~]+$/),
  refresh_token: z.string().nullish(),
  expires_in: z.coerce.number().positive().optional().catch(undefined),
});

/** These codes mean that the person must sign in again. Any other may be the operator's mistake, or be temporary. */
const GRANT_CODE = /^(invalid_grant|(interaction|consent|login)_required|token_revoked)$/;
/** For providers that give a dead grant another code, as Atlassian and Gitea do, or none. */
const GRANT_WORDS = [
  /\binvalid_grant\b/,
  /(invalid|expired|revoked|unknown|bad|unable to parse)[ _]refresh.?token/i,
  /refresh.?token.(is |has |has been |was )?(invalid|expired|revoked)/i,
  /token (was|has) already (been )?used/i,
];

function usualReading({ status, body }: TokenReply): object | 'revoked' {
  // Slack's own `access_token` is its bot's.
  if (isRecord(body.authed_user) && body.authed_user.access_token) return body.authed_user;
  if (body.access_token || ![200, 400, 401, 403].includes(status) || body.error === 'invalid_client') return body;
  const said = JSON.stringify(body);
  return GRANT_CODE.test(String(body.error)) || GRANT_WORDS.some((words) => words.test(said)) ? 'revoked' : body;
}

/** Undefined if the grant is refused. Any other reply without a token is thrown. */
export function tokensIn(reply: TokenReply, read?: ReadTokens): Tokens | undefined {
  const found = read?.(reply) ?? usualReading(reply);
  if (found === 'revoked') return undefined;
  const fields = Fields.safeParse(found).data;
  if (!fields || reply.status >= 300) throw new Error(withoutTokens(reply));
  const lifetime = fields.expires_in && fields.expires_in * SECOND;
  return {
    token: fields.access_token,
    refreshToken: fields.refresh_token || undefined,
    // A little early, so that the token does not expire during a request.
    expiresAt: lifetime && Date.now() + lifetime - Math.min(lifetime / 10, MINUTE),
    reply: reply.body,
  };
}

/** For the log. It has only the error's code, since the rest of the reply may hold tokens. */
export function withoutTokens({ status, body: { error } }: TokenReply): string {
  const code = typeof error === 'string' && /^[\w .-]{1,60}$/.test(error) ? error : 'and no token';
  return `The token endpoint answered with status ${status} ${code}.`;
}
