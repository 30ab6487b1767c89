import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { MINUTE, SECOND } from '../../src/base/time.ts';
import { startRuntime } from '../../testing/runtime.ts';
import { Customer, PLENTIFUL, SCARCE } from './customer.ts';
import { startDesk } from './desk.ts';
import { checkEvents, outbound, subscribe } from './events.ts';
import { counts, NEW_KEY, withFaults } from './faults.ts';
import { check, failures, recordFailure, tallies } from './findings.ts';
import { liveHeapOf } from './heap.ts';
import { checkPayments, takeSeats } from './organisations.ts';
import { paceOf } from './progress.ts';
import { checkStock, checkStorage } from './storage.ts';

const { positionals, values } = parseArgs({ allowPositionals: true, options: { minutes: { type: 'string' } } });
const CALLS = Number(positionals[0] ?? 20_000);
/** After this long no more work is started, and what has been done is checked. */
const TIME_LIMIT = Number(values.minutes ?? Infinity) * MINUTE;
assert.ok(CALLS >= 2000 && TIME_LIMIT > 0, 'Usage: npm run soak -- [CALLS] [--minutes N], with 2000 calls or more');
const USERS = 50;
const STOCK = { ...Object.fromEntries(PLENTIFUL.map((sku) => [sku, CALLS])), [SCARCE]: 100 };

const desk = await startDesk(() => counts.kills + counts.redeploys);
const server = await startRuntime({
  entry: 'packages/kit/test/soak/worker.ts',
  schema: readFileSync(new URL('schema.sql', import.meta.url), 'utf8'),
  vars: { DESK_BASE_URL: desk.origin, DESK_CLIENT_ID: 'soak' },
  inspectorPort: 0,
  outbound,
});
const network = await withFaults(server, CALLS);
const customers = [];
const everyone = (work) => Promise.all(customers.map(work));

async function prepare() {
  for (const [sku, stock] of Object.entries(STOCK))
    await server.sql('UPDATE products SET stock = ? WHERE sku = ?', stock, sku);
  for (let index = 0; index < USERS; index++)
    customers.push(new Customer(`user${index}`, await server.createKey(`user${index}`), { network, desk, customers }));
  await everyone((customer) => subscribe(server, customer));
  await everyone((customer, index) => takeSeats(server, customer, index));
  await everyone((customer) => customer.begin());
}

/** Takes the lines out, since all of them would fill the memory. */
function checkLog() {
  for (const line of server.logs.splice(0))
    if (line.outcome === 'internal') recordFailure('no internal error', JSON.stringify(line));
}

async function work() {
  const printPace = paceOf(server, CALLS);
  const timers = [setInterval(printPace, 20 * SECOND), setInterval(checkLog, SECOND)];
  const memory = [];
  for (const part of [0.6, 0.8, 1]) {
    await everyone(async (customer) => {
      while (counts.calls < part * CALLS && performance.now() < part * TIME_LIMIT) await customer.act();
    });
    await network.calm();
    printPace();
    await check('heap measured', async () => {
      // The size of the process says little: with no limit to keep, the local runtime lets garbage pile up.
      memory.push((await liveHeapOf(server, 'a')) + (await liveHeapOf(server, 'b')));
      console.log(`Live heap of both instances at ${counts.calls} calls: ${memory.at(-1).toFixed(1)} MB`);
    });
  }
  timers.forEach(clearInterval);
  await check('steady memory', () => assert.ok(memory.at(-1) <= 1.15 * memory[0], `It grew: ${memory}`));
}

async function checkOutcome() {
  await everyone((customer) => checkStorage(server, customer));
  await check('stock', () => checkStock(server, customers, STOCK));
  await check('payments', () => checkPayments(server));
  await check('events', () => checkEvents(server));
  await check('no unknown outcome', async () =>
    assert.deepEqual(await server.sql("SELECT * FROM audit WHERE outcome = 'outcome_unknown'"), []),
  );
  // Every credential has been used since the rotation, so none may still need the old key.
  await check('rotated keys', async () => {
    // The time may have run out before the rotation.
    if (counts.redeploys === 0) return;
    await network.redeploy({ CONNECTION_KEYS: NEW_KEY });
    await everyone((customer) => customer.checkDesk());
  });
  await check('refreshes', () => assert.deepEqual(desk.counts, { ...desk.counts, needless: 0, reused: 0 }));
  checkLog();
}

function report(title, numbers) {
  const parts = Object.entries(numbers).map(([name, number]) => `${name} ${number}`);
  console.log(`${title}: ${parts.join('; ')}`);
}

try {
  await prepare();
  process.on('uncaughtException', (failure) => recordFailure('the driver', failure));
  await work();
  const done = structuredClone({ [`${USERS} users`]: counts, ...tallies });
  await checkOutcome();
  for (const line of Object.entries({ ...done, Events: tallies.Events ?? {}, 'At the provider': desk.counts }))
    report(...line);
  if (done[`${USERS} users`].calls < CALLS) console.log(`The time ran out before ${CALLS} calls.`);
} finally {
  await server.close();
}
const hasFailed = Object.keys(failures).length > 0;
if (hasFailed) report('FAILED', failures);
else console.log(`Every check holds, after ${Math.round(process.uptime())} s.`);
// Idle connections to the stand-ins would keep the process for two more minutes.
process.exit(hasFailed ? 1 : 0);
