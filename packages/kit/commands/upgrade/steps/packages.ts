import { install } from '../../tailor/npm.mjs';
import { sorted } from '../../tailor/vendor.mjs';
import { specifiersIn } from '../source-file.ts';
import type { Move } from '../step.ts';

const LISTS = ['dependencies', 'devDependencies'];

/** Drops the packages that only the core used, unless the owner imports one or has chosen its version. */
export function updatePackages({ project, starter, last, code }: Move): void {
  const old = JSON.parse(last.read('package.json'));
  const release = JSON.parse(starter.read('package.json'));
  const specifiers = code().flatMap((path) => specifiersIn(project, path));
  const isImported = (name: string) => specifiers.some((specifier) => `${specifier}/`.startsWith(`${name}/`));
  const dependsOn = (manifest: typeof old, name: string) => LISTS.some((list) => manifest[list]?.[name]);

  project.editJson('package.json', (json) => {
    const scripts = Object.values(json.scripts).join(' ').split(' ');
    for (const list of LISTS) {
      const isOnlyTheCores = ([name, range]: [string, string]) =>
        old[list][name] === range && !dependsOn(release, name) && !isImported(name) && !scripts.includes(name);
      const kept = Object.entries<string>(json[list] ?? {}).filter((entry) => !isOnlyTheCores(entry));
      const added = Object.entries<string>(release[list]).filter(
        ([name]) => !dependsOn(old, name) && !dependsOn(json, name),
      );
      json[list] = sorted(Object.fromEntries([...kept, ...added]));
    }
  });
  project.save();
  install('.');
}
