import { entries, type Section, time } from '../account/section.ts';
import { orgBehind } from '../base/org.ts';
import { type Api, apis, isConnectionName, isPersonal } from '../connections/definition.ts';
import { connectPath } from '../connections/links.ts';
import { listConnections } from '../connections/records.ts';
import { catalogOf } from '../define/catalog.ts';
import { html } from '../http/page.ts';
import { d1Store, select } from '../storage/store.ts';
import { mayConnect, neededToConnect } from './access.ts';

export const connectionsSection: Section = {
  id: 'connections',
  title: 'Your accounts elsewhere',
  async render({ env, var: { ctx } }, principal) {
    const needsOrg = ({ connectedBy, baseUrl }: Api) => connectedBy || typeof baseUrl === 'function';
    const offered = [...apis.values()]
      .filter((api) => isPersonal(api) && (principal.org || !needsOrg(api)))
      .map(({ name }) => name);
    if (offered.length === 0) return undefined;
    const rows = await select(d1Store(env.DB), listConnections(principal));
    const since = new Map<string, number>();
    for (const row of rows) {
      const ownersOrg = orgBehind(String(row.user));
      const [name = '', org = ownersOrg] = String(row.name).split('@');
      const isInUse = org === principal.org && Boolean(ownersOrg) === Boolean(apis.get(name)?.connectedBy);
      if (isInUse && isConnectionName(name)) since.set(name, Number(row.connected_at));
    }
    const catalog = catalogOf(ctx);
    // Connections that the project no longer defines are listed too, so that they can be removed.
    const items = [...new Set([...offered, ...since.keys()])].map((name) => {
      const lacking = mayConnect(catalog, principal, name) ? undefined : neededToConnect(catalog, name);
      return entry(name, since.get(name), lacking);
    });
    return html`${entries(items, '')}
<p><small>Removing one deletes this server's copy of the credential, and revokes a grant where the service allows that. An API key works until you revoke it at that service.</small></p>`;
  },
};

function entry(name: string, since: number | undefined, lacking: string | undefined) {
  const title = apis.get(name)?.title ?? name;
  const path = connectPath(name);
  const control = since
    ? html`<form method="post" action="${path}/remove"><button aria-label="Remove ${title}">Remove</button></form>`
    : html`<a href="${path}" aria-label="Connect ${title}">Connect</a>`;
  return html`
<div>
  <p><strong>${title}</strong>${apis.get(name)?.connectedBy && ', for your whole organisation'}</p>
  <p><small>${since ? html`Connected ${time(since)}` : 'Not connected'}${lacking && `. To change that, sign in with ${lacking}.`}</small></p>
</div>
${!lacking && control}`;
}
