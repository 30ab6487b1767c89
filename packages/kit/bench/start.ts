import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { availableParallelism, loadavg, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { command, readArguments } from '../commands/command.ts';
import { inKit } from '../commands/kit-folder.ts';
import { examplesIn, removeExample } from '../commands/tailor/examples.mjs';
import { Project } from '../commands/tailor/project.mjs';
import { WRANGLER } from '../commands/wrangler.ts';
import { SECOND } from '../src/base/time.ts';
import { message, post } from '../testing/wire.ts';
import { type DevServer, withDevServer } from './dev-server.ts';
import { median, spread } from './process.ts';

// The time from launching a server to its first 200 from /health, and from saving a tool's file to its new reply.
//
// "Examples" is `npm start`, through npm, in a copy of the starter with both examples. "Blank" is the same without them.
//
// "Bare" is `wrangler dev`, launched by Node with no npm or npx, on the least that an MCP server can be: one tool on
// the official SDK, with no bindings, build step or minifying. Its /health is a constant. The targets are set against it.
//
// A first start has no .wrangler/ and no .dev.vars, so it also migrates and makes the keys. A later start follows it,
// and is then edited several times. The packages are installed in both.

const TARGETS = { first: 2.5, later: 2.5, edit: 2 };
const EDITS = 4;
const STARTER = ['migrations', 'package-lock.json', 'package.json', 'scripts', 'src', 'tsconfig.json', 'wrangler.toml'];

const BARE_WORKER = `import worker from './echo.ts';
export default { fetch: (request) => (request.url.endsWith('/health') ? new Response('ok') : worker.fetch(request)) };`;

const BARE_TOOL = readFileSync(inKit('bench/workers/one-tool.ts'), 'utf8').replace(
  "'text', text }",
  "'text', text: 'REPLY' }",
);

const KIT_TOOL = `import { defineTool } from '@mcp-edge/kit';
export const echo = { offers: [defineTool({ name: 'echo', description: 'Echo.', access: 'public', run: () => 'REPLY' })] };`;

interface Subject {
  folder: string;
  launch: string[];
  /** Saves the tool's source, with this as its reply. */
  edit(reply: string): void;
}

function folderWithPackages(folder: string): string {
  mkdirSync(folder);
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  return folder;
}

const editorOf = (file: string, source: string) => (reply: string) =>
  writeFileSync(file, source.replace('REPLY', reply));

function bareIn(folder: string): Subject {
  writeFileSync(join(folder, 'index.js'), BARE_WORKER);
  writeFileSync(join(folder, 'wrangler.toml'), 'name = "bare"\nmain = "index.js"\ncompatibility_date = "2026-12-01"\n');
  return { folder, launch: [process.execPath, WRANGLER, 'dev'], edit: editorOf(join(folder, 'echo.ts'), BARE_TOOL) };
}

function starterIn(folder: string, { isBlank }: { isBlank: boolean }): Subject {
  for (const name of STARTER) cpSync(name, join(folder, name), { recursive: true });
  const project = new Project(folder);
  if (isBlank) for (const example of examplesIn(project)) removeExample(project, example);
  project.edit('src/features.ts', (text) => `import { echo } from './echo.ts';\n${text}\nfeatures.push(echo);`);
  project.save();
  return { folder, launch: ['npm', 'start', '--'], edit: editorOf(join(folder, 'src/echo.ts'), KIT_TOOL) };
}

const secondsToHealthy = ({ origin, secondsUntil }: DevServer) =>
  secondsUntil(async (signal) => (await fetch(`${origin}/health`, { signal })).ok);

async function secondsToShow({ origin, secondsUntil }: DevServer, { edit }: Subject): Promise<number> {
  const reply = crypto.randomUUID();
  const call = message('tools/call', { name: 'echo', arguments: { text: '' } });
  // The server finishes what the last start or edit gave it to do.
  await sleep(SECOND);
  edit(reply);
  return secondsUntil(async (signal) => (await post(`${origin}/mcp`, { ...call, signal })).text === reply);
}

type Seconds = Record<keyof typeof TARGETS, number[]>;

async function measure(subject: Subject, seconds: Seconds): Promise<void> {
  const { folder, launch } = subject;
  for (const name of ['.wrangler', '.dev.vars']) rmSync(join(folder, name), { recursive: true, force: true });
  subject.edit('The first reply');
  seconds.first.push(await withDevServer(folder, launch, secondsToHealthy));
  await withDevServer(folder, launch, async (server) => {
    seconds.later.push(await secondsToHealthy(server));
    for (let edit = 0; edit < EDITS; edit++) seconds.edit.push(await secondsToShow(server, subject));
  });
}

await command(async () => {
  const { values } = readArguments({ options: { rounds: { type: 'string', default: '7' } } });
  const rounds = Number(values.rounds);
  if (!Number.isInteger(rounds) || rounds < 1) throw new Error('--rounds takes a whole number above 0.');
  console.log(`${availableParallelism()} cores, with a load of ${loadavg()[0]?.toFixed(1)} beforehand`);

  const folder = mkdtempSync(join(tmpdir(), 'mcp-bench-'));
  const rowOf = (name: string, make: (folder: string) => Subject) => {
    const seconds: Seconds = { first: [], later: [], edit: [] };
    return { name, subject: make(folderWithPackages(join(folder, name))), seconds };
  };
  try {
    const bare = rowOf('bare', bareIn);
    const rows = [
      bare,
      rowOf('examples', (place) => starterIn(place, { isBlank: false })),
      rowOf('blank', (place) => starterIn(place, { isBlank: true })),
    ];
    // In turns, so that a change in the machine's load falls on all alike.
    for (let round = 0; round < rounds; round++)
      for (const { subject, seconds } of rows) await measure(subject, seconds);

    const measures = Object.keys(TARGETS) as (keyof Seconds)[];
    const cellsOf = (seconds: Seconds) =>
      measures.map((name) => {
        const ratio = median(seconds[name]) / median(bare.seconds[name]);
        return [name, `${spread(seconds[name], 2)}, ${ratio.toFixed(2)}×`];
      });
    console.log(`Seconds: median (least–most) of ${rounds} rounds, and the median against that of bare`);
    console.table({
      ...Object.fromEntries(rows.map(({ name, seconds }) => [name, Object.fromEntries(cellsOf(seconds))])),
      target: Object.fromEntries(measures.map((name) => [name, `${TARGETS[name]}×`])),
    });
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
});
