import type { Spelling } from '../../src/connections/spelling.ts';
import { branchesOf, typesOf } from './flatten.ts';
import { isTrue, keyword, type Node, text } from './openapi.ts';
import { COLLECTION_FORMAT } from './swagger.ts';

// From OpenAPI's `style` and `explode`, and Swagger's `collectionFormat`, to the kit's spellings.

const COLLECTIONS: Record<string, Spelling> = {
  csv: 'comma',
  ssv: 'space',
  tsv: 'tab',
  pipes: 'pipe',
  multi: 'repeat',
};
const DELIMITED: Record<string, Spelling> = { form: 'comma', spacedelimited: 'space', pipedelimited: 'pipe' };

/** A schema with no type may be anything. */
const mayBe = (schema: Node, type: string): boolean =>
  branchesOf(schema).some((branch) => typesOf(branch).length === 0 || typesOf(branch).includes(type));

const isCompound = (schema: Node) => mayBe(schema, 'array') || mayBe(schema, 'object');

/** For a query parameter, a cookie, or a form's field with its `encoding`. Undefined where every spelling gives the same. */
export function spellingOf(declared: Node, schema: Node): Spelling | undefined {
  if (declared.content) return isJson(declared) ? 'json' : undefined;
  if (!isCompound(schema)) return undefined;
  const collection = COLLECTIONS[keyword(declared[COLLECTION_FORMAT])];
  if (collection) return collection;
  const style = keyword(declared.style) || 'form';
  if (style === 'deepobject') return text(declared.name).endsWith('[]') ? 'brackets' : 'indices';
  if (!isTrue(declared.explode ?? style === 'form')) return DELIMITED[style] ?? 'comma';
  return mayBe(schema, 'object') ? 'spread' : 'repeat';
}

/** For a path or a header. Undefined for the usual, which joins by commas. */
export function styleOf(declared: Node, schema: Node): string | undefined {
  if (declared.content) return isJson(declared) ? 'json' : undefined;
  const collection = COLLECTIONS[keyword(declared[COLLECTION_FORMAT])];
  if (collection) return collection === 'comma' || collection === 'repeat' ? undefined : collection;
  const isExploded = isTrue(declared.explode) && isCompound(schema);
  if (keyword(declared.in) !== 'path') return isExploded && mayBe(schema, 'object') ? 'spread' : undefined;
  const operator = { label: '.', matrix: ';' }[keyword(declared.style)] ?? '';
  return operator || isExploded ? `{${operator}${text(declared.name)}${isExploded ? '*' : ''}}` : undefined;
}

const isJson = ({ content }: Node) => /json/i.test(Object.keys(Object(content))[0] ?? '');
