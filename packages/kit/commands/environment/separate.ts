import { isDeepStrictEqual } from 'node:util';
import { namespaceId } from '../tailor/rename.mjs';
import { isTable, type Table } from './toml.ts';

/** The fields that name a store, by the kind of binding. An environment's have its name as a suffix. */
const STORE_NAMES: Record<string, string[]> = {
  d1_databases: ['database_name'],
  r2_buckets: ['bucket_name'],
  queues: ['queue', 'dead_letter_queue'],
  workflows: ['name'],
  vectorize: ['index_name'],
  analytics_engine_datasets: ['dataset'],
};

/** With these gone, wrangler makes a new store. */
const STORE_IDS: Record<string, string[]> = {
  d1_databases: ['database_id', 'preview_database_id'],
  kv_namespaces: ['id', 'preview_id'],
  r2_buckets: ['preview_bucket_name'],
};

/** A kind of binding is a list, or holds lists, as `queues` and `durable_objects` do, or is one binding. */
function bindingsIn(value: unknown): Table[] {
  if (Array.isArray(value)) return value.filter(isTable);
  return isTable(value) ? ('binding' in value ? [value] : Object.values(value).flatMap(bindingsIn)) : [];
}

/** A binding with only these fields names no outside resource. */
const NEUTRAL_FIELDS = ['binding', 'name', 'remote'];

/** The fields that name a Worker. Wrangler gives an environment's Worker the environment's name as a suffix. */
const WORKER_NAMES = ['script_name', 'service'];

export interface Separated {
  /** Production's bindings, variables and secrets, with stores and limits of the environment's own, and no address. */
  section: Table;
  /** The names of the bindings that are not in `section`, because a copy would reach production's resource. */
  leftOut: string[];
  /** The environment's counterparts of the other Workers that production is bound to. */
  otherWorkers: string[];
}

export function separated(production: Table, worker: string, env: string): Separated {
  const { vars, ...copy } = structuredClone(production);
  const shared = new Set<Table>();
  const workers = new Set<string>();
  for (const [kind, value] of Object.entries(copy)) {
    for (const binding of bindingsIn(value)) {
      const before = structuredClone(binding);
      separate(binding, kind, worker, env);
      if (!(kind in STORE_NAMES) && isDeepStrictEqual(binding, before) && namesResource(binding)) shared.add(binding);
      for (const field of WORKER_NAMES) if (binding[field]) workers.add(String(binding[field]));
    }
  }
  workers.delete(`${worker}-${env}`);
  const { PUBLIC_URL: _address, ...others } = isTable(vars) ? vars : {};
  return {
    section: { ...(Object.keys(others).length > 0 && { vars: others }), ...without(shared, copy) },
    leftOut: [...shared].map(nameOf),
    otherWorkers: [...workers],
  };
}

/** Makes a binding name the environment's own resource, for the kinds where a name is enough. */
function separate(binding: Table, kind: string, worker: string, env: string): void {
  for (const field of STORE_IDS[kind] ?? []) delete binding[field];
  if (kind === 'd1_databases') binding.database_name ??= `${worker}-${String(binding.binding).toLowerCase()}`;
  for (const field of [...WORKER_NAMES, ...(STORE_NAMES[kind] ?? [])]) {
    const suffix = field === 'dataset' ? `_${env.replaceAll('-', '_')}` : `-${env}`;
    if (binding[field]) binding[field] += suffix;
  }
  if (kind === 'ratelimits') binding.namespace_id = String(namespaceId(`${worker}-${env}`, `${binding.namespace_id}`));
}

const nameOf = (binding: Table): string => String(binding.binding ?? binding.name);

/** What belongs to one of the Worker's own classes, such as a container, is the environment's own anyway. */
const namesResource = (binding: Table): boolean =>
  !binding.class_name && Object.keys(binding).some((field) => !NEUTRAL_FIELDS.includes(field));

function without(bindings: Set<unknown>, table: Table): Table {
  const kept = Object.entries(table).flatMap(([key, value]) => {
    if (bindings.has(value)) return [];
    if (!Array.isArray(value)) return [[key, isTable(value) ? without(bindings, value) : value]];
    const rest = value.filter((entry) => !bindings.has(entry));
    return rest.length > 0 || value.length === 0 ? [[key, rest]] : [];
  });
  return Object.fromEntries(kept);
}

export const bindingNamesIn = (section: Table): string[] => Object.values(section).flatMap(bindingsIn).map(nameOf);

export function sameVariables({ vars: own }: Table, { vars: theirs }: Table): string[] {
  if (!isTable(own) || !isTable(theirs)) return [];
  return Object.keys(own).filter((name) =>
    isDeepStrictEqual(structuredClone(own[name]), structuredClone(theirs[name])),
  );
}
