import { existsSync, readdirSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { homeOf } from '@tether/protocol';
import picomatch from 'picomatch';
import { rootOf, type Scope, sandboxSetupOf } from '../../core/scope.ts';
import type { Rule } from '../../platform/config/rule.ts';
import { isInside, resolvePath } from '../../platform/fs/paths.ts';
import { readingsOf } from '../../platform/fs/patterns.ts';
import { ripgrep } from '../../platform/fs/ripgrep.ts';
import { workRoots } from '../../platform/sandbox/bounds.ts';
import { isBare } from './rules.ts';

/** A rule's pattern as a folder, with its links resolved, and a glob under it. */
interface PathPattern {
  base: string;
  glob: string;
  /** The pattern names no folder, so in a deny or ask rule it also applies outside the workspace. */
  unanchored: boolean;
}

/** For a session in a worktree, a rule applies to the worktree and also to the workspace, which the session can read. */
function compile(rule: Rule, scope: Scope): PathPattern[] {
  return [...new Set([rootOf(scope), scope.daemon.places.workspace])].map((root) => compileAt(root, rule, scope));
}

function compileAt(root: string, { pattern = '**', exact }: Rule, { env }: Scope): PathPattern {
  const resolved = (path: string): string => resolvePath(root, homeOf(env), path);
  if (exact !== undefined) return { base: resolved(exact), glob: '', unanchored: false };
  const trimmed = pattern.normalize().replace(/(?<=.)\/(\*\*)?$/, '');
  const anchored = pattern.replace(/\/$/, '').includes('/') || trimmed === '~';
  const [, base = '', glob = ''] = /^([^*?[{]*(?:\/|$))?(.*)$/s.exec(anchored ? trimmed : `**/${trimmed}`) ?? [];
  return { base: resolved(base), glob, unanchored: base === '' && glob.startsWith('**') };
}

const GLOB_OPTIONS = { dot: true, noextglob: true, nonegate: true, posix: true };

/**
 * The readings of a rule's glob, for picomatch and ripgrep alike. They include the glob as it stands, in which `(a)` is a
 * group. One that is no valid pattern is left out, because ripgrep would refuse the whole search.
 */
function ruleReadingsOf(glob: string): string[] {
  if (!/[()|[\]]/.test(glob)) return [glob];
  // ripgrep knows a choice such as `(a|b)` only as `{a,b}`, and not inside other braces.
  const asBraces = (choice: string): string => `{${choice.slice(1, -1).replaceAll('|', ',')}}`;
  const withBraces = glob.includes('{') ? glob : glob.replace(/\([^()|]*\|[^()]*\)/g, asBraces);
  // picomatch turns an invalid pattern into this expression, which matches nothing.
  const isValid = (reading: string): boolean => picomatch.makeRe(reading, GLOB_OPTIONS).source !== '$^';
  return [...new Set([glob, withBraces, ...readingsOf(glob)])].filter(isValid);
}

/** The returned function finds the outermost match among a path and its parents, as a rule for a folder covers its files. */
function matcher(pattern: PathPattern, isRestriction: boolean): (path: string) => string | undefined {
  const { base, glob, unanchored } = pattern;
  const matches = glob ? picomatch(ruleReadingsOf(glob), { ...GLOB_OPTIONS, nocase: isRestriction }) : undefined;
  return (path) => {
    const inside = isInside(path, base);
    if (!inside && !(unanchored && isRestriction)) return undefined;
    const root = inside ? base : '/';
    if (!matches) return root;
    let found: string | undefined;
    for (let dir = path; dir !== root; dir = dirname(dir)) if (matches(relative(root, dir).normalize())) found = dir;
    return found;
  };
}

/** Finds the first of the rules that names a path. */
export function pathRules(rules: Rule[], scope: Scope, isRestriction: boolean): (path: string) => Rule | undefined {
  const compiled = rules.map((rule) => {
    const tests = compile(rule, scope).map((pattern) => matcher(pattern, isRestriction));
    return { rule, tests };
  });
  return (path) => compiled.find(({ rule, tests }) => isBare(rule) || tests.some((test) => test(path)))?.rule;
}

/** The paths that the rules match now, for the sandbox. An unanchored pattern is looked for in the writable folders. */
export async function pathsMatching(rules: Rule[], scope: Scope & { signal: AbortSignal }): Promise<string[]> {
  const found = new Set<string>();
  const searches: PathPattern[] = [];
  for (const pattern of rules.flatMap((rule) => compile(rule, scope))) {
    const otherBases = pattern.unanchored ? workRoots(sandboxSetupOf(scope)) : [];
    if (pattern.glob) searches.push(pattern, ...otherBases.map((base) => ({ ...pattern, base })));
    else found.add(pattern.base);
  }
  for (const base of new Set(searches.map((search) => search.base).filter(existsSync))) {
    const here = searches.filter((search) => search.base === base);
    const tests = here.map((search) => matcher(search, true));
    // The search lists only files, so it would miss a folder that holds none.
    const entries = statSync(base).isDirectory() ? readdirSync(base) : [];
    for (const name of entries) for (const test of tests) if (test(join(base, name))) found.add(join(base, name));
    const globs = here
      .flatMap(({ glob }) => ruleReadingsOf(glob))
      .flatMap((glob) => [`--iglob=/${glob}`, `--iglob=/${glob}/**`]);
    for await (const line of ripgrep(['--files', '--no-ignore', ...globs], '.', base, scope)) {
      for (const path of tests.flatMap((test) => test(join(base, line)) ?? [])) found.add(path);
    }
  }
  return [...found];
}
