import sql, { type Sql } from 'sql-template-tag';
import { handleKinds } from './handles.ts';

// Conditions on a row of `handles`.

export const hasKindAmong = (kinds: string[]): Sql =>
  sql`kind IN (SELECT value FROM json_each(${JSON.stringify(kinds)}))`;

/** The kinds of handle whose definition has this option. */
export const kindsWith = (option: 'object' | 'roles' | 'onDelete'): string[] =>
  handleKinds().flatMap((rules) => (rules[option] ? rules.kind : []));

export const hasObject = (): Sql => hasKindAmong(kindsWith('object'));

/** The second test is for a kind whose feature has been removed. */
export const mayBeShared = (): Sql => sql`(
  ${hasKindAmong(kindsWith('roles'))}
  OR EXISTS (SELECT 1 FROM core_members WHERE handle = handles.id))`;
