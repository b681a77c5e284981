// A shadow is the copy of a git folder that sandboxed commands see in its place. They share it, as they would share the
// real one. A second copy, the baseline, holds what the shadow had when it was last in step, which tells whether a
// difference was made in the sandbox or outside. Both are on disk, so a daemon's crash loses nothing. Neither is
// synced, so both are made afresh after a reboot.
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as letOthersRun, setTimeout as sleep } from 'node:timers/promises';
import { errnoOf, messageOf } from '@tether/protocol';
import { Pacer } from '../../platform/pacer.ts';
import { type Entry, Folder, isSame, Locked, unless } from './folder.ts';
import { importChanges } from './import.ts';
import { Inspector } from './inspector.ts';
import { COPIED_FOLDERS, type Kind, kindOf, REAL_LFS, REAL_OBJECTS, type Repository } from './layout.ts';
import { importObjects } from './objects.ts';
import { type Changes, Scanner } from './scanner.ts';
import type { Occasion, Transfer } from './transfer.ts';

const ALTERNATES = 'objects/info/alternates';
/** Git LFS looks for its files in `lfs/objects` beside each alternate, so the second one is there only for that. */
const BORROWED = [REAL_OBJECTS, `${REAL_LFS}/objects`];
const NEEDED_FOLDERS = ['refs/heads', 'refs/tags', 'objects/pack', 'info', ...BORROWED];
/** The pauses between attempts while the real repository is locked. A shell prompt's `git status` locks it briefly. */
const RETRY_MS = [20, 100, 400];
const FILES_AT_ONCE = 200;
/** How often the objects are listed again while a command is repacking them. */
const MAX_LISTINGS = 5;

const topOf = (name: string): string => name.replace(/\/.*/s, '');
const isCopied = (folder: string): boolean =>
  COPIED_FOLDERS.test(topOf(folder)) && !/^worktrees\/[^/]+\/modules$/.test(folder);

/** A ref must be packed before its file goes, and a file must go before a folder can take its name. */
function inSafeOrder(changes: Changes): [string, Entry | undefined][] {
  const rank = ([name, entry]: [string, Entry | undefined]): number => (name === 'packed-refs' ? 0 : entry ? 2 : 1);
  return [...changes].sort((a, b) => rank(a) - rank(b));
}

/** The files of a worktree that a command has removed count as guarded, and not as a damaged index and HEAD. */
function withoutRemovedWorktrees({ common, checkouts }: Repository, changes: Changes): Repository {
  const isDeleted = (name: string): boolean => changes.has(name) && !changes.get(name);
  return { common, checkouts: checkouts.filter(({ prefix }) => prefix === '' || !isDeleted(`${prefix}gitdir`)) };
}

export class Shadow {
  readonly folder: Folder;
  readonly real: Folder;
  /** The last pass left something for a later one, such as a change to a locked file. */
  isBehind = true;
  private readonly baseline: Folder;
  private readonly inShadow: Scanner;
  private readonly inReal: Scanner;
  private baselineNames?: Set<string>;
  /** The last pass found files that are removed only when no command runs. */
  private hasLeftovers = true;
  private readonly madeInSandbox = new Set<string>();
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    readonly dir: string,
    readonly repository: Repository,
    private readonly gitProgram: string,
    private readonly workspace: string,
  ) {
    this.folder = new Folder(join(dir, 'shadow'));
    this.baseline = new Folder(join(dir, 'baseline'));
    this.real = new Folder(repository.common, { durable: true });
    this.inShadow = new Scanner(this.folder, { enters: () => true, isOwn: true });
    this.inReal = new Scanner(this.real, { enters: isCopied });
  }

  /** Runs work on the shadow after all that was asked for earlier. Git is set up only if the work asks for it. */
  inTurn<T>(work: (inspector: () => Inspector) => Promise<T>): Promise<T> {
    const dir = join(this.dir, 'inspector');
    let git: Inspector | undefined;
    const result = this.queue
      .then(() => work(() => (git ??= new Inspector(this.gitProgram, dir, this.real))))
      .finally(() => git && rmSync(dir, { recursive: true, force: true }));
    this.queue = result.catch(() => {});
    return result;
  }

  /**
   * Imports what commands changed, and then shows them what changed outside. Returns sentences for the model about
   * what was not imported. If it throws, the changes stay in the shadow for the next time.
   */
  sync(occasionNow: () => Occasion, hasEnded = false): Promise<string[]> {
    return this.inTurn(async (inspector) => {
      const occasion = occasionNow();
      const isDue = this.isBehind || (this.hasLeftovers && occasion.isIdle);
      // When the last command has ended, what changed outside can wait for the next one.
      const isUnwatched = occasion.isIdle && hasEnded;
      if (!isDue && this.inShadow.isQuiet && (isUnwatched || this.inReal.isQuiet)) return [];
      const notes: string[] = [];
      for (const pause of [...RETRY_MS, undefined]) {
        try {
          await this.pass(occasion, inspector, notes);
          break;
        } catch (error) {
          this.isBehind = true;
          if (!(error instanceof Locked)) throw error;
          if (pause) await sleep(pause);
          else
            notes.push(
              `The changes have not reached the repository yet: ${messageOf(error)}. They will once it is gone.`,
            );
        }
      }
      return [...new Set(notes)];
    });
  }

  private async pass(occasion: Occasion, inspector: () => Inspector, notes: string[]): Promise<void> {
    const { repository, real, folder: shadow, baseline, madeInSandbox } = this;
    if (!real.has('HEAD')) throw new Error(`${real.path} is no longer a git folder`);
    for (const { path } of [shadow, baseline]) mkdirSync(path, { recursive: true, mode: 0o700 });
    const listing = await this.inShadow.list();
    const changes = await this.changesIn(this.inShadow, listing);
    // Git writes an object before it refers to it. Listing them again now finds all that the changes need.
    const objects = await this.objectsToImport(occasion, changes.size > 0 ? undefined : listing);
    let postponed: string[] = [];
    if (changes.size + objects.length > 0) {
      const transfer = {
        ...occasion,
        repository: withoutRemovedWorktrees(repository, changes),
        real,
        shadow,
        baseline,
        changes,
        madeInSandbox,
        notes,
        git: inspector(),
      };
      await this.importAllObjects(objects, transfer);
      postponed = await importChanges(transfer);
    }
    const pacer = new Pacer();
    for (const [name, entry] of inSafeOrder(changes)) {
      if (!postponed.includes(name)) this.acknowledge(name, entry);
      await pacer.pause();
    }
    if (occasion.isIdle) this.removeLeftovers(listing);
    const isExported = await this.exportChanges();
    this.isBehind = !isExported || postponed.some((name) => kindOf(name, repository) !== 'unknown');
    this.hasLeftovers = !occasion.isIdle;
  }

  /** LFS files stay in the shadow while a command runs, so those that are imported already are left out. */
  private async objectsToImport({ isIdle }: Occasion, listing?: Map<string, string>): Promise<string[]> {
    return this.filesOfKind('object', listing ?? (await this.inShadow.list(['objects', 'lfs']))).filter(
      (name) => isIdle || !name.startsWith('lfs/') || !this.real.has(name),
    );
  }

  /** After a large commit, git repacks its objects in the background, and so while they are being imported. */
  private async importAllObjects(listed: string[], transfer: Transfer): Promise<void> {
    let names = listed;
    for (let listings = 0; listings < MAX_LISTINGS; listings++) {
      if (await importObjects(names, transfer, this.workspace)) return;
      names = await this.objectsToImport(transfer);
    }
    throw new Error('a command keeps moving its objects');
  }

  private filesOfKind(kind: Kind, listing: Map<string, string>): string[] {
    return [...listing.keys()].filter((name) => !name.endsWith('/') && kindOf(name, this.repository) === kind);
  }

  private async changesIn(scanner: Scanner, listing: Map<string, string>): Promise<Changes> {
    scanner.watch(listing);
    this.baselineNames ??= new Set((await new Scanner(this.baseline, { enters: () => true }).list()).keys());
    const names = [...new Set([...listing.keys(), ...this.baselineNames])].filter(
      (name) => !name.endsWith('/') && !['object', 'scratch'].includes(kindOf(name, this.repository)),
    );
    return scanner.changes(names, listing, this.baseline);
  }

  /**
   * Makes a change that has been dealt with a part of the baseline. If it was refused, the baseline then differs from
   * the real folder, and so the next export undoes it. What the baseline cannot hold is removed at once.
   */
  private acknowledge(name: string, entry: Entry | undefined): void {
    if (entry && (entry.kind !== 'file' || this.baseline.hasFolder(name))) {
      this.folder.remove(name);
      this.setBaseline(name, undefined);
    } else this.setBaseline(name, entry);
  }

  private setBaseline(name: string, entry: Entry | undefined): void {
    unless(['ENOTDIR'], () => this.baseline.put(name, entry));
    if (entry) this.baselineNames?.add(name);
    else this.baselineNames?.delete(name);
    for (const scanner of [this.inShadow, this.inReal]) scanner.forget(name);
  }

  /** Copies the real folder's changes to the shadow. Returns false if a command was in the way of some. */
  private async exportChanges(): Promise<boolean> {
    const listing = await this.inReal.list();
    let isComplete = true;
    for (const [index, [name, entry]] of inSafeOrder(await this.changesIn(this.inReal, listing)).entries()) {
      if (entry?.kind === 'other') continue;
      if (this.exportFile(name, entry)) this.inReal.remember(name, listing);
      else isComplete = false;
      if (index % FILES_AT_ONCE === FILES_AT_ONCE - 1) await letOthersRun();
    }
    for (const name of NEEDED_FOLDERS) this.folder.makeFolder(name);
    const alternates = Buffer.from(BORROWED.map((name) => `${join(this.real.path, name)}\n`).join(''));
    const wanted: Entry = { kind: 'file', bytes: alternates };
    if (!isSame(this.folder.read(ALTERNATES), wanted)) this.folder.put(ALTERNATES, wanted);
    return isComplete;
  }

  private exportFile(name: string, entry: Entry | undefined): boolean {
    let wasCopied = false;
    try {
      this.folder.update(name, (current) => {
        wasCopied = isSame(current, this.baseline.read(name));
        return wasCopied ? entry : current;
      });
    } catch (error) {
      if (error instanceof Locked || ['ENOTDIR', 'ENOTEMPTY'].includes(errnoOf(error) ?? '')) return false;
      throw error;
    }
    if (wasCopied) this.setBaseline(name, entry);
    return wasCopied;
  }

  /** Removes the locks of killed commands and temporary files, and empty folders that git would take for a rebase. */
  private removeLeftovers(listing: Map<string, string>): void {
    for (const name of this.filesOfKind('scratch', listing)) if (name !== ALTERNATES) this.folder.remove(name);
    const folders = [...listing.keys()].filter((name) => /.\/$/.test(name)).map((name) => name.slice(0, -1));
    for (const name of folders.reverse())
      if (!topOf(name).endsWith('.real') && !this.real.hasFolder(name)) this.folder.removeIfEmpty(name);
  }
}
