import assert from 'node:assert/strict';
import { count } from './findings.ts';
import { assertRefused, resultOf } from './replies.ts';

const KEYLESS = 'Resends without a key';
const UNFILTERED = 'SQL with no filter';
const MOST_NOTES = 8;

const byId = (notes) => notes.toSorted((a, b) => (a.id < b.id ? -1 : 1));

/** One customer's use of the notes, whose SQL has no owner filter. */
export class Notebook {
  /** The first is never deleted, so that others can aim at it at any time. */
  notes = [];
  #texts = 0;

  constructor(customer) {
    this.customer = customer;
  }

  /** No text comes twice, so no call is a duplicate by chance. */
  #newText = () => `${this.customer.name} noted ${++this.#texts}`;

  async begin() {
    this.notes.push({ ...(await this.customer.change('add_note', { text: this.#newText() })), tags: 0 });
  }

  /** Loses the reply to a change with no key, and sends it again. `check` finds a second row, or another id. */
  async addWithoutKey() {
    const { customer, notes } = this;
    if (notes.length === MOST_NOTES) {
      await customer.change('delete_note', { id: notes[1].id });
      notes.splice(1, 1);
      count(UNFILTERED, 'own writes');
    }
    const text = this.#newText();
    const reply = await customer.send({ name: 'add_note', arguments: { text } }, { cut: true });
    assert.equal(resultOf(reply)?.text, text, reply.body);
    notes.push({ ...resultOf(reply), tags: 0 });
    // A restart may have stopped the first attempt before it changed anything. The resend then goes ahead.
    count(
      KEYLESS,
      reply.code === 'duplicate' ? 'answered with duplicate and the first result' : 'carried out only then',
    );
    await this.check();
  }

  async check() {
    assert.deepEqual(byId((await this.customer.call('list_notes', {})).notes), byId(this.notes));
    count(UNFILTERED, 'reads of a whole table');
  }

  async lookForAnothers() {
    const [{ id, text }] = this.notes;
    const [theirs] = this.customer.somebodyElse().notebook.notes;
    assert.deepEqual(await this.customer.call('find_notes', { first: theirs.id, second: id }), {
      notes: [{ id, text }],
    });
    count(UNFILTERED, "reads that named another's row");
  }

  async changeOwn() {
    const { customer, notes } = this;
    const note = notes[customer.random(notes.length)];
    if (customer.random(2)) {
      const text = this.#newText();
      await customer.change('edit_note', { id: note.id, text });
      note.text = text;
    } else {
      await customer.change('tag_note', { id: note.id });
      note.tags++;
    }
    count(UNFILTERED, 'own writes');
  }

  async changeAnothers() {
    const { customer } = this;
    const other = customer.somebodyElse();
    const [{ id }] = other.notebook.notes;
    const attempts = Object.entries({
      edit_note: { id, text: this.#newText() },
      tag_note: { id },
      delete_note: { id },
      add_note: { owner: other.name, text: this.#newText() },
      blank_notes: {},
    });
    const [name, args] = attempts[customer.random(attempts.length)];
    assertRefused(await customer.send({ name, arguments: customer.maybeKeyed(args) }), 'not_found');
    count(UNFILTERED, "writes to another's rows, refused");
  }

  async checkStorage(server) {
    const query = `SELECT id, text, (SELECT count(*) FROM note_tags WHERE note_id = notes.id) AS tags FROM notes WHERE owner = ?`;
    assert.deepEqual(byId(await server.sql(query, this.customer.name)), byId(this.notes));
  }
}
