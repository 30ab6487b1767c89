import { isJson } from '../base/canonical.ts';
import { digest, randomId } from '../base/crypto.ts';
import { inOrg } from '../base/org.ts';
import type { CallKey } from '../storage/approval-lookup.ts';
import type { NewApproval } from '../storage/approval-requests.ts';
import { type Approval, TIME_FOR_APPROVERS } from '../storage/approvals.ts';
import { askingApp } from './asking-app.ts';
import type { ConfirmedBy } from './confirmation.ts';
import type { Round } from './round.ts';

// What an approval stores of the call that asks for it.

/** What a call needs of a second person. */
export interface SecondPerson {
  /** The restricted scope that they must hold. */
  approvers: string;
  /** How the caller is asked first, if they are. */
  way?: ConfirmedBy;
  /** Is called each time that the call finds its request waiting for them. */
  notify(approval: Approval): void;
}

export function callKeyOf({ ctx, call, identity }: Round, confirmation: string | undefined): CallKey {
  const tool = inOrg(ctx.target?.name ?? '', call.org);
  return {
    user: call.user,
    org: call.org,
    app: ctx.principal?.app,
    caller: askingApp(ctx) ?? '',
    call: digest(tool, identity.digests.sent),
    parsed: digest(tool, identity.digests.parsed),
    confirmation,
  };
}

/** `shown` is the digest of the question and its facts. */
export function newApproval(round: Round, question: string, shown: string, second?: SecondPerson): NewApproval {
  const { name: tool = '', access = 'signed-in' } = round.ctx.target ?? {};
  const { id: confirmation, until } = round.elicitation.nextState();
  const now = Date.now();
  // Unless the caller must still agree on the page, the request goes straight to the approvers.
  const isSubmitted = second !== undefined && second.way !== 'browser';
  return {
    id: randomId('approval'),
    confirmation,
    tool,
    access,
    question,
    shown,
    arguments: argumentsOf(round),
    approvers: second?.approvers,
    confirmed_by: second?.way,
    submitted_at: isSubmitted ? now : undefined,
    expires_at: isSubmitted ? now + TIME_FOR_APPROVERS : until,
  };
}

/** All that the tool was given: the arguments, their defaults, and the answers to its forms. */
function argumentsOf({ args, identity, elicitation }: Round): string {
  const { confirm: _agreement, ...answers } = elicitation.answers;
  return JSON.stringify([
    ...Object.entries(args.json),
    ...Object.entries(identity.defaults).filter(([, value]) => isJson(value)),
    ...Object.values(answers).flatMap(({ content }) => Object.entries(content ?? {})),
  ]);
}
