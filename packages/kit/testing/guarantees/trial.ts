import { expect } from 'vitest';
import { IS_KEYLESS } from '../../src/storage/receipts.ts';
import type { TestServer, UserOptions } from '../server.ts';
import type { Caller } from '../user.ts';
import type { Json, Reply } from '../wire.ts';

export type ToolCall = [tool: string, args: Json];

/** A feature's handle, described. A call is `[tool, arguments]`. */
export interface HandleUnderTest {
  /** The name under which tools take the handle. */
  argument: string;
  /** Gives the id of a new handle that is ready for `confirmed`. */
  open(user: Caller): Promise<string>;
  /** A call that adds one to `count` and alters what `confirmed` shows. Each `n`, from 0 to 50, gives other arguments. */
  change(id: string, n: number): ToolCall;
  count(user: Caller, id: string): Promise<number>;
  /** The call that asks, and then finishes the handle. */
  confirmed(id: string): ToolCall;
  /** The other calls that take the handle. One that needs no other argument is found without this. */
  otherUses?(id: string): ToolCall[];
  /** Every resource that takes it. */
  uris?(id: string): string[];
  /** Moves the handle's expiry into the past. Only a handle in a Durable Object needs this. */
  expire?(id: string): unknown;
  /** What every user of these tests needs, such as an `org` or `grants`. */
  user?: UserOptions;
}

const EXAMPLE = `keepsGuarantees(server, {
  argument: 'list_id',
  open: async (user) => (await user.call('open_list')).list_id, // ready for "confirmed"
  change: (list_id, n) => ['add_line', { list_id, text: \`Line \${n}\` }], // adds 1 to "count"
  count: async (user, list_id) => (await user.call('read_list', { list_id })).lines.length,
  confirmed: (list_id) => ['send_list', { list_id }], // asks, and finishes the handle
  user: { org: 'acme' }, // only if the tools need one
});`;

/** Tests are not type-checked, so a wrong description is named here. */
function requireComplete(given: HandleUnderTest): void {
  const types = { argument: 'string', open: 'function', change: 'function', count: 'function', confirmed: 'function' };
  const wrong = Object.entries(types).filter(([name, type]) => typeof Object(given)[name] !== type);
  if (wrong.length === 0) return;
  const needs = wrong.map(([name, type]) => `"${name}" as a ${type}`).join(', ');
  throw new Error(`keepsGuarantees needs ${needs}. For example:\n${EXAMPLE}`);
}

export type Trial = ReturnType<typeof trialOf>;

/** What all the tests of the guarantees start from. */
export function trialOf(server: TestServer, given: HandleUnderTest) {
  requireComplete(given);
  const newUser = (options?: UserOptions) => server.user({ ...given.user, ...options });

  // These tests make the same call twice on purpose, which must not be taken for a resend.
  const handle: Required<Omit<HandleUnderTest, 'user'>> = {
    otherUses: () => [],
    uris: () => [],
    expire: (id) => server.sql('UPDATE handles SET expires_at = 1 WHERE id = ?', id),
    ...given,
    async open(user) {
      await server.sql(`DELETE FROM receipts WHERE user = ? AND ${IS_KEYLESS.sql}`, user.name);
      const id = await given.open(user);
      expect(id, '"open" must give the id alone').toBeTypeOf('string');
      return id;
    },
    change(id, n) {
      const [tool, args] = given.change(id, n);
      return [tool, { idempotency_key: crypto.randomUUID(), ...args }];
    },
  };

  /** A new user with a handle. `expectDone` takes how often the confirmed call has been carried out. */
  async function start(options?: UserOptions) {
    const user = await newUser(options);
    const id = await handle.open(user);
    const [tool, args] = handle.confirmed(id);
    const audited = async () =>
      (await server.sql('SELECT 1 FROM audit WHERE user = ? AND tool = ?', user.name, tool)).length;
    const expectDone = async (count: number) => {
      const { code, text } = await user.tool(...handle.change(id, 50));
      if (count > 0) expect(code, `${tool} must finish the handle`).toBe('expired');
      else expect(code, text).toBeUndefined();
      // An object passes its audit record on afterwards.
      await expect.poll(audited).toBe(count);
    };
    return { user, id, tool, args, expectDone };
  }

  return { server, handle, newUser, start };
}

export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

/** `ok`, `asked` or an error's code. */
export const outcomeOf = ({ code, error, result }: Reply): string =>
  code ?? error?.message ?? (result?.resultType === 'input_required' ? 'asked' : result?.isError ? 'failed' : 'ok');

export const tally = (replies: Reply[]): Record<string, number | undefined> =>
  Object.fromEntries(Object.entries(Object.groupBy(replies, outcomeOf)).map(([name, some]) => [name, some?.length]));

export const withOtherDigit = (text: string, at: number): string =>
  text.slice(0, at) + (text[at] === '0' ? '1' : '0') + text.slice(at + 1);
