import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { parseJson } from '../src/base/json.ts';
import { run as build } from './build.ts';
import { type ConfigChoice, configOf } from './config.ts';
import { localSettings } from './local-settings.ts';
import { localConfigPath, writeLocalConfig } from './start/local-config.ts';
import { WRANGLER, wranglersEnvironment } from './wrangler.ts';

/** A feature may gain a connection at any edit, so its key is made with the other, before the catalog is known. */
const GENERATED = ['SIGNING_KEYS', 'CONNECTION_KEYS'];

export interface LocalServer {
  child: ChildProcess;
  /** Its stderr, which the caller must read. */
  errors: Readable;
  /** The origin, once wrangler listens. The Worker may still fail to load. */
  listening: Promise<string>;
  /** The exit code. */
  ended: Promise<number>;
  /** The names of the settings that it was given. */
  settings: string[];
}

/** Writes the files that a local server runs on. */
export async function prepareLocalServer(choice: ConfigChoice): Promise<void> {
  await build();
  writeLocalConfig(choice);
}

/** Runs `wrangler dev` with these flags and the local settings, after `prepareLocalServer`. */
export function startLocalServer(choice: ConfigChoice, flags: string[], terminal: 'inherit' | 'ignore'): LocalServer {
  const { vars, requiredSecrets, env } = configOf(choice);
  const settings = localSettings(
    choice,
    GENERATED.filter((name) => !vars[name]),
  );
  // Only names go on the command line, which other users of the machine can read.
  const own = [`--config=${localConfigPath(choice)}`, `--var=REQUIRED_SECRETS:${requiredSecrets.join()}`];
  // Otherwise a custom domain in wrangler.toml becomes the host of every local request, which is then refused as plain HTTP.
  const ownHost = flags.some((flag) => flag.includes('infer-origin')) ? [] : ['--infer-origin-from-routes=false'];
  const chosen = choice.env === undefined ? [`--env=${env ?? ''}`] : [];
  const child = spawn(process.execPath, [WRANGLER, 'dev', ...own, ...chosen, ...ownHost, ...flags], {
    env: { WRANGLER_HIDE_BANNER: 'true', ...wranglersEnvironment() },
    stdio: [terminal, terminal, 'pipe', 'ipc'],
  });
  const listening = new Promise<string>((resolve) => {
    child.on('message', (message) => {
      const { event, ip, port } = Object(parseJson(String(message)));
      const host = ['0.0.0.0', '::', '[::]', '*'].includes(ip) ? 'localhost' : ip;
      if (event === 'DEV_SERVER_READY') resolve(`http://${host}:${port}`);
    });
  });
  return {
    child,
    errors: child.stderr as Readable,
    listening,
    ended: once(child, 'close').then(([code]) => code ?? 0),
    settings: [...Object.keys(vars), ...Object.keys(settings).filter((name) => settings[name])],
  };
}
