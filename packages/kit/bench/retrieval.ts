import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { command } from '../commands/command.ts';
import { callTool } from './call.ts';
import { bundle, serve } from './serve.ts';

// How often `find_tools` has the right tool among its five, on the ToolE set of github.com/HowieHwong/MetaTool.

const [K1, B] = [1.5, 0.75];

/** Okapi BM25 as it is usually run: words in lower case, with no stemming and none left out. */
function plainBm25(descriptions: Record<string, string>): (query: string) => string[] {
  const wordsOf = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const tools = Object.entries(descriptions).map(([name, description]) => {
    // It gets the words of a name too, as ours does.
    const words = wordsOf(`${name.replace(/(?<=\p{Ll})(?=\p{Lu})/gu, ' ')} ${description}`);
    return { name, length: words.length, uses: Map.groupBy(words, (word) => word) };
  });
  const average = tools.reduce((sum, { length }) => sum + length, 0) / tools.length;
  return (query) => {
    const scores = new Map<string, number>();
    for (const word of wordsOf(query)) {
      const having = tools.filter(({ uses }) => uses.has(word));
      const rarity = Math.log(1 + (tools.length - having.length + 0.5) / (having.length + 0.5));
      for (const { name, length, uses } of having) {
        const count = uses.get(word)?.length ?? 0;
        const weight = (count * (K1 + 1)) / (count + K1 * (1 - B + (B * length) / average));
        scores.set(name, (scores.get(name) ?? 0) + rarity * weight);
      }
    }
    return [...scores].sort((a, b) => b[1] - a[1]).map(([name]) => name);
  };
}

/** The rows of a CSV file with the columns Query and Tool. */
const queriesIn = (csv: string) =>
  [...csv.matchAll(/(?:"((?:[^"]|"")*)"|([^,\n]*)),([^,\r\n]+)\r?(?:\n|$)/gy)]
    .slice(1)
    .map(([, quoted, plain = '', tool = '']) => ({ query: quoted?.replaceAll('""', '"') ?? plain, tool }));

await command(async () => {
  const [folder] = process.argv.slice(2);
  if (!folder) throw new Error('Usage: npm run bench:retrieval -- FOLDER, which is a clone of HowieHwong/MetaTool');
  const read = (file: string) => readFileSync(join(folder, 'dataset', file), 'utf8');
  const descriptions = JSON.parse(read('plugin_des.json'));
  const queries = queriesIn(read('data/all_clean_data.csv'));
  const unknown = queries.find(({ tool }) => !(tool in descriptions));
  if (unknown) throw new Error(`The set has no tool ${unknown.tool}.`);

  const script = bundle('packages/kit/bench/workers/retrieval.ts');
  const server = await serve(script, 0, { bindings: { DESCRIPTIONS: descriptions } });
  const rankers = {
    find_tools: async (query: string): Promise<string[]> =>
      (await callTool(server, 'find_tools', { query })).tools.map(({ name }: { name: string }) => name),
    'plain BM25': plainBm25(descriptions),
  };
  try {
    console.log(`${queries.length} queries over ${Object.keys(descriptions).length} tools`);
    for (const [name, rank] of Object.entries(rankers)) {
      const places: number[] = [];
      for (const { query, tool } of queries) places.push((await rank(query)).indexOf(tool));
      const share = (top: number) => (100 * places.filter((place) => place >= 0 && place < top).length) / places.length;
      console.log(`${name}: first ${share(1).toFixed(1)}%, in the top five ${share(5).toFixed(1)}%`);
    }
  } finally {
    await server.close();
  }
});
