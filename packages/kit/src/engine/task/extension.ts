import { INTERNAL_ERROR } from '@modelcontextprotocol/server';
import { type DetailedTask, type Task, type TaskStore, TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { MINUTE, SECOND } from '../../base/time.ts';
import { guardRequest, toolError } from '../../call/boundary.ts';
import type { McpRequest } from '../../call/mcp-request.ts';
import { callTask } from '../../tasks/lookup.ts';
import type { TaskView } from '../../tasks/record.ts';
import { TASK_LIFETIME } from '../../tasks/spec.ts';
import { failureOf, finalResult, statusText } from './outcome.ts';

/** The SDK's extension, over one Durable Object for each task. The owner is the user, whatever the client. */
export function tasksExtension(ctx: McpRequest): TasksExtension {
  const store: TaskStore = {
    // The task has already been stored, together with its receipt.
    create: async ({ context }) => summaryOf(context?.task as TaskView),
    get: (id) =>
      guardRequest(ctx, async () => {
        const task = await callTask(ctx, id, { action: 'read' });
        return task && detailsOf(task, ctx);
      }),
    update: (id, responses) =>
      guardRequest(ctx, async () => Boolean(await callTask(ctx, id, { action: 'answer', responses }))),
    cancel: (id) => guardRequest(ctx, async () => Boolean(await callTask(ctx, id, { action: 'cancel' }))),
  };
  return new TasksExtension(store, { principal: () => ctx.principal?.user });
}

const summaryOf = (task: TaskView): Task => ({
  taskId: task.id,
  status: task.status,
  statusMessage: statusText(task),
  createdAt: new Date(task.createdAt).toISOString(),
  lastUpdatedAt: new Date(task.updatedAt).toISOString(),
  ttlMs: TASK_LIFETIME + (task.extraTime ?? 0),
  pollIntervalMs: pollInterval(task),
});

/** Each poll is a request that is paid for. Nothing happens before the next wake, and a long task is seldom near its end. */
function pollInterval({ status, wakeAt = 0, createdAt }: TaskView): number {
  const now = Date.now();
  const byAge = Math.min((now - createdAt) / 10, MINUTE);
  return Math.ceil(Math.max(SECOND, status === 'working' && wakeAt > now ? wakeAt - now : byAge));
}

function detailsOf(task: TaskView, ctx: McpRequest): DetailedTask {
  const { status } = task;
  const summary = summaryOf(task);
  const error = failureOf(task)?.message;
  if (status === 'input_required') return { ...summary, status, inputRequests: task.questions };
  if (status === 'failed') return { ...summary, status, error: { code: INTERNAL_ERROR, message: String(error) } };
  if (status === 'completed') return { ...summary, status, result: error ? toolError(error) : finalResult(task, ctx) };
  return { ...summary, status };
}
