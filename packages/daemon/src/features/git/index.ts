import { join } from 'node:path';
import { messageOf } from '@tether/protocol';
import type { Feature, LoopHooks } from '../../core/feature.ts';
import { asRewritten } from '../../core/loop/tool-lookup.ts';
import { sandboxSetupOf } from '../../core/scope.ts';
import { hasRebootedSince } from '../../platform/fs/durable.ts';
import { StampCache } from '../../platform/fs/stamps.ts';
import { sessionsDir } from '../../platform/fs/state-folders.ts';
import { accessAt, workRoots } from '../../platform/sandbox/bounds.ts';
import { deletesRefs, parseScript } from '../permissions/index.ts';
import { gitHints } from './hints.ts';
import { guardSubmodules, mountLfsScratch, mountShadow, type SubmoduleCache } from './mounts.ts';
import { repositoriesIn } from './repositories.ts';
import { Shadows } from './shadows.ts';

const LOST_IN_REBOOT =
  'The machine has restarted, so what this staged or committed may be lost. Check git status and git log.';

const lineDeletesRefs = (line: string): boolean => /\bgit\b/.test(line) && parseScript(line).commands.some(deletesRefs);

/**
 * Lets sandboxed commands stage, commit, branch and stash. They work on a shadow of the git folder, and only what is safe
 * is imported from it. Start with `shadow.ts`.
 */
export default function createGit(): Feature {
  const shadows = new Shadows();
  const submodules: SubmoduleCache = new StampCache();

  const prepareSandbox: LoopHooks['prepareSandbox'] = async (
    plan,
    { command, call, onlyReadsWorkspace, shared },
    scope,
  ) => {
    // Such a command sees the real git folder, read-only.
    if (onlyReadsWorkspace || shared) return;
    const { daemon, session } = scope;
    const repositories = repositoriesIn(workRoots(sandboxSetupOf(scope)));
    for (const repository of repositories.filter(({ common }) => accessAt(common, plan.bounds) !== 'none')) {
      if (plan.readOnly) {
        mountLfsScratch(repository.common, join(sessionsDir(daemon.places), session.id, 'lfs'), plan);
        continue;
      }
      const shadow = await shadows.open(repository, lineDeletesRefs(command), { scope, call });
      if (!shadow) continue;
      for (const { root } of repository.checkouts) await guardSubmodules(root, shadow, plan, submodules);
      try {
        mountShadow(shadow, plan);
      } catch (error) {
        shadows.note(session.id, `The repository is read-only for now: ${messageOf(error)}.`);
      }
    }
  };

  return {
    name: 'git',
    needs: ['permissions'],
    hooks: {
      async beforeCall({ access }, _changes, scope) {
        if (access?.kind === 'command' && access.typedInto !== undefined)
          await shadows.beforeTyping(lineDeletesRefs(access.command), { scope, call: scope.call.itemId });
      },
      prepareSandbox,
      explainCommand: gitHints,
      async afterCall({ request, result }, scope) {
        if (scope.call.effect !== 'execute') return undefined;
        await shadows.afterCommand({ scope, call: scope.call.itemId });
        const { started, arguments: args } = asRewritten(scope.call);
        if (!request && started && hasRebootedSince(started.time) && /\bgit\b/.test(args))
          shadows.note(scope.session.id, LOST_IN_REBOOT);
        return [result.text, ...shadows.takeNotes(scope.session.id)].join('\n');
      },
      async beforeJobEnd({ jobId, call, hasLeftovers }, scope) {
        await shadows.afterCommand({ scope, call, endedJob: hasLeftovers ? undefined : jobId });
        return shadows.takeNotes(scope.session.id);
      },
      async beforeStep(scope) {
        if (scope.session.state.jobs.size > 0) await shadows.catchUp(scope.daemon, scope);
        const text = shadows.takeNotes(scope.session.id).join('\n');
        if (text) scope.session.append({ type: 'context/added', source: 'git', text });
      },
    },
    upkeep: {
      tick: (daemon) => shadows.catchUp(daemon),
      async cleanUp(daemon) {
        await shadows.cleanUp(daemon);
        return [];
      },
    },
  };
}
