// A layer is one settings file, read into a flat list of entries so that it can be merged with the others.

import { closest, messageOf, TetherError } from '@tether/protocol';
import { parse, TomlError } from 'smol-toml';
import * as z from 'zod';
import { readTextFile } from '../fs/text-file.ts';
import { invisibleCharacterIn } from '../text.ts';

export type Table = Record<string, unknown>;

/** One value of one file, with the keys that lead to it. */
export interface Entry {
  keys: string[];
  value: unknown;
  file: string;
}

export interface Layer {
  entries: Entry[];
  warnings: string[];
  /** Set if the file could not be parsed. */
  isBroken?: true;
}

export function isTable(value: unknown): value is Table {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

export function entriesOf(value: unknown, file: string, keys: string[] = []): Entry[] {
  if (!isTable(value)) return [{ keys, value, file }];
  return Object.entries(value).flatMap(([key, inner]) => entriesOf(inner, file, [...keys, key]));
}

/** Reads and checks one file. It throws if a value is wrong, and only warns of a key that it does not know. */
export function readLayer(file: string, schema: z.ZodType): Layer {
  let text = '';
  let table: Table;
  try {
    text = readTextFile(file) ?? '';
    table = parse(text);
  } catch (error) {
    // The parser's further lines quote the file, which may hold a key.
    const [problem] = messageOf(error).split('\n');
    const position = error instanceof TomlError ? `${file}:${error.line}: ` : '';
    const hint = error instanceof TomlError ? invisibleCharacterIn(text, error.line) : '';
    throw new TetherError('INVALID_CONFIG', `${position}${problem}${hint && `.${hint}`}`);
  }
  const at = (keys: PropertyKey[]): string => `${file}:${lineOf(text, keys)}: ${keys.join('.')}`;
  const [issue] = schema.safeParse(table, { jitless: true }).error?.issues ?? [];
  if (issue) throw new TetherError('INVALID_CONFIG', `${at(issue.path)}: ${issue.message}`);

  const warnings = dropUnknown(schema, table, []).map(({ keys, known }) => {
    const nearest = closest(keys.at(-1) as string, known);
    const advice = nearest ? ` Did you mean ${[...keys.slice(0, -1), nearest].join('.')}?` : '';
    return `${at(keys)} is not a setting, and is ignored.${advice}`;
  });
  return { entries: entriesOf(table, file), warnings };
}

/** Deletes the keys that the schema does not know. Returns the path of each, with the keys that are valid there. */
function dropUnknown(schema: unknown, value: unknown, keys: string[]): { keys: string[]; known: string[] }[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault)
    return dropUnknown(schema.unwrap(), value, keys);
  if (!(schema instanceof z.ZodObject || schema instanceof z.ZodRecord || schema instanceof z.ZodArray)) return [];
  return Object.entries(value as Table).flatMap(([key, inner]) => {
    if (!(schema instanceof z.ZodObject))
      return dropUnknown(schema instanceof z.ZodArray ? schema.element : schema.valueType, inner, [...keys, key]);
    if (Object.hasOwn(schema.shape, key)) return dropUnknown(schema.shape[key], inner, [...keys, key]);
    delete (value as Table)[key];
    return [{ keys: [...keys, key], known: Object.keys(schema.shape) }];
  });
}

/** The parser keeps no positions, so this finds the shortest start of the file that has the key. */
function lineOf(text: string, keys: PropertyKey[]): number {
  const lines = text.split('\n', 1000);
  let linesWithoutKey = 0;
  for (let count = 1; count <= lines.length; count++) {
    try {
      const table = parse(lines.slice(0, count).join('\n'));
      if (keys.reduce<unknown>((inner, key) => (inner as Table | undefined)?.[key as string], table) !== undefined)
        return linesWithoutKey + 1;
      linesWithoutKey = count;
    } catch {
      // The cut fell inside a value.
    }
  }
  return keys.length > 0 ? lineOf(text, keys.slice(0, -1)) : 1;
}
