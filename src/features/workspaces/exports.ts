import {
  type App,
  DAY,
  defineHandle,
  defineResource,
  download,
  type Env,
  type Job,
  MINUTE,
  Refusal,
  reach,
  requireSignedLink,
  SECOND,
} from '@mcp-edge/kit';
import { Hono } from 'hono';
import * as z from 'zod';
import { MIB } from './workspace.ts';

const EXPORT_LIFETIME = DAY;
export const LINK_LIFETIME = 15 * MINUTE;
/** A link that is made just before its export expires must still work. */
export const ARCHIVE_TTL_SECONDS = (EXPORT_LIFETIME + LINK_LIFETIME) / SECOND;
/** Base64 and JSON make several copies of what is read inline, in a Worker of 128 MB. */
const MAX_INLINE_BYTES = 8 * MIB;

export const exportHandle = defineHandle({
  kind: 'export',
  lifetime: EXPORT_LIFETIME,
  fixed: true,
  perUser: 10,
  replacesOldest: true,
  remedy: 'An export is kept for 24 hours, or until you have 10 newer ones. Call export_workspace for a new one.',
});

/** KV's metadata. `users` are the export's maker and the workspace's owner. Erasing either one deletes the ZIP. */
export type Archive = { size: number; users?: string[]; isErased?: true };

async function requireArchive(env: Env, id: string) {
  const { value, metadata } = await reach(() => env.EXPORTS.getWithMetadata<Archive>(id, 'stream'));
  if (metadata?.isErased)
    throw new Refusal(
      'expired',
      "This export is gone, because its maker or the workspace's owner has erased their data.",
    );
  if (value && metadata) return { body: value, size: metadata.size };
  // KV may take a minute to show a new value in another location.
  throw new Refusal('unavailable', 'The export has not reached this location yet. Try again in a minute.');
}

export const exportResource = defineResource({
  name: 'export',
  description: 'A ZIP that export_workspace made. Over 8 MiB, use its download_url.',
  access: 'files:read',
  uri: 'export://{export_id}',
  input: z.object({ export_id: exportHandle.id }),
  mimeType: 'application/zip',
  async read({ export_id }, call) {
    await call.checkHandles();
    const { body, size } = await requireArchive(call.env, export_id);
    if (size <= MAX_INLINE_BYTES) return new Response(body).bytes();
    await body.cancel();
    throw new Refusal('limit_exceeded', 'This export is over 8 MiB. Use its download_url; get_task gives a fresh one.');
  },
});

export const downloads = new Hono<App>().get('/exports/:id', async (c) => {
  requireSignedLink(c.var.ctx);
  const id = c.req.param('id');
  return download(c, (await requireArchive(c.env, id)).body, { name: `${id}.zip`, type: 'application/zip' });
});

/** KV's list finds the exports that others made of their workspaces. Their handles find the newest, which KV may not list yet. */
export async function eraseExports(job: Job<string>): Promise<void> {
  const { EXPORTS } = job.env;
  const own = await job.rows<{ id: string }>(exportHandle.live(job));
  const ids = new Set(own.map(({ id }) => id));
  let cursor: string | undefined;
  do {
    const page = await reach(() => EXPORTS.list<Archive>({ cursor }));
    for (const { name, metadata } of page.keys) {
      if (metadata?.users?.includes(job.user)) ids.add(name);
      // So that a run which was cut off need not start over.
      if (metadata?.isErased) ids.delete(name);
    }
    cursor = page.list_complete ? undefined : page.cursor;
  } while (cursor);
  // An empty value takes the ZIP's place, so that a link can tell it from one that has not arrived yet.
  const erased = {
    expirationTtl: ARCHIVE_TTL_SECONDS,
    metadata: { size: 0, isErased: true } satisfies Archive,
  };
  for (const id of ids) await reach(() => EXPORTS.put(id, '', erased));
}
