import { MiB } from '@tether/protocol';
import type { JobSpec } from '../../core/jobs/jobs.ts';
import type { Scope } from '../../core/scope.ts';
import type { JobState } from '../../core/session/state.ts';
import type { CommandAccess } from '../../core/tool.ts';
import { BASH, commandEnv } from '../../platform/process/environment.ts';
import { launchFor } from './confinement.ts';

/** Starts a person's command as a job, confined as the agent's would be. Such a job starts no turn when it ends. */
export async function startUserJob(
  access: CommandAccess,
  spec: JobSpec,
  scope: Scope,
  signal: AbortSignal,
): Promise<JobState> {
  const { daemon, session, jobs, requests, env } = scope;
  const { command, cwd, sandbox } = access;
  const maxOutputBytes = daemon.config.commands.max_output_mib * MiB;
  const plain = { argv: [BASH, '-c', command], cwd, env: commandEnv(env, daemon.config), maxOutputBytes };
  return jobs.prepareAndStartJob({ ...spec, sandbox, byUser: true }, () =>
    launchFor({ ...access, call: spec.call }, plain, { daemon, session, jobs, requests, env, signal }),
  );
}
