import sql from 'sql-template-tag';
import type { Env } from '../base/env.ts';
import { logFault } from '../base/log.ts';
import { DAY, SECOND } from '../base/time.ts';
import { d1Store, refusedWrites, transact } from './store.ts';

// When D1 refuses writes, that fact cannot be stored in D1, and the public /health must not write on every request. So an
// isolate that has been refused leaves a note in KV, and /health tries a write only while the note is there.

const NOTE = 'd1-refuses-writes';
/** A full database still has room for a small row in some page. */
const TRIAL_BYTES = 64 * 1024;

/** It never throws, and does nothing unless D1 has refused this isolate a write. */
export async function shareLimit({ OAUTH_KV }: Env): Promise<void> {
  if (!refusedWrites.isNews) return;
  refusedWrites.isNews = false;
  try {
    if ((await OAUTH_KV.get(NOTE)) === null) await OAUTH_KV.put(NOTE, '', { expirationTtl: DAY / SECOND });
  } catch (failure) {
    logFault(failure);
  }
}

/** Throws `LimitReached` if D1 has refused a write, and still does. */
export async function requireWritable({ DB, OAUTH_KV }: Env): Promise<void> {
  if ((await OAUTH_KV.get(NOTE).catch(() => null)) === null) return;
  await transact(d1Store(DB), [
    sql`REPLACE INTO core_jobs VALUES (${NOTE}, 0, hex(zeroblob(${TRIAL_BYTES / 2})))`,
    sql`DELETE FROM core_jobs WHERE name = ${NOTE}`,
  ]);
  await OAUTH_KV.delete(NOTE).catch(logFault);
}
