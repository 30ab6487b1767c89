import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseJson } from '../src/base/json.ts';

// Single requests, for what a well-behaved client would never send, and for races.

// biome-ignore lint/suspicious/noExplicitAny: a test reads whatever the server sent, and its assertions check it
export type Json = any;

/** An editor offers these words. A variable that holds one needs no `as const`. */
export type OneOf<Word extends string> = Word | (string & {});

export interface MessageOptions {
  key?: string;
  /** 'modern' is 2026-07-28, and the default. 'legacy' is 2025-11-25. */
  era?: OneOf<'modern' | 'legacy'>;
  /** By default, form elicitation. */
  capabilities?: object;
  /** A header given as undefined is left out. */
  headers?: Record<string, string | undefined>;
}

export interface Message {
  method: string;
  headers: Record<string, string>;
  body: string;
}

export interface Reply {
  status: number;
  headers: Headers;
  body: string;
  /** Every JSON-RPC message in the body. `result` and `error` are those of the last. */
  messages: Json[];
  result?: Json;
  error?: { code: number; message: string; data?: Json };
  /** A tool's first text, or the error's message. */
  text?: string;
  /** The word that a refusal starts with. */
  code?: string;
  /** A tool's structured result. */
  data?: Json;
}

const ASKABLE = { elicitation: { form: {} } };
export const WITH_TASKS = { ...ASKABLE, extensions: { 'io.modelcontextprotocol/tasks': {} } };

const headerValue = (value: string) =>
  /^[!-~]+$/.test(value) ? value : `=?base64?${Buffer.from(value).toString('base64')}?=`;

/** One JSON-RPC request as headers and body. */
export function message(
  method: string,
  params: Json = {},
  { key, era = 'modern', capabilities = ASKABLE, headers }: MessageOptions = {},
): Message {
  const name = params.name ?? params.uri ?? params.taskId;
  const isModern = era === 'modern';
  const envelope = isModern && {
    'io.modelcontextprotocol/protocolVersion': '2026-07-28',
    'io.modelcontextprotocol/clientCapabilities': capabilities,
  };
  const all = {
    'Content-Type': 'application/json',
    Accept: 'application/json, text/event-stream',
    Authorization: key && `Bearer ${key}`,
    'MCP-Protocol-Version': isModern ? '2026-07-28' : '2025-11-25',
    'Mcp-Method': isModern ? method : undefined,
    'Mcp-Name': isModern && name !== undefined ? headerValue(name) : undefined,
    ...headers,
  };
  return {
    method: 'POST',
    headers: Object.fromEntries(
      Object.entries(all).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]])),
    ),
    body: JSON.stringify({
      jsonrpc: '2.0',
      id: 1,
      method,
      params: { ...params, _meta: { ...envelope, ...params._meta } },
    }),
  };
}

const eventsIn = (stream: string): Json[] =>
  [...stream.matchAll(/^data: (.+)\n/gm)].map(([, data = '']) => JSON.parse(data));

export function replyOf(status: number, headers: Headers, body: string): Reply {
  const messages: Json[] = headers.get('content-type')?.startsWith('text/event-stream')
    ? eventsIn(body)
    : [parseJson(body)];
  const { result, error } = messages.at(-1) ?? {};
  const said = error?.message ?? result?.content?.[0]?.text;
  const code = error || result?.isError ? /^(\w+): /.exec(said)?.[1] : undefined;
  return { status, headers, body, messages, result, error, text: said, code, data: result?.structuredContent };
}

export async function post(url: string | URL, init: RequestInit & { duplex?: string }): Promise<Reply> {
  const response = await fetch(url, init);
  return replyOf(response.status, response.headers, await response.text());
}

/** Opens a stream. Its `messages` grow as they arrive. */
export async function stream(url: string | URL, init: RequestInit) {
  const abort = new AbortController();
  const response = await fetch(url, { ...init, signal: abort.signal });
  const opened = {
    status: response.status,
    body: '',
    messages: [] as Json[],
    hasEnded: false,
    close: () => abort.abort(),
  };
  const follow = async () => {
    for await (const chunk of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
      opened.body += chunk;
      opened.messages = eventsIn(opened.body);
    }
    opened.hasEnded = true;
  };
  follow().catch(() => {});
  return opened;
}

/**
 * Requests sent with Promise.all mostly run one after another. These are all sent but for their last byte, and
 * then finished together, while `frozen` keeps the server from starting on the first.
 */
export async function race(
  url: string,
  messages: Message[],
  frozen: (work: () => Promise<void>) => Promise<void>,
): Promise<Reply[]> {
  const held = messages.map(({ method, headers, body }) => {
    const bytes = Buffer.from(body);
    const outgoing = request(url, { method, agent: false, headers: { ...headers, 'Content-Length': bytes.length } });
    const sent = new Promise((resolve) => outgoing.write(bytes.subarray(0, -1), resolve));
    return { outgoing, sent, last: bytes.subarray(-1), answered: once(outgoing, 'response') };
  });
  await Promise.all(held.map(({ sent }) => sent));
  await sleep(10 + 3 * messages.length);
  await frozen(async () => {
    // A request that was refused before its end is never finished.
    await Promise.all(
      held.map(({ outgoing, last, answered }) =>
        Promise.race([answered, new Promise<void>((resolve) => outgoing.end(last, resolve))]),
      ),
    );
    await sleep(5 + messages.length);
  });
  return Promise.all(
    held.map(async ({ answered }) => {
      const [response] = await answered;
      return replyOf(response.statusCode, new Headers(response.headers), await text(response));
    }),
  );
}
