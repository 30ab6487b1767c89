import type { InputRequiredResult } from '@modelcontextprotocol/server';
import { DefinitionError } from '../base/refusal.ts';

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

/** Runs code that may not ask. A question from it is its author's mistake, which `mistake` describes. */
export async function withoutQuestions<T>(mistake: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (failure) {
    throw failure instanceof Question ? new DefinitionError(mistake) : failure;
  }
}
