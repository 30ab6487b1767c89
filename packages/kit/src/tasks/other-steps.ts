import type { Write } from '../outside/sent-writes.ts';
import { keyUsedTwice, NotSentAgain } from '../outside/write-record.ts';

// Each step has a record of its own. These notes let it see the two mistakes that lie between steps.

interface Note {
  operation: string;
  content: string;
  isIdempotent: boolean;
}

const keyNote = ({ target, ownKey }: Write) => `key:${target}:${ownKey?.slice(0, 300)}`;
const doubtNote = ({ content }: Write) => `doubt:${content}`;

/** Refuses a key that another step has spent, and a write that another step sent without learning what became of it. */
export function requireNewToTask(kv: SyncKvStorage, operation: string, write: Write): void {
  const byOther = (name: string) => {
    const note = kv.get<Note>(name);
    return note?.operation === operation ? undefined : note;
  };
  const sameKey = write.ownKey ? byOther(keyNote(write)) : undefined;
  if (sameKey && sameKey.content !== write.content) throw keyUsedTwice();
  if (byOther(doubtNote(write)) && !(sameKey?.isIdempotent && write.isIdempotent))
    throw new NotSentAgain('an earlier step sent it, and its outcome is not known');
}

export function noteForOtherSteps(kv: SyncKvStorage, operation: string, write: Write): void {
  const note: Note = { operation, content: write.content, isIdempotent: write.isIdempotent };
  const keep = (name: string, holds: boolean) => {
    if (holds && !kv.get(name)) kv.put(name, note);
    else if (!holds && kv.get<Note>(name)?.operation === operation) kv.delete(name);
  };
  if (write.ownKey) keep(keyNote(write), write.state !== 'refused');
  keep(doubtNote(write), write.state === 'unknown');
}
