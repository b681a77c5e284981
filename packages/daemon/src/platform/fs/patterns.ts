import picomatch from 'picomatch';

/** Escapes each of the characters, unless it is escaped already. */
function escaped(glob: string, characters: string): string {
  return glob.replace(/\\.|./gs, (token) => (token.length === 1 && characters.includes(token) ? `\\${token}` : token));
}

/**
 * The ways to read a glob. Web frameworks name folders `(shop)` and `[id]`, so brackets may be a set of characters or part
 * of a name. Parentheses are part of a name, unless they hold a choice as in `(a|b)`, or follow an operator as in `@(a)`.
 */
export function readingsOf(glob: string): string[] {
  const usual = glob.replace(/(?<![\\?*+@!])\([^()|]*\)/g, (group) => escaped(group, '()'));
  const segments = usual.split('/').map((segment) => (/[*?]/.test(segment) ? segment : escaped(segment, '[]')));
  return [...new Set([usual, segments.join('/'), escaped(usual, '[]'), escaped(glob, '()|'), escaped(glob, '[]()|')])];
}

/** Matches a path that any reading of any of the globs names. Without `posix`, picomatch takes `[!a]` to hold `a`. */
export function anyGlobMatcher(globs: string[]): (path: string) => boolean {
  const matches = picomatch(
    globs.flatMap((glob) => readingsOf(glob.normalize())),
    { dot: true, posix: true },
  );
  return (path) => matches(path.normalize());
}

/** Matches paths as ignore files do: a pattern with no slash matches a name at any depth. */
export function pathMatcher(pattern: string): (path: string) => boolean {
  const [, negation = '', glob = ''] = /^(!(?!\())?(.*)$/s.exec(pattern) ?? [];
  const matches = anyGlobMatcher([glob.includes('/') ? glob : `**/${glob}`]);
  return (path) => matches(path) !== Boolean(negation);
}

/** Matches a list such as `*.ts,*.js,!*.test.*`: a path must match one plain pattern, if there is any, and every negated one. */
export function pathListMatcher(list: string): (path: string) => boolean {
  const patterns = (list.match(/(?:\{[^{}]*\}|\[[^[\]]*\]|[^,])+/g) ?? []).map((pattern) => pattern.trim());
  // A comma between nested braces is not a separator, and one between plain names may be part of a file's name.
  if (patterns.length < 2 || patterns.includes('') || /\{[^}]*\{/.test(list)) return pathMatcher(list);
  const wanted = patterns.filter((pattern) => !pattern.startsWith('!')).map(pathMatcher);
  const allowed = patterns.filter((pattern) => pattern.startsWith('!')).map(pathMatcher);
  const whole = list.startsWith('!') ? () => false : pathMatcher(list);
  return (path) =>
    whole(path) ||
    ((wanted.length === 0 || wanted.some((matches) => matches(path))) && allowed.every((matches) => matches(path)));
}
