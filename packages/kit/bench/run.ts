import { cpus } from 'node:os';
import { command, readArguments } from '../commands/command.ts';
import { firstCall, oauthCredential } from './first.ts';
import { serveWithItems } from './items.ts';
import { type Case, cpuPerRequest } from './load.ts';
import { median, spread } from './process.ts';
import { bundle, type Served, serve } from './serve.ts';

const STYLES = ['ours', 'starter', 'hoisted', 'least', 'floor'];
const SIZES = [20, 200];

const CASES = {
  call20: { method: 'call', tools: 20, era: 'modern' },
  call200: { method: 'call', tools: 200, era: 'modern' },
  list20: { method: 'list', tools: 20, era: 'modern' },
  list200: { method: 'list', tools: 200, era: 'modern' },
  legacyCall20: { method: 'call', tools: 20, era: 'legacy' },
  legacyCall200: { method: 'call', tools: 200, era: 'legacy' },
  legacyList20: { method: 'list', tools: 20, era: 'legacy' },
} satisfies Record<string, Case>;

/** On servers of their own, which have these two tools beside the others. */
const WORKING_STYLES = ['ours', 'hoisted'];
const WORKING_CASES = {
  read: { method: 'read', tools: 20, era: 'modern' },
  write: { method: 'write', tools: 20, era: 'modern' },
} satisfies Record<string, Case>;

const ROWS = ['first', 'firstOAuth', ...Object.keys(CASES), ...Object.keys(WORKING_CASES)];

/** Ours at the first, divided by the second, may be at most the third. */
const TARGETS = [
  ['first', 'hoisted first', 0.45],
  ['firstOAuth', 'hoisted first', 0.5],
  ['call20', 'floor call20', 3],
  ['read', 'hoisted read', 1.25],
  ['write', 'hoisted write', 2],
  ['list200', 'floor list200', 1],
  ['call20', 'starter call20', 1 / 4],
  ['call20', 'hoisted call20', 1],
  ['call200', 'starter call200', 1 / 25],
  ['call200', 'ours call20', 1.2],
  ['list20', 'starter list20', 1 / 4],
  ['legacyCall20', 'ours call20', 1.5],
  ['legacyCall200', 'ours call200', 1.5],
  ['legacyList20', 'ours list20', 1.5],
] as const;

await command(async () => {
  const { values } = readArguments({
    options: { json: { type: 'boolean' }, rounds: { type: 'string', default: '7' } },
  });
  const rounds = Number(values.rounds);
  if (!Number.isInteger(rounds) || rounds < 1) throw new Error('--rounds takes a whole number above 0.');
  if (process.platform !== 'linux') throw new Error('The benchmark reads CPU time from /proc, so it needs Linux.');

  const scripts = mapped(STYLES, (style) => bundle(`packages/kit/bench/workers/${style}.ts`));
  const samples = new Map([...(await measureFirst(scripts, rounds)), ...(await measureWarm(scripts, rounds))]);
  const medianOf = (row: string) => Number(median(samples.get(row) ?? []).toFixed(3));
  console.log(`CPU ms a request: median (least–most) of ${rounds} rounds, on ${cpus().length} × ${cpus()[0]?.model}`);
  console.log('In "ours" the rate limiter always allows, because the local one is a simulator.');
  const cell = (row: string) => (samples.has(row) ? spread(samples.get(row) ?? [], 2) : '');
  console.table(mapped(ROWS, (name) => mapped(STYLES, (style) => cell(`${style} ${name}`))));

  for (const [name, other, most] of TARGETS) {
    const ratio = medianOf(`ours ${name}`) / medianOf(other);
    console.log(
      `${ratio <= most ? 'met   ' : 'MISSED'} ours ${name} / ${other} = ${ratio.toFixed(3)}, at most ${most}`,
    );
  }
  const casesOf = (style: string) => ROWS.filter((name) => samples.has(`${style} ${name}`));
  if (values.json)
    console.log(
      JSON.stringify(mapped(STYLES, (style) => mapped(casesOf(style), (name) => medianOf(`${style} ${name}`)))),
    );
});

function applies(style: string, name: string, { era }: Case): boolean {
  if (style === 'least') return name === 'call20';
  return era === 'modern' || style === 'ours';
}

function mapped<T>(names: string[], valueFor: (name: string) => T): Record<string, T> {
  return Object.fromEntries(names.map((name) => [name, valueFor(name)]));
}

// Each round takes every style and case in turn, so that a busy moment on the machine cannot favour one.

async function measureFirst(scripts: Record<string, string>, rounds: number): Promise<Map<string, number[]>> {
  const { ours = '' } = scripts;
  const credential = await oauthCredential(ours);
  const samples = new Map<string, number[]>();
  const note = (row: string, sample: number) => samples.set(row, [...(samples.get(row) ?? []), sample]);
  console.error('First calls.');
  for (let round = 1; round <= rounds; round++) {
    for (const [style, script] of Object.entries(scripts)) note(`${style} first`, await firstCall(script));
    note('ours firstOAuth', await firstCall(ours, credential));
  }
  return samples;
}

async function measureWarm(scripts: Record<string, string>, rounds: number): Promise<Map<string, number[]>> {
  const servers: Served[] = [];
  const rows: { name: string; server: Served; what: Case; samples: number[] }[] = [];
  try {
    for (const [style, script] of Object.entries(scripts)) {
      for (const tools of SIZES) {
        const cases = Object.entries(CASES).filter(
          ([name, what]) => what.tools === tools && applies(style, name, what),
        );
        if (cases.length === 0) continue;
        const server = await serve(script, tools);
        servers.push(server);
        for (const [name, what] of cases) rows.push({ name: `${style} ${name}`, server, what, samples: [] });
      }
      if (!WORKING_STYLES.includes(style)) continue;
      const server = await serveWithItems(script, 20);
      servers.push(server);
      for (const [name, what] of Object.entries(WORKING_CASES))
        rows.push({ name: `${style} ${name}`, server, what, samples: [] });
    }
    console.error('Warming up.');
    for (const { server, what } of rows) await cpuPerRequest(server, what, 3000);
    for (let round = 1; round <= rounds; round++) {
      console.error(`Round ${round} of ${rounds}.`);
      for (const { server, what, samples } of rows) samples.push(await cpuPerRequest(server, what, 1000));
    }
  } finally {
    await Promise.all(servers.map((server) => server.close()));
  }
  return new Map(rows.map(({ name, samples }) => [name, samples]));
}
