import { BEARER, type KeyPlace } from '../../src/connections/definition.ts';
import { callbackUrl } from '../../src/connections/links.ts';
import { keyForm } from '../../src/connections/send-as.ts';
import { settingName } from '../../src/connections/settings.ts';
import type { Described } from './connection.ts';

/** Exactly what the owner still has to set. */
export function nextSteps(connection: Described, toFill: string[]): string {
  const { name, title, auth, baseUrl, endpoints, issuer, dialect, sendAs } = connection;
  const nothing = toFill.length === 0 ? 'Nothing is left to set. ' : '';
  const settings = (...lines: string[]) => `Put this in .dev.vars. For Cloudflare, use: npx wrangler secret put NAME

${lines.map((line) => `  ${line}`).join('\n')}`;
  const provider = dialect
    ? `The OAuth endpoints are those of ${dialect}.`
    : endpoints
      ? `People will sign in at ${new URL(endpoints.authorization, baseUrl)}, and the client's secret goes to ${new URL(endpoints.token, baseUrl)}.`
      : `The OAuth endpoints will be discovered at ${issuer ?? new URL(baseUrl).origin}. If they are elsewhere, give "issuer" or "endpoints" in src/features/${name}/connection.ts.`;
  const left = {
    none: `${nothing}No credential is sent. If the API needs one, run this again with --auth key, oauth or secret.`,
    key: `${nothing}A tool gives each user a link to a page, where they enter their own ${title} API key.`,
    secret: `Left to set: one API key, with which every user of this server will act. ${settings(`${settingName(connection, 'API_KEY')}=${Array.isArray(sendAs) ? keyForm(sendAs) : '…'}`)}`,
    oauth: `Left to set: register an OAuth application at ${title}, with this redirect URI (once deployed, with your server's origin):

  ${callbackUrl('http://localhost:8787', name)}

${settings(`${settingName(connection, 'CLIENT_ID')}=…`, `${settingName(connection, 'CLIENT_SECRET')}=…`)}

${provider}`,
  };
  const key =
    auth === 'key' || auth === 'oauth'
      ? '\n`npm start` and `npm run deploy` generate CONNECTION_KEYS, which encrypts what users connect.'
      : '';
  const sent =
    auth === 'key' || auth === 'secret'
      ? `\nThe key is sent ${placeOf(connection)}. If the API wants it in another way, change "sendAs" in src/features/${name}/connection.ts.`
      : '';
  return `${toFill.map((line) => `Left to fill in: ${line}\n`).join('')}${left[auth]}${sent}${key}

Requests go to ${baseUrl}. The setting ${settingName(connection, 'BASE_URL')} overrides that.
Then: npm start. The test is: npm test -- features/${name}`;
}

function placeOf({ sendAs = BEARER }: Described): string {
  if (sendAs === 'basic') return 'by basic authentication';
  const one = (place: KeyPlace) =>
    'query' in place ? `?${place.query}=KEY` : `"${place.header}: ${place.prefix ?? ''}KEY"`;
  if (!Array.isArray(sendAs)) return `as ${one(sendAs)}`;
  return `in parts, as ${sendAs.map(one).join(' and ')}. It is given with a colon between the parts, as ${keyForm(sendAs)}`;
}
