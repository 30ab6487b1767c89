import { AsyncLocalStorage } from 'node:async_hooks';
import type { Awaitable } from '../base/awaitable.ts';
import { type LogLine, logFault } from '../base/log.ts';
import { DefinitionError } from '../base/refusal.ts';
import { type Body, bodyOf, isMutation, isPersisted } from './body.ts';
import { isReadMethod, type SendingHints } from './outgoing.ts';
import type { WriteRecord } from './write-record.ts';

// Every request of an author's code comes through here, whichever library made it, since this replaces the global
// `fetch`. src/index.ts imports the kit first, so even a library that keeps `fetch` when it is loaded keeps this one.

/** Code that may only read, as a refusal names it, and where its writes belong. */
export interface Reader {
  name: string;
  writesIn: string;
}

type Reading = Reader & { mistake?: DefinitionError; isAwaited?: boolean };

/** Where the running code stands. Outside any, as in a feature's plain route, nothing is gated. */
interface Phase {
  /** Addresses at which the feature's POSTs only read. */
  readUrls: string[];
  line?: LogLine;
  reader?: Reading;
  record?: WriteRecord;
  hints?: SendingHints;
}

const phases = new AsyncLocalStorage<Phase | undefined>();
const ungatedFetch = globalThis.fetch.bind(globalThis);

globalThis.fetch = function fetch(input, init) {
  const phase = phases.getStore();
  if (!phase) return ungatedFetch(input, init);
  const answer = pass(phase, input, init);
  return phase.record?.awaiting(answer) ?? answer;
};

async function pass(
  { reader, record, line, hints = {} }: Phase,
  ...[input, init]: Parameters<typeof fetch>
): Promise<Response> {
  const send = line ? notingFailures(line) : ungatedFetch;
  const read = async (...given: Parameters<typeof fetch>) => {
    const response = await send(...given);
    await record?.noteAnswer(response, hints);
    return response;
  };
  const method = init?.method ?? (input instanceof Request ? input.method : 'GET');
  if (isReadMethod(method) || !(reader ?? record)) return read(input, init);

  const request = new Request(input, init);
  const isStream = hints.isStream ?? init?.body instanceof ReadableStream;
  const body = !isStream && (record || isMarkedAsRead(request, hints)) ? await bodyOf(request) : {};
  if (isRead(request, body, hints)) return read(request);
  if (record) return record.send(request, body, hints, send);
  throw refuse(request, reader as Reading);
}

/** Only the status, since an address may be made of a caller's arguments. */
const notingFailures =
  (line: LogLine): typeof fetch =>
  async (...given) => {
    try {
      const response = await ungatedFetch(...given);
      if (response.status >= 300) line.upstream_status = response.status;
      return response;
    } catch (failure) {
      line.upstream_status = 'no answer';
      throw failure;
    }
  };

/** Whether the gate takes this request for a read. */
export const isRead = (request: { method: string; url: string }, body: Body, hints: SendingHints): boolean =>
  isReadMethod(request.method) ||
  (isMarkedAsRead(request, hints) && !isMutation(body) && (hints.isRead === true || !isPersisted(body)));

function isMarkedAsRead({ method, url }: { method: string; url: string }, hints: SendingHints): boolean {
  // "/search" covers "/search/issues" and "/search?q=", but not "/search-and-replace".
  const covers = (start: string) =>
    url.startsWith(start) && (start.endsWith('/') || !/[\w-]/.test(url.charAt(start.length)));
  return method === 'POST' && (hints.isRead === true || inherited().readUrls.some(covers));
}

function refuse({ method, url }: Request, reader: Reading): DefinitionError {
  const { name, writesIn } = reader;
  const ifRead = ` If it only reads, send it with a connection's "query", or list its address under the feature's "postsThatRead".`;
  // A path can hold a secret, as a chat app's webhook does.
  const what = `The ${method} to ${new URL(url).origin} was not sent, because ${name} may run more than once and must only read.`;
  reader.mistake ??= new DefinitionError(`${what} Send it from ${writesIn}.${method === 'POST' ? ifRead : ''}`);
  // Nobody is left to tell, as after `waitUntil`.
  if (!reader.isAwaited) logFault(reader.mistake);
  return reader.mistake;
}

function inherited(): Phase {
  const { readUrls = [], line } = phases.getStore() ?? {};
  return { readUrls, line };
}

/** Runs code whose outside APIs' failures go into this log line. */
export const loggingTo = <T>(line: LogLine, work: () => T): T => phases.run({ ...inherited(), line }, work);

/** Runs a feature's code with the addresses at which its POSTs only read. */
export const withReadUrls = <T>(readUrls: string[], work: () => T): T =>
  phases.run({ ...phases.getStore(), readUrls }, work);

/** Runs a request's handler, whose writes are refused until one of its phases allows them. */
export const refusingWrites = <T>(phase: Required<Pick<Phase, 'line' | 'readUrls' | 'reader'>>, work: () => T): T =>
  phases.run(phase, work);

/** Runs an author's phase that may only read. A write fails the phase, even if a library catches or rewords the refusal. */
export async function onlyReading<T>(given: Reader, work: () => Awaitable<T>): Promise<T> {
  const reader: Reading = { ...given, isAwaited: true };
  try {
    const result = await phases.run({ ...inherited(), reader }, work);
    if (!reader.mistake) return result;
  } catch (failure) {
    if (!reader.mistake) throw failure;
  } finally {
    reader.isAwaited = false;
  }
  throw reader.mistake;
}

/** Has the phase that is running fail by this name, if it may only read. */
export function noteMistake(mistake: DefinitionError): void {
  const reader = phases.getStore()?.reader;
  if (reader) reader.mistake ??= mistake;
}

/** Runs code whose writes go through this record. */
export async function writing<T>(record: WriteRecord, work: () => Awaitable<T>): Promise<T> {
  try {
    const result = await phases.run({ ...inherited(), record }, work);
    await record.finish();
    return result;
  } finally {
    record.close();
  }
}

/** For the kit's own requests, and for an author's who has asked to go round the gate. */
export const ungated = <T>(work: () => T): T => phases.run(undefined, work);

/** Adds to what the gate is told of the requests that `work` makes. */
export function withHints<T>(hints: SendingHints, work: () => T): T {
  const phase = phases.getStore();
  return phases.run({ ...inherited(), ...phase, hints: { ...phase?.hints, ...hints } }, work);
}

/** The record of the `perform` or the step that is running, if one is. */
export const currentRecord = (): WriteRecord | undefined => phases.getStore()?.record;

export const currentReader = (): Reader | undefined => phases.getStore()?.reader;

/** For code that does I/O of its own before it comes to the gate, so that its operation waits for it too. */
export const awaited = <T>(request: Promise<T>): Promise<T> => currentRecord()?.awaiting(request) ?? request;

export const inTool = (name: string): Reader => ({ name, writesIn: `a tool's "perform", or a task's step` });
export const inJob = (name: string): Reader => ({ name, writesIn: `job.perform(key, work), or a webhook's "perform"` });
export const inTask = (name: string): Reader => ({ name, writesIn: 'task.step(name, work), or task.each' });
