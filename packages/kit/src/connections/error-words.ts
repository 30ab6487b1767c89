import { isRecord } from '../base/json.ts';

// An error may hold whole records, as Stripe's holds a payment with its secret. So only fields with known names are quoted.

const WORDS = /^(message|msg|title|description|issue|reason|(error|user_?presentable)_?(description|message))$/i;
const PLACE = /^(field|param|parameter|loc|location|path|pointer|property|name|target|needed|decline_code)$/i;
/** These fields hold a message, a list of errors, or errors by field name. */
const MORE =
  /^(errors?|details?|messages|error_?messages|issues|(field_?)?violations|(field|validation)_?errors|invalid.params)$/i;
const WRAPPER = /^(source|extensions|response_metadata|inner_?error)$/i;
/** These are left out of an object whose other names are taken for the names of faulty fields. */
const NOISE = /^(@?type|status|domain|resource|(doc|documentation|request_log)_url|url|input|value|stack\w*)$/i;

const isText = (value: unknown) => [value].flat().every((part) => ['string', 'number'].includes(typeof part));

/** What an API says is wrong, and in which field, from the usual shapes of an error. A page of HTML has nothing. */
export function wordsIn(body: unknown): string {
  const found = [...new Set(partsOf(body, 0))].join('; ');
  if (found || !isRecord(body)) return found;
  // The body has none of the known names, so its outer fields are quoted as they are.
  return shallow(body);
}

function partsOf(value: unknown, depth: number): string[] {
  if (typeof value === 'string') return /^\s*(<|$)/.test(value) ? [] : [value.trim().slice(0, 400)];
  if (depth > 6) return [];
  if (Array.isArray(value)) return value.slice(0, 10).flatMap((item) => partsOf(item, depth + 1));
  if (!isRecord(value)) return [];
  const fields = Object.entries(value).slice(0, 30);
  const isError = depth === 0 || fields.some(([name, field]) => WORDS.test(name) && typeof field === 'string');
  return fields.flatMap(([name, field]) => {
    if (MORE.test(name) || WRAPPER.test(name)) return partsOf(field, depth + 1);
    if (isError && WORDS.test(name) && typeof field === 'string') return partsOf(field, depth + 1);
    if (isError && PLACE.test(name)) return isText(field) ? `${name}: ${[field].flat().join('.')}` : [];
    if (isError ? depth > 0 || !Array.isArray(field) : NOISE.test(name)) return [];
    return partsOf(field, depth + 1).map((part) => `${name}: ${part}`);
  });
}

const shallow = (body: object): string =>
  Object.entries(body)
    .flatMap(([name, value]) =>
      (typeof value === 'object' ? partsOf(value, 1) : [value]).map((part) => `${name}: ${part}`),
    )
    .join('; ');
