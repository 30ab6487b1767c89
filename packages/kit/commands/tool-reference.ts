import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { parseArgs } from 'node:util';
import type { Field, ToolSummary } from '../src/define/tool-summary.ts';
import { CORE_ARGUMENTS, CORE_TOOLS, isExcerpt, isProject, loadCatalog } from './catalog.ts';
import { examplesIn, manifestOf } from './tailor/examples.mjs';
import { Project } from './tailor/project.mjs';

export const usage = `Usage: npm run docs [-- --check]
Writes docs/tools.md from the tools' definitions. With --check, it fails if that page is out of date.`;

const FILE = 'docs/tools.md';

const PREAMBLE = `# Tools

\`npm run docs\` makes this page from the definitions in \`src/features/\`, and \`npm run check\` fails when it is out of
date. A \`write\` scope includes its \`read\` scope. A tool that asks first changes nothing until the user confirms.`;

export async function run(args: string[]): Promise<void> {
  const { values } = parseArgs({ args, options: { check: { type: 'boolean' } } });
  const { tools } = await loadCatalog();
  if (values.check) checkReference(tools);
  else writeReference(tools);
}

export function writeReference(tools: ToolSummary[]): void {
  mkdirSync(dirname(FILE), { recursive: true });
  writeFileSync(FILE, pageOf(tools));
  console.log(`Wrote ${FILE}`);
}

const pageOf = (tools: ToolSummary[]) => `${[PREAMBLE, ...tools.flatMap(section)].join('\n\n')}\n`;

export function checkReference(tools: ToolSummary[]): void {
  const text = pageOf(tools);
  const project = new Project('.');
  const saved = project.has(FILE) ? project.read(FILE) : undefined;
  if (saved === text) return;
  if (saved === undefined || !isProject() || ownPart(saved, project) !== ownPart(text, project))
    throw new Error(`${FILE} does not match the tools' definitions. Run: npm run docs`);
  console.log(`${FILE} is behind in what it says of the core or an example. To refresh it: npm run docs`);
}

/** The page without what an upgrade may change: the preamble, the core's arguments, results and tools, and the examples. */
function ownPart(page: string, project: Project): string {
  const theirs = [...CORE_TOOLS, ...examplesIn(project).flatMap((name) => manifestOf(project, name).tools)];
  return page
    .split(/^## /m)
    .slice(1)
    .filter((section) => !theirs.some((tool) => section.startsWith(`\`${tool}\``)))
    .flatMap((section) => section.trimEnd().split('\n'))
    .filter((line) => !CORE_ARGUMENTS.some((name) => line.startsWith(`| \`${name}\` |`)))
    .filter((line) => !(line.startsWith('Result: ') && isExcerpt(line.split('`'))))
    .join('\n');
}

function section(tool: ToolSummary): string[] {
  const audience = tool.scopeMeaning ? `${tool.audience} (${tool.scopeMeaning})` : tool.audience;
  return [
    `## \`${tool.name}\``,
    plain(tool.description),
    `**${plain([audience, ...tool.traits].join(' · '))}**`,
    argumentTable(tool.arguments),
    ...(tool.result?.length ? [`Result: ${tool.result.map(resultField).join(', ')}.`] : []),
  ];
}

function argumentTable(fields: Field[] | undefined): string {
  if (!fields) return 'Its arguments are in `tools/list`.';
  if (fields.length === 0) return 'It takes no arguments.';
  const rows = fields.map(
    ({ name, type, required, notes }) =>
      `| \`${name.replaceAll('|', '\\|')}\` | ${plain(type)} | ${required ? 'yes' : 'no'} | ${plain(notes)} |`,
  );
  return ['| Argument | Type | Required | Notes |', '| --- | --- | --- | --- |', ...rows].join('\n');
}

function resultField({ name, type, required }: Field): string {
  return `\`${name}\` (${plain(type)}${required ? '' : ', optional'})`;
}

/** One line that Markdown shows as it is. An underscore inside a word needs no escape. */
function plain(text: string): string {
  return text
    .trim()
    .replace(/\s+/g, ' ')
    .replace(/[\\`*<>[\]|&~$]|\b_|_\b|^[#+-]/g, '\\$&');
}
