// Where each hook event meets the loop.
import type {
  CallObserver,
  CallRequest,
  CallScope,
  ContextSource,
  EndCheck,
  Gate,
  InputCheck,
  Listener,
} from '../loop/interfaces.ts';
import type { Session } from '../session/session.ts';
import type { Turn } from '../session/state.ts';
import { head } from '../session/text.ts';
import { runHooks } from './run.ts';

const MAX_FORCED_STEPS = 3;

/** What each session's SessionStart hooks said. */
const started = new WeakMap<Session, string | undefined>();
const forcedSteps = new WeakMap<Turn, number>();

function tell(session: Session, text: string): void {
  session.append({ type: 'input/queued', delivery: 'inject', source: 'hook', text });
}

function describeCall({ tool, args, access }: CallRequest, { call }: CallScope): object {
  // Hooks written for Claude Code expect an absolute path.
  const absolute = access && 'path' in access && 'file_path' in (args as object) && { file_path: access.path };
  return { tool_name: tool.name, tool_input: { ...(args as object), ...absolute }, tool_use_id: call.id };
}

export const sessionStart: ContextSource = {
  name: 'hook',
  async read(scope, signal) {
    if (started.has(scope.session)) return started.get(scope.session);
    const source = scope.session.state.surface.selection ? 'resume' : 'startup';
    const { context } = await runHooks('SessionStart', source, { source }, scope, signal);
    signal.throwIfAborted();
    started.set(scope.session, context);
    return context;
  },
};

export const userPromptSubmit: InputCheck = async ({ text, source, delivery }, scope, signal) => {
  if (source !== 'human' || delivery === 'inject') return undefined;
  const { blocked, context } = await runHooks('UserPromptSubmit', undefined, { prompt: text }, scope, signal);
  if (context && !blocked) tell(scope.session, context);
  return blocked && `A hook refused the input: ${blocked}`;
};

/** A hook can refuse a call or have it ask. Its "allow" loosens nothing. */
export const preToolUse: Gate = async (request, scope) => {
  const { blocked, ask, context } = await runHooks(
    'PreToolUse',
    request.tool.name,
    describeCall(request, scope),
    scope,
    scope.signal,
  );
  if (context) tell(scope.session, context);
  if (blocked) return { decision: 'deny', reason: `a hook blocked it. ${blocked}` };
  return ask ? { decision: 'ask', reason: ask } : { decision: 'allow' };
};

export const postToolUse: CallObserver = async (request, { status, text, exitCode }, scope) => {
  if (status !== 'completed') return undefined;
  const fields = { ...describeCall(request, scope), tool_response: { output: text, exit_code: exitCode } };
  const { blocked, context } = await runHooks('PostToolUse', request.tool.name, fields, scope, scope.signal);
  const said = [blocked, context].filter(Boolean).join('\n');
  return said && `[A hook says: ${said}]`;
};

export const stop: EndCheck = async (scope, signal) => {
  const { turn } = scope.session.state;
  const forced = (turn && forcedSteps.get(turn)) ?? 0;
  if (!turn || turn.steps === 0) return;
  const fields = { stop_hook_active: forced > 0, last_assistant_message: turn.text };
  const { blocked } = await runHooks(
    scope.session.state.settings.relation === 'child' ? 'SubagentStop' : 'Stop',
    undefined,
    fields,
    scope,
    signal,
  );
  if (!blocked) return;
  forcedSteps.set(turn, forced + 1);
  if (forced < MAX_FORCED_STEPS)
    tell(scope.session, `The user's Stop hook does not accept this as finished: ${blocked}`);
  else scope.session.notice('warning', `Turn ${turn.number} ends, though the Stop hook still objects: ${blocked}`);
};

export const notification: Listener = (event, scope) => {
  const { session, host } = scope;
  const notify = (notification_type: string, message: string): void => {
    const title = `Tether: ${session.view.state.title ?? session.id}`;
    runHooks('Notification', notification_type, { notification_type, title, message: head(message, 500) }, scope).catch(
      host.report,
    );
  };
  if (event.type === 'approval/asked') notify('permission_prompt', `Waiting for you: ${event.title}`);
  const { settings, goal, family } = session.state;
  const goesOn = (outcome: string): boolean =>
    outcome === 'completed' && (goal?.armed === true || family.working.length > 0);
  if (event.type === 'goal/changed' && event.goal?.limit) notify('idle_prompt', event.goal.reason ?? '');
  if (
    event.type === 'turn/ended' &&
    event.outcome !== 'cancelled' &&
    settings.relation !== 'child' &&
    !goesOn(event.outcome) &&
    !session.home.audience.watches(session.id)
  )
    notify('idle_prompt', event.reason ?? (session.state.turn?.text || 'Finished.'));
};
