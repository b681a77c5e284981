import type { Feature } from '../../core/feature.ts';
import type { Scope } from '../../core/scope.ts';
import { configureFrom, type SlashCommand } from '../../core/slash-command.ts';
import { planner } from './planner.ts';
import { planSettings } from './settings.ts';
import { planState } from './state.ts';
import { exitPlanMode } from './tool.ts';

const planCommand: SlashCommand = {
  name: 'plan',
  hint: '[TASK | off]',
  description: 'Plan first, and change nothing until the plan is approved',
  async run(args, scope) {
    const word = args.toLowerCase() || 'on';
    await configureFrom(this, { mode: word === 'off' ? 'build' : 'plan' }, scope);
    if (word !== 'on' && word !== 'off') return { inputId: await scope.say('steer', args) };
    return { text: `Plan mode is ${word}.` };
  },
};

function describePlan({ session }: Scope): string | undefined {
  const plan = planState.of(session).approved;
  return plan && `The plan that the user last approved:\n${plan.text}`;
}

/** Plan mode, in which the model changes nothing until the user has approved its plan. */
export default function createPlan(): Feature {
  return {
    name: 'plan',
    needs: ['agents'],
    settings: planSettings,
    state: planState,
    tools: [exitPlanMode],
    commands: [planCommand],
    hooks: { replaceStep: planner, keepInSummary: describePlan },
  };
}
