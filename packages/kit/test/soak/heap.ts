import { once } from 'node:events';
import { MINUTE } from '../../src/base/time.ts';

/** The megabytes that an instance's isolate still holds after a full collection, by its inspector. */
export async function liveHeapOf({ miniflare }, instance) {
  const url = new URL(`/core:user:${instance}`, await miniflare.getInspectorURL());
  const socket = new WebSocket(url, { headers: { Origin: 'http://localhost' } });
  await once(socket, 'open');
  const ask = (id, method) =>
    new Promise((resolve, reject) => {
      setTimeout(reject, MINUTE, new Error(`The inspector did not answer ${method}.`)).unref();
      socket.addEventListener('message', ({ data }) => JSON.parse(data).id === id && resolve(JSON.parse(data).result));
      socket.send(JSON.stringify({ id, method }));
    });
  // A snapshot starts with a collection, which workerd does not do on request.
  await ask(1, 'HeapProfiler.takeHeapSnapshot');
  const { usedSize } = await ask(2, 'Runtime.getHeapUsage');
  socket.close();
  return usedSize / 2 ** 20;
}
