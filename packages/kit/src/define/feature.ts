import type { CallToolResult, InputRequiredResult, ServerCapabilities } from '@modelcontextprotocol/server';
import type { Hono } from 'hono';
import type { SignIn } from '../auth/membership.ts';
import type { Scope } from '../auth/principal.ts';
import type { Env } from '../base/env.ts';
import type { Call } from '../call/call.ts';
import type { App } from '../http/request-context.ts';
import type { Job } from '../jobs/job.ts';
import type { Operation } from '../outside/write-record.ts';
import type { TableRule } from '../storage/rows/declarations.ts';
import type { Definition } from './catalog.ts';

export interface Feature {
  /** Lets a client choose it, with `/mcp?features=NAME`. A feature with no name is always offered. */
  name?: string;
  /** Tools, resources, prompts, events and skills, in the order in which they are listed. */
  offers: Definition[];
  /** 'search' leaves its tools out of `tools/list`. A model finds them with `find_tools`, which suits hundreds. */
  listing?: 'search';
  /** Tells a model how the tools fit together. */
  instructions?: string;
  /** Each scope, in the words that a person sees when signing in. */
  scopes?: Record<Scope, string>;
  /** Scopes that only `signIn` or `npm run user -- grant` can give. What needs one is listed only to its holders. */
  restrictedScopes?: Record<Scope, string>;
  /** Made with `defineSignIn`. It holds for the whole server, so only one feature may have it. */
  signIn?: SignIn;
  /**
   * Each of its tables and views in D1, and whose rows it holds. A caller reads and changes only theirs.
   * @example tables: { orders: { owner: 'owner' }, order_lines: { parent: 'order_id' }, products: 'everyone' }
   */
  tables?: Record<string, TableRule>;
  /** Beyond what `offers` implies: an extension, or `listChanged` for a list whose changes the feature publishes. */
  capabilities?: ServerCapabilities;
  /** Plain HTTP routes. Anyone can reach them, so guard each: with `requireUser`, `requireSignedLink` or `webhook`. */
  routes?: Hono<App>;
  /** Bytes that a request's body may hold, by the path of one of those routes. Elsewhere it is 4 MiB. */
  bodyLimits?: Record<string, number>;
  schedules?: Schedule[];
  /**
   * The starts of URLs at which this feature's POSTs only read: searches, GraphQL queries, token endpoints and models.
   * Any phase may send those, with any library. A GraphQL mutation is a write wherever it goes.
   */
  postsThatRead?: string[] | ((env: Env) => string[]);
  /** Runs round each call of this feature's tools, after the check of access. */
  aroundTools?: Hook;
  /** The same for every tool of the server, but not for resources or pages. To keep a user out: `npm run user -- block`. */
  aroundAllTools?: Hook;
  /**
   * Tells approvers that a call of one of this feature's tools waits for them. It runs after the answer, as an outside
   * effect of the organisation, so at most once for each request. If it fails, the request still waits.
   * @example notifyApprovers: ({ url }, job) => chat.post(job, path`/messages`, { text: `Please answer ${url}` })
   */
  notifyApprovers?(request: ApprovalRequest, job: Job, operation: Operation): unknown;
  personalData?: PersonalData;
  orgData?: OrgData;
}

export interface ApprovalRequest {
  /** Its page. Only the caller and the approvers can open it. */
  url: string;
  tool: string;
  /** It holds the caller's text, so send it as plain text. */
  question: string;
  /** The caller. */
  user: string;
  org: string;
  /** What `approvers` gave. */
  scope: Scope;
  expiresAt: number;
}

/** The feature's `postsThatRead`, normalised like a request's URL. An entry whose setting is missing is left out. */
export function readUrlsOf({ postsThatRead = [] }: Partial<Feature> = {}, env: Env): string[] {
  const listed = Array.isArray(postsThatRead) ? postsThatRead : postsThatRead(env);
  return listed.flatMap((start) => URL.parse(start)?.href ?? []);
}

export interface Schedule {
  name: string;
  /** Milliseconds, counted from midnight UTC. The cron comes every 10 minutes, so no job runs more often. */
  every: number;
  /** Moves those times later: `every: DAY, offset: 3 * HOUR` is at 03:00 UTC. */
  offset?: number;
  /** One that fails is run again at the next cron. It makes its changes with `job.commit` and `job.perform`. */
  run(job: Job): unknown;
}

type Reply = CallToolResult | InputRequiredResult;

/** To refuse the call, throw a `Refusal` in place of calling `next`. The tool's own refusals come out of `next`. */
export type Hook = (
  tool: { name: string; changes: boolean; args: unknown },
  call: Call<string | undefined>,
  next: () => Promise<Reply>,
) => Promise<Reply>;

/** What is a person's own, beyond their handles, those handles' objects, and the rows that `tables` gives them. */
export interface PersonalData {
  /**
   * More rows to export and erase, as in a table that is everyone's: each table with the column that holds the user.
   * An organisation's row stays, with that column set to NULL.
   */
  tables?: Record<string, string>;
  /** Anything more for their export, as JSON. A query sees other people's rows only if it binds `job.user` or says `acrossUsers`. */
  export?(job: Job<string>): unknown;
  /** Erases what is elsewhere, such as in KV or R2. It runs while their rows still exist, and may run again. */
  erase?(job: Job<string>): unknown;
  /** Shown before they erase: what becomes of things that they share, or that you must keep. */
  notice?: string;
}

/** What is an organisation's, beyond the rows that `tables` gives it. `job` acts for it, as `job.inOrg` does. */
export interface OrgData {
  /** Anything more for its export, as JSON. */
  export?(job: Job & { org: string }): unknown;
  /** Erases what is elsewhere, such as in KV or R2. It runs while its rows still exist, and may run again. */
  erase?(job: Job & { org: string }): unknown;
}
