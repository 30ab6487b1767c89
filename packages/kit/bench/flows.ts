import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { command } from '../commands/command.ts';
import { connect, newClient, serveExamples } from './examples.ts';
import { cpuTimeOf, mainThreadTimeOf } from './process.ts';

// The examples' calls through the official client. The process also runs the local D1, KV and Durable Objects, which
// Cloudflare does not count against a request, so each figure is an upper bound.

type Arguments = Record<string, unknown>;

await command(async () => {
  const server = await serveExamples();
  const client = newClient();

  async function call(name: string, args: Arguments = {}): Promise<Arguments> {
    const { isError, content, structuredContent } = await client.callTool({ name, arguments: args });
    if (isError) throw new Error(`${name}: ${JSON.stringify(content)}`);
    return structuredContent as Arguments;
  }

  const table: Record<string, string> = {};
  async function measure(label: string, count: number, work: (index: number) => Promise<unknown>): Promise<void> {
    // The process's time is counted in ticks of 10 ms, which is too coarse for one request.
    const timeOf = count === 1 ? mainThreadTimeOf : cpuTimeOf;
    await sleep(300);
    const before = timeOf(server.pid);
    for (let index = 0; index < count; index++) await work(index);
    table[label] = ((timeOf(server.pid) - before) / count).toFixed(1);
  }

  try {
    await measure("an isolate's first request", 1, () => connect(client, server));
    await measure("an isolate's first tools/list", 1, () => client.listTools());
    await measure('whoami', 500, () => call('whoami'));
    await measure('search_products', 300, () => call('search_products', { query: 'mug' }));

    const baskets: Arguments[] = [];
    await measure('create_basket', 100, async () =>
      baskets.push({ basket_id: (await call('create_basket')).basket_id }),
    );
    await measure('add_item', 300, (n) =>
      call('add_item', { ...baskets[n % 100], sku: 'SED-01', idempotency_key: `${n}` }),
    );
    await measure('get_basket', 300, () => call('get_basket', baskets[0]));
    await measure('checkout_basket, both rounds', 100, (n) =>
      call('checkout_basket', { ...baskets[n], shipping: 'standard' }),
    );
    const view = { uri: 'ui://get_basket/view.html' };
    await measure('reading the view', 50, () => client.request({ method: 'resources/read', params: view }));

    const { workspace_id } = await call('open_workspace');
    const write = (path: string, content: string) => call('write_file', { workspace_id, path, content });
    const text = (bytes: number) => randomBytes(bytes * 0.75).toString('base64');
    async function exported(): Promise<Arguments> {
      const { task_id } = await call('export_workspace', { workspace_id, idempotency_key: crypto.randomUUID() });
      for (;;) {
        const { status, result, error } = await call('get_task', { task_id });
        if (status !== 'working') return (result as Arguments) ?? Promise.reject(new Error(String(error)));
      }
    }
    await measure('write_file, 1 KiB', 200, (n) => write(`${n}`, text(1024)));
    await measure('read_file, 1 KiB', 300, () => call('read_file', { workspace_id, path: '0' }));
    await measure('export_workspace, 200 KiB', 3, exported);
    await measure('delete_files, both rounds', 200, (n) => call('delete_files', { workspace_id, paths: [`${n}`] }));
    await measure('write_file, 1 MiB', 10, (n) => write(`${n}`, text(2 ** 20)));
    const uri = `export://${(await exported()).export_id}`;
    await measure('reading export://, 7.6 MiB', 3, () => client.readResource({ uri }));
    for (let n = 10; n < 20; n++) await write(`${n}`, text(2 ** 20));
    await measure('export_workspace, 20 MiB', 3, exported);
    console.log('CPU ms of the whole workerd process, local storage included');
    console.table(table);
  } finally {
    await client.close();
    await server.close();
  }
});
