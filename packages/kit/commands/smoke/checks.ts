import {
  Client,
  discoverAuthorizationServerMetadata,
  extractWWWAuthenticateParams,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';
import { parseJson } from '../../src/base/json.ts';
import { RequestFailed, request, type Unreached } from './request.ts';

// A check gives what it saw, or throws the likely cause of its failure.

/** The check does not apply to this server, or cannot be made without a key. */
export class Skipped extends Error {}

/** The server works, but not for everyone. */
export class Warning extends Error {}

const INVALID_PARAMS = -32602;

const NOT_THIS_SERVER = 'Is this the right address, and does its route cover every path?';

export async function health(endpoint: URL): Promise<string> {
  const response = await request(new URL('/health', endpoint));
  const { status, version, deploy_id, problems, warnings = [] } = await jsonOf<Health>(response);
  const running = version ? ` in version ${version}${deploy_id ? ` (${deploy_id})` : ''}` : '';
  if (status === 'ok') return [`settings and migrations are in order${running}`, ...warnings].join('. ');
  throw problems ? new Error(problems.join(' ')) : await unexpected(response, '/health gave ');
}

/** Connects and lists the tools with the official client. */
export async function era(endpoint: URL, wanted: 'modern' | 'legacy', key?: string): Promise<string> {
  const versionNegotiation = wanted === 'modern' ? { mode: { pin: '2026-07-28' } as const } : undefined;
  const client = new Client({ name: 'smoke-check', version: '1.0.0' }, { versionNegotiation });
  let refusal: Response | undefined;
  const transport = new StreamableHTTPClientTransport(endpoint, {
    requestInit: { headers: authorization(key) },
    // The client's own errors leave out most of what the server said.
    async fetch(url, init) {
      const response = await request(url, init);
      if (!response.ok && init?.method === 'POST') refusal ??= response.clone();
      return response;
    },
  });
  try {
    await client.connect(transport);
    const { tools } = await client.listTools();
    return `${client.getServerVersion()?.name} speaks ${client.getNegotiatedProtocolVersion()} and lists ${tools.length} ${tools.length === 1 ? 'tool' : 'tools'}`;
  } catch (failure) {
    if (!refusal) throw failure;
    if (refusal.status === 401 && !key) throw new Skipped('the server has AUTH_REQUIRED, so this needs a key');
    const { error } = await jsonOf<Answer>(refusal);
    if (wanted === 'legacy' && error?.code === -32022) throw new Skipped('the server has LEGACY_CLIENTS=reject');
    throw await unexpected(refusal);
  } finally {
    await client.close();
  }
}

/** Follows a 401 to the authorization server, as a host does before it opens the sign-in page. */
export async function signIn(endpoint: URL): Promise<string> {
  // A server need have no tool that demands a sign-in, but each refuses a bad credential.
  const challenge = await callWhoami(endpoint, authorization('not-a-credential'));
  if (challenge.status !== 401) throw await unexpected(challenge, 'A bad credential must get 401, and got ');
  const { resourceMetadataUrl } = extractWWWAuthenticateParams(challenge);
  if (!resourceMetadataUrl) throw new Error('The 401 names no resource_metadata. Does a proxy drop WWW-Authenticate?');
  if (resourceMetadataUrl.origin !== endpoint.origin) {
    throw new Error(
      `The server calls itself ${resourceMetadataUrl.origin}, so hosts will not sign in at ${endpoint.origin}. Connect to that address, or correct PUBLIC_URL.`,
    );
  }

  const response = await request(resourceMetadataUrl);
  const metadata = await jsonOf<{ resource: string; authorization_servers: string[] }>(response);
  const issuer = metadata.authorization_servers?.[0];
  if (!issuer) throw await unexpected(response, `${resourceMetadataUrl} gave `);
  if (metadata.resource !== endpoint.href)
    throw new Error(`The metadata is for ${metadata.resource}. Check PUBLIC_URL.`);

  const server = await discoverAuthorizationServerMetadata(issuer, { fetchFn: request });
  if (!server) throw new Error(`${issuer} publishes no OAuth metadata. Check the issuer in the server's settings.`);
  if (!server.code_challenge_methods_supported?.includes('S256'))
    throw new Error(`${issuer} does not offer PKCE with S256, so hosts will refuse it.`);
  const registers = server.registration_endpoint || server.client_id_metadata_document_supported;
  return `a 401 leads to ${issuer}${registers ? '' : ', where each host must be registered by hand'}`;
}

/** Bot rules that go by the caller's network, and not by its name, cannot be seen from here. */
export async function aiHosts(endpoint: URL): Promise<string> {
  const agents = ['Claude-User', 'ChatGPT-User/1.0', 'openai-mcp/1.0.0', 'python-httpx/0.28.1'];
  for (const agent of agents) {
    await callWhoami(endpoint, { 'User-Agent': agent }).catch(({ message, status }: Unreached) => {
      throw new RequestFailed(`As ${agent}: ${message}`, status);
    });
  }
  return 'their user agents are let through';
}

export async function whoami(endpoint: URL, key?: string): Promise<string> {
  if (!key) throw new Skipped('give a key with --key or MCP_KEY');
  const response = await callWhoami(endpoint, authorization(key));
  const { result, error } = await jsonOf<Answer>(response);
  // The server looks for a tool only after it has accepted the key.
  if (error?.code === INVALID_PARAMS) return 'the key is accepted, though the server has no whoami to name its user';
  const user = result?.structuredContent?.user;
  if (user === undefined) throw await unexpected(response);
  return `signed in as ${JSON.stringify(user)}`;
}

interface Health {
  status: string;
  version: string;
  deploy_id: string;
  problems: string[];
  warnings: string[];
}

interface Answer {
  result: { structuredContent?: { user?: string } };
  error: { code: number; message: string };
}

const authorization = (key?: string): Record<string, string> => (key ? { Authorization: `Bearer ${key}` } : {});

const callWhoami = (endpoint: URL, headers?: Record<string, string>) =>
  request(endpoint, {
    method: 'POST',
    headers: {
      'Content-Type': 'application/json',
      Accept: 'application/json, text/event-stream',
      'MCP-Protocol-Version': '2026-07-28',
      'Mcp-Method': 'tools/call',
      'Mcp-Name': 'whoami',
      ...headers,
    },
    body: JSON.stringify({
      jsonrpc: '2.0',
      id: 1,
      method: 'tools/call',
      params: {
        name: 'whoami',
        _meta: {
          'io.modelcontextprotocol/protocolVersion': '2026-07-28',
          'io.modelcontextprotocol/clientCapabilities': {},
        },
      },
    }),
  });

const jsonOf = async <T>(response: Response): Promise<Partial<T>> =>
  (parseJson(await response.clone().text()) as T) ?? {};

async function unexpected(response: Response, lead = ''): Promise<RequestFailed> {
  const said = (await jsonOf<Answer>(response)).error?.message;
  const causes: Record<number, string> = {
    401: 'The key is not valid here. Local keys do not work on a deployment; make one with: npm run key -- create NAME --remote',
    429: 'A rate limit was reached. Try again in a minute.',
  };
  const { status } = response;
  return new RequestFailed(`${lead}HTTP ${status}. ${causes[status] ?? said ?? NOT_THIS_SERVER}`, status);
}
