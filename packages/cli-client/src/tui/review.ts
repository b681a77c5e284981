// A review in progress, and its dialog. It shows one hunk at a time, and a summary after the last.

import {
  describeLeftOut,
  type Hunk,
  type HunkFile,
  type LineComment,
  type Params,
  type Result,
  relativeTo,
} from '@tether/protocol';
import type { Choice, Dialog } from './dialog.ts';
import { hunkLineRows } from './diff.ts';
import type { Action } from './state.ts';
import { accent, indent, muted, type Row, type Span, wrap } from './text.ts';

export type ReviewTarget = Params<'hunk/list'>;
export type ReviewMove = 'keep' | 'drop' | 'back' | 'finish' | 'clear';

/** The number that each line has in the file now. A removed line has none. */
function numbersOf({ line, lines }: Hunk): (number | undefined)[] {
  let next = line;
  return lines.map((text) => (/^[+ ]/.test(text) ? next++ : undefined));
}

export class HunkReview {
  readonly entries: { file: HunkFile; hunk: Hunk }[];
  readonly dropped = new Set<string>();
  /** The comments on each hunk, by its id. */
  readonly comments = new Map<string, LineComment[]>();
  /** The hunk that is shown. Past the last one, it is the summary. */
  index = 0;

  /** What was decided in an `earlier` review that was not sent is kept, for the hunks that are still the same. */
  constructor(
    readonly target: ReviewTarget,
    readonly list: Result<'hunk/list'>,
    earlier?: HunkReview,
  ) {
    this.entries = list.files.flatMap((file) => file.hunks.map((hunk) => ({ file, hunk })));
    for (const { hunk } of this.entries) {
      if (earlier?.dropped.has(hunk.id)) this.dropped.add(hunk.id);
      const shift = hunk.line - (earlier?.entries.find((each) => each.hunk.id === hunk.id)?.hunk.line ?? 0);
      const comments = earlier?.comments.get(hunk.id)?.map((comment) => ({ ...comment, line: comment.line + shift }));
      if (comments) this.comments.set(hunk.id, comments);
    }
  }

  get allComments(): LineComment[] {
    return this.entries.flatMap(({ hunk }) => this.comments.get(hunk.id) ?? []);
  }

  move(move: ReviewMove): void {
    const id = this.entries[this.index]?.hunk.id ?? '';
    if (move === 'keep') this.dropped.delete(id);
    if (move === 'drop') this.dropped.add(id);
    if (move === 'clear') this.comments.delete(id);
    const step = { keep: 1, drop: 1, back: -1, clear: 0, finish: this.entries.length }[move];
    this.index = Math.max(0, Math.min(this.index + step, this.entries.length));
  }

  /** A comment is on the hunk's first changed line, unless it starts with another line's number and a colon. */
  comment(typed: string): void {
    const { file, hunk } = this.entries[this.index] ?? {};
    if (!file || !hunk) return;
    const [, number, rest] = /^(\d+)\s*[:：]\s*(\S.*)$/s.exec(typed) ?? [];
    const numbers = numbersOf(hunk);
    const isNamed = rest !== undefined && numbers.includes(Number(number));
    const firstChanged = numbers.slice(hunk.lines.findIndex((text) => /^[+-]/.test(text))).find(Boolean);
    const comment = isNamed ? { line: Number(number), text: rest } : { line: firstChanged ?? hunk.line, text: typed };
    this.comments.set(hunk.id, [...(this.comments.get(hunk.id) ?? []), { path: file.path, ...comment }]);
  }
}

function choice(label: string, outcome: Action): Choice {
  return { label: [[label]], outcome };
}

function hunkRows(hunk: Hunk, path: string, comments: LineComment[], width: number): Row[] {
  const numbers = numbersOf(hunk);
  const note = ({ text }: LineComment): Row[] => indent(wrap([accent(text)], width - 6), accent('    » '));
  const rows = hunkLineRows(hunk, path, width).flatMap((own, at) => [
    ...own,
    ...comments.filter(({ line }) => line === numbers[at]).flatMap(note),
  ]);
  return [...rows, ...comments.filter(({ line }) => !numbers.includes(line)).flatMap(note)];
}

function summary(review: HunkReview, canLand: boolean, width: number): Dialog {
  const { entries, dropped, list, allComments, target } = review;
  const place = (path: string, line: number): Span => muted(`${relativeTo(list.root, path)}:${line}`);
  const leftOut = describeLeftOut(list);
  const lines: Span[][] = [
    [[`${entries.length - dropped.size} kept, ${dropped.size} dropped, ${allComments.length} commented.`]],
    ...entries.flatMap(({ file, hunk }): Span[][] =>
      dropped.has(hunk.id) ? [[['drop ', 'red'], place(file.path, hunk.line)]] : [],
    ),
    ...allComments.map(({ path, line, text }): Span[] => [accent('note '), place(path, line), [` ${text}`]]),
    ...(list.truncated ? [[muted('Later files were left out, because the changes are too large.')]] : []),
    ...(leftOut ? [[muted(leftOut)]] : []),
  ];
  const sendLabel = allComments.length > 0 ? 'Send it to the agent' : 'Drop those hunks';
  const hasNews = dropped.size + allComments.length > 0;
  const first = hasNews
    ? choice(sendLabel, { type: 'sendReview' })
    : canLand
      ? choice('Go on to land it', { type: 'land', sessionId: target.sessionId, step: 'preview' })
      : choice('Close', { type: 'close' });
  return {
    title: 'Your review',
    body: lines.flatMap((spans) => wrap(spans, width)),
    choices: [first, choice('Back', { type: 'reviewMove', move: 'back' })],
  };
}

/** `cached` lays a body out only when its source or the width has changed. */
export function reviewDialog(
  review: HunkReview,
  canLand: boolean,
  width: number,
  cached: (source: object, layOut: () => Row[]) => Row[],
): Dialog {
  const { entries, index, dropped, list } = review;
  const { file, hunk } = entries[index] ?? {};
  if (!file || !hunk) return summary(review, canLand, width);
  const comments = review.comments.get(hunk.id);
  const facts = [
    `${index + 1} of ${entries.length}`,
    file.status !== 'modified' && file.status,
    dropped.has(hunk.id) && 'dropped',
    file.mixed && "may hold others' edits",
  ];
  const moves: [string, ReviewMove][] = [
    ['Keep', 'keep'],
    ['Drop', 'drop'],
    ['Back', 'back'],
    ['Keep the rest', 'finish'],
  ];
  if (comments) moves.push(['Delete the comments', 'clear']);
  return {
    title: `${relativeTo(list.root, file.path)} · ${facts.filter(Boolean).join(' · ')}`,
    body: cached(comments ?? hunk, () => hunkRows(hunk, file.path, comments ?? [], width)),
    choices: moves.map(([label, move]) => choice(label, { type: 'reviewMove', move })),
    input: {
      placeholder: 'a number, or a comment; start with "12:" for line 12',
      submit: (text) => ({ type: 'comment', text }),
    },
  };
}
