import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { SECOND } from '../../src/base/time.ts';
import { check } from './findings.ts';

/** What is stored for a customer in the end must be what the server acknowledged to them. */
export async function checkStorage(server, customer) {
  const { name, orders, exports, refunds, audited, desk } = customer;
  const column = async (query) => (await server.sql(query, name)).flatMap(Object.values).sort();
  const handles = (kind) =>
    column(`SELECT id FROM handles WHERE owner = ? AND kind = '${kind}' AND id NOT IN (SELECT basket_id FROM orders)`);
  const checks = {
    basket: () => customer.checkBasket(),
    async files() {
      for (let path = 0; path < 12; path++) await customer.checkFile(`${path}`);
    },
    members: () => customer.checkSharing(),
    connection: () => customer.checkDesk(),
    notes: () => customer.notebook.checkStorage(server),
    orders: async () =>
      assert.deepEqual(await column('SELECT id FROM orders WHERE owner = ?'), [...orders.keys()].sort()),
    exports: async () => assert.deepEqual(await handles('export'), exports.toSorted()),
    baskets: async () => assert.deepEqual(await handles('basket'), [customer.basket_id]),
    async audit() {
      const query = `SELECT concat_ws(' by ', tool, confirmed_by) FROM audit WHERE user = ? AND +org IS NULL AND outcome != 'refused'`;
      // An object passes its records on after the answer.
      const deadline = Date.now() + 30 * SECOND;
      while (!isDeepStrictEqual(await column(query), audited.toSorted()) && Date.now() < deadline) await sleep(SECOND);
      assert.deepEqual(await column(query), audited.toSorted());
    },
    refunds() {
      const made = [...desk.refunds.values()].filter(({ user }) => user === name).map(({ ticket }) => ticket);
      assert.deepEqual(made, refunds);
    },
  };
  for (const [what, work] of Object.entries(checks)) await check(`stored ${what}`, work, name);
}

export async function checkStock(server, customers, stock) {
  const orders = customers.flatMap((customer) => [...customer.orders.values()]);
  for (const [sku, initial] of Object.entries(stock)) {
    const sold = orders.reduce((sum, items) => sum + (items[sku] ?? 0), 0);
    assert.deepEqual(await server.sql('SELECT stock FROM products WHERE sku = ?', sku), [{ stock: initial - sold }]);
  }
}
