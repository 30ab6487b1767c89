import { isPlainObject } from './json.ts';

export interface Canonical {
  text: string;
  /** False if the value holds something that cannot be serialized, such as a function or a class's private fields. */
  isExact: boolean;
}

/**
 * A text that two values share only if they are equal. JSON is written as JSON with sorted keys. Everything else,
 * which JSON.stringify would blur (a Set and a BLOB both become {}), is written in a form that no JSON has.
 */
export function canonical(root: unknown): Canonical {
  const parents: object[] = [];
  let isExact = true;

  function write(value: unknown): string {
    if (typeof value === 'string') return JSON.stringify(value);
    if (typeof value === 'bigint') return `${value}n`;
    if (typeof value === 'function' || typeof value === 'symbol') isExact = false;
    if (typeof value !== 'object' || value === null) return String(value);
    if (parents.includes(value)) return `Parent(${parents.indexOf(value)})`;
    parents.push(value);
    const text = writeObject(value);
    parents.pop();
    return text;
  }

  function writeObject(value: object): string {
    if (Array.isArray(value)) return `[${value.map(write)}]`;
    if (isPlainObject(value)) {
      const names = Object.keys(value).filter((name) => value[name] !== undefined);
      return `{${names.sort().map((name) => `${JSON.stringify(name)}:${write(value[name])}`)}}`;
    }
    const type = Object.prototype.toString.call(value);
    if (value instanceof Set || value instanceof Map) return type + write([...value]);
    if (value instanceof Date) return type + value.getTime();
    if (value instanceof ArrayBuffer) return type + Buffer.from(value).toString('hex');
    if (ArrayBuffer.isView(value))
      return type + Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString('hex');
    isExact = false;
    const json = 'toJSON' in value && typeof value.toJSON === 'function' ? value.toJSON() : undefined;
    return type + write([{ ...value }, json, String(value)]);
  }

  return { text: write(root), isExact };
}

/** Whether the value comes back the same from JSON.stringify and JSON.parse. */
export function isJson(value: unknown): boolean {
  if (Array.isArray(value)) return value.every(isJson);
  if (isPlainObject(value)) return Object.values(value).every((entry) => entry === undefined || isJson(entry));
  return value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value);
}
