import { join } from 'node:path';
import type { ContextSource } from '../../core/feature.ts';
import { rootOf, sandboxSetupOf } from '../../core/scope.ts';
import { perTurn } from '../../core/session/memo.ts';
import { StampCache } from '../../platform/fs/stamps.ts';
import { workRoots } from '../../platform/sandbox/bounds.ts';
import { writableRepository } from '../../platform/sandbox/repository.ts';
import { sandboxPolicy } from './confinement.ts';

const PLAN =
  'Mode: plan. Nothing can be changed, and commands run read-only. Study the code, ask what only the user can decide, ' +
  'and then submit the plan with exit_plan_mode. If the user only asked a question, just answer it.';

const canCommitCache = perTurn(() => new StampCache<boolean>());

/** Tells the model what the permission checks and the sandbox will let it do. This text enforces nothing. */
export const permissionContext: ContextSource = {
  name: 'permissions',
  read(scope) {
    const { mode, autoApprove, relation, planner } = scope.session.state.settings;
    const { readOnly, enabled, problem, network, noEscalation } = sandboxPolicy(scope, mode);
    if (noEscalation)
      return relation === 'child' && !planner ? 'You may only read. Commands run read-only, with no network.' : PLAN;
    const temp = process.platform === 'linux' ? 'a /tmp that is private to this session' : '$TMPDIR';
    const root = rootOf(scope);
    const canCommit = canCommitCache(scope).get(join(root, '.git'), () => writableRepository(root) !== undefined);
    const git = canCommit ? "git's config and hooks" : '.git';
    const writable = `You can write to ${workRoots(sandboxSetupOf(scope)).join(', ')} (except ${git}) and ${temp}.`;
    const offline =
      process.platform === 'linux'
        ? 'Your commands and jobs share a private localhost. Other hosts are reached through an HTTP proxy, which asks the user if need be, so just run the command.'
        : 'The network is closed unless a command has escalate: "network".';
    const sandbox = ['Commands run in a sandbox.', readOnly ? '' : writable, network ? '' : offline];
    return [
      readOnly ? 'Mode: build, but this session may only read.' : 'Mode: build.',
      ...(enabled && !problem ? sandbox : ['Commands run with no sandbox.']),
      autoApprove === 'none' ? 'The user is asked about each change.' : '',
    ]
      .filter(Boolean)
      .join(' ');
  },
};
