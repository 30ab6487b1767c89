import { isRecord } from '../base/json.ts';
import type { SendOptions } from '../connections/client.ts';
import type { Connection } from '../connections/connection.ts';
import type { Caller } from '../connections/credentials.ts';
import { nextLinkIn } from '../connections/next-link.ts';
import type { Path } from '../connections/path.ts';
import type { Reply } from '../connections/reply.ts';
import { type AnyCall, type ApiPage, Bookmarks } from './bookmark.ts';
import { countsFromOne, isCounted, pageByCount, repeatsPage } from './counting.ts';
import { cursorIn, namesNoNext, nextInBody } from './cursor.ts';
import { type Excerpt, frameOf } from './excerpt.ts';
import { LinkedPath, linkToKeep } from './linked-path.ts';
import { bookmarkIn, type ExcerptOptions, partOf } from './paged-excerpt.ts';
import { sizeOf } from './parts.ts';
import { bodyToShow, noteOf } from './showable.ts';

export interface ReadOptions extends ExcerptOptions, Omit<SendOptions<unknown>, 'isRead'> {
  /** 'POST' says that this POST only reads. */
  method?: 'GET' | 'POST';
  /** The query parameter that takes the API's own cursor, offset or page number. With `json`, that field of it. */
  cursor?: string;
}

const ANY_BASE = new URL('https://api.invalid');
const MAX_PAGE_BYTES = 6000;
const REPEATED = 'The API gave the page before once more, so the list has ended, unless it has changed meanwhile.';

/**
 * Reads from an API, and gives as much as suits a model. Its `next_page` leads through the rest of the reply, and then
 * to the API's next page, whether a `Link` header, a link in the body or a cursor names that, or it has to be counted.
 * @example
 * input: z.object({ state: z.string(), ...excerptInput }),
 * output: Excerpt,
 * run: ({ state, fields, resume_from }, call) =>
 *   readExcerpt(api, call, path`/tickets`.query({ state }), { fields, resume_from }),
 */
export async function readExcerpt(
  api: Connection,
  call: AnyCall & Caller,
  given: Path,
  { fields, resume_from, cursor: parameter, method = 'GET', ...options }: ReadOptions = {},
): Promise<Excerpt> {
  // A tool may well put all of its arguments into the query.
  const path = given.query({ resume_from: undefined });
  const first = path.under(ANY_BASE);
  const bookmarks = new Bookmarks(call, [first.href, options.json, options.form]);
  let bookmark = bookmarkIn(bookmarks, { resume_from });
  const movedTo = ({ cursor }: ApiPage) => (parameter && cursor !== undefined ? { [parameter]: cursor } : {});
  const json = isRecord(options.json) ? options.json : undefined;

  function read(page: ApiPage): Promise<Reply> {
    const sending = { ...options, isRead: true };
    if (page.link !== undefined) return api.send(call, method, new LinkedPath(path, page.link), sending);
    if (json) return api.send(call, method, path, { ...sending, json: { ...json, ...movedTo(page) } });
    return api.send(call, method, path.query(movedTo(page)), sending);
  }
  let reply = await read(bookmark);
  const { count, at } = bookmark;
  // A read that goes on inside a page has made both checks before.
  if (!at && (await countsFromOne(reply, count))) {
    bookmark = { ...bookmark, cursor: Number(bookmark.cursor) + 1 };
    reply = await read(bookmark);
  }
  if (!at && (await repeatsPage(reply, count))) return { status: reply.status, data: [], note: REPEATED };

  const frame = frameOf(reply);
  const sent = { ...(json ?? Object.fromEntries(first.searchParams)), ...movedTo(bookmark) };
  let following = await pageAfter(reply, first, bookmark, sent, parameter);
  if (sizeOf(following) > MAX_PAGE_BYTES) {
    frame.note = noteOf(frame.note, 'The API has a next page, but its address is too long to give as next_page.');
    following = undefined;
  }
  return partOf({ frame, data: bodyToShow(reply), following }, bookmarks, bookmark, { fields });
}

/** Undefined at the end, which some APIs mark by naming the same page again. */
async function pageAfter(
  reply: Reply,
  first: URL,
  current: ApiPage,
  sent: Record<string, unknown>,
  parameter?: string,
): Promise<ApiPage | undefined> {
  // The next page would skip the end of this one.
  if (reply.isCut) return undefined;
  const inBody = nextInBody(reply.exactBody ?? reply.body, parameter);
  const named = nextLinkIn(reply.headers) ?? queryFor(first, inBody.link);
  if (named !== undefined) {
    const link = linkToKeep(named, current.link);
    return link && link !== current.link ? { link } : undefined;
  }
  if (!parameter) return undefined;
  const cursor = inBody.cursor ?? (isCounted(parameter) ? undefined : cursorIn(reply.headers));
  if (cursor) return String(cursor) === String(sent[parameter]) ? undefined : { cursor };
  // An API that has named its pages so far would have named this one.
  const names = (current.link ?? current.cursor) !== undefined && !current.count;
  const hasEnded =
    names || namesNoNext(reply.body) || /\brel="?(first|last|prev)/i.test(reply.headers.get('link') ?? '');
  return isCounted(parameter) && !hasEnded ? pageByCount(reply, parameter, sent, current) : undefined;
}

/** A body may hold what the API's users wrote, so its link counts only as another query of the same list. */
function queryFor(first: URL, link: string | undefined): string | undefined {
  const url = link === undefined ? null : URL.parse(link, first.href);
  const plain = ({ pathname }: URL) => pathname.toLowerCase().replace(/\/+$/, '');
  return url && plain(url).endsWith(plain(first)) ? url.search : undefined;
}
