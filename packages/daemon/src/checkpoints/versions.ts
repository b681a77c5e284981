import { lstatSync, readFileSync, readlinkSync, type Stats } from 'node:fs';
import { errnoOf, TetherError } from '@tether/protocol';
import { digestOf, MAX_EDIT_BYTES } from '../files/content.ts';
import type { Version } from '../session/events.ts';
import type { SessionHome } from '../session/session.ts';

/** The mode of a symbolic link, whose bytes are its target. */
export const LINK = 0o120000;

export interface Content {
  bytes: Buffer;
  mode: number;
}

/** Nothing if there is no such path, as when a file stands where its folder was. */
export function lstatOf(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (errnoOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

export function isCovered(stats: Stats): boolean {
  return stats.isSymbolicLink() || (stats.isFile() && stats.size <= MAX_EDIT_BYTES);
}

export function modeOf(stats: Stats): number {
  return stats.isSymbolicLink() ? LINK : stats.mode & 0o7777;
}

/** What is at a path now, where a folder counts as nothing. It throws for what a checkpoint cannot hold. */
export function contentAt(path: string): Content | undefined {
  const stats = lstatOf(path);
  if (!stats || stats.isDirectory()) return undefined;
  if (!isCovered(stats)) throw new Error('it is too large, or not a file');
  return { bytes: stats.isSymbolicLink() ? readlinkSync(path, 'buffer') : readFileSync(path), mode: modeOf(stats) };
}

export function versionOf(content: Content | undefined): Version | undefined {
  return content && { digest: digestOf(content.bytes), mode: content.mode };
}

export function same(a: Version | undefined, b: Version | undefined): boolean {
  return a?.digest === b?.digest && a?.mode === b?.mode;
}

export function holdsKey({ secrets }: SessionHome, bytes: Buffer | undefined): boolean {
  const text = bytes?.toString('latin1') ?? '';
  return secrets.redact(text) !== text;
}

export function store({ blobs }: SessionHome, sessionId: string, turn: number, all: (Buffer | undefined)[]): void {
  blobs.put(
    sessionId,
    turn,
    all.flatMap((bytes) => (bytes ? [[digestOf(bytes), bytes] as [string, Buffer]] : [])),
  );
}

/** A version whose content is gone is never taken for a deleted file. */
export function load({ blobs }: SessionHome, version: Version | undefined, path: string): Content | undefined {
  if (!version) return undefined;
  const bytes = blobs.get(version.digest);
  if (bytes && digestOf(bytes) === version.digest) return { bytes, mode: version.mode };
  throw new TetherError(
    'CHECKPOINT_MISSING',
    `The checkpoint of ${path} has expired or is damaged. Nothing was changed.`,
  );
}
