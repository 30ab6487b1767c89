import sql from 'sql-template-tag';
import { Refusal, reach } from '../base/refusal.ts';
import { withRetry } from '../base/retry.ts';
import { MissingScope } from '../call/boundary.ts';
import type { McpRequest } from '../call/mcp-request.ts';
import { unknownHandle } from '../storage/handle-check.ts';
import { kindOf } from '../storage/handle-ids.ts';
import { d1Store, select } from '../storage/store.ts';
import type { TaskView } from './record.ts';
import type { TaskReply, TaskRequest } from './task-object.ts';

/** One call to the task's object, which checks the owner and the scope of the tool that made the task. */
export async function callTask(ctx: McpRequest, id: string, request: TaskRequest): Promise<TaskView | undefined> {
  const { principal } = ctx;
  if (!principal || kindOf(id) !== 'task') return undefined;
  const reply: TaskReply = JSON.parse(
    await withRetry(() => reach(async () => ctx.env.TASKS.getByName(id).serve(id, principal, request))),
  );
  if (reply.needs) throw new MissingScope(reply.needs);
  if (reply.invalid) throw new Refusal('invalid_input', reply.invalid);
  return reply.task?.outcome ? withoutResultIfRemoved(ctx, principal.user, reply.task) : reply.task;
}

/** A result can hold fresh links, so it is only for someone who still belongs to the shared handles behind it. */
async function withoutResultIfRemoved({ env }: McpRequest, user: string, task: TaskView): Promise<TaskView> {
  const shared = (task.handles ?? []).flatMap(({ id, role }) => (role ? id : []));
  if (shared.length === 0 || task.outcome?.failure) return task;
  const lost = await select(
    d1Store(env.DB),
    sql`SELECT 1 FROM json_each(${JSON.stringify(shared)})
        WHERE NOT EXISTS (SELECT 1 FROM handles WHERE handles.id = value AND owner = ${user})
          AND NOT EXISTS (SELECT 1 FROM core_members WHERE handle = value AND user = ${user} AND role IS NOT NULL)`,
  );
  const explanation = 'What this task worked on is no longer shared with you.';
  return lost.length === 0
    ? task
    : { ...task, problems: undefined, outcome: { failure: { code: 'not_found', explanation } } };
}

export async function requireTask(ctx: McpRequest, id: string, waitFor?: number): Promise<TaskView> {
  const task = await callTask(ctx, id, { action: 'read', waitFor });
  if (!task)
    throw unknownHandle({ kind: 'task', remedy: 'A task is kept for 24 hours. Call the tool again for a new one.' });
  return task;
}
