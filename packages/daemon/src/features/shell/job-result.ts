// The result of a tool call that looks at a job.
import { leftoverNote } from '../../core/jobs/descriptions.ts';
import type { JobState } from '../../core/session/state.ts';
import type { CallScope, ToolResult } from '../../core/tool.ts';

/** Room for the lines that are added to a command's output. */
export const NOTE_BYTES = 900;
/** How long a call waits for the program in a terminal to want input. */
const INPUT_WAIT_MS = 10_000;
const STILL_BUSY = '[It is not waiting for input yet. job_output can wait until it is.]';

/** A job's status and its unread output. */
export async function jobResult(job: JobState, { jobs, maxBytes }: CallScope): Promise<ToolResult> {
  const hadEnded = job.end !== undefined;
  let screen = await jobs.unreadLines(job);
  // A job that has ended meanwhile may have printed more first.
  if (job.end && !hadEnded) screen = await jobs.unreadLines(job);
  const { jobId, end } = job;
  const { text, offset } = jobs.report(job, maxBytes - NOTE_BYTES, end, screen);
  if (end) jobs.collect(jobId);
  const leftovers = end ? jobs.running.filter(({ call }) => call === job.call) : [];
  return {
    text: [text, ...leftovers.map(leftoverNote)].join('\n'),
    exitCode: end?.exitCode,
    jobRead: { jobId, offset },
    polling: !end,
  };
}

/** The same, once the program in the job's terminal wants input or has ended. Its answer begins at the offset `seen`. */
export async function resultWhenInputWanted(job: JobState, scope: CallScope, seen = job.offset): Promise<ToolResult> {
  const { jobs, signal } = scope;
  const wantsInput = await jobs.wait(job, { seen, timeoutMs: INPUT_WAIT_MS }, signal).catch((error) => {
    if (!signal.aborted) throw error;
  });
  const result = await jobResult(job, scope);
  // A cancel ends only the wait. The model must still learn that the job is there.
  if (signal.aborted) return { ...result, status: 'cancelled', code: 'ABORTED' };
  return wantsInput || !result.polling ? result : { ...result, text: `${result.text}\n${STILL_BUSY}` };
}
