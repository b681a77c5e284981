import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { makeWorktree } from '../checkpoints/worktree.ts';
import { rootOf } from '../jobs/storage.ts';
import { type ContextSource, type Member, type Scope, ToolError } from '../loop/interfaces.ts';
import { ancestorsOf } from '../loop/lineage.ts';
import type { EventOf, Input, SessionSettings } from '../session/events.ts';
import { inheritance, lastWholeTurn } from '../session/inheritance.ts';

const MAX_DEPTH = 2;
const MAX_CHILDREN = 200;

export interface Order extends Pick<SessionSettings, 'model' | 'role' | 'tools' | 'planner'> {
  name: string;
  /** Starts with the parent's completed turns. */
  fork?: boolean;
  readOnly?: boolean;
  worktree?: boolean;
}

export function setStatus(parent: Scope, childId: string, changes: Partial<EventOf<'child/changed'>>): void {
  const known = parent.session.state.family.byId(childId);
  if (!known || Object.entries(changes).every(([key, value]) => known[key as keyof typeof known] === value)) return;
  const { name, status, reported } = known;
  parent.session.append({ type: 'child/changed', childId, name, status, reported, ...changes });
}

/** A child is an ordinary session. Its id follows from its name, so a spawn that a crash cut short can be made again. */
export async function spawn(parent: Scope, { name, fork, readOnly, worktree, model, ...own }: Order): Promise<Member> {
  const { session, host } = parent;
  const { settings, family, stepMode, grants } = session.state;
  const childId = createHash('sha256').update(`${session.id} ${name}`).digest('hex').slice(0, 12);
  if (ancestorsOf(parent).length >= MAX_DEPTH)
    throw new ToolError('TOO_DEEP', 'A child of a child cannot start another. Do it yourself.');
  if (family.children.size >= MAX_CHILDREN)
    throw new ToolError(
      'TOO_MANY_CHILDREN',
      `A session may start ${MAX_CHILDREN} children. Reuse one with send_message.`,
    );

  if (!session.home.index.has(childId)) {
    const mode = own.planner ? 'plan' : stepMode;
    const reads = readOnly || mode === 'plan' || settings.sandbox === 'read-only';
    const copy = worktree && !reads ? await makeWorktree(host, rootOf(parent), childId) : undefined;
    const tools =
      own.tools && settings.tools
        ? own.tools.filter((tool) => settings.tools?.includes(tool))
        : (own.tools ?? settings.tools);
    const child = host.open(childId, {
      ...settings,
      role: own.role,
      planner: own.planner,
      tools,
      title: name,
      parentId: session.id,
      relation: 'child',
      mode,
      model: model ?? settings.model,
      sandbox: reads ? 'read-only' : settings.sandbox,
      unattended: !own.planner && !host.config.agents.forward_approvals,
      ...(copy && { worktree: copy, cwd: join(copy, relative(rootOf(parent), settings.cwd)) }),
    });
    const inherited = fork && inheritance(session, lastWholeTurn(session.state) ?? 0);
    if (inherited) child.session.append(inherited);
    for (const rule of grants) child.session.append({ type: 'grant/changed', rule, granted: true });
  }
  if (!family.children.has(name)) session.append({ type: 'child/changed', childId, name, status: 'running' });
  return host.agent(childId);
}

export function childNamed({ session, host }: Scope, name: string): Member {
  const { children } = session.state.family;
  const childId = children.get(name)?.childId;
  if (childId && session.home.index.has(childId)) return host.agent(childId);
  throw new ToolError(
    'AGENT_NOT_FOUND',
    `You have no child called ${name}. You have: ${[...children.keys()].join(', ') || 'none'}.`,
  );
}

/** Gives a child its parent's words, and its environment with them. */
export async function tell(
  parent: Scope,
  child: Member,
  input: Pick<Input, 'text' | 'attachments' | 'requestId'>,
): Promise<void> {
  if (!existsSync(rootOf(child)))
    throw new ToolError('AGENT_NOT_FOUND', 'Its worktree has been cleaned up. Start a new child.');
  await child.stopping;
  child.useEnvironment(parent.host.agent(parent.session.id).environment);
  child.enqueue({ delivery: 'steer', source: 'parent', ...input });
}

export const childRole: ContextSource = {
  name: 'role',
  read({ session }) {
    const { relation, planner, role, unattended, worktree } = session.state.settings;
    if (relation !== 'child') return undefined;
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
