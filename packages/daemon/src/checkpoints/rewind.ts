import { messageOf, type Params, type Result, TetherError } from '@tether/protocol';
import { displayPath, isInside } from '../files/paths.ts';
import { repairWrite } from '../files/safe-write.ts';
import { rootOf, spoolOf } from '../jobs/storage.ts';
import type { Scope } from '../loop/interfaces.ts';
import { resolverFor } from '../loop/toolbox.ts';
import type { Rewind } from '../session/checkpoints.ts';
import type { Change, EventOf } from '../session/events.ts';
import type { SessionHome } from '../session/session.ts';
import { KEPT_TURNS, type Turn } from '../session/state.ts';
import { netChanges, statusOf } from './diff.ts';
import { type Move, type Plan, planMoves, pruneFolders, put } from './restore.ts';
import { trackerFor } from './tracker.ts';
import { contentAt, holdsKey, LINK, load, store, versionOf } from './versions.ts';

type Request = Omit<Params<'checkpoint/rewind'>, 'sessionId'>;
type Outcome = Result<'checkpoint/rewind'>;
type Intent = Omit<EventOf<'rewind/started'>, 'type' | 'changes'> & {
  wanted: Change[];
  uncertain: string[];
  gaps: string[];
};

const ALWAYS_UNCOVERED = 'what commands did to ignored files, to empty folders, to .git, or outside the workspace';
const NAMED = 30;

/** The moves that take these changes back, the latest first. */
export function reversals(home: SessionHome, changes: Change[]): [string, Move[]][] {
  return [...netChanges(changes)].map(([path, runs]) => [
    path,
    runs.reverse().map(({ before, after }) => ({ base: load(home, after, path), target: load(home, before, path) })),
  ]);
}

function intentToRewind({ turn: number = 0, code, conversation, paths, uncertain }: Request, scope: Scope): Intent {
  const { turns, checkpoints } = scope.session.state;
  if (number < 1 || number > turns.length)
    throw new TetherError('INVALID_PARAMS', `Name a turn from 1 to ${turns.length}. /rewind lists them.`);
  if (number <= turns.length - KEPT_TURNS)
    throw new TetherError(
      'CHECKPOINT_MISSING',
      `Only the latest ${KEPT_TURNS} turns can be rewound. Nothing was changed.`,
    );
  const both = !code && !conversation && !paths;
  const only = paths?.map(resolverFor(scope));
  const due = [...checkpoints.changes.entries()].filter(
    ([, { turn, undoneBy, path }]) =>
      (both || code || only) &&
      turn >= number &&
      undoneBy === undefined &&
      (only?.some((each) => isInside(path, each)) ?? true),
  );
  const taken = due.filter(([, change]) => uncertain || !change.uncertain);
  const gaps = both || code ? [...checkpoints.gaps].filter(([turn]) => turn >= number) : [];
  return {
    turn: number,
    conversation:
      ((both || conversation) && turns.slice(number - 1).find(({ rewoundBy }) => !rewoundBy)?.number) || undefined,
    settles: taken.map(([index]) => index),
    wanted: taken.map(([, change]) => change),
    uncertain: uncertain
      ? []
      : [...netChanges(due.map(([, change]) => change).filter((change) => change.uncertain)).keys()],
    gaps: [...new Set(gaps.flatMap(([, named]) => [...named])), ...(gaps.length > 0 ? [ALWAYS_UNCOVERED] : [])],
  };
}

function intentToUndo({ session }: Scope): Intent {
  const { checkpoints, turns } = session.state;
  if (!checkpoints.undoable) throw new TetherError('INVALID_PARAMS', 'There is no rewind to undo.');
  const { seq, turn, conversation, settles, changes } = checkpoints.undoable;
  const movedOn = conversation !== undefined && (turns.at(-1) as Turn).seq > seq;
  const gaps = movedOn ? ['the conversation, which has gone on since the rewind'] : [];
  return {
    turn,
    undoes: seq,
    conversation: movedOn ? undefined : conversation,
    settles,
    wanted: changes,
    uncertain: [],
    gaps,
  };
}

function withoutKeys({ steps, conflicts }: Plan, home: SessionHome): Plan {
  const keyed = steps.filter(({ from }) => holdsKey(home, from?.bytes));
  const reason = 'it holds a key now, which a checkpoint may not keep';
  return {
    steps: steps.filter((step) => !keyed.includes(step)),
    conflicts: [...conflicts, ...keyed.map(({ path }) => ({ path, reason }))],
  };
}

/** Synchronous, so that nothing of this daemon's comes between the plan and its carrying out. */
export function rewind(request: Request, scope: Scope): Outcome {
  const { session } = scope;
  const { home, state } = session;
  const { wanted, uncertain, gaps, ...intent } = request.undo ? intentToUndo(scope) : intentToRewind(request, scope);
  const unsaved = new Set(wanted.map(({ path }) => path).filter((path) => scope.host.editors.isUnsaved(path)));
  const { steps, conflicts } = withoutKeys(
    planMoves(
      reversals(
        home,
        wanted.filter(({ path }) => !unsaved.has(path)),
      ),
    ),
    home,
  );
  for (const path of unsaved)
    conflicts.push({ path, reason: 'an editor has unsaved text for it; save that and rewind again' });
  const first = intent.conversation === undefined || request.undo ? undefined : state.turns[intent.conversation - 1];
  const outcome: Outcome = {
    turn: intent.turn,
    applied: !request.dryRun,
    conversation: intent.conversation !== undefined,
    prompt: first?.prompt,
    files: steps.map(({ path, from, to }) => ({ path, status: statusOf(from, to) })),
    conflicts,
    uncertain,
    uncovered: gaps,
  };
  if (request.dryRun || (steps.length === 0 && !outcome.conversation && !request.undo)) return outcome;

  home.log.db.ensureRoom();
  store(
    home,
    session.id,
    state.turns.length,
    steps.flatMap(({ from, to }) => [from?.bytes, to?.bytes]),
  );
  const changes = steps.map(({ path, from, to }) => ({ path, before: versionOf(from), after: versionOf(to) }));
  const stuck = new Set(conflicts.map(({ path }) => path));
  const settles = intent.settles.filter((index) => !stuck.has(state.checkpoints.changes[index]?.path ?? ''));
  session.append({ type: 'rewind/started', ...intent, settles, changes }, { durable: true });
  const failure = finishRewind(scope);
  if (failure) throw new TetherError('REWIND_FAILED', `The rewind failed, and was taken back: ${failure}`);
  return outcome;
}

/** Carries out the rewind that the log shows as begun, here or before a crash. If it cannot, it takes it back. */
export function finishRewind(scope: Scope): string | undefined {
  const { session, host } = scope;
  const { home, state } = session;
  const begun = state.checkpoints.underWay;
  if (!begun) return undefined;
  const journal = spoolOf(host.places, session.id, `rewind-${begun.seq}`);
  const since = state.turns[begun.turn - 1]?.startedAt ?? 0;
  const move = (path: string, from: Change['before'], to: Change['after']): void => {
    if (to) repairWrite(path, to.digest, journal);
    const now = versionOf(contentAt(path));
    // Anything else is what someone has saved since a crash. A link is replaced in two steps.
    const expected =
      [from?.digest, to?.digest].includes(now?.digest) || (!now && [from?.mode, to?.mode].includes(LINK));
    if (expected) trackerFor(host, rootOf(scope)).noteWrite(path, now?.digest, to?.digest);
    if (expected) put(path, load(home, to, path), journal);
    if (expected && !to) pruneFolders(path, rootOf(scope), since);
  };

  let failure: string | undefined;
  let done = 0;
  try {
    for (const { path, before, after } of begun.changes) {
      move(path, before, after);
      done++;
    }
  } catch (error) {
    failure = messageOf(error);
    for (const { path, before, after } of begun.changes.slice(0, done).reverse()) move(path, after, before);
  }
  if (!failure) tellModel(begun, scope);
  session.append({ type: 'rewind/ended', failure }, { durable: true });
  return failure;
}

/** The model is told of files that differ from what its conversation says, and again if a rewind took that note away. */
function tellModel({ seq, turn, conversation, undoes, changes }: Rewind, { session }: Scope): void {
  const { checkpoints, inbox, settings } = session.state;
  const toldIn = (rewind?: number): number =>
    inbox.deliveredIn.get(inbox.byRequestId.get(`rewind ${rewind}`) ?? '') ?? 0;
  const untold =
    conversation === undefined
      ? changes
      : checkpoints.changes.filter(
          (change) => !undoes && change.turn < conversation && toldIn(change.undoneBy) >= conversation,
        );
  const names = [...new Set(untold.map(({ path }) => displayPath(path, settings.cwd)))];
  const requestId = `rewind ${seq}`;
  if (names.length === 0 || inbox.byRequestId.has(requestId)) return;
  const what = undoes
    ? 'took back their last rewind'
    : `undid ${conversation ? 'earlier changes' : `the changes of turn ${turn} and later`}`;
  const text = `The user ${what}, in: ${names.slice(0, NAMED).join(', ')}${names.length > NAMED ? ' and more' : ''}. Read before you edit.`;
  session.append({ type: 'input/queued', delivery: 'inject', source: 'rewind', text, requestId });
}
