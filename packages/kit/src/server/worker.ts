import { env as bindings } from 'cloudflare:workers';
import { recordParts } from '../account/erasure-parts.ts';
import { type Step, type StepReply, takeStep } from '../account/steps.ts';
import type { Env } from '../base/env.ts';
import type { Identity } from '../base/identity.ts';
import { requireSettings } from '../base/settings.ts';
import { checkConnectedBy } from '../connections/definition.ts';
import { Catalog, type ToolSearch } from '../define/catalog.ts';
import type { Feature } from '../define/feature.ts';
import { getTask } from '../engine/get-task.ts';
import { runTask } from '../engine/task/run.ts';
import type { Build } from '../storage/build.ts';
import { Hub } from '../storage/hub.ts';
import { gateBinding } from '../storage/rows/binding.ts';
import { declareTables } from '../storage/rows/known-schema.ts';
import { migrateOnce } from '../storage/self-migration.ts';
import { TaskObject } from '../tasks/task-object.ts';
import { startWork, takeTurn, type Work, workIn } from '../tasks/work.ts';
import { createApp } from './app.ts';
import { type CoreJob, type Fault, runCoreJob } from './core-jobs.ts';
import { runScheduled } from './scheduled.ts';
import { warmUp } from './warm-up.ts';

// Before any feature is loaded, since one may prepare a statement at its top level.
gateBinding((bindings as Env).DB);

/** What src/index.ts exports: the Worker's handlers, and the kit's Durable Object classes. */
export interface WorkerParts {
  worker: {
    fetch(request: Request, env: Env, context: ExecutionContext): Response | Promise<Response>;
    scheduled(controller: ScheduledController, env: Env): Promise<void>;
  };
  TaskRunner: new (state: DurableObjectState, env: Env) => TaskObject;
  Hub: typeof Hub;
}

/** Builds the catalog, once for the isolate. A mistake in a definition is thrown from here, and so fails a deploy. */
export function createWorker(
  identity: Identity,
  features: Feature[],
  build: Build & { toolSearch?: ToolSearch },
): WorkerParts {
  const catalog = new Catalog(identity, features, [getTask], build.toolSearch);
  checkConnectedBy(catalog.restrictedScopes);
  declareTables(catalog.tables, build.migrations, [recordParts(catalog)]);
  const app = createApp(catalog, build);
  // Hono builds its router on the first match.
  app.router.match('POST', '/mcp');
  warmUp(bindings as Env);

  class TaskRunner extends TaskObject {
    constructor(state: DurableObjectState, env: Env) {
      super(state, env, { catalog, build, run: (...given) => runTask(catalog, ...given) });
    }

    /** One step of an export or an erasure, in an object that holds no task. */
    async takeStep(step: Step): Promise<StepReply> {
      await migrateOnce(this.env, build, step.origin);
      return takeStep(this.env, catalog, step);
    }

    /** One of the cron's own jobs, likewise. */
    async runCoreJob(name: CoreJob): Promise<Fault> {
      await migrateOnce(this.env, build);
      return runCoreJob({ env: this.env, catalog, origin: requireSettings(this.env).PUBLIC_URL ?? '' }, name);
    }

    /** An extension's background work, likewise. */
    startWork(work: Work): Promise<void> {
      return startWork(this.ctx.storage, work);
    }

    override alarm(): Promise<void> {
      const work = workIn(this.ctx.storage);
      if (!work) return super.alarm();
      return takeTurn(this.ctx.storage, async () => {
        await migrateOnce(this.env, build);
        const [extension, offers = []] = catalog.extensions.find(([{ id }]) => id === work.extension) ?? [];
        return extension?.work?.({ env: this.env, catalog }, work.key, offers);
      });
    }
  }
  async function scheduled(_controller: ScheduledController, env: Env): Promise<void> {
    await migrateOnce(env, build);
    await runScheduled(env, catalog);
  }
  return { worker: { fetch: app.fetch, scheduled }, TaskRunner, Hub };
}
