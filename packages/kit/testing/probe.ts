import { afterEach, vi } from 'vitest';
import type { Awaitable } from '../src/base/awaitable.ts';
import { loopbackService } from './loopback.ts';
import type { RuntimeOptions } from './runtime.ts';
import { testServer } from './server.ts';
import type { OneOf } from './wire.ts';

export interface StorageCall {
  binding: string;
  method: string;
  /** The statements that ran, in D1 or in the object. */
  sql?: string[];
  /** D1 gives no counts for a batch that it rolls back. */
  rowsRead?: number;
  rowsWritten?: number;
  /** How many calls of its request, one after another, led up to its end. */
  depth: number;
  hasEnded?: boolean;
  /** The name of the Durable Object that it went to. */
  object?: string;
  /** Absent if an alarm or the cron made it. */
  request?: string;
  fault?: string | { error: string };
}

export type FaultRule = (
  call: StorageCall,
) => Awaitable<OneOf<'before' | 'after'> | { error: string } | false | undefined>;
export interface ProbedServer extends Awaited<ReturnType<typeof newServer>> {}

/** A `testServer` whose storage calls can be watched and made to fail. */
export const probedServer = (options?: RuntimeOptions): Promise<ProbedServer> => newServer(options);

async function newServer({ vars, outbound: answerOthers, ...options }: RuntimeOptions = {}) {
  const calls: StorageCall[] = [];
  const open = new Set();
  let rule: FaultRule | undefined;
  const PROBE_URL = await loopbackService(async ({ body: news }) => {
    if (news.isOpen === true) return void open.add(news.request);
    if (news.isOpen === false) return void open.delete(news.request);
    if (news.hasEnded) return void Object.assign(calls[news.id] ?? {}, news);
    const fault = rule?.(news);
    const call = { ...news, id: calls.length };
    calls.push(call);
    call.fault = (await fault) || undefined;
    return { body: { id: call.id, fault: call.fault } };
  });
  afterEach(() => {
    rule = undefined;
  });
  // The Worker reports with `fetch`, so its reports reach `outbound` too.
  const outbound =
    answerOthers &&
    (async (request: Request) =>
      new URL(request.url).origin === PROBE_URL
        ? fetch(PROBE_URL, { method: 'POST', body: await request.text() })
        : answerOthers(request));

  return {
    // The database is migrated already. An isolate's first request would make one more call, to find that out.
    ...(await testServer({ vars: { AUTO_MIGRATE: 'false', ...vars, PROBE_URL }, outbound, ...options })),
    /** Every storage call so far, in the order in which they began. */
    calls,
    /** Waits until no storage call is under way, and all requests have done what they put off until after the answer. */
    idle: () =>
      vi.waitUntil(() => open.size === 0 && calls.every(({ hasEnded }) => hasEnded), { interval: 2, timeout: 20_000 }),
    /** The calls that a reply's request has made, in the Worker and in objects, before and after the answer. */
    callsOf: ({ headers }: { headers: Headers }) =>
      calls.filter(({ request }) => request === headers.get('probe-request')),
    /** How many calls, one after another, the answer had to wait for. */
    roundTripsOf: ({ headers }: { headers: Headers }) => Number(headers.get('probe-round-trips')),
    /**
     * Until the test ends or this is called again, each call is put to `decide`. For 'before' it fails with nothing
     * done, and for 'after' it is done but its answer is lost. For `{ error }` it fails with that text, and nothing done.
     * The call waits while `decide` does.
     */
    failWhen(decide?: FaultRule) {
      rule = decide;
    },
  };
}
