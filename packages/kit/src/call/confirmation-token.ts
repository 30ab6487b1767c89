import { sign, verify } from '../base/crypto.ts';
import { isRecord } from '../base/json.ts';
import { SECOND } from '../base/time.ts';
import { askedParty, partiesOf } from './asking-app.ts';
import type { CallIdentity } from './identity.ts';
import type { McpRequest } from './mcp-request.ts';
import type { State } from './request-state.ts';

// A confirmation's state, for a client that cannot be asked, in 64 hex digits that a model can copy: the id (16), the
// expiry in seconds (8), a digest of what was shown (12), a signature of each of the call's two digests (10 and 10),
// and a signature of all that (8). To forge a token is to guess 72 bits, one request at a time.
const TOKEN = /^((.{16})(.{8})(.{12}))(.{10})(.{10})(.{8})$/;
const WRAPPING = /^[\s"'`]*(confirmation_token[\s"'`]*[:=])?[\s"'`]*|[\s"'`.]*$/g;

/** An approval's token has this for what was shown, so that it can never pass for an agreement. */
export const ON_PAGE = 'a99e0fa99e0f';

/** A view puts this before a token to say that the user has refused (views/call-tool.ts). */
export const DECLINED = 'declined:';

/** Only chooses the way to confirm. The token is checked later. */
export function carriesApprovalToken({ message }: McpRequest): boolean {
  const given = isRecord(message.params.arguments) ? Object.entries(message.params.arguments) : [];
  return given.some(
    ([name, value]) =>
      /^confirmation.?token$/i.test(name) && typeof value === 'string' && value.toLowerCase().includes(ON_PAGE),
  );
}

export function mintToken(ctx: McpRequest, { id, until }: State, shown: string, identity: CallIdentity): string {
  const tag = (length: number, ...facts: string[]) =>
    sign(ctx.settings.SIGNING_KEYS, 'token', [...askedParty(ctx), ctx.message.name, ...facts]).slice(0, length);
  const seconds = Math.ceil(until / SECOND).toString(16);
  const body = id + seconds.padStart(8, '0') + shown.slice(0, 12);
  const { sent, parsed } = identity.digests;
  const signed = body + tag(10, body, 'sent', sent) + tag(10, body, 'parsed', parsed);
  return signed + tag(8, signed);
}

function unwrapped(given: string): string | undefined {
  const token = given.toLowerCase().replace(DECLINED, '').replace(WRAPPING, '');
  return /^[0-9a-f]{64}$/.test(token) ? token : undefined;
}

/** The id that a token claims to have. It proves nothing. */
export const claimedIdOf = (given: string): string | undefined => TOKEN.exec(unwrapped(given) ?? '')?.[2];

/** Undefined unless the token was made here, for this user, app, tool and arguments. */
export function readToken(ctx: McpRequest, given: string, identity: CallIdentity): State | undefined {
  const keys = ctx.settings.SIGNING_KEYS;
  const token = unwrapped(given);
  if (!token) return undefined;

  const [, body = '', id = '', until = '', shown = '', sent = '', parsed = '', seal = ''] = TOKEN.exec(token) ?? [];
  const isSigned = (party: unknown[], tag: string, facts: string[]) =>
    verify(keys, 'token', [...party, ctx.message.name, ...facts], tag, tag.length);
  const [party, isOwn] = partiesOf(ctx).find(([each]) => isSigned(each, seal, [body + sent + parsed])) ?? [];
  if (!party) return undefined;
  const holds = (tag: string, ...facts: string[]) => isSigned(party, tag, facts);
  const { digests } = identity;
  if (!holds(sent, body, 'sent', digests.sent) && !holds(parsed, body, 'parsed', digests.parsed)) return undefined;
  return {
    id,
    until: isOwn ? Number.parseInt(until, 16) * SECOND : 0,
    arguments: identity.stored,
    asked: { key: 'confirm', shown },
  };
}
