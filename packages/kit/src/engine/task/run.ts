import { isPlainObject } from '../../base/json.ts';
import { Refusal } from '../../base/refusal.ts';
import type { Running } from '../../call/base-context.ts';
import type { Catalog } from '../../define/catalog.ts';
import { readUrlsOf } from '../../define/feature.ts';
import { inTask, onlyReading, withReadUrls } from '../../outside/gate.ts';
import { readArguments } from '../../schema/arguments.ts';
import { handleWithId } from '../../storage/handles.ts';
import type { TaskSpec } from '../../tasks/spec.ts';
import { Task } from '../../tasks/task.ts';

/** Calls the task's function as today's code defines it, with what the task was given when it began. */
export async function runTask(catalog: Catalog, spec: TaskSpec, { store }: Running, task: Task): Promise<unknown> {
  const tool = catalog.find('tool', spec.tool);
  const changed = new Refusal(
    'conflict',
    `The tool ${spec.tool} has changed since this task began, so it cannot go on.`,
  );
  if (!tool || !('phases' in tool) || !tool.phases.task) throw changed;
  const { task: run, load } = tool.phases;

  const args = readArguments(tool.input, spec.arguments);
  if (args.refusal && !load) throw changed;
  for (const handle of spec.handles?.map(({ id, role }) => handleWithId(id, role)) ?? args.handles) store.add(handle);
  const value = isPlainObject(args.value) ? { ...args.value, ...spec.defaults } : args.value;
  store.beginChange();
  const work = () =>
    onlyReading(inTask("a task's code outside its steps"), async () => {
      const result = await run(load ? spec.facts : value, task);
      await Task.finish(task);
      return result;
    });
  return store.running(() => withReadUrls(readUrlsOf(catalog.featureOf(tool), store.env), work));
}
