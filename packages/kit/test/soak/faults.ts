import { Agent, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../src/base/time.ts';
import { CONNECTION_KEY, SIGNING_KEY } from '../../testing/runtime.ts';
import { message, replyOf } from '../../testing/wire.ts';

const CUT_EVERY = 40;
/** Longer than the leases that a kill leaves behind, and shorter than the time for which a keyless call is known. */
const PATIENCE = 90 * SECOND;
export const NEW_KEY = 'the-key-that-the-redeploy-puts-in-front';
const ROTATED = { SIGNING_KEYS: `${NEW_KEY},${SIGNING_KEY}`, CONNECTION_KEYS: `${NEW_KEY},${CONNECTION_KEY}` };

export const counts = { calls: 0, pages: 0, cut: 0, resent: 0, kills: 0, redeploys: 0 };

/** The way to a server that fails over a run of `total` calls. Each request is sent again until it has an answer. */
export async function withFaults(server, total) {
  const findInstances = () => Promise.all(['a', 'b'].map((name) => server.miniflare.unsafeGetDirectURL(name)));
  let instances = await findInstances();
  const restart = (how, counter) => async () => {
    await how();
    counts[counter]++;
    instances = await findInstances();
  };
  const kill = restart(server.crash, 'kills');
  // One after each tenth of the run. All are early, because a restart would hide growing memory.
  const restarts = [kill, kill, restart(() => server.redeploy(ROTATED), 'redeploys'), kill];
  let restarting = Promise.resolve();

  // workerd drops a connection after 5 idle seconds.
  const agent = new Agent({ keepAlive: true, timeout: 2 * SECOND });
  const { host } = new URL(server.origin);
  let turn = 0;

  /** Straight to the next instance, since `fetch` and the load balancer would take much of the machine's time. */
  function post({ method, headers, body }, isCut) {
    const { hostname, port } = instances[turn++ % instances.length];
    const options = { hostname, port, path: '/mcp', method, headers: { ...headers, host }, agent, timeout: PATIENCE };
    return new Promise((resolve, reject) => {
      const outgoing = request(options, (incoming) => {
        if (isCut) {
          counts.cut++;
          return outgoing.destroy(new Error('The reply was cut off.'));
        }
        const type = new Headers({ 'content-type': incoming.headers['content-type'] ?? '' });
        let text = '';
        incoming.setEncoding('utf8').on('error', reject);
        incoming.on('data', (chunk) => (text += chunk));
        incoming.on('end', () => resolve(replyOf(incoming.statusCode, type, text)));
      });
      outgoing.on('timeout', () => outgoing.destroy(new Error('The request timed out.')));
      outgoing.on('error', reject).end(body);
    });
  }

  async function untilAnswered(what, attempt) {
    const deadline = Date.now() + PATIENCE;
    for (let tries = 0; ; tries++) {
      const reply = await attempt(tries).catch((failure) => failure);
      if (!(reply instanceof Error || ['unavailable', 'outcome_unknown'].includes(reply.code))) return reply;
      await Promise.all([restarting, sleep(20 * tries)]);
      if (Date.now() > deadline) throw new Error(`${what} got no answer but this: ${reply.message ?? reply.body}`);
      counts.resent++;
    }
  }

  return {
    origin: server.origin,
    /** With `cut`, the first reply is lost for certain. */
    call(key, params, { cut = false } = {}) {
      const number = ++counts.calls;
      if (number % Math.ceil(total / 10) === 0) restarting = restarting.then(restarts.shift());
      const sent = message('tools/call', params, { key });
      return untilAnswered(params.name, (tries) => post(sent, tries === 0 && (cut || number % CUT_EVERY === 0)));
    },
    /** A browser's `fetch`. The body is read here, since a kill can cut that off too. */
    fetch(url, init) {
      counts.pages++;
      if (counts.pages % CUT_EVERY === 0 && String(url).startsWith(server.origin)) server.cutNextReply();
      return untilAnswered(url, async () => {
        const response = await fetch(url, { ...init, signal: AbortSignal.timeout(PATIENCE) });
        return new Response(await response.bytes(), response);
      });
    },
    /** New isolates with these settings. */
    redeploy: (settings) => restart(() => server.redeploy(settings), 'redeploys')(),
    /** Lets a restart that is under way finish, and starts no other. */
    async calm() {
      restarts.length = 0;
      await restarting;
    },
  };
}
