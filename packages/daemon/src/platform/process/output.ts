import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';
import { stripVTControlCharacters } from 'node:util';
import type { Redactor } from '../credentials/redactor.ts';
import { floorToCharacter } from '../text.ts';

export interface Excerpt {
  text: string;
  /** The offset of the first byte not yet given. */
  end: number;
}

/** How keys are kept out of what is read. A command writes its file itself, so the file may hold them. */
export interface Withholding {
  keys: Redactor;
  /** Set while more may be written. What could be the start of a key is then left for a later read. */
  isGrowing?: boolean;
}

export function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

/** Up to `maxBytes` of a growing file from `offset`. */
export function readBytes(path: string, offset: number, maxBytes: number): Buffer {
  const bytes = Buffer.allocUnsafe(Math.max(0, Math.min(maxBytes, sizeOf(path) - offset)));
  if (bytes.length === 0) return bytes;
  const fd = openSync(path, 'r');
  const length = readSync(fd, bytes, 0, bytes.length, offset);
  closeSync(fd);
  return bytes.subarray(0, length);
}

/** An offset, or the start of the key that it lies in. */
export function outsideKeys(path: string, offset: number, { keys, isGrowing = false }: Withholding): number {
  if (offset === 0 || (!isGrowing && offset >= sizeOf(path))) return offset;
  // Twice a key's length, since the start of one key may lie in another.
  const start = Math.max(0, offset - 2 * keys.longestKey);
  const around = readBytes(path, start, offset - start + keys.longestKey).toString('latin1');
  return start + keys.safeCut(around, offset - start, isGrowing);
}

/** About `maxBytes` of a growing file from `offset`, in whole characters. A key is withheld whole, or not read at all. */
export function readText(path: string, offset: number, maxBytes: number, withholding: Withholding): Excerpt {
  const to = outsideKeys(path, Math.min(offset + maxBytes, sizeOf(path)), withholding);
  if (to <= offset) return { text: '', end: offset };
  const from = outsideKeys(path, offset, withholding);
  const { text, end } = readCharacters(path, from, to - from);
  return { text: withholding.keys.redact(text), end };
}

function readCharacters(path: string, offset: number, maxBytes: number): Excerpt {
  const bytes = readBytes(path, offset, maxBytes);
  const { length } = bytes;
  if (length === 0) return { text: '', end: offset };
  const last = floorToCharacter(bytes, length - 1);
  const unfinished = new StringDecoder().write(bytes.subarray(last, length)) === '';
  const end = unfinished ? last : length;
  let start = 0;
  while (offset > 0 && start < 3 && ((bytes[start] ?? 0) & 0xc0) === 0x80) start++;
  return { text: bytes.toString('utf8', start, end), end: offset + end };
}

export function omissionNote(bytes: number, path: string): string {
  return `\n[… ${bytes} bytes left out. The whole is in ${path}; read or grep it …]\n`;
}

/**
 * The output from `offset` on, or its head and tail if it is too long. In that case `keep` saves the file and returns
 * its path.
 */
export function readExcerpt(
  path: string,
  offset: number,
  maxBytes: number,
  keep: () => string,
  withholding: Withholding,
): Excerpt {
  const size = sizeOf(path);
  const tailBytes = size - offset > maxBytes ? Math.floor(maxBytes * 0.6) : 0;
  const first = readText(path, offset, maxBytes - tailBytes, withholding);
  const last = tailBytes > 0 ? readText(path, size - tailBytes, tailBytes, withholding) : undefined;
  // The cut falls between lines, where one is near.
  const [start, end] = [first.text.replace(/\n.{0,200}$/, ''), last?.text.replace(/^.{0,200}\n/, '') ?? ''];
  const text = last ? start + omissionNote(size - offset - Buffer.byteLength(start + end), keep()) + end : first.text;
  return { text: stripVTControlCharacters(text).replaceAll('\0', ''), end: (last ?? first).end };
}
