import { createHash } from 'node:crypto';
import {
  closeSync,
  existsSync,
  fsyncSync,
  ftruncateSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import type { Entry, Head } from './format.ts';

const PARTIAL = '.mcp-edge.partial';

/** A backup that was killed could not remove its partial file, which holds users' data. */
function removeAbandoned(folder: string): void {
  for (const name of readdirSync(folder).filter((each) => each.endsWith(PARTIAL))) {
    const pid = Number(name.slice(0, -PARTIAL.length).split('.').at(-1));
    if (!isRunning(pid)) rmSync(join(folder, name), { force: true });
  }
}

function isRunning(pid: number): boolean {
  try {
    // Signal 0 only asks whether the process exists.
    return process.kill(pid, 0);
  } catch (failure) {
    return (failure as NodeJS.ErrnoException).code !== 'ESRCH';
  }
}

/** Writes beside the file and renames at the end, so that a file of that name is always a whole backup. */
export class BackupWriter {
  readonly #path: string;
  readonly #partial: string;
  readonly #file: number;
  #hash = createHash('sha256');
  bytes = 0;

  constructor(path: string) {
    if (existsSync(path)) throw new Error(`${path} exists already. Give the backup a new name.`);
    if (!existsSync(dirname(path))) throw new Error(`There is no folder ${dirname(path)}.`);
    removeAbandoned(dirname(path));
    this.#path = path;
    this.#partial = `${path}.${process.pid}${PARTIAL}`;
    this.#file = openSync(this.#partial, 'ax', 0o600);
  }

  write(entry: Head | Entry): void {
    const line = JSON.stringify(entry);
    writeFileSync(this.#file, `${line}\n`);
    this.#hash.update(line);
    this.bytes += Buffer.byteLength(line) + 1;
  }

  /** Gives a function that takes back all that is written from here on. */
  mark(): () => void {
    const [bytes, hash] = [this.bytes, this.#hash.copy()];
    return () => {
      ftruncateSync(this.#file, bytes);
      this.bytes = bytes;
      this.#hash = hash.copy();
    };
  }

  finish(caveats: string[]): void {
    writeFileSync(this.#file, `${JSON.stringify({ sha256: this.#hash.digest('hex'), caveats })}\n`);
    fsyncSync(this.#file);
    closeSync(this.#file);
    renameSync(this.#partial, this.#path);
  }

  discard(): void {
    rmSync(this.#partial, { force: true });
  }
}
