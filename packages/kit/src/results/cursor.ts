import { isRecord } from '../base/json.ts';

// How a reply names its next page. Documents do not say, so this goes by the names that APIs have in common.

/** `nextPageToken` and `next_page_token` both give `nextpagetoken`, which the patterns here match. */
export const lettersOf = (name: string) => name.toLowerCase().replace(/[^a-z]/g, '');

export const CURSOR_PARAMETER =
  /^((start|next|page|pagination)?cursor|(next|page|nextpage|pagination|continuation)token|continuation|marker)$/;
export const OFFSET_PARAMETER = /^((page)?offset|skip|from|start(at|index|position|row|record)?)$/;
export const PAGE_PARAMETER = /^(page(number|num|no|index)?|currentpage)$/;
export const AFTER_PARAMETER = /^(starting|page)?after$/;
const CURSOR_FIELD = /(next(page|pagination)?(cursor|token|marker)|cursors?next|continuation(token)?)$/;
const AFTER_FIELD = /((next|cursors?)after|endcursor)$/;
const LINK_FIELD = /next(page)?(link|url|uri|href)?$/;
const MORE_FIELD = /(has(more|next|nextpage)|^more|moreitems\w*)$/;
const LAST_FIELD = /(^|is)last(page)?$/;
const LIST_FIELD = /(data|items|results|records|values?|entries|content|elements)$/;
const WRAPPERS = 3;

export const cursorIn = (headers: Headers): string | undefined =>
  [...headers].find(([name]) => CURSOR_FIELD.test(lettersOf(name)))?.[1];

/** The values that lie outside any list, each with its path as one word. */
export function leavesOf(value: unknown, path = '', depth = 0): [string, unknown][] {
  if (!isRecord(value)) return [[path, value]];
  if (depth === WRAPPERS) return [];
  return Object.entries(value).flatMap(([name, entry]) => leavesOf(entry, path + lettersOf(name), depth + 1));
}

/** The list that a reply is a page of. Undefined if it has none, or several of which any could be that. */
export function itemsIn(body: unknown): unknown[] | undefined {
  const lists = leavesOf(body).filter((leaf): leaf is [string, unknown[]] => Array.isArray(leaf[1]));
  const named = lists.filter(([path]) => LIST_FIELD.test(path));
  const filled = (named.length > 0 ? named : lists).filter(([, items]) => items.length > 0);
  return filled.length === 1 ? filled[0]?.[1] : undefined;
}

/** Whether more follows, if the reply has a field such as `has_more` or `is_last`. */
export function saysMore(leaves: [string, unknown][]): boolean | undefined {
  for (const [path, value] of leaves) {
    if (typeof value === 'boolean' && MORE_FIELD.test(path)) return value;
    if (typeof value === 'boolean' && LAST_FIELD.test(path)) return !value;
  }
  return undefined;
}

/** The link or the cursor that a page of a list gives for the next one. `parameter` is the one that takes a cursor. */
export function nextInBody(body: unknown, parameter?: string): { link?: string; cursor?: string | number } {
  const leaves = leavesOf(body);
  if (leaves.some(([path, value]) => value === false && MORE_FIELD.test(path))) return {};
  const valueAt = (fits: (path: string, value: unknown) => boolean) =>
    leaves.find(([path, value]) => value && ['string', 'number'].includes(typeof value) && fits(path, value))?.[1] as
      | string
      | number
      | undefined;
  const link = valueAt((path) => LINK_FIELD.test(path));
  const isLink = typeof link === 'string' && link.includes('?') && leaves.some(([, value]) => Array.isArray(value));

  function cursorFor(name: string) {
    const named = (path: string, value: unknown) =>
      (path.endsWith(`next${name}`) || path === `nextpage${name}`) && !/[/?]/.test(String(value));
    // A number under the parameter's own name is this page's. Other text there is a cursor, though it is called an offset.
    if (OFFSET_PARAMETER.test(name))
      return valueAt(named) ?? valueAt((path, value) => path === name && !/^\d+$/.test(String(value)));
    if (PAGE_PARAMETER.test(name)) return valueAt(named);
    const cursor = valueAt((path) => CURSOR_FIELD.test(path));
    if (!AFTER_PARAMETER.test(name)) return cursor ?? valueAt((path) => path === name);
    const lastId = name === 'startingafter' ? Object(itemsIn(body)?.at(-1)).id : valueAt((path) => path === 'lastid');
    return cursor ?? valueAt((path) => AFTER_FIELD.test(path)) ?? (saysMore(leaves) ? lastId : undefined);
  }
  return { link: isLink ? link : undefined, cursor: parameter && cursorFor(lettersOf(parameter)) };
}

/** Whether the reply has an empty field such as `next_page: null`, which marks the last page. */
export const namesNoNext = (body: unknown): boolean =>
  leavesOf(body).some(([path, value]) => !value && /next(page|offset)?(link|url|uri)?$/.test(path));
