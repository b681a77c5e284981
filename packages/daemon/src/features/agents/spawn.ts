import { existsSync } from 'node:fs';
import type { ContextSource } from '../../core/feature.ts';
import type { Agent } from '../../core/loop/agent.ts';
import { ancestorsOf, parentOf } from '../../core/loop/lineage.ts';
import { rootOf, type Scope } from '../../core/scope.ts';
import { type Delivery, deliver } from '../../core/session/deliver.ts';
import type { Event, Input, SessionSettings } from '../../core/session/events.ts';
import { inheritance, lastCleanTurn } from '../../core/session/inheritance.ts';
import { queueInput } from '../../core/session/queue-input.ts';
import { derivedSessionId, Session } from '../../core/session/session.ts';
import { ToolError } from '../../core/tool.ts';
import { makeWorktree, workingFolderIn } from '../worktrees/index.ts';
import { agentSettings } from './settings.ts';
import { allChildren, type Child, childById, children } from './state.ts';

const MAX_DEPTH = 2;
const MAX_CHILDREN = 200;

export interface SpawnOptions
  extends Pick<SessionSettings, 'model' | 'effort' | 'maxSteps' | 'role' | 'tools' | 'deniedTools' | 'planner'> {
  name: string;
  /** Whether the child starts with the parent's completed turns. */
  fork?: boolean;
  readOnly?: boolean;
  worktree?: boolean;
  /** Set if a script reads the child's answer. The script has its own limit on the number of children. */
  scripted?: true;
}

/** What a parent says to its child. A repeated `requestId` is the same message. */
export type Message = Pick<Input, 'text' | 'attachments' | 'call'> & { requestId: string };

type StatusChanges = Partial<Pick<Child, 'status' | 'reported' | 'scripted'>>;

/** The event that updates a parent's record of a child, or none if the record would stay the same. */
export function statusChange({ session }: Scope, childId: string, changes: StatusChanges): Delivery[] {
  const known = childById(session, childId);
  if (!known || Object.entries(changes).every(([key, value]) => known[key as keyof StatusChanges] === value)) return [];
  const { name, status, reported, scripted } = known;
  return [children.delivery(session, { type: 'child/changed', childId, name, status, reported, scripted, ...changes })];
}

export function setStatus(parent: Scope, childId: string, changes: StatusChanges): void {
  deliver(statusChange(parent, childId, changes));
}

/**
 * Starts a child, which is an ordinary session. One transaction stores the child, what it inherits, its first messages
 * and the parent's record of it. The id is derived from the name, so a second call finds the same child and sends only
 * the new messages.
 */
export async function spawn(parent: Scope, options: SpawnOptions, messages: Message[]): Promise<Agent> {
  const { session, daemon } = parent;
  const { name, scripted } = options;
  const childId = derivedSessionId(`${session.id} ${name}`);
  if (ancestorsOf(parent).length >= MAX_DEPTH)
    throw new ToolError('TOO_DEEP', 'A child of a child cannot start another. Do it yourself.');
  const isOneMore = !scripted && !children.of(session).has(name);
  if (isOneMore && allChildren(session).filter((child) => !child.scripted).length >= MAX_CHILDREN)
    throw new ToolError(
      'TOO_MANY_CHILDREN',
      `A session may start ${MAX_CHILDREN} children. Reuse one with send_message.`,
    );
  const record = children.delivery(session, { type: 'child/changed', childId, name, status: 'running', scripted });

  if (!session.store.index.has(childId)) {
    const inherited = await inheritedEvents(session, options);
    const settings = await settingsFor(parent, options, childId);
    const child = Session.blank(childId, session.store);
    const events: Event[] = [{ type: 'session/created', settings }, ...inherited];
    const inputs = messages.map((message) => queueInput(child, inputOf(message)));
    deliver([...events.map((event) => ({ session: child, event })), ...inputs, record], { durable: true });
    return daemon.agent(childId);
  }

  const child = daemon.agent(childId);
  if (!children.of(session).has(name)) {
    // Tether 0.1.0 started a child in several transactions, so one in its stores may lack what it inherits.
    for (const event of await inheritedEvents(session, options))
      if (event.type !== 'session/forked' || !child.session.state.surface.prefix) child.session.append(event);
    deliver([record]);
  }
  for (const message of messages) await sendToChild(parent, child, message);
  return child;
}

/** A child's settings are its parent's, narrowed by the options. This also makes its worktree, if it gets one. */
async function settingsFor(parent: Scope, options: SpawnOptions, childId: string): Promise<SessionSettings> {
  const { session, daemon } = parent;
  const { settings, stepMode } = session.state;
  const mode = options.planner ? 'plan' : stepMode;
  const readOnly = options.readOnly || mode === 'plan' || settings.sandbox === 'read-only';
  const copy = options.worktree && !readOnly ? await makeWorktree(daemon, rootOf(parent), childId) : undefined;
  const place = copy && { worktree: copy, cwd: workingFolderIn(copy, rootOf(parent), settings.cwd) };
  const parentMayUse = (tool: string): boolean => settings.tools?.includes(tool) ?? true;
  const tools = options.tools?.filter(parentMayUse) ?? settings.tools;
  return {
    ...settings,
    role: options.role,
    planner: options.planner,
    tools,
    deniedTools: options.deniedTools ? [...options.deniedTools, ...(settings.deniedTools ?? [])] : settings.deniedTools,
    effort: options.effort ?? settings.effort,
    maxSteps: options.maxSteps ?? settings.maxSteps,
    title: options.name,
    parentId: session.id,
    relation: 'child',
    mode,
    model: options.model ?? settings.model,
    sandbox: readOnly ? 'read-only' : settings.sandbox,
    unattended: !options.planner && !agentSettings.of(daemon.config).agents.forward_approvals,
    ...place,
  };
}

/** A child inherits remembered rules and, if it is a fork, completed turns. Todos are not its task, so they stay. */
async function inheritedEvents(parent: Session, { fork }: SpawnOptions): Promise<Event[]> {
  const conversation = fork && (await inheritance(parent, lastCleanTurn(parent.state) ?? 0))?.conversation;
  const grants = [...parent.state.grants].map((rule): Event => ({ type: 'grant/changed', rule, granted: true }));
  return conversation ? [conversation, ...grants] : grants;
}

function inputOf(message: Message): Input {
  return { delivery: 'steer', source: 'parent', ...message };
}

export function childNamed({ session, daemon }: Scope, name: string): Agent {
  const byName = children.of(session);
  const childId = byName.get(name)?.childId;
  if (childId && session.store.index.has(childId)) return daemon.agent(childId);
  const names = [...byName.keys()].join(', ') || 'none';
  throw new ToolError('AGENT_NOT_FOUND', `You have no child called ${name}. You have: ${names}.`);
}

/** Sends a message to a child, which takes on the parent's environment variables. */
export async function sendToChild(parent: Scope, child: Agent, message: Message): Promise<void> {
  if (!existsSync(rootOf(child)))
    throw new ToolError('AGENT_NOT_FOUND', 'Its worktree has been cleaned up. Start a new child.');
  await child.stopping;
  child.useEnvironment(parent.daemon.agent(parent.session.id).environment);
  child.enqueue(inputOf(message));
  // With no environment the child cannot start, and its parent must learn that it is interrupted.
  child.drive();
}

export const childRole: ContextSource = {
  name: 'role',
  read(scope) {
    const { planner, role, unattended, worktree } = scope.session.state.settings;
    const parent = parentOf(scope);
    // Another feature may start a child for its own ends. The parent has no record of that one, and gets no answer.
    if (!parent || !childById(parent.session, scope.session.id)) return undefined;
    if (planner)
      return 'You plan, and another agent carries the plan out. It sees only the task and your plan, so put in the plan all that it needs to know.';
    return [
      'You are a subagent: the latest request comes from another agent, which sees only your final message. Put your findings in it, with paths and lines, and keep to what you were asked.',
      unattended &&
        'Nobody can be asked on your behalf, so ask_user_question and calls that need approval are refused.',
      worktree && 'Your changes are merged into the workspace when you finish. Do not commit.',
      role,
    ]
      .filter(Boolean)
      .join('\n');
  },
};
