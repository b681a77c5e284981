import { relative } from 'node:path';
import { isInside } from './paths.ts';
import { anyGlobMatcher } from './patterns.ts';

/** Matches paths against the `paths` of a rule or skill. A pattern starts at `base`, and one for a folder covers its files. */
export function globMatcher(patterns: string[], base: string): (path: string) => boolean {
  const globs = patterns.map((pattern) => pattern.replace(/^\.?\/|\/$/g, '')).filter(Boolean);
  const matches = anyGlobMatcher(globs.flatMap((glob) => [glob, `${glob}/**`]));
  return (path) => isInside(path, base) && matches(relative(base, path));
}
