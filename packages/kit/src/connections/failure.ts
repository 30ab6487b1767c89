import type { Reply } from './reply.ts';

/**
 * Each says that the request changed nothing, except for `unavailable`: the API itself failed, perhaps half way.
 * `unauthorized` is a refusal of the credential, and `throttled` a request to slow down.
 */
export type FailureKind =
  | 'invalid_input'
  | 'not_found'
  | 'forbidden'
  | 'conflict'
  | 'declined'
  | 'limit_exceeded'
  | 'unauthorized'
  | 'throttled'
  | 'unavailable';

export interface Failure {
  kind: FailureKind;
  /** The API's words, if they are not in the usual fields. */
  message?: string;
  /** Milliseconds until another try, if not in the usual headers. */
  wait?: number;
  /** A write may have been carried out all the same, in whole or in part. */
  mayHaveActed?: boolean;
}

export interface Asked {
  method: string;
  url: URL;
  isWrite: boolean;
  body?: string;
}

/** Reads a reply as a success or a failure. `usual` is the failure that the kit sees in it. Return undefined to keep that reading. */
export type ReadReply = (
  reply: Reply,
  request: Asked & { usual?: Failure },
) => 'success' | FailureKind | Failure | undefined;

/** The first match wins. So `invalid_auth` is `unauthorized`, and `internal_limit_exceeded` is a failure of the server. */
const NAMES: [RegExp, FailureKind][] = [
  [
    /internal|fatal|unavailable|time.?out|timed.?out|server.?error|network|partial|went.wrong|^unknown(.error)?$/i,
    'unavailable',
  ],
  [/rate.?limit|throttl|too.many.requests/i, 'throttled'],
  [/unauthenticated|authentication|not.authed|invalid.(auth|token)$|token.(expired|revoked)/i, 'unauthorized'],
  [/forbidden|unauthorized|permission|denied|scope|not.(allowed|accessible|authorized)|restricted/i, 'forbidden'],
  [/not.?found|^no.such/i, 'not_found'],
  [/conflict|already|taken|duplicate/i, 'conflict'],
  [/too.(long|large|many)|exceeded/i, 'limit_exceeded'],
  [/invalid|validation|unprocessable|bad.(user.input|request)|parse.failed|user.error|missing/i, 'invalid_input'],
];

/** The kind that an API's own error code names, such as `channel_not_found` or `RATE_LIMITED`. */
export const kindNamed = (code: unknown): FailureKind | undefined =>
  typeof code === 'string' ? NAMES.find(([name]) => name.test(code.slice(0, 200)))?.[1] : undefined;
