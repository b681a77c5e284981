// Tests what a landing would give, in a scratch worktree, so that neither side changes if the check fails.

import { join, relative } from 'node:path';
import { KiB, type Landing, TetherError } from '@tether/protocol';
import { applyUnrecorded } from '../../core/changes/apply.ts';
import type { Step } from '../../core/changes/plan.ts';
import { userJobSpec } from '../../core/jobs/user-command.ts';
import type { Agent } from '../../core/loop/agent.ts';
import type { RequestContext } from '../../core/methods.ts';
import { rootOf } from '../../core/scope.ts';
import type { Event } from '../../core/session/events.ts';
import { perSession } from '../../core/session/memo.ts';
import { derivedSessionId } from '../../core/session/session.ts';
import { readExcerpt } from '../../platform/process/output.ts';
import { commandAccess, judgeCommand, startUserJob } from '../permissions/index.ts';
import { makeWorktree, removeWorktree } from './create.ts';
import { worktreeSettings } from './settings.ts';
import { workingFolderIn } from './working-folder.ts';

type Check = NonNullable<Landing['check']>;

const OUTPUT_BYTES = 16 * KiB;

/** A person gave the command, which approves it unless a rule denies it. It runs in the sandbox, as the agent's would. */
async function run(command: string, cwd: string, scratch: Agent, signal: AbortSignal): Promise<Check> {
  const { session, jobs } = scratch;
  const access = commandAccess(command, cwd, undefined, scratch);
  const verdict = judgeCommand(access, scratch);
  if (verdict.decision === 'deny') throw new TetherError('INVALID_PARAMS', `The check may not run: ${verdict.reason}`);
  if (access.escalate && verdict.decision === 'ask') {
    const message = `The check may not run: \`${command}\` would leave the sandbox, and nobody can be asked. Run it yourself, or allow it with an unsandboxed(…) rule.`;
    throw new TetherError('INVALID_PARAMS', message);
  }
  const job = await startUserJob(access, userJobSpec(command), scratch, signal);
  const end = await session.until(() => job.end, signal);
  const { text } = readExcerpt(jobs.outputOf(job), 0, OUTPUT_BYTES, () => 'a file that is not kept', {
    keys: session.store.credentials,
  });
  const output = [text.trimEnd(), ...jobs.explainJob(job, text, end)].join('\n');
  return { command, exitCode: end.exitCode, output: session.store.credentials.redact(output) };
}

async function verifyInScratch(
  command: string,
  source: string,
  steps: Step[],
  agent: Agent,
  { env, signal }: RequestContext,
): Promise<Check> {
  const { daemon, session } = agent;
  const { settings, grants } = session.state;
  const id = derivedSessionId(`check of ${session.id}`);
  // One may be left from a crash.
  if (session.store.index.has(id)) await daemon.delete(id);
  const adjust = (dir: string): Promise<unknown> =>
    applyUnrecorded(
      steps.map((step) => ({ ...step, path: join(dir, relative(source, step.path)) })),
      dir,
      daemon.places,
    );
  const worktree = await makeWorktree(daemon, source, id, { adjust, syncsLater: true });
  try {
    const cwd = workingFolderIn(worktree, rootOf(agent), settings.cwd);
    const own = {
      title: `Check before landing: ${command}`,
      parentId: session.id,
      relation: 'child',
      unattended: true,
    } as const;
    const rules = [...grants].map((rule): Event => ({ type: 'grant/changed', rule, granted: true }));
    const scratch = daemon.open(id, { ...settings, ...own, mode: 'build', worktree, cwd }, rules);
    scratch.useEnvironment(env ?? agent.environment ?? (await daemon.environments.own()).env);
    const { setup } = worktreeSettings.of(daemon.config).worktree;
    const prepared = setup ? await run(setup, worktree, scratch, signal) : undefined;
    return prepared && prepared.exitCode !== 0 ? prepared : await run(command, cwd, scratch, signal);
  } finally {
    if (session.store.index.has(id)) await daemon.delete(id);
    await removeWorktree(daemon, worktree);
  }
}

const checkOf = perSession(() => ({ isRunning: false }));

/** Runs `worktree.setup` and then the command, on a copy of `source` in which the steps have been taken. */
export async function verify(
  command: string,
  source: string,
  steps: Step[],
  agent: Agent,
  context: RequestContext,
): Promise<Check> {
  const check = checkOf(agent.session);
  if (check.isRunning) throw new TetherError('SESSION_BUSY', 'A check of this landing is running already.');
  check.isRunning = true;
  return verifyInScratch(command, source, steps, agent, context).finally(() => {
    check.isRunning = false;
  });
}
