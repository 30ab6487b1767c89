import { waitUntil } from 'cloudflare:workers';
import sql, { type Sql } from 'sql-template-tag';
import { digest } from '../base/crypto.ts';
import type { Env } from '../base/env.ts';
import { logFault } from '../base/log.ts';
import { Paused } from '../base/refusal.ts';
import { withRetry } from '../base/retry.ts';
import { D1, type Location } from '../storage/location.ts';
import { d1Store, select, transact } from '../storage/store.ts';
import { wakeWork } from '../tasks/work.ts';
import { audienceOf, type Recipient } from './audience.ts';
import { eventsFor } from './log.ts';

// An announcement only says "read again". If it is lost, a stream reads within a minute, and the cron wakes a webhook.

export const EXTENSION_ID = 'io.modelcontextprotocol/events';

/** Inside the 1,000 calls that the Free plan allows an invocation. */
const WAKES_AT_ONCE = 500;

export interface Notice {
  name: string;
  recipient: Recipient;
}

export const hubOfUser = (user: string | undefined): string => `events user:${digest(user)}`;
export const hubOfOrg = (org: string | undefined): string => `events org:${org}`;
export const HUB_OF_EVERYONE = 'events everyone';

export const wakeSubscription = (env: Env, id: string) => wakeWork(env, { extension: EXTENSION_ID, key: id });

export function announce(env: Env, location: Location, notices: Notice[]): void {
  const distinct = new Map(notices.map((notice) => [`${notice.name} ${audienceOf(notice.recipient)}`, notice]));
  const telling = notify(env, location, [...distinct.values()]);
  waitUntil(telling.catch((failure: unknown) => failure instanceof Paused || logFault(failure)));
}

async function notify(env: Env, location: Location, notices: Notice[]): Promise<void> {
  if (location !== D1) await location.rules.object?.(env).getByName(location.id).syncToD1(false);
  const queries = notices.map(
    ({ name, recipient }) => sql`
      SELECT id, NULL AS member FROM (${dueSubscriptions(sql`${isAmong(recipient)} AND name = ${name}`)})
      UNION ALL SELECT NULL, user FROM (${membersOf(recipient.kind === 'handle' ? recipient.id : '')})`,
  );
  const answers = await withRetry(() => transact(d1Store(env.DB), queries));
  const hubs = notices.flatMap(({ recipient }, at) => {
    if (recipient.kind === 'everyone') return HUB_OF_EVERYONE;
    if (recipient.kind === 'org') return hubOfOrg(recipient.org);
    if (recipient.kind === 'user') return hubOfUser(recipient.user);
    return (answers[at] ?? []).flatMap(({ member }) => (member ? hubOfUser(String(member)) : []));
  });
  const names = [...new Set(notices.map(({ name }) => name))];
  const subscriptions = answers.flat().flatMap(({ id }) => (id ? String(id) : []));
  await Promise.all([
    ...[...new Set(hubs)].map((hub) => env.HUBS.getByName(hub).publish(names)),
    ...[...new Set(subscriptions)].map((id) => wakeSubscription(env, id)),
  ]);
}

const membersOf = (handle: string) => sql`
  SELECT owner AS user FROM handles WHERE id = ${handle}
  UNION ALL SELECT user FROM core_members WHERE handle = ${handle} AND role IS NOT NULL`;

function isAmong(recipient: Recipient): Sql {
  if (recipient.kind === 'user') return sql`user = ${recipient.user}`;
  if (recipient.kind === 'handle') return sql`user IN (${membersOf(recipient.id)})`;
  return recipient.kind === 'org' ? sql`org = ${recipient.org}` : sql`true`;
}

/** This leaves out subscriptions that wait to retry, since each of those has an alarm. */
const dueSubscriptions = (which: Sql) => sql`
  SELECT id FROM core_subscriptions AS subscription
  WHERE ${which} AND expires_at > ${Date.now()} AND retry_at <= ${Date.now()} ORDER BY cursor LIMIT ${WAKES_AT_ONCE}`;

/** The cron runs this. After a restore, this is what starts deliveries again. */
export async function wakeWaiting(env: Env): Promise<void> {
  const reader = { user: sql`subscription.user`, org: sql`subscription.org` };
  const waiting = eventsFor(reader, sql`subscription.name`, sql`seq > subscription.cursor`, 1);
  const rows = await select<{ id: string }>(d1Store(env.DB), dueSubscriptions(sql`EXISTS (${waiting})`));
  await Promise.all(rows.map(({ id }) => wakeSubscription(env, id)));
}
