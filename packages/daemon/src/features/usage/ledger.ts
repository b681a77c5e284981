// Works out, from a session's log, what each request cost and why it missed the prompt cache.

import { type CacheLedger, type Params, type Result, TetherError } from '@tether/protocol';
import type { EventOf, Logged } from '../../core/session/events.ts';
import { readHistoryInSteps } from '../../core/session/history.ts';
import type { SessionStore } from '../../core/session/session.ts';
import { SessionState } from '../../core/session/state.ts';
import type { Selection } from '../../platform/model/messages.ts';
import { type Request, RequestBuilder } from '../../platform/model/request.ts';
import { Pacer, runInSlices } from '../../platform/pacer.ts';

type Entry = CacheLedger['requests'][number];

/** Services cache in blocks, so a few tokens of an intact prefix always miss. */
const BLOCK_TOKENS = 256;
const LONG_PAUSE_MS = 300_000;

/** Replays a session's log. With each event that started a request comes a function that rebuilds that request. */
async function* replay(
  store: SessionStore,
  sessionId: string,
): AsyncGenerator<[Logged, SessionState, (() => Request)?]> {
  const { events } = await runInSlices(readHistoryInSteps(store, sessionId, store.index.head(sessionId).seq));
  const pacer = new Pacer();
  const state = new SessionState(store.slices);
  const builder = new RequestBuilder();
  for (const event of events) {
    const sent = event.type === 'step/started' || event.type === 'summary/started';
    yield [event, state, sent ? () => builder.build(state.surface, 'count' in event ? event : undefined) : undefined];
    state.apply(event);
    await pacer.pause();
  }
}

export async function rebuildRequest(
  store: SessionStore,
  { sessionId, request }: Params<'debug/request'>,
): Promise<Result<'debug/request'>> {
  const wanted =
    request ?? [...store.log.read(sessionId)].filter(({ type }) => /^(step|summary)\/started$/.test(type)).length;
  let count = 0;
  for await (const [{ seq }, , build] of replay(store, sessionId)) {
    if (!build || ++count < wanted) continue;
    const { body, hash } = build();
    return { request: count, seq, hash, body: body.toString() };
  }
  throw new TetherError('INVALID_PARAMS', `The session has made ${count} requests.`);
}

/** Why an event may keep the next request from finding its prefix in the cache. */
function causeOf(event: Logged, last: Selection | undefined): string | undefined {
  if (event.type === 'context/compacted') return `compaction (${event.reason})`;
  if (event.type === 'thinking/dropped') return 'earlier thinking dropped';
  if (event.type === 'log/damaged') return 'damaged log';
  if (!last) return undefined;
  if (event.type === 'rewind/started' && event.conversation !== undefined) return 'rewind';
  if (event.type === 'prefix/set') return 'reload';
  if (event.type !== 'model/selected') return undefined;
  return event.label === last.label ? 'model settings changed' : 'model switch';
}

export async function ledgerOf(store: SessionStore, sessionId: string): Promise<CacheLedger> {
  const requests: Entry[] = [];
  let causes = new Set(['first request']);
  let current: { intact: boolean; entry: Entry } | undefined;
  let lastAnswered: Entry | undefined;
  for await (const [event, state, build] of replay(store, sessionId)) {
    const cause = causeOf(event, state.surface.selection);
    if (cause) causes.add(cause);
    if (build) {
      const started = event as Logged<EventOf<'step/started' | 'summary/started'>>;
      const kind = started.type === 'step/started' ? 'step' : 'summary';
      const { seq, time, bytes, hash } = started;
      const entry: Entry = { request: requests.length + 1, seq, time, turn: state.turns.length, kind, bytes, hash };
      // Unless a cause is logged, the builder only appends. So a match with the logged hash proves the prefix intact.
      current = { intact: build().hash === hash, entry };
      requests.push(entry);
    }
    // `usage/added` does not count: it tells of a child, a search or a side question, and not of the latest request.
    const endsAttempt = event.type === 'step/replied' || event.type === 'step/failed' || event.type === 'summary/ended';
    if (!current || !endsAttempt || !event.tokens) continue;
    const { input, cached, output, estimated, cost } = event.tokens;
    const entry = Object.assign(current.entry, { input, cached, output, estimated, cost });
    if (event.type === 'step/failed') continue;
    const missed = !lastAnswered || (cached ?? 0) < (lastAnswered.input ?? 0) - BLOCK_TOKENS;
    const rebuilt = [...causes].some((each) => each !== 'model settings changed');
    const pause = entry.time - (lastAnswered?.time ?? 0);
    if (!current.intact) entry.miss = { reason: 'the bytes changed with no logged reason', avoidable: true };
    else if (causes.size > 0 && (cached === undefined ? rebuilt : missed))
      entry.miss = { reason: [...causes].join(', '), avoidable: false };
    else if (missed && cached !== undefined) {
      const after = pause > LONG_PAUSE_MS ? `, after a pause of ${Math.round(pause / 60_000)} minutes` : '';
      entry.miss = { reason: `the prefix was intact, but the service had not kept it${after}`, avoidable: false };
    }
    causes = new Set();
    lastAnswered = entry;
  }
  return { ...totals(requests), requests };
}

function totals(requests: Entry[]): Omit<CacheLedger, 'requests'> {
  const sum = (entries: Entry[], part: (entry: Entry) => number | undefined): number =>
    entries.reduce((total, entry) => total + (part(entry) ?? 0), 0);
  const reported = requests.filter(({ cached }) => cached !== undefined);
  const cachedTokens = sum(requests, ({ cached }) => cached);
  const currencies = [...new Set(requests.flatMap(({ cost }) => cost?.currency ?? []))];
  const money = (part: 'amount' | 'saved'): Record<string, number> =>
    Object.fromEntries(
      currencies.map((name) => [name, sum(requests, ({ cost }) => (cost?.currency === name ? cost[part] : 0))]),
    );
  return {
    inputTokens: sum(requests, ({ input }) => input),
    cachedTokens,
    outputTokens: sum(requests, ({ output }) => output),
    hitRate: reported.length > 0 ? cachedTokens / sum(reported, ({ input }) => input) : undefined,
    cost: money('amount'),
    saved: money('saved'),
    unpriced: requests.filter(({ input, cost }) => input !== undefined && !cost).length,
  };
}
