import { fromJsonSchema } from '@modelcontextprotocol/server';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { isLongDecimal } from '../../src/base/decimals.ts';
import { parseArguments } from '../../src/schema/arguments.ts';
import { coerce } from '../../src/schema/coerce.ts';
import { paged } from '../../src/schema/paging.ts';
import { CompiledSchema } from '../../src/schema/schema.ts';

const parse = (input, given) => parseArguments(new CompiledSchema(input, 'input'), given);
const field = (schema, given) => parse(z.object({ field: schema }), { field: given }).value.field;

const Speed = z.enum(['standard', 'next_day']);
const Line = z.object({ item_id: z.string(), count: z.int().optional() });
const Action = z.discriminatedUnion('do', [
  z.object({ do: z.literal('wait'), seconds: z.int() }),
  z.object({ do: z.literal('say'), seconds: z.string().optional() }),
]);
const Tree = z.object({
  size: z.int(),
  get parts() {
    return z.array(Tree).optional();
  },
});

describe('a value with one reading is read as meant', () => {
  test.for([
    ['2', 2, z.int()],
    [' +02 ', 2, z.int()],
    ['2.0', 2, z.int()],
    ['-1.5e2', -150, z.number()],
    ['1', 1, z.int()],
    ['True', true, z.boolean()],
    ['no', false, z.boolean()],
    ['0', false, z.boolean()],
    [1, true, z.boolean()],
    [90210, '90210', z.string()],
    [true, 'true', z.string()],
    [['one'], 'one', z.string()],
    ['one', ['one'], z.array(z.string())],
    ['7', [7], z.array(z.int())],
    ['["a","b"]', ['a', 'b'], z.array(z.string())],
    [['1', 2], [1, 2], z.array(z.int())],
    [['1', 2], [1, '2'], z.tuple([z.int(), z.string()])],
    [{ a: '1' }, { a: 1 }, z.record(z.string(), z.int())],
    ['{"item_id":7,"count":"2"}', { item_id: '7', count: 2 }, Line],
    [{ item_id: 'a' }, [{ item_id: 'a' }], z.array(Line)],
    [[{ item_id: 'a', Count: 3 }], [{ item_id: 'a', count: 3 }], z.array(Line)],
    [{ itemId: 'a', count: null }, { item_id: 'a' }, Line],
    [' Next-Day', 'next_day', Speed],
    ['2', 2, z.literal([1, 2])],
    ['null', null, z.int().nullable().optional()],
    [{ do: 'wait', seconds: '5' }, { do: 'wait', seconds: 5 }, Action],
    [{ size: 1, parts: [{ size: '2' }] }, { size: 1, parts: [{ size: 2 }] }, Tree],
  ])('%j as %j', ([given, meant, schema]) => {
    expect(field(schema, given)).toEqual(meant);
  });
});

describe('an optional argument filled with nothing is absent', () => {
  test.for([
    [null, z.string()],
    [null, z.array(z.int())],
    ['', z.int()],
    [' ', z.boolean()],
    ['null', z.int()],
    ['undefined', Speed],
    ['', Speed],
    ['', z.string().min(1)],
    ['', z.iso.date()],
    ['', z.url()],
    ['', z.string().regex(/^\d{5}$/)],
    ['null', z.string().regex(/^\d{5}$/)],
    ['', z.string().regex(/^[\u{1f600}-\u{1f64f}]$/u)],
    [' ', z.string().trim().min(1)],
    ['', z.ipv4()],
    ['', z.string().refine((text) => text.includes('@'))],
    ['', z.coerce.date()],
    [null, z.coerce.date()],
    [null, z.coerce.number()],
  ])('%j, case %#', ([given, schema]) => {
    expect(field(schema.optional(), given)).toBeUndefined();
  });

  test('also inside a list, and under a plain JSON Schema', () => {
    const lines = z.array(z.object({ note: z.string().refine(Boolean).optional() }));
    expect(field(lines, [{ note: '' }, { note: 'a' }])).toEqual([{}, { note: 'a' }]);
    const plain = fromJsonSchema({ type: 'object', properties: { zip: { type: 'string', pattern: '^\\d+$' } } });
    expect(parse(plain, { zip: '' }).value).toEqual({});
  });

  test('but a required one is refused for what it is', () => {
    expect(() => field(z.string().refine(Boolean, 'must not be empty'), '')).toThrow('field: must not be empty');
  });

  test.for(['', 'null', 'undefined', 'None'])('and the cursor %j is the start of the list', (cursor) => {
    expect(parse(z.object(paged('notes').input), { cursor }).value.cursor).toBeUndefined();
  });

  test('and so takes its default', () => {
    expect(field(z.int().default(50), null)).toBe(50);
  });
});

describe('an ambiguous value is refused, with the name of its field', () => {
  test.for([
    ['1,000', z.number()],
    ['two', z.int()],
    ['2.5', z.int()],
    ['0x10', z.int()],
    ['', z.int()],
    [null, z.int()],
    ['9007199254740993', z.number()],
    [1.1, z.string()],
    [{ a: 1 }, z.string()],
    [['a', 'b'], z.string()],
    [2, z.boolean()],
    ['1', z.union([z.int(), z.boolean()])],
    ['a, b', z.array(z.string())],
    ["['a']", z.array(z.string())],
    ['', z.array(z.string())],
    [[1, 2], z.array(z.array(z.int()))],
    ['-date', z.enum(['date', 'name'])],
    ['1-2', z.enum(['12'])],
    ['Mb', z.enum(['mb', 'MB'])],
    ['none', Speed.optional()],
    [{ itemId: 'a', ItemID: 'b' }, Line],
  ])('%j, case %#', ([given, schema]) => {
    expect(() => field(schema, given)).toThrow(/^invalid_input: field\b/);
  });
});

describe('a valid value stays as it is', () => {
  test('even beside one that needs mending', () => {
    const input = z.object({
      count: z.int(),
      text: z.string().optional(),
      empty: z.string().optional(),
      cleared: z.string().nullable().optional(),
      either: z.union([z.string(), z.int()]),
      open: z.looseObject({ a_b: z.int().optional() }),
    });
    const valid = { text: 'null', empty: '', cleared: null, either: '2', open: { aB: '1' } };
    expect(parse(input, { ...valid, count: '1' }).value).toEqual({ ...valid, count: 1 });
  });

  test('under a reference to an anchor, or a pattern for names', () => {
    const schema = {
      type: 'object',
      $defs: { text: { $anchor: 'text', type: 'string' } },
      properties: { note: { $ref: '#text' } },
      patternProperties: { '^x-': { type: 'string' } },
      additionalProperties: { type: 'integer' },
    };
    expect(coerce({ note: '{}', 'x-id': '7', count: 1 }, schema)).toEqual({ note: '{}', 'x-id': '7', count: 1 });
  });

  const awkward = fc.constantFrom('', ' ', 'null', '1', 'true', '[]', '{}', 'a, b', 'Next Day');
  const { typed } = fc.letrec((tie) => ({
    typed: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(
        [z.string(), awkward],
        [z.int(), fc.integer({ min: -1, max: 2 })],
        [z.boolean(), fc.boolean()],
        [z.enum(['', 'null', 'a_b', 'AB']), fc.constantFrom('', 'null', 'a_b', 'AB')],
        [z.unknown(), fc.oneof(awkward, fc.constant(null))],
      ),
      tie('typed').map(([schema, values]) => [z.array(schema), fc.array(values, { maxLength: 2 })]),
      tie('typed').map(([schema, values]) => [schema.nullable(), fc.option(values)]),
      fc.tuple(tie('typed'), tie('typed')).map(([[a, as], [b, bs]]) => [z.union([a, b]), fc.oneof(as, bs)]),
      fc
        .tuple(tie('typed'), tie('typed'))
        .map(([[a, as], [b, bs]]) => [
          z.object({ a_b: a, aB: b.optional() }),
          fc.record({ a_b: as, aB: bs }, { requiredKeys: ['a_b'], noNullPrototype: true }),
        ]),
    ),
  }));

  test('for any schema', async () => {
    const samples = typed.chain(([schema, values]) =>
      values.map((value) => [new CompiledSchema(schema, 'input').json, value]),
    );
    await fc.assert(
      fc.property(samples, ([json, value]) => void expect(coerce(value, json)).toEqual(value)),
      { seed: 5, numRuns: 1000 },
    );
  });

  test('and any other JSON is either parsed or refused', async () => {
    await fc.assert(
      fc.property(typed, fc.oneof(fc.jsonValue(), fc.json(), awkward), ([schema], given) => {
        let parsed;
        try {
          parsed = field(schema, given);
        } catch (failure) {
          return void expect(failure.code).toBe('invalid_input');
        }
        expect(schema.safeParse(parsed).success).toBe(true);
      }),
      { seed: 5, numRuns: 500 },
    );
  });
});

describe('an argument that a header mirrors reaches the tool only as the header spelled it', () => {
  const Region = z.enum(['eu', 'us']).meta({ 'x-mcp-header': 'Region' });
  const input = z.object({
    shard: z.int().meta({ 'x-mcp-header': 'Shard' }).optional(),
    data_region: Region.optional(),
    target: z.object({ region: Region, count: z.int().optional() }).optional(),
  });

  test('which a number in quotes does', () => {
    const given = { shard: '2', data_region: null, target: { region: 'eu', count: '1' } };
    expect(parse(input, given).value).toEqual({ shard: 2, target: { region: 'eu', count: 1 } });
  });

  test.for([{ shard: '02' }, { data_region: 'EU' }, { data_region: ['eu'] }, { target: '{"region":"eu"}' }])(
    'so %j is refused',
    (given) => {
      expect(() => parse(input, given)).toThrow(/^invalid_input/);
    },
  );

  test('so another spelling of its name is ignored', () => {
    expect(parse(input, { dataRegion: 'eu' })).toMatchObject({ value: {}, ignored: ['dataRegion'] });
  });
});

describe('names that the schema does not know', () => {
  const input = z.object({ lines: z.array(Line) });

  test('are reported at any depth', () => {
    const lines = [1, 2].map((qty) => ({ item_id: 'a', qty }));
    expect(parse(input, { lines, note: 'x' }).ignored).toEqual(['lines.qty', 'note']);
  });

  test('are named in a refusal, since they often explain it', () => {
    expect(() => parse(input, { arguments: { lines: [] } })).toThrow(
      'invalid_input: lines: is required (expected array); not known: "arguments". Nothing was changed.',
    );
  });

  test('do not include those of one branch of a union', () => {
    expect(() => parse(Action, { do: 'wait', seconds: 'soon' })).toThrow(/^invalid_input: seconds: [^;]*$/);
  });

  test('are kept where the schema keeps them', () => {
    const open = fromJsonSchema({ type: 'object', properties: { a_b: { type: 'integer' } } });
    expect(parse(open, { aB: 'x' })).toMatchObject({ value: { aB: 'x' }, ignored: [] });
  });

  test('cannot reach a prototype', () => {
    const { value } = parse(Line, JSON.parse('{"item_id":7,"__proto__":{"count":1},"constructor":null}'));
    expect([value.item_id, value.count]).toEqual(['7', undefined]);
  });
});

test.for([
  ['wide', JSON.stringify(Array(10_001).fill(1))],
  ['deep', `${'['.repeat(50_000)}${']'.repeat(50_000)}`],
])('JSON inside a string is not unpacked if it is too %s', ([, text]) => {
  expect(() => field(z.array(z.unknown()), text)).toThrow(/field: .*expected array, received string/);
});

test('a refusal names the first few faults, and counts the rest', () => {
  expect(() => field(z.array(z.int()), Array(100).fill('x'))).toThrow(/field\.4: [^;]+; and 95 more\. /);
});

test('no number counts as a long decimal, to however many digits it is printed', async () => {
  const numbers = fc.double({ noNaN: true, noDefaultInfinity: true });
  const property = fc.asyncProperty(numbers, fc.integer({ min: 17, max: 60 }), async (number, digits) => {
    expect([String(number), number.toPrecision(digits)].filter(isLongDecimal)).toEqual([]);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});
