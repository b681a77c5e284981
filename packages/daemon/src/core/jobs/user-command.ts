import { randomBytes } from 'node:crypto';
import { KiB, MiB, TetherError } from '@tether/protocol';
import { BASH, commandEnv, commandProblem } from '../../platform/process/environment.ts';
import type { Scope } from '../scope.ts';
import type { CommandResult, CommandScope } from '../slash-command.ts';
import { type JobSpec, MAX_LIVE_JOBS } from './jobs.ts';

/** Throws unless a person's command can start as a job now. */
export function requireRoomForUserJob(command: string, { jobs, session }: Scope): void {
  const problem = command ? commandProblem(command) : 'Put a command after the !.';
  if (problem) throw new TetherError('INVALID_PARAMS', problem);
  if (jobs.running.length >= MAX_LIVE_JOBS)
    throw new TetherError('LIMIT_EXCEEDED', `${MAX_LIVE_JOBS} jobs are running already. End one with /jobs kill.`);
  session.store.log.db.ensureRoom();
}

/** A person's command belongs to no tool call, so it gets an id of its own in place of one. */
export function userJobSpec(command: string): JobSpec {
  return { call: `user-${randomBytes(4).toString('hex')}`, command, since: Date.now(), byUser: true };
}

/** Runs `!command`, with no permission check. It is a job from the start, so that it survives a crash. */
export async function runAsUser(command: string, { agent, signal }: CommandScope): Promise<CommandResult> {
  const { jobs, session, daemon, env } = agent;
  requireRoomForUserJob(command, agent);
  const job = await jobs.startJob(userJobSpec(command), {
    argv: [BASH, '-c', command],
    cwd: session.state.settings.cwd,
    env: commandEnv(env, daemon.config),
    maxOutputBytes: daemon.config.commands.max_output_mib * MiB,
  });
  await session.until(() => job.end, signal, daemon.config.commands.background_after_seconds * 1000);
  return { text: session.store.credentials.redact(jobs.report(job, 32 * KiB).text) };
}
