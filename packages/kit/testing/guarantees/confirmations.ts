import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { tokenIn } from '../clients.ts';
import type { Reply } from '../wire.ts';
import { outcomeOf, type Trial, tally, times, withOtherDigit } from './trial.ts';

export function testConfirmations({ server, handle, start }: Trial): void {
  describe('a confirmation', () => {
    const isRefused = ({ error, code }: Reply) => error?.code === -32602 || code === 'confirmation_invalid';

    test('is asked for with one required boolean, and again if the retry lacks the answer', async () => {
      const { user, tool, args, expectDone } = await start();
      const { inputResponses: _answer, ...unanswered } = await user.ask(tool, args);
      const { result } = await user.send('tools/call', unanswered);
      expect(Object.keys(result.inputRequests)).toEqual(['confirm']);
      expect(result.inputRequests.confirm.params.requestedSchema).toMatchObject({
        properties: { confirm: { type: 'boolean' } },
        required: ['confirm'],
      });
      await expectDone(0);
    });

    test('is declined by every answer but accept with true', async () => {
      const { user, tool, args, expectDone } = await start();
      const params = await user.ask(tool, args);
      const contents = [{ confirm: false }, { confirm: 'true' }, { confirm: 1 }, {}, undefined];
      for (const confirm of [
        ...contents.map((content) => ({ action: 'accept', content })),
        { action: 'decline', content: { confirm: true } },
        { action: 'cancel' },
      ]) {
        expect((await user.send('tools/call', { ...params, inputResponses: { confirm } })).code).toBe('declined');
      }
      await expectDone(0);
    });

    test('is not given by an answer with no state', async () => {
      const { user, tool, args, expectDone } = await start();
      const { requestState: _state, ...stateless } = await user.ask(tool, args);
      expect((await user.send('tools/call', stateless)).result.resultType).toBe('input_required');
      await expectDone(0);
    });

    test('is refused once altered', async () => {
      const { user, tool, args, expectDone } = await start();
      const params = await user.ask(tool, args);
      const state = params.requestState;
      const altered = times(8, (step) => withOtherDigit(state, Math.round((step * (state.length - 1)) / 7)));
      for (const requestState of [...altered, state.slice(0, -4), `${state}=`, 'nonsense'])
        expect(await user.send('tools/call', { ...params, requestState })).toSatisfy(isRefused);
      await expectDone(0);
    });

    test('is refused for another user, other arguments and another tool', async () => {
      const [mine, theirs] = [await start(), await start()];
      const params = await mine.user.ask(mine.tool, mine.args);
      const [, otherArgs] = handle.confirmed(await handle.open(mine.user));
      const [otherTool] = handle.change(mine.id, 1);
      expect(await theirs.user.send('tools/call', params)).toSatisfy(isRefused);
      expect(await theirs.user.send('tools/call', { ...params, arguments: theirs.args })).toSatisfy(isRefused);
      expect(await mine.user.send('tools/call', { ...params, arguments: otherArgs })).toSatisfy(isRefused);
      expect(await mine.user.send('tools/call', { ...params, name: otherTool })).toSatisfy(isRefused);
      await mine.expectDone(0);
      await theirs.expectDone(0);
    });

    test('is asked for again if what the user saw has changed', async () => {
      const { user, id, tool, args, expectDone } = await start();
      const params = await user.ask(tool, args);
      await user.call(...handle.change(id, 1));
      const { result } = await user.send('tools/call', params);
      expect(result.inputRequests.confirm.params.message).toMatch(/^This has changed since it was last shown/);
      expect(outcomeOf(await user.send('tools/call', { ...params, requestState: result.requestState }))).toBe('ok');
      await expectDone(1);
    });

    test('by token is bound like state, and is no use to a client that can be asked', async () => {
      const [{ user, id, tool, args, expectDone }, theirs] = [await start(), await start()];
      const era = { era: 'legacy' };
      const token = tokenIn((await user.tool(tool, args, era)).text) ?? '';
      const [, otherArgs] = handle.confirmed(await handle.open(user));
      const attempts = [
        theirs.user.tool(tool, { ...theirs.args, confirmation_token: token }, era),
        user.tool(tool, { ...otherArgs, confirmation_token: token }, era),
        ...[0, 20, 30, 63].map((at) =>
          user.tool(tool, { ...args, confirmation_token: withOtherDigit(token, at) }, era),
        ),
      ];
      expect(tally(await Promise.all(attempts))).toEqual({ confirmation_invalid: 6 });
      expect((await user.tool(tool, { ...args, confirmation_token: token })).result.resultType).toBe('input_required');

      await user.call(...handle.change(id, 1));
      const again = await user.tool(tool, { ...args, confirmation_token: token }, era);
      expect(again.code).toBe('confirmation_required');
      const wrapped = ` "confirmation_token: ${tokenIn(again.text)?.toUpperCase()}" `;
      expect(outcomeOf(await user.tool(tool, { ...args, confirmation_token: wrapped }, era))).toBe('ok');
      await expectDone(1);
    });

    test('expires', async () => {
      const late = await start();
      await server.redeploy({ CONFIRMATION_TTL_SECONDS: '1' });
      const state = await late.user.ask(late.tool, late.args);
      const token = tokenIn((await late.user.tool(late.tool, late.args, { era: 'legacy' })).text);
      // A token's expiry is rounded up to a whole second.
      await Promise.all([sleep(2000), server.redeploy()]);

      expect((await late.user.send('tools/call', state)).text).toMatch(/^confirmation_invalid: .* has expired/);
      const byToken = await late.user.tool(late.tool, { ...late.args, confirmation_token: token }, { era: 'legacy' });
      expect(byToken.text).toMatch(/^confirmation_invalid: .* has expired/);
      await late.expectDone(0);
    });
  });
}
