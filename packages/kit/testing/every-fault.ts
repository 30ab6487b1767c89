import { expect } from 'vitest';
import type { FaultRule, ProbedServer, StorageCall } from './probe.ts';
import type { Json, Reply } from './wire.ts';

export interface Flow {
  /** Makes what one run needs, with no faults. */
  prepare(): unknown;
  /** The flow itself. `insist` sends a request again for as long as it is told "unavailable". */
  act(prepared: Json, insist: (send: () => Promise<Reply>) => Promise<Reply>): unknown;
  /** Checks the outcome, and waits for any work in the background. */
  verify(prepared: Json, acted: Json): unknown;
}

const nameOf = ({ binding, method, sql = [], request }: StorageCall) =>
  [request ? 'a request' : 'an alarm', `calls ${binding}.${method}`, ...(method === 'batch' ? sql : [])].join('\n');

/**
 * Runs a flow once to learn its storage calls, and then again with a failure just before and just after each of them:
 * once alone and, in a request, once as the start of an outage that lasts until the caller has had an answer.
 *
 * Gives the calls of the run without faults.
 */
export async function withEveryFault(server: ProbedServer, { prepare, act, verify }: Flow): Promise<StorageCall[]> {
  async function run(decide?: FaultRule, onAnswer?: () => void) {
    const prepared = await prepare();
    await server.idle();
    const first = server.calls.length;
    server.failWhen(decide);
    const insist = async (send: () => Promise<Reply>, triesLeft = 3): Promise<Reply> => {
      const reply = await send();
      onAnswer?.();
      if (reply.code !== 'unavailable') return reply;
      expect(reply.body).not.toContain('injected');
      expect(triesLeft).toBeGreaterThan(0);
      return insist(send, triesLeft - 1);
    };
    const acted = await act(prepared, insist);
    await server.idle();
    server.failWhen();
    const calls = server.calls.slice(first);
    await verify(prepared, acted);
    return calls;
  }

  const calls = await run();
  const names = calls.map(nameOf);
  for (const [position, { request }] of calls.entries()) {
    const name = names[position];
    for (const when of ['before', 'after']) {
      for (const lasts of request ? [false, true] : [false]) {
        // The same call may come several times, and this counts down to the one that must fail.
        let skip = names.slice(0, position).filter((earlier) => earlier === name).length;
        let isOut = false;
        const decide: FaultRule = (call) => {
          if (nameOf(call) === name && skip-- === 0) {
            isOut = lasts;
            return when;
          }
          return isOut && call.request ? 'before' : undefined;
        };
        const label = `${lasts ? 'An outage' : 'A failure'} ${when} ${name}`;
        await run(decide, () => {
          isOut = false;
        }).catch((cause) => {
          throw new Error(label, { cause });
        });
        expect(skip, `${label}\nwas never reached`).toBeLessThan(0);
      }
    }
  }
  return calls;
}
