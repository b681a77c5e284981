import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { errnoOf } from '@tether/protocol';
import { digestOf, fileHolds, loadFile } from './content.ts';
import { syncName, syncWholePath } from './durable.ts';
import { FileError } from './file-error.ts';
import { isHalfWritten } from './staging.ts';

export interface FileChange {
  /** The path, with every link resolved. */
  path: string;
  before?: Buffer;
  after: Buffer;
  /** `before` is an editor's unsaved text, and the change goes there. */
  inEditor?: true;
}

function temporaryFor(path: string): string {
  return join(dirname(path), `.tether-${digestOf(Buffer.from(path)).slice(0, 8)}.tmp`);
}

function writeDurably(path: string, flags: string | number, bytes: Buffer, original?: fs.Stats): void {
  const fd = fs.openSync(path, flags, original ? 0o600 : 0o666);
  try {
    fs.writeFileSync(fd, bytes);
    fs.ftruncateSync(fd, bytes.length);
    if (original) {
      fs.fchownSync(fd, original.uid, original.gid);
      fs.fchmodSync(fd, original.mode & 0o7777);
    }
    fs.fsyncSync(fd);
  } finally {
    fs.closeSync(fd);
  }
}

function overwrite(path: string, bytes: Buffer): void {
  writeDurably(path, fs.constants.O_WRONLY | fs.constants.O_NOFOLLOW, bytes);
}

/**
 * Returns false if a rename cannot replace the file: it has another owner, its folder is read-only, or it is a mount
 * point.
 */
function replaceByRename({ path, after }: FileChange, stats: fs.Stats | undefined): boolean {
  const temporary = temporaryFor(path);
  try {
    fs.rmSync(temporary, { force: true });
    writeDurably(temporary, 'wx', after, stats);
    fs.renameSync(temporary, path);
    return true;
  } catch (error) {
    if (fs.existsSync(temporary)) fs.rmSync(temporary);
    if (stats && /^(EPERM|EACCES|EBUSY|EINVAL|EROFS)$/.test(errnoOf(error) ?? '')) return false;
    throw error;
  }
}

function changedJustNow(path: string): FileError {
  return new FileError('FILE_CHANGED', `${path} changed just now, so it was left alone. Read it again.`);
}

/** Throws unless the file still holds what the change was worked out from. */
export function requireUnchanged({ path, before }: FileChange): void {
  if (!fileHolds(path, before)) throw changedJustNow(path);
}

/**
 * Writes a change so that a crash loses nothing: by renaming a finished copy or, where that would break a hard link or
 * change the owner, in place with both contents kept at `journal`. It is synchronous, so that no other session's write
 * comes between the check and the write. Missing folders are made, but never `root`, the folder that is being worked on.
 */
export function applyChange(change: FileChange, journal: string, root?: string): void {
  const { path, before, after } = change;
  if (root !== undefined && !fs.existsSync(root)) {
    throw new FileError('FILE_CHANGED', `${root} has been moved or deleted, so ${path} was not written.`);
  }
  requireUnchanged(change);
  const outermostNewFolder = before ? undefined : fs.mkdirSync(dirname(path), { recursive: true });
  if (fs.realpathSync.native(dirname(path)) !== dirname(path)) throw changedJustNow(path);
  const stats = before && fs.statSync(path);
  // A rename would get round a read-only file's mode.
  if (stats) fs.accessSync(path, fs.constants.W_OK);
  const hasHardLinks = (stats?.nlink ?? 1) !== 1;
  const renamed = !hasHardLinks && replaceByRename(change, stats);
  // Without this, a power cut could undo a write that the log goes on to report as done.
  if (renamed) syncName(path, outermostNewFolder);
  if (renamed || !before) return;

  fs.writeFileSync(`${journal}.before`, before, { mode: 0o600, flush: true });
  fs.writeFileSync(`${journal}.after`, after, { mode: 0o600, flush: true });
  syncWholePath(journal);
  try {
    overwrite(path, after);
  } catch (error) {
    overwrite(path, before);
    throw error;
  }
  for (const suffix of ['.before', '.after']) fs.rmSync(journal + suffix);
}

/** After a crash: removes an unfinished copy, and completes a write in place if nobody has touched the file since. */
export function repairWrite(path: string, afterDigest: string, journal: string): void {
  fs.rmSync(temporaryFor(path), { force: true });
  if (!fs.existsSync(`${journal}.before`) || !fs.existsSync(`${journal}.after`)) return;
  const before = fs.readFileSync(`${journal}.before`);
  const after = fs.readFileSync(`${journal}.after`);
  const current = loadFile(path);
  if (!current || current.equals(before) || digestOf(after) !== afterDigest) return;
  if (isHalfWritten(current, before, after)) overwrite(path, after);
}
