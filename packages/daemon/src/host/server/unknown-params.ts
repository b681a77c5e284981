// Finds the keys in a request's params that its method's schema does not have, and would drop without a word.

import * as z from 'zod';

export interface UnknownParam {
  path: string;
  /** The known key that it is another spelling of, unless the request has that key too. */
  meant?: string;
}

function withoutSpelling(key: string): string {
  return key.replace(/[_-]/g, '').toLowerCase();
}

/** `value` must have passed the schema. */
export function* unknownParams(schema: z.core.$ZodType, value: unknown, prefix = ''): Generator<UnknownParam> {
  if (typeof value !== 'object' || value === null) return;
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable)
    yield* unknownParams(schema.unwrap(), value, prefix);
  else if (schema instanceof z.ZodArray && Array.isArray(value))
    for (const [index, each] of value.entries()) yield* unknownParams(schema.element, each, `${prefix}${index}.`);
  else if (schema instanceof z.ZodUnion) {
    const option = schema.options.find((each) => z.safeParse(each, value).success);
    if (option) yield* unknownParams(option, value, prefix);
  } else if (schema instanceof z.ZodObject) yield* unknownKeys(schema.shape, value, prefix);
}

function* unknownKeys(shape: z.ZodRawShape, value: object, prefix: string): Generator<UnknownParam> {
  let absent: Map<string, string> | undefined;
  for (const [key, each] of Object.entries(value)) {
    const known = Object.hasOwn(shape, key) ? shape[key] : undefined;
    if (known) yield* unknownParams(known, each, `${prefix}${key}.`);
    else {
      absent ??= new Map(Object.keys(shape).flatMap((name) => (name in value ? [] : [[withoutSpelling(name), name]])));
      yield { path: prefix + key.slice(0, 100), meant: absent.get(withoutSpelling(key)) };
    }
  }
}
