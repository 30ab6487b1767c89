import type { Env } from '../base/env.ts';
import type { Operation, Outcome } from '../storage/handle-object.ts';
import { objectOf } from '../storage/handles.ts';
import { d1Store, metaOf } from '../storage/store.ts';

interface Request extends Operation {
  /** Whose object it is for, if not for D1. */
  handle?: string;
}

/** One transaction of a backup or a restore, from JSON and to JSON. */
export async function operate(env: Env, { handle, ...request }: Request): Promise<Response> {
  const queries = request.queries.map(({ text, values }) => ({ text, values: values.map(fromJson) }));
  const object = handle && objectOf(env, handle);
  if (handle && !object) throw new Error(`The handle ${handle} has no Durable Object.`);
  const { rows, ...outcome } = object
    ? ((await object.operate({ ...request, queries })) as Outcome)
    : { rows: await d1Store(env.DB)(queries) };
  const answer = {
    ...outcome,
    rows: rows?.map((each) => each.map((row) => Object.values(row).map(toJson))),
  };
  // What Cloudflare bills, which the benchmark adds up.
  const rowsRead = object ? 0 : (rows ?? []).reduce((sum, each) => sum + metaOf(each).rows_read, 0);
  return Response.json(answer, { headers: { 'D1-Rows-Read': String(rowsRead) } });
}

const toJson = (value: unknown) =>
  value && typeof value === 'object' ? { base64: Buffer.from(value as ArrayBuffer).toString('base64') } : value;

// Copied, because a small Buffer is a view of a shared pool.
const fromJson = (value: unknown) =>
  value && typeof value === 'object' ? new Uint8Array(Buffer.from(Reflect.get(value, 'base64'), 'base64')) : value;
