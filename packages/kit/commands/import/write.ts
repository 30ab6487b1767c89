import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import * as z from 'zod';
import { digest } from '../../src/base/crypto.ts';
import { parseJson } from '../../src/base/json.ts';
import { catalogOf } from '../catalog.ts';
import { writeReference } from '../tool-reference.ts';
import { bundleProject } from '../worker/project.ts';
import { AUTHS } from './connection.ts';
import { Draft, readText } from './draft.ts';
import { snapshotOf, writeSnapshots } from './snapshots.ts';
import { featureVariableOf } from './tool-file.ts';

const BIOME = fileURLToPath(new URL('bin/biome', import.meta.resolve('@biomejs/biome/package.json')).href);
/** Windows allows 32,000 characters in a command. */
const FILES_AT_ONCE = 250;
const FEATURES = 'src/features.ts';
const FEATURE_LIST = /(export const features\b[^=]*=\s*\[)([^\]]*)\]/;

/** What the last import did, so that the next can tell its own files from edited ones, and keep the tools' names. */
const Manifest = z.object({
  baseUrl: z.string(),
  auth: z.enum(AUTHS),
  search: z.boolean().optional(),
  /** Each tool's name, by method and path. */
  tools: z.record(z.string(), z.string().regex(/^\w+$/)),
  /** A digest of each file as it was written. */
  files: z.record(z.string(), z.string()),
});
type Manifest = z.output<typeof Manifest>;

const manifestPath = (name: string) => `src/features/${name}/imported.json`;

export function readManifest(name: string): Manifest | undefined {
  if (!existsSync(`src/features/${name}`)) return undefined;
  const manifest = Manifest.safeParse(parseJson(readText(manifestPath(name)) ?? '')).data;
  if (manifest) return manifest;
  throw new Error(
    `src/features/${name} exists, and has no imported.json to show that this command made it. Choose another --name.`,
  );
}

export const isEdited = (path: string, { files }: Pick<Manifest, 'files'>): boolean =>
  existsSync(path) && digest(readText(path)) !== files[path];

/** Writes the files, lists the feature, and brings what the checks compare up to date. If any step fails, all is undone. */
export async function writeFeature(
  name: string,
  files: Map<string, string>,
  manifest: Manifest | undefined,
  tools: string[],
): Promise<void> {
  const draft = new Draft();
  try {
    for (const [path, text] of files) draft.write(path, text);
    const listing = withFeature(readText(FEATURES) ?? '', name);
    if (listing) draft.write(FEATURES, listing);
    const sources = [...files.keys(), ...(listing ? [FEATURES] : [])];
    for (let at = 0; at < sources.length; at += FILES_AT_ONCE) format(sources.slice(at, at + FILES_AT_ONCE));
    if (manifest) {
      for (const path of files.keys()) manifest.files[path] = digest(readText(path));
      draft.write(manifestPath(name), `${JSON.stringify(manifest, null, 2)}\n`);
    }

    for (const path of ['docs/tools.md', ...tools.map(snapshotOf)]) draft.remember(path);
    const worker = await bundleProject();
    writeReference((await catalogOf(worker)).tools);
    await writeSnapshots(worker, tools);
  } catch (failure) {
    draft.undo();
    throw failure;
  }
}

function format(files: string[]): void {
  const args = [BIOME, 'check', '--write', '--linter-enabled=false', ...files];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8', maxBuffer: 2 ** 28 });
  if (status !== 0) throw new Error(`Formatting failed.\n${(stdout + stderr).slice(0, 4000)}`);
}

/** Undefined if it is listed already. */
export function withFeature(text: string, name: string): string | undefined {
  const exported = featureVariableOf(name);
  const from = `./features/${name}/index.ts`;
  if (text.includes(from)) return undefined;
  const isTaken = new RegExp(`\\b${exported}\\b`).test(text.replace(/\/\/.*|'.*?'/g, ''));
  const local = isTaken ? `${exported}Api` : exported;
  const listed = text.replace(FEATURE_LIST, (_, start: string, entries: string) => {
    // A list that the owner has written in another way takes a new entry safely only at its start.
    if (!/,\s*\n$/.test(entries.replace(/\/\/.*/g, ''))) return `${start}\n  ${local},${entries}]`;
    return `${start}${entries}  ${local},\n]`;
  });
  if (listed === text) throw new Error(`${FEATURES} has no "export const features = [ … ];" to add ${name} to.`);
  return listed.replace(
    /^(?=import |export )/m,
    `import { ${isTaken ? `${exported} as ${local}` : exported} } from '${from}';\n`,
  );
}
