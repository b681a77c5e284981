import { createReadStream } from 'node:fs';
import { floorToCharacter } from '../text.ts';

const MAX_LINE_CHARACTERS = 2000;
const MAX_LINE_BYTES = MAX_LINE_CHARACTERS * 4 + 4;

export interface Line {
  number: number;
  text: string;
}

/** Drops the end of a text that may have been cut in mid-word, since the first half of a key would not be recognised. */
export function withoutLastWord(text: string): string {
  return text.replace(/(?<=[^\w.+/-])[\w.+/-]{1,300}$|[\ud800-\udbff]$/, '');
}

export function clipLine(text: string, max = MAX_LINE_CHARACTERS): string {
  return text.length <= max ? text : `${withoutLastWord(text.slice(0, max))}… [line clipped]`;
}

export function numbered({ number, text }: Line): string {
  return `${number}\t${text}`;
}

export function streamFile(path: string, signal: AbortSignal): AsyncIterable<Buffer> {
  return createReadStream(path, { signal, highWaterMark: 1 << 20 });
}

/** Yields clipped lines from line `from` on, and returns how many there are. No line is ever held whole. */
export async function* linesOf(
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
  from: number,
): AsyncGenerator<Line, number> {
  let number = 1;
  let parts: Buffer[] = [];
  let partBytes = 0;
  let midLine = false;
  const takeLine = (): Line => {
    const bytes = (parts.length === 1 && parts[0]) || Buffer.concat(parts);
    const text = bytes.toString('utf8', 0, floorToCharacter(bytes, bytes.length)).replace(/\r$/, '');
    parts = [];
    partBytes = 0;
    return { number, text: clipLine(number === 1 ? text.replace(/^\ufeff/, '') : text) };
  };
  for await (const chunk of chunks) {
    for (let start = 0; start < chunk.length; ) {
      const newline = chunk.indexOf(0x0a, start);
      const end = newline < 0 ? chunk.length : newline;
      if (number >= from && partBytes < MAX_LINE_BYTES) {
        const part = chunk.subarray(start, Math.min(end, start + MAX_LINE_BYTES - partBytes));
        parts.push(part);
        partBytes += part.length;
      }
      midLine = newline < 0;
      if (midLine) break;
      if (number >= from) yield takeLine();
      number++;
      start = newline + 1;
    }
  }
  if (midLine && number >= from) yield takeLine();
  return midLine ? number : number - 1;
}
