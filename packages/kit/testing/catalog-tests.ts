import { existsSync, globSync, readFileSync, rmSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { describe, expect, test } from 'vitest';
import { CORE_ARGUMENTS, CORE_TOOLS, describedBy, isExcerpt, isProject, SEARCH_TOOLS } from '../commands/catalog.ts';
import { parseJson } from '../src/base/json.ts';
import { titled } from '../src/define/title.ts';
import { portable } from '../src/schema/portable.ts';
import { unfit, unportable } from './catalog-rules.ts';
import { testServer } from './server.ts';
import { type Json, post } from './wire.ts';

// These run over whatever src/features.ts offers, so they cover a new tool as soon as it is listed.

const SNAPSHOTS = 'test/snapshots';
const MOST_TOKENS_PER_TOOL = 1000;

const server = await testServer();
const { definitions } = await describedBy(server.origin, server.d1);
const restricted = definitions.filter(({ isRestricted }) => isRestricted);
const user = await server.user();
for (const { access } of restricted)
  await server.sql('INSERT OR IGNORE INTO core_grants VALUES (?, ?)', user.name, access);
const tools: Json[] = (await user.send('tools/list')).result.tools;
const scopeless = await server.user({ scopes: [] });
const unlisted = new Set(definitions.filter(({ isSearched }) => isSearched).map(({ name }) => name));
const all: Json[] = (await post(`${server.url}?tools=all`, user.message('tools/list'))).result.tools;
const everyTool = [...tools, ...all.filter(({ name }) => unlisted.has(name))];

const isUpdating = () => expect.getState().snapshotState.snapshotUpdateState === 'all';

const estimateTokens = (value: unknown) => Math.round(JSON.stringify(value).length / 4);

const withoutSchemes = ({ securitySchemes: _schemes, _meta, ...tool }: Json) => {
  const { securitySchemes: _copy, ...meta } = _meta ?? {};
  return { ...tool, ...(Object.keys(meta).length > 0 && { _meta: meta }) };
};

/** Your own part of a listing: without what the core adds, and in the form that the core gives it today. */
function ownPart(tool: Json, isUnportable: boolean) {
  const own = structuredClone(withoutSchemes(tool));
  for (const name of CORE_ARGUMENTS) delete own.inputSchema.properties?.[name];
  if (isExcerpt(Object.keys(own.outputSchema?.properties ?? {}))) delete own.outputSchema;
  const inputSchema = isUnportable ? own.inputSchema : portable(own.inputSchema);
  return { ...own, ...titled(own.name, own), inputSchema };
}

/** An upgrade may change the core's part of a listing. That is no change of yours, so your snapshot then stands. */
function standingSnapshot(file: string, tool: Json, isUnportable: boolean) {
  const saved: Json = isProject() && !isUpdating() && existsSync(file) && parseJson(readFileSync(file, 'utf8'));
  if (!saved?.inputSchema) return undefined;
  const [before, now] = [ownPart(saved, isUnportable), ownPart(tool, isUnportable)];
  // The core may come to list a tool with more caution. Only its author can list it with less.
  for (const hint of ['destructiveHint', 'openWorldHint'])
    if (now.annotations[hint] === true) before.annotations[hint] = true;
  return isDeepStrictEqual(before, now) ? saved : undefined;
}

describe.for(everyTool.map((tool) => [tool.name, tool]))('%s', ([name, tool]) => {
  const isUnportable = definitions.some((each) => each.kind === 'tool' && each.name === name && each.isUnportable);
  const file = `${SNAPSHOTS}/${name}.snap`;
  const snapshot = () => standingSnapshot(file, tool, isUnportable);

  test.skipIf(isUnportable)('can be read by every host (or says "unportable: true")', () => {
    expect(unportable(tool)).toEqual([]);
  });

  test('is described, of modest size, and asks for no secret', () => {
    expect(unfit(tool)).toEqual([]);
    const { annotations, ...listing } = withoutSchemes(snapshot() ?? tool);
    const withOneTitle = { ...listing, annotations: { ...annotations, title: undefined } };
    expect(estimateTokens(withOneTitle)).toBeLessThan(MOST_TOKENS_PER_TOOL);
  });

  if ((isProject() ? CORE_TOOLS : SEARCH_TOOLS).includes(name)) return;
  test('is listed as in its snapshot (accept a change with: npm test -- catalog --update)', async () => {
    await expect(`${JSON.stringify(snapshot() ?? tool, null, 2)}\n`).toMatchFileSnapshot(`../${file}`);
  });
});

test('no tool has gone unnoticed (accept a removal with: npm test -- catalog --update)', () => {
  const known = [...everyTool.map(({ name }) => name), ...CORE_TOOLS].map((name) => `${name}.snap`);
  const stale = () => globSync('*.snap', { cwd: SNAPSHOTS }).filter((file) => !known.includes(file));
  if (isUpdating()) for (const file of stale()) rmSync(`${SNAPSHOTS}/${file}`);
  expect(stale()).toEqual([]);
});

test('everyone gets the same list, restricted tools aside, in the order of its declaration', async () => {
  const declared = definitions.filter(({ kind, isSearched }) => kind === 'tool' && !isSearched).map(({ name }) => name);
  expect(tools.map(({ name }) => name)).toEqual(declared);
  expect((await user.send('tools/list')).result.tools).toEqual(tools);
  const ordinary = tools.filter((tool) => !restricted.some(({ kind, name }) => kind === 'tool' && name === tool.name));
  expect((await scopeless.send('tools/list')).result.tools).toEqual(ordinary);

  const inputs = tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
  process.stdout.write(
    `${tools.length} tools: about ${estimateTokens(tools)} tokens, or ${estimateTokens(inputs)} in names, descriptions and inputs (4 characters a token)\n`,
  );
});

function requestsFor({
  kind,
  name,
  changes,
  isSearched,
}: (typeof definitions)[number]): [method: string, params: object][] {
  const argument = { name: 'any', value: '' };
  const use = changes ? 'use_write_tool' : 'use_read_tool';
  if (isSearched)
    return [
      ['tools/call', { name }],
      ['tools/call', { name: use, arguments: { name } }],
    ];
  if (kind === 'tool') return [['tools/call', { name }]];
  if (kind === 'skill') return [['resources/read', { uri: name }]];
  if (kind === 'event') return ['poll', 'stream', 'subscribe'].map((verb) => [`events/${verb}`, { name }]);
  if (kind === 'method') return [[name, {}]];
  const ref = kind === 'prompt' ? { type: 'ref/prompt', name } : { type: 'ref/resource', uri: name };
  const uri = name.replace(/\{[?&].*?\}/g, '').replace(/\{\+?\w+\}/g, 'x');
  return [
    kind === 'prompt' ? ['prompts/get', { name }] : ['resources/read', { uri }],
    ['completion/complete', { ref, argument }],
  ];
}

test.for(definitions.filter(({ access }) => access !== 'public'))(
  'the $kind $name refuses anonymous callers, and those who lack its scope',
  async (definition) => {
    for (const era of ['modern', 'legacy']) {
      for (const [method, params] of requestsFor(definition)) {
        expect((await server.anonymous().send(method, params, { era })).status).toBe(401);
        if (definition.access === 'signed-in') continue;
        const { status, headers } = await scopeless.send(method, params, { era });
        const namesScope = headers.get('www-authenticate')?.includes(definition.access);
        expect([status, namesScope]).toEqual([403, !definition.isRestricted]);
      }
    }
  },
);

test('READ_ONLY leaves only the tools that read', async () => {
  await server.redeploy({ READ_ONLY: 'true' });
  const changing = definitions.filter(({ kind, changes }) => kind === 'tool' && changes).map(({ name }) => name);
  expect((await user.send('tools/list')).result.tools).toEqual(tools.filter(({ name }) => !changing.includes(name)));
  for (const name of changing) expect((await user.tool(name, {})).error?.code).toBe(-32602);
});
