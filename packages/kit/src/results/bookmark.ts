import { canonical } from '../base/canonical.ts';
import { Refusal } from '../base/refusal.ts';
import { signedValueIn, signValue } from '../base/signed-value.ts';
import { Call } from '../call/call.ts';
import type { Position } from './parts.ts';

/** One of the API's own pages. The first has neither. */
export interface ApiPage {
  link?: string;
  cursor?: string | number;
  /** Set if the cursor was found by counting. */
  count?: {
    /** How many items came before this page. */
    passed: number;
    /** The length of the page before, a digest of its items and, for an offset, one of its last item. */
    size: number;
    mark?: string;
    lastItem?: string;
    /** The cursor assumes that the API counts from 0, which is not yet known. */
    mayStartAtOne?: boolean;
  };
}

/** Where a read goes on. */
export interface Bookmark extends ApiPage {
  /** The position inside that page, a digest of what lies before it, and one of its outline. */
  at?: Position;
  seen?: string;
  outline?: string;
  /** The caller has heard that values change between reads, so only the outline must stay. */
  isLoose?: boolean;
}

export type AnyCall = Call<string | undefined>;

/**
 * Writes bookmarks as the text of `resume_from`, and reads them. One is signed for the user, the tool and the request,
 * since its link becomes the address of the next request, and would otherwise let a caller send any.
 */
export class Bookmarks {
  readonly #keys;
  readonly #facts: unknown[];

  constructor(call: AnyCall, request?: unknown) {
    const { settings, target } = Call.requestOf(call as Call);
    this.#keys = settings.SIGNING_KEYS;
    this.#facts = [call.user, call.org, target?.name, canonical(request).text];
  }

  write(bookmark: Bookmark): string {
    return signValue(this.#keys, 'bookmark', bookmark, this.#facts);
  }

  read(given: string | undefined): Bookmark {
    if (given === undefined) return {};
    const [, signed = ''] = /^["'`\s]*([\w-]+)["'`\s]*$/.exec(given) ?? [];
    const bookmark = signedValueIn<Bookmark>(this.#keys, 'bookmark', signed, this.#facts);
    if (bookmark) return bookmark;
    throw new Refusal(
      'invalid_input',
      'resume_from: is not from the next_page of this call. Give it unchanged, with the same other arguments as before, or leave it out for a new request.',
    );
  }
}
