// What events do to the calls of the latest reply, and to their approvals.

import { expected } from '../../platform/expected.ts';
import { type Answer, type CallResult, type EventOf, ids, isUserOrParent, type Logged } from './events.ts';
import type { SessionState } from './state.ts';

export interface Approval extends EventOf<'approval/asked'> {
  answer?: Answer;
}

export type CallState = EventOf<'step/replied'>['calls'][number] & {
  itemId: string;
  /** Whether the output limit cut the reply that made this call. */
  cut: boolean;
  /** If the call came with a queued input, and not from the model, this is the input's source. */
  fromInput?: string;
  /** Set if another call made this one. The model does not see it. */
  nested?: true;
  approvals: Approval[];
  rewritten?: EventOf<'call/rewritten'>;
  started?: Logged<EventOf<'call/started'>>;
  result?: CallResult;
};

export function applyToCalls(state: SessionState, event: Logged): void {
  switch (event.type) {
    case 'step/replied':
      state.calls = event.calls.map((call, index) => ({
        ...call,
        itemId: ids.call(event.seq, index),
        cut: event.cut === 'length',
        approvals: [],
      }));
      for (const call of event.calls) state.callIds.add(call.id);
      break;
    case 'approval/asked':
      (event.whileRunning ? state.questionsOfCommands : unfinishedCall(state, event.call).approvals).push({ ...event });
      break;
    case 'approval/answered':
      expected(state.findPendingApproval(event.approvalId), event.approvalId).answer = event;
      state.questionsOfCommands = state.questionsOfCommands.filter(({ answer }) => !answer);
      break;
    case 'call/rewritten':
      Object.assign(unfinishedCall(state, event.call), { rewritten: event, title: event.title });
      break;
    case 'call/nested':
      state.nestedCalls.add(event);
      // The call that makes it may run for hours, and a switch to plan mode must not wait for its end.
      if (state.settings.mode === 'plan') state.stepMode = 'plan';
      break;
    case 'call/started':
      unfinishedCall(state, event.call).started = event;
      break;
    case 'call/finished':
      finishCall(state, unfinishedCall(state, event.call), event);
      break;
  }
}

function finishCall(state: SessionState, call: CallState, event: EventOf<'call/finished'>): void {
  if (event.code === 'NEEDS_APPROVAL') state.turn?.callsNeedingApproval.push(call.title);
  call.result = event;
  if (call.nested) {
    state.nestedCalls.unfinished.delete(call);
    return;
  }
  state.nestedCalls.clear();
  state.recordSeen(event.seen);
  if (event.answer !== undefined) expected(state.turn, 'a turn').text = event.answer;
  if (event.jobRead) expected(state.jobs.get(event.jobRead.jobId), event.jobRead.jobId).offset = event.jobRead.offset;
  // Results reach the model together, in the order of its calls.
  if (!state.calls.every(({ result }) => result)) return;
  for (const { fromInput, name, id, result } of state.calls) {
    // A person may have asked for the call, but its result is not their word.
    if (fromInput) state.surface.note(isUserOrParent(fromInput) ? name : fromInput, result?.text ?? '');
    else state.surface.addToolResult(id, expected(result, 'a result'));
  }
  if (state.calls.some(({ result }) => result?.final)) state.needsReply = false;
}

function unfinishedCall(state: SessionState, itemId: string): CallState {
  const call = state.unfinishedCalls.find((candidate) => candidate.itemId === itemId);
  return expected(call, itemId);
}
