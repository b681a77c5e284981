import { join, relative } from 'node:path';
import { type Params, type Result, TetherError } from '@tether/protocol';
import { applyUnrecorded } from '../../core/changes/apply.ts';
import { type Plan, planEdits, revertingEdits } from '../../core/changes/plan.ts';
import { type Daemon, rootOf, type Scope } from '../../core/scope.ts';
import type { SessionSettings } from '../../core/session/events.ts';
import { inheritance, lastCleanTurn } from '../../core/session/inheritance.ts';
import { newSessionId } from '../../core/session/session.ts';
import { isInside } from '../../platform/fs/paths.ts';
import { baselineOf, makeWorktree, workingFolderIn, worktreeChanges } from '../worktrees/index.ts';

/** Undoes, in a fresh copy of the workspace, the changes of the turns after `turn`. Returns those that conflict. */
async function undoLaterTurns(parent: Scope, turn: number, copy: string): Promise<Plan['conflicts']> {
  const { store, state } = parent.session;
  const root = rootOf(parent);
  const later = state.changeHistory.changes.filter(
    (change) => change.turn > turn && !change.undoneBy && !change.uncertain && isInside(change.path, root),
  );
  const { steps, conflicts } = await planEdits(
    (await revertingEdits(store, later)).map(([path, moves]) => [join(copy, relative(root, path)), moves]),
  );
  return [...conflicts, ...(await applyUnrecorded(steps, copy, parent.daemon.places))];
}

/** What the parent has not landed is the fork's work too, so the fork's baseline must not hold it. */
async function shareBaseline(parentWorktree: string, copy: string, daemon: Daemon): Promise<void> {
  const { differences } = await worktreeChanges(daemon, parentWorktree);
  await baselineOf(daemon, copy).set(differences.map(({ name, before }) => ({ name, content: before })));
}

export async function fork(
  daemon: Daemon,
  { sessionId, turn: askedTurn, worktree }: Params<'session/fork'>,
): Promise<Result<'session/fork'>> {
  const parent = daemon.agent(sessionId);
  // A rewind under way decides which turns there are to fork from.
  await parent.stopping;
  const { state, view } = parent.session;
  const turn = askedTurn ?? lastCleanTurn(state);
  const inherited = turn === undefined ? undefined : await inheritance(parent.session, turn);
  if (turn === undefined || !inherited) {
    const subject = askedTurn ? `Turn ${askedTurn} is not a` : 'The session has no';
    throw new TetherError('INVALID_PARAMS', `${subject} completed turn to fork from.`);
  }

  const id = newSessionId();
  const conflicts: Plan['conflicts'] = [];
  const adjust = async (dir: string): Promise<void> =>
    void conflicts.push(...(await undoLaterTurns(parent, turn, dir)));
  const copy = worktree ? await makeWorktree(daemon, rootOf(parent), id, { adjust }) : undefined;
  if (copy && state.settings.worktree) await shareBaseline(state.settings.worktree, copy, daemon);
  const place = copy && { worktree: copy, cwd: workingFolderIn(copy, rootOf(parent), state.settings.cwd) };
  const settings: SessionSettings = {
    ...state.settings,
    unattended: undefined,
    planner: undefined,
    title: view.state.title,
    ...place,
    parentId: sessionId,
    relation: 'fork',
  };
  daemon.open(id, settings, [inherited.conversation, ...inherited.sliceEvents]);
  return { sessionId: id, turn, worktree: copy, conflicts: conflicts.length > 0 ? conflicts : undefined };
}
