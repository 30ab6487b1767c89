import { type SigningKeys, sign, verify } from './crypto.ts';

// A value that its holder keeps for us, so that we need not store it. They can read it, and cannot change it.

const SIGNATURE_LENGTH = 24;

/** Gives text that is safe in a URL, a cookie and a form. `boundTo` is signed too, but is not part of the text. */
export function signValue(keys: SigningKeys, purpose: string, value: unknown, boundTo: unknown[] = []): string {
  const text = Buffer.from(JSON.stringify(value)).toString('base64url');
  return text + sign(keys, purpose, [...boundTo, text]);
}

/** Undefined for anything that `signValue` did not make for this purpose and the same `boundTo`. */
export function signedValueIn<T>(
  keys: SigningKeys,
  purpose: string,
  signed: string,
  boundTo: unknown[] = [],
): T | undefined {
  const text = signed.slice(0, -SIGNATURE_LENGTH);
  if (!verify(keys, purpose, [...boundTo, text], signed.slice(-SIGNATURE_LENGTH))) return undefined;
  return JSON.parse(Buffer.from(text, 'base64url').toString());
}
