import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE, SECOND } from '../src/base/time.ts';
import { freePort } from '../test/support/free-port.ts';

/** A local server that has just been launched. */
export interface DevServer {
  origin: string;
  /** Asks again and again, and gives the seconds until the answer was yes. */
  secondsUntil(isSo: (signal: AbortSignal) => Promise<boolean>): Promise<number>;
}

/** Runs a command that takes the flags of `wrangler dev`, for as long as `work` takes. Not for Windows. */
export async function withDevServer<T>(
  folder: string,
  [program = '', ...args]: string[],
  work: (server: DevServer) => Promise<T>,
): Promise<T> {
  const port = await freePort();
  const child = spawn(program, [...args, `--port=${port}`, '--inspector-port=0'], {
    cwd: folder,
    env: { ...process.env, WRANGLER_SEND_METRICS: 'false', CLOUDFLARE_CF_FETCH_ENABLED: 'false' },
    // In a group of its own, since npm passes no signal on.
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let printed = '';
  for (const output of [child.stdout, child.stderr]) output.on('data', (text) => (printed += text));
  const ended = once(child, 'close');

  const secondsUntil: DevServer['secondsUntil'] = async (isSo) => {
    const began = performance.now();
    const signal = AbortSignal.timeout(2 * MINUTE);
    while (!(await isSo(signal).catch(() => false))) {
      if (signal.aborted || child.exitCode !== null) throw new Error(`The server gave no such answer.\n${printed}`);
      await sleep(40);
    }
    return (performance.now() - began) / SECOND;
  };
  try {
    return await work({ origin: `http://localhost:${port}`, secondsUntil });
  } finally {
    if (child.pid && child.exitCode === null) process.kill(-child.pid);
    await ended;
  }
}
