import { TetherError } from '@tether/protocol';
import { GoalTerms } from '@tether/protocol/schemas';
import { lookUpEndpoint, requireKnownCost } from '../../core/loop/model-selection.ts';
import { type CommandScope, type SlashCommand, usageError } from '../../core/slash-command.ts';
import { ACTIONS, parseTerms } from './arguments.ts';
import {
  changeGoal,
  clearGoal,
  currentGoal,
  DEFAULT_ROUNDS,
  describeGoal,
  goalChange,
  goalStart,
  requireStorableCheck,
  spentBudget,
} from './goal.ts';
import type { Terms } from './state.ts';

export const COST_LIMIT = "The goal's limit on cost";

/** Sends the objective to the model as the user's own message. The goal is stored together with that input. */
export async function setGoal(terms: Terms, { agent, say, signal }: CommandScope): Promise<{ inputId: string }> {
  if (agent.session.state.settings.relation === 'child')
    throw new TetherError('INVALID_PARAMS', 'Only a root session has a goal.');
  requireStorableCheck(agent.session, terms.verify);
  if (terms.maxCost !== undefined) requireKnownCost(await lookUpEndpoint(agent, signal), COST_LIMIT);
  return { inputId: await say('steer', terms.objective, [], () => [goalStart(agent.session, terms, 'human')]) };
}

export const goalCommand: SlashCommand = {
  name: 'goal',
  hint: '[OBJECTIVE [--verify CMD] [--max-rounds|--max-tokens|--max-cost|--max-minutes N] | pause | resume | clear]',
  description: 'Keep the agent at work until an objective is met',
  async run(args, scope) {
    const { session } = scope.agent;
    const current = currentGoal(session);
    const action = ACTIONS.find((each) => each === args.toLowerCase());
    if (args && !action) {
      const terms = GoalTerms.safeParse(parseTerms(args)).data;
      if (!terms) throw usageError(this);
      const text = terms.verify && `Goal: ${terms.objective}. Its check: ${terms.verify}`;
      return { ...(await setGoal(terms, scope)), text };
    }
    if (!current) return { text: 'There is no goal.' };
    if (action === 'clear') {
      clearGoal(session);
      return { text: 'The goal is cleared.' };
    }
    if (action && current.phase === 'complete')
      throw new TetherError('INVALID_PARAMS', 'The goal is complete. Set a new one.');
    if (action === 'resume') {
      // Resuming a goal that has used up a budget grants that budget again.
      const renewed = spentBudget(current) ? { spentTokens: 0, spentCost: 0, spentMs: 0 } : {};
      const extraRounds = current.roundsStarted < current.maxRounds ? 0 : Math.min(current.maxRounds, DEFAULT_ROUNDS);
      const inputId = await scope.say('steer', 'Carry on towards the goal.', [], () =>
        goalChange(session, { phase: 'active', maxRounds: current.maxRounds + extraRounds, ...renewed }),
      );
      return { inputId };
    }
    const shown = (action === 'pause' && changeGoal(session, { phase: 'paused' })) || current;
    const minutes = Math.round(shown.spentMs / 60_000);
    const spent = `${shown.roundsStarted} of ${shown.maxRounds} rounds, ${shown.spentTokens} tokens, ${minutes} minutes.`;
    return { text: `${describeGoal(shown)}\n${spent}` };
  },
};
