import { SECOND } from '../src/base/time.ts';
import { fileIn, usageOf } from './backup/arguments.ts';
import { Progress } from './backup/progress.ts';
import { sourceOf } from './backup/source.ts';
import { takeBackup } from './backup/take.ts';
import { BackupWriter } from './backup/writer.ts';
import { readArguments } from './command.ts';
import { configOf } from './config.ts';
import { asOperator, OPERATOR_OPTIONS } from './operator.ts';

export const usage = usageOf('backup');

export async function run(args: string[]): Promise<void> {
  const own = { 'max-pause': { type: 'string' }, 'without-files': { type: 'boolean' } } as const;
  const { values, positionals } = readArguments({
    args,
    allowPositionals: true,
    options: { ...OPERATOR_OPTIONS, ...own },
  });
  const { 'max-pause': seconds, 'without-files': withoutFiles, ...choice } = values;
  const path = fileIn('backup', positionals);
  if (seconds !== undefined && !(Number(seconds) >= 1))
    throw new Error('--max-pause takes a number of seconds, from 1.');
  const options = { maxPause: seconds === undefined ? undefined : Number(seconds) * SECOND, withoutFiles };
  const server = `${configOf(choice).name}${choice.remote ? '' : ' (local)'}`;
  const source = sourceOf(choice);
  const file = new BackupWriter(path);
  process.on('exit', () => file.discard());
  const progress = new Progress();
  const backup = asOperator(choice, (send) => takeBackup(send, { server, source }, file, progress, options));
  const caveats = await backup.finally(progress.clear);
  file.finish(caveats);
  console.log(`Backed up ${server}: ${progress}.
${caveats.join('\n')}
${path} (${(file.bytes / 1e6).toFixed(1)} MB) holds your users' data, unencrypted. Keep it safe, and out of git.`);
}
