import { sentenceCase } from 'change-case';
import { bindingsOf } from './bindings.ts';
import { KIT_NAMES, literal, property, prose, variable } from './code.ts';
import { cursorParameterOf } from './paging.ts';
import type { Plan } from './plan.ts';
import { requestCode } from './request-code.ts';

export const fileOf = (tool: string): string =>
  `${tool.replaceAll('_', '-').replace(/^(index|connection)$/, '$1.tool')}.ts`;
export const featureVariableOf = (name: string): string => variable(name, 'feature');
export const variableOf = (tool: string): string => variable(tool, 'tool');

/** The source of one tool, before formatting. A write asks first, unless `asks` is false. */
export function toolFile(feature: string, name: string, plan: Plan, asks = true): string {
  const hasInput = plan.args.length > 0 || plan.fields !== undefined || plan.body?.isOpen === true;
  const summary = plan.summary.replace(/\.$/, '');
  const entries = [
    `name: '${name}'`,
    `title: ${literal(summary.length > 0 && summary.length <= 60 ? summary : sentenceCase(name))}`,
    `description: ${literal(plan.description)}`,
    `access: '${feature}:${plan.fields ? 'read' : 'write'}'`,
    'uses: [api]',
    ...(hasInput ? [`input: asGiven(() => ${plan.input.code})`] : []),
    'output: Excerpt',
    ...(plan.fields ? reading(plan, plan.fields) : [...(asks ? [confirmation(plan, hasInput)] : []), writing(plan)]),
  ];
  const definition = `export const ${variableOf(name)} = defineTool({\n${entries.join(',\n')},\n});\n`;
  return `${hasInput ? "import * as z from 'zod';\n" : ''}import { ${kitNamesIn(definition).join(', ')} } from '@mcp-edge/kit';
import { api } from './connection.ts';

${definition}`;
}

/** Texts are skipped, and so are the names of properties, and those of a path's template. */
function kitNamesIn(code: string): string[] {
  const bare = code.replace(/"(\\.|[^"\\])*"|`[^`]*`/g, (found) =>
    found.startsWith('`') ? ` ${found.match(/(?<=\$\{)styled\(/)?.[0] ?? ''}` : '""',
  );
  return KIT_NAMES.filter((name) => new RegExp(`(?<![\\w$'])${name}(?![\\w$:'])`).test(bare));
}

function reading(plan: Plan, fields: string): string[] {
  const bindings = bindingsOf(plan);
  const { path, options } = requestCode(plan, bindings);
  const cursor = cursorParameterOf(plan.query);
  const all = [
    property('fields', fields),
    'resume_from',
    ...(cursor ? [`cursor: ${literal(cursor)}`] : []),
    ...options,
  ];
  return [
    'annotations: { openWorldHint: true }',
    `run: (${bindings.parameter}, call) => readExcerpt(api, call, ${path}, { ${all.join(', ')} })`,
  ];
}

function writing(plan: Plan): string {
  const bindings = bindingsOf(plan);
  const { path, options } = requestCode(plan, bindings);
  return `async perform(${bindings.parameter}, call) {
    const reply = await api.send(call, '${plan.operation.method}', ${path}${options.length > 0 ? `, { ${options.join(', ')} }` : ''});
    return { result: excerpt(reply) };
  }`;
}

/** The question shows every argument that was given, since any of them may decide what is changed. */
function confirmation({ summary, operation }: Plan, hasInput: boolean): string {
  const action = literal(`${summary.replace(/[.?]$/, '') || prose(`${operation.method} ${operation.path}`, 200)}?`);
  return `confirm: ${hasInput ? `(args) => withArguments(${action}, args)` : `() => ${action}`}`;
}
