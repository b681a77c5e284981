import { asRewritten } from '../../core/loop/tool-lookup.ts';
import { StateSlice } from '../../core/session/slice.ts';

interface CheckState {
  /** This turn's latest call that changed files, unless a command has been run since. It may be a command itself. */
  uncheckedCall?: { command?: string };
  reminded?: boolean;
}

/** Whether a turn has changes that no command has followed. It needs no events of its own, as the core's tell it all. */
export const checkState = new StateSlice({
  events: [],
  format: 1,
  initial: {} as CheckState,
  reduce(state, event, core): CheckState {
    if (event.type === 'turn/started') return {};
    if (event.type === 'context/added' && event.source === 'check') return { reminded: true };
    if (event.type !== 'call/started' && event.type !== 'call/finished' && event.type !== 'files/changed') return state;
    // A command's changes name no call. They are recorded while it is the one that has started and not finished.
    const call = core.unfinishedCalls.find(({ itemId, started }) => (event.call ? itemId === event.call : started));
    if (!call) return state;
    const command = call.name === 'bash' ? String(JSON.parse(asRewritten(call).arguments).command) : undefined;
    if (event.type === 'call/started') return command === undefined ? state : { reminded: state.reminded };
    const changed = event.type === 'call/finished' ? (event.changed ?? []) : event.changes;
    return changed.length > 0 ? { ...state, uncheckedCall: { command } } : state;
  },
  onRewind: 'restore',
  onFork: 'reset',
});
