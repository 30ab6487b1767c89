import { type Access, hasAllScopes, type Principal, permits } from '../auth/principal.ts';
import { apis } from '../connections/definition.ts';
import type { Catalog } from '../define/catalog.ts';

/** The access rules of the tools that list this connection under `uses`. */
const accessOfTools = (catalog: Catalog, name: string): Access[] => [
  ...new Set(
    catalog.definitions
      .filter((definition) => 'phases' in definition && definition.phases.uses?.some((used) => used.name === name))
      .map(({ access }) => access),
  ),
];

/** Any of these allows a person to connect it. */
export function accessTo(catalog: Catalog, name: string): Access[] {
  const scope = apis.get(name)?.connectedBy;
  return scope ? [scope] : accessOfTools(catalog, name);
}

/** To replace or remove a credential changes what tools do, so it takes a sign-in that could call one of them. */
export function mayConnect(catalog: Catalog, principal: Principal, name: string): boolean {
  const rules = accessTo(catalog, name);
  // If no tool lists the connection, any feature may be using it, so every scope is needed.
  return rules.length > 0 ? rules.some((access) => permits(principal, access)) : hasAllScopes(catalog, principal);
}

export function neededToConnect(catalog: Catalog, name: string): string {
  const rules = accessTo(catalog, name);
  return rules.length > 0 ? `the permission ${rules.join(' or ')}` : 'every permission';
}
