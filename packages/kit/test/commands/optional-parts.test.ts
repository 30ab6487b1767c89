import { build } from 'esbuild';
import { expect, test } from 'vitest';

/** Which optional parts a module with these exports bundles, from the kit or from a library. */
async function partsIn(contents) {
  const { metafile } = await build({
    stdin: { contents, resolveDir: '.' },
    bundle: true,
    format: 'esm',
    conditions: ['workerd', 'worker', 'browser'],
    external: ['cloudflare:*', 'node:*', '#build'],
    metafile: true,
    write: false,
  });
  const bundled = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs));
  return [...new Set(bundled.flatMap((path) => OPTIONAL.exec(path) ?? []))].sort();
}

const OPTIONAL =
  /(?:src|ext)\/(?:events|skills|connect|results)\b|connections\/(?:oauth|request)\b|jobs\/webhook\b|http-link-header|devalue/;
const CONNECTIONS = ['connections/oauth', 'connections/request', 'http-link-header', 'src/connect'];
const BLANK = "export { createWorker, defineTool } from '@mcp-edge/kit';";

test.for([
  ['', []],
  ["export * from '@mcp-edge/kit/events';", ['ext/events', 'src/events']],
  ["export * from '@mcp-edge/kit/skills';", ['ext/skills', 'src/skills']],
  ["export { defineConnection } from '@mcp-edge/kit';", CONNECTIONS],
  ["export * from '@mcp-edge/kit';", [...CONNECTIONS, 'devalue', 'jobs/webhook', 'src/results'].sort()],
])('a Worker bundles only the optional parts that it names: %s', async ([contents, parts]) => {
  expect(await partsIn(BLANK + contents)).toEqual(parts);
});
