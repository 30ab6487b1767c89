import type { JsonSchema } from '../schema/schema.ts';

const TASK_FIELDS: Record<string, JsonSchema> = {
  status: { type: 'string', description: 'Until it is completed, call get_task with the task_id.' },
  task_id: { type: 'string' },
};

/** A task's tool may answer before its result exists, so only the status is certain. */
export function withTaskFields(json: JsonSchema): JsonSchema {
  if (json.type !== 'object') throw new Error("A task's output schema must be an object.");
  const properties = { ...TASK_FIELDS, ...json.properties };
  // A result's own field of the same name takes the place of ours once the task has completed.
  for (const [name, ours] of Object.entries(TASK_FIELDS)) {
    const own = json.properties?.[name];
    const description = 'Only while the task is not completed. Call get_task then.';
    if (typeof own === 'object') properties[name] = { anyOf: [own, { ...ours, description }] };
  }
  return { ...json, properties, required: ['status'] };
}
