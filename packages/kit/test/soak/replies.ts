import assert from 'node:assert/strict';
import type { Reply } from '../../testing/wire.ts';

export const linkIn = ({ text = '', body }: Reply, name: string) =>
  new RegExp(`^${name}: (\\S+)$`, 'm').exec(text)?.[1] ?? assert.fail(`There is no ${name} in ${body}`);

/** The result of a change, also if this was a resend and the first reply was lost. */
export function resultOf({ code = '', text = '', data, body }: Reply) {
  if (!['confirmation_used', 'duplicate'].includes(code)) return data;
  return JSON.parse(text.split('Its result: ')[1] ?? assert.fail(body));
}

export const assertRefused = ({ code, body }: Reply, expected: string) =>
  assert.equal(code, expected, `Expected ${expected}, and got ${body}`);
