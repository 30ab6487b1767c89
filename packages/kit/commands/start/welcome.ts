import type { Description } from '../../src/operator/description.ts';
import { createKey, listKeys } from '../access-keys.ts';
import { storeOf } from '../backup/store.ts';
import { leftToSet } from '../connection-settings.ts';
import type { DatabaseChoice } from '../database/choice.ts';
import { execute, withDatabase } from '../database.ts';
import type { LocalServer } from '../local-server.ts';
import { settingsFile } from '../local-settings.ts';
import { OperatorToken } from '../operator-token.ts';

/** What `npm start` tells the owner, once each, however often the server has to be started. */
export class Welcome {
  readonly #choice: DatabaseChoice;
  readonly #origin: string;
  readonly #token = new OperatorToken();
  #hasLookedForKeys = false;
  #isDone = false;
  #key?: string;

  /** `origin` is the address as the owner would type it. */
  constructor(choice: DatabaseChoice, origin: string) {
    this.#choice = choice;
    this.#origin = origin;
  }

  /** The database is opened while wrangler is still starting, and so is closed before the server wants it. */
  async greet(server: LocalServer): Promise<void> {
    if (this.#isDone) return;
    await withDatabase(this.#choice, async (d1) => {
      await execute(d1, this.#token.storing());
      if (this.#hasLookedForKeys) return;
      if ((await listKeys(d1)).length > 0) console.log('For another access key: npm run key -- create NAME\n');
      else {
        this.#key = await createKey(d1, 'me');
        console.log(`Access key for the user "me", shown only at this start: ${this.#key}\n`);
      }
      this.#hasLookedForKeys = true;
    });
    const send = this.#token.at(await server.listening);
    try {
      const catalog = await (await send('catalog', '')).json<Description>();
      await storeOf(send)([this.#token.deleting()]);
      this.#tell(catalog, server.settings);
    } catch {
      // The Worker did not load, and `relayErrors` says why. The token expires by itself.
    }
  }

  #tell({ tools, connections }: Description, settings: string[]): void {
    this.#isDone = true;
    for (const line of leftToSet(connections, settings, this.#origin))
      console.log(`\n${line}\nSet each in ${settingsFile(this.#choice)}.`);
    if (!this.#key) return;
    const hasWhoami = tools.some(({ name }) => name === 'whoami');
    const request = hasWhoami ? { method: 'tools/call', params: { name: 'whoami' } } : { method: 'tools/list' };
    console.log(`
Try:

  curl ${this.#origin}/mcp -H 'Content-Type: application/json' \\
    -H 'Authorization: Bearer ${this.#key}' \\
    -d '${JSON.stringify({ jsonrpc: '2.0', id: 1, ...request })}'
`);
  }
}
