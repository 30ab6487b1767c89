import { spawnSync } from 'node:child_process';
import { globSync, readFileSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { parse, stringify } from 'smol-toml';
import { expect, test } from 'vitest';
import { unstable_readConfig } from 'wrangler';
import { HOW_TOS } from '../created/owner.ts';
import { inFolderOf } from '../support/in-process.ts';
import { projectAt, scratchFolder } from '../support/project.ts';
import { blocksOf, PAGES } from './pages.ts';
import { shellProblem } from './shell.ts';

// Every fenced block of the docs is a whole file that a test builds, an excerpt of tested source, or read by its parser.

/** Other tests save the whole files of these pages into a project, apply their diffs, and check and test it. */
const FOLLOWED = ['AGENTS.md', ...[...Object.keys(HOW_TOS), 'apps', 'wrap-an-api'].map((name) => `docs/${name}.md`)];

/** The only blocks that are not code: drawings, an address that the page's test uses, and Cloudflare's button. */
const NOT_CODE = { 'docs/architecture.md': 'text', 'docs/wrap-an-api.md': 'text', 'docs/deploy.md': 'markdown' };

const unindented = (text) => `\n${text.trim().replace(/^ +/gm, '')}\n`;

const SOURCES = globSync([
  'src/**/*.ts',
  'packages/kit/test/fixtures/manual/**/*.{ts,sql,md}',
  'packages/kit/test/manual/*.{test.ts,json}',
  'packages/kit/test/browser/manual.test.ts',
]).map((file) => unindented(readFileSync(file, 'utf8')));

/** A blank line may stand for code that the page leaves out. */
function excerptProblem(code) {
  const paragraphs = code.split('\n\n').map(unindented);
  if (SOURCES.some((source) => paragraphs.every((paragraph) => source.includes(paragraph)))) return undefined;
  return 'No tested file has these lines. Keep them in packages/kit/test/fixtures/manual/, or test code in test/manual/.';
}

function wholeFileProblem({ page, path, code }) {
  if (!FOLLOWED.includes(page)) return 'No test builds the files of this page. Add it to HOW_TOS.';
  if (path.endsWith('.sql')) return undefined;
  const biome = ['node_modules/@biomejs/biome/bin/biome', 'check', '--write', `--stdin-file-path=${path}`];
  const { stdout } = spawnSync(process.execPath, biome, { input: code, encoding: 'utf8' });
  return stdout === code ? undefined : `A copy would fail npm run check, which wants:\n${stdout}`;
}

function diffProblem({ page, code }) {
  const applied = page === 'docs/apps.md' ? /^-.*\n\+.*\n$/ : /^ .*\n\+.*\n$/;
  return FOLLOWED.includes(page) && applied.test(code) ? undefined : 'No test applies this diff.';
}

const project = projectAt(scratchFolder());

/** Gives what wrangler says of a wrangler.toml with these lines, warnings included. */
async function tomlProblem(code) {
  const { output } = await inFolderOf(project, () => {
    project.write('wrangler.toml', stringify({ name: 'a', main: 'a.ts', ...parse(code) }));
    unstable_readConfig({ config: 'wrangler.toml' });
  });
  return output || undefined;
}

function settingsProblem(code) {
  const isEachLineRead = Object.keys(parseEnv(code)).length === code.trim().split('\n').length;
  return isEachLineRead ? undefined : 'Each line of .dev.vars is NAME=value.';
}

function problemOf(block) {
  const { page, language, code, path } = block;
  if (NOT_CODE[page] === language) return undefined;
  if (path) return wholeFileProblem(block);
  if (language === 'diff') return diffProblem(block);
  if (language === 'sh') return shellProblem(code);
  if (language === 'toml') return tomlProblem(code);
  if (language === 'ini') return settingsProblem(code);
  return excerptProblem(code);
}

test.for(PAGES.flatMap((page) => blocksOf(page)).map((block) => [block.place, block]))(
  'the block at %s is tested',
  async ([, block]) => expect(await problemOf(block)).toBeUndefined(),
);

test.for(PAGES)('every fence of %s belongs to a block', (page) => {
  const fences = readFileSync(page, 'utf8').match(/^[ >]*(```|~~~)/gm) ?? [];
  expect(fences).toHaveLength(2 * blocksOf(page).length);
});

test.for([
  ['ts', 'const untested = true;', 'No tested file'],
  ['', 'No language', 'No tested file'],
  ['text', 'Code in disguise', 'No tested file'],
  ['ts', '// src/a.ts\nexport {};', 'No test builds'],
  ['diff', ' a\n+b', 'No test applies'],
  ['toml', '[[r2_bucket]]\nbinding = "A"', 'r2_bucket'],
  ['toml', 'a = ', 'Invalid TOML'],
  ['ini', 'A: b', 'NAME=value'],
  ['sh', 'npm run keys', 'no such script'],
  ['sh', 'npm run key create ada', 'Put --'],
  ['sh', 'KEY=$(npm run -s key -- create ada --day 3)', "'--day'"],
  ['sh', 'npm run user -- ban ada', 'Usage'],
  ['sh', 'npm start -- --persist-in a', '--persist-in'],
  ['sh', 'echo a | npx wrangler secret set A', 'no such command'],
  ['sh', 'npx . a --empty', '--empty'],
  ['sh', 'yarn start', 'yarn'],
])('a wrong %s block is found: %j', async ([language, code, problem]) => {
  const [block] = blocksOf('docs/new.md', `A page.\n\n\`\`\`${language}\n${code}\n\`\`\`\n`);
  expect([block.place, await problemOf(block)]).toEqual(['docs/new.md:3', expect.stringContaining(problem)]);
});

test("the Worker of the excerpts has the kit's types", () => {
  const tsc = ['node_modules/typescript/bin/tsc', '-p', 'packages/kit/test/fixtures/manual'];
  expect(spawnSync(process.execPath, tsc, { encoding: 'utf8' })).toMatchObject({ status: 0, stdout: '' });
});
