import sql from 'sql-template-tag';
import { digest } from '../../base/crypto.ts';
import type { Round } from '../../call/round.ts';
import type { Tool } from '../../define/tool.ts';
import { D1 } from '../../storage/location.ts';
import { type Attempt, findReceipt } from '../../storage/receipts.ts';
import { d1Store, select } from '../../storage/store.ts';
import { repeatedResult } from './repeat.ts';

/**
 * After a restore, or a change of the signing key, a spent confirmation token no longer verifies. If it were called
 * invalid, the model would ask again and make the change twice. So this throws what a repeat is told, if the token's
 * id has a receipt of the same user, organisation, tool and arguments. Nothing is ever carried out for such a token.
 */
export async function refuseIfSpent(
  tool: Tool,
  { ctx, call, store, elicitation }: Round,
  attempt: Attempt,
): Promise<void> {
  const id = elicitation.unverifiedTokenId;
  if (!id) return;
  const byToken = { id: attempt.id, identity: attempt.identity, confirmation: digest(call.user, id) };
  const receipt = await findReceipt(ctx.env, [...(tool.phases.commit ? store.objects : []), D1], byToken);
  if (!receipt || !attempt.identity.matchesReceipt(receipt.arguments)) return;
  // Every confirmed call has an audit record, which names the tool that a receipt does not.
  const record = sql`SELECT 1 FROM audit WHERE id = ${receipt.id} AND tool = ${tool.name} AND org IS ${call.org}`;
  if ((await select(d1Store(ctx.env.DB), record)).length > 0) repeatedResult(tool, receipt, byToken);
}
