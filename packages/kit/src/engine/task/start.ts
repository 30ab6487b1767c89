import { MissingRequiredClientCapabilityError } from '@modelcontextprotocol/server';
import { declaresTasksExtension, TASKS_EXTENSION_ID } from '@modelcontextprotocol/server/ext/tasks';
import sql from 'sql-template-tag';
import { type AppGrant, findAppGrant } from '../../auth/oauth/app-grant.ts';
import { OWNER } from '../../auth/owner-key.ts';
import { covers } from '../../auth/principal.ts';
import { isJson } from '../../base/canonical.ts';
import { randomId, sha256 } from '../../base/crypto.ts';
import { Refusal } from '../../base/refusal.ts';
import { canBeAsked } from '../../call/form.ts';
import type { McpRequest } from '../../call/mcp-request.ts';
import type { Round } from '../../call/round.ts';
import type { Tool } from '../../define/tool.ts';
import type { Change } from '../../storage/change.ts';
import { requireRoom } from '../../storage/handles.ts';
import { D1 } from '../../storage/location.ts';
import type { Attempt } from '../../storage/receipts.ts';
import { kitTable } from '../../storage/rows/tokens.ts';
import { storedJson, TASK_LIFETIME, type TaskSpec } from '../../tasks/spec.ts';

const MAX_RUNNING = 20;

export function requireTaskSupport({ phases }: Tool, { ctx, sdk }: Round): void {
  if (!phases.requireExtension || declaresTasksExtension(sdk)) return;
  const need = 'This tool needs a 2026-07-28 client with the Tasks extension.';
  if (ctx.era === 'legacy') throw new Refusal('invalid_input', need);
  throw new MissingRequiredClientCapabilityError(
    { requiredCapabilities: { extensions: { [TASKS_EXTENSION_ID]: {} } } },
    need,
  );
}

/**
 * Starting a task is a change like any other, so its key, confirmation and audit record need nothing new. Until it
 * ends it has a row in `handles`, which is what caps the running ones.
 */
export async function startTask(tool: Tool, round: Round, facts: unknown, attempt: Attempt): Promise<Change<unknown>> {
  const { ctx, sdk, args, identity, store } = round;
  const { user, org, scopes, origin, now } = round.call;
  const { keyHash, grant } = store.actor;
  const { membership, claimed = [] } = ctx.principal ?? {};
  const spec: TaskSpec = {
    tool: tool.name,
    access: tool.access,
    user,
    org,
    scopes,
    origin,
    createdAt: now,
    receipt: attempt.id,
    keyHash,
    ownerKeyHash: user === OWNER && !keyHash ? sha256(ctx.settings.OWNER_KEY ?? '') : undefined,
    grant,
    appGrant: await appGrantOf(ctx),
    ...(membership && { membership, isClaimed: covers(claimed, tool.access) }),
    arguments: args.json,
    facts: tool.phases.load && facts,
    defaults: Object.fromEntries(Object.entries(identity.defaults).filter(([, value]) => isJson(value))),
    handles: store.handles.map(({ id, role }) => ({ id, role })),
    canBeAsked: canBeAsked(ctx, 'form') && declaresTasksExtension(sdk),
    trace: ctx.trace?.carrier(),
  };
  const json = storedJson(spec, "A task's arguments may hold at most 1 MiB. Nothing was changed.");
  const id = randomId('task');
  const running = sql`
    SELECT * FROM handles WHERE owner = ${user} AND kind = 'core:task' AND expires_at > ${now} AND NOT finished`;
  const advice = 'Wait until one ends, or cancel one with tasks/cancel. get_task shows what each is waiting for.';
  return {
    at: D1,
    statements: [
      requireRoom(running, { kind: 'running task', perUser: MAX_RUNNING }, advice),
      sql`INSERT INTO ${kitTable('handles')} (id, kind, owner, created_at, expires_at)
          VALUES (${id}, 'core:task', ${user}, ${now}, ${now + TASK_LIFETIME})`,
      sql`INSERT INTO ${kitTable('task_orders')} VALUES (${id}, ${json})`,
      ...(org ? [sql`INSERT INTO ${kitTable('core_org_tasks')} VALUES (${id}, ${org})`] : []),
    ],
    result: { task_id: id },
  };
}

async function appGrantOf({ env, principal }: McpRequest): Promise<AppGrant | undefined> {
  if (!principal?.appGrant) return undefined;
  const found = await findAppGrant(env.OAUTH_KV, principal.appGrant);
  if (!found) throw new Refusal('forbidden', 'This app has been disconnected. Nothing was changed.');
  return found;
}
