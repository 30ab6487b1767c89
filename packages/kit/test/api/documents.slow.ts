import { expect, test } from 'vitest';
import { readDocument } from '../../commands/import/read.ts';
import { scratchFolder } from '../support/project.ts';
import { blankProject } from './blank-project.ts';
import { DOCUMENTS, download } from './public-documents.ts';

/** Nothing listens there, and the imported tests answer every request themselves. */
const NOWHERE = 'http://127.0.0.1:9';

const project = blankProject();
const downloads = scratchFolder();
const total = { imported: 0, chosen: 0 };

test.for(DOCUMENTS)('%s: operations are imported, or skipped with a reason', async ([name, spec, file, tags]) => {
  const path = download(spec, file, downloads);
  const chosen = tags ?? new Set((await readDocument(path)).operations.flatMap((operation) => operation.tags));

  const output = await project.imports(path, `--name=${name}`, `--base-url=${NOWHERE}`, `--tags=${[...chosen]}`);
  const [imported, all] = /Imported (\d+) of (\d+)/.exec(output).slice(1).map(Number);
  const skipped = output.match(/^Skipped .+: it.+$/gm) ?? [];
  console.log([`${name}: ${imported} of ${all}`, ...skipped].join('\n'));
  expect(imported + skipped.length).toBe(all);
  expect(imported / all).toBeGreaterThan(0.75);
  total.imported += imported;
  total.chosen += all;
});

test('all that was written passes npm run check', async () => {
  console.log(`In all: ${total.imported} of ${total.chosen}`);
  expect(total.imported / total.chosen).toBeGreaterThan(0.9);
  await project.succeeds('npm', ['run', 'check']);
});

test('and the catalog test', async () => {
  await project.succeeds('npm', ['test', '--', 'test/catalog'], { CI: 'true' });
});
