// The sentences in which the model is told how a job stands.

import type { JobEnd } from '../session/events.ts';
import { jobTitle } from '../session/projection.ts';
import type { JobState } from '../session/state.ts';

export function leftoverNote({ jobId }: JobState): string {
  return `[It left processes running, as ${jobId}. job_output reads them and job_kill stops them.]`;
}

export function describeJob(job: JobState, end: JobEnd | undefined): string {
  return `${job.jobId} (${jobTitle(job)}) ${describeEnd(end)}.`;
}

export function describeEnd(end: JobEnd | undefined): string {
  if (!end) return 'is running';
  if (end.status === 'killed') return 'was killed';
  if (end.status === 'failed')
    return 'failed: its processes are gone and left no exit code, as after a reboot or a kill from outside';
  return end.exitCode === undefined ? 'completed' : `completed with exit code ${end.exitCode}`;
}
