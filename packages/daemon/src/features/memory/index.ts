import { messageOf, TetherError } from '@tether/protocol';
import type { Feature } from '../../core/feature.ts';
import { type SlashCommand, usageError } from '../../core/slash-command.ts';
import { allFacts, describeFact, MEMORY_SCOPES, memoryDir, recalledMemory } from './facts.ts';
import { forget, memory, save } from './tool.ts';

const memoryCommand: SlashCommand = {
  name: 'memory',
  hint: '[add FACT | add-user FACT | forget NAME]',
  description: 'List, add or forget remembered facts',
  run(args, { agent }) {
    const [, action, text] = /^(add|add-user|forget)\s+(.+)$/s.exec(args) ?? [];
    if (args && !action) throw usageError(this);
    try {
      if (action === 'forget') return { text: forget({ name: text }, agent) };
      if (action) return { text: save({ text, scope: action === 'add' ? 'workspace' : 'user' }, agent) };
    } catch (error) {
      throw new TetherError('INVALID_PARAMS', messageOf(error));
    }
    const folders = MEMORY_SCOPES.map((scope) => memoryDir(agent, scope)).join(' and ');
    return { text: [...allFacts(agent).map(describeFact), `Each fact is a Markdown file, in ${folders}.`].join('\n') };
  },
};

/** Facts that last from one session to the next. */
export default function createMemory(): Feature {
  return { name: 'memory', tools: [memory], commands: [memoryCommand], context: [recalledMemory] };
}
