// A first snapshot would read and compress every file. In a large repository, git has done that for most of them already.

import { copyFileSync, mkdirSync, rmSync, type Stats, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { KiB } from '@tether/protocol';
import { Pacer } from '../../platform/pacer.ts';
import { gitFolders } from '../../platform/sandbox/bounds.ts';
import { gitText, runGit } from './git.ts';
import { type Amount, MAX_FILES, Mirror, NOTHING, requireWithinLimits, TooLargeError } from './mirror.ts';
import { canCheckpoint, lstatOf, modeOf } from './versions.ts';

/** This is an index of about a thousand files. Reading fewer takes no longer than the extra calls of git. */
const MIN_INDEX_BYTES = 100 * KiB;
/** A line of `ls-files --stage -v` for a file or link that git watches and that has no conflict. */
const ORDINARY_ENTRY = /^H 1[02]0\d{3} (\w+) 0\t/;
/** Selects the files that git may convert on their way in, so that their objects need not hold their bytes. */
const CONVERTED = ':(exclude,attr:!filter !ident !working-tree-encoding)';

/**
 * A mirror that begins as a copy of the user's git index and of the objects that this names. The first scan then reads
 * only the files that differ from it. The objects are copied and not borrowed, because a command may delete `.git`.
 */
export class SeededMirror extends Mirror {
  protected override async begin(): Promise<Amount> {
    const { own, common } = gitFolders(this.root);
    const index = lstatOf(join(own, 'index'));
    if (!index?.isFile() || index.size < MIN_INDEX_BYTES) return super.begin();
    try {
      this.create(join(common, 'objects'));
      copyFileSync(join(own, 'index'), join(this.dir, 'index'));
      // Git trusts a file's time only if it is older than the index, so the copy must not look newer.
      utimesSync(join(this.dir, 'index'), index.atime, Math.floor(index.mtimeMs / 1000));
      const kept = await this.keepExactEntries();
      requireWithinLimits(kept);
      await this.copyObjects();
      return kept;
    } catch (error) {
      if (error instanceof TooLargeError) throw error;
      // A split index, SHA-256 or a partial clone that lacks an object ends here, and every file is read after all.
      return super.begin();
    }
  }

  /** Removes from the index each entry whose object may not be the file's exact bytes. */
  private async keepExactEntries(): Promise<Amount> {
    const [lines, converted] = await Promise.all([
      runGit(this.git('ls-files', '--stage', '-v', '-z'), MAX_FILES),
      runGit(this.gitInRepository('ls-files', '-z', '--', '.', CONVERTED), MAX_FILES).then((names) => new Set(names)),
    ]);
    // A sparse checkout may have few of these files on disk, so an ordinary scan decides whether there are too many.
    if (Math.max(lines.length, converted.size) > MAX_FILES) throw new Error('the index is too long to sift');
    const input = lines.map((line) => `${ORDINARY_ENTRY.exec(line)?.[1] ?? 'none'}\n`).join('');
    const sizes = await gitText({ ...this.git('cat-file', '--batch-check=%(objectsize)', '--buffer'), input });

    const kept = { ...NOTHING };
    const doubtful: string[] = [];
    const pacer = new Pacer();
    for (const [at, size] of sizes.split('\n').entries()) {
      if (at % 100 === 0) await pacer.pause();
      const name = lines[at]?.replace(/^.*?\t/s, '') ?? '';
      const stats = converted.has(name) ? undefined : this.statsIfMirrored(name);
      // Converted line endings show as another size. So does an entry that is not ordinary, which has no size.
      if (stats?.size === Number(size)) {
        this.recordMode(name, modeOf(stats));
        kept.files++;
        kept.bytes += stats.size;
      } else doubtful.push(name);
    }
    // Git moves all later entries for each one that it removes, so going forwards would take quadratic time.
    await this.updateIndex(doubtful.reverse(), ['--force-remove']);
    return kept;
  }

  private statsIfMirrored(name: string): Stats | undefined {
    const stats = this.isExcluded(name) ? undefined : lstatOf(`${this.root}/${name}`);
    return stats && canCheckpoint(stats) ? stats : undefined;
  }

  /** The trees are copied too, because the index remembers them, and `git prune` fails if one is missing. */
  private async copyObjects(): Promise<void> {
    const tree = await gitText(this.git('write-tree'));
    mkdirSync(join(this.dir, 'objects/pack'), { recursive: true });
    const pack = this.git('pack-objects', '--quiet', '--revs', '--window=0', join(this.dir, 'objects/pack/pack'));
    await runGit({ ...pack, input: `${tree}\n` });
    rmSync(join(this.dir, 'objects/info/alternates'));
  }
}
