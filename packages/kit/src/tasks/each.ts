import { Refusal, type RefusalCode } from '../base/refusal.ts';
import type { Failure, Progress } from './record.ts';

export const MAX_ITEMS = 10_000;
const MAX_PROBLEMS = 100;
/** After so many items in a row with one of these, the service is down or shut to us, and the rest is not tried. */
const MAX_IN_A_ROW = 5;
const NOT_THE_ITEMS_FAULT: RefusalCode[] = ['unavailable', 'internal', 'outcome_unknown', 'limit_exceeded'];

/** How the items of a list went. */
export interface Tally extends Progress {
  /** The first 100 items that failed or have an unknown outcome. `index` is the item's place in the list, from 0. */
  problems: { index: number; code: RefusalCode; explanation: string }[];
}

/** Where a list stands, so that a run from the top goes straight to the next item. */
export interface ListState extends Tally {
  inARow: number;
  stoppedBy?: Failure;
}

export const newList = (total: number): ListState => ({
  total,
  done: 0,
  failed: 0,
  unknown: 0,
  not_tried: total,
  problems: [],
  inARow: 0,
});

/** Takes the items that are left, one after another. `attempt` runs one as a step, and `save` stores the count. */
export async function workThrough(
  list: ListState,
  attempt: (index: number) => Promise<unknown>,
  save: () => void,
): Promise<Tally> {
  save();
  while (list.not_tried > 0 && !list.stoppedBy) {
    const index = list.total - list.not_tried;
    try {
      await attempt(index);
      list.done++;
      list.inARow = 0;
    } catch (thrown) {
      if (!(thrown instanceof Refusal)) throw thrown;
      countFailure(list, index, thrown);
    }
    list.not_tried--;
    save();
  }
  const { inARow: _inARow, stoppedBy, ...tally } = list;
  if (stoppedBy) throw new Refusal(stoppedBy.code, stoppedBy.explanation, stoppedBy);
  return tally;
}

function countFailure(list: ListState, index: number, { code, explanation, definite }: Refusal): void {
  list[code === 'outcome_unknown' ? 'unknown' : 'failed']++;
  if (list.problems.length < MAX_PROBLEMS) list.problems.push({ index, code, explanation: explanation.slice(0, 300) });
  list.inARow = NOT_THE_ITEMS_FAULT.includes(code) ? list.inARow + 1 : 0;
  if (code === 'connection_required' || list.inARow === MAX_IN_A_ROW) list.stoppedBy = { code, explanation, definite };
}
