import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { MINUTE } from '../../src/base/time.ts';
import { agree, tokenIn } from '../../testing/clients.ts';
import { visitor } from '../../testing/visitor.ts';
import { check, count } from './findings.ts';
import { Notebook } from './notebook.ts';
import { listPayments, payInBoth } from './organisations.ts';
import { assertRefused, linkIn, resultOf } from './replies.ts';

export const PLENTIFUL = ['MUG-01', 'PEN-01', 'TNT-01'];
export const SCARCE = 'FDR-01';

const note = (what) => count('Acknowledged', what);

/** What a customer does, and how often in 100 turns. */
const ACTIONS = {
  search: [8, (customer) => customer.call('search_products', { query: 'mug' })],
  'add an item': [16, (customer) => customer.add()],
  'read the basket': [8, (customer) => customer.checkBasket()],
  'check out': [4, (customer) => customer.checkOut()],
  'write a file': [13, async (customer) => assert.equal(await customer.write(customer), 'written')],
  'read a file': [15, (customer) => customer.checkFile(`${customer.random(12)}`)],
  share: [6, (customer) => customer.share()],
  'use the connection': [1, (customer) => customer.checkDesk()],
  refund: [1, (customer) => customer.refund()],
  'delete a file': [2, (customer) => customer.delete()],
  export: [1, (customer) => customer.export()],
  'resend without a key': [4, ({ notebook }) => notebook.addWithoutKey()],
  'list notes': [5, ({ notebook }) => notebook.check()],
  "look for another's note": [5, ({ notebook }) => notebook.lookForAnothers()],
  'change a note': [3, ({ notebook }) => notebook.changeOwn()],
  "change another's note": [3, ({ notebook }) => notebook.changeAnothers()],
  'list payments': [4, listPayments],
  'pay in two organisations': [1, payInBoth],
};
const TURNS = Object.entries(ACTIONS).flatMap(([name, [share, act]]) => Array(share).fill({ name, act }));

/** One user, who remembers what the server has acknowledged and checks each answer against that. */
export class Customer {
  items = {};
  orders = new Map();
  files = new Map();
  exports = [];
  refunds = [];
  /** The audit records that must bear this user's name. */
  audited = [];
  /** The one member of this user's workspace, if any: a `customer` and a `role`. */
  member;
  notebook = new Notebook(this);
  #isConnected = false;
  #keys = 0;
  #draws = 0;

  constructor(name, key, { network, desk, customers }) {
    Object.assign(this, { name, key, network, desk, customers });
    this.browser = visitor({ reach: network.fetch, headers: { Origin: network.origin, 'Desk-User': name } });
  }

  random = (below) => hash('sha256', `${this.name} ${this.#draws++}`, 'buffer').readUInt32BE() % below;
  somebodyElse = () => this.customers.filter((other) => other !== this)[this.random(this.customers.length - 1)];
  send = (params, faults) => this.network.call(this.key, params, faults);
  newName = () => `${this.name}-${++this.#keys}`;
  keyed = (args) => ({ ...args, idempotency_key: `${++this.#keys}` });
  /** Half of such calls have no key, so that a resend rests on its confirmation or its arguments. */
  maybeKeyed = (args) => (this.random(2) ? this.keyed(args) : args);

  async call(name, args) {
    const reply = await this.send({ name, arguments: args });
    assert.ok(reply.data, `${name}: ${reply.body}`);
    return reply.data;
  }

  change = (name, args) => this.call(name, this.keyed(args));

  /** Undefined for a conflict. */
  async confirmed(name, own) {
    const params = { name, arguments: this.maybeKeyed(own) };
    const asked = await this.send(params);
    if (asked.code === 'conflict') return undefined;
    assert.ok(asked.result?.requestState, `${name} asked nothing: ${asked.body}`);
    const reply = await this.send({
      ...params,
      requestState: asked.result.requestState,
      inputResponses: { confirm: agree() },
    });
    if (reply.code === 'conflict') return undefined;
    assert.ok(resultOf(reply), `${name}: ${reply.body}`);
    this.audited.push(`${name} by form`);
    note(name);
    return resultOf(reply);
  }

  async begin() {
    await this.browser.submit(await this.browser.open(`${this.network.origin}/account`), { access_key: this.key });
    this.basket_id = (await this.change('create_basket')).basket_id;
    this.workspace_id = (await this.change('open_workspace')).workspace_id;
    await this.notebook.begin();
  }

  act() {
    const { name, act } = TURNS[this.random(TURNS.length)];
    return check(name, () => act(this), this.name);
  }

  async add() {
    const sku = this.random(10) === 0 ? SCARCE : PLENTIFUL[this.random(3)];
    await this.change('add_item', { basket_id: this.basket_id, sku });
    this.items[sku] = (this.items[sku] ?? 0) + 1;
  }

  async checkBasket() {
    const { items } = await this.call('get_basket', { basket_id: this.basket_id });
    assert.deepEqual(Object.fromEntries(items.map(({ sku, quantity }) => [sku, quantity])), this.items);
  }

  async checkOut() {
    const { basket_id } = this;
    if (Object.keys(this.items).length === 0) return;
    const order = await this.confirmed('checkout_basket', { basket_id, shipping: 'standard' });
    if (!order) {
      await this.change('remove_item', { basket_id, sku: SCARCE });
      delete this.items[SCARCE];
      return;
    }
    this.orders.set(order.order_id, this.items);
    this.items = {};
    this.basket_id = (await this.change('create_basket')).basket_id;
  }

  /** `writer` writes to this user's workspace. Gives 'written', or the refusal's code. */
  async write(writer, path = `${this.random(12)}`) {
    const content = `${writer.name} wrote ${writer.#keys} `.repeat(50);
    const args = writer.keyed({ workspace_id: this.workspace_id, path, content });
    const { data, code } = await writer.send({ name: 'write_file', arguments: args });
    note(`${writer === this ? 'own' : 'member'} write ${code ?? 'done'}`);
    if (!data) return code;
    if (this.files.has(path)) assert.equal(data.version, this.files.get(path).version + 1);
    this.files.set(path, { content, version: data.version });
    return 'written';
  }

  read = (path) => this.send({ name: 'read_file', arguments: { workspace_id: this.workspace_id, path } });

  async checkFile(path, reading = this.read(path)) {
    const { data, code } = await reading;
    assert.deepEqual(data ?? code, this.files.get(path) ?? 'not_found');
  }

  async delete() {
    const [path] = this.files.keys();
    if (!path) return;
    const deleter = this.member?.role === 'editor' ? this.member.customer : this;
    const args = { workspace_id: this.workspace_id, paths: [path] };
    assert.deepEqual(await deleter.confirmed('delete_files', args), { deleted: 1 });
    this.files.delete(path);
  }

  async export() {
    if (this.exports.length === 10) return;
    const { task_id } = await this.change('export_workspace', { workspace_id: this.workspace_id });
    const deadline = Date.now() + 2 * MINUTE;
    let task;
    do task = await this.call('get_task', { task_id });
    while (task.status === 'working' && Date.now() < deadline);
    assert.equal(task.result?.file_count, this.files.size, JSON.stringify(task));
    this.exports.push(task.result.export_id);
    note('export_workspace');
  }

  async share() {
    if (!this.member) return this.invite();
    const { customer, role } = this.member;
    const expected = role === 'editor' ? 'written' : 'forbidden';
    if (this.random(4) > 0) return assert.equal(await this.write(customer), expected);

    // A write that races the removal may land, but only before it: the owner's next read is the last word.
    const path = `${this.random(12)}`;
    const removal = this.change('remove_member', { workspace_id: this.workspace_id, user: customer.name });
    const [raced, read] = await Promise.all([this.write(customer, path), removal.then(() => this.read(path))]);
    assert.ok([expected, 'not_found'].includes(raced), raced);
    await this.checkFile(path, read);
    assert.equal(await this.write(customer, path), 'not_found');
    this.member = undefined;
    this.audited.push('remove_member');
    note('remove_member');
  }

  async invite() {
    const { workspace_id } = this;
    const [customer, role] = [this.somebodyElse(), this.random(4) ? 'editor' : 'viewer'];
    const { invitation_id } = await this.confirmed('share_workspace', { workspace_id, role });
    assert.deepEqual(await customer.change('join_workspace', { invitation_id }), { workspace_id, role });
    this.member = { customer, role };
    const third = this.somebodyElse();
    if (third !== customer)
      assertRefused(await third.send({ name: 'join_workspace', arguments: { invitation_id } }), 'not_found');
  }

  /** The object's list of members, and D1's list of what this user has joined. */
  async checkSharing() {
    const { name, member, workspace_id } = this;
    const roles = (rows, key) => Object.fromEntries(rows.map((row) => [row[key], row.role]));
    const { members } = await this.call('list_members', { workspace_id });
    assert.deepEqual(roles(members, 'user'), {
      [name]: 'owner',
      ...(member && { [member.customer.name]: member.role }),
    });
    const joined = this.customers.filter((owner) => owner.member?.customer === this);
    const { workspaces } = await this.call('list_workspaces', {});
    assert.deepEqual(roles(workspaces, 'workspace_id'), {
      [workspace_id]: 'owner',
      ...Object.fromEntries(joined.map((owner) => [owner.workspace_id, owner.member.role])),
    });
  }

  /** Sends a call `copies` times at once. It connects first if asked to, which only an ended grant may cause. */
  async atDesk(name, args, copies = 1) {
    for (let tries = 0; tries < 5; tries++) {
      const replies = await Promise.all(Array.from({ length: copies }, () => this.send({ name, arguments: args })));
      const refused = replies.find(({ code }) => code === 'connection_required');
      if (!refused) {
        this.#isConnected = true;
        return replies;
      }
      assert.ok(!this.#isConnected || this.desk.grants.get(this.name).hasEnded, `${this.name} lost a good connection.`);
      this.#isConnected = false;
      await this.browser.submit(await this.browser.open(linkIn(refused, 'connect_url')), {});
    }
    assert.fail(`${this.name} cannot connect.`);
  }

  /** Three at once, so that both instances meet an expired token together. */
  async checkDesk() {
    for (const { data, body } of await this.atDesk('desk_user', {}, 3)) assert.equal(data?.user, this.name, body);
  }

  async refund() {
    const ticket = this.newName();
    const args = this.maybeKeyed({ ticket });
    const [asked] = await this.atDesk('refund', args);
    const page = await this.browser.open(linkIn(asked, 'approval_url'));
    assert.ok(page.text.includes(`Refund ${ticket}?`), page.text);
    const [decision, opposite] = this.random(3) ? ['approve', 'deny'] : ['deny', 'approve'];
    assert.equal((await this.somebodyElse().browser.submit(page, { decision: opposite })).status, 403);
    await this.browser.submit(page, { decision });
    for (const reply of await this.atDesk('refund', { ...args, confirmation_token: tokenIn(asked.text) }, 2))
      assert.deepEqual(resultOf(reply) ?? reply.code, decision === 'approve' ? { ticket } : 'declined', reply.body);
    note(`refund ${decision}`);
    if (decision === 'deny') return;
    this.refunds.push(ticket);
    this.audited.push('refund by browser');
  }
}
