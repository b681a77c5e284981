import { KiB } from '@tether/protocol';
import type { Command } from '../../platform/process/command.ts';
import { readText, sizeOf } from '../../platform/process/output.ts';
import type { Session } from '../session/session.ts';

const LIVE_BYTES = 64 * KiB;
const LIVE_POLL_MS = 100;

/** Streams the end of a command's output to clients that watch the session. Returns a function that stops this. */
export function streamOutput({ live, store, id }: Session, command: Command, itemId: string): () => void {
  let offset = 0;
  let shown = 0;
  const timer = setInterval(() => {
    const size = store.watchers.watches(id) ? sizeOf(command.output) : offset;
    if (size <= offset) return;
    if (shown + size - offset > LIVE_BYTES) {
      live.restart(itemId);
      offset = Math.max(0, size - LIVE_BYTES / 4);
    }
    const { text, end } = readText(command.output, offset, LIVE_BYTES, { keys: store.credentials, isGrowing: true });
    if (end === offset) return;
    offset = end;
    shown = live.append(itemId, 'text', text);
  }, LIVE_POLL_MS);
  return () => clearInterval(timer);
}
