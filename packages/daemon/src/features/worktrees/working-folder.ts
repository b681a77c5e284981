import { mkdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { errnoOf } from '@tether/protocol';
import { isInside, realPath } from '../../platform/fs/paths.ts';

/**
 * The folder of a worktree that stands for `cwd` in `root`. A worktree lacks a folder that is empty, ignored or newer than
 * its base, so it is made. If a file has its place, or a link leads out of the worktree, the root is used.
 */
export function workingFolderIn(worktree: string, root: string, cwd: string): string {
  const folder = join(worktree, relative(root, cwd));
  try {
    if (!isInside(realPath(folder), realPath(worktree))) return worktree;
    mkdirSync(folder, { recursive: true });
    return folder;
  } catch (error) {
    if (['EEXIST', 'ENOTDIR', 'ENOENT'].includes(errnoOf(error) ?? '')) return worktree;
    throw error;
  }
}
