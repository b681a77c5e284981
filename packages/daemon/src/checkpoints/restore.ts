import { chmodSync, mkdirSync, readdirSync, rmdirSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { messageOf } from '@tether/protocol';
import { isInside, realPath } from '../files/paths.ts';
import { applyChange } from '../files/safe-write.ts';
import { CONFLICT, equal, merged } from './merge.ts';
import { type Content, contentAt, LINK, lstatOf } from './versions.ts';

/** A change from `base` to `target` that is wanted in a file. */
export interface Move {
  base?: Content;
  target?: Content;
}

export interface Step {
  path: string;
  from?: Content;
  to?: Content;
}

export interface Plan {
  /** Deletions come first, since a file may have to make way for a folder. */
  steps: Step[];
  conflicts: { path: string; reason: string }[];
}

/** What stands where a file must be written, and is not about to go. */
function obstacle(path: string, leaving: Set<string>): string | undefined {
  const emptied = (dir: string): boolean =>
    readdirSync(dir, { withFileTypes: true }).every((entry) =>
      entry.isDirectory() ? emptied(join(dir, entry.name)) : leaving.has(join(dir, entry.name)),
    );
  for (let dir = dirname(path); dir !== '/'; dir = dirname(dir)) {
    if (leaving.has(dir)) return undefined;
    if (lstatOf(dir)?.isDirectory() === false) return `${dir} is no longer a folder`;
  }
  return lstatOf(path)?.isDirectory() && !emptied(path) ? 'a folder is in its place' : undefined;
}

/** Works out what each file would become. One that cannot take all of its moves is left as it is. */
export function planMoves(wanted: Iterable<[path: string, moves: Move[]]>): Plan {
  const steps: Step[] = [];
  const conflicts: Plan['conflicts'] = [];
  for (const [path, moves] of wanted) {
    let from: Content | undefined;
    try {
      // Behind a link there is some other file.
      from = realPath(dirname(path)) === dirname(path) ? contentAt(path) : undefined;
    } catch (error) {
      conflicts.push({ path, reason: messageOf(error) });
      continue;
    }
    const to = moves.reduce<ReturnType<typeof merged>>(
      (now, { base, target }) => (now === CONFLICT ? now : merged(now, base, target)),
      from,
    );
    if (to === CONFLICT)
      conflicts.push({
        path,
        reason: from ? 'it has been changed since, in a way that does not merge' : 'it has been deleted since',
      });
    else if (!equal(from, to)) steps.push({ path, from, to });
  }
  const deletions = steps.filter(({ to }) => !to);
  const leaving = new Set(deletions.map(({ path }) => path));
  const writes = steps.filter(({ path, to }) => {
    const reason = to && obstacle(path, leaving);
    if (reason) conflicts.push({ path, reason });
    return to && !reason;
  });
  return { steps: [...deletions, ...writes], conflicts };
}

/** Removes the folders around a deleted file that are empty now, and were made after `since`. */
export function pruneFolders(path: string, root: string, since: number): void {
  for (let dir = dirname(path); dir !== root && isInside(dir, root); dir = dirname(dir)) {
    const stats = lstatOf(dir);
    if (
      !stats?.isDirectory() ||
      (stats.birthtimeMs > 0 && stats.birthtimeMs < since - 20) ||
      readdirSync(dir).length > 0
    )
      return;
    rmdirSync(dir);
  }
}

/** Safe to repeat after a crash at any point. */
export function put(path: string, to: Content | undefined, journal: string): void {
  const from = contentAt(path);
  if (lstatOf(path)?.isDirectory()) {
    // A plan has made sure that only empty folders are left in it.
    if (to) removeEmpty(path);
  } else if (from && (!to || from.mode === LINK || to.mode === LINK)) rmSync(path);
  if (!to) return;
  if (to.mode === LINK) {
    mkdirSync(dirname(path), { recursive: true });
    symlinkSync(to.bytes, path);
    return;
  }
  const before = from?.mode === LINK ? undefined : from;
  if (!before?.bytes.equals(to.bytes)) {
    if (before && !(before.mode & 0o200)) chmodSync(path, before.mode | 0o200);
    applyChange({ path, before: before?.bytes, after: to.bytes }, journal);
  }
  if ((lstatOf(path)?.mode ?? 0) % 0o10000 !== to.mode) chmodSync(path, to.mode);
}

function removeEmpty(dir: string): void {
  for (const name of readdirSync(dir)) removeEmpty(join(dir, name));
  rmdirSync(dir);
}
