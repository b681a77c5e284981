// Plans and carries out a rewind of files, of the conversation, or of both, and the undoing of a rewind.

import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type Params, type Result, TetherError } from '@tether/protocol';
import { applyStored, repairUnjournalled, storeSteps } from '../../core/changes/apply.ts';
import { netChanges, statusOf } from '../../core/changes/diff.ts';
import { type Plan, planEdits, revertingEdits, type Step } from '../../core/changes/plan.ts';
import { containsSecret } from '../../core/changes/versions.ts';
import type { Agent } from '../../core/loop/agent.ts';
import { holdingTurns } from '../../core/loop/hold-turns.ts';
import { resolverFor } from '../../core/loop/tool-lookup.ts';
import { rootOf, type Scope } from '../../core/scope.ts';
import { describeFailure, type Rewind } from '../../core/session/change-history.ts';
import type { Change, EventOf } from '../../core/session/events.ts';
import type { SessionStore } from '../../core/session/session.ts';
import { KEPT_TURNS, type Turn } from '../../core/session/state.ts';
import { ChangeJournal, type ChangeOutcome } from '../../platform/fs/change-journal.ts';
import { readableName } from '../../platform/fs/names.ts';
import { displayPath, isInside } from '../../platform/fs/paths.ts';
import { sessionsDir } from '../../platform/fs/state-folders.ts';

type Request = Omit<Params<'checkpoint/rewind'>, 'sessionId'>;
type Outcome = Result<'checkpoint/rewind'>;
type RewindStart = Omit<EventOf<'rewind/started'>, 'type' | 'changes'>;
/** `wanted` holds the changes to undo. `uncertain` and `gaps` name what the rewind leaves as it is. */
type Intent = RewindStart & { wanted: Change[]; uncertain: string[]; gaps: string[] };
type RewindPlan = { intent: RewindStart; steps: Step[]; outcome: Outcome };

const ALWAYS_UNCOVERED = 'what commands did to ignored files, to empty folders, to .git, or outside the workspace';
const MAX_LISTED_NAMES = 30;

function intentToRewind({ turn: number = 0, code, conversation, paths, uncertain }: Request, scope: Scope): Intent {
  const { turns, changeHistory } = scope.session.state;
  if (number < 1 || number > turns.length)
    throw new TetherError('INVALID_PARAMS', `Name a turn from 1 to ${turns.length}. /rewind lists them.`);
  if (number <= turns.length - KEPT_TURNS)
    throw new TetherError(
      'CHECKPOINT_MISSING',
      `Only the latest ${KEPT_TURNS} turns can be rewound. Nothing was changed.`,
    );
  const both = !code && !conversation && !paths;
  const only = paths?.map(resolverFor(scope));
  const candidates = both || code || only ? [...changeHistory.changes.entries()] : [];
  const due = candidates
    .filter(([, { turn, undoneBy }]) => turn >= number && undoneBy === undefined)
    .filter(([, { path }]) => !only || only.some((each) => isInside(path, each)));
  const taken = due.filter(([, change]) => uncertain || !change.uncertain);
  const skipped = uncertain ? [] : due.map(([, change]) => change).filter((change) => change.uncertain);
  const gaps = both || code ? [...changeHistory.gaps].filter(([turn]) => turn >= number) : [];
  const firstLiveTurn = turns.slice(number - 1).find(({ rewoundBy }) => !rewoundBy);
  return {
    turn: number,
    conversation: both || conversation ? firstLiveTurn?.number : undefined,
    settles: taken.map(([index]) => index),
    wanted: taken.map(([, change]) => change),
    uncertain: [...netChanges(skipped).keys()],
    gaps: [...new Set(gaps.flatMap(([, named]) => [...named])), ...(gaps.length > 0 ? [ALWAYS_UNCOVERED] : [])],
  };
}

function intentToUndo({ session }: Scope): Intent {
  const { changeHistory, turns } = session.state;
  if (!changeHistory.undoable) throw new TetherError('INVALID_PARAMS', 'There is no rewind to undo.');
  const { seq, turn, conversation, settles, changes, ofHunks } = changeHistory.undoable;
  const movedOn = conversation !== undefined && (turns.at(-1) as Turn).seq > seq;
  const gaps = movedOn ? ['the conversation, which has gone on since the rewind'] : [];
  const start = { turn, undoes: seq, conversation: movedOn ? undefined : conversation, settles, ofHunks };
  return { ...start, wanted: changes, uncertain: [], gaps };
}

function withoutSecrets({ steps, conflicts }: Plan, store: SessionStore): Plan {
  const withSecrets = steps.filter(({ from }) => containsSecret(store, from?.bytes));
  const reason = 'it holds a key now, which a checkpoint may not keep';
  return {
    steps: steps.filter((step) => !withSecrets.includes(step)),
    conflicts: [...conflicts, ...withSecrets.map(({ path }) => ({ path, reason }))],
  };
}

/** Works out what a rewind would do, and changes nothing. */
async function planRewind(request: Request, scope: Scope): Promise<RewindPlan> {
  const { store, state } = scope.session;
  const { wanted, uncertain, gaps, ...intent } = request.undo ? intentToUndo(scope) : intentToRewind(request, scope);
  const unsaved = new Set(wanted.map(({ path }) => path).filter((path) => scope.daemon.editors.isUnsaved(path)));
  const onDisk = wanted.filter(({ path }) => !unsaved.has(path));
  const { steps, conflicts } = withoutSecrets(await planEdits(await revertingEdits(store, onDisk)), store);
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
  return { intent, steps, outcome };
}

/** A rewind is refused while files are being written. If it waited, the user would not know what it undoes. */
export function requireNoWriter(agent: Agent): void {
  const isWriting = ({ session }: Agent): boolean =>
    session.state.unfinishedCalls.some(
      ({ started, effect }) => started && (effect === 'write' || effect === 'execute'),
    );
  const busy =
    agent.betweenTurns && !agent.expectsWork
      ? agent.daemon.agents.find((other) => rootOf(other) === rootOf(agent) && isWriting(other))
      : agent;
  const id = busy?.session.id;
  if (id)
    throw new TetherError('SESSION_BUSY', `Session ${id} is at work. Wait for it, or: tether cancel --session ${id}`);
}

/** Runs `work` while the session starts no turn and nothing else in this daemon writes to its files. */
export function runExclusively<T>(agent: Agent, work: () => Promise<T>): Promise<T> {
  return holdingTurns(agent, () => agent.daemon.trackers.of(rootOf(agent)).exclusively(work));
}

export async function rewind(request: Request, agent: Agent): Promise<Outcome> {
  if (request.dryRun) return (await planRewind(request, agent)).outcome;
  requireNoWriter(agent);
  return runExclusively(agent, async () => {
    const { session } = agent;
    const { intent, steps, outcome } = await planRewind(request, agent);
    if (steps.length === 0 && !outcome.conversation && !request.undo) return outcome;

    session.store.log.db.ensureRoom();
    const changes = await storeSteps(steps, agent);
    const conflicting = new Set(outcome.conflicts.map(({ path }) => path));
    const history = session.state.changeHistory.changes;
    const settles = intent.settles.filter((index) => !conflicting.has(history[index]?.path ?? ''));
    const event = { type: 'rewind/started', ...intent, settles, changes, journalled: true } as const;
    const started = session.append(event, { durable: true });
    const { changed, spared, failure } = await carryOut(started, agent);
    if (failure) {
      const stuck = changed.map(({ path }) => path);
      throw new TetherError('REWIND_FAILED', describeFailure(failure, stuck, session.state.settings.cwd));
    }
    return {
      ...outcome,
      files: changed.map(({ path, before, after }) => ({ path, status: statusOf(before, after) })),
      conflicts: [...outcome.conflicts, ...spared],
    };
  });
}

/** Finishes the rewind that the log shows as begun before a crash, if there is one. */
export function resumeRewind(agent: Agent): void {
  const { session, daemon } = agent;
  const started = session.state.changeHistory.activeRewind;
  if (!started) return;
  if (!started.journalled) repairUnjournalled(started.changes, `rewind-${started.seq}`, agent);
  runExclusively(agent, () => carryOut(started, agent)).catch(daemon.report);
}

/** Changes the files of a rewind whose start is in the log, and logs how that ended. */
export async function carryOut(started: Rewind, agent: Agent): Promise<ChangeOutcome> {
  const { session, daemon } = agent;
  const journal = await ChangeJournal.open(
    join(sessionsDir(daemon.places), session.id, `rewind-${started.seq}.journal`),
  );
  const pruneSince = session.state.turns[started.turn - 1]?.startedAt ?? 0;
  // File tools can write in read-only folders, so a rewind must be able to undo their work there.
  const options = { pruneSince, writesInReadOnlyFolders: true, unjournalled: !started.journalled };
  const outcome = await applyStored({ journal, changes: started.changes, ...options }, agent);
  const { changed, spared, failure } = outcome;
  // If the disk is full, this is tried again before the session takes any input.
  agent.runOrPostpone(() => {
    tellModel({ ...started, changes: changed, conversation: failure ? undefined : started.conversation }, agent);
    const sparedPaths = spared.length > 0 ? spared.map(({ path }) => path) : undefined;
    const stuck = failure && changed.length > 0 ? changed.map(({ path }) => path) : undefined;
    session.append({ type: 'rewind/ended', failure, spared: sparedPaths, stuck }, { durable: true });
  });
  if (!session.state.changeHistory.activeRewind) await rm(journal.path, { force: true }).catch(daemon.report);
  return outcome;
}

/**
 * Tells the model which files differ from what its conversation says. An earlier notice is repeated if this rewind
 * removed it from the conversation.
 */
function tellModel({ seq, turn, conversation, undoes, changes, note }: Rewind, { session }: Scope): void {
  const { changeHistory, inbox, settings } = session.state;
  const noticeTurnOf = (rewind?: number): number =>
    inbox.deliveredIn.get(inbox.byRequestId.get(`rewind ${rewind}`) ?? '') ?? 0;
  const toReport =
    conversation === undefined
      ? changes
      : changeHistory.changes.filter(
          (change) => !undoes && change.turn < conversation && noticeTurnOf(change.undoneBy) >= conversation,
        );
  const paths = [...new Set(toReport.map(({ path }) => path))];
  const requestId = `rewind ${seq}`;
  if (paths.length === 0 || inbox.byRequestId.has(requestId)) return;
  const undone = conversation ? 'earlier changes' : `the changes of turn ${turn} and later`;
  const what = undoes ? 'took back their last rewind' : `undid ${undone}`;
  const names = paths.slice(0, MAX_LISTED_NAMES).map((path) => readableName(displayPath(path, settings.cwd)));
  const listed = names.join(', ') + (paths.length > names.length ? ' and more' : '');
  const text = note ?? `The user ${what}, in: ${listed}. Read before you edit.`;
  session.append({ type: 'input/queued', delivery: 'inject', source: 'rewind', text, requestId });
}
