import { expect, test } from 'vitest';
import { isOnAllowList } from '../../src/auth/subject.ts';
import { vouchedEmail } from '../../src/auth/vouched-email.ts';
import { requireSettings } from '../../src/base/settings.ts';

const BASE = { SIGNING_KEYS: 'k'.repeat(32), SIGN_IN_CLIENT_SECRET: 'secret' };
const OIDC = { SIGN_IN: 'oidc', SIGN_IN_ISSUER: 'https://id.example', SIGN_IN_CLIENT_ID: 'id', SIGN_IN_ALLOW: 'id:1' };

function mistakesIn(settings) {
  try {
    requireSettings({ ...BASE, ...settings });
    return [];
  } catch ({ problems }) {
    return problems.map((problem) => problem.split(' ')[0]).sort();
  }
}

test('with nothing set, people sign in with an access key', () => {
  expect(requireSettings({ ...BASE, SIGN_IN: ' ' }).SIGN_IN).toBe('access-key');
});

test.for([
  [{ SIGN_IN: 'google' }, ['SIGN_IN']],
  [{ SIGN_IN: 'GitHub', READ_ONLY: 'perhaps' }, ['READ_ONLY', 'SIGN_IN_ALLOW', 'SIGN_IN_CLIENT_ID']],
  [{ SIGN_IN: 'external' }, ['SIGN_IN_ISSUER']],
  [{ SIGN_IN_ISSUER: 'https://id.example' }, ['SIGN_IN_ISSUER']],
  [{ ...OIDC, SIGN_IN: 'external' }, ['SIGN_IN_ALLOW']],
  [{ ...OIDC, SIGN_IN_CLIENT_SECRET: '' }, ['SIGN_IN_CLIENT_SECRET']],
  [{ PUBLIC_URL: 'https://example.com/servers/notes' }, ['PUBLIC_URL']],
  [{ ALLOWED_ORIGINS: 'localhost:3000' }, ['ALLOWED_ORIGINS']],
  [{ ALLOWED_REDIRECT_SCHEMES: 'cursor://host/callback' }, ['ALLOWED_REDIRECT_SCHEMES']],
  [{ PUBLIC_URL: 'http://mcp.example' }, ['PUBLIC_URL']],
])('%j is a mistake in %j', ([settings, names]) => {
  expect(mistakesIn(settings)).toEqual(names);
});

test.for([
  'id.example',
  'http://id.example',
  'http://localhost.example',
  'http://localhost:1@id.example',
  'https://id.example/#x',
])('the issuer %s is refused', (SIGN_IN_ISSUER) =>
  expect(mistakesIn({ ...OIDC, SIGN_IN_ISSUER })).toEqual(['SIGN_IN_ISSUER']),
);

test.for(['/realm', '/realm/', '/realm/.well-known/openid-configuration'])('an issuer at %s has one name', (path) => {
  const { SIGN_IN_ISSUER } = requireSettings({ ...BASE, ...OIDC, SIGN_IN_ISSUER: `https://ID.example${path}` });
  expect(SIGN_IN_ISSUER).toBe('https://id.example/realm');
});

test.for(['', ',', '*', '@', 'work.example', '*@work.example', 'ada', 'everyone, id:1'])(
  'the guest list "%s" is refused, since it is not clear whom it lets in',
  (SIGN_IN_ALLOW) => expect(mistakesIn({ ...OIDC, SIGN_IN_ALLOW })).toEqual(['SIGN_IN_ALLOW']),
);

test('a guest list may be an array, or text on several lines', () => {
  for (const SIGN_IN_ALLOW of [['id:1', '@work.example'], 'id:1\n @work.example,']) {
    expect(requireSettings({ ...BASE, ...OIDC, SIGN_IN_ALLOW }).SIGN_IN_ALLOW).toEqual(['id:1', '@work.example']);
  }
});

test('an origin may be that of a browser extension, and a scheme may be written as in a link', () => {
  const ALLOWED_ORIGINS = 'chrome-extension://abcdef/, HTTPS://App.example:443/';
  expect(requireSettings({ ...BASE, ALLOWED_ORIGINS, ALLOWED_REDIRECT_SCHEMES: 'Cursor://, vscode' })).toMatchObject({
    ALLOWED_ORIGINS: ['chrome-extension://abcdef', 'https://app.example'],
    ALLOWED_REDIRECT_SCHEMES: ['cursor', 'vscode'],
  });
});

const GOOGLE = 'https://accounts.google.com';
const ENTRA = 'https://login.microsoftonline.com/tenant/v2.0';

test.for([
  [GOOGLE, { email_verified: true, hd: 'work.example' }, '@work.example', true],
  [GOOGLE, { email_verified: true }, '@work.example', false],
  [GOOGLE, { email_verified: true }, 'ada@work.example', true],
  [ENTRA, { xms_edov: true }, '@work.example', true],
  [ENTRA, { xms_edov: false }, '@work.example', false],
  [ENTRA, {}, 'ada@work.example', false],
  ['https://team.cloudflareaccess.com/cdn-cgi/access/sso/oidc/id', {}, '@work.example', true],
  ['https://cloudflareaccess.com.other.example', {}, '@work.example', false],
])('at %s, claims of %j match %s: %s', ([issuer, claims, SIGN_IN_ALLOW, isLetIn]) => {
  const settings = requireSettings({ ...BASE, ...OIDC, SIGN_IN_ISSUER: issuer, SIGN_IN_ALLOW });
  const account = { user: 'ada', id: '1', issuer, ...vouchedEmail(issuer, { email: 'ada@work.example', ...claims }) };
  expect(isOnAllowList(settings, account)).toBe(isLetIn);
});
