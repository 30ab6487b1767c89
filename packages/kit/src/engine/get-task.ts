import * as z from 'zod';
import { Call } from '../call/call.ts';
import { Media } from '../define/asides.ts';
import { defineTool } from '../define/tool.ts';
import { bareId } from '../storage/handle-ids.ts';
import { requireTask } from '../tasks/lookup.ts';
import { failureOf, finalResult, statusText } from './task/outcome.ts';
import { PATIENCE } from './task/reply.ts';

/** Offered whenever some tool runs as a task. The task's object checks the owner and that tool's scope. */
export const getTask = defineTool({
  name: 'get_task',
  title: 'Get task',
  description:
    "Get a task's status, and its result once it is completed. Use it when a tool has answered with a task_id and the status working. It waits a few seconds for the task to end. A task is kept for 24 hours.",
  access: 'signed-in',
  input: z.object({
    task_id: z
      .string()
      .max(200)
      .transform(bareId)
      .pipe(z.string().startsWith('task_', 'must be the id of a task, which starts with "task_"'))
      .describe("The task's id."),
  }),
  output: z.object({
    task_id: z.string(),
    status: z.enum(['working', 'input_required', 'completed', 'failed', 'cancelled']),
    status_message: z.string().optional(),
    progress: z.record(z.string(), z.int()).optional().describe('Items: total, done, failed, unknown and not_tried.'),
    result: z.looseObject({}).optional(),
    error: z.string().optional(),
    media: z.array(Media).optional(),
  }),
  async run({ task_id }, call) {
    const ctx = Call.requestOf(call);
    const task = await requireTask(ctx, task_id, PATIENCE);
    const error = failureOf(task)?.message;
    const { status, progress } = task;
    if (error) return { task_id, status: 'failed' as const, progress, error };
    const summary = { task_id, status, status_message: statusText(task), progress };
    if (status !== 'completed') return summary;
    const { structuredContent, content } = finalResult(task, ctx);
    if (!structuredContent) return { ...summary, result: { content } };
    const media = content.filter((block) => block.type === 'image' || block.type === 'audio');
    return { ...summary, result: { ...structuredContent }, media };
  },
});
