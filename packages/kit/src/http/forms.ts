import type { Context } from 'hono';
import { csrf } from 'hono/csrf';
import { digest, randomHex, sha256 } from '../base/crypto.ts';
import { partyId } from '../base/org.ts';
import { DefinitionError } from '../base/refusal.ts';
import { cookie } from './cookies.ts';
import { HttpError } from './http-error.ts';
import type { App } from './request-context.ts';
import { viewerOf } from './viewer.ts';

// `page` puts a token of two parts in every form.
//
// The first stops cross-site request forgery. A browser says which origin a request comes from, and its word decides. A
// client that does not say must send back this part, and the cookie that goes with it.
//
// The second says whom the form was shown to. All tabs share one session, so another person may have signed in since.

const TOKEN_FIELD = 'form_token';
const FORM_TYPE = /^(application\/x-www-form-urlencoded|multipart\/form-data)/i;
/** The opening tag of a form that posts, by its own method or by a button's. */
const POST_FORM =
  /<form\b(?=[^>]*\bmethod\s*=\s*["']?post\b|(?:(?!<\/form>)[\s\S])*?<[^<>]*\bformmethod\s*=\s*["']?post\b)[^>]*>/gi;

/** Values in markup have been escaped, so only the author's own forms match. */
export function withFormTokens(c: Context<App>, markup: string): string {
  if (markup.search(POST_FORM) < 0) return markup;
  const browser = cookie(c, 'forms');
  const secret = browser.value ?? randomHex(16);
  if (!browser.value) browser.set(secret);
  const token = `${sha256(secret)}.${viewerTags(c)[0]}`;
  return markup.replace(POST_FORM, `$&<input type="hidden" name="${TOKEN_FIELD}" value="${token}">`);
}

/** A page that never asked who is signed in is bound to the session's cookie, which changes with every sign-in. */
function viewerTags(c: Context<App>): string[] {
  const viewer = viewerOf(c);
  const bySession = digest('session', cookie(c, 'session').value ?? '');
  return viewer ? [digest('viewer', partyId(viewer)), bySession] : [bySession];
}

/** True also for a request with no token, such as a script's or that of a form which `page` did not build. */
export async function wasShownToViewer(c: Context<App>): Promise<boolean> {
  const token = await sentToken(c);
  return token === undefined || viewerTags(c).includes(token.split('.')[1] ?? '');
}

/** Throws if the form was shown to anyone but the person who is signed in now. */
export async function requireSameViewer(c: Context<App>): Promise<void> {
  if (await wasShownToViewer(c)) return;
  const problem = `That page was not opened as ${viewerOf(c)?.name}, who is signed in now. Nothing was changed, for any account.`;
  throw new HttpError(403, 'wrong_user', problem);
}

/** Reads a copy, so that the handler finds the body as it was sent. */
async function sentToken(c: Context): Promise<string | undefined> {
  const { raw } = c.req;
  if (onlyReads(c) || !FORM_TYPE.test(c.req.header('content-type') ?? '')) return undefined;
  const form = await (raw.bodyUsed ? c.req : raw.clone()).formData().catch(() => {
    if (raw.bodyUsed)
      throw new DefinitionError(
        'Call requireUser before reading c.req.raw, so that it can see whom the form was shown to.',
      );
  });
  return form?.get(TOKEN_FIELD)?.toString();
}

export const onlyReads = ({ req }: Context): boolean => ['GET', 'HEAD', 'OPTIONS'].includes(req.method);

const notOurs = () =>
  new HttpError(403, 'cross_origin', 'This form did not come from a page of this server, so nothing was changed.');

const namesItsOrigin = ({ req }: Context) => (req.header('origin') ?? req.header('sec-fetch-site')) !== undefined;

/** Use this alone only for a form that is tied to its browser in some other way. */
export async function refuseOtherOrigins(c: Context<App>): Promise<void> {
  if (!namesItsOrigin(c)) return;
  const { origin, url } = c.var.ctx;
  await csrf({ origin: [origin, url.origin] })(c, async () => {}).catch(() => {
    throw notOurs();
  });
}

/** The part of `requireOwnForm` that needs only the headers. */
export async function refuseOtherSenders(c: Context<App>): Promise<void> {
  if (onlyReads(c)) return;
  if (!namesItsOrigin(c) && !cookie(c, 'forms').value) throw notOurs();
  await refuseOtherOrigins(c);
}

/** Throws if a request that may change something was not sent by one of this server's own pages. */
export async function requireOwnForm(c: Context<App>): Promise<void> {
  await refuseOtherSenders(c);
  if (onlyReads(c) || namesItsOrigin(c)) return;
  if ((await sentToken(c))?.split('.')[0] !== sha256(cookie(c, 'forms').value ?? '')) throw notOurs();
}

export const isOwnForm = (c: Context<App>): Promise<boolean> =>
  requireOwnForm(c).then(
    () => true,
    () => false,
  );

/** Hono keeps the body, so a handler can read it again through `c.req`. */
export const readForm = (c: Context): Promise<FormData> =>
  c.req.formData().catch(() => {
    throw new HttpError(400, 'malformed', 'This address takes only the form of its own page.');
  });
