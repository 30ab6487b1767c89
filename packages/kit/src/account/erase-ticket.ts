import type { Context } from 'hono';
import sql from 'sql-template-tag';
import { signedValueIn, signValue } from '../base/signed-value.ts';
import { readForm } from '../http/forms.ts';
import type { App } from '../http/request-context.ts';
import { erasureId } from '../storage/erasures.ts';
import { d1Store, select } from '../storage/store.ts';

// The erase form carries a ticket, with which its sender can learn the outcome after their session has been erased too.
// It allows nothing else, and is signed so that nobody can ask about another person.

type Ticket = { id: string; shownAt: number };

const keysOf = (c: Context<App>) => c.var.ctx.requireSettings().SIGNING_KEYS;

export function eraseTicket(c: Context<App>, user: string): string {
  return signValue(keysOf(c), 'erase', { id: erasureId(user), shownAt: Date.now() } satisfies Ticket);
}

/** The erasure of the ticket's user, if one has begun since the form was shown. */
export async function erasureSince(c: Context<App>): Promise<{ isDone: boolean } | undefined> {
  const ticket = signedValueIn<Ticket>(keysOf(c), 'erase', String((await readForm(c)).get('ticket')));
  if (!ticket) return undefined;
  const query = sql`SELECT user FROM core_erasures WHERE id = ${ticket.id} AND erased_at >= ${ticket.shownAt}`;
  const [erasure] = await select(d1Store(c.env.DB), query);
  return erasure && { isDone: erasure.user === null };
}
