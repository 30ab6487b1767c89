import { sha256 } from '../base/crypto.ts';
import { html, type Markup } from '../http/page.ts';
import type { RequestContext } from '../http/request-context.ts';
import { isOwnersKey, ownerKeyProblem } from './owner-key.ts';
import type { Session } from './session.ts';
import { principalOf } from './subject.ts';

const INVALID_KEY = 'That access key is not valid. It may be mistyped, expired or revoked, or its user may be blocked.';

/** The message is the same for every wrong key, and reveals no more than /health does. */
export function invalidKey(ctx: RequestContext): string {
  const problem = ownerKeyProblem(ctx);
  return problem ? `${INVALID_KEY} If you run this server: ${problem}` : INVALID_KEY;
}

/** An error is shown above the field, which takes the focus, so that a phone scrolls to both. */
export const keyField = ({ problem, required }: { problem?: string; required: boolean }): Markup => html`
<label for="access_key">Your access key</label>
${problem && html`<p role="alert" id="key-problem">${problem}</p>`}
<input id="access_key" name="access_key" type="password" autocomplete="current-password" ${required && 'required'}
  ${problem ? html`aria-describedby="key-problem key-help" aria-invalid="true" autofocus` : html`aria-describedby="key-help"`}>
<p id="key-help"><small>It comes from whoever runs this server, and starts with mcpk_. If you run it, use your OWNER_KEY. An app never sees it, and can do no more than it allows.</small></p>`;

/** Finds the holder of the pasted key, which often comes with spaces, quotes or "Bearer" around it. */
export async function signInByKey(ctx: RequestContext, form: FormData): Promise<Session | undefined> {
  const pasted = String(form.get('access_key')).trim();
  const unwrapped = pasted.replace(/^["'`]?(Bearer +|OWNER_KEY *= *)?["'`]?/i, '').replace(/["'`]$/, '');
  const key = [pasted, unwrapped].find((text) => isOwnersKey(ctx, text)) ?? /mcpk_\w+/.exec(pasted)?.[0];
  const subject = { keyHash: sha256(key ?? '') };
  const principal = await principalOf(ctx, subject);
  if (!principal) ctx.line.outcome = 'invalid_key';
  return principal && { principal, subject };
}
