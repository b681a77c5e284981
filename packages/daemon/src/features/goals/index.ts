import type { Feature } from '../../core/feature.ts';
import { commandScope, offerEnvironment, readyAgent } from '../../core/loop/client-input.ts';
import { endpointOf, requireKnownCost } from '../../core/loop/model-selection.ts';
import type { Scope } from '../../core/scope.ts';
import { COST_LIMIT, goalCommand, setGoal } from './command.ts';
import { clearRefusedGoal } from './goal.ts';
import { goalBudget, goalDriver, goalFacts } from './rounds.ts';
import { goalState } from './state.ts';
import { createGoal, getGoal, updateGoal } from './tools.ts';

/** The model may have changed since the goal was set. */
function requirePriceForGoal(scope: Scope): void {
  const { goal } = goalState.of(scope.session);
  if (goal?.armed && goal.maxCost !== undefined) requireKnownCost(endpointOf(scope), COST_LIMIT);
}

/** A goal keeps the session working, round after round, until an objective is met or a budget is spent. */
export default function createGoals(): Feature {
  return {
    name: 'goals',
    needs: ['permissions', 'shell'],
    state: goalState,
    tools: [createGoal, getGoal, updateGoal],
    commands: [goalCommand],
    methods: {
      async 'session/goal'({ sessionId, ...terms }, context) {
        const agent = await readyAgent(context.daemon, sessionId);
        offerEnvironment(agent, context.env);
        return setGoal(terms, commandScope(agent, context));
      },
    },
    context: [goalFacts],
    hooks: {
      checkBudget: goalBudget,
      beforeStep(scope) {
        clearRefusedGoal(scope.session);
        requirePriceForGoal(scope);
      },
    },
    driver: goalDriver,
  };
}
