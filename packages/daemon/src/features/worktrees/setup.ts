import { basename } from 'node:path';
import type { LoopHooks } from '../../core/feature.ts';
import type { Scope } from '../../core/scope.ts';
import { worktreeSettings } from './settings.ts';

const REQUEST_ID = 'worktree setup';
const SETUP_TIMEOUT_MS = 30 * 60_000;

/**
 * Queues `worktree.setup`, if it is due, and returns whether it was. The command comes with an input as a call of `bash`,
 * so it passes the same checks as the model's own, and the model sees how it went.
 */
export function queueSetup({ session, daemon }: Scope): boolean {
  const { settings, inbox } = session.state;
  const { setup: command } = worktreeSettings.of(daemon.config).worktree;
  const ownsWorktree = basename(settings.worktree ?? '') === session.id;
  const mayRun =
    settings.mode === 'build' && settings.sandbox !== 'read-only' && settings.tools?.includes('bash') !== false;
  if (!command || !ownsWorktree || !mayRun || inbox.byRequestId.has(REQUEST_ID)) return false;
  const args = { command, workdir: settings.worktree, timeout_ms: SETUP_TIMEOUT_MS };
  session.append({
    type: 'input/queued',
    delivery: 'inject',
    source: 'worktree',
    text: `The user's settings prepare each new worktree with: ${command}`,
    call: { name: 'bash', arguments: JSON.stringify(args), title: `$ ${command}`, effect: 'execute' },
    requestId: REQUEST_ID,
  });
  return true;
}

/** Runs the setup before a session's first step that may write. */
export const setUpWorktree: LoopHooks['replaceStep'] = async (scope) => (queueSetup(scope) ? 'answered' : undefined);
