import { dirname } from 'node:path';
import type { Outcome } from '@tether/protocol';
import { Checkpoints } from './checkpoints.ts';
import {
  type Answer,
  type CallResult,
  type EventOf,
  ids,
  type JobEnd,
  type Logged,
  type SessionSettings,
  type Tokens,
} from './events.ts';
import { Inbox } from './inbox.ts';
import { Surface } from './surface.ts';

/** How many of a session's turns can be rewound. */
export const KEPT_TURNS = 100;

export interface Turn {
  number: number;
  seq: number;
  startedAt: number;
  /** Whether it has taken its first input. */
  claimed: boolean;
  steps: number;
  tokens: number;
  cost: number;
  /** The latest reply's text, joined to the replies before it that the output limit cut. */
  text: string;
  cut: boolean;
  end?: { outcome: Outcome; reason?: string };
  endSeq?: number;
  /** The first thing that a person said in it. */
  prompt?: string;
  /** Takes the conversation back to its start. */
  goBack?: () => void;
  /** The rewind that has taken it out of the conversation. */
  rewoundBy?: number;
}

export interface Approval extends EventOf<'approval/asked'> {
  answer?: Answer;
}

export type CallState = EventOf<'step/replied'>['calls'][number] & {
  itemId: string;
  /** Whether the output limit cut the reply that made this call. */
  cut: boolean;
  approvals: Approval[];
  started?: Logged<EventOf<'call/started'>>;
  result?: CallResult;
};

export interface JobState extends EventOf<'job/started'> {
  turn: number;
  /** Bytes of output that the model has been given. */
  offset: number;
  end?: JobEnd;
}

/** The fold of everything that the loop decides by. */
export class SessionState {
  settings!: SessionSettings;
  readonly inbox = new Inbox();
  readonly surface = new Surface();
  readonly checkpoints = new Checkpoints();
  readonly turns: Turn[] = [];
  /** Takes the conversation back to just before the latest rewind. */
  private goForward?: () => void;
  /** The calls of the latest reply. */
  calls: CallState[] = [];
  readonly callIds = new Set<string>();
  readonly jobs = new Map<string, JobState>();
  /** The plan that a person last approved. */
  plan?: string;
  learnt?: EventOf<'window/learnt'>;
  /** A `/compact` that waits for the next step. */
  compactionAsked?: EventOf<'compaction/asked'>;
  /** The folder of each file that the model has seen, in order. */
  readonly folders: string[] = [];
  /** The digest of each file as the model last saw it, the latest last. */
  readonly seen = new Map<string, string>();
  /** The rules that a person has allowed for this session. */
  readonly grants = new Set<string>();
  readonly notices = new Set<string>();
  /** The mode in which the latest request was made. Its calls are judged by that one. */
  stepMode: SessionSettings['mode'] = 'build';
  /** Whether the model has been given something that it has not answered. */
  owed = false;
  /** The item of the reply that is being waited for. */
  draftId?: string;

  get turn(): Turn | undefined {
    return this.turns.at(-1);
  }

  get unfinishedCalls(): CallState[] {
    return this.calls.filter((call) => !call.result);
  }

  get pendingApproval(): Approval | undefined {
    return this.calls.flatMap((call) => call.approvals).find((approval) => !approval.answer);
  }

  apply(event: Logged): void {
    if (event.type === 'input/claimed') {
      for (const input of event.inputIds.map((id) => expected(this.inbox.queue.get(id), id))) {
        this.surface.deliver(input);
        if (this.turn && input.source === 'human' && input.delivery !== 'inject') this.turn.prompt ??= input.text;
        for (const { seen } of input.attachments ?? []) this.see(seen);
      }
    }
    this.inbox.apply(event, this.turns.length);
    this.surface.apply(event);
    this.applyToTurn(event);
    this.applyToCalls(event);
    if (event.type === 'rewind/ended' && !event.failure) this.rewindConversation();
    this.checkpoints.apply(event);
    switch (event.type) {
      case 'session/forked':
        this.see(event.seen);
        for (const message of this.surface.messages) if (message.role === 'tool') this.callIds.add(message.callId);
        break;
      case 'session/created':
      case 'session/configured':
        this.settings = { ...this.settings, ...event.settings };
        break;
      case 'step/started':
        this.stepMode = this.settings.mode;
        break;
      case 'window/learnt':
        this.learnt = event;
        break;
      case 'compaction/asked':
        this.compactionAsked = event.taken ? undefined : event;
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

  private applyToTurn(event: Logged): void {
    if (event.type === 'turn/started') {
      const number = this.turns.length + 1;
      this.turns.push({
        number,
        seq: event.seq,
        startedAt: event.time,
        claimed: false,
        steps: 0,
        tokens: 0,
        cost: 0,
        text: '',
        cut: false,
        goBack: this.bookmark(),
      });
      const expired = this.turns.at(-1 - KEPT_TURNS);
      if (expired) Object.assign(expired, { goBack: undefined, prompt: undefined });
      this.owed = false;
    }
    const { turn } = this;
    if (!turn) return;
    switch (event.type) {
      case 'turn/resumed':
        if (turn.end?.outcome === 'cancelled') this.owed = true;
        turn.end = undefined;
        break;
      case 'turn/ended':
        turn.end = { outcome: event.outcome, reason: event.reason };
        turn.endSeq = event.seq;
        this.draftId = undefined;
        break;
      case 'step/started':
        this.draftId = ids.reply(event.seq);
        break;
      case 'input/claimed':
        turn.claimed = true;
        this.owed = true;
        break;
      case 'context/added':
      case 'call/finished':
        this.owed = true;
        break;
      case 'summary/ended':
      case 'step/failed':
        spend(turn, event.tokens);
        break;
      case 'step/replied':
        spend(turn, event.tokens);
        this.draftId = undefined;
        turn.steps++;
        turn.text = (turn.cut ? turn.text : '') + event.text;
        turn.cut = event.cut === 'length' && event.calls.length === 0;
        this.owed = event.cut !== undefined || !event.text.trim();
        break;
    }
  }

  private applyToCalls(event: Logged): void {
    switch (event.type) {
      case 'step/replied':
        this.calls = event.calls.map((call, index) => ({
          ...call,
          itemId: ids.call(event.seq, index),
          cut: event.cut === 'length',
          approvals: [],
        }));
        for (const call of event.calls) this.callIds.add(call.id);
        break;
      case 'approval/asked':
        this.call(event.call).approvals.push({ ...event });
        break;
      case 'approval/answered':
        if (this.pendingApproval?.kind === 'plan' && event.decision === 'allow') this.plan = this.pendingApproval.text;
        expected(this.pendingApproval, event.approvalId).answer = event;
        break;
      case 'call/started':
        this.call(event.call).started = event;
        break;
      case 'call/finished':
        this.call(event.call).result = event;
        this.see(event.seen);
        if (event.jobRead)
          expected(this.jobs.get(event.jobRead.jobId), event.jobRead.jobId).offset = event.jobRead.offset;
        // Results reach the model together, in the order of its calls.
        if (this.calls.every((call) => call.result)) {
          for (const call of this.calls) this.surface.answer(call.id, call.result?.text ?? '');
        }
        break;
    }
  }

  private bookmark(): () => void {
    const [restore, plan] = [this.surface.bookmark(), this.plan];
    return () => {
      restore();
      this.plan = plan;
    };
  }

  private rewindConversation(): void {
    const { seq, conversation, undoes } = expected(this.checkpoints.underWay, 'a rewind');
    if (conversation === undefined) return;
    const later = this.turns.slice(conversation - 1);
    if (undoes !== undefined) {
      this.goForward?.();
      for (const turn of later) if (turn.rewoundBy === undoes) turn.rewoundBy = undefined;
      return;
    }
    this.goForward = this.bookmark();
    expected(later[0]?.goBack, 'a turn')();
    for (const turn of later) Object.assign(turn, { rewoundBy: turn.rewoundBy ?? seq, end: { outcome: 'completed' } });
    // What the model read in those turns is gone with them.
    this.seen.clear();
  }

  private see(digests: Record<string, string> = {}): void {
    for (const [path, digest] of Object.entries(digests)) {
      if (!this.seen.delete(path)) this.folders.push(dirname(path));
      this.seen.set(path, digest);
    }
  }

  private call(itemId: string): CallState {
    const call = this.calls.find((candidate) => candidate.itemId === itemId && !candidate.result);
    return expected(call, itemId);
  }
}

function spend(turn: Turn, tokens: Tokens | undefined): void {
  if (!tokens) return;
  turn.tokens += tokens.input + tokens.output;
  turn.cost += tokens.cost?.amount ?? 0;
}

export function expected<T>(value: T | undefined, name: string): T {
  if (value === undefined) throw new Error(`The log refers to ${name}, which is not open.`);
  return value;
}
