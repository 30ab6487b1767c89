import { basename } from 'node:path';
import { createInterface } from 'node:readline';
import { SECOND } from '../../src/base/time.ts';
import { type ConfigChoice, configOf } from '../config.ts';
import type { LocalServer } from '../local-server.ts';
import { mistakeIn, UNCAUGHT } from '../worker/mistake.ts';
import { localConfigPath } from './local-config.ts';

const BUILD_FAILED = /Running custom build .* failed|Build failed with \d+ error/;

/** Wrangler exits well within this after a Worker fails to load. */
const HOLD_FOR = 15 * SECOND;

/**
 * Passes wrangler's stderr on, except for its account of a Worker that fails to load, which blames workerd. Gives a
 * function to call when wrangler has ended. That prints the mistake, and tells whether an edit may mend the failure.
 */
export function relayErrors(server: LocalServer, choice: ConfigChoice, onThrow: () => void): () => boolean {
  let held: string[] | undefined;
  let hasBuildFailed = false;
  let isListening = false;
  void server.listening.then(() => {
    isListening = true;
  });
  let timer: NodeJS.Timeout | undefined;
  const release = () => {
    if (held) console.error(held.join('\n'));
    held = undefined;
  };
  const [copy, original] = [basename(localConfigPath(choice)), basename(configOf(choice).path)];
  createInterface({ input: server.errors }).on('line', (printed) => {
    const line = printed.replaceAll(copy, original);
    // Once its first bundle has failed, wrangler neither serves nor notices an edit.
    if (!isListening && BUILD_FAILED.test(line)) {
      hasBuildFailed = true;
      server.child.kill();
    }
    if (!held && UNCAUGHT.test(line)) {
      onThrow();
      held = [];
      timer = setTimeout(release, HOLD_FOR);
    }
    if (held) held.push(line);
    else console.error(line);
  });
  return () => {
    clearTimeout(timer);
    const mistake = mistakeIn(held?.join('\n') ?? '');
    if (mistake) console.error(`\n${mistake}`);
    else release();
    return mistake !== undefined || hasBuildFailed;
  };
}
