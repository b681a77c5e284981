// Named agents: Markdown files whose body is a child's role.

import { basename, join } from 'node:path';
import { homeOf, messageOf } from '@tether/protocol';
import type { ContextSource, FileUse, Upkeep } from '../../core/feature.ts';
import { endpointOf } from '../../core/loop/model-selection.ts';
import { rootOf, type Scope } from '../../core/scope.ts';
import { perTurn } from '../../core/session/memo.ts';
import { ToolError } from '../../core/tool.ts';
import { userClaudeDir } from '../../platform/claude-code/folders.ts';
import { fromClaudeName } from '../../platform/claude-code/tool-names.ts';
import { type Page, readPage } from '../../platform/fs/markdown-page.ts';
import { filesBelow, foldersDownTo } from '../../platform/fs/paths.ts';
import { newestClaude } from '../../platform/model/catalogue/table.ts';
import { oneLine } from '../../platform/text.ts';
import type { SpawnOptions } from './spawn.ts';

const USED_KEYS = [
  'name',
  'description',
  'model',
  'tools',
  'disallowedtools',
  'read_only',
  'maxturns',
  'effort',
  'isolation',
  'skills',
];
/** Keys that would restrict a child in another agent, or under their right spelling. */
const UNUSED_GUARD = /^(hooks|read-?only|(dis)?allowed[-_]?tools|max[-_]turns)$/;
const MAX_LISTED = 50;

/** Tools that are of no use without these others. */
const COMPANIONS: Record<string, string[]> = {
  bash: ['job_output', 'job_input', 'job_list', 'job_kill'],
  subagent: ['send_message', 'wait_agent', 'interrupt_agent'],
};

interface Definition extends Omit<SpawnOptions, 'fork' | 'planner' | 'scripted'> {
  description: string;
  /** The parts of its file that would restrict the child, and have no effect. */
  lostGuards?: string[];
}

/** Claude Code's own agents, which its users' commands name. They are not listed to the model. */
const BUILT_IN: readonly Definition[] = [
  { name: 'general-purpose', description: '' },
  { name: 'explore', description: '', readOnly: true },
  { name: 'plan', description: '', readOnly: true },
];

type Place = Pick<Scope, 'daemon' | 'env'>;

/** `unused` gets the entries that name no tool, or whose pattern cannot be kept. Such a tool is allowed or denied whole. */
function toolsIn(page: Page, key: string, unused: string[], { daemon }: Place): string[] | undefined {
  return page.list(key, { bySpaces: true })?.flatMap((entry) => {
    const given = entry.replace(/\(.*/s, '');
    const name =
      fromClaudeName(given) ??
      (given.includes('*')
        ? given.toLowerCase()
        : daemon.features.tools.find((tool) => tool.name === given.toLowerCase())?.name);
    if (!name || given !== entry) unused.push(`${name ? 'the pattern of' : 'the tool'} ${entry}`);
    return name ? [name, ...(COMPANIONS[name] ?? [])] : [];
  });
}

function definitionOf(page: Page, place: Place): { definition: Definition; unused: string[] } {
  const isPlanning = page.field('permissionmode') === 'plan';
  const unused = page.keysOtherThan(isPlanning ? [...USED_KEYS, 'permissionmode'] : USED_KEYS);
  const tools = page.field('tools') ? toolsIn(page, 'tools', unused, place) : undefined;
  const skills = page.list('skills', { bySpaces: true }) ?? [];
  const maxTurns = Math.floor(Number(page.field('maxturns')));
  const worktree = page.field('isolation')?.toLowerCase() === 'worktree';
  const unusableValues = Object.entries({ maxturns: maxTurns > 0, isolation: worktree })
    .filter(([key, isUsable]) => !isUsable && page.field(key))
    .map(([key]) => `${key}: ${page.field(key)}`);
  const definition = {
    name: (page.field('name') ?? basename(page.path).slice(0, -3)).toLowerCase(),
    description: oneLine((page.field('description') ?? '').replaceAll('\\n', ' '), 500),
    role: skills.length > 0 ? `${page.body}\n\nBefore you start, load these skills: ${skills.join(', ')}.` : page.body,
    model: page.field('model'),
    effort: page.field('effort'),
    maxSteps: maxTurns > 0 ? maxTurns : undefined,
    tools: tools && skills.length > 0 ? [...tools, 'skill'] : tools,
    deniedTools: toolsIn(page, 'disallowedtools', unused, place),
    readOnly:
      page.flag('read_only') ||
      isPlanning ||
      tools?.every((tool) => !/write$|edit|bash|\*|^mcp__/.test(tool.replace('todo_write', ''))),
    worktree,
  };
  const lostGuards = unused.filter((part) => UNUSED_GUARD.test(part) || part.startsWith('the pattern of'));
  return {
    definition: { ...definition, lostGuards: [...lostGuards, ...unusableValues] },
    unused: [...unused, ...unusableValues],
  };
}

/** `folders` are where projects keep theirs, the one that wins first. The user's come after those. */
async function findDefinitions(
  place: Place,
  folders: string[],
): Promise<{ definitions: Definition[]; uses: (FileUse & { isBroken?: true })[] }> {
  const { daemon, env } = place;
  const homes = [...folders.map((dir) => [dir, join(dir, '.claude')]), [homeOf(env), userClaudeDir(env)]];
  const paths = homes
    .flatMap(([dir = '', claudeDir = '']) => [
      join(dir, '.tether/agents'),
      ...(daemon.config.import_claude ? [join(claudeDir, 'agents')] : []),
    ])
    .flatMap(filesBelow);
  const found = new Map<string, Definition & { path: string }>();
  const uses: (FileUse & { isBroken?: true })[] = [];
  for (const path of new Set(paths)) {
    try {
      const page = await readPage(path);
      if (!page || (/^readme\.md$/i.test(basename(path)) && !page.field('description'))) continue;
      const { definition, unused } = definitionOf(page, place);
      const rival = found.get(definition.name);
      if (!rival) found.set(definition.name, { ...definition, path });
      uses.push({ path, unused, problem: rival && `${rival.path} has the same name` });
    } catch (error) {
      uses.push({ path, problem: messageOf(error), isBroken: true });
    }
  }
  return { definitions: [...found.values()], uses };
}

async function definitionsFor(scope: Scope): Promise<Definition[]> {
  const { session, daemon } = scope;
  const nested = foldersDownTo(session.state.settings.cwd, rootOf(scope)).slice(1).reverse();
  const { definitions, uses } = await findDefinitions(scope, [...nested, daemon.places.workspace]);
  for (const { problem, isBroken } of uses)
    if (isBroken) session.notice('warning', `An agent was left out. ${problem}`);
  return definitions;
}

/** Claude Code's names for its models mean something only to Anthropic. With another service the child has its parent's model. */
function modelMeantBy(name: string | undefined, scope: Scope): string | undefined {
  const bare = name?.toLowerCase().replace(/\[1m\]$/, '') ?? 'inherit';
  const model = newestClaude(bare) ?? (bare.startsWith('claude-') ? bare : undefined);
  if (!model) return bare === 'inherit' ? undefined : name;
  const parent = endpointOf(scope);
  if (parent.provider === 'anthropic') return `anthropic/${model}`;
  return model === bare && parent.model.startsWith('claude-') && !parent.provider ? name : undefined;
}

/** The options of a child that plays the named agent, if one is named. Those that are given come first. */
export async function withDefinition(
  agent: string | undefined,
  given: SpawnOptions,
  scope: Scope,
): Promise<SpawnOptions> {
  if (agent === undefined) return given;
  const found = [...(await definitionsFor(scope)), ...BUILT_IN].find(({ name }) => name === agent.toLowerCase());
  if (!found)
    throw new ToolError('AGENT_NOT_FOUND', `There is no agent ${agent}. Leave agent out, or name one from the list.`);
  const { lostGuards = [], ...definition } = found;
  if (lostGuards.length > 0)
    scope.session.notice(
      'warning',
      `The agent ${found.name} runs without these parts of its file: ${lostGuards.join(', ')}.`,
    );
  const model = given.model ?? modelMeantBy(definition.model, scope);
  return {
    ...definition,
    ...given,
    model,
    readOnly: given.readOnly || definition.readOnly,
    worktree: given.worktree ?? definition.worktree,
  };
}

export const agentCatalogue: ContextSource = {
  name: 'agents',
  read: perTurn(async (scope) => {
    const definitions = await definitionsFor(scope);
    if (definitions.length === 0) return undefined;
    const lines = definitions.slice(0, MAX_LISTED).map(({ name, description }) => `- ${name}: ${description}`);
    const rest = definitions.slice(MAX_LISTED).map(({ name }) => name);
    return [
      'Values for the agent argument of subagent:',
      ...lines,
      ...(rest.length > 0 ? [`- and: ${oneLine(rest.join(', '), 8000)}`] : []),
    ].join('\n');
  }),
};

export const agentFilesInUse: Upkeep['filesInUse'] = async (request, bases) =>
  (await findDefinitions(request, bases)).uses;
