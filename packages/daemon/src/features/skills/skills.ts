// Finds skills, and command files, which are skills in a single file.

import { basename, dirname, join, relative } from 'node:path';
import { homeOf, KiB, messageOf } from '@tether/protocol';
import type { FileUse } from '../../core/feature.ts';
import { enteredFolders, rootOf, type Scope } from '../../core/scope.ts';
import { userClaudeDir } from '../../platform/claude-code/folders.ts';
import { type Page, readPage } from '../../platform/fs/markdown-page.ts';
import { globMatcher } from '../../platform/fs/path-globs.ts';
import { filesBelow, namesIn } from '../../platform/fs/paths.ts';
import { oneLine } from '../../platform/text.ts';

const USED_KEYS = [
  'name',
  'description',
  'when_to_use',
  'argument-hint',
  'arguments',
  'disable-model-invocation',
  'user-invocable',
  'paths',
  'license',
  'metadata',
  'compatibility',
];

export interface Skill {
  name: string;
  /** Other names of its slash command, unless a skill has one of them as its own. */
  aliases: string[];
  description: string;
  hint?: string;
  argumentNames: string[];
  /** Whether the skill is hidden from the model, so that only the user can invoke it. */
  userOnly: boolean;
  modelOnly: boolean;
  /** If it has one, the model is told of the skill only once it has seen a file that this matches. */
  isRelevantTo?: (path: string) => boolean;
  unusedKeys: string[];
  path: string;
  body: string;
}

export type Place = Pick<Scope, 'daemon' | 'env'> & Partial<Pick<Scope, 'session'>>;

/** A file that may hold a skill. `qualifier` is the folder of a nested one, which goes before its name if that is taken. */
interface Candidate {
  path: string;
  names: string[];
  base: string;
  isSkillFolder: boolean;
  qualifier?: string;
}

function skillsIn(folder: string, base: string): Candidate[] {
  return namesIn(folder).flatMap((name) => {
    const file = namesIn(join(folder, name)).find((each) => each.toLowerCase() === 'skill.md');
    return file ? { path: join(folder, name, file), names: [name], base, isSkillFolder: true } : [];
  });
}

/** The file `git/undo.md` is `/git:undo`, and `/undo` too if that is free. */
function commandsIn(folder: string, base: string): Candidate[] {
  return filesBelow(folder)
    .filter((path) => /\.md$/i.test(path))
    .map((path) => {
      const name = relative(folder, path).slice(0, -3).replace(/\s/g, '-');
      return { path, names: [name.replaceAll('/', ':'), basename(name)], base, isSkillFolder: false };
    });
}

/** The workspace's come first, then the user's, and then those of the folders further down. */
function candidatesFor({ daemon, env, session }: Place, nestedFolders?: string[]): Candidate[] {
  const { workspace, configDir } = daemon.places;
  const root = session ? rootOf({ daemon, session }) : workspace;
  const ofClaude = (folder: string, base: string): Candidate[] =>
    daemon.config.import_claude
      ? [...skillsIn(join(folder, 'skills'), base), ...commandsIn(join(folder, 'commands'), base)]
      : [];
  const under = (dir: string, claudeDir: string): Candidate[] => [
    ...['.tether/skills', '.agents/skills'].flatMap((folder) => skillsIn(join(dir, folder), root)),
    ...commandsIn(join(dir, '.tether/commands'), root),
    ...ofClaude(claudeDir, root),
  ];
  const nested = (nestedFolders ?? (session ? enteredFolders({ daemon, session }) : [])).filter((dir) => dir !== root);
  return [
    ...under(workspace, join(workspace, '.claude')),
    ...under(homeOf(env), userClaudeDir(env)),
    ...skillsIn(join(configDir, 'skills'), root),
    ...nested.flatMap((dir) =>
      ofClaude(join(dir, '.claude'), dir).map((each) => ({ ...each, qualifier: relative(root, dir) })),
    ),
  ];
}

function skillOf(page: Page, { names, base, isSkillFolder }: Candidate): Skill {
  const declared = page.field('name') ?? '';
  const [name = '', ...aliases] = isSkillFolder && /^[\p{L}\d_:-]+$/u.test(declared) ? [declared, ...names] : names;
  const summary = page.field('description') ?? page.body.split('\n', 1)[0]?.replace(/^#+ /, '');
  const globs = page.list('paths');
  return {
    name,
    aliases,
    description: oneLine([summary, page.field('when_to_use')].filter(Boolean).join(' '), KiB),
    hint: page.hint('argument-hint'),
    argumentNames: page.list('arguments', { bySpaces: true }) ?? [],
    userOnly: page.flag('disable-model-invocation') ?? false,
    modelOnly: page.flag('user-invocable') === false,
    isRelevantTo: globs?.length ? globMatcher(globs, base) : undefined,
    unusedKeys: page.keysOtherThan(USED_KEYS),
    path: page.path,
    body: page.body,
  };
}

/** If two skills share a name, the first wins. `uses` says what has become of each file. */
export async function findSkills(
  place: Place,
  nestedFolders?: string[],
): Promise<{ skills: Skill[]; uses: (FileUse & { isBroken?: true })[] }> {
  const skills = new Map<string, Skill>();
  const uses = new Map<string, FileUse & { isBroken?: true }>();
  for (const candidate of candidatesFor(place, nestedFolders)) {
    const { path, qualifier, isSkillFolder } = candidate;
    try {
      const page = await readPage(path);
      if (!page) throw new Error(`${path}: it links to a file whose name does not end in .md.`);
      if (uses.has(page.path)) continue;
      const skill = skillOf(page, candidate);
      if (qualifier && skills.has(skill.name.toLowerCase())) skill.name = `${qualifier}:${skill.name}`;
      const rival = skills.get(skill.name.toLowerCase());
      if (!rival) skills.set(skill.name.toLowerCase(), skill);
      const folder = isSkillFolder ? dirname(page.path) : undefined;
      uses.set(page.path, {
        path: page.path,
        folder,
        unused: skill.unusedKeys,
        problem: rival && `${rival.path} has the same name`,
      });
    } catch (error) {
      uses.set(path, { path, problem: messageOf(error), isBroken: true });
    }
  }
  return { skills: [...skills.values()], uses: [...uses.values()] };
}
