import { nameFor } from './choose.ts';
import { prose } from './code.ts';
import type { Described } from './connection.ts';
import { type OpenApi, type Operation, Unsupported } from './openapi.ts';
import { type Plan, planTool } from './plan.ts';
import { featureVariableOf, variableOf } from './tool-file.ts';

export interface ImportedTool {
  name: string;
  plan: Plan;
}

/**
 * `earlier` has the names of earlier imports' tools, by method and path, and `taken` those of all the project's tools.
 * The result's `names` is `earlier` with the new tools added.
 */
export function planTools(
  document: OpenApi,
  operations: Operation[],
  connection: Described,
  earlier: Record<string, string>,
  taken: string[],
  longestName = 64,
) {
  const schemes = connection.auth === 'none' ? undefined : connection.schemes;
  const names = { ...earlier };
  const others = new Set(taken);
  const variables = new Set([featureVariableOf(connection.name), ...Object.values(names).map(variableOf)]);
  const isTaken = (name: string) => others.has(name) || variables.has(variableOf(name));
  const tools: ImportedTool[] = [];
  const skipped: string[] = [];
  for (const operation of operations) {
    try {
      const plan = planTool(document, operation, schemes);
      const route = `${operation.method} ${operation.path}`;
      const name = names[route] ?? nameFor(operation, connection.name, longestName, isTaken);
      names[route] = name;
      variables.add(variableOf(name));
      tools.push({ name, plan });
    } catch (failure) {
      if (!(failure instanceof Unsupported)) throw failure;
      skipped.push(`Skipped ${prose(operation.id, 200)}: ${failure.message}.`);
    }
  }
  return { tools, skipped, names };
}
