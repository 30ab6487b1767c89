import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

// Each maker's own document, from its npm package. All operations are imported, but for GitHub's, which go by tag.
const ALL = [
  ['github', '@octokit/openapi@23.0.2', 'generated/api.github.com.json', ['issues', 'pulls', 'gists', 'search']],
  ['blockfrost', '@blockfrost/openapi@0.1.93', 'openapi.yaml'],
  ['decentraland', '@dcl/catalyst-api-specs@3.8.0', 'lib/api.yaml'],
  ['dialogporten', '@digdir/dialogporten-schema@1.118.6', 'swagger.verified.json'],
  ['directus', '@directus/specs@15.2.0', 'dist/openapi.json'],
  ['figma', '@figma/rest-api-spec@0.43.0', 'openapi/openapi.yaml'],
  ['postcodes', '@ideal-postcodes/openapi@4.21.0', 'dist/openapi.yaml'],
  ['netlify', '@netlify/open-api@2.60.0', 'dist/swagger.json'],
  ['readme', '@readme/oas-examples@8.2.2', '3.1/json/readme.json'],
  ['rclone', 'rclone-openapi@1.75.0', 'openapi.json'],
  ['shipengine', 'shipengine-openapi@1.4.0', 'openapi.yaml'],
];

/** One with many bodies, one in Swagger 2.0, and one in YAML with many parameters. */
const USUAL = ['github', 'netlify', 'shipengine'];

export const DOCUMENTS = ALL.filter(([name]) => process.env.ALL_DOCUMENTS || USUAL.includes(name));

/** Gives the path of one file of a package. */
export function download(spec, file, folder) {
  const flags = ['--silent', '--prefer-offline', `--pack-destination=${folder}`];
  const tarball = execFileSync('npm', ['pack', ...flags, spec], { encoding: 'utf8' }).trim();
  execFileSync('tar', ['-xzf', join(folder, tarball), '-C', folder, `package/${file}`]);
  return join(folder, 'package', file);
}
