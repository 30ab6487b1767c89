import { spawnSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const FOLDER = dirname(createRequire(import.meta.url).resolve('wrangler/package.json'));

export const WRANGLER = join(FOLDER, 'bin/wrangler.js');

/** Where Node keeps compiled code between runs. Its own choice would be a folder that all users share. */
export const COMPILE_CACHE = join(FOLDER, '../.cache/node-compile-cache');

/** Makes wrangler quicker: Node keeps its compiled code, and its esbuild collects garbage less often. */
export const wranglersEnvironment = (): NodeJS.ProcessEnv => ({
  NODE_COMPILE_CACHE: COMPILE_CACHE,
  GOGC: '400',
  ...process.env,
});

/** Runs wrangler with no shell and no prompts, and gives what it printed. */
export function wrangler(args: string[]): string {
  const { status, stdout, stderr } = spawnSync(process.execPath, [WRANGLER, ...args], {
    encoding: 'utf8',
    env: wranglersEnvironment(),
    maxBuffer: 2 ** 28,
  });
  if (status !== 0) throw new Error(`wrangler ${args.slice(0, 2).join(' ')} failed.\n${stderr}${stdout}`);
  return stdout;
}

/** Runs wrangler on the user's terminal, where it can ask questions. */
export function wranglerInTerminal(args: string[], env: Record<string, string> = {}): void {
  const { status } = spawnSync(process.execPath, [WRANGLER, ...args], {
    stdio: 'inherit',
    env: { ...wranglersEnvironment(), ...env },
  });
  if (status !== 0) throw new Error(`wrangler ${args[0]} failed.`);
}

/** Whether wrangler failed with this error of Cloudflare's API. */
export const hasCode = (failure: unknown, code: number): boolean => String(failure).includes(`[code: ${code}]`);

export const asFlags = (values: Record<string, string | undefined>): string[] =>
  Object.entries(values).flatMap(([name, value]) => (value ? `--${name}=${value}` : []));
