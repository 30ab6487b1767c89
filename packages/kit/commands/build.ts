import { existsSync, globSync, readFileSync, statSync } from 'node:fs';
import { sep } from 'node:path';
import { parseJson } from '../src/base/json.ts';
import { SECOND } from '../src/base/time.ts';
import { gatherBuild } from './build/gather.ts';
import { buildModule, maySearch } from './build/search.ts';
import { importedSkills } from './build/skill-imports.ts';
import { writeIfChanged } from './build/write.ts';

export const usage = `Usage: mcp-edge build
Writes the views, skills and migrations as modules under .wrangler/. Wrangler runs this before every bundle.`;

export const BUILD_MODULE = '.wrangler/build.js';

/** The kit's tsconfig maps `#build`, `views/FEATURE/NAME` and `skills/FEATURE/NAME` to what this writes. */
export async function run(): Promise<void> {
  writeIfChanged(BUILD_MODULE, buildModule(gatherBuild(), maySearch()));
  // This is the only code of ours that a plain deploy runs.
  if (process.env.WRANGLER_COMMAND === 'deploy')
    for (const notice of (await import('./build/shared-names.ts')).sharedWithOtherCopies()) console.warn(notice);
  for (const [specifier, folder] of importedSkills())
    writeIfChanged(`.wrangler/${specifier}.js`, moduleOf(await (await import('./build/skill.ts')).buildSkill(folder)));
  for (const entry of globSync('src/features/*/views/*/main.{ts,tsx}')) {
    const [, , feature, , name] = entry.split(sep);
    await buildUnlessFresh(entry, `.wrangler/views/${feature}/${name}`);
  }
}

/** The build runs for each edit, and bundling a view is most of its time. */
async function buildUnlessFresh(entry: string, path: string): Promise<void> {
  const [output, record] = [`${path}.js`, `${path}.inputs.json`];
  const changedAt = (file: string) => statSync(file, { throwIfNoEntry: false })?.ctimeMs ?? Infinity;
  const times = existsSync(record) ? Object.entries(Object(parseJson(readFileSync(record, 'utf8')))) : [];
  if (times.some(([file]) => file === entry) && times.every(([file, time]) => changedAt(file) === time)) return;

  // File times can lag the clock, or be rounded to seconds.
  const settledBy = Date.now() - 2 * SECOND;
  const { html, inputs } = await (await import('./build/views.ts')).buildView(entry);
  writeIfChanged(output, moduleOf(html));
  // A file that was edited about now may have been read before the edit, so then nothing is recorded.
  const isSettled = inputs.every((file) => changedAt(file) < settledBy);
  const made = isSettled ? [entry, ...inputs, output].map((file) => [file, changedAt(file)]) : [];
  writeIfChanged(record, JSON.stringify(Object.fromEntries(made)));
}

const moduleOf = (value: unknown) => `export default ${JSON.stringify(value)};\n`;
