import type { Access } from '../auth/principal.ts';
import type { Identity } from '../base/identity.ts';
import { type Api, apis, SIGN_IN_API } from '../connections/definition.ts';
import type { Catalog, Definition } from '../define/catalog.ts';
import { requireListable } from '../define/tool.ts';
import { summarizeTool, type ToolSummary } from '../define/tool-summary.ts';
import type { Declaration } from '../storage/rows/declarations.ts';

/** The catalog as JSON. Commands and tests get it from the running Worker, since Node cannot load a feature's code. */
export interface Description {
  identity: Identity;
  scopes: Record<string, string>;
  restrictedScopes: Record<string, string>;
  definitions: {
    kind: Definition['kind'];
    name: string;
    access: Access;
    changes: boolean;
    isUnportable: boolean;
    isRestricted: boolean;
    isSearched: boolean;
  }[];
  tools: ToolSummary[];
  tables: Declaration[];
  /** With the sign-in's own token, if a feature has `signIn`. One whose address depends on the organisation has no `baseUrl`. */
  connections: (Pick<Api, 'name' | 'auth'> & { baseUrl?: string })[];
}

export function describeCatalog(catalog: Catalog): Description | { mistake: string } {
  const { identity, scopes, restrictedScopes, definitions, tables } = catalog;
  try {
    // The other tools were checked at start-up.
    for (const tool of definitions) if ('phases' in tool && catalog.isSearched(tool)) requireListable(tool);
  } catch (failure) {
    return { mistake: (failure as Error).message };
  }
  return {
    ...{ identity, scopes, restrictedScopes, tables },
    definitions: definitions.map((definition) => {
      const { kind, name, access, changes = false } = definition;
      const options = 'phases' in definition ? definition.phases : definition;
      const isUnportable = 'unportable' in options && options.unportable === true;
      const [isRestricted, isSearched] = [catalog.isRestricted(definition), catalog.isSearched(definition)];
      return { kind, name, access, changes, isUnportable, isRestricted, isSearched };
    }),
    tools: definitions.filter(({ kind }) => kind === 'tool').map((tool) => summarizeTool(tool, catalog)),
    connections: [...apis.values(), ...(catalog.features.some(({ signIn }) => signIn) ? [SIGN_IN_API] : [])].map(
      ({ name, auth, baseUrl }) => ({
        name,
        auth,
        baseUrl: (typeof baseUrl === 'string' && baseUrl) || undefined,
      }),
    ),
  };
}
