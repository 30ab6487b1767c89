import { quote } from '../../src/base/refusal.ts';
import { BEARER, type ConnectionDefinition } from '../../src/connections/definition.ts';
import { keyForm } from '../../src/connections/send-as.ts';
import { BASE_URL_RULE, isBaseUrl } from '../../src/connections/settings.ts';
import { prose } from './code.ts';
import { list, type Node, type OpenApi, type Operation, record, text } from './openapi.ts';
import { chooseSchemes, hasSignIn, placeOfKey, type Scheme, scopesFor } from './security.ts';

export const AUTHS = ['key', 'oauth', 'secret', 'none'] as const;
type Auth = (typeof AUTHS)[number];

/** A definition as JSON: its `check` is the text of a path, and its `dialect` the name of one. */
export type Described = Pick<ConnectionDefinition, 'name' | 'sendAs'> & {
  baseUrl: string;
  auth: Exclude<ConnectionDefinition['auth'], 'sign-in'>;
  title: string;
  dialect?: string;
  help?: string;
  check?: string;
  scopes?: string[];
  issuer?: string;
  endpoints?: { authorization: string; token: string; refresh?: string };
  /** No part of the definition: the document's schemes that it stands for. */
  schemes: Scheme[];
};

const DIALECTS: [host: RegExp, name: string][] = [
  [/^slack\.com$/, 'slackDialect'],
  [/^api\.github\.com$/, 'githubDialect'],
  [/\.googleapis\.com$/, 'googleDialect'],
  [/^graph\.microsoft\.com$/, 'microsoftDialect'],
  [/^api\.notion\.com$/, 'notionDialect'],
  [/^api\.linear\.app$/, 'linearDialect'],
  [/^api\.atlassian\.com$|\.atlassian\.net$/, 'atlassianDialect'],
  [/^api\.stripe\.com$/, 'stripeDialect'],
];

/** The document's first server that can be used, or else its first. */
export function serverOf({ root, url }: OpenApi): { url: string; variables: Node } | undefined {
  const servers = list(root.servers)
    .map(record)
    .map((server) => {
      const variables = record(server.variables);
      const filled = text(server.url).replace(
        /\{([^{}]+)\}/g,
        (found, name) => text(record(variables[name]).default) || found,
      );
      const isWhole = url.protocol === 'file:' || filled.includes('{');
      return { url: isWhole ? filled : (URL.parse(filled, url.href)?.href ?? filled), variables };
    });
  return (
    servers.find((found) => isBaseUrl(found.url) && !found.url.includes('{')) ??
    servers[0] ??
    (url.protocol === 'file:' ? undefined : { url: url.origin, variables: {} })
  );
}

export function describeConnection(
  document: OpenApi,
  chosen: Operation[],
  given: { name: string; baseUrl?: string; auth?: Auth },
): Described {
  const usualServer = serverOf(document)?.url;
  const { name, baseUrl = usualServer } = given;
  if (baseUrl === undefined) throw new Error('The document does not say where the API is. Give --base-url URL.');
  if (!isBaseUrl(baseUrl) || baseUrl.includes('{'))
    throw new Error(
      `The API's address, ${quote(baseUrl, 200)}, ${BASE_URL_RULE}. Give the whole of it with --base-url URL.`,
    );

  const schemes = given.auth === 'none' ? [] : chooseSchemes(document, chosen, given.auth && given.auth === 'oauth');
  const oauth = schemes.find(hasSignIn);
  const auth = given.auth ?? (oauth ? 'oauth' : schemes.length > 0 ? 'key' : 'none');
  const host = URL.parse(usualServer ?? '')?.hostname ?? '';
  const dialect = DIALECTS.find(([pattern]) => pattern.test(host))?.[1];
  const title = titleOf(document, name);
  const common = { name, title, baseUrl: new URL(baseUrl).href.replace(/\/+$/, ''), auth, dialect, schemes };
  if (auth === 'none') return common;
  // A dialect knows today's endpoints, which a document may not.
  if (auth === 'oauth') return dialect ? common : { ...common, ...providerOf(oauth, common.baseUrl, usualServer) };

  const sendAs = sendAsOf(schemes);
  if (auth === 'secret') return { ...common, sendAs };
  const help = Array.isArray(sendAs) ? `Enter the keys with a colon between them: ${keyForm(sendAs)}` : undefined;
  return { ...common, sendAs, help, check: document.operations.find(isWhoAmI)?.path };
}

/** `operations` are those that became tools, so that nobody is asked for a scope that no tool needs. */
export function withScopes(connection: Described, document: OpenApi, operations: Operation[]): Described {
  const oauth = connection.auth === 'oauth' ? connection.schemes.find(hasSignIn) : undefined;
  const scopes = oauth ? scopesFor(document, operations, oauth) : [];
  return scopes.length > 0 ? { ...connection, scopes } : connection;
}

/** Basic authentication has a colon of its own, so it goes with no other key. */
function sendAsOf(schemes: Scheme[]): Described['sendAs'] {
  const places = schemes.map(placeOfKey);
  if (places.includes('basic')) return 'basic';
  return places.length > 1 ? places.map((place) => (typeof place === 'object' ? place : BEARER)) : places[0];
}

/** The feature's name as the document's title spells it, or else that title if it is short. */
function titleOf({ root }: OpenApi, name: string): string {
  const title = prose(text(record(root.info).title), 200).replace(/( REST)? API\.?$/i, '');
  const spelled = new RegExp(`\\b${name.replace(/[_-]/g, '.?')}\\b`, 'i').exec(title)?.[0];
  return spelled ?? (/^.{1,30}$/.test(title) && !/\bAPI\b/.test(title) ? title : name);
}

const isWhoAmI = ({ method, path, node }: Operation) =>
  method === 'GET' && /^(\/v\d+)?\/(user|me|users\/me|whoami)$/.test(path) && list(node.parameters).length === 0;

/** With neither endpoints nor an issuer, the connection asks the API's own origin. */
function providerOf(scheme: Node | undefined, baseUrl: string, usualServer = '') {
  const secure = (value: unknown) => {
    const url = URL.parse(text(value), baseUrl);
    // An address on the API's own server moves with it, as to a copy that you host.
    if (url && text(value) && url.origin === URL.parse(usualServer)?.origin)
      return url.pathname.replace(/^\/+/, '/') + url.search;
    if (url && text(value) && isBaseUrl(url.origin)) return text(value);
    throw new Error(
      `The document's OAuth address ${quote(text(value), 200)} is not an https URL. Correct it, or use --auth key.`,
    );
  };
  if (!scheme) return {};
  if (scheme.openIdConnectUrl)
    return { issuer: new URL(secure(scheme.openIdConnectUrl), baseUrl).href.replace(/\/\.well-known\/.*/, '') };
  const { authorizationUrl, tokenUrl, refreshUrl } = record(record(scheme.flows).authorizationCode);
  const refresh = refreshUrl && refreshUrl !== tokenUrl ? { refresh: secure(refreshUrl) } : {};
  return { endpoints: { authorization: secure(authorizationUrl), token: secure(tokenUrl), ...refresh } };
}
