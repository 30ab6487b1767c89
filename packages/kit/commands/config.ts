import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { parse } from 'smol-toml';
import { chosenEnvironment } from './environment/choose.ts';
import { asFlags } from './wrangler.ts';

// Importing wrangler for its reader would cost every command more than a second.

export interface ConfigChoice {
  env?: string;
  config?: string;
}

type Route = string | { pattern: string; custom_domain?: boolean };

interface DatabaseBinding {
  binding: string;
  database_name?: string;
  database_id?: string;
  preview_database_id?: string;
}

export interface Section {
  name?: string;
  main?: string;
  account_id?: string;
  compliance_region?: string;
  route?: Route;
  routes?: Route[];
  vars?: Record<string, unknown>;
  secrets?: { required?: string[] };
  d1_databases?: DatabaseBinding[];
  ratelimits?: { namespace_id: string }[];
  triggers?: { crons?: string[] };
  build?: { command?: string; watch_dir?: string | string[] };
  dev?: { port?: number };
  env?: Record<string, Section>;
}

/** What the commands need of wrangler.toml, for one environment, by wrangler's rules of what is inherited. */
export function configOf({ config: path = 'wrangler.toml', env: flag }: ConfigChoice) {
  const env = chosenEnvironment(flag);
  const top = readConfig(path);
  const named = env ? top.env?.[env] : undefined;
  const own = named ?? top;
  const { route, routes = route ? [route] : [], account_id, compliance_region } = { ...top, ...own };
  return {
    path,
    env,
    /** Wrangler would then use production's bindings, and only warn. */
    isEnvMissing: Boolean(env && !named),
    name: named?.name ?? (env ? `${top.name}-${env}` : top.name),
    main: join(dirname(path), own.main ?? top.main ?? 'src/index.ts'),
    account: { account_id, compliance_region },
    routes,
    watched: [(own.build ?? top.build)?.watch_dir ?? 'src'].flat(),
    port: top.dev?.port ?? 8787,
    vars: own.vars ?? {},
    requiredSecrets: own.secrets?.required ?? [],
    rateLimits: own.ratelimits ?? [],
    database: own.d1_databases?.find(({ binding }) => binding === 'DB'),
  };
}

/** What makes wrangler mean the same Worker as we do. The environment is always named, so that it chooses no other. */
export const wranglerFlags = ({ config, env }: ConfigChoice): string[] => [
  ...asFlags({ config }),
  `--env=${chosenEnvironment(env) ?? ''}`,
];

/** The same for a command that we tell the user to run. */
export const typedFlags = (choice: ConfigChoice): string[] =>
  chosenEnvironment(choice.env) === undefined ? asFlags({ config: choice.config }) : wranglerFlags(choice);

export function readConfig(path: string): Section {
  if (!existsSync(path)) throw new Error(`There is no ${path}. Run this in the project's folder.`);
  if (!path.endsWith('.toml'))
    return createRequire(import.meta.url)('wrangler').experimental_readRawConfig({ config: path }).rawConfig;
  try {
    return parse(new TextDecoder().decode(readFileSync(path)));
  } catch (failure) {
    throw new Error(`${path} cannot be read. ${(failure as Error).message}`);
  }
}
