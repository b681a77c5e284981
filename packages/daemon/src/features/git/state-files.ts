// Imports the files in which git notes a merge, rebase, cherry-pick or bisect that is under way, so that the user can
// carry it on. Some of them can name a program or a file to write, and those are cut down to what cannot.
import { type Entry, fileOf, isSame, textOf } from './folder.ts';
import { placeOf } from './layout.ts';
import type { Transfer } from './transfer.ts';

const STRATEGY = '(ort|recursive|resolve|octopus|ours|subtree)';
const STEP = 'p|pick|r|reword|e|edit|s|squash|f|fixup|d|drop|l|label|t|reset|m|merge|b|break|noop|revert';
const BRANCH_STEP = '(u|update-ref) refs/heads/';

const oneOf = (names: string): string => `(${names.trim().split(/\s+/).join('|')})`;

/** Files that hold only ids, flags, messages or patches. */
const PLAIN_DATA = new RegExp(
  `^(${[
    `rebase-(merge|apply)/${oneOf(`
      \\d+ abort-safety allow_rerere_autoupdate amend applying author-script autostash cdate_is_adate current-fixups
      dirtyindex done drop_redundant_commits dropped end final-commit git-rebase-todo\\.backup gpg_sign_opt
      ignore_date info interactive keep keep_redundant_commits last message message-fixup message-squash messageid msg
      msgnum next no-reschedule-failed-exec onto orig-head original-commit patch quiet quoted-cr rebasing
      reschedule-failed-exec rewritten rewritten-list rewritten-pending scissors sign signoff squash-onto stopped-sha
      strategy_opts threeway utf8 verbose`)}`,
    'sequencer/(head|abort-safety)',
    'BISECT_(LOG|TERMS|ANCESTORS_OK|FIRST_PARENT)',
    'MERGE_(MSG|MODE)|SQUASH_MSG|info/exclude|[\\w-]+\\.patch',
  ].join('|')})$`,
);

/** For the other files, the lines that are safe. */
const SAFE_LINES: [file: RegExp, line: RegExp][] = [
  [
    /^(rebase-merge\/git-rebase-todo|sequencer\/todo)$/,
    new RegExp(`^\\s*((${STEP})(\\s|$)|${BRANCH_STEP}|[^\\sa-zA-Z]|$)`),
  ],
  [/^rebase-merge\/strategy$/, new RegExp(`^${STRATEGY}$`)],
  // Git writes to the refs that these name, and would take any file in .git for a ref.
  [/^rebase-\w+\/(head-name|update-refs)$/, /^(refs\/heads\/|detached HEAD$|[0-9a-f]{40,}$)/],
  [/^rebase-merge\/refs-to-delete$/, /^refs\/rewritten\//],
  [/^sequencer\/opts$/, new RegExp(`^(\\[options\\]|\\t(strategy = ${STRATEGY}|(?!strategy )[a-z-]+ = [\\w=-]*))$`)],
  [/^rebase-apply\/apply-opt$/, /^( '(-[Cp]\d+|--(whitespace=[a-z-]+|ignore-(space-change|whitespace)|reject))')*$/],
  [/^BISECT_NAMES$/, /^( '[^']*')*$/],
  // This is a branch's name in any script, which must not pass for an option.
  [/^BISECT_START$/, /^[\w\u0080-\u00ff]/],
  [/^([A-Z_]+_HEAD|AUTO_MERGE|MERGE_AUTOSTASH|BISECT_EXPECTED_REV)$/, /^[0-9a-f]{40}/],
];

/** The content that may be imported, if any. Lines that the file had before, such as the user's own `exec`, may stay. */
export function safeContent(name: string, content: string, before: string): string | undefined {
  if (PLAIN_DATA.test(name)) return content;
  const safe = SAFE_LINES.find(([file]) => file.test(name))?.[1];
  if (!safe) return undefined;
  const known = new Set(['', ...before.split('\n')]);
  return content
    .split('\n')
    .filter((line) => safe.test(line) || known.has(line))
    .join('\n');
}

/** Imports a file as far as it is safe, unless it was changed in the real repository too. Says what became of it. */
export function importState(name: string, transfer: Transfer): 'kept' | 'unsafe' | 'overtaken' {
  const { repository, real, baseline, changes, undoesRefused } = transfer;
  const [before, entry] = [baseline.read(name), changes.get(name)];
  const content = safeContent(placeOf(name, repository).ownName, textOf(entry), textOf(before));
  if (entry && (entry.kind !== 'file' || content === undefined)) return 'unsafe';
  const next: Entry | undefined = entry && fileOf(content ?? '');
  const isSafe = isSame(next, entry);
  if (!isSafe && !undoesRefused) return 'unsafe';
  let isOvertaken = false;
  real.update(name, (current) => {
    isOvertaken = !isSame(current, before) && !isSame(current, next);
    return isOvertaken ? current : next;
  });
  // Any fetch or reset overwrites these two.
  if (isOvertaken && !/(FETCH|ORIG)_HEAD$/.test(name)) return 'overtaken';
  return isSafe ? 'kept' : 'unsafe';
}
