import { describe, expect, test } from 'vitest';
import { CLIENTS, resultOf, tokenIn } from '../clients.ts';
import type { Caller } from '../user.ts';
import type { Json } from '../wire.ts';
import { outcomeOf, type Trial } from './trial.ts';

export function testResends({ server, handle, start }: Trial): void {
  describe.each(CLIENTS)('with the %s client', (client) => {
    /** Carries a confirmed call out as this kind of client has to, and gives its last request. */
    async function agreed(user: Caller, tool: string, args: Json) {
      if (client === 'modern') return user.ask(tool, args);
      const question = await user.call(tool, args).catch(({ message }) => message);
      return { name: tool, arguments: { ...args, confirmation_token: tokenIn(question) } };
    }
    const send = async (user: Caller, params: Json) => resultOf(await (await user.client()).callTool(params));

    test('a change whose reply was cut off is not made twice, and its retry gets the first result', async () => {
      const { user, id } = await start({ client });
      const before = await handle.count(user, id);
      const [tool, args] = handle.change(id, 1);
      const keyed = { ...args, idempotency_key: 'once' };
      server.cutNextReply();
      await expect(user.call(tool, keyed)).rejects.toThrow();
      expect(await handle.count(user, id)).toBe(before + 1);

      const learned = await user.call(tool, keyed);
      await user.call(...handle.change(id, 2));
      expect(await user.call(tool, keyed)).toEqual(learned);
      expect(await handle.count(user, id)).toBe(before + 2);
    });

    test('a confirmation whose reply was cut off is not carried out twice, and its retry learns the outcome', async () => {
      const { user, tool, args, expectDone } = await start({ client });
      const params = await agreed(user, tool, { ...args, idempotency_key: 'once' });
      server.cutNextReply();
      await expect(send(user, params)).rejects.toThrow();

      const first = await send(user, params);
      const { idempotency_key: _key, ...unkeyed } = params.arguments;
      const refusal = await send(user, { ...params, arguments: unkeyed }).catch(({ message }) => message);
      expect(refusal).toMatch(/^confirmation_used: /);
      expect(refusal).toContain(JSON.stringify(first));
      await expectDone(1);
    });
  });

  describe('an idempotency key', () => {
    test('is refused with other arguments, and is free for another user', async () => {
      const [first, second] = [await start(), await start()];
      const keyed = ({ user, id }: typeof first, n: number) => {
        const [tool, args] = handle.change(id, n);
        return user.tool(tool, { ...args, idempotency_key: 'shared' });
      };
      expect((await keyed(first, 1)).code).toBeUndefined();
      const count = await handle.count(first.user, first.id);
      const { code } = await keyed(first, 2);
      expect(code, '"change" must give other arguments for each n').toBe('idempotency_mismatch');
      expect(await handle.count(first.user, first.id)).toBe(count);
      expect((await keyed(second, 2)).code).toBeUndefined();
    });

    test('is not spent by a question or a declined call', async () => {
      const { user, tool, args, expectDone } = await start();
      const keyed = { ...args, idempotency_key: 'later' };
      const no = await user.ask(tool, keyed, { action: 'decline' });
      expect((await user.send('tools/call', no)).code).toBe('declined');
      expect(outcomeOf(await user.send('tools/call', await user.ask(tool, keyed)))).toBe('ok');
      await expectDone(1);
    });
  });
}
