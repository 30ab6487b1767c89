import { once } from 'node:events';
import sql, { join, raw, type Sql } from 'sql-template-tag';
import { OWNER } from '../../src/auth/owner-key.ts';
import { orgAsOwner } from '../../src/base/org.ts';
import { quote } from '../../src/base/quote.ts';
import { OWNER_KEY_STAYS } from '../access-keys.ts';
import { rowsOf, storeOf } from '../backup/store.ts';
import type { DatabaseChoice } from '../database/choice.ts';
import { execute, withDatabase } from '../database.ts';
import { asOperator, type OperatorChoice } from '../operator.ts';
import { selectIfKnown } from './show.ts';

export const printExport = (choice: OperatorChoice, owner: string) =>
  asOperator(choice, async (send) => {
    for await (const chunk of (await send('export', owner)).body ?? [])
      if (!process.stdout.write(chunk)) await once(process.stdout, 'drain');
  });

const erase = (choice: OperatorChoice, owner: string, ifKnown: Sql) =>
  asOperator(choice, async (send) => {
    const found = await rowsOf(storeOf(send), ifKnown);
    // Even with none, there may be an OAuth grant or rows of a feature's.
    return { isDone: (await send('erase', owner)).status === 204, wasKnown: found.length > 0 };
  });

export async function eraseUser(choice: OperatorChoice, user: string): Promise<void> {
  const { wasKnown, isDone } = await erase(choice, user, selectIfKnown(user));
  if (user === OWNER) console.log(OWNER_KEY_STAYS);
  if (!isDone) return console.log(`${quote(user, 200)} is locked out and partly erased. The cron will do the rest.`);
  console.log(
    wasKnown
      ? `Erased all that was stored of ${quote(user, 200)}. What they owned and shared is gone for its members too.`
      : `${quote(user, 200)} had no key, handle, connection or audit record. Check the name, in which case counts. Anything else under it is erased.`,
  );
}

export async function eraseOrg(choice: OperatorChoice, org: string): Promise<void> {
  const tables = ['access_keys', 'core_users', 'core_org_sign_ins', 'audit'];
  const found = tables.map((table) => sql`EXISTS (SELECT 1 FROM ${raw(table)} WHERE org = ${org})`);
  const { wasKnown, isDone } = await erase(choice, orgAsOwner(org), sql`SELECT 1 WHERE ${join(found, ' OR ')}`);
  if (!isDone) console.log(`${org} is locked out and partly erased. The cron will do the rest.`);
  else if (wasKnown) console.log(`Erased all that was stored of ${org}. Its members keep what is their own.`);
  else
    console.log(
      `${org} had no key, member or audit record. Check the name, in which case counts. Anything else under it is erased.`,
    );
}

export async function forgetParts(choice: DatabaseChoice, parts: string[]): Promise<void> {
  const deletion = sql`DELETE FROM core_erasure_parts WHERE name IN (${join(parts)}) RETURNING name`;
  const forgotten = await withDatabase(choice, (d1) => execute<{ name: string }>(d1, deletion));
  if (forgotten.length === 0)
    throw new Error('No such part is on record. Give it as /health names it, such as hook:uploads.');
  console.log(
    `Nothing waits for ${forgotten.map(({ name }) => name).join(', ')} any longer. The cron finishes any open erasure or clean-up.`,
  );
}
