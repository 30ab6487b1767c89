import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { connectionFile, testFile } from '../../commands/import/feature-files.ts';
import { nextSteps } from '../../commands/import/next-steps.ts';
import { readOptions } from '../../commands/import/options.ts';
import { toolFile } from '../../commands/import/tool-file.ts';
import { planned } from '../support/imported.ts';
import { projectAt, scratchFolder } from '../support/project.ts';

const files = projectAt(scratchFolder());
const plan = (parts, options) =>
  planned(
    files,
    { openapi: '3.0.3', servers: [{ url: 'https://desk.example' }], paths: { '/a': { get: {} } }, ...parts },
    options,
  );
const advice = ({ connection, toFill }) => nextSteps(connection, toFill);
const secured = (securitySchemes, more) => ({ components: { securitySchemes }, ...more });
const inHeader = (name, description) => ({ type: 'apiKey', in: 'header', name, description });
const oauth = (scopes, more) => ({
  type: 'oauth2',
  flows: {
    authorizationCode: {
      authorizationUrl: 'https://id.example/ask',
      tokenUrl: 'https://id.example/token',
      scopes,
      ...more,
    },
  },
});
const body = (schema) => ({ requestBody: { content: { 'application/json': { schema } } } });

describe('the connection', () => {
  test('sends two keys that go together, and says how to give them', async () => {
    const feature = await plan(
      secured({ a: inHeader('X-Account'), b: inHeader('X-App') }, { security: [{ a: [], b: [] }] }),
    );
    expect(feature.connection.sendAs).toEqual([{ header: 'X-Account' }, { header: 'X-App' }]);
    expect([feature.connection.help, advice(feature)]).toEqual(
      Array(2).fill(expect.stringContaining('X-Account:X-App')),
    );
  });

  test('asks for offline_access, and refreshes where the document says', async () => {
    const schemes = {
      own: oauth({ read: '', write: '', offline_access: '' }, { refreshUrl: 'https://id.example/renew' }),
    };
    expect((await plan(secured(schemes, { security: [{ own: ['read'] }] }))).connection).toMatchObject({
      scopes: ['read', 'offline_access'],
      endpoints: { refresh: 'https://id.example/renew' },
    });
  });

  test('stands in for a token parameter, and asks for no scope that only a skipped operation needs', async () => {
    const needing = (scope, name, place, description) => ({
      security: [{ own: [scope] }],
      parameters: [{ name, in: place, required: true, description }],
    });
    const paths = {
      '/a': {
        get: needing('read', 'token', 'query', 'Authentication token.'),
        post: needing('write', 'token', 'header'),
      },
      '/b': { get: needing('admin', 'token', 'query', 'The token from the invitation.') },
    };
    const { tools, skipped, connection } = await plan(secured({ own: oauth({}) }, { paths }));
    expect(tools.map(({ name, plan }) => [name, plan.args])).toEqual([
      ['get_a', []],
      ['post_a', []],
    ]);
    expect([skipped, connection.scopes]).toEqual([
      [expect.stringContaining('GET /b: it needs "token"')],
      ['read', 'write'],
    ]);
  });

  test("by OAuth gets a client's id in its generated test, since nobody is sent to connect without one", async () => {
    const { connection, tools } = await plan(secured({ own: oauth({}) }));
    expect(testFile(connection, tools)).toContain('DESK_CLIENT_ID: ');
  });

  test('finds a key that is only ever a parameter', async () => {
    const { connection, tools } = await plan({
      paths: { '/a': { get: { parameters: [{ name: 'api_key', in: 'query', required: true }] } } },
    });
    expect([connection.auth, connection.sendAs, tools.length]).toEqual(['key', { query: 'api_key' }, 1]);
  });

  test.for([
    ['The key, as `Token token=<KEY>`', 'Token token='],
    ['Your bot token', 'Bot '],
    ['Send "GenieKey {key}"', 'GenieKey '],
  ])('takes the prefix from %j', async ([description, prefix]) => {
    expect((await plan(secured({ key: inHeader('Authorization', description) }))).connection.sendAs.prefix).toBe(
      prefix,
    );
  });

  test('takes the scheme that most operations do, and names the tools that need another', async () => {
    const needing = (id) => ({ get: { security: [{ [id]: [] }] } });
    const paths = { '/a': needing('user'), '/b': needing('bot'), '/c': needing('bot') };
    const feature = await plan(secured({ user: oauth({}), bot: inHeader('X-Bot') }, { paths }));
    expect(feature.connection).toMatchObject({ auth: 'key', sendAs: { header: 'X-Bot' } });
    expect(advice(feature)).toContain('these tools need "user": get_a.');
  });

  test.for([
    [
      'a variable of the address',
      { servers: [{ url: 'https://{shop}.desk.example', variables: { shop: { default: 'yours' } } }] },
      'the variable "shop"',
    ],
    ['a prefix that it cannot know', secured({ key: inHeader('Authorization') }), 'goes before the key'],
    [
      'a key beside OAuth',
      secured({ own: oauth({}), app: inHeader('X-App') }, { security: [{ own: [], app: [] }] }),
      'also wants "X-App"',
    ],
  ])('leaves %s to its owner, and says so', async ([, parts, words]) => {
    const said = advice(await plan(parts));
    expect(said).toContain(words);
    expect(said).not.toContain('Nothing is left');
  });

  test("of a known provider has that one's dialect, in place of the document's endpoints", async () => {
    const { connection } = await plan(secured({ own: oauth({}) }, { servers: [{ url: 'https://slack.com/api' }] }));
    expect(connectionFile(connection)).toMatch(/import \{ defineConnection, slackDialect \}.*dialect: slackDialect/s);
    expect(connection.endpoints).toBeUndefined();
  });
});

test("a tool's name and the server's are at most 60 characters together", async () => {
  const path = '/api/v1/workspaces/{workspace_id}/members/archived';
  const paths = {
    [path]: { get: { operationId: 'read_all_archived_members_api_v1_workspaces__workspace_id__members_archived_get' } },
    '/a': { get: { operationId: `${'long_'.repeat(20)}a` }, put: { operationId: `${'long_'.repeat(20)}b` } },
  };
  const names = (await plan({ paths })).tools.map(({ name }) => name);
  expect(names[0]).toBe('read_all_archived_members');
  expect(new Set(names.filter((name) => `bare_${name}`.length <= 60)).size).toBe(3);
});

test.for([
  [['a.yaml'], []],
  [['a.yaml', '--no-confirm'], 'all'],
  [['--no-confirm', 'a.yaml'], 'all'],
  [
    ['a.yaml', '--no-confirm', 'x,y'],
    ['x', 'y'],
  ],
  [
    ['--no-confirm', 'x', '--no-confirm=y, z', 'a.yaml'],
    ['x', 'y', 'z'],
  ],
  [['a.yaml', '--no-confirm='], []],
])('with %j, the writes that do not ask are %j', ([args, unasked]) => {
  expect(readOptions([...args, '--name', 'desk'])).toMatchObject({ source: 'a.yaml', unasked });
});

const WHOLE = { type: 'integer' };

test.for([
  [{ page: {}, offset: {}, cursor: {} }, 'cursor'],
  [{ after: {}, per_page: {}, page: {} }, 'page'],
  [{ $top: {}, $skip: {} }, '$skip'],
  [{ startAt: WHOLE, maxResults: WHOLE }, 'startAt'],
  [{ start: WHOLE, limit: WHOLE }, 'start'],
  [{ startIndex: WHOLE }, 'startIndex'],
  [{ from: WHOLE, size: WHOLE }, 'from'],
  [{ start: { description: 'The index of the first result.' } }, 'start'],
  [{ start: WHOLE }, undefined],
  [{ start: WHOLE, end: WHOLE, limit: WHOLE }, undefined],
  [{ start: { ...WHOLE, description: 'Offset in seconds since the epoch.' }, limit: WHOLE }, undefined],
  [{ start: { ...WHOLE, description: 'The page to start with.' }, limit: WHOLE }, undefined],
  [{ start: { type: 'string', format: 'date' }, maxResults: WHOLE }, undefined],
])('a read with the parameters %j pages by %s', async ([schemas, name]) => {
  const parameters = Object.entries(schemas).map(([name, schema]) => ({ name, in: 'query', schema }));
  const [tool] = (await plan({ paths: { '/a': { get: { parameters } } } })).tools;
  expect(/cursor: "(.*?)"/.exec(toolFile('desk', tool.name, tool.plan))?.[1]).toBe(name);
});

describe('an awkward document', () => {
  test.for(['\r', '\r\n'])('whose lines end with %j is imported', async (end) => {
    const lines = [
      '# Desk',
      'openapi: 3.0.0',
      'servers: [url: https://desk.example]',
      'paths:',
      '  /a:',
      '    get: {}',
    ];
    files.write('lines.yaml', lines.join(end));
    expect((await planned(files, join(files.folder, 'lines.yaml'))).tools).toHaveLength(1);
  });

  const named = (name) => ({ $ref: `#/components/schemas/${name}` });
  const many = (count, make) => Object.fromEntries(Array.from({ length: count }, (_, n) => make(n)));

  test('with 300 subtypes that extend the base which lists them is imported', async () => {
    const schemas = many(300, (n) => [
      `Kind${n}`,
      { allOf: [named('Base'), { properties: { [`own${n}`]: { type: 'string' } } }] },
    ]);
    schemas.Base = { properties: { kind: { type: 'string' } }, oneOf: Object.keys(schemas).map(named) };
    const { tools } = await plan({
      components: { schemas },
      paths: { '/a': { post: body(named('Base')), put: body(named('Kind7')) } },
    });
    expect(tools[0].plan.args.slice(0, 3).map(({ name }) => name)).toEqual(['kind', 'own0', 'own1']);
    expect(tools[1].plan.args.map(({ name }) => name)).toEqual(['kind', 'own7']);
  });

  test('with 100 schemas that each hold all the others is imported', async () => {
    const schemas = many(100, (n) => [
      `Thing${n}`,
      { properties: many(100, (other) => [`to${other}`, named(`Thing${other}`)]) },
    ]);
    const { tools } = await plan({
      components: { schemas },
      paths: { '/a': { post: body({ properties: { thing: named('Thing0') } }) } },
    });
    expect(tools[0].plan.input.code).toContain('thing: z.looseObject({})');
  });

  test('with a reference to a missing file in an extension is imported', async () => {
    expect((await plan({ info: { 'x-guide': { $ref: 'guide.md' } } })).tools).toHaveLength(1);
  });

  test.for([
    [
      'JSON 20,000 levels deep',
      `{"openapi":"3.0.0","x":${'['.repeat(20_000)}${']'.repeat(20_000)}}`,
      'more than 200 levels',
    ],
    [
      'YAML 20,000 levels deep',
      `openapi: 3.0.0\nx: ${'['.repeat(20_000)}${']'.repeat(20_000)}`,
      'more than 200 levels',
    ],
    [
      'a non-breaking space in JSON',
      '{"info": {"title": "a\u00a0b"},\n\u00a0"openapi": "3.0.0"}',
      'Line 2 has a non-breaking',
    ],
    [
      'a non-breaking space that indents YAML',
      'openapi: 3.0.0\npaths:\n  /a:\n  \u00a0\u00a0get: {}',
      'Line 4 has a non-breaking',
    ],
    ['a non-breaking space after a colon', 'openapi:\u00a03.0.0\npaths: {}', 'Line 1 has a non-breaking'],
  ])('with %s is refused with its cause', async ([, content, cause]) => {
    files.write('awkward.txt', content);
    await expect(planned(files, join(files.folder, 'awkward.txt'))).rejects.toThrow(cause);
  });
});
