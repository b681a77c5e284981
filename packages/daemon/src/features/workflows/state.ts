import { describePhase, isPhaseOver, type Patch, type Workflow } from '@tether/protocol';
import type * as z from 'zod';
import { type Event, ids, isUserOrParent, type Logged } from '../../core/session/events.ts';
import { positionOf } from '../../core/session/projection.ts';
import type { Session } from '../../core/session/session.ts';
import { type SliceChange, StateSlice } from '../../core/session/slice.ts';
import type { SessionState } from '../../core/session/state.ts';
import { applyToRun, isUnfinished, JOURNAL_EVENTS, type JournalSchema, newRun, type Run } from './journal.ts';

/** How many runs are kept in memory for their results to be reused. */
const KEPT_RUNS = 20;

type AnyEvent = Logged<z.output<JournalSchema> | Event>;

interface Workflows {
  /** The latest last. Only that one can be under way. */
  runs: Run[];
  /** What the turn does in place of asking the model, because the call that it was started for has its result. */
  next?: 'end' | 'rerun';
}

function reduceRuns(runs: Run[], event: AnyEvent, core: SessionState): Run[] {
  if (event.type === 'workflow/started')
    return [...runs.slice(1 - KEPT_RUNS), newRun(event, core.turns.length, latestOf(runs, event.file))];
  // A rewind has undone what the agents did, so their results no longer hold.
  if (event.type === 'rewind/ended' && !event.failure)
    return runs.filter(({ turn }) => turn < (core.changeHistory.activeRewind?.turn ?? 0));
  const run = runs.at(-1);
  if (!run || run.end) return runs;
  if (event.type === 'call/finished' && event.call === run.start.call) {
    const status = event.status === 'denied' ? 'failed' : event.status;
    return runs.with(-1, { ...run, end: { status, changes: core.changeHistory.changes.length } });
  }
  const after = applyToRun(run, event, core.changeHistory.changes.length);
  return after === run ? runs : runs.with(-1, after);
}

function reduceNext(next: Workflows['next'], event: AnyEvent, core: SessionState): Workflows['next'] {
  switch (event.type) {
    case 'call/finished':
      return isUserOrParent(core.calls.find(({ itemId }) => itemId === event.call)?.fromInput ?? '') ? 'end' : next;
    case 'input/claimed': {
      const inputs = event.inputIds.flatMap((id) => core.inbox.queue.get(id) ?? []);
      return inputs.some(({ source, delivery }) => isUserOrParent(source) && delivery !== 'inject') ? undefined : next;
    }
    case 'turn/ended':
      if (event.outcome === 'interrupted') return next;
      return next && event.outcome !== 'completed' ? 'rerun' : undefined;
    case 'turn/started':
      return undefined;
    default:
      return next;
  }
}

function progressOf(run: Run): Workflow {
  const { start, phases, end } = run;
  const unfinished = isUnfinished(run) || undefined;
  return { name: start.name, invocation: start.invocation, status: end?.status ?? 'running', phases, unfinished };
}

/** The lines that the script logged, and the reason for each failure. */
function noticeOf(event: AnyEvent, run: Run): { level: 'info' | 'warning'; text: string } | undefined {
  if (event.type === 'workflow/advanced' && event.lines.length > 0)
    return { level: 'info', text: event.lines.join('\n') };
  if (event.type !== 'workflow/answered' || event.failure === undefined) return undefined;
  const child = run.calls[event.index]?.child;
  return child === undefined ? undefined : { level: 'warning', text: `${child} failed. ${event.failure}` };
}

function project(event: AnyEvent, { before, after, core, view }: SliceChange<Workflows>): Patch | undefined {
  const isOutdated =
    event.type === 'turn/started' || (event.type === 'rewind/ended' && after.runs.length < before.runs.length);
  if (isOutdated) return view.state.workflow && { state: { workflow: null } };
  const run = after.runs.at(-1);
  if (!run || run === before.runs.at(-1) || event.type === 'usage/added') return undefined;
  const notice = noticeOf(event, run);
  const current = run.phases.filter((phase) => !isPhaseOver(phase));
  const activity = `Workflow ${run.start.name}: ${current.map(describePhase).join(', ') || 'computing'}`;
  return {
    items: notice && [
      { id: ids.notice(event.seq), ...positionOf(event, core), kind: 'notice', status: 'completed', ...notice },
    ],
    state: { workflow: progressOf(run), ...(!run.end && view.state.status === 'running' && { activity }) },
  };
}

export const workflows = new StateSlice<Workflows, JournalSchema>({
  events: JOURNAL_EVENTS,
  format: 3,
  initial: { runs: [] },
  reduce(state, event, core) {
    const runs = reduceRuns(state.runs, event, core);
    const next = reduceNext(state.next, event, core);
    return runs === state.runs && next === state.next ? state : { runs, next };
  },
  // A rewind of the files alone matters too, so `reduce` deals with every rewind.
  onRewind: 'keep',
  onFork: 'reset',
  project,
});

export function latestOf(runs: Run[], file: string | undefined): Run | undefined {
  return runs.findLast(({ start }) => start.file === file);
}

export function currentRun(session: Session): Run | undefined {
  const run = workflows.of(session).runs.at(-1);
  return run?.end ? undefined : run;
}
