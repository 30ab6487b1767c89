import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { experimental_getWranglerCommands } from 'wrangler';
import { inProcess } from '../support/in-process.ts';
import { projectAt, scratchFolder } from '../support/project.ts';

// Checks a shell block's commands, and carries out none of them.

const empty = projectAt(join(scratchFolder(), 'empty'));
mkdirSync(empty.folder);

const { scripts } = JSON.parse(readFileSync('package.json', 'utf8'));
const wrangler = experimental_getWranglerCommands();

/** A strict parser stops at the first flag that it does not know. If it gets to this one, it took all the others. */
const LAST_FLAG = '--last-flag';
const problemUnlessAtLastFlag = ({ output }) => (output.includes(`'${LAST_FLAG}'`) ? undefined : output);

/** The programs that a block may call. Those of other makers have only their shell syntax checked. */
const PROGRAMS = ['npm', 'npx', 'cd', 'cloudflared', 'curl', 'git', 'grep', 'mcp-publisher', 'openssl'];

export async function shellProblem(code) {
  // Bash splits the words. Each program is a function that reports its arguments, and no real one is on the PATH.
  const reporters = PROGRAMS.map((name) => `${name}() { printf '%s\\0' ${name} "$@" $'\\n' >&3; }`);
  const { status, stderr, output } = spawnSync('bash', ['-ec', ['PATH=/dev/null', ...reporters, code].join('\n')], {
    cwd: empty.folder,
    encoding: 'utf8',
    stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
  });
  if (status !== 0 || stderr) return stderr;

  for (const line of output[3].split('\0\n\0')) {
    const [program, ...args] = line.split('\0');
    const problem = await { npm: npmProblem, npx: npxProblem }[program]?.(args);
    if (problem) return `${program} ${args.join(' ')}: ${problem}`;
  }
}

async function npmProblem(words) {
  const end = words.includes('--') ? words.indexOf('--') : words.length;
  const [name, ...keptByNpm] = words.slice(0, end).filter((word) => word !== 'run' && word !== '-s');
  const args = words.slice(end + 1);
  if (keptByNpm.length > 0) return 'Put -- before the arguments.';
  if (name !== 'install' && !Object.hasOwn(scripts, name)) return 'package.json has no such script.';
  if (name === 'start') return wranglerProblem(['dev', ...args]);
  if (args.length === 0 || !scripts[name].includes('mcp-edge')) return undefined;
  return problemUnlessAtLastFlag(await inProcess(empty, name, ...args, LAST_FLAG)) ?? actionProblem(name, args[0]);
}

/** The word after such a command says what it is to do, and its usage lists those words. */
async function actionProblem(name, word) {
  const file = { key: 'key', user: 'user', 'audit:log': 'audit-log' }[name];
  if (!file || word.startsWith('-')) return undefined;
  const { usage } = await import(`../../commands/${file}.ts`);
  const actions = usage.match(/(?<= -- )[a-z|]+/g).flatMap((choices) => choices.split('|'));
  return actions.includes(word) ? undefined : usage;
}

async function npxProblem([name, ...args]) {
  if (name === 'wrangler') return wranglerProblem(args);
  if (name !== '.') return 'Only wrangler and the template can be checked.';
  return problemUnlessAtLastFlag(await empty.node([resolve('create/bin.mjs'), ...args, LAST_FLAG]));
}

function wranglerProblem(words) {
  let command = wrangler.registry;
  for (const word of words) {
    if (!command.subtree.has(word)) break;
    command = command.subtree.get(word);
  }
  if (command.definition?.type !== 'command') return 'Wrangler has no such command.';
  const known = { ...wrangler.globalFlags, ...command.definition.args };
  const unknown = words.find((word) => word.startsWith('--') && !Object.hasOwn(known, word.slice(2).split('=')[0]));
  return unknown && `Wrangler has no ${unknown} there.`;
}
