// One file of a review: its hunks, each of which can be dropped, and the comments on its lines.

import { hunkLines } from '@tether/code-text';
import { type Hunk, type HunkFile, type LineComment, relativeTo } from '@tether/protocol/common';
import { Fragment, type VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { Line, spellOut } from '../text/code.tsx';

/** A file with more lines of changes than this starts folded. */
const MAX_OPEN_LINES = 400;

/** What the user has decided and not yet sent. A comment is tied to its hunk, since lines move while the agent works. */
export interface Marks {
  drop: string[];
  comments: Record<string, string>;
}

const commentKey = (hunk: Hunk, index: number): string => `${hunk.id} ${index}`;

export function commentsIn(files: HunkFile[], { comments }: Marks): LineComment[] {
  return files.flatMap(({ path, hunks }) =>
    hunks.flatMap((hunk) => {
      let line = hunk.line - 1;
      return hunk.lines.flatMap((shown, index) => {
        line += Number(/^[+ ]/.test(shown));
        const text = comments[commentKey(hunk, index)];
        return text?.trim() ? { path, line, text } : [];
      });
    }),
  );
}

/** The marks that are left once those on these hunks have been sent. */
export function marksBeside(hunkIds: string[], { drop, comments }: Marks): Marks {
  const isLeft = (key: string): boolean => !hunkIds.some((id) => key === id || key.startsWith(`${id} `));
  return {
    drop: drop.filter(isLeft),
    comments: Object.fromEntries(Object.entries(comments).filter(([key]) => isLeft(key))),
  };
}

function withComment(marks: Marks, key: string, text: string | undefined): Marks {
  const { [key]: _, ...others } = marks.comments;
  return { ...marks, comments: text === undefined ? others : { ...others, [key]: text } };
}

interface Props {
  marks: Marks;
  onChange(marks: Marks): void;
}

function Comment({
  line,
  text,
  onChange,
}: {
  line?: number;
  text: string;
  onChange(text: string | undefined): void;
}): VNode {
  const box = useRef<HTMLTextAreaElement>(null);
  useEffect(() => void (text === '' && box.current?.focus()), []);
  return (
    <div class="comment">
      <textarea
        ref={box}
        rows={2}
        value={text}
        aria-label={`Your comment on line ${line}`}
        placeholder="Say what should change"
        onInput={({ currentTarget }) => onChange(currentTarget.value)}
      />
      <button type="button" class="quiet" onClick={() => onChange(undefined)}>
        Remove
      </button>
    </div>
  );
}

function HunkView({ hunk, path, marks, onChange }: Props & { hunk: Hunk; path: string }): VNode {
  const lines = useMemo(() => hunkLines(hunk, path), [hunk.id, hunk.line]);
  const isDropped = marks.drop.includes(hunk.id);
  const toggle = (): void =>
    onChange({ ...marks, drop: isDropped ? marks.drop.filter((id) => id !== hunk.id) : [...marks.drop, hunk.id] });
  const setComment = (key: string, text: string | undefined): void => onChange(withComment(marks, key, text));
  return (
    <div class="hunk">
      <div class="hunk-bar">
        <small>{isDropped ? `The change at line ${hunk.line} will be taken out` : `Line ${hunk.line}`}</small>
        <button type="button" class="quiet" onClick={toggle}>
          {isDropped ? 'Keep' : 'Drop'}
        </button>
      </div>
      {!isDropped &&
        lines.map((line, index) => {
          const key = commentKey(hunk, index);
          const comment = marks.comments[key];
          return (
            <Fragment key={key}>
              <Line line={line} onComment={line.number ? () => setComment(key, comment ?? '') : undefined} />
              {comment !== undefined && (
                <Comment line={line.number} text={comment} onChange={(text) => setComment(key, text)} />
              )}
            </Fragment>
          );
        })}
    </div>
  );
}

/** The comments whose hunks are not shown, as when the agent has changed those lines again. */
export function UnplacedComments({ shownIds, marks, onChange }: Props & { shownIds: string[] }): VNode | null {
  const unplaced = Object.entries(marksBeside(shownIds, marks).comments).filter(([, text]) => text.trim());
  if (unplaced.length === 0) return null;
  return (
    <div class="notice warning">
      These comments are on changes that are no longer shown as they were. To send one, copy it to a line below.
      {unplaced.map(([key, text]) => (
        <p key={key}>
          {text}{' '}
          <button type="button" class="quiet" onClick={() => onChange(withComment(marks, key, undefined))}>
            Remove
          </button>
        </p>
      ))}
    </div>
  );
}

export function FileView({
  file,
  root,
  startsOpen,
  ...rest
}: Props & { file: HunkFile; root: string; startsOpen: boolean }): VNode {
  const { path, status, mixed, hunks } = file;
  const [isOpen, setOpen] = useState(startsOpen && hunks.flatMap(({ lines }) => lines).length <= MAX_OPEN_LINES);
  return (
    <div class="diff">
      <button type="button" class="diff-name" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        {spellOut(relativeTo(root, path)).replaceAll('\n', '\\n')}
        <small>{[status, mixed && "may hold others' edits"].filter(Boolean).join(' · ')}</small>
      </button>
      {isOpen && hunks.map((hunk) => <HunkView key={hunk.id} hunk={hunk} path={path} {...rest} />)}
    </div>
  );
}
