import type { Item } from '@tether/protocol';
import { Goal } from '@tether/protocol/schemas';
import * as z from 'zod';
import { defineEvent, ids, type Logged } from '../../core/session/events.ts';
import { positionOf } from '../../core/session/projection.ts';
import { StateSlice } from '../../core/session/slice.ts';
import type { SessionState } from '../../core/session/state.ts';
import type { Tokens } from '../../platform/model/messages.ts';
import { type Round, roundsAfter } from './progress.ts';

/** An event without a goal clears the goal. `isNew` tells a goal that has just been set from a change to one. */
const GoalChanged = defineEvent('goal/changed', { goal: Goal.optional(), isNew: z.boolean().optional() });

/** What the user or the model chooses when setting a goal. */
export type Terms = Pick<Goal, 'objective' | 'verify' | 'maxTokens' | 'maxCost' | 'maxMinutes'> &
  Partial<Pick<Goal, 'maxRounds'>>;

interface GoalState {
  goal?: Goal;
  /** The time, and the turn, of the goal's last change. */
  changedAt: number;
  changedInTurn: number;
  /** The last time at which the goal is known to have been worked on. */
  workedAt: number;
  /** The first turn that worked towards the goal. */
  firstTurn: number;
  /** The number of the event that last armed the goal. */
  armedBy: number;
  /** The input that brings the objective to the model, if the user set the goal. */
  inputId?: string;
  /** Set if a goal was cleared while it was being worked on, until the user asks for something else. */
  wasDropped?: boolean;
  rounds: readonly Round[];
}

/** A user's goal is stored just after the input that holds its objective. */
function inputIdOf(goal: Goal | undefined, { inbox }: SessionState): string | undefined {
  if (goal?.setBy !== 'human') return undefined;
  return [...inbox.queue.values()].findLast(({ text }) => text === goal.objective)?.id;
}

function withChange(state: GoalState, event: Logged<z.infer<typeof GoalChanged>>, core: SessionState): GoalState {
  const { goal, isNew, time, seq } = event;
  const turn = core.turns.length;
  const wasArmed = state.goal?.armed === true && !isNew;
  const isInTurn = core.turn !== undefined && !core.turn.end;
  return {
    goal,
    changedAt: time,
    changedInTurn: turn,
    workedAt: time,
    firstTurn: isNew ? turn + (isInTurn ? 0 : 1) : state.firstTurn,
    armedBy: goal?.armed && !wasArmed ? seq : state.armedBy,
    inputId: isNew || !goal ? inputIdOf(goal, core) : state.inputId,
    wasDropped: !goal && wasArmed,
    rounds: goal?.armed && wasArmed ? state.rounds : [],
  };
}

/** A goal is "armed" while it starts rounds by itself. Only then does what the session spends count against it. */
function withSpending(state: GoalState, tokens: Tokens | undefined, workedAt: number): GoalState {
  const { goal } = state;
  if (!goal?.armed || !tokens) return state;
  const spentTokens = goal.spentTokens + tokens.input + tokens.output;
  const spentCost = goal.spentCost + (tokens.cost?.amount ?? 0);
  return { ...state, workedAt, goal: { ...goal, spentTokens, spentCost } };
}

export const goalState = new StateSlice<GoalState, typeof GoalChanged>({
  events: [GoalChanged],
  format: 1,
  initial: { changedAt: 0, changedInTurn: 0, workedAt: 0, firstTurn: 0, armedBy: 0, rounds: [] },
  reduce(state, event, core) {
    switch (event.type) {
      case 'goal/changed':
        return withChange(state, event, core);
      case 'step/replied':
      case 'step/failed':
      case 'summary/ended':
      case 'usage/added':
        return withSpending(state, event.tokens, event.time);
      default: {
        if (state.wasDropped && event.type === 'input/queued' && event.source === 'human')
          return { ...state, wasDropped: false };
        const rounds = roundsAfter(state.rounds, event, core);
        return rounds === state.rounds ? state : { ...state, rounds };
      }
    }
  },
  // What a goal has spent is not given back by a rewind, and a fork must not start rounds that nobody asked for.
  onRewind: 'keep',
  onFork: 'reset',
  project(event, { core }) {
    if (event.type !== 'goal/changed') return undefined;
    const state = { goal: event.goal ?? null };
    const text = event.goal?.warning;
    if (!text) return { state };
    const id = ids.notice(event.seq);
    const notice: Item = {
      id,
      ...positionOf(event, core),
      kind: 'notice',
      status: 'completed',
      level: 'warning',
      text,
    };
    return { state, items: [notice] };
  },
});
