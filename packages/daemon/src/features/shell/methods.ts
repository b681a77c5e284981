import { type ItemOf, KiB, LIMITS, MiB, TetherError } from '@tether/protocol';
import { pageOfLines } from '../../core/jobs/terminal-output.ts';
import type { MethodHandlers } from '../../core/methods.ts';
import type { Daemon } from '../../core/scope.ts';
import { expected } from '../../platform/expected.ts';
import { readText, sizeOf } from '../../platform/process/output.ts';
import { screenAt } from '../../platform/terminal/replay.ts';
import { viewOf } from '../../platform/terminal/terminal.ts';
import { tail } from '../../platform/text.ts';

const SCREEN_WAIT_MS = 10_000;
/** A key is recognised only when it is whole, so a tail is read from earlier on, and cut after it is redacted. */
const BYTES_BEFORE_TAIL = 16 * KiB;

function itemOf({ store }: Daemon, sessionId: string, jobId: string): ItemOf<'job'> {
  return expected(store.index.item(sessionId, jobId), jobId).item as ItemOf<'job'>;
}

export const jobMethods: MethodHandlers = {
  'job/list'({ sessionId, cursor, limit = 100 }, { daemon }) {
    const { index } = daemon.store;
    // This throws if there is no such session.
    index.head(sessionId);
    // The cursor is the position of the last job that was listed. Every job's item has an id that begins with `job-`.
    const found = index.itemsAfter(sessionId, Number(cursor ?? -1), limit + 1, 'job-');
    const jobs = found.slice(0, limit).map(({ item }) => item as ItemOf<'job'>);
    return { jobs, cursor: found.length > limit ? jobs.at(-1)?.order.toString() : undefined };
  },

  async 'job/output'({ sessionId, jobId, offset = 0, tail: tailBytes }, { daemon }) {
    const { jobs } = daemon.agent(sessionId);
    const job = jobs.get(jobId);
    // The status is taken first, so that a job that is shown as ended has no output still to come.
    const item = itemOf(daemon, sessionId, jobId);
    const path = jobs.outputOf(job);
    const size = await jobs.readableSize(job);
    const withholding = { keys: daemon.store.credentials, isGrowing: item.status === 'running' };
    const start = tailBytes ? Math.max(offset, size - tailBytes - BYTES_BEFORE_TAIL) : offset;
    const { text, end } = job.tty ? await pageOfLines(path, start, size) : readText(path, start, MiB, withholding);
    const more = size > (job.tty ? end : start + MiB);
    const redacted = daemon.store.credentials.redact(text);
    return { text: tailBytes ? tail(redacted, tailBytes) : redacted, offset: end, more, job: item };
  },

  async 'job/screen'({ sessionId, jobId, after = -1 }, { daemon, signal }) {
    const { jobs } = daemon.agent(sessionId);
    const job = jobs.get(jobId);
    const item = itemOf(daemon, sessionId, jobId);
    if (!item.tty) throw new TetherError('NO_TERMINAL', `${jobId} has no terminal. job/output gives its output.`);
    const path = jobs.outputOf(job);
    const view = job.end
      ? viewOf(await screenAt(path, sizeOf(path)), sizeOf(path))
      : await jobs.terminalOf(jobId).view(after, SCREEN_WAIT_MS, signal);
    return { ...view, rows: view.rows.map((row) => daemon.store.credentials.redact(row)), job: item };
  },

  async 'job/input'({ sessionId, jobId, text }, { daemon }) {
    if (Buffer.byteLength(text) > LIMITS.typedBytes)
      throw new TetherError('LIMIT_EXCEEDED', `A terminal takes ${LIMITS.typedBytes} bytes at a time. Send less.`);
    if (await daemon.agent(sessionId).jobs.terminalOf(jobId).typeUnseen(text)) return {};
    throw new TetherError('NO_TERMINAL', `${jobId} is not taking input, so some of the text was not typed.`);
  },

  async 'job/kill'({ sessionId, jobId }, { daemon }) {
    await daemon.agent(sessionId).jobs.kill(jobId);
    return { job: itemOf(daemon, sessionId, jobId) };
  },
};
