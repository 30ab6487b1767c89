import type * as z from 'zod';
import { hmacMatches } from '../base/crypto.ts';
import { parseJson, parseWithLongDecimals, valueAt } from '../base/json.ts';
import { HttpError } from '../http/http-error.ts';
import { type Scheme, timeIn } from './webhook-schemes.ts';

interface Signed {
  secret: string | Uint8Array;
  headers: Headers;
  body: Uint8Array;
}

export async function requireSignature(scheme: Scheme, { secret, headers, body }: Signed, maxAge: number) {
  const prefix = scheme.prefix?.(headers) ?? '';
  const key = typeof secret === 'string' ? (scheme.key?.(secret) ?? secret) : secret;
  if (key.length === 0) throw new HttpError(503, 'invalid_settings', "This webhook's secret is not set.");
  // A sender that is changing its key sends several.
  const signatures = scheme.signature(headers)?.match(/[0-9a-f]{64}|[\w+/-]{43}=?/gi) ?? [];
  if (!(await hmacMatches(key, Buffer.concat([Buffer.from(prefix), body]), signatures)))
    throw new HttpError(401, 'bad_signature', 'The signature is missing or wrong.');
  if (Math.abs((timeIn(prefix) ?? Date.now()) - Date.now()) > maxAge)
    throw new HttpError(401, 'bad_signature', "The signature's time is further from the present than maxAge allows.");
}

interface Content {
  content: unknown;
  /** The same JSON with each long decimal as text, if it has any. */
  exact?: unknown;
}

/** JSON, or the fields of a form. GitHub and Slack may send JSON as a form's one field. */
export function contentOf(text: string, headers: Headers): Content {
  const json = fromJson(text);
  if (json) return json;
  if (!/urlencoded/i.test(headers.get('content-type') ?? '')) return { content: undefined };
  const form = new URLSearchParams(text);
  const payload = form.size === 1 ? fromJson(form.get('payload') ?? '') : undefined;
  return payload ?? { content: Object.fromEntries(form) };
}

function fromJson(text: string): Content | undefined {
  const content = parseJson(text);
  return content === undefined ? undefined : { content, exact: parseWithLongDecimals(text) };
}

/** Stripe's docs write a family of types as `invoice.*`, and Shopify's write `orders/paid` as `ORDERS_PAID` too. */
export function covers(listed: string, type: string): boolean {
  const family = listed.replace(/[./]?\*$/, '');
  if (listed === '*' || listed === type.replaceAll('/', '_').toUpperCase()) return true;
  return type === family || type.startsWith(`${family}.`) || type.startsWith(`${family}/`);
}

const TYPE_FIELD = /^(type|action|topic|event|kind|event_?(type|name))$/i;

/**
 * Whether `input` has turned an event down for its type, and not for its shape. A type that is deeper inside, such as
 * that of a payment method, is a field like any other.
 */
export const isOfOtherType = (issues: z.core.$ZodIssue[], content: unknown, within: PropertyKey[] = []): boolean =>
  issues.some((issue) => {
    const path = [...within, ...issue.path];
    if (issue.code === 'invalid_union' && issue.errors.length > 0)
      return issue.errors.every((branch) => isOfOtherType(branch, content, path));
    const given = valueAt(content, path);
    const isType = path.length > 0 && path.every((name) => TYPE_FIELD.test(String(name)));
    return ['invalid_value', 'invalid_union'].includes(issue.code) && isType && typeof given === 'string';
  });

export function malformed({ issues }: z.ZodError, content: unknown): HttpError {
  const causes = issues.slice(0, 5).map(({ path, message }) => {
    const given = valueAt(content, path);
    const isLong = typeof given === 'string' && /^-?\d{16,}$/.test(given);
    return `${path.join('.')}: ${message}${isLong ? ' (an integer beyond 2^53 comes as text: use z.coerce.string())' : ''}`;
  });
  return new HttpError(400, 'malformed', `This is not an event that the webhook takes. ${causes.join('; ')}`);
}
