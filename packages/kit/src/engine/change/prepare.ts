import { digest } from '../../base/crypto.ts';
import { inOrg } from '../../base/org.ts';
import { asQuestion, visible } from '../../base/quote.ts';
import { DefinitionError } from '../../base/refusal.ts';
import { withRetry } from '../../base/retry.ts';
import type { Agreement, CallApproval } from '../../call/approval.ts';
import { fitsDialog, forAudit, requireConfirmation, wayToAsk, wayToConfirm } from '../../call/confirmation.ts';
import { requirePrerequisites } from '../../call/prerequisite.ts';
import { isAsking } from '../../call/question.ts';
import type { Round } from '../../call/round.ts';
import { catalogOf } from '../../define/catalog.ts';
import type { Tool } from '../../define/tool.ts';
import { inTool, onlyReading } from '../../outside/gate.ts';
import { auditRecord } from '../../storage/audit.ts';
import { requireUnclaimed } from '../../storage/claims.ts';
import type { ChangeContext } from '../../storage/commit.ts';
import { D1 } from '../../storage/location.ts';
import { requireUnmarked } from '../../storage/once.ts';
import { type QuotaUse, useOf } from '../../storage/quota.ts';
import type { Attempt } from '../../storage/receipts.ts';
import { NoOrg } from '../../storage/store.ts';
import { requireTaskSupport } from '../task/start.ts';
import { approversOf, notifyApprovers } from './approvers.ts';

/** What is settled before anything changes. */
export interface Plan extends Agreement {
  facts: unknown;
  question?: string;
  /** The restricted scope of the second person who must agree. */
  approvers?: string;
  /** The digest of what `once` named. */
  mark?: string;
}

/** Runs `load`, `once`, `confirm` and `approvers`. Returns only if everyone has agreed whom the tool asks. */
export async function preparePhase(tool: Tool, round: Round, approval: CallApproval): Promise<Plan> {
  const { args, elicitation, store } = round;
  const { phases } = tool;
  if (args.refusal) throw args.refusal;
  if (tool.task) requireTaskSupport(tool, round);
  if (phases.perform || tool.task) requireOrgIfFeatureNeedsOne(tool, round);
  store.beginChange();

  let plan: Plan | undefined;
  try {
    await approval.takeAnswer();
    if (phases.uses) await requirePrerequisites(round, phases.uses);
    const hasCode = phases.load ?? phases.confirm ?? phases.once ?? phases.approvers;
    plan = hasCode
      ? await store.checked(() => onlyReading(inTool('"load"'), () => load(tool, round)))
      : { facts: args.value };
    return { ...plan, ...(await requireAgreement(tool, round, approval, plan)) };
  } catch (interruption) {
    // Expired state still gets as far as `load`, whose answers may name the object that holds its receipt.
    elicitation.requireInTime();
    if (isAsking(interruption)) await refuseIfBlocked(tool, round, plan?.mark);
    throw interruption;
  }
}

/**
 * A `perform` or a task says what it stores only after it has acted outside, when a refusal would lose that record. So
 * the caller needs an organisation if the tool's feature could store anything for one.
 */
function requireOrgIfFeatureNeedsOne(tool: Tool, { ctx, call }: Round): void {
  if (call.org !== undefined) return;
  const { tables = {}, offers = [] } = catalogOf(ctx).featureOf(tool) ?? {};
  const hasTable = Object.values(tables).some((rule) => rule !== 'everyone' && 'org' in rule);
  if (hasTable || offers.some((offer) => 'audience' in offer && offer.audience === 'org')) throw new NoOrg();
}

async function requireAgreement(
  { name, phases }: Tool,
  round: Round,
  approval: CallApproval,
  { question, facts, approvers }: Plan,
): Promise<Agreement> {
  const { ctx, elicitation } = round;
  if (approvers !== undefined) {
    const way = question === undefined ? undefined : fitsDialog(question) ? wayToAsk(ctx, phases) : 'browser';
    const forPage = question ?? `Run ${name} with these arguments?`;
    return approval.requireBoth(forPage, facts, { approvers, way, notify: (found) => notifyApprovers(ctx, found) });
  }
  elicitation.requireInTime();
  if (question === undefined) {
    if (phases.approvers && !approval.isInUse) approval.leavePage();
    await approval.forgo();
    return {};
  }
  const way = approval.isInUse || !fitsDialog(question) ? 'browser' : wayToConfirm(ctx, phases);
  if (way === 'browser') await approval.require(question, facts);
  else {
    // With other facts, an earlier request of this call may have gone to a page. Only these phases make that possible.
    if ((phases.load ?? phases.approvers) && !elicitation.answers.confirm) approval.leavePage();
    requireConfirmation(round, way, question, facts);
  }
  return { confirmedBy: way };
}

async function load({ name, phases }: Tool, round: Round): Promise<Plan> {
  const { args, call } = round;
  const facts = phases.load ? await phases.load(args.value, call) : args.value;
  const thing = phases.once?.(facts);
  if (thing !== undefined && (typeof thing !== 'string' || thing === ''))
    throw new DefinitionError('"once" must return a text that names the thing, or undefined.');
  const question: unknown = asQuestion(() => phases.confirm?.(facts, call));
  if (question !== undefined && (typeof question !== 'string' || question.trim() === ''))
    throw new DefinitionError('"confirm" must return its question or undefined, and cannot be async. Read in "load".');
  const mark = thing && digest(inOrg(name, call.org), thing);
  return { facts, question: question && safeToShow(question), approvers: approversOf(phases, facts, round), mark };
}

/** An author may have left out `quote()`. So this spells out invisible characters, and marks lines that imitate the kit's. */
const safeToShow = (question: string) =>
  question
    .split(/\r?\n/)
    .map((line) => visible(line).replace(/^\s*(approval_url|confirmation_token)\b/i, '> $1'))
    .join('\n');

/** Nobody should be asked to agree to what will then be refused. The transaction checks all this again. */
async function refuseIfBlocked(tool: Tool, round: Round, mark: string | undefined): Promise<void> {
  const { store, call } = round;
  const quota = quotaOf(tool, round);
  const guards = [
    ...(quota ? [quota.requireRoom] : []),
    ...(tool.phases.perform ? store.handles.map((handle) => requireUnclaimed(handle, call.user)) : []),
    ...(mark ? [requireUnmarked(mark, call.user)] : []),
  ];
  if (guards.length > 0) await withRetry(() => store.transact(D1, guards));
}

export const quotaOf = ({ phases: { quota } }: Tool, { call }: Round): QuotaUse | undefined =>
  quota && useOf(quota, call.user, call.now);

export const changeContextOf = (tool: Tool, round: Round, attempt: Attempt, plan: Plan): ChangeContext => ({
  store: round.store,
  attempt,
  mark: plan.mark,
  quota: quotaOf(tool, round),
  audit: {
    ...auditRecord(attempt.id, tool.name, round.store),
    question: plan.question === undefined ? null : forAudit(plan.question),
    confirmed_by: plan.confirmedBy,
    approved_by: plan.approvedBy,
  },
  publish: (topics) => round.call.publish(...topics),
});
