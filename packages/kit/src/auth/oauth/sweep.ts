import { DAY, SECOND } from '../../base/time.ts';
import { userId } from '../../storage/users.ts';
import { oauthStorage } from './storage.ts';

const RECORDS_PER_RUN = 25;
const PROGRESS = 'sweep';
const DONE = 'done';

/**
 * KV expires most records by itself. This finds the rest, such as the tokens of a grant that has gone. Each run takes
 * one batch, and a finished sweep rests for a day, since the Free plan allows few lists and writes.
 */
export async function sweepOAuthRecords(kv: KVNamespace): Promise<void> {
  const progress = await kv.get(PROGRESS);
  if (progress === DONE) return;
  const server = await serverWithNoOrigin();
  const batch = { batchSize: RECORDS_PER_RUN, cursor: progress ?? undefined };
  const { cursor } = await server.purgeExpiredData({ OAUTH_KV: oauthStorage(kv) }, batch);
  await kv.put(PROGRESS, cursor ?? DONE, { expirationTtl: DAY / SECOND });
}

/** Ends all of a user's grants, or those in one organisation, with their tokens. */
export async function revokeAllGrants(kv: KVNamespace, user: string, org?: string): Promise<void> {
  const api = (await serverWithNoOrigin()).getOAuthApi({ OAUTH_KV: oauthStorage(kv) });
  const holder = userId(user);
  let cursor: string | undefined;
  do {
    const page = await api.listUserGrants(holder, { cursor });
    for (const { id, metadata } of page.items)
      if (org === undefined || metadata?.org === org) await api.revokeGrant(id, holder);
    cursor = page.cursor;
  } while (cursor);
}

/** A cron has no origin. The library requires one, but does not use it to delete records. */
async function serverWithNoOrigin() {
  const { OAuthAuthorizationServer } = await import('@cloudflare/workers-oauth-provider');
  return new OAuthAuthorizationServer({ issuer: 'https://cron.invalid', resources: ['https://cron.invalid'] });
}
