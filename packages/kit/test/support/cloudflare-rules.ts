// What Cloudflare refuses in an upload, by its docs, its API's schema and the errors that wrangler knows.

const LIVE = [undefined, 'created', 'expecting-transfer'];

/** The Durable Object classes that have a namespace after this upload, with their kind of storage. */
const classesOf = ({ exports = {} }) =>
  Object.fromEntries(
    Object.entries(exports).flatMap(([name, { type, state, storage }]) =>
      type === 'durable-object' && LIVE.includes(state) ? [[name, storage]] : [],
    ),
  );

/** The first reason to refuse `worker`, as the API's error. `before` is what the account has under that name. */
export function faultOfUpload(worker, before, { databases, namespaces, buckets }) {
  if (worker.limits) return { code: 100328, message: 'CPU limits are not supported for the Free plan.' };
  const lacks = {
    d1: ({ database_id }) => !databases.some(({ uuid }) => uuid === database_id) && 10181,
    kv_namespace: ({ namespace_id }) => !namespaces.some(({ id }) => id === namespace_id) && 10041,
    r2_bucket: ({ bucket_name }) => !buckets.some(({ name }) => name === bucket_name) && 10085,
  };
  for (const binding of worker.bindings) {
    const code = lacks[binding.type]?.(binding);
    if (code) return { code, message: `The ${binding.type} of the binding ${binding.name} was not found.` };
    if (binding.type === 'ratelimit' && ![10, 60].includes(binding.simple.period))
      return { code: 10021, message: `The period of ${binding.name} must be 10 or 60.` };
    if (Buffer.byteLength(binding.text ?? '') > 5 * 1024)
      return { code: 10054, message: `The value of ${binding.name} is over 5 KB.` };
  }
  const details = exportFaults(worker, classesOf(before)).map(([name, scenario]) => ({
    class: name,
    scenario,
    message: scenario.replaceAll('_', ' '),
  }));
  if (details.length > 0) return { code: 100402, message: 'Exports could not be reconciled.', meta: { details } };
}

function exportFaults(worker, provisioned) {
  const { script, exports = {}, bindings } = worker;
  const [, listed = ''] = [...script.matchAll(/\bexport\s*\{([^}]*)\}/g)].at(-1) ?? [];
  const inCode = listed.split(',').map((entry) => entry.trim().split(/\s+/).at(-1));
  const live = classesOf(worker);
  const bound = bindings.flatMap(({ class_name, script_name }) => (class_name && !script_name ? class_name : []));

  function faultOf(name) {
    const isInCode = inCode.includes(name);
    if (name in live) {
      if (!isInCode) return 'config_export_not_in_code';
      if (name in provisioned) return provisioned[name] !== live[name] && 'storage_type_mismatch';
      return live[name] !== 'sqlite' && 'free_tier_requires_sqlite';
    }
    if (name in provisioned && !(name in exports))
      return isInCode ? 'provisioned_class_missing_from_config' : 'orphaned_provisioned_namespace';
    if (exports[name]?.state === 'deleted' && isInCode) return 'tombstone_delete_class_still_in_code';
    return bound.includes(name) && 'config_references_nonexistent_class';
  }
  const names = new Set([...Object.keys(exports), ...Object.keys(provisioned), ...bound]);
  return [...names].map((name) => [name, faultOf(name)]).filter(([, fault]) => fault);
}
