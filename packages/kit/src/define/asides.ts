import * as z from 'zod';
import type { JsonSchema, Schema } from '../schema/schema.ts';

// Fields of a result that a model does not get as data. They are plain JSON until the reply is made, so a receipt or a
// task stores them like any other.

const MARK = 'x-aside';

type Aside = 'media' | 'view';

/**
 * An image or a sound, for a field of a tool's `output`, or a list of them. It goes to the host as content.
 * @example output: z.object({ total: z.number(), chart: Media })
 */
export const Media = z
  .object({ data: z.base64(), mimeType: z.string().regex(/^(image|audio)\/./) })
  .meta({ [MARK]: 'media' });

/**
 * Marks a field of a tool's `output` as its view's alone. The view finds it in the result's `_meta.view`.
 * @example output: z.object({ count: z.int(), rows: forView(z.array(Row)) })
 */
export const forView = <Field extends z.ZodType>(field: Field): Field => field.meta({ [MARK]: 'view' });

function asideOf(field: z.core.$ZodType): Aside | undefined {
  const own = z.globalRegistry.get(field)?.[MARK] as Aside | undefined;
  const { def } = field._zod;
  if (own) return own;
  if ('element' in def) return asideOf(def.element as z.ZodType) === 'media' ? 'media' : undefined;
  return 'innerType' in def ? asideOf(def.innerType as z.ZodType) : undefined;
}

export function asidesOf(output: Schema | undefined): [name: string, aside: Aside][] {
  return Object.entries(output instanceof z.ZodObject ? output.shape : {}).flatMap(([name, field]) => {
    const aside = asideOf(field);
    return aside ? [[name, aside] as [string, Aside]] : [];
  });
}

/** The output schema as it is listed. A mark that lies deeper would be ignored, and its data would reach the model. */
export function withoutAsides(json: JsonSchema, output: Schema): JsonSchema {
  const names = asidesOf(output).map(([name]) => name);
  const isListed = (name: string) => !names.includes(name);
  const listed = { ...json };
  if (json.properties)
    listed.properties = Object.fromEntries(Object.entries(json.properties).filter(([name]) => isListed(name)));
  if (json.required) listed.required = json.required.filter(isListed);
  if (JSON.stringify(listed).includes(`"${MARK}":`))
    throw new Error('Media and forView work only as fields of the outermost z.object({ … }).');
  return listed;
}
