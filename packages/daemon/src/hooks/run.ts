import { spawn } from 'node:child_process';
import type { Readable } from 'node:stream';
import { KiB } from '@tether/protocol';
import * as z from 'zod';
import type { Hook, HookEvent } from '../config/schema.ts';
import { BASH, commandEnv } from '../jobs/environment.ts';
import type { Scope } from '../loop/interfaces.ts';
import { head, oneLine } from '../session/text.ts';

/** What the hooks of one event said together. */
export interface HookAnswer {
  blocked?: string;
  ask?: string;
  /** Text for the model. */
  context?: string;
}

interface Exit {
  code?: number | null;
  stdout: string;
  stderr: string;
}

const MAX_OUTPUT_BYTES = 16 * KiB;
/** After these events, plain stdout is meant for the model. */
const SPEAKING: readonly HookEvent[] = ['SessionStart', 'UserPromptSubmit'];

const text = z.string().optional();
const Reply = z.object({
  decision: text,
  reason: text,
  hookSpecificOutput: z
    .object({ permissionDecision: text, permissionDecisionReason: text, additionalContext: text })
    .optional(),
});

function execute({ command, timeout }: Hook, input: string, { host, env }: Scope, signal?: AbortSignal): Promise<Exit> {
  const { workspace } = host.places;
  const child = spawn(BASH, ['-c', command], {
    cwd: workspace,
    // After a crash, a session may have no client's environment yet.
    env: {
      ...commandEnv(env.PATH ? env : process.env, host.config),
      TETHER_PROJECT_DIR: workspace,
      CLAUDE_PROJECT_DIR: workspace,
    },
    detached: true,
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    (child[name] as Readable).setEncoding('utf8').on('data', (chunk: string) => {
      output[name] = head(output[name] + chunk, MAX_OUTPUT_BYTES);
    });
  }
  child.stdin.on('error', () => {}).end(input);
  const kill = (): void => {
    output.stderr = `It was stopped, or ran past its timeout of ${timeout} s.`;
    if (child.pid && child.exitCode === null) process.kill(-child.pid, 'SIGKILL');
  };
  const timer = setTimeout(kill, timeout * 1000);
  signal?.addEventListener('abort', kill);
  return new Promise((resolve) => {
    const finish = (code: number | null, stderr = output.stderr): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', kill);
      resolve({ code, ...output, stderr });
    };
    child.on('error', (error) => finish(null, error.message)).on('close', (code) => finish(code));
    // What it left running may hold its output open.
    child.on('exit', (code) => setTimeout(finish, 200, code));
  });
}

function replyIn(stdout: string): z.infer<typeof Reply> | undefined {
  try {
    return Reply.parse(JSON.parse(stdout));
  } catch {
    return undefined;
  }
}

function answerOf(event: HookEvent, { code, stdout, stderr }: Exit): HookAnswer {
  const unexplained = `A ${event} hook objected.`;
  if (code === 2) return { blocked: stderr.trim() || unexplained };
  if (code !== 0) return {};
  const reply = replyIn(stdout);
  if (!reply) return SPEAKING.includes(event) ? { context: stdout.trim() } : {};
  const {
    permissionDecision = reply.decision,
    permissionDecisionReason,
    additionalContext,
  } = reply.hookSpecificOutput ?? {};
  const reason = permissionDecisionReason || reply.reason || unexplained;
  return {
    blocked: permissionDecision === 'deny' || permissionDecision === 'block' ? reason : undefined,
    ask: permissionDecision === 'ask' ? reason : undefined,
    context: additionalContext,
  };
}

/** Runs side by side the event's hooks whose matcher fits `subject`. One that fails blocks nothing, and the user is told. */
export async function runHooks(
  event: HookEvent,
  subject: string | undefined,
  fields: object,
  scope: Scope,
  signal?: AbortSignal,
): Promise<HookAnswer> {
  const { session, host } = scope;
  const hooks = host.config.hooks[event].filter(
    ({ matcher }) =>
      !matcher || matcher === '*' || subject === undefined || new RegExp(`^(?:${matcher})$`, 'i').test(subject),
  );
  if (hooks.length === 0) return {};
  signal?.throwIfAborted();
  const { cwd, mode, autoApprove } = session.state.settings;
  const permission_mode =
    mode === 'plan' ? mode : { none: 'default', sandboxed: 'acceptEdits', all: 'bypassPermissions' }[autoApprove];
  const input = session.home.secrets.clean({
    session_id: session.id,
    cwd,
    permission_mode,
    hook_event_name: event,
    ...fields,
  }).json;
  const answers = await Promise.all(
    hooks.map(async (hook) => {
      const exit = await execute(hook, input, scope, signal);
      if (exit.code !== 0 && exit.code !== 2 && !signal?.aborted && session.home.index.has(session.id))
        session.notice(
          'warning',
          `The ${event} hook \`${oneLine(hook.command, 100)}\` failed. ${oneLine(exit.stderr, 500)}`,
        );
      return answerOf(event, exit);
    }),
  );
  const joined = (key: keyof HookAnswer): string | undefined =>
    answers.flatMap((answer) => answer[key] || []).join('\n') || undefined;
  return { blocked: joined('blocked'), ask: joined('ask'), context: joined('context') };
}
