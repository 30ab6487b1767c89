import type * as z from 'zod';
import type { Prerequisite } from '../call/prerequisite.ts';
import { type Method, type SendOptions, send } from './client.ts';
import { type Caller, Credentials } from './credentials.ts';
import {
  type Api,
  apis,
  type ConnectionDefinition,
  isConnectionName,
  isPersonal,
  type OAuthOptions,
} from './definition.ts';
import type { Path } from './path.ts';
import type { Reply } from './reply.ts';
import { BASE_URL_RULE, isBaseUrl } from './settings.ts';

type WithoutBody = <Body = unknown>(call: Caller, path: Path, schema?: z.ZodType<Body>) => Promise<Body>;
type WithBody = <Body = unknown>(call: Caller, path: Path, json: unknown, schema?: z.ZodType<Body>) => Promise<Body>;

/** A client of one outside API. It never hands its credential to the code that uses it. */
export interface Connection extends Prerequisite {
  get: WithoutBody;
  delete: WithoutBody;
  post: WithBody;
  /** A POST that only reads, such as a search or a GraphQL query. Any phase may send it. */
  query: WithBody;
  put: WithBody;
  patch: WithBody;
  /** For other bodies and headers, and for the whole reply. */
  send<Body = unknown>(call: Caller, method: Method, path: Path, options?: SendOptions<Body>): Promise<Reply<Body>>;
}

/** Checks the definition, lists it in `apis`, and makes its client. */
export function createConnection(definition: ConnectionDefinition): Connection {
  const { name, baseUrl } = definition;
  if (!isConnectionName(name)) throw new Error(`The connection "${name}" needs a short name like "help-desk".`);
  if (apis.has(name)) throw new Error(`Two connections are named ${name}.`);
  if (typeof baseUrl !== 'function' && !isBaseUrl(baseUrl))
    throw new Error(`The baseUrl of the connection ${name} ${BASE_URL_RULE}.`);
  const api = withDefaults(definition);
  if (api.connectedBy && !isPersonal(api))
    throw new Error(`The connection ${name} has "connectedBy", so its auth must be 'oauth' or 'key'.`);
  if (api.auth === 'oauth') api.openProvider = async (holder) => (await import('./oauth.ts')).openProvider(api, holder);
  apis.set(name, api);

  const credentials = new Credentials(api);
  const request: Connection['send'] = (call, method, path, options = {}) =>
    send(api, credentials, call, method, path, options);
  const withBody =
    (method: Method, isRead?: true): WithBody =>
    async (call, path, json, schema) =>
      (await request(call, method, path, { json, schema, isRead })).body;
  const withoutBody =
    (method: Method): WithoutBody =>
    (call, path, schema) =>
      withBody(method)(call, path, undefined, schema);
  return {
    name,
    missing: (call) => credentials.missing(call),
    send: request,
    get: withoutBody('GET'),
    delete: withoutBody('DELETE'),
    post: withBody('POST'),
    query: withBody('POST', true),
    put: withBody('PUT'),
    patch: withBody('PATCH'),
  };
}

function withDefaults({ dialect = {}, ...own }: ConnectionDefinition & OAuthOptions): Api {
  return {
    ...dialect,
    ...own,
    title: own.title ?? dialect.title ?? own.name,
    headers: { ...dialect.headers, ...own.headers },
    parameters: { ...dialect.parameters, ...own.parameters },
    endpoints: own.endpoints ?? (own.issuer ? undefined : dialect.endpoints),
  } as Api;
}
