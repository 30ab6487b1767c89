import { partyId } from '../base/org.ts';
import type { McpRequest } from './mcp-request.ts';

/**
 * What tells the calling app from the user's others, or undefined for an access key. An app chooses its own name, so a
 * token of this server is known by its client's id. An outside issuer's `app` is its client id already.
 */
export const askingApp = ({ principal }: McpRequest): string | undefined => principal?.clientId ?? principal?.app;

/** Whom a question was put to. Signed state agrees to nothing for anybody else. */
export function askedParty(ctx: McpRequest): unknown[] {
  const app = askingApp(ctx);
  return app === undefined ? [personOf(ctx)] : [personOf(ctx), app];
}

const personOf = ({ principal }: McpRequest) => principal && partyId(principal);

/**
 * The parties whose signed state a request may bring. 0.2.0 signed state for the user alone, whatever the app. Such
 * state counts as expired: it agrees to nothing, but a repeat with it still finds its receipt.
 */
export const partiesOf = (ctx: McpRequest): [party: unknown[], isOwn: boolean][] =>
  askingApp(ctx) === undefined
    ? [[askedParty(ctx), true]]
    : [
        [askedParty(ctx), true],
        [[personOf(ctx)], false],
      ];
