import type { Logged } from '../../core/session/events.ts';
import { StateSlice } from '../../core/session/slice.ts';
import type { SessionState } from '../../core/session/state.ts';

interface PlanState {
  /** The plan that the user last approved, and the turn in which they did. */
  approved?: { text: string; turn: number };
  /** Set while the planner has answered all that the user has said. */
  isAnswered?: boolean;
}

function reduce(state: PlanState, event: Logged, core: SessionState): PlanState {
  const turn = core.turns.length;
  if (event.type === 'planner/answered')
    return { approved: event.approved ? { text: event.text, turn } : state.approved, isAnswered: true };
  if (event.type === 'input/claimed' && state.isAnswered) {
    const userSpoke = event.inputIds.some((id) => core.inbox.queue.get(id)?.source === 'human');
    return userSpoke ? { approved: state.approved } : state;
  }
  if (event.type !== 'approval/answered' || event.decision !== 'allow') return state;
  const approval = core.findPendingApproval(event.approvalId);
  if (approval?.kind !== 'plan') return state;
  return { ...state, approved: { text: event.edited?.text ?? approval.text ?? '', turn } };
}

/** It follows from the core's events, so it has none of its own. */
export const planState = new StateSlice<PlanState, never>({
  events: [],
  format: 1,
  initial: {},
  reduce,
  onRewind: 'restore',
  onFork: 'reset',
});
