import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { experimental_readRawConfig } from 'wrangler';
import { randomHex } from '../../src/base/crypto.ts';
import { asFlags, hasCode, wranglerInTerminal } from '../wrangler.ts';
import { adoptStores } from './resources.ts';
import type { Target } from './target.ts';

export interface Upload {
  /** What /health gives as `deploy_id`, and the version's tag at Cloudflare. */
  id: string;
  /** What the Worker now serves, if it has an address. */
  origin?: string;
  isCronRefused: boolean;
}

/** A line of wrangler's output file, which records what a command did. */
interface OutputLine {
  type: string;
  targets?: string[];
  message?: string;
}

class CronRefused extends Error {}

const TOO_MANY_CRONS = 10072;

export function upload(target: Target, secrets: Record<string, string>): Upload {
  const id = `${new Date().toISOString().replace(/[-:]|\.\d+/g, '')}-${randomHex(2)}`;
  try {
    return { id, origin: originOf(target, runWrangler(target, id, secrets)), isCronRefused: false };
  } catch (failure) {
    if (!(failure instanceof CronRefused)) throw failure;
    // The code is live by now, but wrangler tells its address only after a deploy with no failure.
    console.log('The account has no cron trigger left. Deploying again without setting one.');
    return { id, origin: originOf(target, runWrangler(target, id, secrets, false)), isCronRefused: true };
  }
}

/** Runs `wrangler deploy`, and gives the addresses and triggers that it set up. */
function runWrangler(target: Target, id: string, secrets: Record<string, string>, setsCrons = true): string[] {
  const settings = JSON.stringify(configToUpload(target, setsCrons));
  const folder = mkdtempSync(join(tmpdir(), 'mcp-deploy-'));
  const secretsFile = Object.keys(secrets).length > 0 ? join(folder, 'secrets.json') : undefined;
  // A build system that has asked for wrangler's output file still gets it.
  const output =
    process.env.WRANGLER_OUTPUT_FILE_PATH ||
    join(process.env.WRANGLER_OUTPUT_FILE_DIRECTORY || folder, `wrangler-output-${Date.now()}.json`);
  const earlier = linesIn(output).length;
  const lastOfType = (type: string) =>
    linesIn(output)
      .slice(earlier)
      .findLast((line) => line.type === type);
  // Beside the real one, because its paths are relative. Wrangler writes new ids into this copy, not into yours.
  const config = join(dirname(target.config.configPath ?? '.'), 'wrangler.deploy.json');
  // Ctrl-C stops wrangler, and must leave this process to delete the secrets.
  const ignoreSignal = () => {};
  process.on('SIGINT', ignoreSignal);
  try {
    if (secretsFile) writeFileSync(secretsFile, JSON.stringify(secrets), { mode: 0o600 });
    writeFileSync(config, settings);
    const flags = asFlags({ config, 'secrets-file': secretsFile, tag: id, var: `DEPLOY_ID:${id}` });
    wranglerInTerminal(['deploy', ...flags, `--env=${target.env ?? ''}`], { WRANGLER_OUTPUT_FILE_PATH: output });
    const targets = lastOfType('deploy')?.targets;
    // Wrangler exits with 0 when the user answers no to one of its questions.
    if (!targets) throw new Error('Nothing was deployed.');
    return targets;
  } catch (failure) {
    const said = lastOfType('command-failed')?.message;
    throw hasCode(said, TOO_MANY_CRONS) ? new CronRefused(said) : failure;
  } finally {
    process.off('SIGINT', ignoreSignal);
    for (const path of [folder, config]) rmSync(path, { recursive: true, force: true });
  }
}

function linesIn(file: string): OutputLine[] {
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [];
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

function configToUpload(target: Target, setsCrons: boolean) {
  const { rawConfig } = experimental_readRawConfig({ config: target.config.configPath });
  const section = target.env ? rawConfig.env?.[target.env] : rawConfig;
  if (section) adoptStores(target, section);
  // An empty list would be refused too. With no list, wrangler leaves the Worker's schedules as they are.
  if (!setsCrons && section) section.triggers = { ...target.config.triggers, crons: undefined };
  return rawConfig;
}

function originOf({ config }: Target, targets: string[]): string | undefined {
  const domain = targets.map((entry) => /^(\S+) \(custom domain/.exec(entry)?.[1]).find(Boolean);
  const address =
    config.vars.PUBLIC_URL || (domain && `https://${domain}`) || targets.find((entry) => entry.startsWith('https://'));
  return address ? new URL(String(address)).origin : undefined;
}
