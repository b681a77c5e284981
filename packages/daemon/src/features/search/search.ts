import { setImmediate as nextLoopTurn } from 'node:timers/promises';
import { KiB, type Params, type Result, TetherError } from '@tether/protocol';
import { ids, type Logged } from '../../core/session/events.ts';
import { parseEvent } from '../../core/session/history.ts';
import { ORDERS_PER_EVENT } from '../../core/session/projection.ts';
import type { SessionStore } from '../../core/session/session.ts';
import { ROWS_PER_SESSION } from '../../platform/store/event-log.ts';
import { allWordsQuery, indexable } from '../../platform/store/full-text.ts';
import { head, oneLine, tail } from '../../platform/text.ts';

const BATCH_SIZE = 200;
const MAX_TEXT_BYTES = 256 * KiB;
const MAX_EVENTS_IN_STEP = 100;

/** Other events are not even parsed, since one that lists the files of a rewind can be megabytes long. */
const SEARCHABLE_TYPES = new Set(['input/queued', 'step/replied', 'approval/asked', 'call/finished']);

/** Messages, calls and the end of each command's output are indexed. Files are not, as they can be searched on disk. */
function searchable(event: Logged | undefined): { kind: string; text: string } | undefined {
  switch (event?.type) {
    case 'input/queued':
      return event.source === 'human' ? { kind: 'user', text: head(event.text, MAX_TEXT_BYTES) } : undefined;
    case 'step/replied': {
      const lines = [event.text, ...event.calls.map(({ title }) => title)];
      return { kind: 'assistant', text: head(lines.join('\n'), MAX_TEXT_BYTES) };
    }
    case 'approval/asked':
      return event.kind === 'plan' ? { kind: 'assistant', text: head(event.text ?? '', MAX_TEXT_BYTES) } : undefined;
    case 'call/finished':
      return event.exitCode === undefined ? undefined : { kind: 'tool', text: tail(event.text, 2 * KiB) };
    default:
      return undefined;
  }
}

/** Updates the index in batches, for as long as `shouldContinue` allows. It never runs as part of a step. */
export async function updateIndex({ log }: SessionStore, shouldContinue = (): boolean => true): Promise<void> {
  const { db } = log;
  const nextOutdated = db.sql<{ key: number; id: string; seq: number; indexed: number }>(
    'SELECT key, id, seq, indexed FROM sessions WHERE key >= ? AND indexed < seq ORDER BY key LIMIT 1',
  );
  for (let row = nextOutdated.get(0); row && shouldContinue(); row = nextOutdated.get(row.key)) {
    const { key, id, indexed } = row;
    const upTo = Math.min(row.seq, indexed + BATCH_SIZE);
    db.write(() => {
      for (const event of log.page(id, indexed, BATCH_SIZE).filter(({ seq }) => seq <= upTo)) {
        if (!SEARCHABLE_TYPES.has(event.type)) continue;
        const text = searchable(parseEvent(event))?.text;
        const rowid = BigInt(key * ROWS_PER_SESSION + event.seq);
        if (text) db.sql('INSERT INTO search (rowid, text) VALUES (?, ?)').run(rowid, indexable(text));
      }
      db.sql('UPDATE sessions SET indexed = ? WHERE key = ?').run(upTo, key);
    });
    await nextLoopTurn();
  }
}

function excerpt(text: string, query: string): string {
  const word = /[\p{L}\p{N}]+/u.exec(query)?.[0] ?? '';
  const start = Math.max(0, text.toLowerCase().indexOf(word.toLowerCase()) - 40);
  return `${start > 0 ? '…' : ''}${oneLine(text.slice(start), 200)}`.toWellFormed();
}

/** The range of the index's rows that belongs to a session, or the whole range. */
function rowsOf({ log, index }: SessionStore, sessionId: string | undefined): [from: number, below: number] {
  if (sessionId === undefined) return [0, Number.MAX_SAFE_INTEGER];
  // This refuses an id that is unknown.
  index.head(sessionId);
  const key = log.db.sql<number>('SELECT key FROM sessions WHERE id = ?').pluck().get(sessionId) ?? 0;
  return [key * ROWS_PER_SESSION, (key + 1) * ROWS_PER_SESSION];
}

/** The item that shows an event's text may stand elsewhere than the event, as input does once it is delivered. */
function orderOf({ index }: SessionStore, sessionId: string, event: Logged): number {
  const orderOfItem = (id: string): number | undefined => index.item(sessionId, id)?.item.order;
  const own = event.seq * ORDERS_PER_EVENT;
  if (event.type === 'call/finished') return orderOfItem(event.call) ?? own;
  if (event.type === 'input/queued') return orderOfItem(ids.input(event.seq)) ?? own;
  if (event.type !== 'step/replied' || !event.text) return own;
  // A reply's item is named after the event that began its step.
  for (let seq = event.seq - 1; seq > Math.max(0, event.seq - MAX_EVENTS_IN_STEP); seq--) {
    const order = orderOfItem(ids.reply(seq));
    if (order !== undefined) return order;
  }
  return own;
}

/** Hits come newest session first, and are not ranked, so that a common word costs no more than a rare one. */
export async function search(
  store: SessionStore,
  { query, cursor, limit = 20, inSession: only }: Params<'session/search'>,
): Promise<Result<'session/search'>> {
  const match = allWordsQuery(query);
  if (cursor !== undefined && !/^\d{1,15}$/.test(cursor))
    throw new TetherError('INVALID_PARAMS', 'That cursor is not one that session/search gave.');
  if (!match) return { hits: [] };
  await updateIndex(store);
  const { db } = store.log;
  const [from, below] = rowsOf(store, only);
  const rows = db
    .sql<number>('SELECT rowid FROM search(?) WHERE rowid >= ? AND rowid < ? ORDER BY rowid DESC LIMIT ?')
    .pluck()
    .all(match, BigInt(from), BigInt(Math.min(Number(cursor ?? below), below)), limit + 1);
  const hits = rows.slice(0, limit).flatMap((rowid) => {
    const key = Math.floor(rowid / ROWS_PER_SESSION);
    const sessionId = db.sql<string>('SELECT id FROM sessions WHERE key = ?').pluck().get(key);
    const row = sessionId && store.log.get(sessionId, rowid % ROWS_PER_SESSION);
    const event = row ? parseEvent(row) : undefined;
    const found = searchable(event);
    if (!sessionId || !event || !found) return [];
    const { title } = store.index.head(sessionId).state;
    const place = { seq: event.seq, order: orderOf(store, sessionId, event), time: event.time };
    return { sessionId, title, ...place, kind: found.kind, text: excerpt(found.text, query) };
  });
  return { hits, cursor: rows.length > limit ? String(rows[limit - 1]) : undefined };
}
