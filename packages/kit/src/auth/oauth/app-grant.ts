import { SECOND } from '../../base/time.ts';
import { oauthStorage } from './storage.ts';

/** One sign-in of an OAuth app, for work that outlasts its token. */
export interface AppGrant {
  id: string;
  /** When it runs out by itself, if it does. */
  expiresAt?: number;
}

/** Undefined once the app has been disconnected, or the grant has run out. */
export async function findAppGrant(kv: KVNamespace, id: string): Promise<AppGrant | undefined> {
  const stored = (await oauthStorage(kv).get(`grant:${id}`, { type: 'json' })) as { expiresAt?: number } | null;
  return stored ? { id, expiresAt: stored.expiresAt && stored.expiresAt * SECOND } : undefined;
}
