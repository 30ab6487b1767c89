import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { $RefParser } from '@apidevtools/json-schema-ref-parser';
import { parse as parseYaml } from 'yaml';
import { quote } from '../../src/base/refusal.ts';
import { MINUTE } from '../../src/base/time.ts';
import { type Node, OpenApi, record, text } from './openapi.ts';
import { fromSwagger } from './swagger.ts';
import { falseSpaceIn, requireSound, TOO_DEEP } from './text-faults.ts';

/** Reads Swagger 2.0 or OpenAPI 3, as JSON or YAML, from a file or a URL. */
export async function readDocument(source: string): Promise<OpenApi> {
  const url = /^(https?|file):\/\//i.test(source) ? new URL(source) : pathToFileURL(resolve(source));
  const document = record(await load(url));
  // YAML makes the number 2 of an unquoted 2.0.
  const isSwagger = /^2(\.0|$)/.test(text(document.swagger));
  if (!isSwagger && !/^3(\.|$)/.test(text(document.openapi)))
    throw new Error(
      `${source} is not an OpenAPI document: it has neither "openapi: 3.x" nor "swagger: 2.0" at its top.`,
    );

  const whole = await withOtherFiles(document, url);
  return new OpenApi(isSwagger ? fromSwagger(whole, url) : whole, whole, url);
}

async function load(url: URL): Promise<unknown> {
  const name = url.protocol === 'file:' ? fileURLToPath(url.href) : url.origin + url.pathname;
  try {
    const bytes = url.protocol === 'file:' ? await readFile(name) : await download(url);
    // YAML allows a lone CR as a line end, but the parser does not.
    const content = new TextDecoder('utf-8', { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
    if (/^\s*</.test(content)) throw new Error('It is HTML or XML. Give the JSON or YAML document itself.');
    const document = parse(content);
    requireSound(document, content);
    return document;
  } catch (failure) {
    const { message, cause } = failure as Error;
    throw new Error(`Could not read ${name}: ${cause instanceof Error ? cause.message : message}`);
  }
}

function parse(content: string): unknown {
  try {
    if (/^\s*\{\s*"/.test(content)) return JSON.parse(content);
    // Through JSON, so that no two places share an object, and an alias that holds itself is refused here.
    return JSON.parse(JSON.stringify(parseYaml(content, { merge: true, maxAliasCount: 10_000, logLevel: 'error' })));
  } catch (failure) {
    if (failure instanceof RangeError || Object(failure).code === 'RESOURCE_EXHAUSTION') throw new Error(TOO_DEEP);
    const hint = falseSpaceIn(content);
    throw hint ? new Error(`${hint} ${(failure as Error).message}`) : failure;
  }
}

async function download(url: URL): Promise<ArrayBuffer> {
  const response = await fetch(url, { signal: AbortSignal.timeout(MINUTE) });
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  return response.arrayBuffer();
}

/**
 * Takes in the files that the document refers to. Their text ends up in tools that anyone can list, so they must be in
 * its folder or, for a URL, at its origin. A reference to another site is left alone, and skips the operations that need it.
 */
async function withOtherFiles(document: Node, url: URL): Promise<Node> {
  if (!/"\$ref":"[^#]/.test(JSON.stringify(document))) return document;
  const home = new URL(url.protocol === 'file:' ? '.' : '/', url).href;
  const isLeftAlone = (path: string, value: unknown) => {
    const reference = text(record(value).$ref);
    // Under these, "x-…" is a name like any other.
    const isUnused =
      /(?<!\/properties|\/schemas|\/definitions|\/parameters|\/requestBodies)\/(examples?|x-[^/]*)$/i.test(path);
    return isUnused || (/^([a-z]+:|\/\/)/i.test(reference) && !reference.startsWith(home));
  };
  let problem: unknown;
  const read = async (file: { url: string }) => {
    const target = new URL(file.url, url);
    if (target.href.startsWith(home)) return load(target);
    throw new Error(
      `The document refers to ${quote(file.url, 200)}, which is outside ${home}. Bundle it into one file first.`,
    );
  };
  const noting = (file: { url: string }) =>
    read(file).catch((failure: unknown) => {
      problem = failure;
      throw failure;
    });
  const options = {
    resolve: { file: false, http: false, own: { order: 1, canRead: true, read: noting } },
    resolveExcludedPathMatcher: isLeftAlone,
    bundle: { excludedPathMatcher: isLeftAlone },
  };
  return $RefParser.bundle(url.href, document, options as object).then(record, (failure: unknown) => {
    // The library wraps the cause in words of its own.
    throw problem ?? failure;
  });
}
