import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import { MiB, messageOf, type Places } from '@tether/protocol';
import { isInside } from '../../platform/fs/paths.ts';
import { mirrorDir } from '../../platform/fs/state-folders.ts';
import { systemProgram } from '../../platform/process/programs.ts';
import type { Scope } from '../scope.ts';
import type { Change } from '../session/events.ts';
import { type Difference, type Mirror, type Scan, TooLargeError } from './mirror.ts';
import { SeededMirror } from './seeded-mirror.ts';
import { containsSecret, storeContents, versionOf } from './versions.ts';

/** A running command that may write files. Changes made while it runs are attributed to it. */
export interface Writer {
  scope: Scope;
  turn: number;
  /** Set if the command runs unattended, or ran while no daemon did, so that others may have written too. */
  othersMayWrite: boolean;
  /** The writer that stands for the highest of the session's ancestors that works on the same files. */
  ancestor?: Writer;
  record(changes: Change[], gaps: string[], options?: { knownAbove: true }): void;
}

/**
 * When several commands run at once, any of them may have made a change. But if they all work for one turn of one
 * ancestor, the change is sure to be that turn's. This gives the writer that stands for it.
 */
function commonAncestor(writers: Writer[]): Writer | undefined {
  const [first, ...others] = writers.map((writer) => writer.ancestor ?? writer);
  const isSame = ({ scope, turn }: Writer): boolean => scope.session === first?.scope.session && turn === first.turn;
  return others.length > 0 && others.every(isSame) && !writers.some((writer) => writer.othersMayWrite)
    ? first
    : undefined;
}

const MAX_CHANGES = 10_000;
const MAX_CHANGED_BYTES = 256 * MiB;
const MAX_LISTED_GAPS = 20;

/** Whether this is a change to a `.gitignore` that may have stopped existing files from being ignored. */
function mayUnignoreFiles({ name, before, after }: Difference): boolean {
  if (basename(name) !== '.gitignore') return false;
  const oldLines = before?.bytes.toString().split(/\r?\n/) ?? [];
  const newLines = after?.bytes.toString().split(/\r?\n/) ?? [];
  const removesRule = oldLines.some((line) => line && !newLines.includes(line));
  return removesRule || newLines.some((line) => line.startsWith('!') && !oldLines.includes(line));
}

/** Finds what commands change in a folder, by comparing it with its mirror whenever a command starts or ends. */
export class Tracker {
  readonly writers = new Map<string, Writer>();
  /** What file tools have written since the last snapshot: each path's first and latest digest. */
  private readonly toolWrites = new Map<string, { before?: string; after?: string }>();
  private readonly mirror?: Mirror;
  private disabledReason?: string;
  private queue: Promise<unknown> = Promise.resolve();
  private skipped: Scan['skipped'] = new Map();
  private lastSnapshotAt = 0;
  private pendingSnapshots = 0;
  /** Set while a multi-file change runs or is queued. It resolves when the latest one has ended. */
  changing?: Promise<void>;

  constructor(
    places: Places,
    private readonly root: string,
  ) {
    const git = systemProgram('git', places.workspace);
    const excluded = [places.stateRoot, places.configDir].filter((dir) => isInside(dir, root));
    if (!git) this.disabledReason = 'git is not installed';
    else if (isInside(homedir(), root)) this.disabledReason = 'the workspace is a home folder';
    else this.mirror = new SeededMirror(git, root, mirrorDir(places, root), excluded);
  }

  /** Runs work on the mirror after all work that was queued earlier. */
  whenIdle<T>(work: (mirror: Mirror | undefined) => T | Promise<T>): Promise<T> {
    const result = this.queue.then(() => work(this.disabledReason ? undefined : this.mirror));
    this.queue = result.catch(() => {});
    return result;
  }

  /** Runs a multi-file change. No snapshot sees it half made, and no other such change or file tool overlaps it. */
  exclusively<T>(work: () => Promise<T>): Promise<T> {
    const result = this.whenIdle(work);
    const release = (): void => {
      if (this.changing === ended) this.changing = undefined;
    };
    const ended: Promise<void> = result.then(release, release);
    this.changing = ended;
    return result;
  }

  /** The first snapshot may read every file, so it is begun as soon as a command looks likely. */
  warmUp(): Promise<unknown> | undefined {
    return this.pendingSnapshots === 0 && !this.disabledReason && !this.mirror?.hasSnapshot
      ? this.snapshot()
      : undefined;
  }

  noteWrite(path: string, before: string | undefined, after: string | undefined): void {
    if (this.writers.size === 0 && !this.pendingSnapshots) return;
    const first = this.toolWrites.get(path) ?? { before };
    this.toolWrites.set(path, { before: first.before, after });
  }

  /** Reports to each writer what has changed since the last snapshot. `then` runs before any later snapshot. */
  snapshot(then?: () => void): Promise<void> {
    this.pendingSnapshots++;
    return this.whenIdle(async (mirror) => {
      const writers = [...this.writers.values()];
      const hadSnapshot = mirror?.hasSnapshot;
      try {
        if (mirror) await this.compare(mirror, writers);
      } catch (error) {
        if (error instanceof TooLargeError) this.disabledReason = `the workspace is too large: ${error.message}`;
        else for (const writer of writers) writer.record([], [`what a command changed (${messageOf(error)})`]);
        mirror?.discard();
        // The fault may lie in the mirror, as after a power cut. A new one gives the next command its snapshot.
        if (mirror && hadSnapshot && !this.disabledReason) await this.compare(mirror, []).catch(() => mirror.discard());
      } finally {
        this.pendingSnapshots--;
        then?.();
      }
      for (const { scope, record } of this.disabledReason ? writers : []) {
        scope.session.notice('warning', `A rewind cannot undo what commands change, because ${this.disabledReason}.`);
        record([], [`what commands changed (${this.disabledReason})`]);
      }
    });
  }

  private async compare(mirror: Mirror, writers: Writer[]): Promise<void> {
    const hasBaseline = mirror.hasSnapshot;
    const time = Date.now();
    const earlierWrites = new Map(this.toolWrites);
    const scan = await mirror.scan();
    if (writers.length > 0) {
      const common = commonAncestor(writers);
      const below = common ? writers.filter(({ ancestor }) => ancestor) : [];
      const authors = common ? [common] : writers;
      const [changes, gaps] = hasBaseline
        ? await this.changesIn(mirror, scan, authors, below)
        : [[], ['what a command changed (no snapshot came before it)']];
      for (const writer of authors) writer.record(changes, gaps);
      const unclear = changes.map((change) => ({ ...change, uncertain: true }));
      for (const writer of below) writer.record(unclear, gaps, { knownAbove: true });
    }
    await mirror.accept(scan);
    for (const [path, write] of earlierWrites) if (this.toolWrites.get(path) === write) this.toolWrites.delete(path);
    [this.skipped, this.lastSnapshotAt] = [scan.skipped, time];
  }

  /** The contents are stored for the `writers`, one of whom made each change, and for their descendants `below`. */
  private async changesIn(
    mirror: Mirror,
    scan: Scan,
    writers: Writer[],
    below: Writer[],
  ): Promise<[Change[], string[]]> {
    const touched = [...scan.skipped].filter(([, stats]) => !stats || stats.ctimeMs >= this.lastSnapshotAt - 50);
    const vanished = [...this.skipped.keys()].filter((name) => !scan.skipped.has(name));
    const gaps = [
      ...[...touched.map(([name]) => name), ...vanished].map((name) => `${name} (over 32 MiB, or unreadable)`),
      ...scan.nested.map((name) => `${name} (a nested repository)`),
    ];
    const authorUnclear = writers.length > 1 || writers.some(({ othersMayWrite: doubtful }) => doubtful);
    const found: (Change & Pick<Difference, 'forced'> & { oldInode?: number })[] = [];
    let ignoreRulesLoosened = false;
    let bytes = 0;
    // If not every change can be kept, those to existing files matter most, so they come first.
    const entries = scan.entries
      .filter(({ name }) => !vanished.includes(name))
      .sort((a, b) => Number(!a.old) - Number(!b.old));
    for await (const difference of mirror.differences(entries)) {
      const { name, stats, forced } = difference;
      const path = join(this.root, name);
      const [before, after] = [versionOf(difference.before), versionOf(difference.after)];
      const contents = [difference.before?.bytes, difference.after?.bytes];
      const byTool = this.toolWrites.get(path);
      ignoreRulesLoosened ||= mayUnignoreFiles(difference);
      if (byTool && byTool.before === before?.digest && byTool.after === after?.digest) continue;
      bytes += (contents[0]?.length ?? 0) + (contents[1]?.length ?? 0);
      if (found.length >= MAX_CHANGES || bytes > MAX_CHANGED_BYTES) {
        gaps.unshift(`${name} and further files (one command changed too much)`);
        break;
      }
      if (writers.some(({ scope }) => contents.some((each) => containsSecret(scope.session.store, each)))) {
        gaps.push(`${name} (it holds a key)`);
        continue;
      }
      for (const { scope, turn } of [...writers, ...below])
        storeContents(scope.session.store, scope.session.id, turn, contents);
      const isOld = stats !== undefined && stats.birthtimeMs > 0 && stats.birthtimeMs < this.lastSnapshotAt - 50;
      const oldInode = isOld ? stats.ino % 2 ** 32 : undefined;
      const uncertain = authorUnclear || byTool !== undefined || undefined;
      found.push({ path, before, after, uncertain, forced, oldInode });
    }

    // A file new to the mirror may only have been ignored until now, and deleting it would lose the user's work.
    const deleted = new Set(found.flatMap(({ before, after }) => (after ? [] : before?.digest)));
    const mayHaveMoves = deleted.size > 0 && found.some(({ before, oldInode }) => !before && oldInode !== undefined);
    const knownInodes: Set<number | undefined> = mayHaveMoves ? await mirror.inodes() : new Set();
    const changes = found.map(({ forced, oldInode, ...change }): Change => {
      const moved = oldInode === undefined ? deleted.has(change.after?.digest) : knownInodes.has(oldInode);
      const mayHaveExisted = !change.before && !moved && (ignoreRulesLoosened || forced || oldInode !== undefined);
      return mayHaveExisted ? { ...change, uncertain: true } : change;
    });
    return [changes, gaps.length > MAX_LISTED_GAPS ? [...gaps.slice(0, MAX_LISTED_GAPS), 'and more'] : gaps];
  }
}

/** A daemon's trackers: one for the workspace, and one for each worktree. */
export class Trackers {
  private readonly byRoot = new Map<string, Tracker>();

  constructor(private readonly places: Places) {}

  get all(): Tracker[] {
    return [...this.byRoot.values()];
  }

  of(root: string): Tracker {
    const tracker = this.byRoot.get(root) ?? new Tracker(this.places, root);
    this.byRoot.set(root, tracker);
    return tracker;
  }

  forget(root: string): void {
    this.byRoot.delete(root);
  }
}
