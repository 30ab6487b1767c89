import { describe, expect, test } from 'vitest';
import { resultOf } from '../clients.ts';
import type { Caller } from '../user.ts';
import type { MessageOptions } from '../wire.ts';
import { type ToolCall, type Trial, tally, times } from './trial.ts';

export function testRaces({ server, handle, start }: Trial): void {
  describe('a race', () => {
    const call = (user: Caller, [name, args]: ToolCall, more?: MessageOptions) =>
      user.message('tools/call', { name, arguments: args }, more);

    test('of 50 resends of one confirmation carries it out once', async () => {
      const { user, tool, args, expectDone } = await start();
      const params = await user.ask(tool, args);
      const replies = await server.race(times(50, () => user.message('tools/call', params)));
      expect(tally(replies)).toEqual({ ok: 1, confirmation_used: 49 });
      const { done = [], used = [] } = Object.groupBy(replies, ({ code }) => (code ? 'used' : 'done'));
      for (const { text } of used) expect(text).toContain(JSON.stringify(resultOf(done[0]?.result)));
      await expectDone(1);
    });

    test('of 20 separate confirmations of one handle carries one out', async () => {
      const { user, tool, args, expectDone } = await start();
      const answers = await Promise.all(times(20, () => user.ask(tool, args)));
      const replies = await server.race(answers.map((params) => user.message('tools/call', params)));
      // While an outside write is under way, the handle is held and not yet finished.
      const { expired = 0, conflict = 0, ...others } = tally(replies);
      expect([others, expired + conflict]).toEqual([{ ok: 1 }, 19]);
      await expectDone(1);
    });

    test('of 50 changes counts them all', async () => {
      const { user, id } = await start();
      const before = await handle.count(user, id);
      const replies = await server.race(
        times(50, (n) => call(user, handle.change(id, n), { era: n % 3 ? 'modern' : 'legacy' })),
      );
      expect(tally(replies), 'A handle must take 50 changes').toEqual({ ok: 50 });
      expect(await handle.count(user, id)).toBe(before + 50);
    });

    test('of 20 calls with one key makes one change, and gives all of them its result', async () => {
      const { user, id } = await start();
      const before = await handle.count(user, id);
      const [tool, args] = handle.change(id, 1);
      const replies = await server.race(times(20, () => call(user, [tool, { ...args, idempotency_key: 'raced' }])));
      expect(tally(replies)).toEqual({ ok: 20 });
      expect(new Set(replies.map(({ text }) => text)).size).toBe(1);
      expect(await handle.count(user, id)).toBe(before + 1);
    });
  });
}
