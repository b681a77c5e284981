import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import type { Scope } from '../../core/scope.ts';
import { ToolError, tool } from '../../core/tool.ts';
import { replaceDurably, syncName } from '../../platform/fs/durable.ts';
import { readTextOrEmpty } from '../../platform/fs/text-file.ts';
import { head } from '../../platform/text.ts';
import { allFacts, describeFact, MAX_FACT_BYTES, MEMORY_SCOPES, matchingFacts, memoryDir } from './facts.ts';

const Args = z.object({
  action: z.enum(['save', 'search', 'forget']),
  text: z.string().optional().describe('The fact to save, or words to search for'),
  name: z.string().optional().describe('A short name; saving under one that exists replaces it'),
  scope: z.enum(MEMORY_SCOPES).optional().describe('user if it holds in every project'),
});
type Args = z.infer<typeof Args>;

export function save({ text = '', name, scope = 'workspace' }: Omit<Args, 'action'>, caller: Scope): string {
  const { credentials } = caller.session.store;
  const words =
    credentials
      .redact(name || text)
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu) ?? [];
  const stem = head(words.join('-'), 60) || 'fact';
  if (!text.trim() || Buffer.byteLength(text) > MAX_FACT_BYTES)
    throw new ToolError('INVALID_ARGUMENTS', `Give the fact as text, in ${MAX_FACT_BYTES} bytes at most.`);
  const content = `${credentials.redact(text.trim())}\n`;
  const pathOf = (slug: string): string => join(memoryDir(caller, scope), `${slug}.md`);
  const holdsOther = (slug: string): boolean => existsSync(pathOf(slug)) && readTextOrEmpty(pathOf(slug)) !== content;
  // Two facts may begin alike. Only a name that was given says that one is to replace the other.
  const isNamed = Boolean(name) && words.length > 0;
  let slug = stem;
  for (let number = 2; !isNamed && holdsOther(slug); number++) slug = `${stem}-${number}`;
  replaceDurably(pathOf(slug), content);
  return `Saved ${slug} for the ${scope}.`;
}

export function forget({ name, scope }: Pick<Args, 'name' | 'scope'>, caller: Scope): string {
  const named = allFacts(caller).filter((each) => each.name.toLowerCase() === name?.toLowerCase());
  const fact = named.find((each) => each.scope === scope) ?? named[0];
  if (!fact) throw new ToolError('MEMORY_NOT_FOUND', `No memory has the name "${name ?? ''}".`);
  rmSync(fact.path);
  syncName(fact.path);
  return `Forgot ${describeFact(fact)}`;
}

export const memory = tool({
  name: 'memory',
  description:
    'Keep a fact for later sessions: a lasting preference of the user, or something hard-won that the code does not say. ' +
    'Facts that match a prompt are recalled for you. Save no task progress and no secrets.',
  schema: Args,
  effect: 'control',
  deferred: 'keep facts for later sessions',
  describe: ({ action, name, text }) => ({ title: `Memory: ${action} ${text ?? name ?? ''}` }),
  access: ({ action }) => (action === 'search' ? undefined : { kind: 'change' }),

  run(args, scope) {
    if (args.action !== 'search' && scope.session.state.settings.relation === 'child')
      throw new ToolError('DENIED', 'A child cannot change memory. Put the fact in your answer.');
    if (args.action === 'save') return { text: save(args, scope) };
    if (args.action === 'forget') return { text: forget(args, scope) };
    const query = args.text ?? args.name;
    const facts = query ? matchingFacts(scope, query, 10) : allFacts(scope);
    return { text: facts.map(describeFact).join('\n') || 'Nothing matches.' };
  },
});
