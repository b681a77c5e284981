// What events do to a session's turns, and to the running turn's wait for the model.

import type { Outcome } from '@tether/protocol';
import type { Tokens } from '../../platform/model/messages.ts';
import { type Bookmark, bookmark } from './bookmarks.ts';
import { type Input, ids, isUserOrParent, type Logged } from './events.ts';
import type { SessionState } from './state.ts';

/** How many of a session's turns can be rewound. */
export const KEPT_TURNS = 100;

export interface Turn {
  number: number;
  seq: number;
  startedAt: number;
  /** Whether the turn has taken its first input. */
  claimed: boolean;
  sources: Set<Input['source']>;
  /** The calls that needed a person when none could be asked. */
  callsNeedingApproval: string[];
  steps: number;
  tokens: number;
  cost: number;
  /** The latest reply's text, joined to any replies just before it that the output limit cut short. */
  text: string;
  cut: boolean;
  end?: { outcome: Outcome; reason?: string };
  endSeq?: number;
  /** Why a hook has asked for the turn to end. */
  stopReason?: string;
  /** The first thing that a person said in the turn. */
  prompt?: string;
  /** The state at the turn's start. Only the turns that can still be rewound keep it. */
  start?: Bookmark;
  /** The event number of the rewind that removed the turn from the conversation. */
  rewoundBy?: number;
}

function addUsage(turn: Turn, tokens: Tokens | undefined): void {
  turn.tokens += (tokens?.input ?? 0) + (tokens?.output ?? 0);
  turn.cost += tokens?.cost?.amount ?? 0;
}

export function applyToTurn(state: SessionState, event: Logged): void {
  if (event.type === 'turn/started') {
    state.turns.push({
      number: state.turns.length + 1,
      seq: event.seq,
      startedAt: event.time,
      claimed: false,
      sources: new Set(),
      callsNeedingApproval: [],
      steps: 0,
      tokens: 0,
      cost: 0,
      text: '',
      cut: false,
      start: bookmark(state),
    });
    const expired = state.turns.at(-1 - KEPT_TURNS);
    if (expired) Object.assign(expired, { start: undefined, prompt: undefined });
    state.needsReply = false;
  }
  const { turn } = state;
  if (!turn) return;
  switch (event.type) {
    case 'turn/resumed':
      if (turn.end?.outcome === 'cancelled') state.needsReply = true;
      turn.end = undefined;
      break;
    case 'turn/stopping':
      turn.stopReason ??= event.reason;
      break;
    case 'turn/ended':
      turn.end = { outcome: event.outcome, reason: event.reason };
      turn.endSeq = event.seq;
      state.pendingReplyId = undefined;
      break;
    case 'step/started':
      state.pendingReplyId = ids.reply(event.seq);
      break;
    case 'input/claimed':
      turn.claimed = true;
      state.needsReply = true;
      break;
    case 'context/added':
    case 'call/finished':
      state.needsReply = true;
      break;
    case 'usage/added':
    case 'summary/ended':
    case 'step/failed':
      addUsage(turn, event.tokens);
      break;
    case 'step/replied':
      addUsage(turn, event.tokens);
      state.pendingReplyId = undefined;
      turn.steps++;
      turn.text = (turn.cut ? turn.text : '') + event.text;
      turn.cut = event.cut === 'length' && event.calls.length === 0;
      state.needsReply = event.cut !== undefined || !event.text.trim();
      break;
  }
}

/** After a steer or a change of model the service is tried at once, since the user may have removed the cause. */
function endsWaitForModel(event: Logged): boolean {
  if (event.type === 'input/queued') return event.delivery === 'steer' && isUserOrParent(event.source);
  if (event.type === 'session/configured')
    return event.settings.model !== undefined || event.cleared?.includes('model') === true;
  return event.type === 'step/replied' || event.type === 'turn/started' || event.type === 'turn/ended';
}

export function applyToWaits(state: SessionState, event: Logged): void {
  if (event.type === 'step/postponed') state.postponement = event;
  else if (event.type === 'step/failed') state.retryAt = event.retryAt;
  else if (event.type === 'turn/ended' && event.outcome === 'interrupted') state.retryAt = undefined;
  else if (endsWaitForModel(event)) state.postponement = state.retryAt = undefined;
}
