import { inputRequired } from '@modelcontextprotocol/server';
import { Refusal } from '../base/refusal.ts';
import { poll } from '../base/retry.ts';
import { SECOND } from '../base/time.ts';
import type { Call } from './call.ts';
import { canBeAsked } from './form.ts';
import { Question } from './question.ts';
import type { Round } from './round.ts';

/** Something that a tool `uses`, and that the person may first have to set up on a page. */
export interface Prerequisite {
  name: string;
  missing(call: Call): Promise<{ url: string; message: string } | undefined>;
}

/** Well inside a client's usual minute, and the Free plan's 50 queries for one request. */
const PATIENCE = 20 * SECOND;

/**
 * A client that has opened a page repeats its call at once, and gives up after a few rounds. So such a round is held
 * until the person is done there, or for PATIENCE.
 */
export async function waitForPage<T>(round: Round, key: string, read: () => Promise<T>, isDone: (found: T) => boolean) {
  const deadline = Date.now() + (round.elicitation.isAtPage(key) ? PATIENCE : 0);
  const mustEnd = (nextPause: number) => Date.now() + nextPause > deadline || round.ctx.request.signal.aborted;
  return poll(read, (found, nextPause) => isDone(found) || mustEnd(nextPause), SECOND / 4);
}

/** Ends the round with the page of the first prerequisite that is missing. */
export async function requirePrerequisites(round: Round, prerequisites: Prerequisite[] = []): Promise<void> {
  const { ctx, call, elicitation } = round;
  for (const prerequisite of prerequisites) {
    const key = `connect_${prerequisite.name}`;
    const read = () => prerequisite.missing(call);
    const page = await waitForPage(round, key, read, (missing) => !missing);
    if (!page) continue;
    if (canBeAsked(ctx, 'url'))
      throw new Question(() => elicitation.request({ key, shown: '', isPage: true }, inputRequired.elicitUrl(page)));
    throw new Refusal(
      'connection_required',
      `${page.message} Nothing was changed. Give the user this link, and call again once they have used it.\nconnect_url: ${page.url}`,
    );
  }
}
