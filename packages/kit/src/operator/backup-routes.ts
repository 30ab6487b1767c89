import { Hono } from 'hono';
import type { App } from '../http/request-context.ts';
import { kindsWith } from '../storage/handle-kinds.ts';
import { objectOf } from '../storage/handles.ts';
import type { SavedTask } from '../tasks/saved.ts';

const files = () => import('./files.ts');

/** The Worker's part of backup and restore. What to read and write, and in which order, is in commands/backup/. */
export const backupRoutes = new Hono<App>()
  // Errors are not masked, since only the operator gets here.
  .onError((failure, c) => c.text(String(failure), 500))
  .post('/sql', async (c) => (await import('./operation.ts')).operate(c.env, await c.req.json()))
  .post('/kinds', (c) => c.json(kindsWith('object')))
  // Pauses these handles' objects, or with no `pause` lets them go on. Gives the handles that have one.
  .post('/pause', async (c) => {
    const { handles, pause } = await c.req.json<{ handles: string[]; pause?: string }>();
    const exist = await Promise.all(handles.map((handle) => objectOf(c.env, handle)?.pauseForBackup(handle, pause)));
    return c.json(handles.filter((_handle, at) => exist[at]));
  })
  .post('/tasks/read', async (c) => {
    const ids = await c.req.json<string[]>();
    const tasks = await Promise.all(ids.map((id) => c.env.TASKS.getByName(id).save(id)));
    return c.json(tasks.flatMap((json) => (json ? JSON.parse(json) : [])));
  })
  .post('/tasks/write', async (c) => {
    const tasks = await c.req.json<SavedTask[]>();
    await Promise.all(tasks.map((task) => c.env.TASKS.getByName(task.id).restore(JSON.stringify(task))));
    return c.body(null, 204);
  })
  .post('/files/bindings', async (c) => c.json((await files()).fileBindings(c.env)))
  .post('/files/list', async (c) => c.json(await (await files()).listFiles(c.env, await c.req.json())))
  .post('/files/read', async (c) => (await files()).readFile(c.env, await c.req.json()))
  .post('/files/write', async (c) => c.json(await (await files()).writeFile(c.env, await c.req.arrayBuffer())));
