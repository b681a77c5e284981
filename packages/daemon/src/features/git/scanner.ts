// Finds the files of a git folder that differ from a baseline, at almost no cost when none does.
import { chmodSync, closeSync, constants, fstatSync, lstatSync, openSync, readdirSync, type Stats } from 'node:fs';
import { join } from 'node:path';
import { Pacer } from '../../platform/pacer.ts';
import { type Entry, type Folder, isSame, unless } from './folder.ts';

/** For each changed file, what it holds now. A deleted file has no entry. */
export type Changes = Map<string, Entry | undefined>;

/** A file's times are coarse, so one that changed this recently could change again and keep its stamp. */
const SETTLE_MS = 20;
/** Git changes a ref by renaming a file into its folder, so the folder's stamp covers the ref and its log. */
const COVERED_BY_FOLDERS = /^(logs\/refs\/|refs\/.*[^/]$)/;
/** Linux's flag for opening a file without any permission on it. Node has no name for it. */
const O_PATH = 0o10000000;

const statsOf = (path: string): Stats | undefined =>
  unless(['ENOTDIR', 'EACCES', 'ELOOP'], () => lstatSync(path, { throwIfNoEntry: false }));
const stampOf = (stats: Stats | undefined): string => (stats ? `${stats.ino} ${stats.size} ${stats.ctimeMs}` : '');

export class Scanner {
  /** The stamps at which files were found to match the baseline. */
  private readonly matching = new Map<string, string>();
  /** The stamps of a listing, unless they cannot be relied on. */
  private watched?: [path: string, stamp: string][];

  /** `enters` says which folders are listed. `isOwn` lets the scanner give back permissions that a command took away. */
  constructor(
    readonly folder: Folder,
    private readonly options: { enters(folder: string): boolean; isOwn?: boolean },
  ) {}

  /** Whether nothing has changed since the listing that is watched. */
  get isQuiet(): boolean {
    return this.watched?.every(([path, stamp]) => stampOf(statsOf(path)) === stamp) ?? false;
  }

  /** Every file with its stamp, which is empty if the file has only just changed. A folder's name ends in a slash. */
  async list(folders = ['']): Promise<Map<string, string>> {
    const found = new Map<string, string>();
    const settled = Date.now() - SETTLE_MS;
    const pacer = new Pacer();
    const visit = async (name: string): Promise<void> => {
      await pacer.pause();
      const path = join(this.folder.path, name);
      const stats = statsOf(path);
      const isFolder = stats?.isDirectory();
      if (!stats || (isFolder && name !== '' && !this.options.enters(name))) return;
      if (this.options.isOwn) this.restoreAccess(name, stats);
      found.set(isFolder ? `${name}/` : name, stats.ctimeMs < settled ? stampOf(stats) : '');
      if (!isFolder) return;
      for (const each of unless(['ENOENT', 'ENOTDIR'], () => readdirSync(path)) ?? []) await visit(join(name, each));
    };
    for (const name of folders) await visit(name);
    return found;
  }

  /** Makes `isQuiet` compare with this result of `list`. */
  watch(listing: Map<string, string>): void {
    const watched = [...listing].filter(([name]) => !COVERED_BY_FOLDERS.test(name));
    const isReliable = watched.every(([, stamp]) => stamp !== '');
    this.watched = isReliable ? watched.map(([name, stamp]) => [join(this.folder.path, name), stamp]) : undefined;
  }

  /** Which of the named files differ from the baseline. `listing` is a result of `list`. */
  async changes(names: Iterable<string>, listing: Map<string, string>, baseline: Folder): Promise<Changes> {
    const changes: Changes = new Map();
    const compare = (name: string): void => {
      const entry = this.folder.read(name);
      if (!isSame(entry, baseline.read(name))) changes.set(name, entry);
      else this.remember(name, listing);
    };
    const pacer = new Pacer();
    for (const name of names) {
      if (this.matching.get(name) === (listing.get(name) ?? '')) continue;
      compare(name);
      await pacer.pause();
    }
    // Git packs a ref before it deletes the ref's file, so the packed refs must be read after any file is missed.
    if ([...changes].some(([name, entry]) => !entry && name.startsWith('refs/'))) compare('packed-refs');
    return changes;
  }

  /** Notes that a file matched the baseline when it was read, after this listing was made. */
  remember(name: string, listing: Map<string, string>): void {
    const stamp = listing.get(name);
    if (stamp) this.matching.set(name, stamp);
  }

  /** Call this when the baseline of a file changes. */
  forget(name: string): void {
    this.matching.delete(name);
  }

  private restoreAccess(name: string, stats: Stats): void {
    const needed = stats.isDirectory() ? 0o700 : 0o400;
    if ((stats.mode & needed) === needed) return;
    const restore = (path: string): void => {
      const file = openSync(path, O_PATH | constants.O_NOFOLLOW);
      try {
        if (!fstatSync(file).isSymbolicLink()) chmodSync(`/proc/self/fd/${file}`, (stats.mode & 0o777) | needed);
      } finally {
        closeSync(file);
      }
    };
    if (name === '') restore(this.folder.path);
    else this.folder.at(name, restore);
  }
}
