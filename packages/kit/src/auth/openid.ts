import type { AccountProvider } from './account-provider.ts';
import { discover, type Metadata, userAt } from './provider.ts';
import { vouchedEmail, withVouchedEmail } from './vouched-email.ts';

export async function openIdProvider(issuer: string): Promise<AccountProvider> {
  const metadata = await discover(issuer);
  return {
    metadata,

    parameters(signIn, nonce) {
      const { scope = [], ...more } = offlineAccessAt(metadata);
      return { ...more, scope: ['openid', 'email', ...scope, ...signIn.scopes()].join(' '), nonce };
    },

    async read(tokens, client, { signIn, nonce, user }) {
      // With a nonce to check, the library insists on an ID token. A refresh may come without one.
      const idToken = await client.claimsIn(tokens, nonce);
      const sub = idToken?.sub ?? user?.slice(user.indexOf('#') + 1) ?? '';
      if (metadata.tenantIssuer) {
        if (!idToken) return undefined;
        // A subject is unique only within its tenant. And anyone can run a tenant that adds claims, but none named `xms_`.
        const vouched = vouchedEmail(issuer, { email: idToken.email, xms_edov: idToken.xms_edov });
        const account = { user: userAt(idToken.iss, sub), issuer, id: sub, ...vouched };
        return { account, claims: withVouchedEmail(idToken, vouched) };
      }
      const hasEmail =
        idToken && (idToken.email_verified !== undefined || vouchedEmail(issuer, idToken).verifiedEmails[0]);
      const info = hasEmail && !signIn.admit ? undefined : await client.userInfo(tokens, sub);
      if (!idToken && !info) return undefined;
      // `email` and `email_verified` must come from the same answer.
      const vouched = vouchedEmail(issuer, (hasEmail ? idToken : (info ?? idToken)) ?? {});
      const account = { user: userAt(issuer, sub), issuer, id: sub, ...vouched };
      return { account, claims: withVouchedEmail({ ...info, ...idToken, sub }, vouched) };
    },
  };
}

/** How to ask for a refresh token. */
function offlineAccessAt({ issuer, scopes_supported }: Metadata): {
  scope?: string[];
  access_type?: string;
  prompt?: string;
} {
  const { hostname } = new URL(issuer);
  if (hostname === 'accounts.google.com') return { access_type: 'offline', prompt: 'consent' };
  if (!scopes_supported?.includes('offline_access')) return {};
  // OpenID Connect asks for the prompt. Entra needs none, and with one stops people whose admin has consented for them.
  return { scope: ['offline_access'], ...(hostname !== 'login.microsoftonline.com' && { prompt: 'consent' }) };
}
