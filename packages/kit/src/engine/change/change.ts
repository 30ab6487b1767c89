import { digest, randomId } from '../../base/crypto.ts';
import { partyId } from '../../base/org.ts';
import { isRefusal } from '../../base/refusal.ts';
import { withRetry } from '../../base/retry.ts';
import { CallApproval } from '../../call/approval.ts';
import { wayToConfirm } from '../../call/confirmation.ts';
import { ApprovalNeeded, isAsking } from '../../call/question.ts';
import type { Round } from '../../call/round.ts';
import type { Tool } from '../../define/tool.ts';
import { NotStored } from '../../storage/claims.ts';
import { WriteConflict } from '../../storage/concurrency.ts';
import { D1 } from '../../storage/location.ts';
import { type Attempt, findReceipt, isKeyless, KEYLESS, KEYLESS_WINDOW } from '../../storage/receipts.ts';
import { d1Store, transact } from '../../storage/store.ts';
import { requireNoUnknownRepeatToAsk } from '../../storage/unknown-repeat.ts';
import { commitPhase } from './commit.ts';
import { canResend, performPhase, resendPhase } from './perform.ts';
import { preparePhase } from './prepare.ts';
import { repeatedResult } from './repeat.ts';
import { refuseIfSpent } from './spent-token.ts';

const MAX_TRIES = 3;

export interface Changed {
  result: unknown;
  /** An earlier call made the change, and this one did nothing. */
  isReplay?: boolean;
}

/** Runs the phases of a tool that changes something, so that the change happens once or not at all. */
export function makeChange(tool: Tool, round: Round, key: string | undefined): Promise<Changed> {
  const work = runAndRecord(tool, round, attemptOf(tool, round, key));
  // A client that hangs up must not cut the work off between an outside effect and its receipt.
  round.ctx.defer(work.catch(() => {}));
  return work;
}

function attemptOf(tool: Tool, { call, elicitation, identity }: Round, key?: string): Attempt {
  const { name, phases, destructive, receiptLifetime } = tool;
  const { user, org } = call;
  const party = partyId(call);
  const { state } = elicitation;
  const keyless = !key && !state && !phases.repeatable;
  if (key || destructive || phases.perform) identity.digestNow();
  const mayRepeatUnknown = !key && !phases.commit && !phases.repeatable;
  return {
    id: randomId('receipt'),
    // Hosts resend a call whose reply was lost, and models seldom give a key.
    key: keyless ? KEYLESS + digest(party, name, identity.digests.sent) : key && digest(party, name, key),
    confirmation: state && digest(user, state.id),
    names: phases.idempotent && key?.startsWith('receipt_') ? { id: key, user, org, tool: name } : undefined,
    // Such a call may spend an approval, and the receipt must then outlive that.
    lifetime: keyless && phases.commit && !destructive ? KEYLESS_WINDOW : receiptLifetime,
    sameCall: mayRepeatUnknown ? { user, org, tool: name, ...identity.digests } : undefined,
    identity,
  };
}

/** If the call has an approval, its page learns the outcome. */
async function runAndRecord(tool: Tool, round: Round, attempt: Attempt): Promise<Changed> {
  const way = tool.destructive ? wayToConfirm(round.ctx, tool.phases) : undefined;
  const approval = new CallApproval(round, attempt, way, tool.phases.approvers !== undefined);
  try {
    const changed = await runPhases(tool, round, approval);
    const task = tool.task ? (changed.result as { task_id: string }).task_id : undefined;
    approval.recordSuccess({ isReplay: changed.isReplay, task });
    return changed;
  } catch (failure) {
    approval.recordFailure(failure);
    throw failure;
  }
}

async function runPhases(tool: Tool, round: Round, approval: CallApproval): Promise<Changed> {
  const early = lookUpEarly(tool, round, approval.attempt);
  for (let tries = 1; ; tries++) {
    try {
      const plan = await preparePhase(tool, round, approval);
      return { result: await (tool.phases.perform ? performPhase : commitPhase)(tool, round, approval.attempt, plan) };
    } catch (interruption) {
      if (isRefusal(interruption, 'outcome_unknown') || interruption instanceof NotStored) throw interruption;
      // Look for a receipt before any error or question goes out, so that a retry always learns what happened.
      const isFirstQuestion = tries === 1 && isAsking(interruption);
      const lookup = isFirstQuestion ? early.receipt : undefined;
      const earlier = await (lookup ??
        fromReceipt(tool, round, approval.attempt, !isRefusal(interruption, 'declined')));
      if (earlier) return earlier;
      await refuseIfSpent(tool, round, approval.attempt);
      if (isFirstQuestion) await early.noUnknownRepeat;
      if (interruption instanceof ApprovalNeeded) {
        await interruption.ask();
        // The call now has its approval's confirmation, which stays spent for longer than a call is known without a key.
        const { attempt } = approval;
        const spent = isKeyless(attempt) && (await fromReceipt(tool, round, { ...attempt, key: undefined }));
        if (spent) return spent;
      } else if (!(interruption instanceof WriteConflict)) throw interruption;
      if (tries === MAX_TRIES) throw new WriteConflict();
    }
  }
}

interface EarlyLookups {
  receipt?: Promise<Changed | undefined>;
  noUnknownRepeat?: Promise<unknown>;
}

/** A keyless call of a tool that asks mostly ends in its question. These lookups run beside `load`, to save a round trip. */
function lookUpEarly(tool: Tool, round: Round, attempt: Attempt): EarlyLookups {
  if (!isKeyless(attempt) || !tool.destructive) return {};
  const { ctx } = round;
  const guard = attempt.sameCall && requireNoUnknownRepeatToAsk(attempt.sameCall);
  const lookups = {
    // With approvers the receipt is read later. Otherwise a resend that overlaps the change would ask them again.
    receipt: tool.phases.approvers ? undefined : fromReceipt(tool, round, attempt),
    noUnknownRepeat: guard && withRetry(() => transact(d1Store(ctx.env.DB), [guard])),
  };
  ctx.defer(Promise.allSettled(Object.values(lookups)));
  return lookups;
}

/** Answers from the receipt of an earlier call, if there is one. An idempotent effect with no outcome is sent again. */
async function fromReceipt(tool: Tool, round: Round, attempt: Attempt, mayResend = true): Promise<Changed | undefined> {
  // Outside effects and tasks are always recorded in D1, where the operator and the caps can see them.
  const objects = tool.phases.commit ? round.store.objects : [];
  const receipt = await findReceipt(round.ctx.env, [...objects, D1], attempt);
  if (!receipt || (round.args.refusal && !attempt.identity.matchesReceipt(receipt.arguments))) return undefined;
  if (!mayResend || isKeyless(attempt) || !canResend(tool, round, receipt))
    return { result: repeatedResult(tool, receipt, attempt), isReplay: receipt.id !== attempt.id };
  try {
    return { result: await resendPhase(tool, round, receipt) };
  } catch (failure) {
    if (failure instanceof WriteConflict) return fromReceipt(tool, round, attempt, false);
    throw failure;
  }
}
