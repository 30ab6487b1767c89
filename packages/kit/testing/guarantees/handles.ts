import { describe, expect, test } from 'vitest';
import { kindOf } from '../../src/storage/handle-ids.ts';
import { CLIENTS } from '../clients.ts';
import type { Caller } from '../user.ts';
import { type Json, post } from '../wire.ts';
import { type ToolCall, type Trial, withOtherDigit } from './trial.ts';

export function testHandles({ server, handle, newUser, start }: Trial): void {
  /** A call of each tool that takes the handle. */
  async function usesOf(user: Caller, id: string): Promise<ToolCall[]> {
    const described = [handle.change(id, 1), handle.confirmed(id), ...handle.otherUses(id)];
    const tools: Json[] = (await post(`${server.url}?tools=all`, user.message('tools/list'))).result.tools;
    const others = tools.filter(
      ({ name, inputSchema }) =>
        handle.argument in (inputSchema.properties ?? {}) && !described.some(([tool]) => tool === name),
    );
    const needingMore = others.filter(({ inputSchema: { required = [] } }) =>
      required.some((name: string) => name !== handle.argument),
    );
    expect(
      needingMore.map(({ name }) => name),
      'These tools need other arguments too. Give a call of each, as otherUses: (id) => [[TOOL, ARGUMENTS]]',
    ).toEqual([]);
    return [...described, ...others.map(({ name }): ToolCall => [name, { [handle.argument]: id }])];
  }

  describe('a handle', () => {
    test.for(CLIENTS)(
      'of another user gets exactly the answer of an unknown one, with the %s client',
      async (client) => {
        const { id, expectDone } = await start();
        // With a handle of their own, so that they have whatever `open` sets up.
        const { user: stranger } = await start({ client });
        const official = await stranger.client();
        const messageOf = ({ message }: Error) => message;
        const answers = async (tried: string) => [
          ...(await Promise.all((await usesOf(stranger, tried)).map((use) => stranger.call(...use).catch(messageOf)))),
          ...(await Promise.all(handle.uris(tried).map((uri) => official.readResource({ uri }).catch(messageOf)))),
        ];
        const foreign = await answers(id);
        for (const answer of foreign) expect(answer).toMatch(/not_found: /);
        expect(foreign).toEqual(await answers(withOtherDigit(id, id.length - 1)));
        await expectDone(0);
      },
    );

    test('is understood inside spaces, quotes or its URI scheme', async () => {
      const { user, id } = await start();
      const before = await handle.count(user, id);
      const forms = [` ${id}\n`, `"${id}"`, `'${id}'`, `\`${id}\``, `“${id}”`, `${kindOf(id)}://${id}`];
      for (const [n, form] of forms.entries()) await user.call(...handle.change(form, n));
      expect(await handle.count(user, id)).toBe(before + forms.length);
    });

    test('of another kind gets an error that names both kinds', async () => {
      const { user, id } = await start();
      const { code, text } = await user.tool(...handle.change(`invoice_${'0'.repeat(32)}`, 1));
      expect(code).toBe('invalid_input');
      expect(text).toMatch(new RegExp(`${handle.argument}: .*"${kindOf(id)}_".*\\(invoice\\)`));
    });

    test('that has expired says so to its owner alone, and cannot be confirmed', async () => {
      const { user, id, tool, args } = await start();
      const params = await user.ask(tool, args);
      await handle.expire(id);
      const { text } = await user.tool(...handle.change(id, 1));
      expect(text, 'A handle in a Durable Object needs "expire"').toMatch(/^expired: .* has expired/);
      // By now a Durable Object may have seen that it has expired, and deleted itself.
      expect(['expired', 'not_found']).toContain((await user.send('tools/call', params)).code);
      expect((await (await newUser()).tool(...handle.change(id, 1))).code).toBe('not_found');
    });

    test('belongs to the user, whichever key they hold', async () => {
      const { user, id } = await start();
      expect(await handle.count(await newUser({ name: user.name }), id)).toBe(await handle.count(user, id));
    });
  });
}
