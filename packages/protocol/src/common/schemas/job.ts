import * as z from 'zod';
import { Count, Empty, InSession, method, PageSize } from './base.ts';
import { Job } from './view.ts';

const InJob = InSession.extend({ jobId: z.string() });

export const jobMethods = {
  'job/list': method.read(
    "Lists a session's background jobs, oldest first.",
    InSession.extend({ cursor: z.string().optional(), limit: PageSize }),
    z.object({ jobs: z.array(Job), cursor: z.string().optional() }),
  ),
  'job/output': method.read(
    "Gives up to 1 MiB of a job's output. What the model has yet to read stays unread.",
    InJob.extend({
      offset: Count.optional().describe('In bytes; 0 unless given.'),
      tail: z.int().min(1).max(131_072).optional().describe('Skips ahead to this many bytes before the end.'),
    }),
    z.object({ text: z.string(), offset: Count.describe('Where the next page starts.'), more: z.boolean(), job: Job }),
  ),
  'job/screen': method.read(
    "Gives the screen of a job's terminal as plain text. While the job runs, it shows what `job/input` has typed.",
    InJob.extend({ after: Count.optional().describe('An earlier `offset`. Waits up to 10 s for output past it.') }),
    z.object({
      rows: z.array(z.string()),
      cursor: z.object({ row: Count, column: Count }).describe('Both count from 0.'),
      offset: Count,
      job: Job,
    }),
  ),
  'job/input': method.act(
    "Types into a job's terminal for a person. The text is not logged, and its echo is hidden from the model.",
    InJob.extend({ text: z.string().describe('Up to 4096 bytes. A newline is Enter.') }),
    Empty,
  ),
  'job/kill': method.act("Ends a job's whole process tree.", InJob, z.object({ job: Job })),
};
