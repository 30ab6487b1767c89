import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { sha256 } from '../../src/base/crypto.ts';
import type { DatabaseChoice } from '../database/choice.ts';
import { orgOf } from '../org-option.ts';

const FOLDER = '.wrangler/call-keys';

type Choice = DatabaseChoice & { user?: string; org?: string };

/** A key that the local server takes. It is kept for the next call, and so a browser's session with it lasts too. */
export async function localKey(url: string, { user = 'me', org, ...choice }: Choice): Promise<string> {
  const given = process.env.MCP_KEY?.trim();
  if (given) {
    if (user !== 'me' || org) throw new Error('MCP_KEY says who calls, so unset it to use --user or --org.');
    if (await isAccepted(url, given)) return given;
    throw new Error('The local server does not take the key in MCP_KEY. Unset it, and one is made for you.');
  }

  const file = `${FOLDER}/${sha256(JSON.stringify([user, org, choice])).slice(0, 16)}`;
  const kept = existsSync(file) ? readFileSync(file, 'utf8') : undefined;
  if ((await isAccepted(url, kept)) && kept) return kept;

  // Loaded only now, since they bring in Miniflare.
  const [{ createKey }, { withDatabase }] = await Promise.all([import('../access-keys.ts'), import('../database.ts')]);
  const key = await withDatabase(choice, (d1) => createKey(d1, user, { org: orgOf({ org }) }));
  mkdirSync(FOLDER, { recursive: true });
  writeFileSync(file, key, { mode: 0o600 });
  if (await isAccepted(url, key)) return key;
  throw new Error(
    `The server at ${new URL(url).origin} does not take a key from this project's local database. It may be another project's, or have another --env or --persist-to, or the user may be blocked.`,
  );
}

async function isAccepted(url: string, key: string | undefined): Promise<boolean> {
  const headers = { 'Content-Type': 'application/json', ...(key && { Authorization: `Bearer ${key}` }) };
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'ping' });
  const response = await fetch(url, { method: 'POST', headers, body }).catch(() => {
    throw new Error(`Nothing answers at ${new URL(url).origin}. Run npm start in another terminal, or give --port.`);
  });
  await response.body?.cancel();
  return response.status !== 401;
}
