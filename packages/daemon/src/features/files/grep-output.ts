// Turns what ripgrep prints into the lines of grep's result. ripgrep ends each file's name with a NUL.

import { withoutLastWord } from '../../platform/fs/lines.ts';
import { plural } from '../../platform/text.ts';

/** What ripgrep appends to a line that is longer than `--max-columns`. */
const CLIPPED_SUFFIX = / \[\.\.\. (omitted end of long line|\d+ more match(es)?)\]$/;

/** Which results to list. */
interface Page {
  offset: number;
  limit: number;
  /** The path to show for a name that ripgrep printed, or nothing if that file is to be left out. */
  shownName(name: string): string | undefined;
}

interface Listing {
  lines: string[];
  /** How many results there are. Counting may stop at the first one past the page. */
  total: number;
  summary: string;
}

/** Lists matching lines, each with the lines around it. */
export async function listLines(
  output: AsyncIterable<string>,
  { offset, limit, shownName }: Page,
  { before, after, numbered }: { before: number; after: number; numbered: boolean },
): Promise<Listing> {
  const files = new Map<string, string[]>();
  let total = 0;
  // ripgrep prints each file's lines together. `waiting` holds those that are shown only if the next match is.
  let file: { name: string; path?: string; shownUntil: number; waiting: string[] } | undefined;
  for await (const line of output) {
    const [, name, number, separator, text = ''] = /^([^\0]*)\0(\d+)([:-])(.*)$/s.exec(line) ?? [];
    if (name === undefined) continue;
    if (file?.name !== name) file = { name, path: shownName(name), shownUntil: 0, waiting: [] };
    if (file.path === undefined) continue;
    const isMatch = separator === ':';
    if (isMatch && ++total > offset + limit) break;

    const start = text.replace(CLIPPED_SUFFIX, '');
    const clipped =
      start === text ? text : `${withoutLastWord(start)}… [line clipped; grep -o in bash shows the match]`;
    file.waiting.push([file.path, ...(numbered ? [number] : []), clipped].join(separator));
    if (file.waiting.length > before + 1) file.waiting.shift();
    if (isMatch && total > offset) file.shownUntil = Number(number) + after;
    if (Number(number) <= file.shownUntil)
      files.set(file.path, [...(files.get(file.path) ?? []), ...file.waiting.splice(0)]);
  }
  const lines = [...files.keys()].sort().flatMap((path) => files.get(path) ?? []);
  const summary = `${plural(Math.min(total - offset, limit), 'line')} in ${plural(files.size, 'file')}`;
  return { lines, total, summary };
}

/** Lists the files that match, from the output of `--count`. */
export async function listFiles(
  output: AsyncIterable<string>,
  { offset, limit, shownName }: Page,
  { withCounts }: { withCounts: boolean },
): Promise<Listing> {
  const counts = new Map<string, number>();
  for await (const line of output) {
    const [name = '', count] = line.split('\0');
    const path = count && shownName(name);
    if (path) counts.set(path, Number(count));
  }
  const paths = [...counts.keys()].sort().slice(offset, offset + limit);
  if (!withCounts) return { lines: paths, total: counts.size, summary: plural(counts.size, 'file') };
  const sum = [...counts.values()].reduce((a, b) => a + b, 0);
  const summary = `${plural(sum, 'line')} in ${plural(counts.size, 'file')}`;
  const lines = paths.map((path) => `${path}:${counts.get(path)}`);
  return {
    lines: counts.size > 1 && lines.length > 0 ? [...lines, `[${summary}.]`] : lines,
    total: counts.size,
    summary,
  };
}
