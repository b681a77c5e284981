import { mkdirSync, unlink, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { KiB, type Places, TetherError } from '@tether/protocol';
import { displayPath, isInside } from '../../platform/fs/paths.ts';
import { savedOutputDir, spoolOf, terminalOutputDir, worktreesDir } from '../../platform/fs/state-folders.ts';
import { Command, type CommandFiles, type Launch } from '../../platform/process/command.ts';
import { type Excerpt, outsideKeys, readExcerpt, sizeOf, type Withholding } from '../../platform/process/output.ts';
import { type InputWait, Terminal } from '../../platform/terminal/terminal.ts';
import { tail } from '../../platform/text.ts';
import type { CommandOutput, EndingJob } from '../feature.ts';
import type { JobEnd } from '../session/events.ts';
import type { Session } from '../session/session.ts';
import type { JobState } from '../session/state.ts';
import { describeEnd, describeJob, leftoverNote } from './descriptions.ts';
import { streamOutput } from './live-output.ts';
import { changedLines } from './terminal-output.ts';

export const MAX_LIVE_JOBS = 16;
export const KILL_GRACE_MS = 3000;
const NOTICE_OUTPUT_BYTES = 2 * KiB;
const USER_OUTPUT_BYTES = 16 * KiB;
const NAMED_FILES = 20;

interface JobOwner {
  readonly daemon: { report(error: unknown): void };
  /** Starts a turn if queued input calls for one. */
  wake(): void;
  /** Runs work that has no caller to throw to, and runs it again later if the disk was full. */
  runOrPostpone(work: () => void): void;
  explainCommand(command: CommandOutput): string[];
  beforeJobEnd(job: EndingJob): Promise<string[]>;
}

interface SupervisedJob {
  command: Command;
  killedBy?: 'request' | 'deadline';
  terminal?: Terminal;
  /** What the model had not read of the terminal when that closed. */
  lastLines?: Excerpt;
  /** The work between the end of its command and the logging of that end. */
  windingUp?: Promise<void>;
}

export type JobSpec = Pick<
  JobState,
  'call' | 'command' | 'since' | 'deadline' | 'leftoverFrom' | 'byUser' | 'sandbox' | 'tty'
>;

/** Starts a session's commands, and supervises those that run in the background as jobs. */
export class Jobs {
  private readonly supervised = new Map<string, SupervisedJob>();
  /** What features had to say as a job ended, by the job's id. */
  private readonly closingNotes = new Map<string, string[]>();
  private preparing = 0;

  constructor(
    private readonly session: Session,
    private readonly places: Places,
    private readonly owner: JobOwner,
  ) {}

  get running(): JobState[] {
    return [...this.session.state.jobs.values()].filter((job) => !job.end);
  }

  /** Whether a job's sandbox is being set up. The job is not in the log yet, but it relies on what was set up. */
  get isPreparing(): boolean {
    return this.preparing > 0;
  }

  get(jobId: string): JobState {
    const { jobs } = this.session.state;
    const job = jobs.get(jobId);
    if (job) return job;
    const known = jobs.size > 0 ? `The latest is job-${jobs.size}.` : 'This session has started none.';
    throw new TetherError('JOB_NOT_FOUND', `There is no job ${jobId}. ${known}`);
  }

  start(callId: string, launch: Launch): Promise<Command> {
    return Command.start(this.filesOf(callId, launch.tty), launch);
  }

  /**
   * Starts a command that is a job from the first. No call's start stands for it in the log, so the job is stored before
   * the command runs. After a crash between the two, the job is found to have failed.
   */
  async startJob(spec: JobSpec, launch: Omit<Launch, 'tty'>): Promise<JobState> {
    const jobId = this.nextJobId;
    this.session.append({ type: 'job/started', jobId, ...spec }, { durable: true });
    const job = this.get(jobId);
    try {
      // A command writes to this file if it exists, so a crash cannot leave its output in the spool.
      const output = this.outputOf(job);
      mkdirSync(dirname(output), { recursive: true, mode: 0o700 });
      writeFileSync(output, '', { mode: 0o600 });
      this.supervise(job, await this.start(spec.call, launch));
      return job;
    } catch (error) {
      this.owner.runOrPostpone(() => this.session.append({ type: 'job/ended', jobId, status: 'failed' }));
      throw error;
    }
  }

  /** Like `startJob`, for a launch that takes time to prepare. */
  async prepareAndStartJob(spec: JobSpec, prepare: () => Promise<Launch>): Promise<JobState> {
    this.preparing++;
    try {
      return await this.startJob(spec, await prepare());
    } finally {
      this.preparing--;
    }
  }

  adopt(callId: string, tty?: boolean): Command {
    return Command.adopt(this.filesOf(callId, tty));
  }

  /** Takes over the jobs that an earlier daemon left running. */
  adoptAll(): void {
    for (const job of this.running) this.supervise(job, this.adopt(job.call, job.tty), { isAdopted: true });
  }

  /** Makes a command a job. Asking again for the same one, as recovery may, gives the same job. */
  background(command: Command, spec: JobSpec): JobState {
    const { jobs } = this.session.state;
    const isLeftover = (job: JobSpec): boolean => job.leftoverFrom !== undefined;
    const known = [...jobs.values()].find((job) => job.call === spec.call && isLeftover(job) === isLeftover(spec));
    if (known) return known;
    const jobId = this.nextJobId;
    command.saveOutput();
    this.session.append({ type: 'job/started', jobId, ...spec });
    this.supervise(this.get(jobId), command);
    return this.get(jobId);
  }

  async kill(jobId: string): Promise<void> {
    const job = this.get(jobId);
    const entry = this.supervised.get(jobId);
    if (!entry) return;
    entry.killedBy ??= 'request';
    await entry.command.kill(KILL_GRACE_MS);
    await this.windUp(job, entry);
    this.finish(job);
  }

  /** The ids of a running job's processes. */
  processesOf({ jobId }: JobState): number[] {
    return this.supervised.get(jobId)?.command.processIds() ?? [];
  }

  listing(): string {
    return [...this.session.state.jobs.values()].map((job) => describeJob(job, job.end)).join('\n') || 'No jobs.';
  }

  outputOf(job: JobState): string {
    return this.filesOf(job.call, job.tty).kept;
  }

  /** The terminal of a running job. It throws if there is none. */
  terminalOf(jobId: string): Terminal {
    const job = this.get(jobId);
    const terminal = this.supervised.get(jobId)?.terminal;
    if (terminal) return terminal;
    const why = job.end ? describeEnd(job.end) : 'has no terminal';
    throw new TetherError('NO_TERMINAL', `Nothing can be typed: ${jobId} ${why}. A running job with tty is needed.`);
  }

  /** How much of a job's output may be read. That of a terminal must first be cleared of what a person has typed. */
  async readableSize(job: JobState): Promise<number> {
    const terminal = this.supervised.get(job.jobId)?.terminal;
    await terminal?.update();
    const path = this.outputOf(job);
    return terminal ? outsideKeys(path, terminal.offset, this.withholding(true)) : sizeOf(path);
  }

  /** For a job with a terminal, the lines of its screen that have changed since the model last read it. */
  async unreadLines(job: JobState): Promise<Excerpt | undefined> {
    return job.tty ? changedLines(this.outputOf(job), job.offset, await this.readableSize(job)) : undefined;
  }

  /** Waits until a job ends, or the program in its terminal wants input. It returns true in the second case. */
  async wait(job: JobState, wait: InputWait, signal: AbortSignal): Promise<boolean> {
    const deadline = performance.now() + wait.timeoutMs;
    const terminal = this.supervised.get(job.jobId)?.terminal;
    if (terminal && (await terminal.untilInputWanted(wait, signal))) return true;
    await this.session.until(() => job.end, signal, Math.max(0, deadline - performance.now()));
    return false;
  }

  /** A job's status and its unread output, as text for the model. A job with a terminal needs its `unreadLines`. */
  report(job: JobState, maxBytes: number, end = job.end, screen?: Excerpt): { text: string; offset: number } {
    const path = this.outputOf(job);
    const output = screen ?? readExcerpt(path, job.offset, maxBytes, () => path, this.withholding(!end));
    const lines = [describeJob(job, end), output.text.trimEnd() || '(no new output)'];
    const notes = this.explainJob(job, output.text, end);
    return { text: [...lines, ...this.editedSinceNote(job.since), ...notes].join('\n'), offset: output.end };
  }

  /** The lines that features add to a command's output. */
  explain(command: CommandOutput): string[] {
    return this.owner.explainCommand(command);
  }

  /** The same for a job's output, with what features had to say as the job ended. */
  explainJob({ jobId, call, command, sandbox }: JobState, output: string, end: JobEnd | undefined): string[] {
    const notes = this.explain({ call, command, sandbox, output, exitCode: end?.exitCode });
    return [...notes, ...(this.closingNotes.get(jobId) ?? [])];
  }

  /** A line that names the files changed by any agent after `since`, if there are any. */
  editedSinceNote(since: number): string[] {
    const { workspace } = this.places;
    const root = this.session.state.settings.worktree ?? workspace;
    const isInOtherCheckout = (path: string): boolean =>
      !isInside(path, root) && (isInside(path, workspace) || isInside(path, worktreesDir(this.places)));
    const changed = this.session.store.log.changedSince(since).filter((path) => !isInOtherCheckout(path));
    if (changed.length === 0) return [];
    const names = changed.slice(0, NAMED_FILES).map((path) => displayPath(path, this.session.state.settings.cwd));
    const rest = changed.length > NAMED_FILES ? ` and ${changed.length - NAMED_FILES} more` : '';
    return [`[Edited since this command began: ${names.join(', ')}${rest}. Run it again if it depends on them.]`];
  }

  /** Withdraws the queued notice of a job's end, for when the model has read the result already. */
  collect(jobId: string): void {
    const { inbox } = this.session.state;
    const inputId = inbox.byRequestId.get(noticeKey(jobId));
    if (inputId && inbox.queue.has(inputId)) this.session.append({ type: 'input/withdrawn', inputId });
  }

  /** Deletes the files of a call's command. Call it once the result is in the log. */
  release(callId: string): void {
    if (this.running.some((job) => job.call === callId)) return;
    for (const suffix of ['.out', '.exit', '.in', '.typed']) unlink(this.filesOf(callId).spool + suffix, () => {});
  }

  private get nextJobId(): string {
    return `job-${this.session.state.jobs.size + 1}`;
  }

  private withholding(isGrowing: boolean): Withholding {
    return { keys: this.session.store.credentials, isGrowing };
  }

  private supervise(job: JobState, command: Command, { isAdopted = false } = {}): void {
    const entry: SupervisedJob = { command };
    this.supervised.set(job.jobId, entry);
    if (job.tty && job.leftoverFrom === undefined)
      entry.terminal = new Terminal(command, isAdopted ? sizeOf(command.output) : 0, this.owner.daemon.report);
    const stopStreaming = job.tty ? undefined : streamOutput(this.session, command, job.jobId);
    const expire = (): void => {
      entry.killedBy ??= 'deadline';
      void command.kill(KILL_GRACE_MS);
    };
    const deadline = command.exitCode === undefined ? job.deadline : undefined;
    const deadlineTimer = deadline === undefined ? undefined : setTimeout(expire, deadline - Date.now());
    void (job.leftoverFrom === undefined ? command.exited : command.gone).then(async () => {
      clearTimeout(deadlineTimer);
      if (entry.killedBy) await command.gone;
      stopStreaming?.();
      await this.windUp(job, entry);
      this.owner.runOrPostpone(() => this.finish(job));
    });
  }

  /** Runs once, although both a kill and the command's exit ask for it. */
  private windUp(job: JobState, entry: SupervisedJob): Promise<void> {
    const { jobId, call } = job;
    const work = async (): Promise<void> => {
      if (job.tty) await this.closeTerminal(job, entry);
      const notes = await this.owner.beforeJobEnd({ jobId, call, hasLeftovers: !entry.command.isGone });
      if (notes.length > 0) this.closingNotes.set(jobId, notes);
    };
    entry.windingUp ??= work().catch(this.owner.daemon.report);
    return entry.windingUp;
  }

  private async closeTerminal(job: JobState, entry: SupervisedJob): Promise<void> {
    try {
      await entry.terminal?.close();
      const { text = '', end = 0 } = (await this.unreadLines(job)) ?? {};
      const last = tail(this.session.store.credentials.redact(text), NOTICE_OUTPUT_BYTES);
      entry.lastLines = { text: last.length < text.length ? `[… job_output gives more …]\n${last}` : last, end };
    } catch (error) {
      this.owner.daemon.report(error);
      entry.lastLines = { text: '', end: job.offset };
    }
  }

  /** Logs a job's end and queues a notice. It is safe to repeat, because a crash or a full disk may interrupt it. */
  private finish(job: JobState): void {
    const entry = this.supervised.get(job.jobId);
    if (!entry) return;
    const { command, killedBy, lastLines } = entry;
    const { jobId, call, since } = job;
    const isLeftover = job.leftoverFrom !== undefined;
    const exitCode = isLeftover || killedBy ? undefined : command.exitCode;
    const statusUnlessKilled = isLeftover || exitCode !== undefined ? 'completed' : 'failed';
    const status = killedBy ? 'killed' : statusUnlessKilled;
    const spec = { call, command: job.command, since, sandbox: job.sandbox, tty: job.tty };
    const leftover = !command.isGone && this.background(command, { ...spec, leftoverFrom: sizeOf(command.output) });

    const requestId = noticeKey(jobId);
    if (!isLeftover && !this.session.state.inbox.byRequestId.has(requestId)) {
      const notes = [killedBy === 'deadline' && '[It ran past its timeout_ms.]', leftover && leftoverNote(leftover)];
      // The model is always told that a job has ended, but a requested kill or a user's command starts no turn.
      const delivery = killedBy === 'request' || job.byUser ? 'inject' : 'steer';
      const maxBytes = job.byUser ? USER_OUTPUT_BYTES : NOTICE_OUTPUT_BYTES;
      const report = this.report(job, maxBytes, { status, exitCode }, lastLines);
      const text = [job.byUser && 'The user ran this themselves.', report.text, ...notes].filter(Boolean).join('\n');
      this.session.append({ type: 'input/queued', delivery, source: 'job', text, requestId });
    }
    const path = this.outputOf(job);
    const output =
      job.byUser && !isLeftover
        ? readExcerpt(path, 0, USER_OUTPUT_BYTES, () => path, this.withholding(false)).text
        : undefined;
    this.session.append({ type: 'job/ended', jobId, status, exitCode, output });
    this.supervised.delete(jobId);
    this.release(call);
    this.owner.wake();
  }

  private filesOf(callId: string, tty?: boolean): CommandFiles {
    const { id } = this.session;
    return {
      key: `${id}-${callId}`,
      spool: spoolOf(this.places, id, callId),
      kept: join((tty ? terminalOutputDir : savedOutputDir)(this.places, id), `${callId}.txt`),
      tty,
    };
  }
}

function noticeKey(jobId: string): string {
  return `notice of ${jobId}`;
}
