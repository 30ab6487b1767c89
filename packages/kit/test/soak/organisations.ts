import assert from 'node:assert/strict';
import { inOrg } from '../../src/base/org.ts';
import { tokenIn } from '../../testing/clients.ts';
import { visitor } from '../../testing/visitor.ts';
import { count } from './findings.ts';
import { assertRefused, linkIn, resultOf } from './replies.ts';

// Each customer has a seat in two organisations, with a key and a browser for each. They may approve only in the first.

const LINE = 'Organisations';
const ORGS = ['acme', 'globex', 'initech', 'umbrella', 'wonka'];

const seats = [];
/** Every acknowledged payment, with its `user` and who it was `approved_by`. */
const paid = [];

export async function takeSeats(server, customer, index) {
  const { name, network } = customer;
  const home = index % ORGS.length;
  const away = (home + 1 + (index % (ORGS.length - 1))) % ORGS.length;
  await server.sql('INSERT INTO core_grants VALUES (?, ?)', name, inOrg('payments:approve', ORGS[home]));
  customer.seats = [];
  for (const org of [ORGS[home], ORGS[away]]) {
    const key = await server.createKey(name, { org });
    const browser = visitor({ reach: network.fetch, headers: { Origin: network.origin } });
    await browser.submit(await browser.open(`${network.origin}/account`), { access_key: key });
    const send = (tool, args) => network.call(key, { name: tool, arguments: args });
    customer.seats.push({ customer, org, browser, send, mayApprove: org === ORGS[home] });
  }
  seats.push(...customer.seats);
}

function anotherSeat(customer, fits) {
  const found = seats.filter((seat) => seat.customer !== customer && fits(seat));
  return found[customer.random(found.length)];
}

/** Asks to pay one invoice in both organisations, with the same key or none. Each needs its own approval, and has its own mark. */
export async function payInBoth(customer) {
  const args = customer.maybeKeyed({ invoice: customer.newName() });
  const requests = [];
  for (const seat of customer.seats) {
    const asked = await seat.send('pay_invoice', args);
    const repeat = () => seat.send('pay_invoice', { ...args, confirmation_token: tokenIn(asked.text) });
    requests.push({ seat, url: linkIn(asked, 'approval_url'), repeat });
  }
  assert.notEqual(requests[0].url, requests[1].url);
  if (customer.random(2)) requests.reverse();
  for (const request of requests) await settle(request, args.invoice);
}

async function settle({ seat, url, repeat }, invoice) {
  const { customer, org } = seat;
  const approver = anotherSeat(customer, (other) => other.org === org && other.mayApprove);
  const page = await approver.browser.open(url);
  assert.ok(page.text.includes(invoice), page.text);

  // An approver of another organisation, a member who may approve only elsewhere, or the approver signed in elsewhere.
  const outsiders = [
    anotherSeat(customer, (other) => other.org !== org && other.mayApprove),
    anotherSeat(customer, (other) => other.org === org && !other.mayApprove),
    approver.customer.seats.find((other) => other !== approver),
  ];
  const { browser } = outsiders[customer.random(outsiders.length)];
  const seen = await browser.open(url);
  assert.ok(seen.status === 404 && !seen.text.includes(invoice), seen.text);
  assert.ok([403, 404].includes((await browser.submit(page, { decision: 'approve' })).status));
  assertRefused(await repeat(), 'confirmation_required');
  count(LINE, "outsiders' answers refused");

  const decision = customer.random(4) ? 'approve' : 'deny';
  await approver.browser.submit(page, { decision });
  const reply = await repeat();
  if (decision === 'deny') {
    assertRefused(reply, 'declined');
    return count(LINE, 'payments denied');
  }
  const { id } = resultOf(reply) ?? assert.fail(reply.body);
  paid.push({ id, org, invoice, user: customer.name, approved_by: approver.customer.name });
  assert.deepEqual(resultOf(reply), { id, org, invoice });
  count(LINE, 'payments approved by a second person');

  assertRefused(await approver.send('pay_invoice', { invoice }), 'conflict');
  count(LINE, 'second payments stopped by once');
  assertRefused(await anotherSeat(customer, (other) => other.org !== org).send('void_payment', { id }), 'not_found');
  count(LINE, "writes to another's rows, refused");
}

export async function listPayments(customer) {
  const { org, send } = customer.seats[customer.random(2)];
  const hadAny = paid.findLast((payment) => payment.org === org) !== undefined;
  const { data, body } = await send('list_payments', {});
  assert.ok(data?.payments.every((payment) => payment.org === org) && (data.payments.length > 0 || !hadAny), body);
  count(LINE, 'reads with no filter');
}

/** The table and the audit log hold each acknowledged payment once, in its own organisation, and no other. */
export async function checkPayments(server) {
  const lines = (rows, columns) => rows.map((row) => columns.map((column) => row[column]).join(' ')).sort();
  for (const [columns, source] of [
    [['id', 'org', 'invoice'], 'payments'],
    [['user', 'org', 'approved_by'], "audit WHERE tool = 'pay_invoice' AND outcome != 'refused'"],
  ])
    assert.deepEqual(lines(await server.sql(`SELECT ${columns} FROM ${source}`), columns), lines(paid, columns));
}
