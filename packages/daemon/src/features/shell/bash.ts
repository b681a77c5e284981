import { statSync } from 'node:fs';
import { MiB } from '@tether/protocol';
import * as z from 'zod';
import { leftoverNote } from '../../core/jobs/descriptions.ts';
import { KILL_GRACE_MS, MAX_LIVE_JOBS } from '../../core/jobs/jobs.ts';
import { streamOutput } from '../../core/jobs/live-output.ts';
import { NOT_STARTED, OUTCOME_UNKNOWN } from '../../core/loop/recover-call.ts';
import type { JobState } from '../../core/session/state.ts';
import { type CallScope, type CommandAccess, ToolError, type ToolResult, tool } from '../../core/tool.ts';
import { expected } from '../../platform/expected.ts';
import { hasRebootedSince } from '../../platform/fs/durable.ts';
import type { Command, Launch } from '../../platform/process/command.ts';
import { BASH, commandEnv, commandProblem } from '../../platform/process/environment.ts';
import { readExcerpt, sizeOf } from '../../platform/process/output.ts';
import { systemProgram } from '../../platform/process/programs.ts';
import { inTerminal } from '../../platform/terminal/launch.ts';
import { commandAccess, launchFor } from '../permissions/index.ts';
import { NOTE_BYTES, resultWhenInputWanted } from './job-result.ts';

const CANCEL_GRACE_MS = 500;
const MAX_PLAIN_OUTPUT_BYTES = MiB;

const Args = z.object({
  command: z.string().min(1),
  description: z.string().optional().describe('A few words for the user'),
  workdir: z.string().optional(),
  timeout_ms: z
    .int()
    .min(1)
    .max(2 ** 31 - 1)
    .optional()
    .describe('Kill it after this long'),
  run_in_background: z.boolean().optional().describe('For servers, watchers and long work'),
  tty: z.boolean().optional().describe('Run it as a job with a terminal, for a REPL, debugger or prompt'),
  escalate: z
    .enum(['network', 'unsandboxed'])
    .optional()
    .describe('Only when the sandbox is in the way; may ask the user'),
});
type Args = z.infer<typeof Args>;

function accessOf({ command, workdir, escalate }: Args, scope: CallScope): CommandAccess {
  const problem = commandProblem(command);
  if (problem) throw new ToolError('INVALID_COMMAND', problem);
  return commandAccess(command, scope.resolve(workdir || '.'), escalate, scope);
}

export const bash = tool({
  name: 'bash',
  description:
    'Run a command in a fresh bash, with no stdin unless tty is set; cd and variables do not carry over. ' +
    'Returns stdout and stderr together, and the exit code. Long output keeps its start and end, and is saved whole; prefer a quiet reporter for a large suite. ' +
    'A slow command carries on as a background job, and you are told when a job ends. ' +
    'For files, prefer read, edit, write, glob and grep.',
  schema: Args,
  effect: 'execute',
  hasOwnTimeout: true,
  describe: ({ command }) => ({ title: `$ ${command}` }),

  access: accessOf,

  async run(args, scope) {
    const { jobs, call, daemon, env } = scope;
    const access = scope.access as CommandAccess;
    const { cwd } = access;
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory())
      throw new ToolError('NOT_A_FOLDER', `The folder ${cwd} does not exist.`);
    if ((args.run_in_background || args.tty) && jobs.running.length >= MAX_LIVE_JOBS) {
      const message = `Not run: ${MAX_LIVE_JOBS} jobs are running already. Wait for one, or end one with job_kill.`;
      throw new ToolError('TOO_MANY_JOBS', message);
    }
    const maxOutputBytes = daemon.config.commands.max_output_mib * MiB;
    const plain = { argv: [BASH, '-c', args.command], cwd, env: commandEnv(env, daemon.config), maxOutputBytes };
    const launch = args.tty ? withTerminal(args.command, plain, scope) : plain;
    const command = await jobs.start(call.itemId, await launchFor({ ...access, call: call.itemId }, launch, scope));
    return awaitCommand(command, args, access, scope);
  },

  async recover(args, scope) {
    const { jobs, call, session } = scope;
    const allJobs = [...session.state.jobs.values()];
    const job = allJobs.find((job) => job.call === call.itemId && job.leftoverFrom === undefined);
    if (job) return args.tty ? firstScreen(job, args, scope) : backgroundResult(job, args, scope);
    const command = jobs.adopt(call.itemId, args.tty);
    if (command.began) return awaitCommand(command, args, accessOf(args, scope), scope);
    // If the machine has restarted since, a power cut may have lost the file that shows that the command began.
    return hasRebootedSince(startTime(scope)) ? OUTCOME_UNKNOWN : NOT_STARTED;
  },
});

function withTerminal(command: string, launch: Launch, { daemon }: CallScope): Launch {
  const script = systemProgram('script', daemon.places.workspace);
  if (script) return inTerminal(command, launch, script);
  throw new ToolError(
    'NO_TERMINAL',
    'Not run: tty needs the program `script`, from util-linux, which is not installed.',
  );
}

function startTime({ call }: CallScope): number {
  return expected(call.started, call.itemId).time;
}

/** The result of a nested call, or of one that a parent has sent, is read by a script. That needs the output as it was printed. */
function plainOutput(command: Command, { call, session }: CallScope): Pick<ToolResult, 'output'> {
  if (!call.nested && call.fromInput !== 'parent') return {};
  const { text } = readExcerpt(command.output, 0, MAX_PLAIN_OUTPUT_BYTES, () => command.saveOutput(), {
    keys: session.store.credentials,
  });
  const isWhole = sizeOf(command.output) <= MAX_PLAIN_OUTPUT_BYTES;
  return { output: { text, truncated: isWhole ? undefined : true } };
}

/** Waits until a command exits, is stopped, or moves to the background. */
async function awaitCommand(
  command: Command,
  args: Args,
  access: CommandAccess,
  scope: CallScope,
): Promise<ToolResult> {
  const { jobs, call, daemon, signal } = scope;
  const since = startTime(scope);
  const deadline = args.timeout_ms && since + args.timeout_ms;
  const spec = { call: call.itemId, command: args.command, since, deadline, sandbox: access.sandbox };
  if (args.tty) return firstScreen(jobs.background(command, { ...spec, tty: true }), args, scope);
  if (args.run_in_background) return backgroundResult(jobs.background(command, spec), args, scope);

  const stopStreaming = streamOutput(scope.session, command, call.itemId);
  const waitUntil = deadline ?? since + daemon.config.commands.background_after_seconds * 1000;
  const event = await firstEvent(command, waitUntil, signal);
  stopStreaming();
  if (event === 'slow' && !deadline && jobs.running.length < MAX_LIVE_JOBS)
    return backgroundResult(jobs.background(command, spec), args, scope);
  if (event !== 'exited') await command.kill(event === 'aborted' ? CANCEL_GRACE_MS : KILL_GRACE_MS);

  const withholding = { keys: daemon.store.credentials, isGrowing: !command.isGone };
  const output = readExcerpt(command.output, 0, scope.maxBytes - NOTE_BYTES, () => command.saveOutput(), withholding);
  const explanation = jobs.explain({ ...spec, cwd: access.cwd, output: output.text, exitCode: command.exitCode });
  const report = (...notes: string[]): string =>
    [output.text.trimEnd() || '(no output)', ...notes, ...jobs.editedSinceNote(since), ...explanation].join('\n');
  if (event === 'aborted') {
    const text = report('[Killed before it finished, because the turn was stopped.]');
    return { status: 'cancelled', code: 'ABORTED', text };
  }
  if (event === 'slow') {
    const why = deadline
      ? `it ran past its timeout of ${args.timeout_ms} ms`
      : `it was slow, and ${MAX_LIVE_JOBS} jobs are running already`;
    return { status: 'failed', code: 'TIMED_OUT', text: report(`[Killed: ${why}.]`) };
  }
  const { exitCode } = command;
  if (exitCode === undefined) {
    const note = `[${OUTCOME_UNKNOWN.code}: it was killed from outside and left no exit code. Check its effects before you repeat it.]`;
    return { ...OUTCOME_UNKNOWN, text: report(note) };
  }
  const exitNote = `[exit code ${exitCode}]`;
  const exit = { exitCode, ...plainOutput(command, scope) };
  if (command.isGone) return { text: report(exitNote), ...exit };

  // The shell has exited, but has left processes running.
  if (jobs.running.length >= MAX_LIVE_JOBS) {
    await command.kill(KILL_GRACE_MS);
    const note = `[What it left running was killed, as ${MAX_LIVE_JOBS} jobs are running already.]`;
    return { text: report(exitNote, note), ...exit };
  }
  const leftover = jobs.background(command, { ...spec, deadline: undefined, leftoverFrom: output.end });
  return { text: report(exitNote, leftoverNote(leftover)), ...exit };
}

type WaitEvent = 'exited' | 'slow' | 'aborted';

async function firstEvent(command: Command, deadline: number, signal: AbortSignal): Promise<WaitEvent> {
  const done = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const event = await new Promise<WaitEvent>((resolve) => {
    void command.exited.then(() => resolve('exited'));
    // A command that has an exit code is not slow, even past the deadline. Its output is only draining.
    timer = setTimeout(() => command.exitCode === undefined && resolve('slow'), deadline - Date.now());
    signal.addEventListener('abort', () => resolve('aborted'), { signal: done.signal });
    if (signal.aborted) resolve('aborted');
  });
  clearTimeout(timer);
  done.abort();
  return event;
}

/** The result of starting a job that has a terminal. */
async function firstScreen(job: JobState, args: Args, scope: CallScope): Promise<ToolResult> {
  const result = args.run_in_background ? { text: `Started ${job.jobId}.` } : await resultWhenInputWanted(job, scope);
  const advice = `[job_input types into it. To enter a password, the user can run \`tether jobs attach ${job.jobId}\`; you see their typing as *.]`;
  // Starting the same program again and again is a loop, and not a way of waiting.
  return { ...result, polling: undefined, text: job.end ? result.text : `${result.text}\n${advice}` };
}

function backgroundResult(job: JobState, args: Args, { jobs, maxBytes }: CallScope): ToolResult {
  const { jobId } = job;
  const advice = 'You will be told when it ends. job_output reads or waits for it, and job_kill stops it.';
  if (args.run_in_background) return { text: `Started ${jobId}. ${advice}` };
  const { text, offset } = jobs.report(job, maxBytes - NOTE_BYTES);
  const note = `[It is slow, so it carries on in the background as ${jobId}. ${advice}]`;
  return { text: `${text}\n${note}`, jobRead: { jobId, offset } };
}
