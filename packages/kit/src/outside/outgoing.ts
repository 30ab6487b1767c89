import { digest, randomHex } from '../base/crypto.ts';
import { MINUTE } from '../base/time.ts';
import type { Answer } from './answer.ts';
import type { Body } from './body.ts';

/** What the kit's own clients know about a request, and the global `fetch` cannot see. */
export interface SendingHints {
  /** The address before a credential or a redirect changed it. */
  url?: URL;
  /** The header in which the API takes an idempotency key, or false if it takes none. */
  keyHeader?: string | false;
  /** The author says that this POST only reads. */
  isRead?: boolean;
  isStream?: boolean;
  /** What the answer means, from a client that can tell more than the status does. */
  read?(response: Response): Promise<Answer | undefined>;
}

/** Digests by which the gate tells one write from another, from the strictest to the loosest. */
export interface Fingerprint {
  /** The method, the address, the account and the body, without the author's own key. */
  exact: string;
  /** The same without timestamps of the present. A write that notes when it was sent is still the same write. */
  content: string;
  /** The same without any time or anything that looks random. Two such writes may or may not be one. */
  likeness: string;
  /** The method and the path. */
  target: string;
}

export interface Outgoing extends Fingerprint {
  /** The header that holds an idempotency key, and that key. */
  keyHeader?: string;
  key?: string;
  /** It has a key in a header, the query or the body. */
  hasKey: boolean;
  /** The key that contains one of the operation's ids. Such a key is the author's, and any other is a library's. */
  ownKey?: string;
}

const KEY_NAME = /idempoten|^(paypal|repeatability)-request-id$/i;
/** Such as Stripe-Account and Xero-Tenant-Id. Other headers change from one try to the next. */
const ACCOUNT_HEADER = /account|tenant|organi[sz]ation|behalf|project/;
const TIME = /\d{4}-\d\d-\d\dT\d\d(?::|%3A)\d\d(?:[\d.:]|%3A)*Z|(?<!\d)\d{10}(?:\d{3})?(?!\d)/g;
const RANDOM = /[\w-]{16,}|0\.\d{8,}/g;

export const isReadMethod = (method: string): boolean => /^(GET|HEAD|OPTIONS)$/i.test(method);

/** `ids` are those from which an author may make a key, the most telling first. */
export function describeWrite(request: Request, body: Body, hints: SendingHints, ids: string[]): Outgoing {
  const { method, headers, url: sentTo } = request;
  const url = hints.url ?? new URL(sentTo);
  const names = [...headers.keys()];
  const own = String(hints.keyHeader).toLowerCase();
  const keyHeader = names.find((name) => name === own) ?? names.find((name) => KEY_NAME.test(name));
  const key = keyHeader && (headers.get(keyHeader) ?? '');
  const keys = [key ?? [], keysIn([Object.fromEntries(url.searchParams), body.fields])].flat();
  const [ownKey] = ids.flatMap((id) => keys.filter((each) => each.includes(id)));

  const accounts = [...headers].filter(([name]) => ACCOUNT_HEADER.test(name));
  const asked = withoutKey(`${url.pathname}${url.search} ${accounts} ${body.text ?? ''}`, ownKey);
  const print = (text: string) => digest(method, url.origin, text).slice(0, 22);
  const exact = print(body.text === undefined ? randomHex(16) : asked);
  const timeless = asked.replace(TIME, (time) => (isPresent(time) ? 'now' : time));
  return {
    exact,
    content: timeless === asked || body.text === undefined ? exact : print(timeless),
    likeness: print(asked.replace(TIME, '').replace(RANDOM, (word) => (/\d/.test(word) ? '' : word))),
    target: print(url.pathname),
    keyHeader,
    key,
    hasKey: keys.length > 0,
    ownKey,
  };
}

/** Two writes that differ only in their keys must look equal, wherever in the request the key is. */
function withoutKey(text: string, key: string | undefined): string {
  if (key === undefined) return text;
  const inForm = new URLSearchParams([['', key]]).toString().slice(1);
  return [key, encodeURIComponent(key), inForm].reduce((rest, spelling) => rest.replaceAll(spelling, ''), text);
}

function isPresent(time: string): boolean {
  const at = time.includes('T') ? Date.parse(decodeURIComponent(time)) : Number(time.padEnd(13, '0'));
  return Math.abs(at - Date.now()) < MINUTE;
}

function keysIn(fields: unknown, depth = 0): string[] {
  if (typeof fields !== 'object' || fields === null || depth > 4) return [];
  return Object.entries(fields).flatMap(([name, value]) =>
    typeof value === 'string' && KEY_NAME.test(name) ? value : keysIn(value, depth + 1),
  );
}
