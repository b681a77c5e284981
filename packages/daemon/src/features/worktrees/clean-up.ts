// Removes worktrees that are done with. One that holds work is removed only when the user insists.

import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { TetherError } from '@tether/protocol';
import { gitText } from '../../core/changes/git.ts';
import { gitIn, hasRepository } from '../../core/changes/uncommitted.ts';
import type { LoopHooks, Upkeep } from '../../core/feature.ts';
import type { Agent } from '../../core/loop/agent.ts';
import type { Daemon } from '../../core/scope.ts';
import { readableName } from '../../platform/fs/names.ts';
import { isInside, namesIn } from '../../platform/fs/paths.ts';
import { worktreesDir } from '../../platform/fs/state-folders.ts';
import { readTextOrEmpty } from '../../platform/fs/text-file.ts';
import { baselineOf, worktreeChanges } from './baseline.ts';
import { branchOf } from './branch.ts';
import { removeWorktree } from './create.ts';
import { ignoredWork } from './landing-plan.ts';
import { committedChanges } from './repository.ts';
import { transfers } from './state.ts';

const MAX_LISTED_NAMES = 10;

function allWorktrees({ places }: Daemon): string[] {
  return namesIn(worktreesDir(places)).map((name) => join(worktreesDir(places), name));
}

/** A worktree shares the user's git objects, so any objects of its own come from a commit or a stash made there. */
function holdsCommits(worktree: string): boolean {
  const objects = join(worktree, '.git/objects');
  return namesIn(objects).some((name) => name !== 'info' && namesIn(join(objects, name)).length > 0);
}

/** Whether a session works in this worktree, or another worktree was copied from it and borrows its git objects. */
function isNeeded(worktree: string, daemon: Daemon): boolean {
  const lenderOf = (other: string): string => readTextOrEmpty(join(other, '.git/objects/info/alternates')).trim();
  return (
    daemon.store.index.isWorktreeInUse(worktree) ||
    allWorktrees(daemon).some((other) => isInside(lenderOf(other), worktree))
  );
}

/** A worktree that is still being made has no baseline yet, so it counts as holding work. */
async function holdsNoWork(worktree: string, daemon: Daemon): Promise<boolean> {
  const work = await worktreeChanges(daemon, worktree).catch(() => undefined);
  return work !== undefined && work.differences.length + work.skipped.length === 0 && !holdsCommits(worktree);
}

/** Removes a worktree at once, if nothing needs it and all of its work has been merged. */
export async function removeIfMerged(worktree: string, daemon: Daemon): Promise<void> {
  if (!isNeeded(worktree, daemon) && (await holdsNoWork(worktree, daemon))) await removeWorktree(daemon, worktree);
}

/** Removes the worktrees that no session works in, and returns those that stay because they hold unmerged work. */
export const removeUnusedWorktrees: Upkeep['cleanUp'] = async (daemon, { ageMs, force }) => {
  const kept: string[] = [];
  for (const dir of allWorktrees(daemon)) {
    if (isNeeded(dir, daemon) || statSync(dir).mtimeMs > Date.now() - ageMs) continue;
    if (force || (await holdsNoWork(dir, daemon))) await removeWorktree(daemon, dir);
    else kept.push(dir);
  }
  return kept;
};

/** What would be lost with the session's worktree, in words. */
async function unlandedWork(agent: Agent, worktree: string): Promise<string | undefined> {
  const { places } = agent.daemon;
  const { differences, skipped } = await worktreeChanges(agent.daemon, worktree);
  const isOnBranch = (await branchOf(differences, agent)) !== undefined;
  const names = [
    ...(isOnBranch ? [] : differences.map(({ name }) => name)),
    ...skipped,
    ...(await ignoredWork(differences, agent)),
  ];
  const more = names.length > MAX_LISTED_NAMES ? ` and ${names.length - MAX_LISTED_NAMES} more` : '';
  if (names.length > 0) return `changes to ${names.slice(0, MAX_LISTED_NAMES).map(readableName).join(', ')}${more}`;
  if (!hasRepository(worktree) || !holdsCommits(worktree)) return undefined;
  const isTaken = isOnBranch || transfers.of(agent.session).landings.length > 0;
  if (!isTaken && (await committedChanges(worktree, baselineOf(agent.daemon, worktree).startCommit, places)))
    return 'commits, which need --branch';
  const aside = gitIn(worktree, places, 'rev-list', '-1', '--all', '--not', 'HEAD', '--remotes', '--tags');
  return (await gitText(aside)) ? 'a stash, or commits on another branch' : undefined;
}

/** A session that was started with its own worktree takes that with it. A fork's worktree stays if it holds work. */
export const deleteWithWorktree: LoopHooks['beforeDelete'] = async (sessionId, force, daemon) => {
  if (!daemon.store.index.head(sessionId).state.worktree) return undefined;
  const agent = daemon.agent(sessionId);
  const { session } = agent;
  const { worktree, relation } = session.state.settings;
  if (!worktree || relation === 'child' || !existsSync(worktree)) return undefined;
  const work = force ? undefined : await unlandedWork(agent, worktree).catch(() => 'files that could not be compared');
  if (work && relation !== 'fork') {
    const message = `Session ${session.id} has work that has not landed: ${work}. Land it with \`tether land --session ${session.id}\`, or give it up with \`tether rm --force ${session.id}\`.`;
    throw new TetherError('UNLANDED_WORK', message);
  }
  // The session may have gone on working until it was stopped.
  const { seq } = session.state;
  const wasAtWork = agent.hasWork;
  return async () => {
    if (isNeeded(worktree, daemon)) return undefined;
    const hasMovedOn = !force && (wasAtWork || session.state.seq !== seq);
    if (work || (hasMovedOn && (await unlandedWork(agent, worktree).catch(() => true)))) return worktree;
    await removeWorktree(daemon, worktree);
    return undefined;
  };
};
