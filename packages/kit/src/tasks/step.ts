import { type LogLine, mask } from '../base/log.ts';
import { DefinitionError, Paused, quote, Refusal, type RefusalCode } from '../base/refusal.ts';
import { SECOND } from '../base/time.ts';
import { writing } from '../outside/gate.ts';
import type { Write } from '../outside/sent-writes.ts';
import { type Operation, WriteRecord } from '../outside/write-record.ts';
import { WriteConflict } from '../storage/concurrency.ts';
import { noteForOtherSteps, requireNewToTask } from './other-steps.ts';
import type { Failure, Outcome } from './record.ts';
import { storedJson, type TaskSpec } from './spec.ts';

const MAX_TRIES = 4;
const MAX_CONFLICTS = 20;
const MAX_WAITS = 20;

/** How soon a task tries again what a backup has held up. */
export const WAIT_FOR_BACKUP = 2 * SECOND;

/** A step as it is stored. */
export interface Step {
  tries: number;
  conflicts?: number;
  /** How often an API has told it to slow down. */
  waits?: number;
  retryAt?: number;
  outcome?: Outcome;
  notes?: Notes;
  /** 0.2.0 stored none of the rest. */
  kind?: StepKind;
  /** 0.2.0 had begun it, and kept no record of its writes. */
  isUnrecorded?: boolean;
  /** When it last ran. */
  at?: number;
  /** It has sent a write that was never answered, or answered with a server's error. */
  isInDoubt?: boolean;
}

/** An author's `step`, an item of `each`, a `commit`, or one that the kit takes for itself and that changes nothing. */
type StepKind = 'step' | 'item' | 'commit' | 'own';

/** What a step did beside giving its result, which a run that skips the step must still know. */
export interface Notes {
  handles?: TaskSpec['handles'];
  mayHaveWritten: boolean;
}

export interface StepPlan {
  name: string;
  kind: StepKind;
  taskId: string;
  operation: Operation;
  idempotent?: boolean;
  /** The task's status message meanwhile. */
  status: string;
  work(): unknown;
  /** Checked before its first write. */
  requireMayWrite(): Promise<unknown>;
  /** The handles that it has parsed so far. */
  handles(): TaskSpec['handles'];
}

export const stepKey = (name: string): string => `step:${name}`;

/** Runs a step once, and stores its outcome or the time of its next try. Gives true if it lost a race. */
export async function tryStep(storage: DurableObjectStorage, step: Step, plan: StepPlan, line: LogLine) {
  const { name, kind, operation } = plan;
  const sendsWrites = kind === 'step' || kind === 'item';
  step.isUnrecorded ??= sendsWrites && step.tries > 0 && step.notes?.mayHaveWritten !== false;
  let mayHaveCommitted = kind === 'commit';
  let mayWrite: Promise<unknown> | undefined;

  const prefix = `write:${operation.id}:`;
  const save = (write?: Write) => {
    step.isInDoubt = record.isInDoubt;
    step.notes = { ...step.notes, mayHaveWritten: mayHaveCommitted || record.mayHaveActed };
    // The storage of a task that was cancelled may have been erased.
    if (operation.signal.aborted) return;
    if (write) {
      storage.kv.put(`${prefix}${write.at}`, write);
      noteForOtherSteps(storage.kv, operation.id, write);
    }
    storage.kv.put(stepKey(name), step);
  };
  const record: WriteRecord = new WriteRecord({
    ...plan,
    earlier: step.isUnrecorded ? 'unrecorded' : Array.from(storage.kv.list<Write>({ prefix }), ([, write]) => write),
    afterAnswer: save,
    async beforeSending(write) {
      mayWrite ??= plan.requireMayWrite();
      await mayWrite;
      requireNewToTask(storage.kv, operation.id, write);
      save(write);
      await storage.sync();
    },
  });

  if (!record.canRepeat) {
    step.outcome = { failure: unknownOutcome(name, 'was cut off') };
    save();
    return false;
  }
  // Counted before it runs, so that a step which kills its process is not tried for ever.
  Object.assign(step, { tries: step.tries + 1, kind, at: Date.now() });
  save();
  let hasLostRace = false;
  try {
    await storage.sync();
    if (step.tries > MAX_TRIES) throw new Error(`The step "${name}" was cut off too often.`);
    const result = await (sendsWrites ? writing(record, plan.work) : plan.work());
    // An item has no result, and `fetch` does not throw for a status. So only its record says how it went.
    if (kind === 'item' && (record.isInDoubt || record.refusal || record.failedStatus))
      throw new Error(`The write of "${name}" did not succeed.`);
    step.outcome = outcomeOf(result);
  } catch (error) {
    const thrown = error instanceof Refusal ? error : (record.refusal ?? refusalOfItem(kind, record) ?? error);
    const failure = failureOf(thrown, line);
    hasLostRace = thrown instanceof WriteConflict && record.canRepeat && (step.conflicts ?? 0) + 1 < MAX_CONFLICTS;
    const mustWait = thrown instanceof Paused && record.canRepeat;
    mayHaveCommitted &&= (failure.code === 'unavailable' && !mustWait) || step.tries > 1;
    if (hasLostRace) afterLostRace(step);
    else if (mustWait) Object.assign(step, { tries: step.tries - 1, retryAt: Date.now() + WAIT_FOR_BACKUP });
    else afterFailure(step, name, record, failure, thrown instanceof DefinitionError);
  }
  step.notes = { mayHaveWritten: record.mayHaveActed, handles: plan.handles() };
  save();
  return hasLostRace;
}

/** A library's error for a declined card or an unknown address is the item's own, and another try would not help. */
function refusalOfItem(kind: StepKind, { failedStatus: status = 0, throttled }: WriteRecord): Refusal | undefined {
  if (kind !== 'item' || status < 400 || status >= 500 || status === 408) return undefined;
  const refusal = (code: RefusalCode) =>
    new Refusal(code, `The outside service answered ${status}.`, { definite: true });
  if (throttled) return refusal('limit_exceeded');
  return refusal(status === 401 ? 'unavailable' : 'conflict');
}

/** A lost race is no failure. The pause is random, so that the racers do not meet again. */
function afterLostRace(step: Step): void {
  const conflicts = (step.conflicts ?? 0) + 1;
  Object.assign(step, { tries: step.tries - 1, conflicts, retryAt: Date.now() + Math.random() * 100 * conflicts });
}

function afterFailure(step: Step, name: string, record: WriteRecord, failure: Failure, isMistake: boolean): void {
  const { throttled, isInDoubt, canRepeat, mayHaveActed } = record;
  const waits = step.waits ?? 0;
  const maySucceedLater =
    !isMistake && (isInDoubt || throttled !== undefined || ['internal', 'unavailable'].includes(failure.code));
  if (maySucceedLater && canRepeat && throttled && waits < MAX_WAITS) {
    const wait = throttled.wait ?? 2 ** Math.min(waits, 6) * SECOND;
    Object.assign(step, { tries: step.tries - 1, waits: waits + 1, retryAt: Date.now() + wait });
  } else if (maySucceedLater && canRepeat && step.tries < MAX_TRIES) {
    step.retryAt = Date.now() + 4 ** (step.tries - 1) * (SECOND / 4);
  } else if (mayHaveActed) {
    // The advice of a definite refusal, such as to correct the request and try again, holds only for its own request.
    const cause = failure.definite && !isMistake ? '' : ` ${failure.explanation}`;
    step.outcome = { failure: unknownOutcome(name, `failed (${failure.code})`, cause) };
  } else step.outcome = { failure };
}

const unknownOutcome = (name: string, how: string, cause = ''): Failure => ({
  code: 'outcome_unknown',
  explanation: `The step ${quote(name)} ${how} after it had sent a change to an outside service, so it does not run again. Check there what was done.${cause}`,
});

export function failureOf(thrown: unknown, line: LogLine): Failure {
  const { code, explanation, definite } = mask(thrown, line);
  return { code, explanation, definite };
}

export const outcomeOf = (value: unknown): Outcome => ({
  json: storedJson(value, 'The result of a task or of one of its steps may hold at most 1 MiB.'),
});
