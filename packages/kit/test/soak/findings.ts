/** How often each thing has happened, by the line of the report that counts it. */
export const tallies: Record<string, Record<string, number>> = {};

export function count(line: string, what: string): void {
  tallies[line] ??= {};
  tallies[line][what] = (tallies[line][what] ?? 0) + 1;
}

/** How often each check has failed. */
export const failures: Record<string, number> = {};

/** After one failure a user may remember something wrong, and then fails again and again. */
const DETAILED = 5;

export function recordFailure(name: string, failure: unknown, about = ''): void {
  failures[name] = (failures[name] ?? 0) + 1;
  if (failures[name] > DETAILED) return;
  const details = String(Object(failure).stack ?? failure).slice(0, 4000);
  console.log(`FAILED after ${Math.round(process.uptime())} s: ${name} ${about}\n${details}\n`);
}

/** Runs a check. A failure is recorded, and the run goes on. */
export async function check(name: string, work: () => unknown, about?: string): Promise<void> {
  try {
    await work();
  } catch (failure) {
    recordFailure(name, failure, about);
  }
}
