import type { Reply } from '../connections/reply.ts';
import type { ApiPage } from './bookmark.ts';
import { itemsIn, leavesOf, lettersOf, OFFSET_PARAMETER, PAGE_PARAMETER, saysMore } from './cursor.ts';
import { digestOf, identitiesOf, idsOf } from './identity.ts';
import { isShallow } from './parts.ts';

// The next page of an API that names none, and leaves the caller to count items or pages.

export const SIZE_PARAMETER = /(limit|perpage|pagesize|pagelen|maxresults)$|^(size|top|take|rows)$/;
const TOTAL = /total(count|results|items|records|entries|elements|hits|rows)?$/;
const TOTAL_PAGES = /(totalpages?|pagecount|lastpage|^(meta|paging|pagination)?pages)$/;
const THIS_PAGE = /^(x|meta|paging|pagination|metapagination)?(page(number)?|currentpage)$/;

export const isCounted = (parameter: string): boolean =>
  OFFSET_PARAMETER.test(lettersOf(parameter)) || PAGE_PARAMETER.test(lettersOf(parameter));

const wholeNumber = (value: unknown) => (/^\d{1,15}$/.test(String(value)) ? Number(value) : undefined);

const numberAt = (name: RegExp, facts: [string, unknown][]) =>
  facts
    .filter(([path, value]) => name.test(path) && typeof value !== 'object')
    .map(([, value]) => wholeNumber(value))
    .find((value) => value !== undefined);

/** Two pages with the same mark hold the same items. */
async function markOf({ body }: Reply): Promise<string | undefined> {
  const items = itemsIn(body);
  return items && isShallow(items) ? digestOf(identitiesOf(items)) : undefined;
}

/** A digest of the list's first (0) or last (-1) item. Without ids, two equal items may well be two things. */
async function markOfItem({ body }: Reply, place: 0 | -1): Promise<string | undefined> {
  const items = itemsIn(body);
  return items && isShallow(items) && idsOf(items) ? digestOf(items.at(place)) : undefined;
}

/** Whether the API has gone back over what was shown, because it counts from 1 and we counted from 0. */
export async function countsFromOne(reply: Reply, count: ApiPage['count']): Promise<boolean> {
  if (!count?.mayStartAtOne) return false;
  if (count.lastItem !== undefined) return count.lastItem === (await markOfItem(reply, 0));
  return repeatsPage(reply, count);
}

export const repeatsPage = async (reply: Reply, count: ApiPage['count']): Promise<boolean> =>
  count?.mark !== undefined && count.mark === (await markOf(reply));

/**
 * `sent` has the request's parameters. Where a reply leaves it open whether more follows, or where, this errs towards a
 * page that is empty or comes again, which the next read finds out, and never towards one that skips an item.
 */
export async function pageByCount(
  reply: Reply,
  parameter: string,
  sent: Record<string, unknown>,
  { count: earlier }: ApiPage,
): Promise<ApiPage | undefined> {
  const length = itemsIn(reply.body)?.length;
  const given = wholeNumber(sent[parameter]);
  if (!length || (given === undefined && sent[parameter] != null)) return undefined;

  const facts = [...leavesOf(reply.body), ...leavesOf(Object.fromEntries(reply.headers))];
  const isOffset = OFFSET_PARAMETER.test(lettersOf(parameter));
  const page = isOffset ? undefined : (given ?? numberAt(THIS_PAGE, facts));
  // A start that the caller gave may count from 1. Taking it so can offer an empty page, but skips no item.
  const offset = (given ?? 0) - (lettersOf(parameter).startsWith('start') ? 1 : 0);
  const skipped = Math.max(0, isOffset ? offset : ((page ?? 0) - 1) * length);
  const passed = (earlier?.passed ?? skipped) + length;

  function hasMore(length: number): boolean {
    const pages = isOffset ? undefined : numberAt(TOTAL_PAGES, facts);
    if (pages) return (page ?? 1) < pages;
    const total = numberAt(TOTAL, facts);
    if (total !== undefined && total >= passed) return total > passed;
    // Some APIs mean the whole list by this, and some the page.
    if ((numberAt(/^(odata)?count$/, facts) ?? 0) > passed) return true;
    const size = earlier?.size ?? numberAt(SIZE_PARAMETER, leavesOf(sent));
    // An API has a size of its own for a caller who names none, or too large a one. That is a round number.
    return (
      length >= (size ?? Infinity) ||
      (!earlier && length >= 10 && length % 5 === 0) ||
      length === numberAt(SIZE_PARAMETER, facts)
    );
  }
  if (!(saysMore(facts) ?? hasMore(length))) return undefined;

  const count = { passed, size: length, mark: await markOf(reply) };
  if (isOffset) {
    const lastItem = given ? undefined : await markOfItem(reply, -1);
    return { cursor: (given ?? 0) + length, count: lastItem ? { ...count, lastItem, mayStartAtOne: true } : count };
  }
  return page === undefined ? { cursor: 1, count: { ...count, mayStartAtOne: true } } : { cursor: page + 1, count };
}
