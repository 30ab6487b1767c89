import type { ChildProcess } from 'node:child_process';
import { subscribe } from 'node:diagnostics_channel';

let newest: ChildProcess | undefined;
subscribe('child_process', (message) => {
  const child = (message as { process: ChildProcess }).process;
  child.once('spawn', () => {
    if (child.spawnfile.includes('workerd')) newest = child;
  });
});

/** The process that Miniflare started last, which it does not show. */
export const newestWorkerd = (): ChildProcess | undefined => newest;

export const canFreeze = () => process.platform !== 'win32';
