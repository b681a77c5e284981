// Reads a session's stored events back, and finds where its log is damaged.

import { type StoreFormat, unknownEventType } from '../../platform/store/compatibility.ts';
import type { EventLog, StoredEvent } from '../../platform/store/event-log.ts';
import { MIGRATIONS } from '../../platform/store/migrations.ts';
import { CoreEvent, type Event, LATER_FORMATS, type Logged } from './events.ts';
import type { SessionStore } from './session.ts';
import type { AnyStateSlice, EventSchema } from './slice.ts';

/** A stored row as an event, or nothing if it is damaged. Without `slices`, only the core's events are read. */
export function parseEvent(
  { seq, time, type, data }: StoredEvent,
  slices: readonly AnyStateSlice[] = [],
): Logged | undefined {
  let schema: EventSchema | typeof CoreEvent = CoreEvent;
  for (const { definition } of slices)
    schema = definition.events.find(({ shape }: EventSchema) => shape.type.value === type) ?? schema;
  try {
    return { ...(schema.parse({ ...JSON.parse(data), type }) as Event), seq, time };
  } catch {
    return undefined;
  }
}

/** Every type of event that a daemon with these slices can read, each with the storage format that added it. */
export function eventFormats(slices: readonly AnyStateSlice[]): Map<string, number> {
  const coreTypes = CoreEvent.options.map(({ shape }) => shape.type.value);
  const formats = new Map<string, number>(coreTypes.map((type) => [type, LATER_FORMATS[type] ?? 1]));
  for (const { events, format, laterFormats } of slices.map(({ definition }) => definition)) {
    for (const type of events.map(({ shape }) => shape.type.value)) {
      if (formats.has(type)) throw new Error(`The event ${type} is defined twice.`);
      formats.set(type, laterFormats?.[type] ?? format);
    }
  }
  return formats;
}

export function storeFormatOf(slices: readonly AnyStateSlice[]): StoreFormat {
  const formats = eventFormats(slices);
  return { latest: Math.max(MIGRATIONS.length, ...formats.values()), eventTypes: new Set(formats.keys()) };
}

/**
 * Start-up refuses a store with an unknown event type, so a registered one was added since by a newer Tether. An
 * unregistered type is ordinary damage.
 */
function refuseIfFromNewerTether({ db }: EventLog, type: string): void {
  const stored = db.sql<{ version: string | null }>('SELECT version FROM event_types WHERE type = ?').get(type);
  if (stored) throw unknownEventType(db.path, type, stored.version);
}

/** The valid events, and the number of the first damaged event that no `log/damaged` event has skipped yet. */
interface History {
  events: Logged[];
  damagedAt?: number;
}

const EVENTS_PER_STEP = 100;

/** It yields only while no query is open, so the store may be written between the steps. */
export function* readHistoryInSteps(
  { log, slices }: SessionStore,
  sessionId: string,
  lastSeq: number,
): Generator<void, History> {
  const events: Logged[] = [];
  let damagedAt: number | undefined;
  let expectedSeq = 1;
  for (let count = EVENTS_PER_STEP; count === EVENTS_PER_STEP; yield) {
    count = 0;
    for (const row of log.read(sessionId, expectedSeq - 1)) {
      if (row.seq !== expectedSeq) damagedAt ??= expectedSeq;
      expectedSeq = row.seq + 1;
      const event = row.intact ? parseEvent(row, slices) : undefined;
      if (!event && !log.db.format.eventTypes.has(row.type)) refuseIfFromNewerTether(log, row.type);
      if (event?.type === 'log/damaged' && event.from <= (damagedAt ?? event.from)) {
        events.length = events.findLastIndex(({ seq }) => seq < event.from) + 1;
        damagedAt = undefined;
      }
      if (!event) damagedAt ??= row.seq;
      else if (damagedAt === undefined) events.push(event);
      if (++count === EVENTS_PER_STEP) break;
    }
  }
  if (expectedSeq <= lastSeq) damagedAt ??= expectedSeq;
  return { events, damagedAt };
}
