import { setMaxListeners } from 'node:events';
import { type Env, messageOf, TetherError } from '@tether/protocol';
import { expected } from '../../platform/expected.ts';
import { ModelFailure } from '../../platform/model/failure.ts';
import { RequestBuilder } from '../../platform/model/request.ts';
import { filesChangedInTurn } from '../changes/diff.ts';
import type { CommandOutput, EndingJob, TurnEnd } from '../feature.ts';
import { Jobs } from '../jobs/jobs.ts';
import type { Daemon, Scope } from '../scope.ts';
import { type Delivery, deliver } from '../session/deliver.ts';
import { type Answer, type Input, ids } from '../session/events.ts';
import { earlierInputId, queueInput } from '../session/queue-input.ts';
import type { Session } from '../session/session.ts';
import type { CallScope } from '../tool.ts';
import { storeAnswer } from './answers.ts';
import { callScope } from './call-scope.ts';
import { PendingInputs } from './pending-inputs.ts';
import { closeCalls, finishCall } from './pipeline.ts';
import { ABORTED_BEFORE_DISPATCH, NOT_STARTED, OUTCOME_UNKNOWN, recoverCall } from './recover-call.ts';
import { restoreImagesUnlessCured } from './request-repairs.ts';
import { runTurn } from './turn.ts';

export const STOPPED: TurnEnd = { outcome: 'interrupted', reason: 'The daemon was stopped.' };
const NO_ENVIRONMENT: TurnEnd = {
  outcome: 'interrupted',
  reason: 'The session waits for an environment: resume or prompt it from a client that sends `env` in `initialize`.',
};

function endAfterCrash({ state }: Session): TurnEnd {
  const command = state.unfinishedCalls.find((call) => call.started && call.effect === 'execute');
  const detail = state.pendingApproval
    ? ` This waits for approval: ${state.pendingApproval.title}`
    : command && ` This was left to run: ${command.title}`;
  return { outcome: 'interrupted', reason: `The daemon stopped in mid-turn.${detail ?? ''}` };
}

function newController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

/** Decides when a session's loop runs, and makes sure that the end of each turn is logged. */
export class Agent implements Scope {
  readonly jobs: Jobs;
  readonly requests = new RequestBuilder();
  readonly pendingInputs = new PendingInputs();
  /** The client's environment variables. They are never stored, because they hold API keys. */
  environment?: Env;
  /** Set if the session was loaded with its environment from a daemon that ended in good order. */
  wasHandedOver = false;
  /** How the turn ended, while a full disk keeps that out of the log. */
  unloggedEnd?: TurnEnd;
  /** Set while a stop is in progress. Input waits for it, so that a cancel never affects input sent after it. */
  stopping?: Promise<void>;
  /** Recovery may load related sessions, and those must not start a turn in this one before it is done. */
  private isRecovering = false;
  private controller = newController();
  private turnRun?: Promise<void>;
  private taskRun?: Promise<void>;
  private postponedByFullDisk: (() => void)[] = [];

  constructor(
    readonly session: Session,
    readonly daemon: Daemon,
  ) {
    this.jobs = new Jobs(session, daemon.places, this);
    session.relay = (event) => daemon.features.hooks('relay').flatMap((relay) => relay(event, this));
    session.onEvent = (event, patch) => {
      for (const onEvent of daemon.features.hooks('onEvent')) onEvent(event, patch, this);
    };
  }

  get env(): Env {
    return this.environment ?? {};
  }

  get running(): boolean {
    return this.turnRun !== undefined;
  }

  /** Whether no turn runs or is about to. */
  get settled(): boolean {
    const { turn } = this.session.state;
    const turnIsOpen = turn !== undefined && !turn.end;
    if (this.unloggedEnd && !turn?.end) return this.waitsForRoom;
    return !this.running && !this.stopping && !turnIsOpen && !this.wantsTurn() && !this.expectsWork;
  }

  /** Whether a goal or a child session is still going to give this session work. */
  get expectsWork(): boolean {
    return this.daemon.features.drivers.some((driver) => driver.expectsWork(this));
  }

  /** Whether nothing runs and every call has a result, so that a task outside a turn may change the conversation. */
  get betweenTurns(): boolean {
    return !this.running && !this.hasTask && !this.stopping && this.session.state.unfinishedCalls.length === 0;
  }

  /** Whether a full disk keeps something that has happened out of the log. */
  get waitsForRoom(): boolean {
    return this.postponedByFullDisk.length > 0;
  }

  get hasTask(): boolean {
    return this.taskRun !== undefined;
  }

  /** Whether anything is in progress that should keep the daemon running. */
  get hasWork(): boolean {
    if (this.running || this.expectsWork || this.hasTask || !this.pendingInputs.isEmpty) return true;
    return this.waitsForRoom || this.jobs.running.length > 0;
  }

  /** Whether a daemon is started again for this session's work. One with no environment is waiting for a person. */
  get recoversByItself(): boolean {
    const { recover, relation } = this.session.state.settings;
    return recover === 'auto' && relation !== 'child' && this.environment !== undefined;
  }

  useEnvironment(env: Env | undefined): void {
    if (!env) return;
    this.session.store.credentials.discover(this.daemon.config, env);
    this.environment = env;
  }

  /** Returns the input's id once it is on disk. `alongside` gives the events to store in the same transaction. */
  enqueue(input: Input, alongside?: () => Delivery[]): string {
    const earlierId = earlierInputId(this.session, input);
    if (earlierId) return earlierId;
    const queued = queueInput(this.session, input);
    this.retryPostponed();
    if (input.delivery !== 'inject') this.expectWork();
    const [stored] = deliver([queued, ...(alongside?.() ?? [])], { durable: true });
    this.runOrPostpone(() => this.wake());
    return ids.input(expected(stored, 'an input').seq);
  }

  wake(): void {
    const { inbox, turn } = this.session.state;
    if (this.running || this.stopping || this.isRecovering || this.unloggedEnd || !this.wantsTurn()) return;
    // A steer belongs to the turn that was interrupted; a prompt starts its own.
    const continues =
      turn?.end?.outcome === 'interrupted' && inbox.turnStartingInputs().every((input) => input.delivery !== 'prompt');
    this.beginTurn(continues ? 'turn/resumed' : 'turn/started');
  }

  /** Ends the turn of queued input before its first step, because something is missing. `resume` goes on with it. */
  interruptBeforeStart(reason: string): void {
    this.closeUnstarted();
    this.session.append({ type: 'turn/started' });
    this.finishTurn({ outcome: 'interrupted', reason });
  }

  /** Resumes an unfinished turn, queued input or a driver's work, and returns whether there was any. */
  resume(): boolean {
    if (!this.running) this.session.store.log.db.ensureRoom();
    this.retryPostponed();
    const { inbox, turn } = this.session.state;
    const outcome = turn?.end?.outcome;
    const queued = inbox.turnStartingInputs().length > 0;
    const driverResumed = this.daemon.features.drivers.filter((driver) => driver.resume?.(this)).length > 0;
    if (this.running) return true;
    if (outcome === 'interrupted' || outcome === 'error' || (outcome === 'cancelled' && !queued))
      this.beginTurn('turn/resumed');
    else if (queued) this.beginTurn('turn/started');
    else if (driverResumed) this.drive();
    else return false;
    return true;
  }

  answer(approvalId: string, answer: Answer): void {
    const { session } = this;
    const approval = session.state.findPendingApproval(approvalId);
    storeAnswer(session, approvalId, answer);
    // Answering a job's question must not restart a turn that was cancelled or has failed.
    if (!approval?.whileRunning || session.state.turn?.end?.outcome === 'interrupted') this.resume();
  }

  /** Stops the turn, and everything that would start another. Resolves with whether anything was in progress. */
  async cancel(): Promise<boolean> {
    const hadPendingInput = this.pendingInputs.cancel();
    const stopping = this.stop({ outcome: 'cancelled' });
    const stopped = await Promise.all([stopping, ...this.daemon.features.drivers.map((driver) => driver.cancel(this))]);
    return hadPendingInput || stopped.includes(true);
  }

  /** If the session is idle, lets the drivers give it work, and starts a turn for any input that waits. */
  drive(): void {
    if (this.running || this.stopping || this.isRecovering) return;
    for (const driver of this.daemon.features.drivers) this.runOrPostpone(() => driver.onIdle(this));
    this.runOrPostpone(() => this.wake());
    this.session.recheckWaiters();
  }

  /** Stops the turn and its foreground commands. Resolves with whether anything was under way. */
  async stop(end: TurnEnd): Promise<boolean> {
    if (this.stopping) await this.stopping;
    const { state } = this.session;
    const cancelsInterruptedTurn =
      !this.running && end.outcome === 'cancelled' && state.turn?.end?.outcome === 'interrupted';
    const underWay = this.running || cancelsInterruptedTurn;
    if (!underWay && !this.taskRun) return false;
    this.controller.abort(end);
    this.stopping = Promise.all([this.turnRun, this.taskRun]).then(() => {
      this.controller = newController();
      this.stopping = undefined;
    });
    await this.stopping;
    if (cancelsInterruptedTurn) {
      this.session.append({ type: 'turn/resumed' });
      this.logTurnEnd(end);
    }
    this.drive();
    return underWay;
  }

  /** Runs a task outside any turn, such as waiting for a recovered command. A turn waits for it; a cancel stops it. */
  runBetweenTurns<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const { signal } = this.controller;
    const result = work(signal).finally(() => {
      this.taskRun = undefined;
    });
    const ignore = (): void => {};
    this.taskRun = result.then(ignore, ignore);
    return result.catch((error) => {
      throw signal.aborted ? new TetherError('CANCELLED', 'It was cancelled.') : error;
    });
  }

  /**
   * Recovers the work that the log shows as unfinished. A turn continues only if the session has an environment.
   * `crash` is given if the session is meant to go on by itself after one, and says what keeps it from doing so.
   */
  recover(crash?: { obstacle?: string }): void {
    const { turn } = this.session.state;
    const { features } = this.daemon;
    let obstacle = crash?.obstacle;
    this.isRecovering = true;
    if (crash) for (const afterCrash of features.hooks('afterCrash')) obstacle ??= afterCrash(this);
    if (obstacle) this.environment = undefined;
    this.wasHandedOver = !crash && this.environment !== undefined;
    for (const onLoad of features.hooks('onLoad')) onLoad(this);
    this.jobs.adoptAll();
    const isInTurn = turn !== undefined && !turn.end;
    const goesOn = isInTurn && this.environment !== undefined;
    if (!goesOn) this.recoverStartedCalls();
    this.isRecovering = false;

    if (goesOn) this.run();
    else if (isInTurn)
      this.finishTurn(obstacle ? { outcome: 'interrupted', reason: obstacle } : endAfterCrash(this.session));
    else {
      if (obstacle) this.runOrPostpone(() => this.session.notice('warning', obstacle));
      this.drive();
    }
  }

  /** Runs work that has no caller to throw to. If the disk is full, the work is kept for `retryPostponed`. */
  runOrPostpone(work: () => void): void {
    try {
      work();
    } catch (error) {
      if (TetherError.codeOf(error) === 'DISK_FULL') this.postponedByFullDisk.push(work);
      else this.daemon.report(error);
    }
  }

  explainCommand(command: CommandOutput): string[] {
    return this.daemon.features.hooks('explainCommand').flatMap((explain) => explain(command, this));
  }

  async beforeJobEnd(job: EndingJob): Promise<string[]> {
    const lines: string[] = [];
    for (const beforeJobEnd of this.daemon.features.hooks('beforeJobEnd'))
      lines.push(...(await beforeJobEnd(job, this)));
    return lines;
  }

  retryPostponed(): void {
    if (!this.waitsForRoom) return;
    for (const work of this.postponedByFullDisk.splice(0)) this.runOrPostpone(work);
    // No turn could start while the end of the last one was not in the log.
    if (!this.waitsForRoom) this.drive();
  }

  /** Without an environment, only a person's input starts a turn. */
  private wantsTurn(): boolean {
    const { inbox } = this.session.state;
    return inbox.wantsTurn() && (this.environment !== undefined || inbox.hasHumanRequest());
  }

  private expectWork(): void {
    if (this.recoversByItself) this.daemon.wakeUps.expectWork(this.session.id, this.env);
  }

  private recoverStartedCalls(): void {
    const needsTurn = (name: string): boolean =>
      this.daemon.features.tools.some((tool) => tool.name === name && tool.resumable);
    const calls = this.session.state.unfinishedCalls.filter(
      ({ name, started, effect }) => started && effect !== 'read' && !needsTurn(name),
    );
    if (calls.length === 0) return;
    const finish = async (scope: CallScope): Promise<void> => finishCall(scope, await recoverCall(scope));
    this.runBetweenTurns((signal) =>
      Promise.all(calls.map((call) => finish(callScope(this, call, signal)).catch(this.daemon.report))),
    ).catch(this.daemon.report);
  }

  private beginTurn(type: 'turn/started' | 'turn/resumed'): void {
    // A new turn makes obsolete the calls that a failed turn never started.
    if (type === 'turn/started') this.closeUnstarted();
    this.expectWork();
    this.session.append({ type });
    if (this.daemon.interrupts(this.session.id)) this.logTurnEnd(STOPPED);
    else if (this.environment) this.run();
    else this.logTurnEnd(NO_ENVIRONMENT);
  }

  private run(): void {
    const { signal } = this.controller;
    this.turnRun = Promise.resolve(this.taskRun)
      .then(() => runTurn(this, signal))
      .catch((error: unknown): TurnEnd => {
        const isExpected = signal.aborted || error instanceof ModelFailure || error instanceof TetherError;
        if (isExpected) return { outcome: 'error', reason: messageOf(error) };
        this.daemon.report(error);
        return { outcome: 'error', reason: `Tether failed: ${messageOf(error)} (see \`tether daemon logs\`).` };
      })
      .then((end) => {
        this.turnRun = undefined;
        this.finishTurn(signal.aborted ? signal.reason : end);
      });
  }

  private finishTurn(end: TurnEnd): void {
    this.unloggedEnd = end;
    this.runOrPostpone(() => this.logTurnEnd(end));
    this.drive();
    this.session.recheckWaiters();
  }

  private logTurnEnd(end: TurnEnd): void {
    restoreImagesUnlessCured(this);
    if (end.outcome === 'cancelled')
      closeCalls(this.session, (call) => (call.started ? OUTCOME_UNKNOWN : ABORTED_BEFORE_DISPATCH));
    if (end.outcome === 'interrupted') this.closeUnstarted();
    this.session.append({ type: 'turn/ended', ...end, files: filesChangedInTurn(this) });
    this.unloggedEnd = undefined;
  }

  /** Closes unfinished calls, except those that await approval, are not the model's, or have a recoverable result. */
  private closeUnstarted(): void {
    closeCalls(this.session, ({ started, approvals, effect, fromInput, nested }) => {
      if (started) return effect === 'read' ? OUTCOME_UNKNOWN : undefined;
      return approvals.length > 0 || fromInput || nested ? undefined : NOT_STARTED;
    });
  }
}
