import { testConfirmations } from './guarantees/confirmations.ts';
import { testHandles } from './guarantees/handles.ts';
import { testRaces } from './guarantees/races.ts';
import { testResends } from './guarantees/resends.ts';
import { type HandleUnderTest, trialOf } from './guarantees/trial.ts';
import type { TestServer } from './server.ts';

export type { HandleUnderTest };

/** What the kit promises of any handle with a confirmed tool, tried on one feature. */
export function keepsGuarantees(server: TestServer, handle: HandleUnderTest): void {
  const trial = trialOf(server, handle);
  testResends(trial);
  testConfirmations(trial);
  testRaces(trial);
  testHandles(trial);
}
