import { KIT_INSTALLED } from '../../tailor/vendor.mjs';
import type { Move } from '../step.ts';

const OLD_BUILD = 'node scripts/build-views.ts';
const BUILD_TYPES = `"#build": ["./${KIT_INSTALLED}/config/build.d.ts", "./.wrangler/build.js"]`;
const SKILL_TYPES = `"skills/*": ["./${KIT_INSTALLED}/config/built-skill.d.ts", "./.wrangler/skills/*.js"]`;

/** Changes only the words that name the core, so that whatever the owner has set stays. */
export function adaptConfig({ project, starter, notice }: Move): void {
  const [, comment, command = '', watched] =
    /^(#.*)\n\[build]\ncommand = "(.*)"\n(watch_dir.*)/m.exec(starter.read('wrangler.toml')) ?? [];
  project.edit('wrangler.toml', (text) =>
    text
      .replace(/^# Bundles each MCP App view.*/m, `${comment}`)
      .replace(new RegExp(`^command.*${OLD_BUILD}.*`, 'gm'), /^watch_dir/m.test(text) ? '$&' : `$&\n${watched}`)
      .replaceAll(OLD_BUILD, command)
      // A deployed Worker keeps this secret. With the table there, wrangler refuses a first deploy and reads no OWNER_KEY.
      .replace(/^\[(env\.[\w-]+\.)?secrets]\r?\nrequired = \["SIGNING_KEYS"](\r?\n|$)+/gm, '')
      .replace(/^(required = \[)"SIGNING_KEYS", /gm, '$1'),
  );
  if (!project.read('wrangler.toml').includes(command))
    notice(`The command under [build] in wrangler.toml must also run: ${command}`);

  project.edit('tsconfig.json', (text) =>
    text
      .replace('"views/*"', `${BUILD_TYPES}, ${SKILL_TYPES}, $&`)
      .replace('./src/core/define/built-view.d.ts', `./${KIT_INSTALLED}/config/built-view.d.ts`)
      .replace(/"src\/views",\s*/, ''),
  );
  if (project.has('tsconfig.json') && !project.read('tsconfig.json').includes('#build'))
    notice(`Add to "paths" in tsconfig.json: ${BUILD_TYPES}, ${SKILL_TYPES}`);

  project.edit('biome.json', (text) =>
    text
      .replace(/\{\s*"path": "scripts\/lint\/(core-layers|public-paths)\.grit"[^}]*\},?/g, '')
      .replace(/,(\s*\])/g, '$1')
      .replace(/"plugins": \[\s*\],/, ''),
  );
  project.edit('vitest.config.ts', (text) =>
    text.replace(/(\.\/)?test\/support\/global-setup\.ts/, `${KIT_INSTALLED}/dist/testing/global-setup.js`),
  );
  project.edit(
    '.gitignore',
    (text) => `${text.trimEnd()}\n!vendor/mcp-edge-kit-*.tgz\n.env*\n!.env.example\n.*.local.toml\n`,
  );
  project.edit('.gitattributes', (text) => `${text.trimEnd()}\n*.tgz binary\n`);
}
