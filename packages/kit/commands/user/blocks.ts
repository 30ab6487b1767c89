import { quote } from '../../src/base/quote.ts';
import { block, unblock } from '../../src/storage/users.ts';
import type { DatabaseChoice } from '../database/choice.ts';
import { execute, withDatabase } from '../database.ts';
import { selectIfKnown } from './show.ts';

export async function blockUser(choice: DatabaseChoice, user: string): Promise<void> {
  const wasKnown = await withDatabase(choice, async (d1) => {
    const found = await execute(d1, selectIfKnown(user));
    await execute(d1, block(user));
    return found.length > 0;
  });
  console.log(`Blocked ${quote(user, 200)}. Their keys, tokens, sessions and tasks stop within 25 seconds.`);
  if (!wasKnown) console.log('Nobody of that name has been seen here. Check it, with its case: npm run user -- list');
}

export async function unblockUser(choice: DatabaseChoice, user: string): Promise<void> {
  const unblocked = await withDatabase(choice, (d1) => execute(d1, unblock(user)));
  if (unblocked.length === 0) throw new Error('That user is not blocked. See: npm run user -- list');
  console.log(`Unblocked ${quote(user, 200)}. Their tasks go on within a minute.`);
}
