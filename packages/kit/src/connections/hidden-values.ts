import { quote, Refusal } from '../base/refusal.ts';
import type { Api } from './definition.ts';
import { HIDDEN, HIDDEN_IN_TEXT, type Masker } from './mask.ts';

// Code that reads a record and writes it back must not replace a credential in it with the mask. So the value goes back
// into the field that it was read from, and into no other: otherwise a caller could have it written where they can read it.

/** For each call, the values that were masked, by their connection, field and masked text. */
const originals = new WeakMap<object, Map<string, string>>();

const keyOf = ({ name }: Api, field: string, masked: string) => JSON.stringify([name, field, masked]);

/** Maps each string value of valid JSON, with the last name before it. It does not parse, so any depth and every digit is kept. */
function mapStrings(json: string, map: (field: string, value: string) => string): string {
  let field = '';
  return json.replace(/("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?/g, (whole, literal: string, colon?: string) => {
    const text: string = JSON.parse(literal);
    if (colon) field = text;
    const mapped = colon ? text : map(field, text);
    return mapped === text ? whole : JSON.stringify(mapped);
  });
}

/** Remembers the values that are masked in `json`, a reply as it came, so that the same call can write them back. */
export function noteHidden(api: Api, call: object, json: string, hide: Masker): void {
  const known = originals.get(call) ?? new Map<string, string>();
  originals.set(call, known);
  mapStrings(json, (field, value) => {
    const masked = maskOf(value, hide);
    if (masked !== value) known.set(keyOf(api, field, masked), value);
    return value;
  });
}

/** Matches the mask alone, after a word such as "Bearer", or in a URL. Elsewhere `[hidden]` may be ordinary text, as in CSS. */
const MASKED = /^(\w+ |\S{0,2000}[:=/])?\[hidden\]([:&/@#]\S{0,2000})?$/;

/** Masks a value in a way that `withHiddenValues` recognises if the value comes back in a write. */
export function maskOf(value: string, hide: Masker): string {
  const masked = hide(value);
  return masked === value || MASKED.test(masked) ? masked : hide(value, HIDDEN_IN_TEXT);
}

/** The same for each value of valid JSON. The second pass is for its names and numbers. */
export const maskJson = (json: string, hide: Masker): string =>
  hide(mapStrings(json, (_, value) => maskOf(value, hide)));

/** A write's body, as JSON or a form, with what this call was not shown put back. */
export function withHiddenValues(api: Api, call: object, body: string): string {
  if (!/(\[|%5B)hidden(\]|%5D)/.test(body)) return body;
  const restore = (field: string, value: string): string => {
    if (!value.includes(HIDDEN)) return value;
    const original = originals.get(call)?.get(keyOf(api, field, value));
    if (original !== undefined) return original;
    if (!MASKED.test(value) && !value.includes(HIDDEN_IN_TEXT)) return value;
    const problem = `The field ${quote(field, 60)} holds ${HIDDEN}, which stands for a credential that is never shown.`;
    throw new Refusal('invalid_input', `${problem} Nothing was sent. Leave that field out, or give it a new value.`);
  };
  if (/^[[{"]/.test(body)) return mapStrings(body, restore);
  return body.replace(/([^&=]*)=([^&]*)/g, (whole, name: string) => {
    const [[field, value] = ['', '']] = new URLSearchParams(whole);
    const restored = restore(field.split(/[[\]]/).findLast((part) => /\D/.test(part)) ?? field, value);
    return restored === value ? whole : `${name}=${encodeURIComponent(restored)}`;
  });
}
