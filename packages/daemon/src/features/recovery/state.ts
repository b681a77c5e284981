import * as z from 'zod';
import { defineEvent, ids } from '../../core/session/events.ts';
import { positionOf } from '../../core/session/projection.ts';
import { StateSlice } from '../../core/session/slice.ts';

/** The session goes on by itself after a crash. `suspect` is set if its step may have been the cause. */
const Recovered = defineEvent('session/recovered', { suspect: z.boolean() });
/** A suspect session has run alone for a while, and the daemon has lived. */
const Cleared = defineEvent('recovery/cleared', {});

interface Recoveries {
  total: number;
  /** How many there have been since the session last got anywhere, and at how many of those it was suspect. */
  atThisStep: number;
  asSuspect: number;
  /** Set until the model has replied after the latest one. */
  isNew?: boolean;
}

export const recoveries = new StateSlice<Recoveries, typeof Recovered | typeof Cleared>({
  events: [Recovered, Cleared],
  format: 2,
  initial: { total: 0, atThisStep: 0, asSuspect: 0 },
  reduce(state, event) {
    const { total, atThisStep, asSuspect } = state;
    switch (event.type) {
      case 'session/recovered':
        return {
          total: total + 1,
          atThisStep: atThisStep + 1,
          asSuspect: asSuspect + Number(event.suspect),
          isNew: true,
        };
      case 'recovery/cleared':
        return { ...state, asSuspect: 0 };
      case 'step/replied':
        return state.isNew ? { total, atThisStep: 0, asSuspect: 0 } : state;
      case 'usage/added':
      case 'call/finished':
      case 'context/compacted':
      case 'turn/ended':
        return atThisStep === 0 ? state : { ...state, atThisStep: 0, asSuspect: 0 };
      default:
        return state;
    }
  },
  onRewind: 'keep',
  onFork: 'reset',
  project(event, { core }) {
    if (event.type !== 'session/recovered') return undefined;
    const text = 'The daemon went away, and was started again. The session goes on.';
    const id = ids.notice(event.seq);
    return { items: [{ id, ...positionOf(event, core), kind: 'notice', status: 'completed', level: 'info', text }] };
  },
});
