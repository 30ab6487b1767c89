import { aiHosts, era, health, Skipped, signIn, Warning, whoami } from './checks.ts';
import { hostDocuments } from './host-documents.ts';
import { RequestFailed, Unreached } from './request.ts';

export interface Finding {
  mark: 'ok' | 'skip' | 'WARN' | 'FAIL';
  name: string;
  text: string;
  /** The HTTP status of the answer that made the check fail. */
  status?: number;
}

/** Checks a deployment as a client would. */
export async function runChecks(endpoint: URL, key?: string): Promise<Finding[]> {
  const checks = {
    Health: () => health(endpoint),
    Discovery: () => era(endpoint, 'modern', key),
    '2025 clients': () => era(endpoint, 'legacy', key),
    'Sign-in': () => signIn(endpoint),
    'AI hosts': () => aiHosts(endpoint),
    'Client ids': () => hostDocuments(endpoint),
    whoami: () => whoami(endpoint, key),
  };
  const findings: Finding[] = [];
  for (const [name, check] of Object.entries(checks)) {
    try {
      findings.push({ mark: 'ok', name, text: await check() });
    } catch (failure) {
      const status = failure instanceof RequestFailed ? failure.status : undefined;
      findings.push({ mark: markOf(failure), name, text: (failure as Error).message, status });
      // The other checks would only say the same.
      if (name === 'Health' && failure instanceof Unreached) break;
    }
  }
  return findings;
}

function markOf(failure: unknown): Finding['mark'] {
  if (failure instanceof Skipped) return 'skip';
  return failure instanceof Warning ? 'WARN' : 'FAIL';
}

/** Prints a line for each check, and tells whether all is well. */
export function report(findings: Finding[]): boolean {
  for (const { mark, name, text } of findings) console.log(`  ${mark.padEnd(4)}  ${name.padEnd(12)}  ${text}`);
  return findings.every(({ mark }) => mark !== 'FAIL');
}
