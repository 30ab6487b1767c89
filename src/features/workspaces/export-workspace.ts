import { defineTool, Refusal, randomId, reach, signLink } from '@mcp-edge/kit';
import * as z from 'zod';
import { exportHandle, LINK_LIFETIME } from './exports.ts';
import { workspaceHandle } from './workspace.ts';

export const exportWorkspace = defineTool({
  name: 'export_workspace',
  title: 'Export workspace',
  description:
    'Pack all files of a workspace into a ZIP, which is kept for 24 hours as the resource export://{export_id}. The download_url works for 15 minutes, and get_task gives a fresh one.',
  access: 'files:read',
  input: z.object({ workspace_id: workspaceHandle.as('viewer') }),
  output: z.object({ export_id: z.string(), download_url: z.string(), file_count: z.int(), size: z.int() }),
  async task({ workspace_id }, task) {
    const export_id = await task.step('Naming the export', () => randomId('export'));
    const packed = await task.step('Making the ZIP', async () => {
      const archive = await reach(async () =>
        task.env.WORKSPACES.getByName(workspace_id).exportTo(export_id, task.user),
      );
      if (!archive) throw new Refusal('expired', 'The workspace ended before it could be exported.');
      return { file_count: archive.file_count, size: archive.size };
    });
    // The handle is opened last, so that a failed export does not count towards the limit or replace an earlier one.
    await task.commit('Keeping the export', () => ({ opens: [exportHandle.open(task, export_id)], result: null }));
    return { export_id, ...packed };
  },
  present: (stored, server) => ({
    ...stored,
    download_url: signLink(server, `/exports/${stored.export_id}`, LINK_LIFETIME),
  }),
});
