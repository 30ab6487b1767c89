import { enableCompileCache } from 'node:module';
import { command } from './commands/command.ts';
import { COMPILE_CACHE } from './commands/wrangler.ts';

/** A command's module. `usage` is what its `--help` prints. */
interface Command {
  usage: string;
  run(args: string[]): unknown;
}

// Each is loaded only when it is run, since some bring in wrangler, which takes a second or two.
const COMMANDS: Record<string, [summary: string, load: () => Promise<Command>]> = {
  start: ['Serve on this machine, and reload after each edit', () => import('./commands/start.ts')],
  new: ['Write a feature with its table, tools and test', () => import('./commands/new.ts')],
  call: ['Call a tool on the local server, and answer its questions', () => import('./commands/call.ts')],
  check: ['Check lint, format, types and generated files', () => import('./commands/check.ts')],
  docs: ['Write docs/tools.md from the definitions', () => import('./commands/tool-reference.ts')],
  import: ['Make a feature from an OpenAPI document', () => import('./commands/import.ts')],
  inspect: ['Open MCP Inspector on the local server', () => import('./commands/inspect.ts')],
  conformance: ['Run the official conformance suite', () => import('./testing/conformance/run.ts')],
  deploy: ['Migrate, deploy and check the result', () => import('./commands/deploy.ts')],
  smoke: ['Check a running server', () => import('./commands/smoke.ts')],
  registry: ['Write server.json for the MCP Registry', () => import('./commands/registry.ts')],
  key: ['Create, list and revoke access keys', () => import('./commands/key.ts')],
  user: ["Grant scopes, and export or erase a user's data", () => import('./commands/user.ts')],
  migrate: ["Apply the migrations, the kit's and the project's", () => import('./commands/migrate.ts')],
  'audit:log': ['Read the audit log, and settle unknown outcomes', () => import('./commands/audit-log.ts')],
  backup: ['Copy the stored data to a file', () => import('./commands/backup.ts')],
  restore: ['Put a backup into an empty server', () => import('./commands/restore.ts')],
  tailor: ['Rename the project, remove an example or add an environment', () => import('./commands/tailor.ts')],
  upgrade: ['Take another release of the kit', () => import('./commands/upgrade.ts')],
  eject: ["Put the kit's source into packages/kit/, to edit it", () => import('./commands/eject.ts')],
  build: ['Bundle views, skills and migrations. Wrangler runs this itself', () => import('./commands/build.ts')],
};

const HELP = `Usage: mcp-edge COMMAND [--help]
In a project, run each as: npm run COMMAND -- ARGUMENTS

${Object.entries(COMMANDS)
  .map(([name, [summary]]) => `  ${name.padEnd(13)}${summary}`)
  .join('\n')}`;

const asksForHelp = (word: string) => word === '--help' || word === '-h';

enableCompileCache(COMPILE_CACHE);

await command(async () => {
  const [name = '--help', ...args] = process.argv.slice(2);
  if (asksForHelp(name) || name === 'help') return console.log(HELP);
  const load = Object.hasOwn(COMMANDS, name) && COMMANDS[name]?.[1];
  if (!load) throw new Error(`There is no command ${JSON.stringify(name)}.\n\n${HELP}`);
  const { usage, run } = await load();
  return args.some(asksForHelp) ? console.log(usage) : run(args);
});
