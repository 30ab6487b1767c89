import { SIZE_PARAMETER } from '../../src/results/counting.ts';
import {
  AFTER_PARAMETER,
  CURSOR_PARAMETER,
  lettersOf,
  OFFSET_PARAMETER,
  PAGE_PARAMETER,
} from '../../src/results/cursor.ts';
import type { Argument } from './arguments.ts';
import { branchesOf, typesOf } from './flatten.ts';
import { text } from './openapi.ts';

/** APIs also use these names for the start of a period, or for a place. */
const AMBIGUOUS = /^(start|startat|from)$/;
const END = /^(end|endat|stop|to|until)$/;
const ABOUT_AN_OFFSET = /\b(offset|index|skip|pagination|paging|first (item|result|record|row|element|entry))/i;
const ABOUT_SOMETHING_ELSE = /\b(time|date|epoch|unix|(milli)?second|year|id\b|page (number|index|to))/i;

/** Which of an operation's query parameters says where a page starts, if one does. */
export function cursorParameterOf(query: Argument[]): string | undefined {
  const candidates = query.filter((each) => !AMBIGUOUS.test(lettersOf(each.sentAs)) || isOffset(each, query));
  const names = candidates.map(({ sentAs }) => sentAs);
  const kinds = [CURSOR_PARAMETER, OFFSET_PARAMETER, PAGE_PARAMETER, AFTER_PARAMETER];
  return kinds.flatMap((kind) => names.filter((name) => kind.test(lettersOf(name))))[0];
}

/** Its description says so, or it is a number that goes with a page's size and with no end. */
function isOffset({ schema }: Argument, query: Argument[]): boolean {
  const about = `${text(schema.description)} ${text(schema.format)}`;
  if (ABOUT_SOMETHING_ELSE.test(about)) return false;
  if (ABOUT_AN_OFFSET.test(about)) return true;
  const has = (kind: RegExp) => query.some(({ sentAs }) => kind.test(lettersOf(sentAs)));
  const types = branchesOf(schema).flatMap(typesOf);
  const isNumber = types.includes('integer') || types.includes('number');
  return isNumber && (has(SIZE_PARAMETER) || has(/^(count|num)$/)) && !has(END);
}
