// What a client sees of a session: its items, its state, and the events that change them.

import * as z from 'zod';
import { MiB } from '../constants.ts';
import { Count, openEnum, Time } from './base.ts';
import { AutoApprove, Mode, Recover, SandboxMode } from './settings.ts';

export const OUTCOMES = ['completed', 'cancelled', 'interrupted', 'limit', 'blocked', 'error'] as const;
export type Outcome = (typeof OUTCOMES)[number];
export const DELIVERIES = ['prompt', 'steer', 'inject'] as const;
export const SOURCES = [
  'human',
  'job',
  'child',
  'goal',
  'hook',
  'rewind',
  'parent',
  'schedule',
  'worktree',
  'review',
  'team',
  'workflow',
  'skill',
] as const;
export const EFFECTS = ['read', 'write', 'execute', 'control'] as const;
export const CALL_ENDINGS = ['completed', 'failed', 'denied', 'cancelled'] as const;
export const JOB_ENDINGS = ['completed', 'killed', 'failed'] as const;

export const Location = z.object({ path: z.string().describe('Absolute.'), line: z.int().optional() });
export type Location = z.infer<typeof Location>;

export const UserQuestion = z.object({
  id: z.string(),
  question: z.string(),
  options: z.array(z.object({ label: z.string(), description: z.string().optional() })).optional(),
  multi_select: z.boolean().optional(),
});
export type UserQuestion = z.infer<typeof UserQuestion>;

export const UserAnswer = z.object({
  id: z.string(),
  selected: z.array(z.string()).describe('Labels of options.'),
  text: z.string().max(65_536).optional(),
});
export type UserAnswer = z.infer<typeof UserAnswer>;

export const EditedText = z.object({
  original: z.string().max(MiB).describe('The whole plan, or the whole file, as it was proposed.'),
  text: z.string().max(MiB).describe('What the user made of it.'),
});
export type EditedText = z.infer<typeof EditedText>;

export const FileSummary = z.object({
  path: z.string().describe('Absolute.'),
  status: openEnum(['added', 'modified', 'deleted']),
  added: Count.optional().describe('Lines.'),
  removed: Count.optional(),
  uncertain: z.boolean().optional().describe("The change may be someone else's."),
  renamedFrom: z
    .string()
    .optional()
    .describe('For an added file: the deleted one that it was. The lines are counted against that.'),
  alsoChangedBy: z.array(z.string()).optional().describe('Who else has changed it since: ids of sessions, or `user`.'),
});
export type FileSummary = z.infer<typeof FileSummary>;

const Base = z.object({
  id: z.string(),
  order: Count.describe('Sort by this. It changes when queued input is delivered.'),
  turn: Count.describe('Counts from 1; 0 before the first turn.'),
  text: z.string().optional(),
  images: Count.optional().describe('How many `item/images` gives.'),
  truncated: z.boolean().optional().describe('`text` or `diff` is a preview, and `item/get` has the whole.'),
});

const TurnItem = Base.extend({
  kind: z.literal('turn'),
  status: openEnum(['running', ...OUTCOMES]),
  startedAt: Time,
  endedAt: Time.optional(),
  files: z.array(FileSummary).optional().describe('The first 200 that it changed.'),
}).describe('`text` says why a turn did not complete.');

const UserItem = Base.extend({
  kind: z.literal('user'),
  status: openEnum(['queued', 'completed']),
  delivery: openEnum(DELIVERIES),
  source: openEnum(SOURCES),
  attachments: z.array(z.string()).optional().describe('Their names.'),
}).describe('An input. Its `id` is the `inputId`.');

const AssistantItem = Base.extend({
  kind: z.literal('assistant'),
  status: openEnum(['running', 'completed', 'cancelled']),
  reasoning: z.string().optional(),
}).describe("A step's reply. It is removed if the reply turns out to hold only calls.");

const ToolItem = Base.extend({
  kind: z.literal('tool'),
  status: openEnum(['pending', 'running', ...CALL_ENDINGS]),
  name: z.string(),
  title: z.string(),
  effect: openEnum(EFFECTS),
  locations: z.array(Location).optional(),
  diff: z.string().optional().describe('A unified diff.'),
  exitCode: z.int().optional(),
  code: z.string().optional().describe('Why the call did not complete, such as `TOOL_NOT_STARTED`.'),
}).describe('A call. `text` is its result.');

const ApprovalItem = Base.extend({
  kind: z.literal('approval'),
  status: openEnum(['pending', 'allowed', 'denied', 'cancelled']),
  type: openEnum(['tool', 'plan', 'question']),
  callId: z.string().describe('The tool item that waits, or that started the job that waits.'),
  title: z.string(),
  reason: z.string().optional().describe('Why this needs a person.'),
  diff: z.string().optional(),
  rules: z.array(z.string()).optional().describe('What `remember` would allow from now on.'),
  allEdits: z.boolean().optional().describe('`remember: "edits"` is on offer.'),
  editable: z.boolean().optional().describe('The answer may carry `edited`.'),
  feedback: z.string().optional(),
  questions: z.array(UserQuestion).optional(),
  answers: z.array(UserAnswer).optional(),
  from: z.string().optional().describe('The child session that asks, if it is not this one.'),
}).describe('A decision for a person. Its `id` is the `approvalId`, and `text` is the command or plan.');

export const JobPort = z.object({ port: z.int(), hostPort: z.int() });
export type JobPort = z.infer<typeof JobPort>;

const JobItem = Base.extend({
  kind: z.literal('job'),
  status: openEnum(['running', ...JOB_ENDINGS]),
  title: z.string(),
  byUser: z
    .boolean()
    .optional()
    .describe('The user ran it with `!`. Its `text` then keeps its output once it has ended.'),
  tty: z.boolean().optional().describe('It has a terminal, for `job/screen` and `job/input`.'),
  startedAt: Time,
  endedAt: Time.optional(),
  exitCode: z.int().optional(),
  ports: z
    .array(JobPort)
    .optional()
    .describe(
      "The ports that it listens on in the session's network. `hostPort` leads there from the machine's loopback.",
    ),
}).describe('A background command. Its `id` is the `jobId`.');

const ChildItem = Base.extend({
  kind: z.literal('child'),
  status: openEnum(['queued', 'running', ...OUTCOMES]),
  title: z.string().describe('Its name.'),
  sessionId: z.string(),
}).describe('A child session, which can be opened, steered and cancelled like any.');

const NoticeItem = Base.extend({
  kind: z.literal('notice'),
  status: openEnum(['running', 'completed']),
  level: openEnum(['info', 'warning', 'error']),
}).describe('Something for the user to know. The model does not see it.');

export const KnownItem = z.discriminatedUnion('kind', [
  TurnItem,
  UserItem,
  AssistantItem,
  ToolItem,
  ApprovalItem,
  JobItem,
  ChildItem,
  NoticeItem,
]);
export type Item = z.infer<typeof KnownItem>;
export type ItemOf<K extends Item['kind']> = Extract<Item, { kind: K }>;

/** Items of a kind that a later version adds parse too. The type names only today's kinds. */
export const Item = z
  .union([KnownItem, Base.extend({ kind: z.string(), status: z.string() })])
  .meta({ id: 'Item' }) as z.ZodType<Item>;
export const Job = JobItem.meta({ id: 'Job' });

export const Usage = z.object({
  requests: Count,
  inputTokens: Count.describe('Includes `cachedTokens`.'),
  cachedTokens: Count,
  outputTokens: Count,
  cost: z.record(z.string(), z.number()).describe('By currency. Requests with no known price add nothing.'),
});
export type Usage = z.infer<typeof Usage>;

export const Todo = z.object({ content: z.string(), status: openEnum(['pending', 'in_progress', 'completed']) });
export type Todo = z.infer<typeof Todo>;

export const GoalTerms = z.object({
  objective: z.string().regex(/\S/, 'must not be blank'),
  verify: z.string().min(1).optional().describe('A command that must pass before the goal counts as complete.'),
  maxRounds: z.int().min(1).optional().describe('20 unless given.'),
  maxTokens: z.int().min(1).optional(),
  maxCost: z.number().positive().optional().describe("In the currency of the model's price."),
  maxMinutes: z.number().positive().optional(),
});

export const Goal = GoalTerms.required({ maxRounds: true }).extend({
  revision: Count,
  phase: openEnum(['active', 'paused', 'blocked', 'complete']),
  armed: z.boolean().describe('Whether a round starts when the session comes to rest.'),
  roundsStarted: Count,
  setBy: openEnum(['human', 'model']),
  reason: z.string().optional(),
  limit: z.boolean().optional().describe('It is blocked because a budget ran out.'),
  warning: z.string().optional().describe('Why the check that it passed may prove less than it seems to.'),
  changedCheckFiles: z
    .array(FileSummary)
    .optional()
    .describe('The first 200 tests and files of the check that were changed before it passed.'),
  spentTokens: Count,
  spentCost: z.number(),
  spentMs: z.number(),
});
export type Goal = z.infer<typeof Goal>;

const WorkflowPhase = z.object({
  title: z.string().describe('It is empty for the calls before the first `phase`.'),
  total: Count.describe('The calls of `agent`, `attempt` and `sh` so far.'),
  done: Count,
  failed: Count,
});
export type WorkflowPhase = z.infer<typeof WorkflowPhase>;

export const Workflow = z.object({
  name: z.string(),
  invocation: z.string().optional().describe('As it was given to `workflow/run`.'),
  status: openEnum(['running', 'completed', 'failed', 'cancelled']),
  phases: z.array(WorkflowPhase),
  unfinished: z.boolean().optional().describe('It has work left, which another run would take up.'),
});
export type Workflow = z.infer<typeof Workflow>;

const StateFields = z.object({
  status: openEnum(['idle', 'running', 'waiting', 'interrupted']),
  createdAt: Time,
  promptedAt: Time.optional().describe('When a human last prompted.'),
  title: z.string().optional(),
  cwd: z.string(),
  worktree: z.string().optional().describe('The private copy of the workspace that it works in.'),
  landedAt: Time.optional().describe('When its work last landed, unless that has been undone.'),
  parentId: z.string().optional(),
  relation: openEnum(['fork', 'child']).optional(),
  model: z.string().optional(),
  effort: z.string().optional(),
  mode: openEnum(Mode.options),
  autoApprove: openEnum(AutoApprove.options),
  sandbox: openEnum(SandboxMode.options),
  addDirs: z.array(z.string()).optional(),
  maxSteps: Count.optional(),
  recover: openEnum(Recover.options).optional().describe('It is `manual` unless given.'),
  turn: Count.describe('The latest turn.'),
  outcome: openEnum(OUTCOMES).optional().describe('How the latest turn ended.'),
  activity: z.string().optional().describe('What the session is doing or waiting for.'),
  retry: z.object({ attempt: Count, at: Time, reason: z.string() }).optional(),
  todos: z.array(Todo).optional(),
  goal: Goal.optional(),
  workflow: Workflow.optional().describe('The latest workflow of the latest turn.'),
  usage: Usage.describe("Includes its children's."),
  contextTokens: Count.optional().describe('The size of the latest request and its reply.'),
  contextWindow: Count.optional(),
});
export const State = StateFields.meta({ id: 'State' });
export type State = z.infer<typeof State>;

export type StatePatch = { [K in keyof State]?: State[K] | null };
const StatePatch = z.record(z.string(), z.unknown()).describe('Keys of `State`; `null` clears one.');

export const SessionEvent = z.object({
  sessionId: z.string(),
  seq: Count,
  time: Time,
  type: z.string().describe('For diagnosis. A client needs only the fields below.'),
  items: z.array(Item).optional(),
  removed: z.array(z.string()).optional(),
  state: (StatePatch as z.ZodType<StatePatch>).optional(),
});
export type SessionEvent = z.infer<typeof SessionEvent>;
export type Patch = Pick<SessionEvent, 'items' | 'removed' | 'state'>;

export const Delta = z.object({
  sessionId: z.string(),
  itemId: z.string(),
  field: openEnum(['text', 'reasoning']),
  offset: Count.describe('UTF-8 bytes before this chunk. 0 replaces the text.'),
  text: z.string(),
});
export type Delta = z.infer<typeof Delta>;

export const Snapshot = z.object({
  seq: Count,
  state: State,
  items: z.array(Item),
  more: z.boolean().describe('Older items exist.'),
  before: Count.optional().describe('Pass this to get the next older page.'),
  enclosingTurn: TurnItem.optional().describe('The finished turn in which this page starts. An older page has it too.'),
});
export type Snapshot = z.infer<typeof Snapshot>;

export const SessionSummary = StateFields.extend({ sessionId: z.string() }).meta({ id: 'SessionSummary' });
export type SessionSummary = z.infer<typeof SessionSummary>;
