import { isUnavailable } from './refusal.ts';
import { SECOND } from './time.ts';

const PAUSES = [50, 200];

// A Durable Object's errors carry `retryable` and `overloaded`. D1's have only their text.
const PASSING =
  /Network connection lost|object to be reset|reset because its code was updated|transient issue|Replica disconnected|because client disconnected/i;
const OVERLOADED = /overloaded|exceeded timeout/i;

const causeOf = (failure: Error): { retryable?: boolean; overloaded?: boolean } => Object(failure.cause);

/** Storage failed, and not because it has too much to do, which another try would make worse. */
const isNotOverload = (failure: unknown): failure is Error =>
  isUnavailable(failure) && !causeOf(failure).overloaded && !OVERLOADED.test(String(failure.cause));

/** Storage failed in a way that Cloudflare says will pass, as it does during every deploy. */
const isRetryable = (failure: unknown): boolean =>
  isNotOverload(failure) && (causeOf(failure).retryable === true || PASSING.test(String(failure.cause)));

/** For storage calls that are safe to repeat. */
export async function withRetry<T>(work: () => Promise<T>, shouldRetry = isRetryable, pauses = PAUSES): Promise<T> {
  for (const pause of pauses) {
    try {
      return await work();
    } catch (failure) {
      if (!shouldRetry(failure)) throw failure;
    }
    await scheduler.wait(pause * (0.5 + Math.random()));
  }
  return work();
}

/** Reads until `isDone` accepts what was read, and returns that. The pauses double, from `firstPause` up to a second. */
export async function poll<T>(
  read: () => Promise<T>,
  isDone: (found: T, nextPause: number) => boolean,
  firstPause = 50,
): Promise<T> {
  for (let pause = firstPause; ; pause = Math.min(2 * pause, SECOND)) {
    const found = await read();
    if (isDone(found, pause)) return found;
    await scheduler.wait(pause);
  }
}
