import { dirname } from 'node:path';
import { expected } from '../../platform/expected.ts';
import { type Bookmark, rewindConversation, rewindTarget, type SliceStates } from './bookmarks.ts';
import { type Approval, applyToCalls, type CallState } from './calls.ts';
import { ChangeHistory } from './change-history.ts';
import { type EventOf, ids, type JobEnd, type Logged, type SessionSettings } from './events.ts';
import { Inbox } from './inbox.ts';
import { NamedFiles } from './named-files.ts';
import { NestedCalls } from './nested-calls.ts';
import type { AnyStateSlice } from './slice.ts';
import { Surface } from './surface.ts';
import { applyToTurn, applyToWaits, type Turn } from './turns.ts';

export type { Approval, CallState } from './calls.ts';
export { KEPT_TURNS, type Turn } from './turns.ts';

export interface JobState extends EventOf<'job/started'> {
  turn: number;
  /** Bytes of output that the model has been given. */
  offset: number;
  end?: JobEnd;
}

/** All the state that the agent loop reads, computed by applying the session's events in order. */
export class SessionState {
  /** The number of the latest event that has been folded. */
  seq = 0;
  settings!: SessionSettings;
  readonly inbox = new Inbox();
  readonly surface = new Surface();
  readonly changeHistory = new ChangeHistory();
  /** The state of each feature's slice. The map is replaced and never changed, so a bookmark need not copy it. */
  slices: SliceStates;
  readonly turns: Turn[] = [];
  /** The state just before the latest rewind, so that the rewind can be undone. */
  beforeRewind?: Bookmark;
  /** The calls of the latest reply. */
  calls: CallState[] = [];
  readonly nestedCalls = new NestedCalls();
  readonly callIds = new Set<string>();
  readonly jobs = new Map<string, JobState>();
  /** The unanswered questions of commands that are already running. */
  questionsOfCommands: Approval[] = [];
  learntWindow?: EventOf<'window/learnt'>;
  /** The folder of each file that the model has seen, in order. */
  readonly folders: string[] = [];
  /** The digest of each file as the model last saw it, the latest last. */
  readonly seen = new Map<string, string>();
  /** The rules that a person has allowed for this session. */
  readonly grants = new Set<string>();
  readonly notices = new Set<string>();
  readonly namedFiles = new NamedFiles();
  /** The mode in which the latest request was made. The reply's calls are checked against this mode. */
  stepMode: SessionSettings['mode'] = 'build';
  /** Whether the model has been given something that it has not answered. */
  needsReply = false;
  pendingReplyId?: string;
  /** The latest wait for a quota, until something happens that calls for a new attempt. */
  postponement?: EventOf<'step/postponed'>;
  /** The end of the short pause after a failed attempt. It is kept for a daemon that takes the turn over. */
  retryAt?: number;

  constructor(slices: readonly AnyStateSlice[]) {
    this.slices = new Map(slices.map((slice) => [slice, slice.definition.initial]));
  }

  get turn(): Turn | undefined {
    return this.turns.at(-1);
  }

  /** Nested calls come first, because they end before the call that made them. */
  get unfinishedCalls(): CallState[] {
    return [...this.nestedCalls.unfinished, ...this.calls.filter((call) => !call.result)];
  }

  get pendingApprovals(): Approval[] {
    return [
      ...[...this.nestedCalls.unfinished, ...this.calls]
        .flatMap((call) => call.approvals)
        .filter(({ answer }) => !answer),
      ...this.questionsOfCommands,
    ];
  }

  get pendingApproval(): Approval | undefined {
    return this.pendingApprovals[0];
  }

  /** The session's status for clients when nothing waits for a person. */
  get statusWithoutApprovals(): 'running' | 'idle' | 'interrupted' {
    if (this.turn && !this.turn.end) return 'running';
    return this.turn?.end?.outcome === 'interrupted' ? 'interrupted' : 'idle';
  }

  findPendingApproval(id: string): Approval | undefined {
    return this.pendingApprovals.find(({ approvalId }) => approvalId === id);
  }

  /** The slices' states as they would be after an event. It changes nothing. */
  slicesAfter(event: Logged): SliceStates {
    const rewoundTo = rewindTarget(this, event)?.slices;
    let states = this.slices;
    for (const [slice, before] of this.slices) {
      const { onRewind, reduce } = slice.definition;
      const after = rewoundTo && onRewind === 'restore' ? rewoundTo.get(slice) : reduce(before, event, this);
      if (after !== before) states = new Map(states).set(slice, after);
    }
    return states;
  }

  apply(event: Logged): void {
    const slices = this.slicesAfter(event);
    this.seq = event.seq;
    if (event.type === 'input/claimed') this.claim(event);
    this.inbox.apply(event, this.turns.length);
    this.surface.apply(event);
    applyToTurn(this, event);
    applyToCalls(this, event);
    applyToWaits(this, event);
    if (event.type === 'rewind/ended') rewindConversation(this, event);
    this.changeHistory.apply(event);
    this.slices = slices;
    switch (event.type) {
      case 'planner/answered':
        this.needsReply = event.approved;
        if (!event.approved) expected(this.turn, 'a turn').text = event.text;
        else this.settings = { ...this.settings, mode: 'build' };
        break;
      case 'session/forked':
        this.recordSeen(event.seen);
        this.namedFiles.addItems(event.items);
        for (const message of this.surface.messages) if (message.role === 'tool') this.callIds.add(message.callId);
        break;
      case 'session/created':
      case 'session/configured':
        this.settings = { ...this.settings, ...event.settings };
        for (const name of ('cleared' in event && event.cleared) || []) delete this.settings[name];
        break;
      case 'step/started':
        this.stepMode = this.settings.mode;
        break;
      case 'window/learnt':
        this.learntWindow = event;
        break;
      case 'grant/changed':
        if (event.granted) this.grants.add(event.rule);
        else this.grants.delete(event.rule);
        break;
      case 'notice':
        this.notices.add(event.text);
        break;
      case 'job/started':
        this.jobs.set(event.jobId, { ...event, turn: this.turns.length, offset: event.leftoverFrom ?? 0 });
        break;
      case 'job/ended':
        expected(this.jobs.get(event.jobId), event.jobId).end = { status: event.status, exitCode: event.exitCode };
        break;
    }
  }

  /** The calls that come with the claimed inputs. */
  callsFromInputs({ inputIds, seq }: Logged<EventOf<'input/claimed'>>): CallState[] {
    return inputIds.flatMap((id, index) => {
      const { call, source } = expected(this.inbox.queue.get(id), id);
      const itemId = ids.call(seq, index);
      return call
        ? { ...call, id: itemId, itemId, effect: call.effect ?? 'write', cut: false, fromInput: source, approvals: [] }
        : [];
    });
  }

  private claim(event: Logged<EventOf<'input/claimed'>>): void {
    const turn = expected(this.turn, 'a turn');
    const inputCalls = this.callsFromInputs(event);
    // No model request comes before these calls, so they are checked against the current mode.
    if (inputCalls.length > 0) [this.calls, this.stepMode] = [inputCalls, this.settings.mode];
    for (const input of event.inputIds.map((id) => expected(this.inbox.queue.get(id), id))) {
      this.surface.addInput(input);
      this.namedFiles.addInput(input);
      for (const { seen } of input.attachments ?? []) this.recordSeen(seen);
      if (input.delivery === 'inject') continue;
      turn.sources.add(input.source);
      if (input.source === 'human') turn.prompt ??= input.text;
    }
  }

  recordSeen(digests: Record<string, string> = {}): void {
    for (const [path, digest] of Object.entries(digests)) {
      if (!this.seen.delete(path)) this.folders.push(dirname(path));
      this.seen.set(path, digest);
    }
  }
}
