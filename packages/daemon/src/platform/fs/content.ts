import { createHash, hash } from 'node:crypto';
import { closeSync, openSync, readFileSync, readSync, type Stats, statSync } from 'node:fs';
import { KiB, MiB } from '@tether/protocol';
import { Pacer } from '../pacer.ts';
import { FileError } from './file-error.ts';

export const MAX_EDIT_BYTES = 32 * MiB;
export const BOM = Buffer.from('\ufeff');
const DIGEST_LENGTH = 22;
/** Equal parts are skipped in blocks of this size, which is many times faster than byte by byte. */
const BLOCK_BYTES = 4096;
const PIECE_BYTES = 256 * KiB;
const UNREADABLE = 'unreadable';

export function digestOf(bytes: Buffer): string {
  return hash('sha256', bytes, 'base64url').slice(0, DIGEST_LENGTH);
}

/** The same digest, computed without holding up other sessions. The bytes must not change meanwhile. */
export async function digestInSlices(bytes: Buffer): Promise<string> {
  if (bytes.length <= MiB) return digestOf(bytes);
  const [sum, pacer] = [createHash('sha256'), new Pacer()];
  for (let at = 0; at < bytes.length; at += MiB) {
    sum.update(bytes.subarray(at, at + MiB));
    await pacer.pause();
  }
  return sum.digest('base64url').slice(0, DIGEST_LENGTH);
}

export function hasBom(bytes: Buffer): boolean {
  return bytes.subarray(0, BOM.length).equals(BOM);
}

/** Refuses anything but a regular file. Opening a pipe would hang, and a device may never end. */
export function requireRegular(path: string, stats: Stats): void {
  if (stats.isFile()) return;
  const kind = stats.isDirectory() ? 'a folder' : 'a device, pipe or socket';
  throw new FileError('NOT_A_FILE', `${path} is ${kind}, not a file.`);
}

/** The bytes of a file that is to be changed, or nothing if it does not exist. */
export function loadFile(path: string): Buffer | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) return undefined;
  requireRegular(path, stats);
  if (stats.size <= MAX_EDIT_BYTES) return readFileSync(path);
  const message = `${path} is over ${MAX_EDIT_BYTES / MiB} MiB. Change it with a command instead.`;
  throw new FileError('FILE_TOO_LARGE', message);
}

/** A file's bytes, piece by piece. Each piece is valid until the next, so a large file takes no fresh memory. */
function* piecesOf(path: string, size: number): Generator<Buffer> {
  const piece = Buffer.allocUnsafe(Math.min(size + 1, PIECE_BYTES));
  const fd = openSync(path, 'r');
  try {
    for (let length = readSync(fd, piece); length > 0; length = readSync(fd, piece)) yield piece.subarray(0, length);
  } finally {
    closeSync(fd);
  }
}

/** Whether a regular file holds exactly these bytes or, given none, whether nothing is there. It throws if it cannot be read. */
export function fileHolds(path: string, bytes: Buffer | undefined): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats || !bytes) return !stats && !bytes;
  if (!stats.isFile() || stats.size !== bytes.length) return false;
  let at = 0;
  for (const piece of piecesOf(path, stats.size)) {
    if (!piece.equals(bytes.subarray(at, at + piece.length))) return false;
    at += piece.length;
  }
  return at === bytes.length;
}

/** `undefined` for a missing file, and a value that equals no digest for one that cannot be read or edited. */
export function currentDigest(path: string): string | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) return undefined;
    if (!stats.isFile() || stats.size > MAX_EDIT_BYTES) return UNREADABLE;
    const sum = createHash('sha256');
    for (const piece of piecesOf(path, stats.size)) sum.update(piece);
    return sum.digest('base64url').slice(0, DIGEST_LENGTH);
  } catch {
    return UNREADABLE;
  }
}

function sameBlock(a: Buffer, inA: number, b: Buffer, inB: number): boolean {
  return a.compare(b, inB, inB + BLOCK_BYTES, inA, inA + BLOCK_BYTES) === 0;
}

export function commonPrefix(a: Buffer, b: Buffer): number {
  const most = Math.min(a.length, b.length);
  let length = 0;
  while (length + BLOCK_BYTES <= most && sameBlock(a, length, b, length)) length += BLOCK_BYTES;
  while (length < most && a[length] === b[length]) length++;
  return length;
}

/** The length of the shared ending that lies beyond the first `skip` bytes of both. */
export function commonSuffix(a: Buffer, b: Buffer, skip: number): number {
  const most = Math.min(a.length, b.length) - skip;
  let length = 0;
  for (let next = BLOCK_BYTES; next <= most && sameBlock(a, a.length - next, b, b.length - next); next += BLOCK_BYTES)
    length = next;
  while (length < most && a[a.length - 1 - length] === b[b.length - 1 - length]) length++;
  return length;
}

export function countLines(bytes: Buffer, end = bytes.length): number {
  let lines = 0;
  for (let at = bytes.indexOf(0x0a); at >= 0 && at < end; at = bytes.indexOf(0x0a, at + 1)) lines++;
  return lines;
}
