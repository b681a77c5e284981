import { Settings } from '@tether/protocol/schemas';
import { resolveEndpoint } from '../model/endpoint.ts';
import { type CommandScope, misused, type SlashCommand } from './command.ts';

export function configure(command: SlashCommand, settings: object, { workspace, agent }: CommandScope): void {
  const valid = Settings.safeParse(settings).data;
  if (!valid) throw misused(command);
  workspace.configure(agent.session.id, valid);
}

export const plan: SlashCommand = {
  name: 'plan',
  hint: '[TASK | off]',
  description: 'Plan first, and change nothing until the plan is approved',
  run(args, scope) {
    configure(this, { mode: args === 'off' ? 'build' : 'plan' }, scope);
    if (args && args !== 'off') return { inputId: scope.say('steer', args) };
    return { text: `Plan mode is ${args || 'on'}.` };
  },
};

export const model: SlashCommand = {
  name: 'model',
  hint: '[PROVIDER/MODEL]',
  description: 'Show or change the model',
  run(args, scope) {
    const { session, host, env } = scope.agent;
    const { selection, window } = resolveEndpoint({ model: args || session.state.settings.model }, host.config, env);
    if (args) configure(this, { model: args }, scope);
    return { text: `The model is ${selection.label}, with a window of ${window} tokens.` };
  },
};

export const effort: SlashCommand = {
  name: 'effort',
  hint: '[off | low | high | max]',
  description: 'Show or change the reasoning effort',
  run(args, scope) {
    if (args) configure(this, { effort: args.toLowerCase() }, scope);
    const { session, host } = scope.agent;
    return { text: `The effort is ${session.state.settings.effort ?? host.config.effort ?? "the model's default"}.` };
  },
};

export const title: SlashCommand = {
  name: 'title',
  hint: '[TEXT]',
  description: "Show or change the session's title",
  run(args, scope) {
    if (args) configure(this, { title: args }, scope);
    return { text: scope.agent.session.view.state.title ?? 'The session has no title yet.' };
  },
};
