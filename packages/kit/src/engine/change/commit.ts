import { Sql } from 'sql-template-tag';
import { isUnavailable, LimitReached, Refusal } from '../../base/refusal.ts';
import type { Round } from '../../call/round.ts';
import type { Tool } from '../../define/tool.ts';
import { inTool, onlyReading } from '../../outside/gate.ts';
import type { Change } from '../../storage/change.ts';
import { commit } from '../../storage/commit.ts';
import { storeAt } from '../../storage/location.ts';
import { type Attempt, isRepeatable } from '../../storage/receipts.ts';
import { parseOutput } from '../result.ts';
import { startTask } from '../task/start.ts';
import { changeContextOf, type Plan } from './prepare.ts';

/** Runs `commit`, or stores a task, in one transaction with the receipt. */
export async function commitPhase(tool: Tool, round: Round, attempt: Attempt, plan: Plan): Promise<unknown> {
  const { ctx, call, store } = round;
  const { phases } = tool;
  let change: Change<unknown> | undefined;
  try {
    return await store.checked(async () => {
      const describe = phases.commit;
      change = describe
        ? await onlyReading(inTool('"commit"'), () => describe.call(phases, plan.facts, call))
        : await startTask(tool, round, plan.facts, attempt);
      // A result that cannot be sent should stop the change. One that is built in SQL can be checked only afterwards.
      if (phases.commit && change && !(change.result instanceof Sql)) parseOutput(tool, change.result);

      const result = await commit(changeContextOf(tool, round, attempt, plan), change);
      // A new handle's object takes it over now, so that its first use has no need of D1.
      for (const handle of change.opens ?? []) if (handle.rules.object) ctx.defer(storeAt(ctx.env, handle)([]));
      return result;
    });
  } catch (failure) {
    if (!change || !isUnavailable(failure) || isRepeatable(attempt) || failure instanceof LimitReached) throw failure;
    const warning = 'This call had no idempotency_key and may have been carried out, so check before repeating it.';
    throw new Refusal('unavailable', `${failure.explanation} ${warning}`, { cause: failure.cause });
  }
}
