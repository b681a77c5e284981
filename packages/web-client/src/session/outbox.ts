// Input waits here, in the browser's storage, until the daemon has it. It is sent again after a lost connection or a
// reload, always with the same `requestId`, by which the daemon takes it only once.

import {
  type Attachment,
  isCommand,
  messageOf,
  type Result,
  type SessionFeed,
  TetherError,
} from '@tether/protocol/common';
import { useEffect, useRef, useState } from 'preact/hooks';
import { readStored, writeStored } from '../hooks.ts';

export type Image = Extract<Attachment, { type: 'image' }>;

export interface Outgoing {
  requestId: string;
  delivery: 'prompt' | 'steer';
  text: string;
  images: Image[];
}

export interface OutboxListener {
  onResult(line: string, result: Result<'session/command'>): void;
  /** The input was not taken, so it goes back to the user. */
  onRefused(input: Outgoing, why: string): void;
}

const keyOf = (sessionId: string): string => `outbox ${sessionId}`;

/** For each session, the input that the storage had no room for. It lasts as long as the page does. */
const inMemory = new Map<string, Outgoing[]>();

function stored(sessionId: string): Outgoing[] {
  return readStored(keyOf(sessionId), []);
}

function waitingIn(sessionId: string): Outgoing[] {
  return [...stored(sessionId), ...(inMemory.get(sessionId) ?? [])];
}

/** The session's view sends it when it opens. */
export function leaveInOutbox(sessionId: string, input: Outgoing): void {
  const unstored = inMemory.get(sessionId) ?? [];
  // Stored input is sent first, so none is stored while earlier input is in memory.
  const isStored = unstored.length === 0 && writeStored(keyOf(sessionId), [...stored(sessionId), input], []);
  if (!isStored) inMemory.set(sessionId, [...unstored, input]);
}

/** Returns false if the input was no longer there. */
function takeFromOutbox(sessionId: string, { requestId }: Outgoing): boolean {
  const isOther = (each: Outgoing): boolean => each.requestId !== requestId;
  if (waitingIn(sessionId).every(isOther)) return false;
  writeStored(keyOf(sessionId), stored(sessionId).filter(isOther), []);
  inMemory.set(sessionId, inMemory.get(sessionId)?.filter(isOther) ?? []);
  return true;
}

interface Outbox {
  waiting: Outgoing[];
  /** Whether all that waits would survive a reload. */
  isStored: boolean;
  send(input: Outgoing): void;
}

export function useOutbox(feed: SessionFeed, listener: OutboxListener): Outbox {
  const { sessionId, client } = feed;
  const [waiting, setWaiting] = useState(() => waitingIn(sessionId));
  const started = useRef(new Set<string>());
  const latest = useRef(listener);
  latest.current = listener;

  const deliver = async (input: Outgoing): Promise<void> => {
    const { requestId, delivery, text, images } = input;
    if (!isCommand(text))
      return void (await feed.request(`session/${delivery}`, { text, requestId, attachments: images }));
    await client.ready();
    // The daemon cannot tell a repeated command, so it leaves the outbox before it runs. Another tab may have run it.
    if (!takeFromOutbox(sessionId, input)) return;
    if (images.length > 0) throw new TetherError('INVALID_PARAMS', 'An image cannot go with a command.');
    latest.current.onResult(text, await feed.request('session/command', { line: text }));
  };

  const settle = async (input: Outgoing): Promise<void> => {
    try {
      await deliver(input);
    } catch (error) {
      const mayHaveArrived = [undefined, 'DAEMON_UNAVAILABLE'].includes(TetherError.codeOf(error));
      if (mayHaveArrived && !isCommand(input.text)) return void started.current.delete(input.requestId);
      latest.current.onRefused(input, messageOf(error));
    }
    takeFromOutbox(sessionId, input);
    setWaiting((all) => all.filter((each) => each !== input));
  };

  // This runs whenever the view is drawn, as it is when a connection comes back.
  useEffect(() => {
    for (const input of waiting.filter(({ requestId }) => !started.current.has(requestId))) {
      started.current.add(input.requestId);
      void settle(input);
    }
  });

  const send = (input: Outgoing): void => {
    leaveInOutbox(sessionId, input);
    setWaiting((all) => [...all, input]);
  };
  return { waiting, isStored: !inMemory.get(sessionId)?.length, send };
}
