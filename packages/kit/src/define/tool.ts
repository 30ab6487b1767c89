import type { ToolAnnotations } from '@modelcontextprotocol/server';
import * as z from 'zod';
import type { Access } from '../auth/principal.ts';
import type { Addressable, McpRequest } from '../call/mcp-request.ts';
import { CompiledSchema, type Parsed, type Schema } from '../schema/schema.ts';
import { TIME_FOR_APPROVERS } from '../storage/approvals.ts';
import { RECEIPT_LIFETIME } from '../storage/receipts.ts';
import { withoutAsides } from './asides.ts';
import { withRepeatArguments } from './repeat-arguments.ts';
import { withTaskFields } from './task-fields.ts';
import { titled } from './title.ts';
import type { Phases, ToolDefinition } from './tool-definition.ts';
import type { SdkDefinition } from './with-sdk.ts';

export interface Tool extends Addressable {
  kind: 'tool';
  phases: Phases;
  input: CompiledSchema;
  output?: CompiledSchema;
  title: string;
  annotations: ToolAnnotations;
  task: boolean;
  /** For a tool that only passes a call on: to which tool, and with what. If it gives nothing, its own `run` says why. */
  forward?(ctx: McpRequest): { target: Tool | SdkDefinition; arguments: Record<string, unknown> } | undefined;
}

const NO_ARGUMENTS = z.object({});

/**
 * A tool. Which phases it has sets its annotations, its added arguments, its audit and its rate limit.
 * @example
 * const discardDraft = defineTool({
 *   name: 'discard_draft',
 *   description: 'Delete a draft for good, after the user confirms.',
 *   access: 'drafts:write',
 *   input: z.object({ draft_id: draft.id }),
 *   confirm: () => 'Discard this draft?',
 *   commit: ({ draft_id }, call) => ({ statements: [draft.finish(call, draft_id)], result: 'Discarded.' }),
 * });
 */
export function defineTool<
  A extends Access,
  Input extends Schema = typeof NO_ARGUMENTS,
  Output extends Schema | undefined = undefined,
  Facts = Parsed<Input>,
  Stored = unknown,
  Keys extends string = string,
>(definition: ToolDefinition<A, Input, Output, Facts, Stored, Keys>): Tool {
  const phases = definition as Phases;
  requireCoherent(phases);
  const { name, description, access } = phases;
  const changes = !phases.run;
  const destructive = (phases.confirm ?? phases.approvers) !== undefined;
  // The receipt that spends an approval must outlive it.
  const receiptLifetime = phases.approvers && TIME_FOR_APPROVERS + RECEIPT_LIFETIME;
  const task = phases.task !== undefined;
  const input = new CompiledSchema(
    phases.input ?? NO_ARGUMENTS,
    'input',
    changes ? withRepeatArguments(phases) : undefined,
  );
  const output = phases.output && compileOutput(phases.output, task);
  const hints = {
    readOnlyHint: !changes,
    destructiveHint: changes && !phases.onlyAdds,
    idempotentHint: !changes,
    openWorldHint: phases.perform !== undefined || Boolean(phases.uses?.length),
    ...phases.annotations,
  };
  return {
    kind: 'tool',
    name,
    description,
    access,
    changes,
    destructive,
    receiptLifetime,
    task,
    phases,
    input,
    output,
    ...titled(name, { title: phases.title, annotations: hints }),
  };
}

const compileOutput = (output: Schema, isTask: boolean) =>
  new CompiledSchema(output, 'output', (json) => withoutAsides(isTask ? withTaskFields(json) : json, output));

/** An option that would be ignored is a guarantee that its author only thinks they have. */
function requireCoherent(phases: Phases): void {
  const { name, run, commit, perform, task, load, confirm, confirmBy, approvers, once, idempotent, quota } = phases;
  const mistakes = {
    'must have exactly one of run, commit, perform and task': [run, commit, perform, task].filter(Boolean).length !== 1,
    'has run, which only reads, so it cannot have load, confirm or once': run && (load ?? confirm ?? once),
    'has run, which only reads, so it cannot have approvers': run && approvers,
    'has approvers, which must be a function that gives a scope or undefined':
      approvers !== undefined && typeof approvers !== 'function',
    'has confirmBy, so it needs confirm': confirmBy && !confirm,
    'has a confirmBy other than "browser"': confirmBy && confirmBy !== 'browser',
    'is idempotent, which only a tool with perform can be': idempotent && !perform,
    'has a quota whose limit is no number, or that is not per "day" or "month"':
      quota && !(typeof quota.limit === 'number' && quota.limit >= 0 && ['day', 'month'].includes(quota.per)),
  };
  const mistake = Object.entries(mistakes).find(([, isMade]) => isMade)?.[0];
  if (mistake) throw new Error(`The tool ${name} ${mistake}.`);
}

/** Not part of `defineTool`: a schema may name one that is defined further down, and zod remembers what it first saw. */
export function requireListable({ name, input, output }: Tool): void {
  for (const [side, schema] of Object.entries({ input, output })) {
    const mistake = schema?.findMistake();
    if (mistake) throw new Error(`The ${side} of the tool ${name} cannot be listed. ${mistake}`);
  }
}
