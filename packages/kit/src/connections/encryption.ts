import { sha256 } from '../base/crypto.ts';
import type { Api } from './definition.ts';
import { badSetting, KEYS_SETTING, requireSetting, setting } from './settings.ts';

const IV_BYTES = 12;
const MIN_KEY_LENGTH = 32;

/** The first key encrypts, and all of them decrypt. */
export function requireKeys(env: object): [string, ...string[]] {
  const [first = '', ...older] = requireSetting(env, KEYS_SETTING)
    .split(',')
    .flatMap((key) => key.trim() || []);
  if ([first, ...older].every((key) => key.length >= MIN_KEY_LENGTH)) return [first, ...older];
  throw badSetting(KEYS_SETTING, `must hold keys of at least ${MIN_KEY_LENGTH} characters each`);
}

/**
 * The settings that hold the keys for this connection's credentials. A sign-in's token is stored even on a server with
 * no CONNECTION_KEYS, so it gets one more key, derived from SIGN_IN_CLIENT_SECRET, which is never in the database.
 */
export function keysFor({ auth }: Pick<Api, 'auth'>, env: object): object {
  const secret = setting(env, 'SIGN_IN_CLIENT_SECRET');
  if (auth !== 'sign-in' || !secret) return env;
  const given = setting(env, KEYS_SETTING)?.split(',') ?? [];
  // A key that is too short stops connections, and must not stop people from signing in.
  const usable = given.filter((key) => key.trim().length >= MIN_KEY_LENGTH);
  return { [KEYS_SETTING]: [...usable, sha256(`sign-in tokens ${secret}`)].join() };
}

async function aesKey(secret: string): Promise<CryptoKey> {
  const bytes = await crypto.subtle.digest('SHA-256', Buffer.from(secret));
  return crypto.subtle.importKey('raw', bytes, 'AES-GCM', false, ['encrypt', 'decrypt']);
}

const cipher = (iv: Uint8Array, boundTo: string[]) => ({
  name: 'AES-GCM',
  iv,
  additionalData: Buffer.from(JSON.stringify(boundTo)),
});

/** AES-256-GCM. The text decrypts only with the same `boundTo`, so a copy of it is of no use in another row. */
export async function encrypt(env: object, boundTo: string[], value: unknown): Promise<string> {
  const iv = crypto.getRandomValues(new Uint8Array(IV_BYTES));
  const key = await aesKey(requireKeys(env)[0]);
  const encrypted = await crypto.subtle.encrypt(cipher(iv, boundTo), key, Buffer.from(JSON.stringify(value)));
  return Buffer.concat([iv, new Uint8Array(encrypted)]).toString('base64url');
}

/** Undefined if no key fits, or if the text was altered or is bound to something else. */
export async function decrypt<T>(env: object, boundTo: string[], text: string) {
  const bytes = Buffer.from(text, 'base64url');
  for (const [position, secret] of requireKeys(env).entries()) {
    const plain = await crypto.subtle
      .decrypt(cipher(bytes.subarray(0, IV_BYTES), boundTo), await aesKey(secret), bytes.subarray(IV_BYTES))
      .catch(() => undefined);
    if (plain) return { value: JSON.parse(Buffer.from(plain).toString()) as T, isKeyOld: position > 0 };
  }
  return undefined;
}
