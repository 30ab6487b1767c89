import { parse, stringify } from 'devalue';

// How a backup writes a value of an object's `storage.kv`. Only `HandleObject` imports this, so a project with no objects
// does not bundle devalue.

export const valueToText = (value: unknown): string => stringify(value, REDUCERS);

export const valueFromText = (text: string): unknown => parse(text, REVIVERS);

// Key-value storage takes whatever can be cloned. These are the two such things that devalue refuses.

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

const REDUCERS = {
  Error: (value: unknown) =>
    value instanceof Error && { ...value, name: value.name, message: value.message, stack: value.stack },
  Entries: (value: unknown) => Object.hasOwn(Object(value), '__proto__') && Object.entries(Object(value)),
};

const REVIVERS = {
  Error: (fields: Error) => Object.assign(new (ERRORS.find(({ name }) => name === fields.name) ?? Error)(), fields),
  Entries: Object.fromEntries,
};
