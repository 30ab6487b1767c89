import { type Unstable_Config as Config, unstable_readConfig } from 'wrangler';
import { type ConfigChoice, typedFlags, wranglerFlags } from '../config.ts';
import type { DatabaseChoice } from '../database/choice.ts';
import { chosenEnvironment } from '../environment/choose.ts';

/** The Worker that a deploy is for. */
export interface Target {
  name: string;
  env?: string;
  /** As wrangler resolves it for this environment. */
  config: Config;
  /** What makes a wrangler command mean this Worker. */
  flags: string[];
  /** A command for the user to run, with the flags that make it mean this Worker. */
  typed(command: string): string;
  database: DatabaseChoice;
}

export function requireTarget(choice: ConfigChoice): Target {
  const { config: path } = choice;
  const env = chosenEnvironment(choice.env);
  const read = (section: string) => unstable_readConfig({ config: path, env: section }, { hideWarnings: true });
  const config = read(env ?? '');
  if (env) requireSeparate(env, config, read(''));
  // Workers Builds deploys under the name that it knows, whatever the file says.
  const name = process.env.WRANGLER_CI_OVERRIDE_NAME ?? config.name;
  if (!name) throw new Error('Give the Worker a name in wrangler.toml.');
  const typed = (command: string) => [command, ...typedFlags(choice)].join(' ');
  return { name, env, config, flags: wranglerFlags(choice), typed, database: { remote: true, config: path, env } };
}

/** Wrangler only warns of an environment that lacks bindings, and lets one take production's data and address. */
function requireSeparate(env: string, config: Config, production: Config): void {
  const refuse = (fault: string, remedy: string) => {
    throw new Error(`The environment "${env}" ${fault}. ${remedy}`);
  };
  const tailor = `npm run tailor -- --env ${env}`;
  if (!config.definedEnvironments?.includes(env))
    refuse("is not in wrangler.toml, so it would use production's data", `Run: ${tailor}`);

  const own = bindingsOf(config);
  const missing = bindingsOf(production).filter((name) => !own.includes(name));
  if (missing.length > 0) refuse(`inherits no bindings, and lacks ${missing.join(', ')}`, `Run: ${tailor}`);

  const store = sharedStore(config, production);
  if (store) refuse(`would use production's data, in "${store}"`, `Give it storage of its own under [env.${env}].`);

  if (config.name === production.name)
    refuse(`would replace production's Worker, ${config.name}`, `Remove "name" from [env.${env}].`);

  const host = hostsOf(config).find((host) => hostsOf(production).includes(host));
  if (host) {
    const remedy = `Routes are inherited, so give [env.${env}] its own, or "routes = []". Its PUBLIC_URL, if any, must be its own too.`;
    refuse(`would take production's address, ${host}`, remedy);
  }
}

const bindingsOf = (config: Config): string[] => [
  ...[...config.d1_databases, ...config.kv_namespaces].map(({ binding }) => binding),
  ...[...config.durable_objects.bindings, ...config.ratelimits].map(({ name }) => name),
];

function sharedStore(config: Config, production: Config): string | undefined {
  // A database with no id is found by its name.
  const database = config.d1_databases.find(({ database_id: id, database_name: name }) =>
    production.d1_databases.some((other) =>
      id && other.database_id ? id === other.database_id : name && name === other.database_name,
    ),
  );
  const namespace = config.kv_namespaces.find(({ id }) => id && production.kv_namespaces.some((kv) => kv.id === id));
  return database?.database_name ?? database?.database_id ?? namespace?.id;
}

/** The server takes a whole origin, so two routes on one host collide whatever their paths. */
function hostsOf({ route, routes = route ? [route] : [], vars }: Pick<Config, 'route' | 'routes' | 'vars'>) {
  const addresses = [...routes.map((entry) => (typeof entry === 'string' ? entry : entry.pattern)), vars.PUBLIC_URL];
  return addresses.flatMap(
    (address) =>
      /^(?:\w+:\/\/)?([^/]+)/.exec(
        String(address ?? '')
          .trim()
          .toLowerCase(),
      )?.[1] ?? [],
  );
}
