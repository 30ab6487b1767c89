import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { parse } from 'smol-toml';
import { unstable_readConfig } from 'wrangler';
import type { Project } from '../tailor/project.mjs';
import { bindingNamesIn, sameVariables, separated } from './separate.ts';
import { isTable, type Table, withEnvironment } from './toml.ts';

/** A Worker's name is a label in a host name. */
const MAX_WORKER_NAME = 63;

/**
 * Writes `[env.NAME]` into wrangler.toml, or adds what it lacks. A value that it already has is never changed.
 * Gives the lines to tell the owner.
 */
export function addEnvironment(project: Project, name: string): string[] {
  const text = project.read('wrangler.toml');
  const { env: environments, ...production } = parse(text) as Table;
  const worker = `${production.name}-${name}`;
  if (!/^[a-z\d]+([-_][a-z\d]+)*$/.test(name) || worker.length > MAX_WORKER_NAME) {
    const most = MAX_WORKER_NAME - `${production.name}-`.length;
    throw new Error(`Name the environment with 1 to ${most} small letters, digits and dashes, as in: --env staging`);
  }

  const existing = isTable(environments) && isTable(environments[name]) ? environments[name] : {};
  // Both are inherited. Even with no route today, production may get one later.
  const address = existing.routes || existing.route ? {} : { routes: [], workers_dev: true };
  const { section, leftOut, otherWorkers } = separated(notInherited(production), String(production.name), name);
  const environment = filledIn(existing, { ...address, ...section }) as Table;
  const bound = bindingNamesIn(environment);
  const toAdd = listed(
    `These would reach production's resources, so they are left out. Give [env.${name}] its own`,
    leftOut.filter((binding) => !bound.includes(binding)),
  );
  if (isDeepStrictEqual(structuredClone(environment), structuredClone(existing)))
    return toAdd.length > 0 ? toAdd : [`[env.${name}] lacks nothing.`];
  project.edit('wrangler.toml', () => withEnvironment(text, name, environment));

  return [
    `Wrote [env.${name}] in wrangler.toml, for the Worker ${environment.name ?? worker}.`,
    ...toAdd,
    ...listed("It is bound to these Workers instead of production's, so deploy them first", otherWorkers),
    ...listed("These variables are the same as production's, so check each", sameVariables(environment, production)),
    `Deploy it with: npm run deploy -- --env ${name}`,
  ];
}

const listed = (lead: string, names: string[]): string[] => (names.length > 0 ? [`${lead}: ${names.join(', ')}.`] : []);

/** Wrangler is asked what an empty environment would lack, because it keeps adding kinds of binding. */
function notInherited(production: Table): Table {
  const folder = mkdtempSync(join(tmpdir(), 'mcp-env-'));
  try {
    const config = join(folder, 'wrangler.json');
    writeFileSync(config, JSON.stringify({ ...production, env: { empty: {} } }));
    const read = (env: string): Table => ({ ...unstable_readConfig({ config, env }, { hideWarnings: true }) });
    const [top, empty] = [read(''), read('empty')];
    // These are inherited, but read differently: one gains a suffix, and the other has its paths resolved again.
    const isLost = (key: string) => !['name', 'build'].includes(key) && !isDeepStrictEqual(top[key], empty[key]);
    return Object.fromEntries(Object.entries(production).filter(([key]) => isLost(key)));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** What tells one entry of a list from another. */
const keyOf = (entry: unknown) => (isTable(entry) ? (entry.binding ?? entry.name ?? entry.queue) : entry);

function filledIn(own: unknown, wanted: unknown, key?: string): unknown {
  if (Array.isArray(own) && Array.isArray(wanted))
    return [...own, ...wanted.filter((entry) => keyOf(entry) && !own.some((other) => keyOf(other) === keyOf(entry)))];
  if (!isTable(own) || !isTable(wanted)) return own ?? wanted;
  // A variable's value is taken whole, even if it is a list or a table.
  if (key === 'vars') return { ...own, ...wanted, ...own };
  const filled = Object.entries(wanted).map(([name, value]) => [name, filledIn(own[name], value, name)]);
  return { ...own, ...Object.fromEntries(filled) };
}
