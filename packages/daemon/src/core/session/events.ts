import {
  CALL_ENDINGS,
  DELIVERIES,
  EFFECTS,
  FileSummary,
  Item,
  JOB_ENDINGS,
  Location,
  OUTCOMES,
  Settings,
  SOURCES,
  UserAnswer,
  UserQuestion,
} from '@tether/protocol/schemas';
import * as z from 'zod';
import { Call, Image, Redactions, Reply, Selection, Tokens, ToolSpec } from '../../platform/model/messages.ts';

/** The settings whose default is to be absent. */
export const CLEARABLE = ['title', 'model', 'effort', 'maxSteps'] as const;

export const SessionSettings = Settings.required({ cwd: true, mode: true, autoApprove: true, sandbox: true }).extend({
  worktree: z.string().optional(),
  parentId: z.string().optional(),
  relation: z.enum(['fork', 'child']).optional(),
  // For a child session: its instructions, the only tools that it may use, and whether no person can be asked.
  role: z.string().optional(),
  tools: z.array(z.string()).optional(),
  deniedTools: z.array(z.string()).optional(),
  unattended: z.boolean().optional(),
  planner: z.boolean().optional(),
});
export type SessionSettings = z.infer<typeof SessionSettings>;

/** Digests of a file before and after a write; `before` is absent for a new file. */
const Write = z.object({
  path: z.string(),
  before: z.string().optional(),
  after: z.string(),
  mode: z.int().optional(),
  inEditor: z.boolean().optional(),
});
export type Write = z.infer<typeof Write>;

const Version = z.object({ digest: z.string(), mode: z.int() });
export type Version = z.infer<typeof Version>;

/** A missing version is a file that does not exist. */
export const Change = z.object({
  path: z.string(),
  before: Version.optional(),
  after: Version.optional(),
  uncertain: z.boolean().optional(),
});
export type Change = z.infer<typeof Change>;

const CallResult = z.object({
  status: z.enum(CALL_ENDINGS),
  /** What the model is told. */
  text: z.string(),
  /** Images that the model is shown together with the text. */
  images: z.array(Image).optional(),
  /** What clients show in place of a preview of `text`. */
  summary: z.string().optional(),
  /** For a script's command, what it printed, with none of the notes that `text` has for the model. */
  output: z.object({ text: z.string(), truncated: z.boolean().optional() }).optional(),
  /** The turn's answer, if the call gives it in the model's place. */
  answer: z.string().optional(),
  code: z.string().optional(),
  exitCode: z.int().optional(),
  diff: z.string().optional(),
  /** The digest of each file whose content the model now knows. */
  seen: z.record(z.string(), z.string()).optional(),
  changed: z.array(z.string()).optional(),
  /** Set if the call is a way of waiting, so that repeating it does not count as a loop. */
  polling: z.boolean().optional(),
  /** Set if the turn ends with this result, without another reply from the model. */
  final: z.boolean().optional(),
  /** How far the model has read a job's output. */
  jobRead: z.object({ jobId: z.string(), offset: z.int() }).optional(),
});
export type CallResult = z.infer<typeof CallResult>;

const Question = z.object({
  kind: z.enum(['tool', 'plan', 'question']),
  title: z.string(),
  text: z.string().optional(),
  reason: z.string().optional(),
  diff: z.string().optional(),
  rules: z.array(z.string()).optional(),
  allEdits: z.boolean().optional(),
  editable: z.boolean().optional(),
  questions: z.array(UserQuestion).optional(),
});
export type Question = z.infer<typeof Question>;

const Answer = z.object({
  decision: z.enum(['allow', 'deny', 'cancel']),
  remember: z.enum(['session', 'workspace', 'edits']).optional(),
  edited: z.object({ original: z.string(), text: z.string() }).optional(),
  feedback: z.string().optional(),
  answers: z.array(UserAnswer).optional(),
});
export type Answer = z.infer<typeof Answer>;

/** An attachment as it was when its input was accepted. */
const Attached = z.object({
  name: z.string(),
  text: z.string(),
  image: Image.optional(),
  seen: CallResult.shape.seen,
  /** Set for a skill, which is part of the user's request and survives compaction as that does. */
  skill: z.boolean().optional(),
});
export type Attached = z.infer<typeof Attached>;

export const Input = z.object({
  attachments: z.array(Attached).optional(),
  /** A call that is made when this input is claimed. It is a write unless it says otherwise. Its result is a note. */
  call: z
    .object({ name: z.string(), arguments: z.string(), title: z.string(), effect: z.enum(EFFECTS).optional() })
    .optional(),
  delivery: z.enum(DELIVERIES),
  source: z.enum(SOURCES),
  text: z.string(),
  requestId: z.string().optional(),
});
export type Input = z.infer<typeof Input>;

const JobEnd = z.object({ status: z.enum(JOB_ENDINGS), exitCode: z.int().optional() });
export type JobEnd = z.infer<typeof JobEnd>;

/** The schema of one type of event. Its name is stored in the log, so it never changes once it has been released. */
export function defineEvent<T extends string, S extends z.ZodRawShape>(
  type: T,
  shape: S,
): z.ZodObject<{ type: z.ZodLiteral<T> } & S> {
  return z.object({ type: z.literal(type), ...shape });
}

/** The storage format of each core event that format 1 did not have. */
export const LATER_FORMATS: Partial<Record<string, number>> = {
  'turn/stopping': 2,
  'call/rewritten': 2,
  'thinking/dropped': 2,
  'step/postponed': 2,
  'call/nested': 3,
};

/**
 * The core's events. Features define theirs in a state slice. A `call` field is the id of a tool item. A schema change
 * that stored rows would fail needs a migration.
 */
export const CoreEvent = z.discriminatedUnion('type', [
  defineEvent('session/created', { settings: SessionSettings }),
  defineEvent('session/configured', { settings: Settings, cleared: z.array(z.enum(CLEARABLE)).optional() }),
  /** A copy of another session's surface, and of what its view showed, at the end of a turn. */
  defineEvent('session/forked', {
    turn: z.int(),
    system: z.string(),
    tools: z.array(ToolSpec),
    selection: Selection,
    messages: z.array(z.looseObject({ role: z.string(), text: z.string(), size: z.number() })),
    /** The models whose thinking in those messages was signed for an earlier prefix. */
    staleThinking: z.array(z.string()).optional(),
    seen: z.record(z.string(), z.string()),
    items: z.array(Item),
  }),
  defineEvent('prefix/set', { system: z.string(), tools: z.array(ToolSpec) }),
  defineEvent('model/selected', Selection.shape),
  defineEvent('input/queued', Input.shape),
  /** `reason` is set if a check refused the input, and absent if it was just withdrawn. */
  defineEvent('input/withdrawn', { inputId: z.string(), reason: z.string().optional() }),
  defineEvent('input/claimed', { inputIds: z.array(z.string()) }),
  /** `marks` has the version of each piece of context that the text holds. */
  defineEvent('context/added', {
    source: z.string(),
    text: z.string(),
    marks: z.record(z.string(), z.string()).optional(),
  }),
  /**
   * `summary` replaces the messages before `from`, except those in `keep`. Indexes are from before the compaction. With
   * the reason `image refused` and no edits, it brings back the images that were left out since the latest reply.
   */
  defineEvent('context/compacted', {
    reason: z.enum(['threshold', 'overflow', 'manual', 'model switch', 'image refused']),
    before: z.number(),
    from: z.int(),
    keep: z.array(z.int()),
    edits: z.array(z.object({ index: z.int(), text: z.string() })),
    summary: z.string().optional(),
    /** Why the model could not write the summary. */
    failure: z.string().optional(),
    /** Set if the edits replace input that was too large. These files hold it in full. */
    saved: z.array(z.string()).optional(),
  }),
  defineEvent('summary/started', { bytes: z.int(), hash: z.string(), count: z.int(), instruction: z.string() }),
  /** Each attempt at a summary logs this event. `reason` says why the attempt failed. */
  defineEvent('summary/ended', { tokens: Tokens.optional(), reason: z.string().optional() }),
  /** The context window that an overflow error revealed, while the configured window was `assumed`. */
  defineEvent('window/learnt', { label: z.string(), assumed: z.int(), window: z.int(), tokens: z.number() }),
  /** The selected model's signed thinking leaves all earlier messages, because the service would refuse it. */
  defineEvent('thinking/dropped', { reason: z.string() }),
  defineEvent('turn/started', {}),
  defineEvent('turn/resumed', {}),
  /** A hook has asked for the turn to end. No further call or request is made in it. */
  defineEvent('turn/stopping', { reason: z.string() }),
  defineEvent('turn/ended', {
    outcome: z.enum(OUTCOMES),
    reason: z.string().optional(),
    files: z.array(FileSummary).optional(),
  }),
  defineEvent('step/started', { bytes: z.int(), hash: z.string() }),
  defineEvent('step/failed', {
    attempt: z.int(),
    reason: z.string(),
    retryAt: z.number().optional(),
    tokens: Tokens.optional(),
  }),
  /** The step waits for a quota to reset. `attempt` counts such waits since the model last replied or the user spoke. */
  defineEvent('step/postponed', { attempt: z.int(), until: z.number(), reason: z.string() }),
  defineEvent('step/replied', {
    ...Reply.shape,
    calls: z.array(
      Call.extend({
        title: z.string(),
        effect: z.enum(EFFECTS),
        locations: z.array(Location).optional(),
        /** The call as the model's own message has it, if it came through another tool. */
        sentAs: z.object({ name: z.string(), arguments: z.string() }).optional(),
      }),
    ),
  }),
  defineEvent('approval/asked', {
    approvalId: z.string(),
    call: z.string(),
    ...Question.shape,
    /** Set if a command asks while it runs. If the command is a job, the question can outlast the call and the turn. */
    whileRunning: z.boolean().optional(),
  }),
  defineEvent('approval/answered', { approvalId: z.string(), ...Answer.shape }),
  defineEvent('grant/changed', { rule: z.string(), granted: z.boolean() }),
  /** A hook has changed a call's arguments. The model's own message keeps those that it sent. */
  defineEvent('call/rewritten', {
    call: z.string(),
    arguments: z.string(),
    redactions: Redactions,
    title: z.string(),
    locations: z.array(Location).optional(),
  }),
  /** A running call makes a call of its own. `key` is how it finds that again after a crash. */
  defineEvent('call/nested', {
    key: z.string(),
    name: z.string(),
    arguments: z.string(),
    redactions: Redactions,
    title: z.string(),
    effect: z.enum(EFFECTS),
  }),
  defineEvent('call/started', { call: z.string(), writes: z.array(Write).optional() }),
  defineEvent('call/finished', { call: z.string(), ...CallResult.shape }),
  /** `gaps` describes changes that may be unrecorded. It is present, even if empty, whenever a command could write. */
  defineEvent('files/changed', {
    turn: z.int(),
    call: z.string().optional(),
    changes: z.array(Change),
    gaps: z.array(z.string()).optional(),
    unattended: z.boolean().optional(),
    /** Set if an ancestor has recorded these changes itself, so that they are not passed up. */
    knownAbove: z.boolean().optional(),
  }),
  defineEvent('rewind/started', {
    turn: z.int(),
    /** The first turn that leaves the conversation, or comes back to it. */
    conversation: z.int().optional(),
    /** What the rewind will do to files. `settles` has the indexes of the recorded changes that it reverts. */
    changes: z.array(Change),
    settles: z.array(z.int()),
    /** The rewind that this one undoes. */
    undoes: z.int().optional(),
    /** Absent if the first release began the rewind, since that kept no journal of its writes. */
    journalled: z.boolean().optional(),
    /** Set if it drops hunks, or brings them back. It then settles no recorded change, and counts as a change of `turn`. */
    ofHunks: z.boolean().optional(),
    /** What the model is told of the hunks that were dropped. */
    note: z.string().optional(),
  }),
  defineEvent('rewind/ended', {
    failure: z.string().optional(),
    /** The files that were not rewound, because someone else changed them first. */
    spared: z.array(z.string()).optional(),
    /** After a failure, the files that were rewound and could not be put back. */
    stuck: z.array(z.string()).optional(),
  }),
  defineEvent('job/started', {
    jobId: z.string(),
    call: z.string(),
    command: z.string(),
    since: z.number(),
    deadline: z.number().optional(),
    byUser: z.boolean().optional(),
    /** The command has a terminal, so its output holds escape codes. */
    tty: z.boolean().optional(),
    /** Absent if the command runs outside the sandbox. */
    sandbox: z.object({ readOnly: z.boolean(), network: z.boolean() }).optional(),
    /** Set for processes that a finished command left running: the offset at which their output starts. */
    leftoverFrom: z.int().optional(),
  }),
  /** `output` is kept for a command that the user ran. */
  defineEvent('job/ended', { jobId: z.string(), ...JobEnd.shape, output: z.string().optional() }),
  /** What a descendant's request cost. */
  defineEvent('usage/added', { tokens: Tokens }),
  defineEvent('planner/answered', { text: z.string(), approved: z.boolean() }),
  defineEvent('notice', { level: z.enum(['info', 'warning', 'error']), text: z.string() }),
  /** The events from `from` up to this one no longer count. */
  defineEvent('log/damaged', { from: z.int() }),
]);

/** Stands for any event that a feature defines. At run time `type` is its real name, which only that feature knows. */
export interface FeatureEvent {
  type: 'feature event';
}
export type Event = z.infer<typeof CoreEvent> | FeatureEvent;
export type EventOf<T extends Event['type']> = Extract<Event, { type: T }>;
/** An event as the log holds it, with its number in the session and its time. */
export type Logged<E = Event> = E & { seq: number; time: number };

export function bringsImagesBack({ reason, edits }: EventOf<'context/compacted'>): boolean {
  return reason === 'image refused' && edits.length === 0;
}

/** Whether input comes from a person or, in a child session, from its parent. */
export function isUserOrParent(source: string): boolean {
  return source === 'human' || source === 'parent';
}

/** Ids derive from the event that created the item, so the state and the clients' view always agree on them. */
export const ids = {
  turn: (turn: number): string => `turn-${turn}`,
  input: (seq: number): string => `input-${seq}`,
  reply: (seq: number): string => `reply-${seq}`,
  call: (seq: number, index: number): string => `call-${seq}-${index}`,
  notice: (seq: number): string => `notice-${seq}`,
};
