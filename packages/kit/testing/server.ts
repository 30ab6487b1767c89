import { afterAll } from 'vitest';
import { inOrg } from '../src/base/org.ts';
import type { ConnectOptions } from './clients.ts';
import { type KeyOptions, type RuntimeOptions, startRuntime } from './runtime.ts';
import type { Person } from './sign-in/stand-in.ts';
import { type Caller, callerOf } from './user.ts';
import { type Message, race } from './wire.ts';
import { canFreeze } from './workerd.ts';

export interface TestServer extends Awaited<ReturnType<typeof newServer>> {}
export interface UserOptions extends KeyOptions, ConnectOptions {
  name?: string;
  /** Restricted scopes, as the operator would grant them. */
  grants?: string[];
}

export interface SignInOptions extends Partial<Person>, ConnectOptions {
  /** What the host asks for. By default, all. */
  scopes?: string[];
}

/** The project's Worker for one test file. Call it at the top of the file. */
export const testServer = (options?: RuntimeOptions): Promise<TestServer> => newServer(options);

async function newServer(options?: RuntimeOptions) {
  const runtime = await startRuntime(options);
  const callers: Caller[] = [];
  const keep = <Kept extends Caller>(caller: Kept) => {
    callers.push(caller);
    return caller;
  };
  afterAll(async () => {
    await Promise.all(callers.map((caller) => caller.close()));
    await runtime.close();
  });

  let users = 0;
  return {
    ...runtime,
    /** A new user with an access key. */
    async user({ name = `user${++users}`, org, scopes, grants = [], expiresAt, ...client }: UserOptions = {}) {
      for (const scope of grants) await runtime.sql('REPLACE INTO core_grants VALUES (?, ?)', name, inOrg(scope, org));
      return keep(callerOf(runtime.url, name, await runtime.createKey(name, { org, scopes, expiresAt }), client));
    },
    /** A new user who has signed in by OAuth, as with a host. Their `key` is the access token. */
    async signIn({ id = 1000 + ++users, email, login, claims, scopes, ...client }: SignInOptions = {}) {
      const { signIn } = await import('./sign-in/sign-in.ts');
      const { name, token, browser } = await signIn(runtime, { id, email, login, claims }, scopes);
      return keep(callerOf(runtime.url, name, token, client, browser));
    },
    anonymous: (client?: ConnectOptions) => keep(callerOf(runtime.url, undefined, undefined, client)),
    /** Sends requests so that they really overlap. Make each with `user.message`. */
    race: (messages: Message[]) => race(runtime.url, messages, canFreeze() ? runtime.frozen : (work) => work()),
  };
}
