import { statSync } from 'node:fs';
import { setImmediate as nextLoopTurn } from 'node:timers/promises';
import { errnoOf, KiB, messageOf, TetherError } from '@tether/protocol';
import { REDACTED } from '../../platform/credentials/redactor.ts';
import { digestInSlices, fileHolds } from '../../platform/fs/content.ts';
import { FileError } from '../../platform/fs/file-error.ts';
import { type FileChange, requireUnchanged } from '../../platform/fs/safe-write.ts';
import { Pacer } from '../../platform/pacer.ts';
import { isDiskFull } from '../../platform/store/database.ts';
import { head } from '../../platform/text.ts';
import type { Scope } from '../scope.ts';
import type { CallResult } from '../session/events.ts';
import type { Session } from '../session/session.ts';
import type { CallState } from '../session/state.ts';
import { type CallRequest, type CallScope, ToolError, type ToolResult } from '../tool.ts';
import { admit } from './admission.ts';
import { userEditNote } from './answers.ts';
import { afterCall, callScope, diffOf, truncateResult } from './call-scope.ts';
import type { Guards } from './guards.ts';
import { NOT_STARTED, recoverCall } from './recover-call.ts';

const MAX_PARALLEL = 10;
const DEADLINE_MS = 120_000;

/** Checks and runs each call of the latest reply, and logs its result. Every tool call passes through here. */
export async function runCalls(scope: Scope, guards: Guards, signal: AbortSignal): Promise<void> {
  // Checking and logging a reply with this many calls has kept other sessions waiting already.
  if (scope.session.state.unfinishedCalls.length > MAX_PARALLEL) await nextLoopTurn();
  const pacer = new Pacer();
  for (const batch of batches(scope.session.state.unfinishedCalls.filter(({ nested }) => !nested))) {
    // A write never waits for the event loop, so many in a row would hold up every other session.
    await pacer.pause();
    const admitted: [CallScope, CallRequest][] = [];
    // Calls are checked in turn, so that a person is asked one thing at a time.
    for (const call of batch) {
      signal.throwIfAborted();
      const each = callScope(scope, call, signal);
      const verdict = (await recoveredResult(each)) ?? (await admitOrFail(each, guards));
      if ('tool' in verdict) admitted.push([each, verdict]);
      else finishCall(each, verdict, guards);
    }
    const runs = admitted.map(async ([each, request]) => finishCall(each, await execute(each, request), guards));
    for (const run of await Promise.allSettled(runs)) if (run.status === 'rejected') throw run.reason;
  }
  signal.throwIfAborted();
}

/** The result of a call that began before a crash. One that had no effect by then has none, and can run like any other. */
export async function recoveredResult(scope: CallScope): Promise<CallResult | undefined> {
  const { started, effect } = scope.call;
  const recovered = started && effect !== 'read' ? await recoverCall(scope) : NOT_STARTED;
  return recovered.code === NOT_STARTED.code ? undefined : recovered;
}

export function admitOrFail(scope: CallScope, guards: Guards): Promise<CallRequest | CallResult> {
  return admit(scope, guards).catch((error) => resultOfError(error, scope));
}

/** Groups adjacent reads into batches that run in parallel. Every other call is a batch by itself. */
function batches(calls: CallState[]): CallState[][] {
  const all: CallState[][] = [];
  for (const call of calls) {
    const last = all.at(-1);
    if (call.effect === 'read' && last?.[0]?.effect === 'read' && last.length < MAX_PARALLEL) last.push(call);
    else all.push([call]);
  }
  return all;
}

export async function execute(scope: CallScope, request: CallRequest): Promise<CallResult> {
  const { tool, args, access } = request;
  const { session, call, signal } = scope;
  let changes: FileChange[];
  try {
    changes = tool.preview?.(args, scope) ?? [];
  } catch (error) {
    return resultOfError(error, scope);
  }
  const writes = await Promise.all(changes.map(describeWrite));
  const durable = tool.effect !== 'read';
  signal.throwIfAborted();
  if (durable) session.store.log.db.ensureRoom();
  for (const beforeCall of scope.daemon.features.hooks('beforeCall')) await beforeCall(request, changes, scope);
  try {
    // Others may have written since the preview. Once the start is logged, their work would count as this call's.
    for (const change of changes) if (!change.inEditor) requireUnchanged(change);
  } catch (error) {
    return resultOfError(error, scope);
  }
  const loggedWrites = writes.length > 0 ? writes : undefined;
  session.append({ type: 'call/started', call: call.itemId, writes: loggedWrites }, { durable });

  const run = async (signal: AbortSignal): Promise<ToolResult> => tool.run(args, { ...scope, signal, access }, changes);
  const running = tool.hasOwnTimeout ? run(signal) : withDeadline(run, signal);
  const result = await running.catch((error) => {
    if (tool.resumable && signal.aborted) throw error;
    return resultOfError(error, scope);
  });

  // The disk says what changed, whatever the tool reported. An editor buffer cannot, as the user types in it too.
  const appliedChanges = changes.filter((change) => (change.inEditor ? !result.code : hasChangedOnDisk(change)));
  const changed = appliedChanges.map(({ path }) => path);
  const diff = diffOf(appliedChanges, scope);
  const fullResult: CallResult = {
    status: 'completed',
    diff,
    ...result,
    changed: changed.length > 0 ? changed : undefined,
  };
  return afterCall({ request, result: fullResult, changes: appliedChanges }, scope);
}

function hasChangedOnDisk({ path, before }: FileChange): boolean {
  try {
    return !fileHolds(path, before);
  } catch {
    return true;
  }
}

async function describeWrite({ path, before, after, inEditor }: FileChange) {
  const mode = before && (statSync(path, { throwIfNoEntry: false })?.mode ?? 0o644) & 0o7777;
  return { path, inEditor, before: before && (await digestInSlices(before)), after: await digestInSlices(after), mode };
}

/** Rejects at the deadline or on a cancel, even if the tool ignores its signal. */
function withDeadline(run: (signal: AbortSignal) => Promise<ToolResult>, outer: AbortSignal): Promise<ToolResult> {
  return new Promise((resolve, reject) => {
    const controller = new AbortController();
    const stop = (reason: unknown): void => {
      reject(reason);
      controller.abort(reason);
    };
    const cancel = (): void => stop(outer.reason);
    const timeOut = (): void =>
      stop(new ToolError('TIMED_OUT', `Stopped after ${DEADLINE_MS / 1000} s. Ask for less.`));
    const timer = setTimeout(timeOut, DEADLINE_MS);
    outer.addEventListener('abort', cancel);
    void run(controller.signal)
      .then(resolve, reject)
      .finally(() => {
        clearTimeout(timer);
        outer.removeEventListener('abort', cancel);
      });
  });
}

/** Converts an exception to a call's result. An error that must stop the whole turn is rethrown. */
function resultOfError(error: unknown, { call, signal, daemon }: CallScope): CallResult {
  if (signal.aborted && call.started)
    return { status: 'cancelled', code: 'ABORTED', text: 'Stopped before it finished.' };
  if (signal.aborted || TetherError.codeOf(error) === 'DISK_FULL') throw error;
  if (isDiskFull(error))
    return { status: 'failed', code: 'DISK_FULL', text: 'The disk was full, so nothing was done. Try it again.' };
  const hasCode = error instanceof ToolError || error instanceof FileError;
  const code = hasCode ? error.code : (TetherError.codeOf(error) ?? errnoOf(error));
  if (code === undefined) daemon.report(error);
  return { status: 'failed', code: code ?? 'TOOL_FAILED', text: messageOf(error) };
}

/** Tells the model where a call differs from what its own history shows. */
function notesOn({ rewritten, redactions, started }: CallState): string[] {
  const notes: string[] = [];
  if (rewritten) notes.push(`[A hook changed the arguments to: ${head(rewritten.arguments, KiB)}]`);
  if (redactions && started) notes.push(`[It ran as you sent it. Your copy shows ${REDACTED} where it held a key.]`);
  return notes;
}

export function finishCall(scope: CallScope, result: CallResult, guards?: Guards): void {
  const { session, call } = scope;
  withdrawApproval(session, call);
  const whole = [result.text, ...userEditNote(scope, result)].join('\n');
  const text = [truncateResult(whole, scope), ...notesOn(call)].join('\n');
  session.append({ type: 'call/finished', call: call.itemId, ...result, text });
  if (call.effect === 'execute' || call.effect === 'control') scope.jobs.release(call.itemId);
  guards?.record(call, result);
  if (result.code === 'DISK_FULL')
    throw new TetherError('DISK_FULL', `The disk was too full for: ${call.title}. Free some space.`);
}

/** Gives a result, without running it, to each unfinished call for which `resultOf` has one. */
export function closeCalls(session: Session, resultOf: (call: CallState) => CallResult | undefined): void {
  for (const call of session.state.unfinishedCalls) {
    const result = resultOf(call);
    if (!result) continue;
    withdrawApproval(session, call);
    session.append({ type: 'call/finished', call: call.itemId, ...result });
  }
}

function withdrawApproval(session: Session, call: CallState): void {
  const ownQuestion = session.state.questionsOfCommands.find(
    (each) => each.call === call.itemId && each.kind === 'question',
  );
  const approval = call.approvals.find(({ answer }) => !answer) ?? ownQuestion;
  if (approval) session.append({ type: 'approval/answered', approvalId: approval.approvalId, decision: 'cancel' });
}
