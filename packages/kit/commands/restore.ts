import { fileIn, usageOf } from './backup/arguments.ts';
import { Progress } from './backup/progress.ts';
import { Restore } from './backup/put-back.ts';
import { requireBackup } from './backup/reader.ts';
import type { QuerySource } from './backup/revocations.ts';
import { querySource } from './backup/source.ts';
import { gatherBuild } from './build/gather.ts';
import { readArguments } from './command.ts';
import { migrate } from './database/migrate.ts';
import { asOperator, OPERATOR_OPTIONS } from './operator.ts';

export const usage = usageOf('restore');

export async function run(args: string[]): Promise<void> {
  const { values: choice, positionals } = readArguments({ args, allowPositionals: true, options: OPERATOR_OPTIONS });
  const path = fileIn('restore', positionals);
  const backup = await requireBackup(path);
  console.log(`Restoring ${backup.server} as of ${backup.taken_at}.`);
  const progress = new Progress();
  const migrations = { all: gatherBuild().migrations, apply: () => migrate(choice, { isTheRestore: true }) };
  const { source } = backup;
  const query: QuerySource = async (queries) => (source ? querySource(source, queries) : []);
  const restore = asOperator(choice, (send) => new Restore(send, migrations, progress).run(path, backup, query));
  const notices = await restore.finally(progress.clear);
  console.log(`Restored ${progress}.
${backup.caveats.join('\n')}`);
  for (const notice of notices) console.log(notice);
}
