import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { afterAll } from 'vitest';

export const OFFLINE = { WRANGLER_SEND_METRICS: 'false', CLOUDFLARE_CF_FETCH_ENABLED: 'false' };

const BIN = 'node_modules/@mcp-edge/kit/bin.js';

/** A folder that goes when the test file ends. Call it while tests are being collected. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'mcp-scratch-'));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Only what an owner edits, which is much quicker to copy and to lint. The kit is this checkout's. */
export function copyOfStarter(folder) {
  const names =
    '.gitignore README.md biome.json docs/tools.md migrations package-lock.json package.json scripts src tsconfig.json wrangler.toml';
  for (const name of names.split(' ')) cpSync(name, join(folder, name), { recursive: true });
  symlinkSync(resolve('node_modules'), join(folder, 'node_modules'));
  return committed(folder);
}

/** The files of this checkout as a repository with one commit, and no packages. */
export function committedCopy(folder) {
  const listed = execFileSync('git', ['ls-files', '-coz', '--exclude-standard'], { encoding: 'utf8' });
  for (const file of listed.split('\0').filter((path) => path && existsSync(path))) cpSync(file, join(folder, file));
  return committed(folder);
}

function committed(folder) {
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.test', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '--all'], [...identity, 'commit', '-m', 'Copy']])
    execFileSync('git', args, { cwd: folder, stdio: 'ignore' });
  return projectAt(folder);
}

/** A copy of the template as it was at a commit. It needs the repository's history. */
export function copyOfRelease(commit, folder) {
  mkdirSync(folder, { recursive: true });
  execFileSync('tar', ['-x', '-C', folder], {
    input: execFileSync('git', ['archive', commit], { maxBuffer: 2 ** 28 }),
  });
  return projectAt(folder);
}

export function projectAt(folder) {
  const project = {
    folder,
    has: (file) => existsSync(join(folder, file)),
    read: (file) => readFileSync(join(folder, file), 'utf8'),
    write(file, text) {
      mkdirSync(dirname(join(folder, file)), { recursive: true });
      writeFileSync(join(folder, file), text);
    },
    edit: (file, change) => project.write(file, change(project.read(file))),
    start: (args, env) => start(process.execPath, args, folder, env),
    /** Runs a Node script to its end. */
    node: (args, env) => project.start(args, env).ended,
    /** Starts one of the kit's commands as its own process, as `npm run` does. */
    command: (args, env) => project.start([BIN, ...args], { ...OFFLINE, ...env }),
    run: (command, args, env) => start(command, args, folder, env).ended,
  };
  return project;
}

function start(command, args, cwd, env) {
  const child = spawn(command, args, {
    cwd,
    env: { ...process.env, NO_COLOR: '1', ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const running = { child, stdout: '', output: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => {
    running.stdout += text;
    running.output += text;
  });
  child.stderr.setEncoding('utf8').on('data', (text) => {
    running.output += text;
  });
  running.ended = once(child, 'close').then(([status]) => ({ status, stdout: running.stdout, output: running.output }));
  return running;
}
