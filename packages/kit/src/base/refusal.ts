import { type Limit, limitIn } from './limits.ts';
import { withShortQuotes } from './quote.ts';

export { quote } from './quote.ts';

export type RefusalCode =
  | 'invalid_input'
  | 'not_found'
  | 'expired'
  | 'forbidden'
  | 'connection_required'
  | 'conflict'
  | 'limit_exceeded'
  | 'confirmation_required'
  | 'confirmation_invalid'
  | 'confirmation_used'
  | 'declined'
  | 'idempotency_mismatch'
  | 'duplicate'
  | 'outcome_unknown'
  | 'unavailable'
  | 'internal';

interface RefusalOptions {
  /** In `perform`: the outside API certainly did nothing, so the call may be tried again. A write that
   * was not refused overrules this. */
  definite?: boolean;
  /** Goes to the log, never to the caller. */
  cause?: unknown;
  /** The text holds a question or a result, so no long quotation in it is shortened. */
  whole?: boolean;
}

/**
 * The one error whose text reaches a caller. Say what happened and what to do next.
 * @example throw new Refusal('conflict', 'That room is taken. Call search_rooms to find another.');
 */
export class Refusal extends Error {
  readonly code: RefusalCode;
  readonly explanation: string;
  readonly definite: boolean;

  constructor(code: RefusalCode, text: string, options: RefusalOptions = {}) {
    const { definite = false, cause, whole = code === 'confirmation_required' } = options;
    const explanation = whole ? text : withShortQuotes(text);
    super(`${code}: ${explanation}`, { cause });
    this.code = code;
    this.explanation = explanation;
    this.definite = definite;
  }
}

/** A tool asks for something that cannot be made safe. The caller and the log both learn what its author must change. */
export class DefinitionError extends Refusal {
  constructor(mistake: string, { definite }: Pick<RefusalOptions, 'definite'> = {}) {
    super('internal', `This tool has a mistake that its author must correct. ${mistake}`, {
      cause: new Error(mistake),
      definite,
    });
  }
}

export const RETRY_IS_SAFE = 'Try again shortly; with the same idempotency_key or confirmation, nothing is done twice.';

/** Storage is refused until tomorrow, or until the operator acts. */
export class LimitReached extends Refusal {
  readonly limit: Limit;

  constructor(limit: Limit, cause: unknown) {
    const advice = 'Try again only then; with the same idempotency_key or confirmation, nothing is done twice.';
    super('unavailable', `${limit.explanation} ${advice}`, { cause });
    this.limit = limit;
  }
}

export function unavailable(cause: unknown, text = `Storage did not answer. ${RETRY_IS_SAFE}`): Refusal {
  const limit = limitIn(cause);
  return limit ? new LimitReached(limit, cause) : new Refusal('unavailable', text, { cause });
}

/** Arguments that do not fit. `fields` says where, for the log, and holds none of the caller's values. */
export class InvalidArguments extends Refusal {
  readonly fields: string[];

  constructor(text: string, fields: string[]) {
    super('invalid_input', text);
    this.fields = fields;
  }
}

/** What a backup's triggers put into SQLite's error. Someone who writes with wrangler reads it too. */
export const PAUSED = 'core:paused: a backup is being taken. Try again in a minute';

export class Paused extends Refusal {
  constructor() {
    super('unavailable', 'A backup is being taken, so this change was not made. Try again in a minute.', {
      definite: true,
    });
  }

  /** A query builder wraps D1's error in its own. */
  static explains(failure: unknown): boolean {
    return [failure, Object(failure).cause].some((error) => String(error).includes(PAUSED));
  }
}

export const isRefusal = (failure: unknown, code: RefusalCode): failure is Refusal =>
  failure instanceof Refusal && failure.code === code;

/** A transaction that failed in this way may still have been committed. */
export const isUnavailable = (failure: unknown): failure is Refusal =>
  isRefusal(failure, 'unavailable') && !(failure instanceof Paused);

/** Makes a call to KV or a Durable Object, and turns its failure into `unavailable`. */
export async function reach<T>(storageCall: () => Promise<T>): Promise<T> {
  try {
    return await storageCall();
  } catch (cause) {
    throw cause instanceof Refusal ? cause : unavailable(cause);
  }
}
