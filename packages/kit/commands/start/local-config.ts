import { basename, dirname, extname, join } from 'node:path';
import { stringify } from 'smol-toml';
import { writeIfChanged } from '../build/write.ts';
import { type ConfigChoice, readConfig, type Section } from '../config.ts';

const KITS_BUILD = 'node node_modules/@mcp-edge/kit/bin.js build';

/** Beside the original, because wrangler looks for every path and for .dev.vars from there. */
export const localConfigPath = ({ config = 'wrangler.toml' }: ConfigChoice): string =>
  join(dirname(config), `.${basename(config, extname(config))}.local.toml`);

/** Writes the copy of wrangler.toml that a local server runs on. */
export function writeLocalConfig(choice: ConfigChoice): void {
  const { config = 'wrangler.toml' } = choice;
  const copy = stringify(forLocalUse(readConfig(config)));
  writeIfChanged(
    localConfigPath(choice),
    `# npm start writes this file from ${basename(config)}. Edit that.\n\n${copy}`,
  );
}

/**
 * Leaves out three things.
 * - The kit's `[build]`, which we run ourselves. With it, wrangler starts Node and bundles from nothing for each edit.
 * - `[secrets]`. With it, wrangler reads only the listed names from .dev.vars.
 * - The crons, which never fire locally. Wrangler warns of that at every start.
 */
function forLocalUse({ build, secrets: _, triggers, env, ...rest }: Section): Section {
  const environments = Object.entries(env ?? {}).map(([name, section]) => [name, forLocalUse(section)]);
  return {
    ...rest,
    // An empty table keeps an environment from inheriting another command.
    build: build?.command === KITS_BUILD ? {} : build,
    triggers: triggers && { ...triggers, crons: [] },
    env: env && Object.fromEntries(environments),
  };
}
