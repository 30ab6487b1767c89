import type * as z from 'zod';
import { isLongDecimal } from '../base/decimals.ts';
import { valueAt } from '../base/json.ts';

/**
 * Parses what an outside service sent. `exact` is the same JSON with each long decimal as text, if it has any. A field
 * gets that text if its schema takes it, and otherwise the nearest number, since a service cannot be asked to resend.
 */
export function parseFromService<T>(schema: z.ZodType<T>, json: unknown, exact: unknown): z.ZodSafeParseResult<T> {
  if (exact === undefined) return schema.safeParse(json);
  const asText = schema.safeParse(exact);
  if (asText.success) return asText;

  const mixed = structuredClone(exact);
  for (const { path } of asText.error.issues) {
    const parent = Object(valueAt(mixed, path.slice(0, -1)));
    const name = path.at(-1) ?? '';
    if (isLongDecimal(parent[name])) parent[name] = Number(parent[name]);
  }
  const asMixed = schema.safeParse(mixed);
  // A union's issue does not say which of its fields wants a number.
  return asMixed.success ? asMixed : schema.safeParse(json);
}
