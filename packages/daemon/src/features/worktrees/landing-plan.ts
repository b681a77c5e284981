// Works out what a landing would do, and what stands in its way. It changes nothing.

import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { type FileSummary, type Landing, TetherError } from '@tether/protocol';
import { netChanges, statusOf, summarizeEdits } from '../../core/changes/diff.ts';
import type { Plan, Step } from '../../core/changes/plan.ts';
import { containsSecret } from '../../core/changes/versions.ts';
import type { Agent } from '../../core/loop/agent.ts';
import { rootOf } from '../../core/scope.ts';
import { readableName } from '../../platform/fs/names.ts';
import { isInside } from '../../platform/fs/paths.ts';
import { baselineOf, changesIn, type FileEdit, worktreeChanges } from './baseline.ts';
import { branchOf } from './branch.ts';
import { whenSynced } from './first-sync.ts';
import { planMerge } from './merge-plan.ts';
import { committedChanges, stashedNames } from './repository.ts';
import { unresolvedIn } from './resolve.ts';
import { transfers } from './state.ts';

const MAX_LEFT_OUT = 20;

export interface LandingPlan {
  work: FileEdit[];
  steps: Step[];
  report: Landing;
}

export function requireWorktree({ session }: Agent): string {
  const { worktree } = session.state.settings;
  if (worktree) return worktree;
  const message = `Session ${session.id} works in the workspace itself, so its changes are there already. \`tether run --worktree\` starts one that does not.`;
  throw new TetherError('INVALID_PARAMS', message);
}

/** The files that the session's file tools have written and that git ignores, so that no landing carries them. */
export async function ignoredWork(work: FileEdit[], agent: Agent): Promise<string[]> {
  const worktree = rootOf(agent);
  const carried = new Set(work.map(({ name }) => name));
  const changed = [...netChanges(agent.session.state.changeHistory.changes.filter(({ undoneBy }) => !undoneBy)).keys()];
  const names = changed
    .filter((path) => isInside(path, worktree) && existsSync(path))
    .map((path) => relative(worktree, path));
  const others = names.filter((name) => !carried.has(name));
  const known = new Set(others.length > 0 ? await baselineOf(agent.daemon, worktree).names() : []);
  return others.filter((name) => !known.has(name));
}

/** The steps that may not be taken, although they merge. */
export function unsafeSteps(steps: Step[], { session, daemon }: Agent): Plan['conflicts'] {
  return steps.flatMap(({ path, from, to }) => {
    if (daemon.editors.isUnsaved(path)) return { path, reason: 'an editor has unsaved text for it; save that first' };
    const holdsKey = [from, to].some((content) => containsSecret(session.store, content?.bytes));
    return holdsKey ? { path, reason: 'it holds a key, which Tether may not store' } : [];
  });
}

/** A stash takes the user's uncommitted work out of the worktree, and a landing would then take it out of their files. */
async function stashedSteps(steps: Step[], agent: Agent): Promise<Plan['conflicts']> {
  const { places } = agent.daemon;
  const stashed = await stashedNames(rootOf(agent), places);
  const reason = 'it is in a stash in the worktree, which may hold work of yours; ask the agent to pop or drop that';
  return steps
    .filter(({ path }) => stashed.has(relative(places.workspace, path)))
    .map(({ path }) => ({ path, reason }));
}

/** What a branch would hold besides the work that has not landed: earlier landings, and the agent's commits. */
async function earlierWork(agent: Agent): Promise<Map<string, FileSummary['status']>> {
  const { daemon, session } = agent;
  const worktree = rootOf(agent);
  const landed = netChanges(transfers.of(session).landings.flatMap(({ baseline }) => baseline));
  const ofLandings = [...landed].map(
    ([path, runs]) => [relative(worktree, path), statusOf(runs[0]?.before, runs.at(-1)?.after)] as const,
  );
  const committed = await committedChanges(worktree, baselineOf(daemon, worktree).startCommit, daemon.places);
  return new Map([...(committed ?? []), ...ofLandings]);
}

/** A branch does not touch the checkout, so for one the only conflicts are those left in the worktree itself. */
export async function planLanding(agent: Agent, { asBranch = false } = {}): Promise<LandingPlan> {
  const { daemon } = agent;
  const { workspace } = daemon.places;
  const worktree = requireWorktree(agent);
  await whenSynced(agent);
  const { differences: work, skipped } = await worktreeChanges(daemon, worktree);
  const unresolved = unresolvedIn(worktree, work).map((name) => ({
    name,
    reason: 'the agent has not resolved its conflict',
  }));
  const { steps, conflicts: clashes } =
    asBranch || unresolved.length > 0
      ? { steps: [], conflicts: unresolved }
      : await planMerge(work, workspace, () => changesIn(workspace, worktree, work, daemon));
  const conflicts = [
    ...clashes.map(({ name, reason }) => ({ path: join(workspace, name), reason })),
    ...unsafeSteps(steps, agent),
    ...(await stashedSteps(steps, agent)),
  ];

  const earlier = asBranch ? await earlierWork(agent) : new Map();
  for (const { name } of work) earlier.delete(name);
  const files = [
    ...summarizeEdits(work.map(({ name, before, after }) => ({ path: join(workspace, name), before, after }))),
    ...[...earlier].map(([name, status]) => ({ path: join(workspace, name), status })),
  ];
  const leftOut = [
    ...skipped.map((name) => `${readableName(name)} (over 32 MiB, unreadable, or a nested repository)`),
    ...(await ignoredWork(work, agent)).map((name) => `${readableName(name)} (ignored by git)`),
  ];
  const unnamed = leftOut.splice(MAX_LEFT_OUT).length;
  const report: Landing = {
    outcome: conflicts.length > 0 ? 'conflict' : files.length > 0 ? 'ready' : 'empty',
    files,
    conflicts,
    resolvable: clashes.length > 0 || undefined,
    leftOut: unnamed > 0 ? [...leftOut, `and ${unnamed} more`] : leftOut,
    branch: await branchOf(work, agent),
  };
  return { work, steps, report };
}
