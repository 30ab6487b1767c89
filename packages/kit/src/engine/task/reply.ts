import type { CallToolResult } from '@modelcontextprotocol/server';
import { declaresTasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { isUnavailable } from '../../base/refusal.ts';
import { SECOND } from '../../base/time.ts';
import { toolError } from '../../call/boundary.ts';
import type { Round } from '../../call/round.ts';
import { requireTask } from '../../tasks/lookup.ts';
import type { TaskView } from '../../tasks/record.ts';
import { wakeSoon } from '../../tasks/wake.ts';
import { structured } from '../result.ts';
import { tasksExtension } from './extension.ts';
import { failureOf, finalResult } from './outcome.ts';

/** How long a client without the extension is kept waiting for the result. */
export const PATIENCE = 3 * SECOND;

/** Starts the task that a call has committed, and answers in the way that its client understands. */
export async function answerWithTask(committed: unknown, { ctx, sdk }: Round): Promise<CallToolResult> {
  const { task_id } = committed as { task_id: string };
  const hasExtension = declaresTasksExtension(sdk);
  const task = await requireTask(ctx, task_id, hasExtension ? 0 : PATIENCE).catch((failure: unknown): TaskView => {
    if (!isUnavailable(failure)) throw failure;
    // The task exists, so the truth is that it is on its way.
    ctx.defer(wakeSoon(ctx.env, task_id));
    const now = Date.now();
    const tool = String(ctx.message.name);
    return { id: task_id, tool, status: 'working', createdAt: now, updatedAt: now, questions: {} };
  });
  if (hasExtension) return tasksExtension(ctx).create(sdk, { context: { task } });

  ctx.refusal = failureOf(task);
  if (ctx.refusal) return toolError(ctx.refusal.message);
  if (task.status !== 'completed') return structured({ status: task.status, task_id });
  return withCompletionNote(finalResult(task, ctx), task_id);
}

/** A result keeps its own `status` or `task_id`. A model must not take those for the task's, and go on polling. */
function withCompletionNote(result: CallToolResult, id: string): CallToolResult {
  const { status = 'completed', task_id = id } = Object(result.structuredContent);
  if (status === 'completed' && task_id === id) return result;
  const text = `The task ${id} has completed, and this is its result. The status or task_id in it is the result's own, so do not call get_task.`;
  return { ...result, content: [...result.content, { type: 'text', text }] };
}
