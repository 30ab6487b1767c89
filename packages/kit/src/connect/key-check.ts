import { Refusal } from '../base/refusal.ts';
import type { Api } from '../connections/definition.ts';
import { type Server, sendCheck } from '../connections/request.ts';

export interface Rejection {
  problem: string;
  /** The key may be good, and the same form may work later. */
  isTemporary: boolean;
}

/** Why a pasted key must not be stored. If the connection has a `check`, only a success shows that a key is good. */
export async function checkKey(api: Api, server: Server, key: string): Promise<Rejection | undefined> {
  const unchecked = (cause: string) => ({
    problem: `That key could not be checked, so it was not saved. ${cause}`,
    isTemporary: true,
  });
  const checked = await sendCheck(api, server, key).catch((failure: unknown) => {
    if (failure instanceof Refusal) return failure;
    throw failure;
  });
  if (checked instanceof Refusal) return unchecked(checked.explanation);
  if (!checked?.failure) return undefined;
  const { kind } = checked.failure;
  const answered = `${api.title} answered ${checked.reply.status}.`;
  if (kind === 'unavailable' || kind === 'throttled') return unchecked(`${answered} Try again shortly.`);
  const advice =
    kind === 'unauthorized'
      ? 'Check that you copied all of it.'
      : `${answered} Check the key, and what it is allowed to do.`;
  return { problem: `${api.title} does not accept that key, so it was not saved. ${advice}`, isTemporary: false };
}
