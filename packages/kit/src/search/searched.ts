import type { McpRequest } from '../call/mcp-request.ts';
import { catalogOf, type Definition } from '../define/catalog.ts';
import type { Tool } from '../define/tool.ts';
import type { SdkDefinition } from '../define/with-sdk.ts';
import { isOffered } from '../server/offers.ts';

/** MCP Apps lets a tool be its view's alone. A host keeps that one from the model, so the search must too. */
export function isForModels(tool: Definition): boolean {
  const visibility = 'phases' in tool ? Object(tool.phases._meta?.ui).visibility : undefined;
  return !Array.isArray(visibility) || visibility.includes('model');
}

/** The tool that `use_read_tool` and `use_write_tool` know by this name. A listed one keeps its own consent at the host. */
export function searchedTool(ctx: McpRequest, name: string): Tool | SdkDefinition | undefined {
  const catalog = catalogOf(ctx);
  const tool = catalog.find('tool', name) as Tool | SdkDefinition | undefined;
  return tool && catalog.isSearched(tool) && isForModels(tool) && isOffered(tool, ctx) ? tool : undefined;
}
