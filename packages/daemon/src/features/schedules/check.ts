// Runs a schedule's check, the command that decides whether the model is needed.
//
// The check is a job in a scratch session. So it has the sandbox, the network and the rules of the agent's commands, and
// it outlives a crash, while the conversation sees nothing of it.

import { type Env, KiB, type Settings, TetherError } from '@tether/protocol';
import type { Agent } from '../../core/loop/agent.ts';
import type { Daemon } from '../../core/scope.ts';
import type { Event } from '../../core/session/events.ts';
import { derivedSessionId } from '../../core/session/session.ts';
import type { JobState } from '../../core/session/state.ts';
import type { CommandAccess } from '../../core/tool.ts';
import { readExcerpt, sizeOf } from '../../platform/process/output.ts';
import { oneLine, tail } from '../../platform/text.ts';
import { commandAccess, judgeCommand, sandboxPolicy, startUserJob } from '../permissions/index.ts';
import type { StoredSchedule } from './records.ts';
import { lentEnvironment, settingsOfRun } from './sessions.ts';

const TIMEOUT_SECONDS = 120;
const OUTPUT_BYTES = 4 * KiB;
/** The shell's exit codes from here up say that the command could not run, or was killed by a signal. */
const FIRST_SHELL_FAILURE = 126;

export type CheckResult = { outcome: 'passed'; output: string } | { outcome: 'skipped' | 'error'; reason: string };

export function scratchSessionIdOf(scheduleId: string): string {
  return derivedSessionId(`check of ${scheduleId}`);
}

export async function deleteScratchSession(scheduleId: string, daemon: Daemon): Promise<void> {
  const id = scratchSessionIdOf(scheduleId);
  if (daemon.store.index.has(id)) await daemon.delete(id);
}

/** Opens a session with the settings and remembered rules of the schedule's runs, and `changes`. Nobody can be asked in it. */
export async function openScratchSession(
  schedule: StoredSchedule,
  env: Env,
  daemon: Daemon,
  changes: Settings = {},
): Promise<Agent> {
  await deleteScratchSession(schedule.id, daemon);
  const { parentId, relation, recover, ...settings } = { ...settingsOfRun(schedule, daemon), ...changes };
  const rules = schedule.sessionId ? daemon.agent(schedule.sessionId).session.state.grants : [];
  const grants = [...rules].map((rule): Event => ({ type: 'grant/changed', rule, granted: true }));
  // Plan mode takes effect with a request to the model, and this session makes none.
  const sandbox = settings.mode === 'plan' ? 'read-only' : settings.sandbox;
  const own = { title: `Check of schedule ${schedule.id}`, unattended: true, sandbox };
  const agent = daemon.open(scratchSessionIdOf(schedule.id), { ...settings, ...own }, grants);
  agent.useEnvironment(env);
  return agent;
}

/** How the check would run. A person wrote it, which approves it unless a rule denies it or it would leave the sandbox. */
export function allowedAccess(command: string, agent: Agent): CommandAccess {
  const access = commandAccess(command, agent.session.state.settings.cwd, undefined, agent);
  const verdict = judgeCommand(access, agent);
  if (verdict.decision === 'deny') throw new TetherError('INVALID_PARAMS', `The check may not run: ${verdict.reason}`);
  if (verdict.decision === 'ask' && !access.sandbox && sandboxPolicy(agent).enabled) {
    const rules = verdict.rules?.join(', ');
    const message = `The check needs an approval, which nobody will be there to give. ${verdict.reason} To let it run, add ${rules} to permissions.allow.`;
    throw new TetherError('INVALID_PARAMS', message);
  }
  return access;
}

function startJob(command: string, call: string, agent: Agent, signal: AbortSignal): Promise<JobState> {
  const since = Date.now();
  const spec = { call, command, since, deadline: since + TIMEOUT_SECONDS * 1000 };
  return startUserJob(allowedAccess(command, agent), spec, agent, signal);
}

function resultOf(job: JobState, { jobs, daemon }: Agent): CheckResult {
  const exitCode = job.end?.exitCode;
  if (exitCode === undefined)
    return { outcome: 'error', reason: `The check was killed. It may take up to ${TIMEOUT_SECONDS} seconds.` };
  const path = jobs.outputOf(job);
  const start = Math.max(0, sizeOf(path) - OUTPUT_BYTES);
  const keys = daemon.store.credentials;
  const output = keys.redact(readExcerpt(path, start, OUTPUT_BYTES, () => path, { keys }).text).trim();
  if (exitCode === 0)
    return { outcome: 'passed', output: start > 0 ? `[… its start is left out …]\n${output}` : output };
  const reason = `The check exited with ${exitCode}${output ? `: ${oneLine(tail(output, 300), 300)}` : '.'}`;
  return { outcome: exitCode < FIRST_SHELL_FAILURE ? 'skipped' : 'error', reason };
}

/**
 * Gives the check's result for one firing. If it was started for that firing before a crash, it is not run again, since
 * it may have noted that it has seen the change. The caller deletes the scratch session once it has stored the result.
 */
export async function runCheck(
  schedule: StoredSchedule & { check: string },
  due: number,
  daemon: Daemon,
  signal: AbortSignal,
): Promise<CheckResult> {
  const call = `check-${due}`;
  const sessionId = scratchSessionIdOf(schedule.id);
  if (daemon.store.index.has(sessionId)) {
    const earlier = daemon.agent(sessionId);
    const job = [...earlier.session.state.jobs.values()].find((each) => each.call === call);
    const end = job && (await earlier.session.until(() => job.end, signal));
    // One that left no exit code was ended from outside, as by a reboot, and is tried again.
    if (job && end?.exitCode !== undefined) return resultOf(job, earlier);
  }
  const env = lentEnvironment(schedule, daemon) ?? (await daemon.environments.own()).env;
  if (daemon.stopped) throw new TetherError('DAEMON_UNAVAILABLE', 'The daemon is stopping.');
  const agent = await openScratchSession(schedule, env, daemon);
  const job = await startJob(schedule.check, call, agent, signal);
  await agent.session.until(() => job.end, signal);
  return resultOf(job, agent);
}
