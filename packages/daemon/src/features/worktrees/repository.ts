// A worktree's own git repository: how it is made, and what the agent has left in it.

import { existsSync, writeFileSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { FileSummary, Places } from '@tether/protocol';
import { gitText, runGit } from '../../core/changes/git.ts';
import { commitNamed, gitIn, gitProgram } from '../../core/changes/uncommitted.ts';
import { readTextOrEmpty } from '../../platform/fs/text-file.ts';
import { gitFolders } from '../../platform/sandbox/bounds.ts';

/** These settings of the user's repository decide what a commit holds, and none of them runs a program. */
const CARRIED_SETTINGS = '^(user\\.(name|email)|core\\.(autocrlf|eol|safecrlf|filemode))$';
const DIFF_TREE = ['diff-tree', '-r', '-z', '--no-renames', '--no-commit-id', '--root'];

export async function cloneRepository(root: string, dir: string, places: Places): Promise<void> {
  // Git fails if no setting matches.
  const settings = await runGit(gitIn(root, places, 'config', '--local', '-z', '--get-regexp', CARRIED_SETTINGS)).catch(
    () => [],
  );
  const carried = settings.flatMap((setting) => ['--config', setting.replace('\n', '=')]);
  const flags = ['--quiet', '--shared', '--no-checkout', '--template=', ...carried];
  const args = ['-c', 'protocol.file.allow=always', 'clone', ...flags, '--', root, '.'];
  await runGit({ program: gitProgram(places), cwd: dir, args });
  await mkdir(join(dir, '.git/info'), { recursive: true });
  writeFileSync(join(dir, '.git/info/exclude'), readTextOrEmpty(join(gitFolders(root).common, 'info/exclude')));
}

/** The files that a sparse checkout leaves out are missing from the worktree too. A commit must not delete them. */
export async function keepSparse(root: string, dir: string, places: Places): Promise<void> {
  if (!existsSync(join(gitFolders(root).own, 'info/sparse-checkout'))) return;
  const tagged = await runGit(gitIn(root, places, 'ls-files', '-t', '-z'));
  const known = new Set(await runGit(gitIn(dir, places, 'ls-files', '-z')));
  const absent = tagged
    .map((line) => (line.startsWith('S ') ? line.slice(2) : ''))
    .filter((name) => known.has(name) && !existsSync(join(dir, name)));
  const input = absent.map((name) => `${name}\0`).join('');
  await runGit({ ...gitIn(dir, places, 'update-index', '--skip-worktree', '-z', '--stdin'), input });
}

/** What the commits since `start` change, by name. It is nothing if the agent has made none. */
export async function committedChanges(
  worktree: string,
  start: string | undefined,
  places: Places,
): Promise<Map<string, FileSummary['status']> | undefined> {
  const head = await commitNamed('HEAD', worktree, places);
  if (!head || head === start) return undefined;
  const fields = await runGit(gitIn(worktree, places, ...DIFF_TREE, '--name-status', ...(start ? [start] : []), head));
  const statusOf = (letter: string): FileSummary['status'] =>
    (({ A: 'added', D: 'deleted' }) as const)[letter] ?? 'modified';
  return new Map(fields.flatMap((name, at) => (at % 2 === 1 ? [[name, statusOf(fields[at - 1] ?? '')]] : [])));
}

/** The files in all of the stashes, untracked ones included. */
export async function stashedNames(worktree: string, places: Places): Promise<Set<string>> {
  if (!(await commitNamed('refs/stash', worktree, places))) return new Set();
  const stashes = await gitText(gitIn(worktree, places, 'rev-list', '--walk-reflogs', '--parents', 'refs/stash'));
  // A stash's first parent is the commit that it was made on. It has a third only if it holds untracked files.
  const comparisons = stashes.split('\n').flatMap((line) => {
    const [stash, base, , untracked] = line.split(' ');
    return [`${stash} ${base}\n`, untracked ? `${untracked}\n` : ''];
  });
  const call = gitIn(worktree, places, ...DIFF_TREE, '--name-only', '--stdin');
  return new Set(await runGit({ ...call, input: comparisons.join('') }));
}
