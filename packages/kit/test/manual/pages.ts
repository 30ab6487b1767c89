import { globSync, readFileSync } from 'node:fs';

export const PAGES = globSync(['README.md', 'AGENTS.md', '{create,docs}/**/*.md'], { exclude: ['create/packed'] });

const FENCED = /^(?<indent>[ >]*)(?<fence>`{3,}|~{3,})(?<language>.*)\n(?<code>[\s\S]*?)^\k<indent>\k<fence>$/gm;

/** A page's fenced blocks. One that begins with a comment such as `// src/a.ts` is a whole file, and has that `path`. */
export function blocksOf(page, text = readFileSync(page, 'utf8')) {
  return Array.from(text.matchAll(FENCED), ({ index, groups: { indent, language, code } }) => ({
    page,
    place: `${page}:${text.slice(0, index).split('\n').length}`,
    language,
    code: code.replace(new RegExp(`^${indent}`, 'gm'), ''),
    path: /^(?:\/\/|--) ((?:src|test|migrations)\/\S+)\n/.exec(code)?.[1],
  }));
}
