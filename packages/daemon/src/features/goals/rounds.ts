import type { Goal } from '@tether/protocol';
import type { ContextSource, Driver, LoopHooks } from '../../core/feature.ts';
import { rootSessionOf } from '../../core/loop/lineage.ts';
import { deliver } from '../../core/session/deliver.ts';
import type { Session } from '../../core/session/session.ts';
import { plural } from '../../platform/text.ts';
import { changeGoal, clearRefusedGoal, currentGoal, describeGoal, goalChange, spentBudget } from './goal.ts';
import { outcomeOfGoal } from './outcome.ts';
import { isStalled, MAX_IDLE_ROUNDS } from './progress.ts';
import { goalState } from './state.ts';

function roundPrompt(round: number, rounds: number): string {
  return (
    `Round ${round} of ${rounds} towards the goal. Look at how things really stand, and do what remains. If a job is running, wait for it. ` +
    'Once you have checked that the goal is met, complete it with update_goal. If it cannot be met, block it with the reason.'
  );
}

/** Whether the latest turn ended in a way that needs a person, and nobody has armed the goal since. */
function endedBadly(session: Session): boolean {
  const { turn } = session.state;
  if (!turn?.end || (turn.endSeq ?? 0) < goalState.of(session).armedBy) return false;
  const failed = ['cancelled', 'interrupted', 'error'].includes(turn.end.outcome);
  return failed || !turn.claimed || turn.stopReason !== undefined;
}

/** The time for which no daemon ran is not taken from the goal's budget. */
function disarmAfterCrash(session: Session): void {
  const { goal, changedAt, workedAt } = goalState.of(session);
  changeGoal(session, { armed: false, spentMs: (goal?.spentMs ?? 0) + Math.max(0, workedAt - changedAt) });
}

/** Why the goal must have no further round, if it must not. */
function obstacleTo(goal: Goal, session: Session): Pick<Goal, 'reason' | 'limit'> | undefined {
  const spent = spentBudget(goal) ?? (goal.roundsStarted >= goal.maxRounds && plural(goal.maxRounds, 'round'));
  if (spent) return { limit: true, reason: `The goal used up its ${spent}.` };
  if (!isStalled(goalState.of(session).rounds, session.state)) return undefined;
  return {
    reason: `The goal's last ${MAX_IDLE_ROUNDS} rounds changed nothing: no file differs, and no new command ran.`,
  };
}

/** The count and the input are one transaction, so that a crash can neither lose a round nor repeat one. */
function startRound(goal: Goal, session: Session): void {
  const roundsStarted = goal.roundsStarted + 1;
  const text = roundPrompt(roundsStarted, goal.maxRounds);
  deliver([
    ...goalChange(session, { roundsStarted }),
    { session, event: { type: 'input/queued', delivery: 'prompt', source: 'goal', text } },
  ]);
}

/** A goal has no loop of its own. When the session and its children are idle, this queues the next round. */
export const goalDriver: Driver = {
  expectsWork: ({ session }) => currentGoal(session)?.armed === true,

  onIdle(agent) {
    const { session, environment, daemon } = agent;
    clearRefusedGoal(session);
    const goal = currentGoal(session);
    if (!goal?.armed || agent.unloggedEnd) return;
    if (!environment) return disarmAfterCrash(session);
    if (endedBadly(session)) return void changeGoal(session, { armed: false });
    // Other drivers go first. Children that are still working, for example, will send the session their reports.
    const waitsForOthers = daemon.features.drivers.some((driver) => driver !== goalDriver && driver.expectsWork(agent));
    if (waitsForOthers || session.state.inbox.wantsTurn()) return;

    const obstacle = obstacleTo(goal, session);
    if (obstacle) changeGoal(session, { phase: 'blocked', ...obstacle });
    else startRound(goal, session);
  },

  cancel: ({ session }) => currentGoal(session)?.armed === true && changeGoal(session, { armed: false }) !== undefined,

  resume({ session, running }) {
    const goal = currentGoal(session);
    // Answering an approval resumes too. In a turn that is about something else, that must not arm the goal.
    if (running || goal?.phase !== 'active') return false;
    if (!goal.armed) changeGoal(session, { armed: true });
    return true;
  },

  outcome: outcomeOfGoal,
};

/** A goal's budgets also apply to its session's children, and are checked in the middle of a turn. */
export const goalBudget: LoopHooks['checkBudget'] = (scope) => {
  const goal = currentGoal(rootSessionOf(scope).session);
  const spent = goal?.armed && spentBudget(goal);
  return spent ? `${spent} for the goal` : undefined;
};

export const goalFacts: ContextSource = {
  name: 'goal',
  read({ session }) {
    const { surface } = session.state;
    const goal = currentGoal(session);
    if (goal)
      return goal.phase === 'complete' && !surface.contextVersions.has('goal:') ? undefined : describeGoal(goal);
    return surface.contextVersions.has('goal:') ? 'There is no goal now.' : undefined;
  },
};
