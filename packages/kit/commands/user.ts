import { orgAsOwner, orgBehind } from '../src/base/org.ts';
import { quote } from '../src/base/quote.ts';
import { readArguments } from './command.ts';
import { DATABASE_HELP } from './database/choice.ts';
import { withDatabase } from './database.ts';
import { OPERATOR_OPTIONS } from './operator.ts';
import { ORG_OPTION, orgOf } from './org-option.ts';
import { blockUser, unblockUser } from './user/blocks.ts';
import { eraseOrg, eraseUser, forgetParts, printExport } from './user/data.ts';
import { grantScopes, revokeScopes } from './user/grants.ts';
import { printUsers } from './user/list.ts';
import { summaryOf } from './user/show.ts';

export const usage = `Usage:
  npm run user -- list [--org ORG]
  npm run user -- show USER
  npm run -s user -- export USER > FILE
  npm run user -- erase USER
  npm run -s user -- export --org ORG > FILE
  npm run user -- erase --org ORG    all that is the organisation's, and nothing that is a member's own
  npm run user -- grant|revoke USER SCOPE [--org ORG]
  npm run user -- block|unblock USER
  npm run user -- forget PART...    lets erasures finish without a removed feature's part, as /health names it
USER is the name that tools see as call.user.
${DATABASE_HELP}
export and erase go through the server: --url URL names it, if it was deployed from another machine or runs on another port.`;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArguments({
    args,
    allowPositionals: true,
    options: { ...OPERATOR_OPTIONS, ...ORG_OPTION },
  });
  const [action, user, ...rest] = positionals.map((word) => word.normalize().trim());
  const org = orgOf(values);
  if (action === 'list' && !user) return printUsers(values, org);
  if (action === 'export' && org && user === undefined) return printExport(values, orgAsOwner(org));
  if (action === 'erase' && org && user === undefined) return eraseOrg(values, org);
  if (action === 'forget' && user) return forgetParts(values, [user, ...rest]);
  const scopes = rest.join().match(/[^\s,]+/g) ?? [];
  const takesScopes = action === 'grant' || action === 'revoke';
  const hasScopes = scopes.length > 0;
  if (!user || takesScopes !== hasScopes) throw new Error(usage);
  if (org && !takesScopes) throw new Error(`${action} is about a user in every organisation, and takes no --org.`);
  if (orgBehind(user) !== undefined)
    throw new Error(`${quote(user)} is no user's name. Give an organisation as --org ORG.`);

  if (action === 'show')
    return console.log(JSON.stringify(await withDatabase(values, (d1) => summaryOf(d1, user)), null, 2));
  if (action === 'export') return printExport(values, user);
  if (action === 'erase') return eraseUser(values, user);
  if (action === 'grant') return grantScopes(values, user, scopes, org);
  if (action === 'revoke') return revokeScopes(values, user, scopes, org);
  if (action === 'block') return blockUser(values, user);
  if (action === 'unblock') return unblockUser(values, user);
  throw new Error(usage);
}
