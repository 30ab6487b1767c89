import * as z from 'zod';
import { nextLinkIn, queryOf } from '../connections/next-link.ts';
import { isText, type Reply } from '../connections/reply.ts';
import { currentRecord } from '../outside/gate.ts';
import { Parts } from './parts.ts';
import { bodyToShow, noteOf, roomBeside, showable } from './showable.ts';
import { shownHeaders } from './shown-headers.ts';

// For tools that pass JSON on without knowing its shape, as those of `npm run import` do.

export const Excerpt = z.object({
  status: z.int().optional(),
  headers: z.record(z.string(), z.string()).optional(),
  data: z.unknown().optional().describe("The API's reply."),
  note: z.string().optional(),
  next_page: z
    .record(z.string(), z.union([z.string(), z.array(z.string())]))
    .optional()
    .describe('Add these to the same arguments to get what follows.'),
});
export type Excerpt = z.input<typeof Excerpt>;

/** Fields with these names are cut first, since a model that followed a cursor from a cut reply would skip the rest of it. */
const CURSOR = /cursor|^next_?(page|link|url|token|$)|nextlink|continuation/i;
const MAX_LINK_LENGTH = 4000;

/** What an excerpt says of a reply, beside its data. */
export function frameOf(reply: Reply): Excerpt {
  const { status, isCut } = reply;
  const frame = { status, headers: shownHeaders(reply) };
  if (!isText(reply.headers.get('content-type') ?? '') && status !== 204)
    return { ...frame, note: 'The reply is a file, which this tool cannot show.' };
  if (!isCut) return frame;
  return { ...withoutCursors(frame), note: 'The reply was cut at 4 MiB, so this is text, and its end is missing.' };
}

/** For a part that is not the reply's last. */
export function withoutCursors(frame?: Excerpt): Excerpt {
  const kept = Object.entries(frame?.headers ?? {}).filter(([name]) => !/cursor|next|continu|marker|token/.test(name));
  return { ...frame, headers: kept.length > 0 ? Object.fromEntries(kept) : undefined };
}

/**
 * As much of a reply as suits a model, with no way to the rest of it. That is right for a write, which must not be sent
 * again. For a read, use `readExcerpt`. `narrowBy` names the tool's arguments that make the reply smaller.
 */
export function excerpt(reply: Reply, narrowBy: string[] = []): Excerpt {
  const frame = frameOf(reply);
  const shown = showable(bodyToShow(reply));
  const isWrite = currentRecord() !== undefined;
  const next_page = isWrite || reply.isCut ? undefined : argumentsIn(nextLinkIn(reply.headers) ?? '');
  const parts = new Parts(shown.data, CURSOR);
  const { data, next } = parts.take([], roomBeside(frame, shown.note, next_page, narrowBy));
  if (!next) return { ...frame, data, note: noteOf(frame.note, shown.note), next_page };

  const cut = `The reply was too large, and was cut before ${parts.describe(next)}.`;
  const advice =
    narrowBy.length > 0 ? `Narrow the request with: ${narrowBy.join(', ')}.` : 'For the rest, use a tool that reads.';
  // No next page: it would skip what was cut from this one.
  return { ...withoutCursors(frame), data, note: noteOf(frame.note, shown.note, cut, advice) };
}

function argumentsIn(link: string): Excerpt['next_page'] {
  const byName = Map.groupBy(link.length > MAX_LINK_LENGTH ? [] : queryOf(link), ([name]) => name);
  const entries = [...byName].map(([name, fields]) => {
    const values = fields.map(([, value]) => value);
    return [name, values.length > 1 ? values : values[0]];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
