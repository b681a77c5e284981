import { rootOf } from '../jobs/storage.ts';
import type { Driver, Listener, Member, Preparation, Scope } from '../loop/interfaces.ts';
import { ancestorsOf, parentOf } from '../loop/lineage.ts';
import type { Child } from '../session/family.ts';
import type { Session } from '../session/session.ts';
import { reportOf } from './report.ts';
import { releaseSlot } from './slots.ts';
import { setStatus } from './spawn.ts';

const reporting = new WeakSet<Session>();

function membersOf({ session, host }: Scope, children: Child[]): Member[] {
  return children.filter(({ childId }) => session.home.index.has(childId)).map(({ childId }) => host.agent(childId));
}

/** Tells the parent of a child that has come to rest. It goes by the two logs alone, so a crash only puts it off. */
async function reportBack(child: Member, parent: Member): Promise<void> {
  const { id, state } = child.session;
  const { turn, inbox, settings, family } = state;
  const entry = parent.session.state.family.byId(id);
  if (
    !entry ||
    child.running ||
    family.working.length > 0 ||
    reporting.has(child.session) ||
    (inbox.wantsTurn() && child.environment)
  )
    return;
  const cutShort = !turn?.end || turn.end.outcome === 'interrupted' || inbox.wantsTurn();
  if (cutShort || [...family.children.values()].some(({ status }) => status === 'interrupted')) {
    // One that is being spawned has no input yet.
    if (!turn && child.environment === undefined && parent.running) return;
    setStatus(parent, id, { status: 'interrupted' });
  } else if (entry.reported !== turn.endSeq) {
    const { endSeq: reported, end } = turn;
    reporting.add(child.session);
    try {
      const input = settings.planner ? undefined : await reportOf(child, parent, entry.name, turn, entry.reported ?? 0);
      if (!parent.session.home.index.has(parent.session.id)) return;
      if (!parent.environment) parent.useEnvironment(child.environment);
      if (input) parent.enqueue(input);
      setStatus(parent, id, { status: child.running ? 'running' : end?.outcome, reported });
    } finally {
      reporting.delete(child.session);
    }
    if (state.turn?.endSeq !== reported) return reportBack(child, parent);
  } else setStatus(parent, id, { status: turn.end?.outcome });
  parent.drive();
}

export const childDriver: Driver = {
  holds: ({ session }) => session.state.family.working.length > 0,

  drive(member) {
    const { session, host } = member;
    // Loading a child has it report, if a crash came between its end and that.
    for (const { childId } of session.state.family.working) {
      if (session.home.index.has(childId)) host.agent(childId);
      else setStatus(member, childId, { status: 'cancelled' });
    }
    const parent = parentOf(member);
    if (parent) reportBack(member, parent).catch(host.report);
  },

  async cancel(member) {
    const open = [...member.session.state.family.children.values()].filter(({ status }) =>
      ['queued', 'running', 'interrupted'].includes(status),
    );
    await Promise.all(membersOf(member, open).map((child) => child.cancel()));
    return open.length > 0;
  },

  resume(member) {
    const interrupted = [...member.session.state.family.children.values()].filter(
      ({ status }) => status === 'interrupted',
    );
    for (const child of membersOf(member, interrupted)) {
      child.useEnvironment(member.environment);
      setStatus(member, child.session.id, { status: 'running' });
      child.carryOn();
    }
    return interrupted.length > 0;
  },
};

/** A prompt after a crash sets the children going again too. */
export const resumeChildren: Preparation = ({ host, session }) => void childDriver.resume?.(host.agent(session.id));

/** Passes on to a child's ancestors what they answer for: its spending, its changes, and its approvals. */
export const relayToAncestors: Listener = (event, scope) => {
  const { session } = scope;
  const parent = parentOf(scope);
  if (!parent) return;
  const ancestors = ancestorsOf(scope);
  if (event.type === 'turn/started' || event.type === 'turn/resumed')
    setStatus(parent, session.id, { status: 'running' });
  if (event.type === 'turn/ended') releaseSlot(scope);
  if ((event.type === 'step/replied' || event.type === 'step/failed' || event.type === 'summary/ended') && event.tokens)
    for (const ancestor of ancestors) ancestor.session.append({ type: 'usage/added', tokens: event.tokens });

  if (event.type === 'files/changed' && rootOf(scope) === rootOf(parent)) {
    const { changes, gaps, unattended } = event;
    const { home, state, id } = parent.session;
    const turn = state.family.byId(session.id)?.turn ?? state.turns.length;
    home.blobs.refer(
      id,
      turn,
      changes.flatMap(({ before, after }) => [before, after].flatMap((version) => version?.digest ?? [])),
    );
    parent.session.append({ type: 'files/changed', turn, changes, gaps, unattended });
  }
  if (event.type === 'approval/asked' || event.type === 'approval/answered') {
    const item = session.home.index.item(session.id, event.approvalId)?.item;
    if (item) ancestors.at(-1)?.session.append({ type: 'approval/forwarded', sessionId: session.id, item });
  }
};
