import { addToAccount } from '../account/routes.ts';
import { type Connection, createConnection } from '../connections/connection.ts';
import type { ConnectionDefinition } from '../connections/definition.ts';
import { connectRoutes } from './routes.ts';
import { connectionsSection } from './section.ts';

/**
 * An outside API, reached as the user, their organisation or the server. List it under a tool's `uses`, so that a user who has not
 * connected is sent to the page before anything is asked or claimed.
 *
 * @example
 * const helpdesk = defineConnection({ name: 'helpdesk', baseUrl: 'https://api.helpdesk.example', auth: 'key' });
 * const ticket = await helpdesk.get(call, path`/tickets/${id}`, Ticket);
 */
export function defineConnection(definition: ConnectionDefinition): Connection {
  // Nothing else imports this folder, so a project without a connection bundles none of it.
  addToAccount(connectionsSection, connectRoutes);
  return createConnection(definition);
}
