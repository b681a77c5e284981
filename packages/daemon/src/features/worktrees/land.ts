// Merges a session's work into the workspace, all of it or none, and takes that back.

import { relative } from 'node:path';
import { type Landing, type Params, type Result, TetherError } from '@tether/protocol';
import { statusOf } from '../../core/changes/diff.ts';
import { changesOf, planEdits, revertingEdits, type Step } from '../../core/changes/plan.ts';
import { CONFLICT, mergeChange, sameContent } from '../../core/changes/three-way-merge.ts';
import { containsSecret, loadVersion } from '../../core/changes/versions.ts';
import type { LoopHooks } from '../../core/feature.ts';
import type { Agent } from '../../core/loop/agent.ts';
import { requireEnvironment } from '../../core/loop/client-input.ts';
import type { RequestContext } from '../../core/methods.ts';
import { rootOf } from '../../core/scope.ts';
import { mapInBatches } from '../../platform/fs/batches.ts';
import { readEntry } from '../../platform/fs/entries.ts';
import { baselineOf, type FileEdit } from './baseline.ts';
import { makeBranch, requireNewBranch } from './branch.ts';
import { type LandingPlan, planLanding, requireWorktree, unsafeSteps } from './landing-plan.ts';
import { handOverConflict } from './resolve.ts';
import { type Transfer, transfers } from './state.ts';
import { requireIdle, transfer, whileIdle } from './transfer.ts';
import { verify } from './verify.ts';

/** The user or another landing may change a file between the plan and its start. It is then planned again. */
const MAX_PLANS = 3;

async function isUpToDate(steps: Step[]): Promise<boolean> {
  const isAsPlanned = async ({ path, from }: Step): Promise<boolean> => sameContent(await readEntry(path), from);
  return !(await mapInBatches(steps, isAsPlanned)).includes(false);
}

function fingerprintOf({ steps, work }: LandingPlan): string {
  return JSON.stringify(
    changesOf([...steps, ...work.map(({ name, before, after }) => ({ path: name, from: before, to: after }))]),
  );
}

/** `checked` is the plan that passed the user's check. No other may land in its place. */
async function landNow(agent: Agent, branch: string | undefined, checked: LandingPlan | undefined): Promise<Landing> {
  const { daemon, session } = agent;
  for (let plans = 0; plans < MAX_PLANS; plans++) {
    const plan = await planLanding(agent, { asBranch: branch !== undefined });
    const { work, steps, report } = plan;
    if (report.outcome !== 'ready') return report;
    // A plan that was not ready has not been checked, even if only an editor's unsaved text stood in its way.
    if (checked && (checked.report.outcome !== 'ready' || fingerprintOf(checked) !== fingerprintOf(plan))) break;
    if (branch !== undefined) {
      await makeBranch(branch, plan, agent);
      return { ...report, outcome: 'landed', branch };
    }
    const baseline = work.filter(
      ({ before, after }) => ![before, after].some((each) => containsSecret(session.store, each?.bytes)),
    );
    const outcome = await daemon.trackers
      .of(daemon.places.workspace)
      .exclusively(async () =>
        (await isUpToDate(steps)) ? transfer({ kind: 'landing', steps, baseline }, agent) : undefined,
      );
    if (outcome) return { ...report, outcome: 'landed', conflicts: outcome.spared, branch: undefined };
  }
  throw new TetherError('LANDING_FAILED', 'The files changed in the meantime, so nothing has landed. Try again.');
}

export async function land(
  agent: Agent,
  request: Omit<Params<'worktree/land'>, 'sessionId'>,
  context: RequestContext,
): Promise<Landing> {
  const { branch, verify: command, resolve } = request;
  const { daemon, session } = agent;
  requireWorktree(agent);
  requireIdle(agent);
  if (branch !== undefined) await requireNewBranch(branch, daemon.places);

  const checked = command === undefined ? undefined : await planLanding(agent, { asBranch: branch !== undefined });
  const source = branch === undefined ? daemon.places.workspace : rootOf(agent);
  const isReady = command !== undefined && checked?.report.outcome === 'ready';
  const check = isReady ? await verify(command, source, checked.steps, agent, context) : undefined;
  if (checked && check && check.exitCode !== 0) return { ...checked.report, outcome: 'failed-check', check };

  const landing =
    resolve === 'only'
      ? (await planLanding(agent)).report
      : await whileIdle(agent, () => landNow(agent, branch, checked));
  if (landing.outcome !== 'conflict' || !landing.resolvable || !resolve) return { ...landing, check };
  await agent.stopping;
  requireEnvironment(agent, context.env);
  const requestId = `resolve ${session.state.seq}`;
  await handOverConflict(agent, daemon.places.workspace, { delivery: 'prompt', source: 'human', requestId });
  return { ...landing, outcome: 'resolving', inputId: session.state.inbox.byRequestId.get(requestId) };
}

/** Takes a landing out of the baseline, and keeps the user's edits that an update has brought into it since. */
async function baselineWithout(landing: Transfer, agent: Agent): Promise<FileEdit[]> {
  const { store } = agent.session;
  const worktree = rootOf(agent);
  const present = await baselineOf(agent.daemon, worktree).contentsOf(
    landing.baseline.map(({ path }) => relative(worktree, path)),
  );
  return landing.baseline.map(({ path, before, after }) => {
    const name = relative(worktree, path);
    const original = loadVersion(store, before, path);
    const merged = mergeChange(present.get(name), loadVersion(store, after, path), original);
    return { name, after: merged === CONFLICT ? original : merged };
  });
}

/** Takes the latest landing back, unless a rewind has come since. The work stays in the worktree, and can land again. */
export const undoLanding: LoopHooks['undoLatest'] = (agent, dryRun) => {
  const { session, daemon } = agent;
  const { store, state } = session;
  const landing = transfers.of(session).landings.at(-1);
  if (!landing || landing.seq < (state.changeHistory.undoable?.seq ?? 0)) return undefined;

  const undo = async (): Promise<Result<'checkpoint/rewind'>> => {
    const plan = await planEdits(await revertingEdits(store, landing.changes));
    const conflicts = [...plan.conflicts, ...unsafeSteps(plan.steps, agent)];
    const steps = conflicts.length > 0 ? [] : plan.steps;
    const files = steps.map(({ path, from, to }) => ({ path, status: statusOf(from, to) }));
    const outcome = {
      turn: state.turns.length,
      landing: true,
      conversation: false,
      files,
      conflicts,
      uncertain: [],
      uncovered: [],
    };
    if (dryRun || conflicts.length > 0) return { ...outcome, applied: false };
    const baseline = await baselineWithout(landing, agent);
    const { spared } = await transfer({ kind: 'undo', steps, baseline }, agent);
    return { ...outcome, applied: true, conflicts: spared };
  };
  return dryRun ? undo() : whileIdle(agent, () => daemon.trackers.of(daemon.places.workspace).exclusively(undo));
};
