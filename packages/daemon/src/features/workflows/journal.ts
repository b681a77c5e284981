// The events of a workflow, and the record of one run that they add up to.

import type { WorkflowPhase } from '@tether/protocol';
import * as z from 'zod';
import { defineEvent, type Event, type Logged } from '../../core/session/events.ts';
import { expected } from '../../platform/expected.ts';

const Started = defineEvent('workflow/started', {
  /** The call of the `workflow` tool. */
  call: z.string(),
  name: z.string(),
  /** The script's file. Runs of the same file, or of none, can reuse each other's results. */
  file: z.string().optional(),
  script: z.string(),
  /** In JSON. */
  args: z.string().optional(),
  /** What `Date.now()` gives in the script. It seeds `Math.random` too. */
  clock: z.int(),
  /** Whatever the client gave to recognise a repeat of the same command. */
  invocation: z.string().optional(),
  /** Whether it may reuse the results of the run before it. */
  reuses: z.boolean(),
  concurrency: z.int(),
  maxTokens: z.number().optional(),
  maxCost: z.number().optional(),
  maxMinutes: z.number().optional(),
});

const LoggedCall = z.object({
  /** A digest of what the call asks for, and how many equal calls came before it. */
  key: z.string(),
  phase: z.string().optional(),
  /** The name of its child, from which the child's id derives. A command has none. */
  child: z.string().optional(),
});
export type LoggedCall = z.infer<typeof LoggedCall>;

/** What the script did before it had to wait again. It is logged before any of its calls is begun. */
const Advanced = defineEvent('workflow/advanced', {
  calls: z.array(LoggedCall),
  phases: z.array(z.string()),
  lines: z.array(z.string()),
});

/** A call's result. These are logged in the order in which the script gets them, and before it does. */
const Answered = defineEvent('workflow/answered', {
  index: z.int(),
  json: z.string(),
  /** Why an agent failed, or why a command did not run to its end. */
  failure: z.string().optional(),
  /** Unset for a failure, and for a command whose exit code is not 0. */
  reusable: z.boolean().optional(),
  reused: z.boolean().optional(),
  /** The script ended before it got this result, which is logged only for a later run. */
  undelivered: z.boolean().optional(),
});
export type Answer = Omit<z.output<typeof Answered>, 'type'>;

/** The run goes on after a time in which no daemon worked on it. */
const Resumed = defineEvent('workflow/resumed', {});

export const JOURNAL_EVENTS = [Started, Advanced, Answered, Resumed] as const;
export type JournalSchema = (typeof JOURNAL_EVENTS)[number];
export type Start = Logged<z.output<typeof Started>>;

/** Both numbers count the file changes that the session had recorded. They matter only for a command. */
interface LeftResult {
  json: string;
  /** The result is stale once there are more changes than this. */
  changes: number;
  /** The changes that the command is sure to have seen. */
  changesSeen: number;
}

/** For a call with no result, it is the name of the child, which may have finished its work all the same. */
export type Leftover = LeftResult | { child: string };

/** A call, with how many file changes and how many answers there were when it was made. */
type MadeCall = LoggedCall & { changesBefore: number; answersBefore: number };

export interface Run {
  start: Start;
  turn: number;
  calls: MadeCall[];
  answers: (Answer & Pick<LeftResult, 'changesSeen'>)[];
  lineCount: number;
  phases: WorkflowPhase[];
  tokens: number;
  cost: number;
  /** When it would have started, had it never been interrupted. */
  effectiveStart: number;
  lastActiveAt: number;
  /** What earlier runs have left, by the keys of their calls. Results are in the order in which they were delivered. */
  earlier: ReadonlyMap<string, Leftover>;
  end?: { status: 'completed' | 'failed' | 'cancelled'; changes: number };
}

/** The title under which calls count that come before any `phase`. */
const NO_PHASE = '';

function leftoversOf({ earlier, calls, answers, end }: Run): Run['earlier'] {
  const all = new Map(earlier);
  for (const { key, child } of calls)
    if (child !== undefined && !('json' in (all.get(key) ?? {}))) all.set(key, { child });
  for (const { index, json, reusable, changesSeen } of answers) {
    const { key } = expected(calls[index], 'a call');
    all.delete(key);
    if (reusable) all.set(key, { json, changes: end?.changes ?? 0, changesSeen });
  }
  return all;
}

/**
 * The same script comes to each command at the same point as before, so what its later calls did leaves the result valid.
 * An edited one may come to it after those calls, or no longer make them, so then every change since the command counts.
 */
function leftoversFor({ script, args }: Start, previous: Run): Run['earlier'] {
  const all = leftoversOf(previous);
  if (script === previous.start.script && args === previous.start.args) return all;
  return new Map([...all].map(([key, each]) => [key, 'json' in each ? { ...each, changes: each.changesSeen } : each]));
}

/** What changed during a call is its own work only if no other call was under way. `changes` is the count at its end. */
function changesSeenBy({ index, reused }: Answer, { calls, answers, earlier }: Run, changes: number): number {
  const { key, changesBefore, answersBefore } = expected(calls[index], 'a call');
  const leftover = earlier.get(key);
  if (reused && leftover && 'json' in leftover) return leftover.changesSeen;
  const ranAlone = answers.length === answersBefore && calls.length === answers.length + 1;
  return ranAlone ? changes : changesBefore;
}

export function newRun(start: Start, turn: number, previous: Run | undefined): Run {
  return {
    start,
    turn,
    calls: [],
    answers: [],
    lineCount: 0,
    phases: [],
    tokens: 0,
    cost: 0,
    effectiveStart: start.time,
    lastActiveAt: start.time,
    earlier: start.reuses && previous ? leftoversFor(start, previous) : new Map(),
  };
}

/** Whether a run has left work that another run of the same script would take up. */
export function isUnfinished({ end, answers }: Run): boolean {
  return end?.status !== 'completed' || answers.some(({ failure }) => failure !== undefined);
}

function withCalls(phases: WorkflowPhase[], titles: string[], calls: LoggedCall[]): WorkflowPhase[] {
  const needsUnnamed = phases.length === 0 && calls.some(({ phase }) => phase === undefined);
  const added = [...(needsUnnamed ? [NO_PHASE] : []), ...titles].map((title) => ({
    title,
    total: 0,
    done: 0,
    failed: 0,
  }));
  return [...phases, ...added].map((each) => ({
    ...each,
    total: each.total + calls.filter(({ phase = NO_PHASE }) => phase === each.title).length,
  }));
}

/** Applies an event to a run that has not ended. `changes` counts the file changes that the session has recorded. */
export function applyToRun(run: Run, event: Logged<z.output<JournalSchema> | Event>, changes: number): Run {
  const lastActiveAt = event.time;
  switch (event.type) {
    case 'workflow/advanced': {
      const phases = withCalls(run.phases, event.phases, event.calls);
      const lineCount = run.lineCount + event.lines.length;
      const made = event.calls.map((call) => ({ ...call, changesBefore: changes, answersBefore: run.answers.length }));
      return { ...run, calls: [...run.calls, ...made], phases, lineCount, lastActiveAt };
    }
    case 'workflow/answered': {
      const { phase = NO_PHASE } = expected(run.calls[event.index], 'a call');
      const counter = event.failure === undefined ? 'done' : 'failed';
      const phases = run.phases.map((each) =>
        each.title === phase ? { ...each, [counter]: each[counter] + 1 } : each,
      );
      const answer = { ...event, changesSeen: changesSeenBy(event, run, changes) };
      return { ...run, answers: [...run.answers, answer], phases, lastActiveAt };
    }
    case 'workflow/resumed':
      return { ...run, effectiveStart: run.effectiveStart + event.time - run.lastActiveAt, lastActiveAt };
    case 'usage/added': {
      const { input, output, cost } = event.tokens;
      return { ...run, tokens: run.tokens + input + output, cost: run.cost + (cost?.amount ?? 0) };
    }
    default:
      return run;
  }
}
