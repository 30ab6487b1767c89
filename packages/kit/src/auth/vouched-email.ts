import type { Claims } from './membership.ts';
import type { Account } from './subject.ts';

/** The address that a provider vouches for. Each has its own way of saying so. */
export function vouchedEmail(
  issuer: string,
  { email, email_verified, xms_edov, hd }: Record<string, unknown>,
): Pick<Account, 'verifiedEmails' | 'isPersonal'> {
  const { hostname } = new URL(issuer);
  // Entra sends `xms_edov` instead of `email_verified`. Cloudflare Access sends neither, and knows its users by their address.
  const isVerified = email_verified ?? xms_edov ?? hostname.endsWith('.cloudflareaccess.com');
  if (typeof email !== 'string' || String(isVerified) !== 'true') return { verifiedEmails: [] };
  // Anyone can open a Google account on their work address, and keep it after leaving. Only a managed one has `hd`.
  const isPersonal = hostname === 'accounts.google.com' && !hd && !email.endsWith('@gmail.com');
  return { verifiedEmails: [email], isPersonal };
}

/** An owner may take the organisation from the address's domain, so `admit` sees none that `@DOMAIN` would not let in. */
export const withVouchedEmail = (
  claims: { sub: string },
  { verifiedEmails: [email], isPersonal }: ReturnType<typeof vouchedEmail>,
): Claims => ({ ...claims, email: isPersonal ? undefined : email });
