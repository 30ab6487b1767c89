import sql from 'sql-template-tag';
import { randomHex } from '../base/crypto.ts';
import type { Env } from '../base/env.ts';
import { withRetry } from '../base/retry.ts';
import { type Catalog, catalogOf } from '../define/catalog.ts';
import { erasureId } from '../storage/erasures.ts';
import { d1Store, type Row, type Statement, type Store, transact } from '../storage/store.ts';
import { Budget } from './budget.ts';
import type { Server } from './steps.ts';

/** It yields after each bounded piece of work, with the position from which a later step can go on. */
export type Stage = (erasing: Erasing, position: string) => AsyncGenerator<string>;

/** Another run has finished the erasure, or it has started over. */
export class Superseded extends Error {}

type Progress = { began_at: number; attempt: string; stage: string | null; position: string };

/** An erasure that is under way, as one of its steps sees it. */
export class Erasing {
  readonly env: Env;
  readonly catalog: Catalog;
  readonly origin: string;
  /** A user, or an organisation as `orgAsOwner` names it. */
  readonly owner: string;
  readonly progress: Progress;
  readonly budget = new Budget();
  readonly d1: Store;

  private constructor(server: Server, owner: string, progress: Progress) {
    this.env = server.env;
    this.catalog = catalogOf(server);
    this.origin = server.origin;
    this.owner = owner;
    this.progress = progress;
    this.d1 = this.budget.counting(d1Store(server.env.DB));
  }

  /** Undefined if there is nothing left to do. */
  static async resume(server: Server, owner: string): Promise<Erasing | undefined> {
    const id = erasureId(owner);
    const open = sql`FROM core_erasures WHERE id = ${id} AND user IS NOT NULL`;
    const [, , [progress] = []] = await withRetry(() =>
      transact(d1Store(server.env.DB), [
        sql`DELETE FROM core_erasure_progress WHERE id = ${id} AND began_at IS NOT (SELECT erased_at ${open})`,
        sql`INSERT OR IGNORE INTO core_erasure_progress (id, began_at, attempt) SELECT id, erased_at, ${randomHex(8)} ${open}`,
        sql`SELECT * FROM core_erasure_progress WHERE id = ${id}`,
      ]),
    );
    return progress && new Erasing(server, owner, progress as Progress);
  }

  /** For statements that are safe to repeat. A run that lags must not delete what the owner has made since the end. */
  async transact(statements: Statement[]): Promise<Row[][]> {
    const isCurrent = sql`
      SELECT 1 FROM core_erasure_progress JOIN core_erasures USING (id)
      WHERE id = ${erasureId(this.owner)} AND attempt = ${this.progress.attempt} AND began_at = erased_at`;
    const guard = { query: sql`SELECT 1 WHERE NOT EXISTS (${isCurrent})`, error: () => new Superseded() };
    return (await withRetry(() => transact(this.d1, [guard, ...statements]))).slice(1);
  }

  async save(stage: string, position: string): Promise<void> {
    if (stage === this.progress.stage && position === this.progress.position) return;
    await this.transact([
      sql`UPDATE core_erasure_progress SET stage = ${stage}, position = ${position} WHERE id = ${erasureId(this.owner)}`,
    ]);
    Object.assign(this.progress, { stage, position });
  }
}
