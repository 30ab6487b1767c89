import { parseWithLongDecimals } from '../base/json.ts';
import { maskJson, maskOf } from './hidden-values.ts';
import type { Masker } from './mask.ts';
import { nextPageIn } from './next-link.ts';

const MAX_REPLY_BYTES = 4 * 1024 * 1024;

export interface Reply<Body = unknown> {
  status: number;
  headers: Headers;
  /** JSON if it parses, else text. Undefined if it is empty or a file. */
  body: Body;
  /** The JSON with each decimal that a number would round as text. Undefined if it has none. */
  exactBody?: unknown;
  /** The body went on past 4 MiB, and this is the text of its start. */
  isCut: boolean;
  /** The query of the next page, if a `Link` header names one. */
  nextPage?: Record<string, string>;
}

export const isText = (mediaType: string): boolean => /^$|\btext\b|json|\bxml|yaml|urlencoded|script/i.test(mediaType);

async function readBounded(response: Response): Promise<{ text: string; isCut: boolean }> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_REPLY_BYTES) break;
  }
  const text = decode(Buffer.concat(chunks), response.headers.get('content-type') ?? '');
  return { text, isCut: size > MAX_REPLY_BYTES };
}

const BYTE_ORDER_MARKS = { '\xef\xbb\xbf': 'utf-8', '\xff\xfe': 'utf-16le', '\xfe\xff': 'utf-16be' };

/** By its byte order mark, else its declared charset, else the declaration in its XML, else as UTF-8. */
function decode(bytes: Buffer, mediaType: string): string {
  const start = bytes.toString('latin1', 0, 100);
  const charset =
    Object.entries(BYTE_ORDER_MARKS).find(([mark]) => start.startsWith(mark))?.[1] ??
    /;\s*charset\s*=\s*["']?([\w.:-]+)/i.exec(mediaType)?.[1] ??
    /^<\?xml[^>]*encoding=["']([\w-]+)/.exec(start)?.[1];
  try {
    return new TextDecoder(charset).decode(bytes);
  } catch {
    // The name is no charset's, as with "binary" or "utf8mb4".
    return new TextDecoder().decode(bytes);
  }
}

/** `unmasked` is the JSON as it came, if `hide` has changed it. */
export async function replyFrom(response: Response, hide: Masker): Promise<{ reply: Reply; unmasked?: string }> {
  const headers = new Headers(response.headers);
  for (const [name, value] of response.headers) if (hide(value) !== value) headers.set(name, hide(value));
  const { text, isCut } = await readBounded(response);
  const frame = { status: response.status, headers, isCut, nextPage: nextPageIn(headers) };
  if (!text || !isText(headers.get('content-type') ?? '')) return { reply: { ...frame, body: undefined } };

  const masked = hide(text);
  if (masked === text) return { reply: { ...frame, ...bodyOf(text) } };
  if (typeof parse(masked) !== 'object') return { reply: { ...frame, ...bodyOf(maskOf(text, hide)) } };
  return { reply: { ...frame, ...bodyOf(maskJson(text, hide)) }, unmasked: text };
}

function bodyOf(text: string): Pick<Reply, 'body' | 'exactBody'> {
  const body = parse(text);
  const exactBody = typeof body === 'string' ? undefined : parseWithLongDecimals(text);
  return exactBody === undefined ? { body } : { body, exactBody };
}

/** An id too large for a number keeps its digits, as text. */
function keepDigits(_key: string, value: unknown, { source = '' } = {}): unknown {
  return typeof value === 'number' && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? source : value;
}

function parse(text: string): unknown {
  try {
    // A reviver is slow, and only a long number gives it anything to do.
    return JSON.parse(text, /\d{16}/.test(text) ? keepDigits : undefined);
  } catch {
    return text;
  }
}
