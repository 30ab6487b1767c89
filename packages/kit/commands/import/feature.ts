import { choose, longestNameBeside } from './choose.ts';
import { describeConnection, withScopes } from './connection.ts';
import { leftToFill } from './left-to-fill.ts';
import type { OpenApi } from './openapi.ts';
import type { Options } from './options.ts';
import { type ImportedTool, planTools } from './tools.ts';

export interface Project {
  /** The server's name. */
  server: string;
  /** Its tools' names. */
  taken: string[];
  /** The tools of earlier imports under this name, by method and path. */
  imported: Record<string, string>;
}

/** What a document and the options come to, before any of it is written. */
export function planFeature(document: OpenApi, options: Omit<Options, 'source'>, project: Project) {
  const chosen = choose(document.operations, options.only, options.tags, options.search);
  // A second import adds to the first, so the connection has to serve the tools of both.
  const operationsIn = (names: Record<string, string>) =>
    document.operations.filter(({ method, path }) => names[`${method} ${path}`]);
  const unscoped = describeConnection(document, [...new Set([...chosen, ...operationsIn(project.imported)])], options);
  const longest = longestNameBeside(project.server);
  const { tools, skipped, names } = planTools(document, chosen, unscoped, project.imported, project.taken, longest);
  const connection = withScopes(unscoped, document, operationsIn(names));
  const asks = whichAsk(document, tools, options.unasked);
  return { connection, tools, skipped, names, asks, toFill: leftToFill(document, connection, tools) };
}

/** `unasked` has operations by their ids or their tools' names. One that matches nothing is refused. */
function whichAsk(document: OpenApi, tools: ImportedTool[], unasked: Options['unasked']) {
  if (unasked === 'all') return () => false;
  const ids = unasked.filter((id) => !tools.some(({ name }) => name === id));
  const operations = new Set(ids.length > 0 ? choose(document.operations, ids, []) : []);
  return ({ name, plan }: ImportedTool) => !unasked.includes(name) && !operations.has(plan.operation);
}
