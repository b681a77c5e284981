import { statSync } from 'node:fs';
import { join } from 'node:path';
import { KiB, messageOf } from '@tether/protocol';
import type { ContextNote, ContextSource, FileUse, Upkeep } from '../../core/feature.ts';
import { eighthOfWindow } from '../../core/loop/call-scope.ts';
import { enteredFolders, rootOf, type Scope } from '../../core/scope.ts';
import { perTurn } from '../../core/session/memo.ts';
import { userClaudeDir } from '../../platform/claude-code/folders.ts';
import { globMatcher } from '../../platform/fs/path-globs.ts';
import { displayPath, foldersDownTo, isInside, realPath } from '../../platform/fs/paths.ts';
import { StampCache } from '../../platform/fs/stamps.ts';
import { head } from '../../platform/text.ts';
import { mayShow } from '../permissions/index.ts';
import { filesIn, filesInClaudeFolder, type InstructionFile, readInstructions } from './files.ts';

const MAX_BYTES = 64 * KiB;
const MAX_FILES = 200;

interface Applying extends InstructionFile {
  path: string;
  /** The folder that its imports must lie in. */
  reach: string;
  /** Says whether a file that the model has seen makes it apply. */
  isTriggeredBy?: (path: string) => boolean;
}

/** An instruction file, and the folder at which its patterns start. `own` is the user's folder that it comes from. */
interface Found {
  given: string;
  base: string;
  own?: string;
}

/** Most words that start with `@` name no file, and those are not worth a warning. */
function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The instruction files that apply to one session. Each step rechecks only known files and newly entered folders. */
class Instructions {
  private readonly listings = new StampCache<string[]>();
  private readonly files = new StampCache<Promise<Applying | undefined>>();
  /** What each folder holds, apart from the files that lie directly in the folders down to the session's own. */
  private readonly furtherFiles = new Map<string, Found[]>();
  private readonly triggered = new Set<string>();
  private foldersSeen = -1;

  constructor(private readonly scope: Scope) {}

  async notes(): Promise<ContextNote[]> {
    const { session } = this.scope;
    const { cwd } = session.state.settings;
    const found = await this.applying();

    let room = Math.min(MAX_BYTES, eighthOfWindow(this.scope));
    const notes = found.map(({ path, text }): ContextNote => {
      const name = displayPath(path, cwd);
      const shown = head(text, room);
      room -= Buffer.byteLength(shown);
      const isCut = shown !== text;
      if (isCut) this.warn(`The instructions are too long for the model's context, so ${name} was cut.`);
      const ending = isCut ? '[Cut here. Read the file for the rest.]\n' : '';
      return { key: path, text: `The user's instructions, from ${name}:\n${shown}\n${ending}` };
    });
    const withdrawn = [...session.state.surface.contextVersions.keys()]
      .flatMap((key) => /^instructions:(.*)/s.exec(key)?.[1] ?? [])
      .filter((path) => !found.some((file) => file.path === path))
      .map((path) => ({ key: path, text: `The instructions from ${displayPath(path, cwd)} no longer apply.` }));
    return [...notes, ...withdrawn];
  }

  /** Each file is followed by its imports. A text counts once, but in another folder it imports other files. */
  private async applying(): Promise<Applying[]> {
    const byText = new Map<string, Applying>();
    const visited = new Set<string>();
    const pending = this.candidates().reverse();
    for (let next = pending.pop(); next; next = pending.pop()) {
      const each = next;
      if (visited.has(each.given)) continue;
      visited.add(each.given);
      const file = await this.files.get(each.given, () => this.load(each));
      if (!file || !this.applies(file)) continue;
      if (!byText.has(file.text)) {
        if (byText.size === MAX_FILES) {
          this.warn(`Only ${MAX_FILES} instruction files are sent, so ${file.path} and any after it were left out.`);
          break;
        }
        byText.set(file.text, file);
      }
      for (const given of file.imports.toReversed()) {
        if (isInside(given, file.reach)) pending.push({ ...each, given });
        else if (isFile(given))
          this.warn(`${given} was left out of the instructions: ${file.path} may import only from ${file.reach}.`);
      }
    }
    return [...byText.values()];
  }

  private warn(text: string): void {
    this.scope.session.notice('warning', text);
  }

  /** The user's files come first, then each folder's from the root down, so that the nearest has the last word. */
  private candidates(): Found[] {
    const { scope, furtherFiles } = this;
    const { session, daemon, env } = scope;
    const root = rootOf(scope);
    const { configDir } = daemon.places;
    const mainFolders = foldersDownTo(session.state.settings.cwd, root);
    const ofClaude = (folder: string): string[] => (daemon.config.import_claude ? filesInClaudeFolder(folder) : []);
    if (this.foldersSeen < 0) {
      const own = userClaudeDir(env);
      furtherFiles.set(
        configDir,
        ofClaude(own).map((given) => ({ given, base: root, own })),
      );
    }
    if (this.foldersSeen !== session.state.folders.length)
      for (const base of enteredFolders(scope).filter((folder) => !furtherFiles.has(folder))) {
        const files = [...(mainFolders.includes(base) ? [] : filesIn(base)), ...ofClaude(join(base, '.claude'))];
        furtherFiles.set(
          base,
          files.map((given) => ({ given, base })),
        );
      }
    this.foldersSeen = session.state.folders.length;
    return [...furtherFiles].flatMap(([folder, further]) => {
      const own = folder === configDir ? configDir : undefined;
      const direct = own || mainFolders.includes(folder) ? this.listings.get(folder, () => filesIn(folder)) : [];
      return [...direct.map((given) => ({ given, base: root, own })), ...further];
    });
  }

  private applies({ path, isTriggeredBy }: Applying): boolean {
    if (!isTriggeredBy || this.triggered.has(path)) return true;
    return [...this.scope.session.state.seen.keys()].some(isTriggeredBy) && this.triggered.add(path).size > 0;
  }

  /** A project's file may import only from the project. The user's own may import whatever the model may read. */
  private async load({ given, base, own }: Found): Promise<Applying | undefined> {
    const { scope } = this;
    const { configDir, stateDir } = scope.daemon.places;
    const path = realPath(given);
    const isInConfig = own === configDir && isInside(given, configDir) && !isInside(given, stateDir);
    try {
      if (!isInConfig && !mayShow(path, scope)) {
        if (!isFile(path)) return undefined;
        throw new Error(`${given}: the model may not read it.`);
      }
      const file = await readInstructions(given, path, scope.env);
      if (!file.text) return undefined;
      const reach = own === configDir ? configDir : own ? '/' : rootOf(scope);
      return { ...file, path, reach, isTriggeredBy: file.globs && globMatcher(file.globs, base) };
    } catch (error) {
      this.warn(`Instructions were left out. ${messageOf(error)}`);
      return undefined;
    }
  }
}

/** The instruction files and rules in the `.claude` folders, and the files that they import. */
export const instructionFilesInUse: Upkeep['filesInUse'] = async ({ env }, bases) => {
  const folders = [userClaudeDir(env), ...bases.map((base) => join(base, '.claude'))];
  const paths = new Set([...bases.flatMap(filesIn), ...folders.flatMap(filesInClaudeFolder)]);
  const uses: FileUse[] = [];
  for (const path of paths) {
    try {
      const { text, imports, unusedKeys } = await readInstructions(path, realPath(path), env);
      if (paths.size < MAX_FILES) for (const target of imports) paths.add(target);
      uses.push(text ? { path, unused: unusedKeys } : { path, problem: 'it is empty' });
    } catch (error) {
      uses.push({ path, problem: messageOf(error) });
    }
  }
  return uses;
};

const instructionsOf = perTurn((scope) => new Instructions(scope));

export const instructions: ContextSource = { name: 'instructions', read: (scope) => instructionsOf(scope).notes() };
