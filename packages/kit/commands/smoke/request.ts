import { SECOND } from '../../src/base/time.ts';

export class RequestFailed extends Error {
  /** The answer's HTTP status, if there was an answer. */
  readonly status?: number;

  constructor(message: string, status?: number) {
    super(message);
    this.status = status;
  }
}

/** The request never reached the Worker. The message names the likely cause. */
export class Unreached extends RequestFailed {}

const BOT_RULES =
  'Cloudflare\'s bot rules are the likely cause. In the dashboard of this domain, under Security, turn off "Block AI bots" and "Bot Fight Mode", and look at its WAF rules. Or use the workers.dev address.';

/** `fetch`, which throws `Unreached` for any answer that came from the network or from Cloudflare, not the Worker. */
export async function request(url: string | URL, init?: RequestInit): Promise<Response> {
  const signal = AbortSignal.timeout(20 * SECOND);
  const response = await fetch(url, { ...init, signal, redirect: 'manual' }).catch((failure: Error) => {
    throw new Unreached(networkCause(new URL(url), failure));
  });
  const isJson = response.headers.get('content-type')?.includes('json');
  const cause = response.ok || isJson ? undefined : edgeCause(response, await response.clone().text());
  if (cause) throw new Unreached(`HTTP ${response.status}. ${cause}`, response.status);
  return response;
}

function networkCause({ host }: URL, failure: Error): string {
  const code =
    failure.name === 'TimeoutError' ? 'timed out' : String((failure.cause as { code?: string })?.code ?? failure.cause);
  if (/ENOTFOUND|EAI_AGAIN/.test(code))
    return `${host} is not in DNS. Check the spelling; a new name can take some minutes.`;
  if (/CERT|SSL|TLS|SIGNATURE/.test(code))
    return `${host} has no valid certificate (${code}). One for a new name can take some minutes.`;
  return `${host} did not answer (${code}). Check the address, and that the server is running.`;
}

function edgeCause({ status, headers }: Response, body: string): string | undefined {
  const location = headers.get('location');
  if (location?.includes('cloudflareaccess.com'))
    return 'Cloudflare Access guards this address, and MCP hosts cannot pass its login page. Take the address out of that Access application.';
  if (location) return `It redirects to ${location}, and clients do not follow that. Use the final address.`;
  if (headers.has('cf-mitigated') || status === 403) return `The request was blocked before the Worker. ${BOT_RULES}`;

  const error = /error(?: code)?:? *(1\d{3})\b/i.exec(body)?.[1];
  if (error === '1101') return 'The Worker crashed. See why with: npx wrangler tail';
  if (error === '1102') return 'The Worker ran out of CPU time or memory. The Free plan allows 10 ms a request.';
  if (error === '1027') return "The account has used the Free plan's requests for today.";
  if (error === '1015') return "One of the domain's rate-limiting rules refused the request.";
  if (error === '1042' || status >= 520)
    return 'No Worker serves this address yet. Check the name and the route; a new one can take a minute.';
  return undefined;
}
