import { closest, TetherError } from '@tether/protocol';
import { type CommandResult, type CommandScope, columns, type SlashCommand } from './command.ts';
import { jobs, runAsUser } from './jobs.ts';
import { permissions } from './permissions.ts';
import { effort, model, plan, title } from './settings.ts';

const help: SlashCommand = {
  name: 'help',
  description: 'List the commands',
  run: () => ({
    text: columns([
      ...commands.map(({ name, description }) => [`/${name}`, description]),
      ['!COMMAND', 'Run a command as yourself, and show the model its output'],
    ]),
  }),
};

export const commands: readonly SlashCommand[] = [plan, model, effort, permissions, jobs, title, help];

export async function runCommand(line: string, scope: CommandScope): Promise<CommandResult> {
  const [, shell, name = '', args = ''] = /^(?:!(.*)|\/?(\S*)\s*(.*))$/s.exec(line.trim()) ?? [];
  if (shell !== undefined) return runAsUser(shell.trim(), scope);
  const command = commands.find((each) => each.name === name.toLowerCase());
  if (command) return command.run(args, scope);
  const nearest = closest(
    name.slice(0, 100),
    commands.map((each) => each.name),
  );
  throw new TetherError(
    'COMMAND_NOT_FOUND',
    `There is no command /${name.slice(0, 100)}. Did you mean /${nearest}? /help lists them.`,
  );
}
