import { cpuTimeOf } from '../../bench/process.ts';
import { SECOND } from '../../src/base/time.ts';
import { counts } from './faults.ts';
import { failures } from './findings.ts';

/** Gives a function that prints the pace since it was last called. Only Linux tells the CPU time of workerd. */
export function paceOf(server, total) {
  function sample() {
    const { user, system } = process.cpuUsage();
    const now = { at: performance.now(), calls: counts.calls, driver: (user + system) / 1000, pid: server.pid() };
    try {
      return { ...now, workerd: cpuTimeOf(now.pid) };
    } catch {
      return now;
    }
  }
  let last = sample();
  return () => {
    const [before, now] = [last, sample()];
    last = now;
    const calls = now.calls - before.calls;
    if (calls === 0) return console.log(`Still at ${now.calls} calls after ${Math.round(process.uptime())} s.`);
    const perSecond = (calls * SECOND) / (now.at - before.at);
    const each = (part) => `${((now[part] - before[part]) / calls).toFixed(1)} ms (${part})`;
    const isSameProcess = now.pid === before.pid && now.workerd && before.workerd;
    const failed = Object.values(failures).reduce((sum, number) => sum + number, 0);
    const left = Math.max(0, total - now.calls) / perSecond / 60;
    console.log(
      `${now.calls} calls after ${Math.round(process.uptime())} s, ${failed} failed. Now ${Math.round(perSecond)} a second, so ${left.toFixed(1)} min to go. CPU for each: ${each('driver')}${isSameProcess ? `, ${each('workerd')}` : ''}`,
    );
  };
}
