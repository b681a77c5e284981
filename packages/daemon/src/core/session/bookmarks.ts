// The points that a conversation can be rewound to, and how a rewind restores one.

import { expected } from '../../platform/expected.ts';
import type { Logged } from './events.ts';
import type { AnyStateSlice } from './slice.ts';
import type { SessionState } from './state.ts';

export type SliceStates = ReadonlyMap<AnyStateSlice, unknown>;

/** A point in the conversation that a rewind can go back to. */
export interface Bookmark {
  restoreSurface(): void;
  slices: SliceStates;
}

export function bookmark(state: SessionState): Bookmark {
  return { restoreSurface: state.surface.bookmark(), slices: state.slices };
}

/** The bookmark that an event restores, if the event ends a rewind of the conversation or the undoing of one. */
export function rewindTarget(state: SessionState, event: Logged): Bookmark | undefined {
  if (event.type !== 'rewind/ended' || event.failure) return undefined;
  const { conversation, undoes } = expected(state.changeHistory.activeRewind, 'a rewind');
  if (conversation === undefined) return undefined;
  return undoes === undefined ? expected(state.turns[conversation - 1]?.start, 'a turn') : state.beforeRewind;
}

export function rewindConversation(state: SessionState, event: Logged): void {
  const target = rewindTarget(state, event);
  if (!target) return;
  const { seq, conversation = 1, undoes } = expected(state.changeHistory.activeRewind, 'a rewind');
  const later = state.turns.slice(conversation - 1);
  if (undoes !== undefined) {
    target.restoreSurface();
    for (const turn of later) if (turn.rewoundBy === undoes) turn.rewoundBy = undefined;
    return;
  }
  state.beforeRewind = bookmark(state);
  target.restoreSurface();
  for (const turn of later) Object.assign(turn, { rewoundBy: turn.rewoundBy ?? seq, end: { outcome: 'completed' } });
  // The model no longer knows the files that it read in the rewound turns.
  state.seen.clear();
}
