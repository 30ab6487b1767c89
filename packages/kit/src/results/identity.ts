import { isRecord } from '../base/json.ts';

const ID_FIELDS = ['id', 'Id', 'ID', '_id', 'uuid', 'guid', 'gid', 'sid', 'key', 'sha', 'number', 'slug', 'ts', 'name'];

const isId = (value: unknown) => typeof value === 'string' || typeof value === 'number';

/** Undefined unless each item has an id of its own. */
export function idsOf(items: unknown[]): unknown[] | undefined {
  for (const field of ID_FIELDS) {
    const ids = items.map((item) => (isRecord(item) ? item[field] : undefined));
    if (ids.every(isId) && new Set(ids).size === ids.length) return ids;
  }
  return undefined;
}

/** What tells a list's items apart: their ids, or else the whole items. */
export const identitiesOf = (items: unknown[]): unknown[] => idsOf(items) ?? items;

/** The ids in a value, in their order and without their other fields. */
export function outlineOf(value: unknown): unknown {
  if (Array.isArray(value)) return identitiesOf(value);
  if (!isRecord(value)) return null;
  return Object.entries(value).map(([name, entry]) => [name, ID_FIELDS.includes(name) ? entry : outlineOf(entry)]);
}

/** This uses Web Crypto, because the value can be megabytes long. */
export async function digestOf(value: unknown): Promise<string> {
  const hash = await crypto.subtle.digest('SHA-256', Buffer.from(JSON.stringify(value)));
  return Buffer.from(hash, 0, 9).toString('base64url');
}
