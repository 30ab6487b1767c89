import { globSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { expect, test } from 'vitest';
import { inKit } from '../../commands/kit-folder.ts';

/** From the top. A folder imports only those after it, types included, so no circle can form. */
const LAYERS =
  `testing commands src/index.ts src/events src/search src/skills src/connect src/server src/operator src/account src/engine src/define src/jobs src/tasks
  src/results src/connections src/call src/auth src/http src/schema src/storage src/outside src/base`.split(/\s+/);

const layerOf = (path) => LAYERS.findIndex((layer) => `${path.replaceAll(sep, '/')}/`.startsWith(`${layer}/`));

test('a folder of the kit imports only the folders below it', () => {
  const files = globSync('{src,commands,testing}/**/*.ts', { cwd: inKit() });
  const upward = files.flatMap((file) =>
    [...readFileSync(inKit(file), 'utf8').matchAll(/(?:from |import |import\()'(\.[^'$]*)'/g)]
      .map(([, path]) => relative(inKit(), inKit(join(dirname(file), path))))
      .filter((target) => layerOf(target) < layerOf(file))
      .map((target) => `${file} imports ${target}`),
  );
  expect(files.filter((file) => layerOf(file) < 0)).toEqual([]);
  expect(upward).toEqual([]);
});
