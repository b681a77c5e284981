import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { KiB } from '@tether/protocol';
import { unifiedDiff } from '../../platform/fs/diff.ts';
import { displayPath } from '../../platform/fs/paths.ts';
import type { FileChange } from '../../platform/fs/safe-write.ts';
import { savedOutputDir } from '../../platform/fs/state-folders.ts';
import { omissionNote } from '../../platform/process/output.ts';
import { head, tail } from '../../platform/text.ts';
import type { FinishedCall } from '../feature.ts';
import type { Scope } from '../scope.ts';
import type { CallResult } from '../session/events.ts';
import type { CallState } from '../session/state.ts';
import type { CallScope } from '../tool.ts';
import { endpointOf } from './model-selection.ts';
import { resolverFor } from './tool-lookup.ts';

const READ_BYTES = 50 * KiB;
const RESULT_BYTES = 32 * KiB;
const BYTES_PER_TOKEN = 3;

/** An eighth of the context window, in bytes. It is unlimited while no client has named a model, as after a crash. */
export function eighthOfWindow(scope: Scope): number {
  try {
    const bytesPerToken = BYTES_PER_TOKEN / Math.round(scope.session.state.surface.meter.scale);
    return Math.max(2 * KiB, Math.floor((endpointOf(scope).selection.window / 8) * bytesPerToken));
  } catch {
    return Number.POSITIVE_INFINITY;
  }
}

export function callScope(scope: Scope, call: CallState, signal: AbortSignal): CallScope {
  const { daemon, session, jobs, requests, env } = scope;
  const paged = daemon.features.tools.find(({ name }) => name === call.name)?.pagesOutput;
  const maxBytes = Math.min(paged ? READ_BYTES : RESULT_BYTES, eighthOfWindow(scope));
  return { daemon, session, jobs, requests, env, call, signal, maxBytes, resolve: resolverFor(scope) };
}

/** Cuts a long result to its head and tail, and saves the full text in a file that the `read` tool can open. */
export function truncateResult(text: string, { daemon, session, call, maxBytes }: CallScope): string {
  const bytes = Buffer.byteLength(text);
  if (bytes <= maxBytes) return text;
  const dir = savedOutputDir(daemon.places, session.id);
  const path = join(dir, `${call.itemId}.result.txt`);
  const clean = session.store.credentials.redact(text);
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  writeFileSync(path, clean, { mode: 0o600 });
  const half = Math.floor((maxBytes - Buffer.byteLength(omissionNote(bytes, path))) / 2);
  return head(clean, half) + omissionNote(bytes - 2 * half, path) + tail(clean, half);
}

export function diffOf(changes: FileChange[], { session }: CallScope): string | undefined {
  const { cwd } = session.state.settings;
  const diffs = changes.map(({ path, before, after }) => unifiedDiff(displayPath(path, cwd), before, after));
  return diffs.join('') || undefined;
}

/** Runs the `afterCall` hooks on a result. The call has had its effect, so a hook's error is only logged. */
export async function afterCall({ result, ...call }: FinishedCall, scope: CallScope): Promise<CallResult> {
  const { features, report } = scope.daemon;
  let { text } = result;
  for (const hook of features.hooks('afterCall'))
    text = (await hook({ ...call, result: { ...result, text } }, scope).catch(report)) ?? text;
  // A hook that has replaced the text must not be bypassed through the plain output.
  return { ...result, text, ...(result.output && !text.startsWith(result.text) && { output: { text } }) };
}
