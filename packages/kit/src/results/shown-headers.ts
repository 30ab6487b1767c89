import type { Reply } from '../connections/reply.ts';

const USEFUL =
  /(^|-)(location|etag|cursor|continuation|marker|next|pages?|pagination|offset|total|count|range|more|id|entityid)(-|$)|page-?token/;
const PLUMBING = /request|trace|correlation|session|cookie|rate-?limit|cache|client|^(cf|x-amz|x-b3|access-control)-/;
const MAX_CHARACTERS = 2000;

/** The headers in which APIs put what a caller needs next: a new record's address or id, a version, a cursor, a total. */
export function shownHeaders({ headers }: Pick<Reply, 'headers'>): Record<string, string> | undefined {
  let left = MAX_CHARACTERS;
  const shown = [...headers].filter(([name, value]) => {
    if (!USEFUL.test(name) || PLUMBING.test(name) || name.length + value.length > left) return false;
    left -= name.length + value.length;
    return true;
  });
  return shown.length > 0 ? Object.fromEntries(shown) : undefined;
}
