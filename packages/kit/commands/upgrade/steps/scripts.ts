import type { Move } from '../step.ts';

type Scripts = Record<string, string>;

const SETUP = 'npm run -s setup && ';

/** Parts of 0.2.0's `check`, for one that the owner has changed in the middle. The kit's command does all of them. */
const OLD_CHECKS = /tsc -p (scripts|src\/views) && |node scripts\/check-(tests|migrations)\.ts && /g;

/** Each npm script keeps its name. In one that the owner wrote or edited, only the calls of the old commands change. */
export function updateScripts({ project, starter, last, head, notice }: Move): void {
  const old: Scripts = JSON.parse(last.read('package.json')).scripts;
  const release: Scripts = JSON.parse(starter.read('package.json')).scripts;
  if (project.has('test/browser/vitest.config.ts')) release['test:browser'] = old['test:browser'] ?? '';

  const respelled = (line: string) =>
    Object.entries(old)
      .reduce((text, [name, was]) => text.replaceAll(withoutSetup(was), withoutSetup(release[name] ?? was)), line)
      .replace(OLD_CHECKS, '')
      .replace(/(node scripts\/tool-reference\.ts|mcp-edge docs) --check/, 'mcp-edge check')
      .replaceAll('node scripts/build-views.ts', 'mcp-edge build');

  project.editJson('package.json', (json) => {
    const own: Scripts = json.scripts;
    const added = Object.entries(release).filter(([name]) => !(name in old) && !(name in own));
    const taken = Object.keys(release).filter((name) => !(name in old) && name in own);
    json.scripts = Object.fromEntries([
      ...Object.entries(own).map(([name, line]) => [name, respelled(line)]),
      ...added,
    ]);
    notice(
      "You have scripts with the names of the kit's new commands. Yours stay, and the kit's can be given other names:",
      taken.map((name) => `${release[name]}`),
    );
  });

  const gone = last.paths.filter((path) => /^(scripts|test)\/.*\.ts$/.test(path) && !project.has(path));
  const callers = head.paths.filter(
    (path) => /^package\.json$|\.(ya?ml|sh)$|Makefile$/.test(path) && project.has(path),
  );
  notice(
    'These name files that are gone. Use the npm script of that command:',
    callers.flatMap((path) =>
      gone.filter((file) => project.read(path).includes(file)).map((file) => `${path}: ${file}`),
    ),
  );
}

const withoutSetup = (line: string) => line.replace(SETUP, '');
