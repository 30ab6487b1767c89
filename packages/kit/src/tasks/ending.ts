import sql, { type Sql } from 'sql-template-tag';
import { AUDIT_RETENTION } from '../storage/audit.ts';
import { LEASE_ENDED } from '../storage/claims.ts';
import { freeMark } from '../storage/once.ts';
import { IS_KEYLESS } from '../storage/receipts.ts';
import type { ListState } from './each.ts';
import type { Outcome, Progress, TaskRecord } from './record.ts';
import type { TaskSpec } from './spec.ts';
import { type Step, stepKey } from './step.ts';

// What a task has done, read from its steps when it ends.

export const listKey = (name: string): string => `list:${name}`;

type Ending = Pick<TaskRecord, 'steps' | 'finishedSteps' | 'progress' | 'problems' | 'effects' | 'hasWritten'>;

function isUnknown({ outcome, isInDoubt, notes, kind }: Step): boolean {
  if (outcome) return outcome.failure?.code === 'outcome_unknown';
  // The task ended in the middle of this step.
  return Boolean(isInDoubt || (kind !== 'commit' && notes?.mayHaveWritten));
}

export function endingOf(
  storage: DurableObjectStorage,
  { status, outcome }: Pick<TaskRecord, 'status' | 'outcome'>,
): Ending {
  const all = Array.from(storage.kv.list<Step>({ prefix: stepKey('') }), ([key, { outcome, ...step }]) => ({
    ...step,
    name: key.slice(stepKey('').length),
    // Results can be long, and are not needed.
    outcome: outcome && { failure: outcome.failure },
  })).filter(({ kind }) => kind !== 'own');
  const done = all.filter((step) => step.outcome && !step.outcome.failure).sort((a, b) => (a.at ?? 0) - (b.at ?? 0));
  const unknown = all.filter(isUnknown);
  const failed = all.filter((step) => step.outcome?.failure && !isUnknown(step));

  const progress = progressOf(storage);
  // An item that a cancel has cut off was tried, and its outcome is unknown.
  if (progress && unknown.some((step) => step.kind === 'item' && !step.outcome))
    Object.assign(progress, { unknown: progress.unknown + 1, not_tried: progress.not_tried - 1 });

  // Bindings are not gated, so an empty record proves nothing unless a refusal says so too, or no step has run.
  const isEachRefused =
    all.every((step) => step.outcome?.failure?.definite) && (all.length > 0 || status === 'cancelled');
  const isRefused = outcome?.failure?.definite || isEachRefused;
  const hasWritten = all.some(({ notes }) => notes?.mayHaveWritten);
  return {
    steps: { done: done.length, failed: failed.length, unknown: unknown.length },
    finishedSteps: done.slice(-3).map(({ name }) => name),
    progress,
    hasWritten,
    problems: listsIn(storage)
      .flatMap(([name, { problems }]) =>
        problems.map(({ index, code, explanation }) => `${name} #${index + 1}: ${code}: ${explanation}`),
      )
      .slice(0, 10),
    effects: effectsOf(unknown.length > 0, Boolean(isRefused) && !hasWritten, outcome),
  };
}

function effectsOf(hasUnknownStep: boolean, didNothing: boolean, outcome: Outcome | undefined): Ending['effects'] {
  if (hasUnknownStep) return 'unknown';
  if (didNothing) return 'none';
  return outcome && !outcome.failure ? 'all' : 'some';
}

const listsIn = (storage: DurableObjectStorage) =>
  Array.from(
    storage.kv.list<ListState>({ prefix: listKey('') }),
    ([key, list]) => [key.slice(listKey('').length), list] as const,
  );

/** Of all the task's lists together. */
export function progressOf(storage: DurableObjectStorage): Progress | undefined {
  const lists = listsIn(storage);
  const sum = (count: keyof Progress) => lists.reduce((total, [, list]) => total + list[count], 0);
  if (lists.length === 0) return undefined;
  return {
    total: sum('total'),
    done: sum('done'),
    failed: sum('failed'),
    unknown: sum('unknown'),
    not_tried: sum('not_tried'),
  };
}

/** What D1 must learn of a task's end: for its `once` mark, its audit record, and a resend without a key. */
export function reportOf({ receipt, user, org, tool, createdAt, handles = [] }: TaskSpec, record: TaskRecord): Sql[] {
  const { id, effects, status } = record;
  if (!receipt || !effects || effects === 'all') return [];
  if (effects === 'none') {
    return [
      freeMark(receipt),
      sql`DELETE FROM receipts WHERE id = ${receipt} AND ${IS_KEYLESS}`,
      sql`UPDATE audit SET outcome = 'refused' WHERE id = ${receipt}`,
    ];
  }
  const note =
    effects === 'unknown'
      ? 'A step of its task has an unknown outcome.'
      : `Its task ${status === 'cancelled' ? 'was cancelled' : 'failed'} before its end.`;
  const subject = handles.map((handle) => handle.id).join(' ');
  const statements = [
    sql`UPDATE audit SET note = ${note} WHERE id = ${receipt} AND user != ''`,
    // A mark that is kept must be one that the operator can free.
    sql`INSERT INTO audit (id, at, user, org, tool, subject, note, operation, outcome)
        SELECT ${receipt}, ${createdAt}, ${user}, ${org}, ${tool}, ${subject}, ${note}, ${id}, 'outcome_unknown'
        WHERE ${effects === 'unknown'} OR EXISTS (SELECT 1 FROM core_once WHERE receipt = ${receipt})
        ON CONFLICT DO UPDATE SET outcome = excluded.outcome, operation = excluded.operation WHERE settled_at IS NULL`,
  ];
  if (effects !== 'unknown') return statements;
  // Until it is settled, the same call without a key must find this receipt, and the task's handles take no outside write.
  const keptUntil = createdAt + AUDIT_RETENTION;
  return [
    ...statements,
    sql`UPDATE receipts SET result = NULL, lease_until = ${LEASE_ENDED}, expires_at = ${keptUntil}
        WHERE id = ${receipt} AND ${IS_KEYLESS} AND result IS NOT NULL`,
    sql`UPDATE receipts SET expires_at = ${keptUntil} WHERE id = ${receipt} AND confirmation IS NOT NULL`,
    ...handles.map((handle) => sql`UPDATE handles SET claim = ${receipt} WHERE id = ${handle.id}`),
  ];
}
