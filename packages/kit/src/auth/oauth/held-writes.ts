import type { SigningKeys } from '../../base/crypto.ts';
import { DAY, SECOND } from '../../base/time.ts';
import { clientWithId, storedId } from './client-id.ts';
import type { OAuthStorage } from './storage.ts';

/** In seconds. The library renews it while the client is in use. */
export const CLIENT_LIFETIME = (90 * DAY) / SECOND;

const CLIENT = 'client:';
/** The library changes one of these only for a person who has signed in, or for the holder of their code or token. */
const isGrantOrToken = (key: string) => /^(grant|token):/.test(key);

/**
 * The library's storage for one request. It would write for anyone: a registration, a copy of a client's metadata
 * document, the id of a client's assertion. Those writes are held in memory, and made only if the request goes on to
 * change a grant or a token. So a client is stored at its first completed sign-in, and a stranger stores nothing.
 */
export function withHeldWrites(storage: OAuthStorage, keys: SigningKeys): OAuthStorage {
  const held = new Map<string, { value: string; options?: KVNamespacePutOptions }>();
  let isReleased = false;

  async function release(): Promise<void> {
    isReleased = true;
    await Promise.all([...held].map(([key, { value, options }]) => storage.put(key, value, options)));
    held.clear();
  }

  function holdClient(key: string, id: string): void {
    const client = clientWithId(keys, id);
    if (!client) return;
    const registrationExpiresAt = Math.floor(Date.now() / SECOND) + CLIENT_LIFETIME;
    const value = JSON.stringify({ ...client, registrationExpiresAt });
    held.set(key, { value, options: { expirationTtl: CLIENT_LIFETIME } });
  }

  return {
    list: storage.list,
    async get(asked, options) {
      const clientId = asked.startsWith(CLIENT) ? asked.slice(CLIENT.length) : undefined;
      const key = clientId ? CLIENT + storedId(clientId) : asked;
      const stored = held.has(key) ? null : await storage.get(key, options);
      if (stored !== null) return stored;
      if (clientId && !held.has(key)) holdClient(key, clientId);
      const value = held.get(key)?.value ?? null;
      return value !== null && options?.type === 'json' ? JSON.parse(value) : value;
    },
    async put(key, value, options) {
      if (isGrantOrToken(key)) await release();
      if (isReleased) await storage.put(key, value, options);
      else held.set(key, { value, options });
    },
    async delete(key) {
      held.delete(key);
      if (isGrantOrToken(key)) await release();
      // KV counts a deletion against the day's allowance even if there was nothing to delete.
      if (isReleased || (await storage.get(key)) !== null) await storage.delete(key);
    },
  };
}
