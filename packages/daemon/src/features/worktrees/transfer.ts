// Carries out a transfer between a worktree and the workspace. The whole plan is in the log before any file changes, so
// the daemon that follows a crash finishes it.

import { rm } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { TetherError } from '@tether/protocol';
import { applyStored, storeSteps } from '../../core/changes/apply.ts';
import type { Step } from '../../core/changes/plan.ts';
import { loadVersion } from '../../core/changes/versions.ts';
import type { Agent } from '../../core/loop/agent.ts';
import { holdingTurns } from '../../core/loop/hold-turns.ts';
import { rootOf } from '../../core/scope.ts';
import { deliver } from '../../core/session/deliver.ts';
import { expected } from '../../platform/expected.ts';
import { ChangeJournal, type ChangeOutcome } from '../../platform/fs/change-journal.ts';
import { sessionsDir } from '../../platform/fs/state-folders.ts';
import { baselineOf, type FileEdit } from './baseline.ts';
import { describeEnding, type Transfer, transfers } from './state.ts';

interface TransferPlan extends Pick<Transfer, 'kind' | 'input'> {
  steps: Step[];
  /** What changes in the baseline. */
  baseline: FileEdit[];
}

/** Runs work while no turn can start. It is refused while any session is at work in the worktree. */
export function whileIdle<T>(agent: Agent, work: () => Promise<T>): Promise<T> {
  requireIdle(agent);
  return holdingTurns(agent, work);
}

export function requireIdle(agent: Agent): void {
  const isAtWork = (each: Agent): boolean => !each.betweenTurns || each.expectsWork;
  const busy = agent.daemon.agents.find((each) => rootOf(each) === rootOf(agent) && isAtWork(each))?.session.id;
  if (busy)
    throw new TetherError(
      'SESSION_BUSY',
      `Session ${busy} is at work. Wait for it, or: tether cancel --session ${busy}`,
    );
}

function targetOf({ kind }: Pick<Transfer, 'kind'>, agent: Agent): string {
  return kind === 'update' ? rootOf(agent) : agent.daemon.places.workspace;
}

/** It must run inside `whileIdle`, and inside the `exclusively` of the target's tracker. It throws if it was taken back. */
export async function transfer({ steps, baseline, ...rest }: TransferPlan, agent: Agent): Promise<ChangeOutcome> {
  const { session } = agent;
  session.store.log.db.ensureRoom();
  const inBaseline = baseline.map(({ name, before, after }) => ({
    path: join(rootOf(agent), name),
    from: before,
    to: after,
  }));
  const planned = { changes: await storeSteps(steps, agent), baseline: await storeSteps(inBaseline, agent) };
  transfers.append(session, { type: 'transfer/started', ...rest, ...planned }, { durable: true });
  const started = expected(transfers.of(session).active, 'a transfer');
  const outcome = await carryOut(started, agent);
  if (outcome.failure) throw new TetherError('LANDING_FAILED', describeEnding(started, endingOf(outcome)));
  return outcome;
}

/** Finishes the transfer that the log shows as begun before a crash, if there is one. */
export function resumeTransfer(agent: Agent): void {
  const { session, daemon } = agent;
  const started = transfers.of(session).active;
  if (!started) return;
  const tracker = daemon.trackers.of(targetOf(started, agent));
  holdingTurns(agent, () => tracker.exclusively(() => carryOut(started, agent))).catch(daemon.report);
}

function endingOf({ changed, spared, failure }: ChangeOutcome) {
  const pathsOf = (files: { path: string }[]): string[] | undefined =>
    files.length > 0 ? files.map(({ path }) => path) : undefined;
  return {
    type: 'transfer/ended',
    failure,
    spared: pathsOf(spared),
    stuck: failure ? pathsOf(changed) : undefined,
  } as const;
}

async function moveBaseline({ baseline }: Transfer, agent: Agent): Promise<void> {
  const worktree = rootOf(agent);
  const files = baseline.map(({ path, after }) => ({
    name: relative(worktree, path),
    content: loadVersion(agent.session.store, after, path),
  }));
  await baselineOf(agent.daemon, worktree).set(files);
}

async function carryOut(started: Transfer, agent: Agent): Promise<ChangeOutcome> {
  const { session, daemon } = agent;
  const journal = await ChangeJournal.open(
    join(sessionsDir(daemon.places), session.id, `transfer-${started.seq}.journal`),
  );
  const outcome = await applyStored(
    { journal, changes: started.changes, pruneSince: 0 },
    agent,
    targetOf(started, agent),
  );
  const isWhole = !outcome.failure && outcome.spared.length === 0;
  // An old baseline loses nothing, because an edit that both sides have merges cleanly. So it stays if anything went wrong.
  if (isWhole || (started.kind === 'undo' && !outcome.failure)) await moveBaseline(started, agent).catch(daemon.report);
  const inputs =
    started.input && isWhole ? [{ session, event: { type: 'input/queued', ...started.input } as const }] : [];
  // If the disk is full, this is tried again before the session takes any input.
  agent.runOrPostpone(() => deliver([transfers.delivery(session, endingOf(outcome)), ...inputs], { durable: true }));
  if (!transfers.of(session).active) await rm(journal.path, { force: true }).catch(daemon.report);
  return outcome;
}
