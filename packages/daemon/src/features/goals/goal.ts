import { type Goal, TetherError } from '@tether/protocol';
import { type Delivery, deliver } from '../../core/session/deliver.ts';
import type { Session } from '../../core/session/session.ts';
import { goalState, type Terms } from './state.ts';

export const DEFAULT_ROUNDS = 20;

/** The goal, with `spentMs` brought up to date. Time counts only while the goal is armed, that is, starts rounds. */
export function currentGoal(session: Session): Goal | undefined {
  const { goal, changedAt } = goalState.of(session);
  return goal && { ...goal, spentMs: goal.spentMs + (goal.armed ? Math.max(0, Date.now() - changedAt) : 0) };
}

/** Secrets are removed from whatever is stored, so a check that holds one would later run without it. */
export function requireStorableCheck({ store }: Session, verify: string | undefined): void {
  if (verify === undefined || store.credentials.redact(verify) === verify) return;
  throw new TetherError(
    'INVALID_PARAMS',
    "The goal's check holds a key, which cannot be stored. Put the check in a script.",
  );
}

/** The event that sets a goal. */
export function goalStart(
  session: Session,
  { maxRounds = DEFAULT_ROUNDS, ...terms }: Terms,
  setBy: Goal['setBy'],
): Delivery {
  const nothingSpent = { roundsStarted: 0, spentTokens: 0, spentCost: 0, spentMs: 0 };
  const goal: Goal = { ...terms, maxRounds, setBy, revision: 1, phase: 'active', armed: true, ...nothingSpent };
  return goalState.delivery(session, { type: 'goal/changed', goal, isNew: true });
}

/**
 * The event that changes the goal, if there is a goal. A new objective or phase makes a new revision. Starting a round,
 * arming and disarming do not.
 */
export function goalChange(session: Session, changes: Partial<Goal>): Delivery[] {
  const goal = currentGoal(session);
  if (!goal) return [];
  const { phase, objective } = changes;
  const revised = phase !== undefined || objective !== undefined ? { revision: goal.revision + 1 } : {};
  const entered = phase && { armed: phase === 'active', reason: undefined, limit: undefined };
  return [goalState.delivery(session, { type: 'goal/changed', goal: { ...goal, ...revised, ...entered, ...changes } })];
}

export function changeGoal(session: Session, changes: Partial<Goal>): Goal | undefined {
  deliver(goalChange(session, changes));
  return goalState.of(session).goal;
}

export function clearGoal(session: Session): void {
  goalState.append(session, { type: 'goal/changed' }, { durable: true });
}

/** A hook may refuse the input that holds the objective. The model must then not get it by way of the goal. */
export function clearRefusedGoal(session: Session): void {
  if (session.state.inbox.refusals.has(goalState.of(session).inputId ?? '')) clearGoal(session);
}

/** Names the budget that is used up, such as "1000 tokens", if there is one. */
export function spentBudget(goal: Goal): string | undefined {
  const { maxTokens, maxCost, maxMinutes, spentTokens, spentCost, spentMs } = goal;
  if (maxTokens !== undefined && spentTokens >= maxTokens) return `${maxTokens} tokens`;
  if (maxCost !== undefined && spentCost >= maxCost) return `${maxCost} in cost`;
  return maxMinutes !== undefined && spentMs >= maxMinutes * 60_000 ? `${maxMinutes} minutes` : undefined;
}

export function describeGoal({ objective, revision, phase, armed, verify, reason, warning }: Goal): string {
  const note = phase === 'active' && !armed ? ', but no round starts until it is resumed' : '';
  const check = verify && phase !== 'complete' && `It is complete only when this passes: ${verify}`;
  return [`Goal (revision ${revision}, ${phase}${note}): ${objective}`, check, reason, warning]
    .filter(Boolean)
    .join('\n');
}
