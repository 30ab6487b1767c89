import LinkHeader from 'http-link-header';
import { HIDDEN } from './mask.ts';

/** The address of the next page, as a `Link` header spells it. It may be relative. */
export function nextLinkIn(headers: Headers): string | undefined {
  try {
    // A link with an anchor is about some other resource.
    return LinkHeader.parse(headers.get('link') ?? '')
      .rel('next')
      .find(({ anchor }) => !anchor)?.uri;
  } catch {
    // A malformed header must not fail the reply, which may be that of a write.
    return undefined;
  }
}

/** A link's query, without the credential that the API may have repeated in it. */
export const queryOf = (link: string): [string, string][] =>
  [...new URLSearchParams(/\?([^#]*)/.exec(link)?.[1])].filter(([, value]) => value !== HIDDEN);

export function nextPageIn(headers: Headers): Record<string, string> | undefined {
  const query = queryOf(nextLinkIn(headers) ?? '');
  return query.length > 0 ? Object.fromEntries(query) : undefined;
}
