import sql from 'sql-template-tag';
import { isJson } from '../../base/canonical.ts';
import { digest } from '../../base/crypto.ts';
import { DefinitionError } from '../../base/refusal.ts';
import { withoutQuestions } from '../../call/question.ts';
import type { Round } from '../../call/round.ts';
import type { Tool } from '../../define/tool.ts';
import type { AuditRecord } from '../../storage/audit.ts';
import { NO_LEASE, outcomeUnknown, RESEND_WITHIN } from '../../storage/claims.ts';
import type { Effect } from '../../storage/effect.ts';
import { observeHandles } from '../../storage/handle-ids.ts';
import { handleWithId, rulesOf } from '../../storage/handles.ts';
import { DEFAULT_TIMEOUT, perform, resend } from '../../storage/perform.ts';
import { type Attempt, isKeyless, type Receipt } from '../../storage/receipts.ts';
import { ScopedStore } from '../../storage/scoped-store.ts';
import { d1Store, select } from '../../storage/store.ts';
import type { Topic } from '../../storage/topics.ts';
import { changeContextOf, type Plan } from './prepare.ts';

/** Claims the receipt, runs `perform`, and stores what it returns. */
export function performPhase(tool: Tool, round: Round, attempt: Attempt, plan: Plan): Promise<unknown> {
  const { id, key, confirmation } = attempt;
  // The same call without a key may be meant again a little later, and the API must then not take it for a repeat.
  const operation = `op_${digest((isKeyless(attempt) ? undefined : key) ?? confirmation ?? id, round.identity.digests.sent)}`;
  const kept = tool.phases.idempotent && { ...keptForResend(round, plan.facts), handles: rolesAtClaim(round) };
  return perform(changeContextOf(tool, round, attempt, plan), {
    ...effectOf(tool, round, operation, plan.facts),
    kept,
  });
}

export const canResend = ({ phases }: Tool, { args, identity }: Round, receipt: Receipt): boolean =>
  phases.idempotent === true &&
  Boolean(receipt.facts) &&
  receipt.lease_until !== NO_LEASE &&
  !args.refusal &&
  identity.matchesReceipt(receipt.arguments);

/**
 * Runs `perform` again, as it first ran. `load` does not: the first try may have changed what it would read, and the
 * user agreed to the facts of then.
 */
export async function resendPhase(tool: Tool, round: Round, receipt: Receipt): Promise<unknown> {
  const { env } = round.ctx;
  const [first] = await select<AuditRecord>(d1Store(env.DB), sql`SELECT * FROM audit WHERE id = ${receipt.id}`);
  if (!first?.operation || first.at + RESEND_WITHIN <= Date.now()) throw outcomeUnknown(receipt.id, false);

  const handles = first.subject
    .split(' ')
    .filter(Boolean)
    .map((id) => round.store.handles.find((named) => named.id === id) ?? handleWithId(id, rulesOf(id)?.roles?.[0]));
  const kept = JSON.parse(String(receipt.facts));
  // 0.2.0 kept no roles. Of two uses of one handle, the store takes the stronger.
  for (const { id, role } of kept.handles ?? []) handles.push(handleWithId(id, role));
  round.store = new ScopedStore(env, { ...round.store.actor, claim: receipt.id }, handles);
  const facts = kept.defaults ? { ...(round.args.value as object), ...kept.defaults } : kept.facts;
  const effect = { ...effectOf(tool, round, first.operation, facts), kept };
  const publish = (topics: Topic[]) => round.call.publish(...topics);
  return resend({ store: round.store, publish, lifetime: tool.receiptLifetime }, receipt.id, effect);
}

/** A resend does not run `load`, which may have parsed some of the handles. */
const rolesAtClaim = ({ store }: Round) =>
  store.handles.filter(({ invitation }) => !invitation).map(({ id, role }) => ({ id, role }));

/** Arguments that are not JSON, such as a Set from a transform, come with the repeat, and are parsed again. */
function keptForResend({ identity }: Round, facts: unknown): object {
  if (facts === undefined || isJson(facts)) return { facts };
  if (identity.covers(facts) && isJson(identity.defaults)) return { defaults: identity.defaults };
  throw new DefinitionError('It is "idempotent", so what its "load" returns, and its defaults, must be plain JSON.');
}

const effectOf = ({ phases }: Tool, round: Round, id: string, facts: unknown): Effect => ({
  operation: id,
  timeout: phases.timeout ?? DEFAULT_TIMEOUT,
  async run(operation) {
    const change = await withoutQuestions('"perform" cannot ask. Ask in "load".', () =>
      observeHandles(round.store, async () => phases.perform?.(facts, round.call, operation)),
    );
    return change as NonNullable<typeof change>;
  },
});
