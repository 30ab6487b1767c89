import { PAUSED_BY } from './object-pause.ts';

/** Holds how many of the kit's migrations, and of the feature's, the object has run. */
export const MIGRATED = 'migrated';
/** Holds how long the alarm last waited before it tried D1 again. */
export const RETRY_DELAY = 'pause';

/** The keys of `storage.kv` that `HandleObject` itself uses. */
const KIT_KEYS = [MIGRATED, RETRY_DELAY, PAUSED_BY];
const PAGE_BYTES = 1024 * 1024;

export interface ValuesPage<Value = unknown> {
  values: [key: string, value: Value][];
  /** Where the next page starts, if there may be one. */
  last?: string;
}

/** What a feature keeps in an object's `storage.kv`, in the order of its keys. */
export function readValues({ kv }: DurableObjectStorage, startAfter?: string): ValuesPage {
  const values: ValuesPage['values'] = [];
  let bytes = 0;
  for (const [key, value] of kv.list({ startAfter })) {
    if (KIT_KEYS.includes(key)) continue;
    values.push([key, value]);
    bytes += key.length + sizeOf(value);
    if (bytes >= PAGE_BYTES) return { values, last: key };
  }
  return { values };
}

/** A rough size in bytes. `seen` stops the walk in a value that contains itself. */
function sizeOf(value: unknown, seen = new Set<unknown>()): number {
  if (typeof value === 'string') return value.length;
  if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) return value.byteLength;
  if (typeof value !== 'object' || value === null || seen.has(value)) return 8;
  seen.add(value);
  const parts = value instanceof Map || value instanceof Set ? [...value] : Object.entries(value).flat();
  return parts.reduce<number>((sum, part) => sum + sizeOf(part, seen), 8);
}
