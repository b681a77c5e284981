import { type Item, View } from '@tether/protocol';
import { runInSlices } from '../../platform/pacer.ts';
import type { Event, EventOf } from './events.ts';
import { readHistoryInSteps } from './history.ts';
import { project } from './projection.ts';
import type { Session } from './session.ts';
import { SessionState } from './state.ts';

const SHOWN_ITEMS = 1000;

/** The number of the latest turn that ended without an interruption or error, and has not been rewound. */
export function lastCleanTurn({ turns }: SessionState): number | undefined {
  return turns.findLast(({ end, rewoundBy }) => end && !rewoundBy && !['interrupted', 'error'].includes(end.outcome))
    ?.number;
}

/** The events that start a fork. */
interface Inheritance {
  /** The conversation as the model saw it. */
  conversation: EventOf<'session/forked'>;
  /** The state of the features whose slices come along in a fork. */
  sliceEvents: Event[];
}

/** The session as it stood after the event `endSeq`. */
function* replay({ store, id, view: latest }: Session, endSeq: number): Generator<void, [SessionState, View]> {
  const [state, view] = [new SessionState(store.slices), new View()];
  for (const event of (yield* readHistoryInSteps(store, id, latest.seq)).events) {
    if (event.seq > endSeq) break;
    view.apply({ seq: event.seq, ...project(event, state, view) });
    state.apply(event);
    yield;
  }
  return [state, view];
}

/** What a fork gets from a session as it stood at the end of a turn, or nothing if that turn did not end cleanly. */
export async function inheritance(session: Session, turn: number): Promise<Inheritance | undefined> {
  const { end, rewoundBy, endSeq = 0 } = session.state.turns[turn - 1] ?? {};
  if (!end || rewoundBy) return undefined;
  const [state, view] = await runInSlices(replay(session, endSeq));
  const { store, id, state: current } = session;
  // The session may have been deleted or rewound between two slices.
  if (!store.index.has(id) || current.turns[turn - 1]?.rewoundBy) return undefined;
  const { prefix, selection, messages, modelsWithStaleThinking: stale } = state.surface;
  if (!prefix || !selection || state.unfinishedCalls.length > 0) return undefined;
  const isShown = ({ kind, status, turn: itemTurn }: Item): boolean =>
    ['user', 'assistant', 'tool'].includes(kind) && status !== 'queued' && !current.turns[itemTurn - 1]?.rewoundBy;
  const items = view.ordered().filter(isShown).slice(-SHOWN_ITEMS);
  const conversation: Inheritance['conversation'] = {
    type: 'session/forked',
    turn,
    system: prefix.system,
    tools: prefix.tools,
    selection,
    messages,
    staleThinking: stale.size > 0 ? [...stale].filter((label) => label !== undefined) : undefined,
    seen: Object.fromEntries(state.seen),
    items,
  };
  const sliceEvents = [...state.slices].flatMap(([{ definition }, value]) =>
    definition.onFork === 'reset' ? [] : (definition.onFork(value) as Event[]),
  );
  return { conversation, sliceEvents };
}
