// Starts a reviewer, which is a read-only session with no history, and waits for its findings.

import { type Params, type Review, TetherError } from '@tether/protocol';
import { SEVERITIES } from '@tether/protocol/schemas';
import type { Agent } from '../../core/loop/agent.ts';
import { requireEnvironment } from '../../core/loop/client-input.ts';
import type { RequestContext } from '../../core/methods.ts';
import { rootOf } from '../../core/scope.ts';
import type { SessionSettings } from '../../core/session/events.ts';
import { derivedSessionId, newSessionId } from '../../core/session/session.ts';
import { oneLine } from '../../platform/text.ts';
import { editsToReview, type ToReview } from '../hunks/index.ts';
import { mayShow } from '../permissions/index.ts';
import { reported } from './state.ts';
import { taskFor, uncommittedEdits } from './subject.ts';
import { REVIEWER_TOOLS } from './tool.ts';

type Request = Params<'review/run'>;

/** As a child, it cannot leave the sandbox, and no command takes it for the session that was last prompted. */
function settingsFor({ base, model }: Request, owner: Agent | undefined, { daemon }: RequestContext): SessionSettings {
  const settings = owner?.session.state.settings ?? daemon.settingsForNew({});
  return {
    ...settings,
    model: model ?? settings.model,
    title: `Review of ${base ? `the changes since ${base}` : owner ? `session ${owner.session.id}` : 'the uncommitted changes'}`,
    cwd: owner ? rootOf(owner) : daemon.places.workspace,
    parentId: owner?.session.id,
    relation: 'child',
    mode: 'build',
    sandbox: 'read-only',
    unattended: true,
    tools: REVIEWER_TOOLS,
  };
}

/** The changes that the reviewer may see. */
async function subjectOf(reviewer: Agent, { base }: Request, owner: Agent | undefined): Promise<ToReview> {
  const ofSession = owner && base === undefined ? await editsToReview(owner, {}) : undefined;
  const { edits, leftOut } = ofSession ?? (await uncommittedEdits(rootOf(reviewer), base, reviewer.daemon.places));
  return { edits: edits.filter(({ path }) => mayShow(path, reviewer)), leftOut };
}

/** With both `sessionId` and `base`, it reviews the branch in that session's folder. */
export async function review(request: Request, context: RequestContext): Promise<Review> {
  const { daemon, env, signal } = context;
  const owner = request.sessionId === undefined ? undefined : daemon.agent(request.sessionId);
  const id = request.requestId === undefined ? newSessionId() : derivedSessionId(`review ${request.requestId}`);
  const reviewer = daemon.store.index.has(id)
    ? daemon.agent(id)
    : daemon.open(id, settingsFor(request, owner, context));
  const { session } = reviewer;
  const root = rootOf(reviewer);
  const hasTask = (): boolean => session.state.inbox.byRequestId.has('task');
  let leftOut: ToReview['leftOut'];
  try {
    requireEnvironment(reviewer, env ?? owner?.environment ?? (await daemon.environments.own()).env);
    const subject = await subjectOf(reviewer, request, owner);
    leftOut = subject.leftOut;
    // The request is sent again after a crash, and the review then goes on.
    if (hasTask()) reviewer.resume();
    else if (subject.edits.length === 0) return { findings: [], root, leftOut };
    else
      reviewer.enqueue({ delivery: 'prompt', source: 'review', text: taskFor(subject.edits, root), requestId: 'task' });
  } finally {
    if (!hasTask()) await daemon.delete(id);
  }

  await session
    .until(() => reviewer.settled || undefined, signal)
    .catch(async (error) => {
      // Nobody is left to read the findings.
      if (!daemon.stopped) await reviewer.cancel();
      throw error;
    });
  const findings = reported.of(session);
  if (!findings) {
    const { end, text = '' } = session.state.turn ?? {};
    const why =
      end?.outcome === 'completed' ? `It said: ${oneLine(text, 500)}` : (end?.reason ?? `It was ${end?.outcome}.`);
    throw new TetherError('REVIEW_FAILED', `The reviewer, session ${id}, reported no findings. ${why}`);
  }
  const rank = ({ severity }: Review['findings'][number]): number => SEVERITIES.indexOf(severity);
  return { findings: findings.toSorted((a, b) => rank(a) - rank(b)), root, reviewerId: id, leftOut };
}
