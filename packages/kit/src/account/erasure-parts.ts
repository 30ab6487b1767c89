import sql, { type Sql } from 'sql-template-tag';
import { orgAsOwner, orgBehind } from '../base/org.ts';
import type { Catalog } from '../define/catalog.ts';
import type { Feature } from '../define/feature.ts';
import { kindsWith } from '../storage/handle-kinds.ts';
import { ON_DELETE_PART } from '../storage/on-delete.ts';
import { type Store, select } from '../storage/store.ts';
import { Obstacle } from './obstacle.ts';

// A removed feature's rows are still found, because D1 records the declarations. But only its own code can reach what it
// kept outside D1. So D1 also records the erase hooks and kinds of handle that an erasure cannot do without: its "parts".

export const hooksFor = (owner: string, { personalData, orgData }: Feature) =>
  orgBehind(owner) === undefined ? personalData : orgData;

const hookPrefix = (owner: string) => (orgBehind(owner) === undefined ? 'hook:' : 'org-hook:');

/** The features that have an erase hook for such an owner, each under a name that outlasts a change to the list of features. */
export function eraseHooksOf({ features }: Catalog, owner: string): Map<string, Feature> {
  const hooked = features.filter((feature) => hooksFor(owner, feature)?.erase);
  return new Map(
    [...Map.groupBy(hooked, ({ name = 'unnamed' }) => name)].flatMap(([name, namesakes]) =>
      namesakes.map((feature, at) => [`${hookPrefix(owner)}${name}${at > 0 ? `:${at + 1}` : ''}`, feature] as const),
    ),
  );
}

const partsOf = (catalog: Catalog) =>
  JSON.stringify([
    ...['', orgAsOwner('')].flatMap((owner) => [...eraseHooksOf(catalog, owner).keys()]),
    ...kindsWith('object').map((kind) => `objects:${kind}`),
    ...kindsWith('onDelete').map((kind) => ON_DELETE_PART + kind),
  ]);

export const recordParts = (catalog: Catalog): Sql =>
  sql`INSERT OR IGNORE INTO core_erasure_parts SELECT value FROM json_each(${partsOf(catalog)})`;

/** Throws if code that is not deployed may have stored something of this user's or organisation's. */
export async function requireParts(d1: Store, catalog: Catalog, owner: string, { withHooks }: { withHooks: boolean }) {
  const kind = sql`substr(name, instr(name, ':') + 1)`;
  const missing = await select<{ name: string }>(
    d1,
    sql`SELECT name FROM core_erasure_parts WHERE name NOT IN (SELECT value FROM json_each(${partsOf(catalog)}))
        AND iif(name GLOB 'hook:*' OR name GLOB 'org-hook:*', ${withHooks} AND name GLOB ${`${hookPrefix(owner)}*`},
          EXISTS (SELECT 1 FROM handles WHERE owner = ${owner} AND kind = ${kind})
          OR EXISTS (SELECT 1 FROM core_members CROSS JOIN handles ON id = handle WHERE user = ${owner} AND kind = ${kind}))`,
  );
  if (missing.length === 0) return;
  const names = missing.map(({ name }) => name).join(' ');
  throw new Obstacle(
    `A feature that keeps ${orgBehind(owner) ? "organisations'" : "people's"} data outside D1 is not deployed (${names}). The operator must deploy it again, or, if that data is gone, run: npm run user -- forget ${names}`,
  );
}
