import type { Goal } from '@tether/protocol';
import * as z from 'zod';
import { NOT_STARTED, OUTCOME_UNKNOWN } from '../../core/loop/recover-call.ts';
import { deliver } from '../../core/session/deliver.ts';
import { type CallScope, ToolError, type ToolResult, tool } from '../../core/tool.ts';
import { tail } from '../../platform/text.ts';
import { bash } from '../shell/index.ts';
import { doubtsAboutCheck } from './changed-check.ts';
import {
  changeGoal,
  currentGoal,
  DEFAULT_ROUNDS,
  describeGoal,
  goalStart,
  requireStorableCheck,
  spentBudget,
} from './goal.ts';
import { goalState } from './state.ts';

const VERIFY_TIMEOUT_MS = 1_800_000;
const CHECK_OUTPUT_BYTES = 2048;
const PHASE_AFTER = { pause: 'paused', resume: 'active', block: 'blocked', complete: 'complete' } as const;

/** Throws unless the user spoke in this turn or, with `roundSuffices`, the goal began it. A notice never counts. */
function requireAuthority({ session }: CallScope, roundSuffices = false): void {
  const { turn, settings } = session.state;
  if (settings.relation === 'child') throw new ToolError('NO_AUTHORITY', 'Only a root session has a goal.');
  if (turn?.sources.has('human') || (roundSuffices && turn?.sources.has('goal'))) return;
  throw new ToolError(
    'NO_AUTHORITY',
    roundSuffices
      ? 'A notice began this turn, so it cannot end the goal. Finish, and do it in the next round.'
      : 'That needs a request from the user in this turn.',
  );
}

export const createGoal = tool({
  name: 'create_goal',
  description:
    'When the user asks for long work to be carried through unattended, set a goal. You are then started again after each turn, until you complete or block it.',
  schema: z.object({
    objective: z.string().min(1),
    max_goal_rounds: z.int().min(1).max(100).optional().describe(`${DEFAULT_ROUNDS} by default`),
    verify: z.string().optional().describe('A command that must pass before it counts as complete'),
  }),
  effect: 'control',
  deferred: 'work on unattended until done',
  describe: ({ objective }) => ({ title: `Set the goal: ${objective}` }),

  run({ objective, max_goal_rounds, verify }, scope) {
    requireAuthority(scope);
    requireStorableCheck(scope.session, verify);
    const goal = currentGoal(scope.session);
    if (goal && goal.phase !== 'complete')
      throw new ToolError(
        'GOAL_EXISTS',
        `Edit the goal that there is, or have the user clear it.\n${describeGoal(goal)}`,
      );
    const terms = { objective, maxRounds: max_goal_rounds, verify: verify || undefined };
    deliver([goalStart(scope.session, terms, 'model')], { durable: true });
    return { text: 'The goal is set, at revision 1.' };
  },
});

export const getGoal = tool({
  name: 'get_goal',
  description: 'Get the goal and its revision.',
  schema: z.object({}),
  effect: 'read',
  deferred: true,
  describe: () => ({ title: 'Check the goal' }),
  run(_, { session }) {
    const goal = currentGoal(session);
    if (!goal) return { text: 'There is no goal.' };
    return { text: `${describeGoal(goal)}\nRounds started: ${goal.roundsStarted} of ${goal.maxRounds}.` };
  },
});

const Update = z.object({
  revision: z.int().min(0),
  action: z.enum(['edit', 'pause', 'resume', 'block', 'complete']),
  objective: z.string().optional(),
  reason: z.string().optional(),
});
type Update = z.infer<typeof Update>;

function requireUpdatable({ revision, action }: Update, scope: CallScope): void {
  const goal = currentGoal(scope.session);
  if (!goal) throw new ToolError('NO_GOAL', 'There is no goal.');
  requireAuthority(scope, action === 'complete' || action === 'block');
  // Every goal starts at revision 1, so the number cannot show that the model means one that the user has replaced.
  const isUnseen = scope.session.state.inbox.queue.has(goalState.of(scope.session).inputId ?? '');
  if (isUnseen) throw new ToolError('STALE_REVISION', 'The user has just set another goal. Their message follows.');
  if (goal.revision !== revision) throw new ToolError('STALE_REVISION', `The goal has changed.\n${describeGoal(goal)}`);
  if (goal.phase === 'complete') throw new ToolError('GOAL_COMPLETE', 'The goal is complete already.');
  if (action === 'resume' && (goal.phase === 'paused' || goal.limit || spentBudget(goal)))
    throw new ToolError('NO_AUTHORITY', 'Only the user can resume this goal, with /goal resume.');
}

function describeUpdate(goal: Goal | undefined, wasChecked: boolean): string {
  return `${wasChecked ? 'Its check passed. ' : ''}The goal is ${goal?.phase}, at revision ${goal?.revision}.`;
}

function applyUpdate(args: Update, scope: CallScope, check?: ToolResult): ToolResult {
  const { action, objective, reason } = args;
  if (check && check.code === NOT_STARTED.code) return check;
  if (check && check.exitCode !== 0)
    return {
      ...check,
      status: check.status ?? 'failed',
      code: check.code ?? 'VERIFY_FAILED',
      text: `The goal is not complete, because its check failed. Fix the cause.\n${check.text}`,
    };
  requireUpdatable(args, scope);
  if (action === 'edit' && !objective) throw new ToolError('INVALID_ARGUMENTS', 'edit needs an objective.');
  if (action === 'block' && !reason) throw new ToolError('INVALID_ARGUMENTS', 'block needs a reason.');
  const command = checkOf(args, scope)?.command;
  const doubts = command && doubtsAboutCheck(command, scope);
  const changes = action === 'edit' ? { objective } : { phase: PHASE_AFTER[action], reason, ...doubts };
  const goal = changeGoal(scope.session, changes);
  const text = describeUpdate(goal, !!check);
  // The model does not need the output of a check that passed, but the user does, as proof.
  return check ? { text, summary: tail(check.text, CHECK_OUTPUT_BYTES), exitCode: check.exitCode } : { text };
}

function checkOf({ action }: Update, { session }: CallScope): { command: string; timeout_ms: number } | undefined {
  const command = action === 'complete' && currentGoal(session)?.verify;
  return command ? { command, timeout_ms: VERIFY_TIMEOUT_MS } : undefined;
}

/** The goal's check runs as this call's own command, so permissions and the sandbox apply as to any command. */
export const updateGoal = tool({
  name: 'update_goal',
  description:
    'Change the goal, naming its current revision. Complete it only once you have checked that it is met; block it if it cannot be.',
  schema: Update,
  effect: 'control',
  deferred: true,
  hasOwnTimeout: true,
  describe: ({ action }) => ({ title: `Goal: ${action}` }),

  access(args, scope) {
    requireUpdatable(args, scope);
    const check = checkOf(args, scope);
    return check && bash.access?.(check, scope);
  },

  async run(args, scope) {
    const { access } = scope;
    const check = access?.kind === 'command' ? { command: access.command, timeout_ms: VERIFY_TIMEOUT_MS } : undefined;
    return applyUpdate(args, scope, check && (await bash.run(check, scope, [])));
  },

  async recover(args, scope) {
    const check = checkOf(args, scope);
    const goal = currentGoal(scope.session);
    if (goal?.revision === args.revision)
      return check ? applyUpdate(args, scope, (await bash.recover?.(check, scope)) ?? OUTCOME_UNKNOWN) : NOT_STARTED;
    // The goal has moved on by one revision to what this call asked for, so the crash came after its change.
    const isAsAsked =
      args.action === 'edit' ? goal?.objective === args.objective : goal?.phase === PHASE_AFTER[args.action];
    return goal?.revision === args.revision + 1 && isAsAsked ? { text: describeUpdate(goal, !!check) } : undefined;
  },
});
