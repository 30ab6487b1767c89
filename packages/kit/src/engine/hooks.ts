import { orQuestion } from '../call/boundary.ts';
import { withoutQuestions } from '../call/question.ts';
import type { Round } from '../call/round.ts';
import { catalogOf } from '../define/catalog.ts';
import { type Feature, type Hook, readUrlsOf } from '../define/feature.ts';
import { inTool, onlyReading, withReadUrls } from '../outside/gate.ts';
import { observeHandles } from '../storage/handle-ids.ts';
import type { Handle } from '../storage/handles.ts';
import { actingFor } from '../storage/rows/caller.ts';

type Next = Parameters<Hook>[2];

/** Runs a tool inside the features' hooks, the first feature's outermost. However often one calls `next`, it runs once. */
export function withHooks(round: Round, work: Next): ReturnType<Next> {
  const { target } = round.ctx;
  const catalog = catalogOf(round.ctx);
  const hooks = target ? catalog.hooksFor(target) : [];
  if (!target || hooks.length === 0) return work();
  const tool = { name: target.name, changes: target.changes === true, args: round.args.value };

  const asFeature = (feature: Feature | undefined, run: Next) => withReadUrls(readUrlsOf(feature, round.ctx.env), run);
  const inside =
    (next: Next, [hook, feature]: [Hook, Feature]) =>
    async () => {
      let reply: ReturnType<Next> | undefined;
      let hasUnchecked = false;
      const add = (handle: Handle) => {
        hasUnchecked = true;
        round.store.add(handle);
      };
      const once = () => {
        reply ??= orQuestion(next).finally(() => {
          // The tool has checked the handles that were parsed before it ran.
          hasUnchecked = false;
        });
        return reply;
      };
      try {
        const run = () =>
          onlyReading(inTool('a hook'), () => actingFor(round.store, () => hook(tool, round.call, once)));
        return await withoutQuestions('A hook cannot ask. Ask in the tool.', () =>
          observeHandles({ add }, () => asFeature(feature, run)),
        );
      } finally {
        if (hasUnchecked) await round.store.checkHandles();
      }
    };
  return hooks.reduceRight(inside, () => asFeature(catalog.featureOf(target), work))();
}
