import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { KiB, TetherError } from '@tether/protocol';
import type { Feature } from '../../core/feature.ts';
import { requireRoomForUserJob, userJobSpec } from '../../core/jobs/user-command.ts';
import { offerEnvironment, readyAgent } from '../../core/loop/client-input.ts';
import type { MethodHandlers } from '../../core/methods.ts';
import { realPath } from '../../platform/fs/paths.ts';
import { readExcerpt } from '../../platform/process/output.ts';
import { commandAccess, judgeCommand, sandboxPolicy, startUserJob } from '../permissions/index.ts';

const methods: MethodHandlers = {
  async 'sandbox/run'({ sessionId, command, cwd = '.' }, { daemon, env, signal }) {
    const agent = await readyAgent(daemon, sessionId);
    if (!agent.environment || agent.betweenTurns) offerEnvironment(agent, env);
    const { session } = agent;
    requireRoomForUserJob(command, agent);
    const folder = realPath(resolve(session.state.settings.cwd, cwd));
    if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory())
      throw new TetherError('INVALID_PARAMS', `${folder} is not a folder.`);

    const access = commandAccess(command, folder, undefined, agent);
    if (!access.sandbox) {
      const { enabled, problem } = sandboxPolicy(agent);
      const why = problem ? `no sandbox can run here: ${problem}` : enabled ? 'it cannot work in one' : 'it is off';
      throw new TetherError('INVALID_PARAMS', `Not run: the agent would run this outside the sandbox, because ${why}.`);
    }
    const verdict = judgeCommand(access, agent);
    if (verdict.decision === 'deny')
      throw new TetherError('INVALID_PARAMS', `Not run. The agent would be told: ${verdict.reason}`);

    const { jobId } = await startUserJob(access, userJobSpec(command), agent, signal);
    return { jobId, wouldAsk: verdict.decision === 'ask' ? verdict.reason : undefined };
  },

  'sandbox/explain'({ sessionId, jobId }, { daemon }) {
    const { jobs } = daemon.agent(sessionId);
    const job = jobs.get(jobId);
    const path = jobs.outputOf(job);
    const { text: output } = readExcerpt(path, 0, 32 * KiB, () => path, { keys: daemon.store.credentials });
    const notes = jobs.explainJob(job, output, job.end);
    return { notes: notes.map((note) => daemon.store.credentials.redact(note)) };
  },
};

/** Lets a person run a command in the sandbox as the agent would, to find out why it fails there. */
export default function createSandboxRun(): Feature {
  return { name: 'sandbox-run', needs: ['permissions'], methods };
}
