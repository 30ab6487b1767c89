import type { CallToolResult } from '@modelcontextprotocol/server';
import { quote, RETRY_IS_SAFE, Refusal } from '../../base/refusal.ts';
import type { McpRequest } from '../../call/mcp-request.ts';
import { catalogOf } from '../../define/catalog.ts';
import type { TaskView } from '../../tasks/record.ts';
import { parseOutput, presented, toolResult } from '../result.ts';

/** Why a task failed, how far it got, and what to do next. Undefined unless it failed. */
export function failureOf(task: TaskView): Refusal | undefined {
  const { outcome, status, effects } = task;
  if (!outcome?.failure) return undefined;
  const { code, explanation } = outcome.failure;
  const sentences = [
    withoutAdviceForCalls(explanation, task),
    workText(task),
    status === 'failed' &&
      effects !== 'unknown' &&
      'This task has ended. To try again, make a new call with a new idempotency_key.',
  ];
  return new Refusal(code, sentences.filter(Boolean).join(' '), { whole: true });
}

/** Refusals are worded for a call. Two of their sentences are false of a task, which has spent its key and may have acted. */
function withoutAdviceForCalls(explanation: string, { effects, hasWritten, finishedSteps = [] }: TaskView): string {
  const text = explanation.replace(` ${RETRY_IS_SAFE}`, '');
  const mayHaveActed = effects === 'unknown' || hasWritten || finishedSteps.length > 0;
  return mayHaveActed ? text.replace(' Nothing was changed.', '') : text;
}

/** How far a task got that has ended. Undefined if it did all of its work, or none. */
function workText({
  progress,
  problems = [],
  steps,
  finishedSteps = [],
  effects,
  receipt,
}: TaskView): string | undefined {
  const parts = [];
  if (progress && progress.done < progress.total) {
    const { total, done, failed, unknown, not_tried } = progress;
    parts.push(`Of ${total} items: ${done} done, ${failed} failed, ${unknown} unknown, ${not_tried} not tried.`);
    parts.push(...problems.map((problem) => `[${problem}]`));
  } else if (steps && effects !== 'all' && steps.done + steps.unknown > 0)
    parts.push(`Of its steps: ${steps.done} done, ${steps.failed} failed, ${steps.unknown} unknown.`);
  if (finishedSteps.length > 0 && effects !== 'all')
    parts.push(
      `What the task had done stays done, ending with: ${finishedSteps.map((name) => quote(name)).join(', ')}.`,
    );
  if (effects === 'unknown' && receipt)
    parts.push(`Check with the outside service before starting over. The operator can settle ${receipt}.`);
  return parts.join(' ') || undefined;
}

/** The name of a running task's step, or what went wrong in a task that has ended. */
export const statusText = (task: TaskView): string | undefined =>
  failureOf(task)?.message ?? task.statusMessage ?? (task.effects && workText(task));

/** What the tool would have answered, had it not been a task. */
export function finalResult(task: TaskView, ctx: McpRequest): CallToolResult {
  const tool = catalogOf(ctx).find('tool', task.tool);
  if (!tool || !('phases' in tool)) throw new Error(`The tool ${task.tool} no longer exists.`);
  const stored: unknown = JSON.parse(task.outcome?.json ?? 'null');
  const value = tool.phases.present ? tool.phases.present(stored, ctx) : stored;
  const result = tool.output
    ? presented(tool, { status: 'completed', task_id: task.id, ...(parseOutput(tool, value) as object) })
    : toolResult(tool, value);
  // The author's result may not mention the items that failed.
  const text = task.effects && workText(task);
  return text ? { ...result, content: [...(result.content ?? []), { type: 'text', text }] } : result;
}
