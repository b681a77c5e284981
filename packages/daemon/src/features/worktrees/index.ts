import { TetherError } from '@tether/protocol';
import type { Feature, LoopHooks } from '../../core/feature.ts';
import { readyAgent } from '../../core/loop/client-input.ts';
import { deleteWithWorktree, removeUnusedWorktrees } from './clean-up.ts';
import { landCommand } from './command.ts';
import { makeWorktree } from './create.ts';
import { whenSynced } from './first-sync.ts';
import { land, undoLanding } from './land.ts';
import { planLanding } from './landing-plan.ts';
import { worktreeSettings } from './settings.ts';
import { setUpWorktree } from './setup.ts';
import { transfers } from './state.ts';
import { resumeTransfer } from './transfer.ts';
import { workingFolderIn } from './working-folder.ts';

export { baselineOf, worktreeChanges } from './baseline.ts';
export { removeIfMerged } from './clean-up.ts';
export { makeWorktree } from './create.ts';
export { handOverConflict, unresolvedIn } from './resolve.ts';
export { queueSetup } from './setup.ts';
export { workingFolderIn } from './working-folder.ts';

const startInWorktree: LoopHooks['beforeCreate'] = async (
  sessionId,
  settings,
  { worktree: isWanted, base },
  daemon,
) => {
  if (base !== undefined && !isWanted)
    throw new TetherError('INVALID_PARAMS', 'A base is for a session with a worktree.');
  if (!isWanted) return settings;
  const { workspace } = daemon.places;
  const worktree = await makeWorktree(daemon, workspace, sessionId, { base, syncsLater: true });
  return { ...settings, worktree, cwd: workingFolderIn(worktree, workspace, settings.cwd) };
};

/** Private copies of the workspace in which a session works undisturbed, and the landing of that work. */
export default function createWorktrees(): Feature {
  return {
    name: 'worktrees',
    needs: ['permissions'],
    settings: worktreeSettings,
    state: transfers,
    commands: [landCommand],
    methods: {
      'worktree/status': async ({ sessionId, branch }, { daemon }) =>
        (await planLanding(await readyAgent(daemon, sessionId), { asBranch: branch })).report,
      'worktree/land': async ({ sessionId, ...request }, context) =>
        land(await readyAgent(context.daemon, sessionId), request, context),
    },
    hooks: {
      beforeCreate: startInWorktree,
      onLoad(agent) {
        // A failure is met again, and reported, by whatever needs the worktree.
        whenSynced(agent).catch(() => {});
        resumeTransfer(agent);
      },
      beforeCall: ({ tool }, _changes, scope) => (tool.effect === 'read' ? undefined : whenSynced(scope)),
      replaceStep: setUpWorktree,
      undoLatest: undoLanding,
      beforeDelete: deleteWithWorktree,
    },
    upkeep: { cleanUp: removeUnusedWorktrees },
  };
}
