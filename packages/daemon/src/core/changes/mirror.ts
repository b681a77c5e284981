import { createHash } from 'node:crypto';
import { accessSync, constants, existsSync, mkdirSync, readFileSync, rmSync, type Stats, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setImmediate as nextLoopTurn } from 'node:timers/promises';
import { errnoOf, MiB } from '@tether/protocol';
import { replaceDurably } from '../../platform/fs/durable.ts';
import { nameToBytes } from '../../platform/fs/names.ts';
import { isInside } from '../../platform/fs/paths.ts';
import { stampOf } from '../../platform/fs/stamps.ts';
import { readTextOrEmpty } from '../../platform/fs/text-file.ts';
import { gitFolders } from '../../platform/sandbox/bounds.ts';
import { type GitCall, objectsIn, runGit, streamGit } from './git.ts';
import {
  type Content,
  canCheckpoint,
  contentAt,
  isParentGoneOrLinked,
  lstatOf,
  modeOf,
  SYMLINK_MODE,
} from './versions.ts';

interface StoredFile {
  object: string;
  mode: number;
}

/** A path whose state may differ from the mirror's. */
interface Entry {
  name: string;
  /** `old` is the mirror's version. `stats` describes the file now on disk, if the mirror can hold it. */
  old?: StoredFile;
  stats?: Stats;
  /** Set for an ignored file that is included only because the user's repository has begun to track it. */
  forced?: boolean;
}

export interface Scan {
  entries: Entry[];
  /** Files that are there, and that the mirror cannot hold. */
  skipped: Map<string, Stats | undefined>;
  /** The skipped files that the mirror held until now. */
  newlySkipped: string[];
  nested: string[];
}

export interface Difference extends Entry {
  before?: Content;
  after?: Content;
}

/** How much a mirror holds. */
export interface Amount {
  files: number;
  bytes: number;
}

export const NOTHING: Readonly<Amount> = { files: 0, bytes: 0 };

export class TooLargeError extends Error {}

export const MAX_FILES = 200_000;
const MAX_BYTES = 2 ** 30;
/** When at least this many files are added, their objects go into one pack instead of a file each. */
const MIN_FILES_TO_PACK = 200;
/** Git compares each object with all that it has put in the same pack, so one large pack takes quadratic time. */
const MAX_FILES_PER_PACK = 4000;
/** The files that make a folder a git directory which stores content exactly as it is. */
const SETUP_FILES = Object.entries({
  HEAD: 'ref: refs/heads/none\n',
  config:
    '[core]\nrepositoryformatversion = 0\nfilemode = true\nsymlinks = true\nautocrlf = false\ncompression = 1\nfsync = none\n',
  'info/attributes': '* -text -filter -ident -working-tree-encoding\n',
});

export function requireWithinLimits({ files, bytes }: Amount): void {
  if (files > MAX_FILES) throw new TooLargeError(`it has over ${MAX_FILES} files`);
  if (bytes > MAX_BYTES) throw new TooLargeError('it holds over 1 GiB');
}

function objectName(bytes: Buffer): string {
  return createHash('sha1').update(`blob ${bytes.length}\0`).update(bytes).digest('hex');
}

function isReadable(path: string): boolean {
  try {
    accessSync(nameToBytes(path), constants.R_OK);
    return true;
  } catch {
    return false;
  }
}

/**
 * The last known state of a folder's tracked and unignored files, as the index and objects of a private git directory.
 * The files are listed here and fed to `update-index`, since `git add` would enter nested repositories and run filters.
 */
export class Mirror {
  /** Git records only whether a file is executable, so modes other than 644 and 755 are kept here. */
  private modes: Record<string, number> = Object.create(null);
  /** The stamp of the user's git index when it was last read. */
  private indexStamp = '';

  /** Nothing under `excluded` is mirrored. */
  constructor(
    private readonly program: string,
    readonly root: string,
    readonly dir: string,
    private readonly excluded: string[] = [],
  ) {
    if (this.hasSnapshot) this.load();
  }

  get hasSnapshot(): boolean {
    return existsSync(join(this.dir, 'modes.json'));
  }

  async scan(): Promise<Scan> {
    const seeded = this.hasSnapshot ? NOTHING : await this.begin();
    const exclude = join(gitFolders(this.root).common, 'info/exclude');
    const others = ['ls-files', '-z', '--others', '--exclude-standard'];
    if (lstatOf(exclude)?.isFile()) others.push(`--exclude-from=${exclude}`);
    const [dirty, unknown, forced] = await Promise.all([
      runGit(this.git('diff-files', '--raw', '-z', '--no-renames', '--ignore-submodules')),
      runGit(this.git(...others), MAX_FILES),
      this.newlyForced(),
    ]);
    const files = seeded.files + unknown.length;
    requireWithinLimits({ files, bytes: 0 });

    const found = new Map<string, Entry>(unknown.map((name) => [name, { name }]));
    for (const name of forced) found.set(name, { name, forced: true });
    for (let at = 0; at < dirty.length; at += 2) {
      const [mode = '', , object = ''] = (dirty[at] as string).slice(1).split(' ');
      const name = dirty[at + 1] as string;
      found.set(name, { name, old: { object, mode: this.modeOf(name, mode) } });
    }
    const scan: Scan = { entries: [], skipped: new Map(), newlySkipped: [], nested: [] };
    let { bytes } = seeded;
    for (const [index, entry] of [...found.values()].entries()) {
      if (index % 500 === 499) await nextLoopTurn();
      if (!this.isExcluded(entry.name)) this.classify(entry, scan);
      // What the mirror began with is counted already. After a copy of the repository, every such file looks changed.
      if (!(entry.old && seeded.files > 0)) bytes += entry.stats?.size ?? 0;
    }
    requireWithinLimits({ files, bytes });
    return scan;
  }

  /** The entries whose content or mode really differs, with both contents. */
  async *differences(entries: Entry[]): AsyncGenerator<Difference> {
    const changed: Entry[] = [];
    for (const [index, entry] of entries.entries()) {
      if (index % 50 === 49) await nextLoopTurn();
      const now = entry.old && entry.stats && contentAt(join(this.root, entry.name));
      if (!now || now.mode !== entry.old?.mode || objectName(now.bytes) !== entry.old.object) changed.push(entry);
    }
    const input = changed.flatMap(({ old }) => (old ? `${old.object}\n` : [])).join('');
    const objects = objectsIn(streamGit({ ...this.git('cat-file', '--batch'), input }));
    try {
      for (const [index, entry] of changed.entries()) {
        if (index % 50 === 49) await nextLoopTurn();
        const before = entry.old && { bytes: (await objects.next()).value as Buffer, mode: entry.old.mode };
        const after = entry.stats && contentAt(join(this.root, entry.name));
        if (before || after) yield { ...entry, before, after };
      }
    } finally {
      await objects.return(undefined);
    }
  }

  /** Takes the scanned state as the last known one. Unless that is `durable`, a power cut may damage the mirror. */
  async accept(
    { entries, newlySkipped }: Pick<Scan, 'entries' | 'newlySkipped'>,
    { durable = false } = {},
  ): Promise<void> {
    const gone = [...entries.filter(({ stats }) => !stats).map(({ name }) => name), ...newlySkipped];
    const present = entries.filter(({ stats }) => stats).map(({ name }) => name);
    await this.updateIndex(gone, ['--force-remove'], durable);
    // A first snapshot counts only once its modes are saved, so a crash cannot leave half of one.
    const perCall = this.hasSnapshot ? present.length : MAX_FILES_PER_PACK;
    for (let at = 0; at < present.length; at += perCall)
      await this.updateIndex(present.slice(at, at + perCall), ['--add', '--remove', '--replace'], durable);
    this.saveModes(
      entries.map(({ name, stats }) => [name, stats && modeOf(stats)]),
      durable,
    );
  }

  /** Every file of the last known state. */
  async listing(): Promise<Map<string, StoredFile>> {
    const files = new Map<string, StoredFile>();
    for (const line of await runGit(this.git('ls-files', '--stage', '-z'))) {
      const [mode = '', object = ''] = line.split(' ', 2);
      const name = line.slice(line.indexOf('\t') + 1);
      files.set(name, { object, mode: this.modeOf(name, mode) });
    }
    return files;
  }

  names(): Promise<string[]> {
    return runGit(this.git('ls-files', '-z'));
  }

  /** The inodes of the files as last known. Git keeps their low 32 bits. */
  async inodes(): Promise<Set<number>> {
    const listing = await text(streamGit(this.git('ls-files', '--debug')));
    return new Set([...listing.matchAll(/\tino: (\d+)$/gm)].map(([, inode]) => Number(inode)));
  }

  /** Drops the contents that files no longer have. */
  async prune(): Promise<void> {
    if (this.hasSnapshot) await runGit(this.git('prune', '--expire=now'));
  }

  discard(): void {
    rmSync(this.dir, { recursive: true, force: true });
    this.modes = Object.create(null);
    this.indexStamp = '';
  }

  /** Starts a mirror that has no snapshot, and says how much it holds before its first scan. */
  protected async begin(): Promise<Amount> {
    this.create();
    return NOTHING;
  }

  protected isExcluded(name: string): boolean {
    return this.excluded.some((dir) => isInside(join(this.root, name), dir));
  }

  /** Takes these contents as the last known state, whatever is on disk. Their objects must have been stored. */
  protected async acceptContents(files: { name: string; content?: Content }[]): Promise<void> {
    const gitMode = ({ mode }: Content): string =>
      mode === SYMLINK_MODE ? '120000' : mode & 0o100 ? '100755' : '100644';
    const removals = files.flatMap(({ name, content }) => (content ? [] : name));
    const lines = files.flatMap(({ name, content }) =>
      content ? `${gitMode(content)} ${objectName(content.bytes)}\t${name}` : [],
    );
    await this.updateIndex(removals, ['--force-remove'], true);
    await this.updateIndex(lines, ['--add', '--replace'], true, '--index-info');
    this.saveModes(
      files.map(({ name, content }) => [name, content?.mode]),
      true,
    );
  }

  protected async updateIndex(lines: string[], flags: string[], durable = false, source = '--stdin'): Promise<void> {
    if (lines.length === 0) return;
    // A killed daemon may have left git's lock file behind.
    rmSync(join(this.dir, 'index.lock'), { force: true });
    const pack = lines.length >= MIN_FILES_TO_PACK ? ['-c', 'core.bigFileThreshold=1'] : [];
    const sync = durable ? ['-c', 'core.fsync=objects,index'] : [];
    await runGit({
      ...this.git(...pack, ...sync, 'update-index', ...flags, '-z', source),
      input: `${lines.join('\0')}\0`,
      // Without spare room, glibc shrinks and grows git's heap for each file that it compresses, which triples the time.
      env: { MALLOC_TOP_PAD_: String(4 * MiB) },
    });
  }

  protected recordMode(name: string, mode: number | undefined): void {
    if (mode === undefined || [0o644, 0o755, SYMLINK_MODE].includes(mode)) delete this.modes[name];
    else this.modes[name] = mode;
  }

  private saveModes(changed: [name: string, mode: number | undefined][], durable: boolean): void {
    const before = JSON.stringify(this.modes);
    for (const [name, mode] of changed) this.recordMode(name, mode);
    const modes = JSON.stringify(this.modes);
    if (this.hasSnapshot && modes === before) return;
    const save = durable ? replaceDurably : writeFileSync;
    save(join(this.dir, 'modes.json'), modes);
  }

  private modeOf(name: string, gitMode: string): number {
    return this.modes[name] ?? (gitMode === '120000' ? SYMLINK_MODE : Number.parseInt(gitMode, 8) & 0o777);
  }

  private classify(entry: Entry, scan: Scan): void {
    const { name, old } = entry;
    const path = join(this.root, name);
    if (name.endsWith('/')) return void scan.nested.push(name);
    try {
      // If a link has replaced a parent folder, the path now leads to a different file.
      const stats = old && isParentGoneOrLinked(path) ? undefined : lstatOf(path);
      const isFile = stats && !stats.isDirectory();
      if (isFile && !(canCheckpoint(stats) && (stats.isSymbolicLink() || isReadable(path)))) {
        scan.skipped.set(name, stats);
        if (old) scan.newlySkipped.push(name);
      } else if (isFile || old) scan.entries.push(Object.assign(entry, { stats: isFile ? stats : undefined }));
    } catch (error) {
      if (errnoOf(error) !== 'EACCES') throw error;
      scan.skipped.set(name, undefined);
    }
  }

  /** Files that the user's repository tracks although they are ignored, if the mirror does not have them yet. */
  protected async newlyForced(): Promise<string[]> {
    const stamp = stampOf(join(gitFolders(this.root).own, 'index'));
    if (stamp === this.indexStamp) return [];
    this.indexStamp = stamp;
    const ignored = this.gitInRepository('ls-files', '-z', '--cached', '--ignored', '--exclude-standard');
    const names = await runGit(ignored).catch(() => []);
    const known = new Set(names.length > 0 ? await this.names() : []);
    return names.filter((name) => !known.has(name));
  }

  /** A mirror whose own files a power cut has left incomplete is dropped, and the next scan starts it afresh. */
  private load(): void {
    if (SETUP_FILES.some(([name]) => !/^[^\0]+\n$/.test(readTextOrEmpty(join(this.dir, name))))) {
      this.discard();
      return;
    }
    try {
      Object.assign(this.modes, JSON.parse(readFileSync(join(this.dir, 'modes.json'), 'utf8')));
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      this.discard();
    }
  }

  /** `borrowed` is another repository's folder of objects, which this one may read. */
  protected create(borrowed?: string): void {
    this.discard();
    for (const folder of ['objects/info', 'refs', 'info'])
      mkdirSync(join(this.dir, folder), { recursive: true, mode: 0o700 });
    for (const [name, text] of SETUP_FILES) writeFileSync(join(this.dir, name), text);
    if (borrowed) writeFileSync(join(this.dir, 'objects/info/alternates'), `${borrowed}\n`);
  }

  protected git(...args: string[]): GitCall {
    return this.gitWith(this.dir, args);
  }

  /** A call of git in the user's own repository. */
  protected gitInRepository(...args: string[]): GitCall {
    return this.gitWith(gitFolders(this.root).own, args);
  }

  private gitWith(gitDir: string, args: string[]): GitCall {
    return {
      program: this.program,
      cwd: this.root,
      args: [`--git-dir=${gitDir}`, `--work-tree=${this.root}`, ...args],
    };
  }
}
