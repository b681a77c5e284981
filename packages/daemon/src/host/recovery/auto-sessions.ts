// Finds the sessions that go on by themselves after a crash, because they have `recover = "auto"`.
import type { Item } from '@tether/protocol';
import type { Agent } from '../../core/loop/agent.ts';
import type { Daemon } from '../../core/scope.ts';
import type { SessionStore } from '../../core/session/session.ts';

/** Where a stored session's state says that more work is to come, although it has no open item. */
export const EXPECTS_WORK = '$.goal.armed';

/** A child does as its root session does. It returns the root's id if that session recovers by itself. */
export function autoRootOf(sessionId: string, store: SessionStore): string | undefined {
  const { relation, parentId = '', recover } = store.index.head(sessionId).state;
  if (relation === 'child') return store.index.has(parentId) ? autoRootOf(parentId, store) : undefined;
  return recover === 'auto' ? sessionId : undefined;
}

/** Whether a stored session was at work. One that was interrupted, or holds only injected input, waits for a person. */
export function hasWorkInView(sessionId: string, { index }: SessionStore): boolean {
  const { status, goal } = index.head(sessionId).state;
  if (status === 'interrupted') return false;
  // An open notice stands for work such as a rewind, which is finished without the model.
  const needsModel = (item: Item): boolean =>
    item.kind === 'user' ? item.delivery !== 'inject' : item.kind !== 'notice';
  return goal?.armed || index.openItems(sessionId).some(needsModel);
}

/** The log is asked too, since this is called as a turn's start is stored, before the turn runs. */
function hasWork(agent: Agent): boolean {
  const { turn, inbox } = agent.session.state;
  const isInTurn = turn !== undefined && !turn.end;
  return isInTurn || inbox.wantsTurn() || agent.expectsWork || agent.jobs.running.length > 0;
}

/** The root sessions that a daemon must be started again for. */
export function sessionsToKeepGoing({ agents }: Daemon): Agent[] {
  return agents.filter((agent) => agent.recoversByItself && hasWork(agent));
}
