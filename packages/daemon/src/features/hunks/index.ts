import type { HunkFile, Result } from '@tether/protocol';
import { statusOf } from '../../core/changes/diff.ts';
import type { Feature } from '../../core/feature.ts';
import type { Agent } from '../../core/loop/agent.ts';
import { rootOf } from '../../core/scope.ts';
import { PAGE_BYTES } from '../../platform/store/event-log.ts';
import { agentOnceRecorded } from '../checkpoints/index.ts';
import { editsToReview, type HunkScope } from './edits.ts';
import { hunksOf } from './hunks.ts';
import { submitReview } from './submit.ts';

export { editsToReview, type ToReview, toReview } from './edits.ts';
export { hunksOf } from './hunks.ts';

async function listHunks(agent: Agent, scope: HunkScope): Promise<Result<'hunk/list'>> {
  const { credentials } = agent.session.store;
  const files: HunkFile[] = [];
  let bytes = 0;
  const { edits, leftOut } = await editsToReview(agent, scope);
  for (const edit of edits) {
    if (bytes > PAGE_BYTES) return { root: rootOf(agent), files, truncated: true, leftOut };
    const hunks = hunksOf(edit).map(({ id, line, lines }) => ({
      id,
      line,
      lines: lines.map((each) => credentials.redact(each)),
    }));
    files.push({ path: edit.path, status: statusOf(edit.before, edit.after), mixed: edit.mixed, hunks });
    bytes += JSON.stringify(hunks).length;
  }
  return { root: rootOf(agent), files, leftOut };
}

/** Lets a person keep or drop each hunk of the agent's changes, and comment on lines. */
export default function createHunks(): Feature {
  return {
    name: 'hunks',
    needs: ['checkpoints', 'permissions', 'worktrees'],
    methods: {
      'hunk/list': async ({ sessionId, ...scope }, { daemon }) =>
        listHunks(await agentOnceRecorded(daemon, sessionId), scope),
      'hunk/review': async ({ sessionId, ...review }, context) =>
        submitReview(await agentOnceRecorded(context.daemon, sessionId), review, context),
    },
  };
}
