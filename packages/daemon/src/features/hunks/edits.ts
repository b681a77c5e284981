// Finds what there is to review. Each edit ends at the file as it is now, so its line numbers are the ones in an editor.

import { join, relative } from 'node:path';
import { type Params, TetherError } from '@tether/protocol';
import type { PathEdit } from '../../core/changes/diff.ts';
import { revertingEdits } from '../../core/changes/plan.ts';
import { CONFLICT, mergeChange, sameContent } from '../../core/changes/three-way-merge.ts';
import type { Agent } from '../../core/loop/agent.ts';
import { rootOf } from '../../core/scope.ts';
import { KEPT_TURNS } from '../../core/session/state.ts';
import { readEntry } from '../../platform/fs/entries.ts';
import { readableName } from '../../platform/fs/names.ts';
import { worktreeChanges } from '../worktrees/index.ts';

export type HunkScope = Omit<Params<'hunk/list'>, 'sessionId'>;

export interface ReviewedEdit extends PathEdit {
  /** Set if the session's changes cannot be told from someone else's. */
  mixed?: boolean;
}

export interface ToReview {
  edits: ReviewedEdit[];
  /** The files that could not be compared, each with the reason. */
  leftOut?: string[];
}

const MAX_LEFT_OUT = 50;

/** `unreadable` holds names of files, and `gaps` holds what the checkpoints say that they lack. */
export function toReview(edits: ReviewedEdit[], unreadable: string[], gaps: string[] = []): ToReview {
  const all = [
    ...new Set([...unreadable.map((name) => `${readableName(name)} (over 32 MiB, or unreadable)`), ...gaps]),
  ];
  const rest = all.length > MAX_LEFT_OUT ? [`and ${all.length - MAX_LEFT_OUT} more`] : [];
  return { edits, leftOut: all.length > 0 ? [...all.slice(0, MAX_LEFT_OUT), ...rest] : undefined };
}

/** The old side of each edit is the present file with the session's changes taken out, so nobody else's edits show. */
async function recordedEdits(agent: Agent, turn: number | undefined): Promise<ToReview> {
  const { session } = agent;
  const { changeHistory, turns } = session.state;
  if (turn !== undefined && turn > turns.length)
    throw new TetherError('INVALID_PARAMS', `The session has no turn ${turn}.`);
  const isInScope = (each: number): boolean => (turn === undefined ? each > turns.length - KEPT_TURNS : each === turn);
  const changes = changeHistory.changes.filter((change) => !change.undoneBy && isInScope(change.turn));
  const uncertain = new Set(changes.flatMap((change) => (change.uncertain ? change.path : [])));
  const edits: ReviewedEdit[] = [];
  const unreadable: string[] = [];
  for (const [path, reversals] of await revertingEdits(session.store, changes)) {
    const after = await readEntry(path).catch(() => null);
    if (after === null) {
      unreadable.push(relative(rootOf(agent), path));
      continue;
    }
    let before: ReturnType<typeof mergeChange> = after;
    for (const { base, target } of reversals) if (before !== CONFLICT) before = mergeChange(before, base, target);
    const mixed = before === CONFLICT || uncertain.has(path) || undefined;
    if (before === CONFLICT) before = reversals.at(-1)?.target;
    if (!sameContent(before, after)) edits.push({ path, before, after, mixed });
  }
  const gaps = [...changeHistory.gaps].flatMap(([each, named]) =>
    isInScope(each) && !turns[each - 1]?.rewoundBy ? [...named] : [],
  );
  return toReview(edits, unreadable, gaps);
}

export async function editsToReview(agent: Agent, { turn, scope }: HunkScope): Promise<ToReview> {
  const { worktree } = agent.session.state.settings;
  if (scope === 'worktree' && (!worktree || turn !== undefined))
    throw new TetherError(
      'INVALID_PARAMS',
      worktree ? 'Give a turn or the worktree, and not both.' : 'The session has no worktree.',
    );
  if (!worktree || scope === 'session' || turn !== undefined) return recordedEdits(agent, turn);
  const { differences, skipped } = await worktreeChanges(agent.daemon, worktree);
  const edits = differences.map(({ name, before, after }) => ({ path: join(worktree, name), before, after }));
  const gaps = skipped.map((name) => `${readableName(name)} (over 32 MiB, unreadable, or a nested repository)`);
  return toReview(edits, [], gaps);
}
