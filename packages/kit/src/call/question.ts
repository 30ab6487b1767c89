import type { InputRequiredResult } from '@modelcontextprotocol/server';
import { DefinitionError, isRefusal } from '../base/refusal.ts';

/**
 * Thrown to end a round with a question for the client, whose answer starts the call again from the top. A client that
 * cannot be asked gets a `Refusal` instead.
 *
 * A question passes up through the phases like an error. A change first looks for a receipt that answers in its place
 * (engine/change/change.ts). Then `orQuestion` makes it the round's result (boundary.ts).
 */
export class Question {
  readonly result: () => Promise<InputRequiredResult>;

  constructor(result: () => Promise<InputRequiredResult>) {
    this.result = result;
  }
}

/** The same for a yes on a page. Asking stores a request, so the change calls `ask` only after it has found no receipt. */
export class ApprovalNeeded {
  /** Throws the page's address or a denial. Returns if there is a new answer, for which the phases must run again. */
  readonly ask: () => Promise<void>;

  constructor(ask: () => Promise<void>) {
    this.ask = ask;
  }
}

/** Whether a call was interrupted to ask somebody: by a form, on a page or with a token. */
export const isAsking = (interruption: unknown): boolean =>
  interruption instanceof Question ||
  interruption instanceof ApprovalNeeded ||
  isRefusal(interruption, 'confirmation_required');

/** Runs code that may not ask. A question from it is its author's mistake, which `mistake` describes. */
export async function withoutQuestions<T>(mistake: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (failure) {
    throw failure instanceof Question ? new DefinitionError(mistake) : failure;
  }
}
