import { setTimeout as sleep } from 'node:timers/promises';
import { parseJson } from '../../src/base/json.ts';
import { MINUTE, SECOND } from '../../src/base/time.ts';
import { type Finding, runChecks } from '../smoke/report.ts';
import { request, type Unreached } from '../smoke/request.ts';

// A new name takes a while to get its DNS record, its certificate and its route, and then answers 404 and 200 by turns.
// After a redeploy, old code goes on answering for some seconds. So one answer, good or bad, proves nothing.

const ANSWERS_IN_A_ROW = 5;
const PAUSE = SECOND / 2;

/** What the checks find on the upload `deployId`, or why it could not be checked in time. */
export async function checkRollout(endpoint: URL, deployId: string, key?: string, patience = 2 * MINUTE) {
  const deadline = Date.now() + patience;
  let obstacle = 'It did not answer steadily.';
  const isSteady = async (pause: number) => {
    for (let answers = 0; answers < ANSWERS_IN_A_ROW; answers++) {
      const found = await obstacleAt(endpoint, deployId);
      obstacle = found ?? obstacle;
      await sleep(found ? PAUSE : pause);
      if (found) return false;
    }
    return true;
  };

  let last: Finding[] | undefined;
  do {
    if (!(await isSteady(PAUSE))) continue;
    const findings = await runChecks(endpoint, key);
    // Only /health says which code answered, so it is asked on both sides of the checks.
    if (!(await isSteady(0))) continue;
    if (findings.every((finding, index) => finding.mark !== 'FAIL' || isLasting(finding, last?.[index])))
      return findings;
    last = findings;
  } while (Date.now() < deadline);
  const text = `${obstacle} The new code was uploaded, and may yet come up.`;
  return last ?? [{ mark: 'FAIL', name: 'Rollout', text } satisfies Finding];
}

/** A failure counts when it repeats, unless it is one that a missing route gives. */
const isLasting = ({ text, status = 0 }: Finding, before?: Finding) =>
  before?.text === text && status !== 404 && status < 520;

async function obstacleAt(endpoint: URL, deployId: string): Promise<string | undefined> {
  try {
    const response = await request(new URL('/health', endpoint));
    const health = parseJson(await response.text()) as { status?: string; deploy_id?: string } | undefined;
    if (health?.deploy_id === deployId) return undefined;
    return health?.status
      ? `${endpoint.host} is still served by other code (${health.deploy_id ?? 'with no deploy_id'}, not ${deployId}).`
      : `/health gave HTTP ${response.status}.`;
  } catch (failure) {
    // A redirect or a block will not pass with time, and the checks name its cause.
    const { status = 0, message } = failure as Unreached;
    return status >= 300 && status <= 403 ? undefined : message;
  }
}
