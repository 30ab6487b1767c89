import { type Call, quote, reach } from '@mcp-edge/kit';

/**
 * A workspace's name in a question. It comes from the object, because a read of D1 would be checked again at the commit.
 * This needs no access check of its own: the kit sends no question or result unless the handle is the caller's.
 */
export async function titleOf(call: Call, id: string): Promise<string> {
  const name = await reach(async () => call.env.WORKSPACES.getByName(id).nameOf(id));
  return name ? `the workspace ${quote(name)}` : `the workspace with no name (${id})`;
}
