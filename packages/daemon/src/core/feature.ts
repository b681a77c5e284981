// What a feature may plug into the daemon. The core knows features only through these types.

import type { Attachment, Env, Outcome, Params, Patch, Result, Settings } from '@tether/protocol';
import type { SettingsSection } from '../platform/config/section.ts';
import type { FileChange } from '../platform/fs/safe-write.ts';
import type { ToolSpec } from '../platform/model/messages.ts';
import type { Supervisor } from '../platform/process/supervisor.ts';
import type { SandboxPlan } from '../platform/sandbox/sandbox.ts';
import type { Timers } from '../platform/timers.ts';
import type { Agent } from './loop/agent.ts';
import type { MethodHandlers } from './methods.ts';
import type { Daemon, Scope } from './scope.ts';
import type { Delivery } from './session/deliver.ts';
import type { Attached, CallResult, Event, Input, Logged, SessionSettings } from './session/events.ts';
import type { AnyStateSlice } from './session/slice.ts';
import type { CommandSource, SlashCommand } from './slash-command.ts';
import type { CallRequest, CallScope, CommandAccess, Tool, ToolSource, Verdict } from './tool.ts';

/** Everything is optional except the name. `host/features.ts` lists the features, and CONTRIBUTING.md has a recipe. */
export interface Feature {
  /** The name of the feature's folder. */
  name: string;
  /** The other features whose `index.ts` it imports. */
  needs?: readonly string[];
  /** The feature's keys in `config.toml`. */
  settings?: SettingsSection;
  /** The feature's events, and the state that it keeps for each session. */
  state?: AnyStateSlice;
  tools?: readonly Tool[] | ToolSource;
  commands?: readonly (SlashCommand | CommandSource)[] | CommandSource;
  methods?: MethodHandlers;
  context?: readonly ContextSource[];
  hooks?: Partial<LoopHooks>;
  driver?: Driver;
  upkeep?: Upkeep;
  /** Ends whatever the feature has started. It is synchronous, because the process may exit straight afterwards. */
  dispose?(): void;
}

/** What a feature is given when it is created. All else comes with each call, in a `Scope`. */
export interface FeatureServices {
  timers: Timers;
  supervisor: Supervisor;
}

/** The points at which a feature can act, in the order in which a turn passes them. Features run in the list's order. */
export interface LoopHooks {
  /** Runs before a client's new session is stored, and returns the settings to store. */
  beforeCreate(
    sessionId: string,
    settings: SessionSettings,
    request: Params<'session/create'>,
    daemon: Daemon,
  ): Promise<SessionSettings>;
  /** Runs when a session comes into memory, before any of its work goes on. */
  onLoad(agent: Agent): void;
  /** Runs before a session goes on by itself after a crash. It may return a reason to stop the session instead. */
  afterCrash(agent: Agent): string | undefined;
  /** Runs before a client changes a session's settings. It throws to refuse the change. */
  beforeConfigure(agent: Agent, changes: Settings): void | Promise<void>;
  /** Reads what a person's input attaches or mentions, before the input is queued. */
  readAttachments(
    text: string,
    given: Attachment[],
    scope: Scope,
    signal: AbortSignal,
  ): Attached[] | Promise<Attached[]>;
  /** Sees queued input before the model does. It returns a reason to refuse the input. */
  checkInput(input: Input, scope: Scope, signal: AbortSignal): Promise<string | undefined>;
  /** May answer in the model's place. It returns nothing to let the model answer. */
  replaceStep(scope: Scope, signal: AbortSignal): Promise<'answered' | TurnEnd | undefined>;
  /** Names a budget that is used up, such as "1000 tokens". The model then sums up, and the turn ends. */
  checkBudget(scope: Scope): string | undefined;
  /** Chooses the tools that a session's requests will carry, from all that it has. */
  listTools(tools: ToolSpec[], scope: Scope): ToolSpec[];
  /** Runs before each request to the model, ahead of the sources of context. */
  beforeStep(scope: Scope, signal: AbortSignal): void | Promise<void>;
  /** Makes the next request fit the model's window. It returns whether it changed earlier messages. */
  fitWindow(scope: Scope, signal: AbortSignal, overflowed: boolean): Promise<boolean>;
  /** Runs before older messages are compacted. It may return a reason to wait, honoured while the request fits. */
  beforeCompaction(
    trigger: 'manual' | 'auto',
    focus: string | undefined,
    scope: Scope,
    signal: AbortSignal,
  ): Promise<string | undefined>;
  /** Returns text that is added, word for word, to a compaction's summary. */
  keepInSummary(scope: Scope): string | undefined;
  /** Decides whether a tool call may run. The strictest verdict of all features wins. */
  checkCall(request: CallRequest, scope: CallScope): Verdict | Promise<Verdict>;
  /** Runs once a call is allowed, before its start is logged. `changes` are the files that it will write. */
  beforeCall(request: CallRequest, changes: FileChange[], scope: CallScope): void | Promise<void>;
  /** Adds to the sandbox of a command that is about to start. */
  prepareSandbox(plan: SandboxPlan, command: SandboxedCommand, scope: Scope): void | Promise<void>;
  /** Returns lines that follow a command's output, such as why the sandbox refused something. */
  explainCommand(command: CommandOutput, scope: Scope): string[];
  /** Runs before a call's result is logged. It may return other text for the model. */
  afterCall(call: FinishedCall, scope: CallScope): Promise<string | undefined>;
  /** Runs when a job's command has ended, before anyone is told so. It returns lines for the job's last report. */
  beforeJobEnd(job: EndingJob, scope: Scope): Promise<string[]>;
  /** Runs when the model has answered. It can keep the turn going by queueing input. */
  beforeTurnEnd(scope: Scope, signal: AbortSignal): Promise<void>;
  /** Returns events that must be stored in the same transaction as this one, usually in other sessions. */
  relay(event: Event, scope: Scope): Delivery[];
  /** Receives each stored event and its patch for clients. It must not append an event before it returns. */
  onEvent(event: Logged, patch: Patch, agent: Agent): void;
  /** Undoes something that the feature has done since the latest rewind. It returns nothing if there is no such thing. */
  undoLatest(agent: Agent, dryRun: boolean): Promise<Result<'checkpoint/rewind'>> | undefined;
  /**
   * Runs before a client deletes a session, and throws to refuse that. It may return a function to run afterwards, which
   * gives the path of anything that stays because it holds work. It should load the session only if it has to, so that
   * one that cannot be loaded can still be deleted.
   */
  beforeDelete(
    sessionId: string,
    force: boolean,
    daemon: Daemon,
  ): Promise<(() => Promise<string | undefined>) | undefined>;
}

export interface TurnEnd {
  outcome: Outcome;
  reason?: string;
}

/** A command that is about to start in the sandbox. */
export interface SandboxedCommand extends CommandAccess {
  call: string;
  /** Whether it is sure to do nothing but read the workspace. Mounts that it has no use for would only slow it. */
  onlyReadsWorkspace: boolean;
  /** Set for a program that serves all sessions, such as a language server. It gets nothing that is one session's own. */
  shared?: true;
}

/** What a command has printed since it was last reported on. A job that still runs has no exit code. */
export interface CommandOutput extends Pick<CommandAccess, 'command' | 'sandbox'> {
  call: string;
  /** The folder in which it started. It is not kept for a job. */
  cwd?: string;
  output: string;
  exitCode?: number;
}

export interface EndingJob {
  jobId: string;
  /** The call that started it. */
  call: string;
  /** It has left processes running, which go on as another job. */
  hasLeftovers: boolean;
}

export interface FinishedCall {
  /** Absent for a call that began before a crash, and whose result was recovered. */
  request?: CallRequest;
  result: CallResult;
  /** What a file tool set out to write, for each file that has changed. Absent after a crash, like `request`. */
  changes?: FileChange[];
}

/**
 * Facts for the model. They are read before each step, and appended to the conversation when they have changed or
 * compaction has removed them. Appending keeps the prompt cache valid, where editing the system prompt would not.
 */
export interface ContextSource {
  name: string;
  read(scope: Scope, signal: AbortSignal): ContextText | Promise<ContextText>;
}
type ContextText = string | ContextNote[] | undefined;

/** One of several facts from a source. It is sent again when its version changes, which by default is its text. */
export interface ContextNote {
  key: string;
  version?: string;
  text: string;
}

/** Gives a session work between its turns, as a goal does. It has no loop of its own: it queues input. */
export interface Driver {
  /** Whether more work is to come, so that clients should keep waiting. */
  expectsWork(agent: Agent): boolean;
  /** Called when the session is loaded and whenever it becomes idle. It must be safe to repeat. */
  onIdle(agent: Agent): void;
  /** Returns whether there was anything to cancel. */
  cancel(agent: Agent): boolean | Promise<boolean>;
  /** Returns whether there was anything to resume. */
  resume?(agent: Agent): boolean;
  /** The outcome for `session/wait`, if the work is left undone although the last turn ended. */
  outcome?(agent: Agent): TurnEnd | undefined;
}

/** Work for the whole workspace, outside any turn. */
export interface Upkeep {
  /** Warnings about the feature's settings. Sessions, `tether config` and `tether doctor` show them. */
  problems?(daemon: Daemon, env: Env): string[];
  /** Lines for `tether doctor`. */
  checkHealth?(request: HealthRequest): Promise<HealthCheck[]>;
  /** The files of the user's set-up that the feature would load, for `tether doctor`. `bases` hold `.claude` folders. */
  filesInUse?(request: HealthRequest, bases: string[]): Promise<FileUse[]>;
  /** Runs every few seconds. Long work should stop as soon as `isIdle` returns false. */
  tick?(daemon: Daemon, isIdle: () => boolean): void | Promise<void>;
  /** What is to be done at a time of day. A daemon is started for it. Call `daemon.wakeUps.refresh()` after a change. */
  wakeUps?(daemon: Daemon): WakeUp[];
  /**
   * Deletes what is unused and at least `ageMs` old, and may count that in `freed`. It returns the paths that stay
   * because they hold work. With `force`, none does.
   */
  cleanUp?(
    daemon: Daemon,
    limits: { ageMs: number; force?: boolean },
    freed: Result<'workspace/gc'>,
  ): string[] | Promise<string[]>;
}

export interface WakeUp {
  /** It is unique in the workspace. An environment that is lent under this id is kept across crashes and idle exits. */
  id: string;
  at: number;
  /** The session that it has set to work. After a crash, that gets this environment if it was lent none of its own. */
  sessionId?: string;
  /** Runs once `at` has passed, and never twice at once. It is run again after a pause unless it changes `at`. */
  run(): void | Promise<void>;
}

/** What becomes of a file. With a `problem` it is not used at all. */
export interface FileUse {
  path: string;
  /** Its keys that have no effect. */
  unused?: string[];
  problem?: string;
  /** A folder whose other files belong to it. */
  folder?: string;
}

export type HealthCheck = Result<'config/check'>['checks'][number];

export interface HealthRequest {
  daemon: Daemon;
  env: Env;
  offline?: boolean;
  signal: AbortSignal;
}
