import { randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import { errnoOf, messageOf, TetherError } from '@tether/protocol';
import { currentDigest, digestOf } from '../files/content.ts';
import { unifiedDiff } from '../files/diff.ts';
import { FileError } from '../files/file-error.ts';
import { displayPath } from '../files/paths.ts';
import type { FileChange } from '../files/safe-write.ts';
import type { Answer, CallResult, Question } from '../session/events.ts';
import type { Session } from '../session/session.ts';
import type { CallState } from '../session/state.ts';
import { isDiskFull } from '../store/database.ts';
import { bounded, callScope } from './call-scope.ts';
import type { Guards } from './guards.ts';
import {
  type Access,
  type CallRequest,
  type CallScope,
  type Scope,
  ToolError,
  type ToolResult,
  type Verdict,
} from './interfaces.ts';
import { settle } from './settle.ts';
import { validate } from './toolbox.ts';

const MAX_PARALLEL = 10;
const DEADLINE_MS = 120_000;

/** Gives each call of the latest reply its one result. Every effect of every agent passes through here. */
export async function runCalls(scope: Scope, guards: Guards, signal: AbortSignal): Promise<void> {
  for (const batch of batches(scope.session.state.unfinishedCalls)) {
    const admitted: [CallScope, CallRequest][] = [];
    // One at a time, so that a person is asked one thing at a time.
    for (const call of batch) {
      signal.throwIfAborted();
      const each = callScope(scope, call, signal);
      const verdict =
        call.started && call.effect !== 'read'
          ? await settle(each)
          : await admit(each, guards).catch((error) => failure(error, each));
      if ('tool' in verdict) admitted.push([each, verdict]);
      else finish(each, verdict, guards);
    }
    const runs = await Promise.allSettled(
      admitted.map(async ([each, request]) => finish(each, await execute(each, request), guards)),
    );
    for (const run of runs) if (run.status === 'rejected') throw run.reason;
  }
  signal.throwIfAborted();
}

/** Adjacent reads go together, and every other call alone. */
function batches(calls: CallState[]): CallState[][] {
  const all: CallState[][] = [];
  for (const call of calls) {
    const last = all.at(-1);
    if (call.effect === 'read' && last?.[0]?.effect === 'read' && last.length < MAX_PARALLEL) last.push(call);
    else all.push([call]);
  }
  return all;
}

/** Validation, guards, gates and approval. Any of them may answer in the tool's place. */
async function admit(scope: CallScope, guards: Guards): Promise<CallRequest | CallResult> {
  const valid = guards.refusal(scope.call) ?? validate(scope, scope.call);
  if (!('tool' in valid)) return valid;
  const request = { ...valid, access: valid.tool.access?.(valid.args, scope) };

  const verdict = await judge(request, scope);
  if (verdict.decision === 'deny') return { status: 'denied', code: 'DENIED', text: `Not run: ${verdict.reason}` };
  const { tool, args, access } = request;
  const own = tool.question?.(args, scope);
  // A person who has been asked decides, even if the gate has loosened since.
  if (verdict.decision === 'allow' && !own && scope.call.approvals.length === 0) return request;
  if (scope.session.state.settings.unattended) {
    const text =
      'Not run: it needs a person, and none can be asked for you. Go on without it, and say so in your answer.';
    return { status: 'denied', code: 'NEEDS_APPROVAL', text };
  }

  const permission = (): Question => ({
    kind: 'tool',
    title: scope.call.title,
    text: shownOf(access),
    diff: access?.kind === 'patch' ? access.diff : diffOf(tool.preview?.(args, scope) ?? [], scope),
    ...(verdict.decision === 'ask' && { reason: verdict.reason, rules: verdict.rules }),
  });
  const { decision, feedback } = await ask(scope, () => own ?? permission());
  if (decision === 'allow') return request;
  const advice = own ? '' : ' Do not try to get the same effect another way. Go on without it, or ask.';
  const text = `${tool.declined ?? 'Not run: this call was denied.'}${feedback ? ` The reply was: ${feedback}` : advice}`;
  return { status: 'denied', code: 'DENIED', text };
}

/** What a person must see whole, since a title is cut short. */
function shownOf(access: Access | undefined): string | undefined {
  if (access?.kind === 'command') return access.command;
  return access?.kind === 'fetch' ? access.url.href : access?.kind === 'foreign' ? access.shown : undefined;
}

async function judge(request: CallRequest, scope: CallScope): Promise<Verdict> {
  let strictest: Verdict = { decision: 'allow' };
  for (const gate of scope.host.features.gates) {
    const verdict = await gate(request, scope);
    if (verdict.decision === 'deny') return verdict;
    if (strictest.decision === 'allow') strictest = verdict;
  }
  return strictest;
}

/** An approval is an item in the log, so one that an earlier daemon raised is simply waited for again. */
function ask({ session, call, signal }: CallScope, question: () => Question): Promise<Answer> {
  signal.throwIfAborted();
  if (call.approvals.length === 0) {
    session.append({
      type: 'approval/asked',
      approvalId: randomBytes(4).toString('hex'),
      call: call.itemId,
      ...question(),
    });
  }
  return session.until(() => call.approvals[0]?.answer, signal);
}

async function execute(scope: CallScope, request: CallRequest): Promise<CallResult> {
  const { tool, args, access } = request;
  const { session, call, signal } = scope;
  let changes: FileChange[];
  try {
    changes = tool.preview?.(args, scope) ?? [];
  } catch (error) {
    return failure(error, scope);
  }
  const writes = changes.map(({ path, before, after, inEditor }) => ({
    path,
    inEditor,
    before: before && digestOf(before),
    after: digestOf(after),
    mode: before && (statSync(path, { throwIfNoEntry: false })?.mode ?? 0o644) & 0o7777,
  }));
  const durable = tool.effect !== 'read';
  signal.throwIfAborted();
  const { recorder } = scope.host.features;
  if (durable) {
    session.home.log.db.ensureRoom();
    await recorder.before(request, changes, scope);
  }
  session.append(
    { type: 'call/started', call: call.itemId, writes: writes.length > 0 ? writes : undefined },
    { durable },
  );

  const run = async (signal: AbortSignal): Promise<ToolResult> => tool.run(args, { ...scope, signal, access }, changes);
  const result = await (tool.bounds?.time ? run(signal) : underDeadline(run, signal)).catch((error) =>
    failure(error, scope),
  );

  // What happened to the files is read from the files, whatever the tool said. In a buffer, the user types too.
  const changed = writes
    .filter(({ path, before, inEditor }) => (inEditor ? !result.code : currentDigest(path) !== before))
    .map(({ path }) => path);
  const diff = diffOf(
    changes.filter(({ path }) => changed.includes(path)),
    scope,
  );
  const whole: CallResult = { status: 'completed', diff, ...result, changed: changed.length > 0 ? changed : undefined };
  for (const observe of signal.aborted ? [] : scope.host.features.callObservers) {
    const note = await observe(request, whole, scope).catch(scope.host.report);
    if (note) whole.text += `\n${note}`;
  }
  if (durable) await recorder.after(scope, changed).catch(scope.host.report);
  return whole;
}

/** Gives up on the tool at the deadline or at a cancel, whether or not it heeds its signal. */
function underDeadline(run: (signal: AbortSignal) => Promise<ToolResult>, outer: AbortSignal): Promise<ToolResult> {
  return new Promise((resolve, reject) => {
    const controller = new AbortController();
    const stop = (reason: unknown): void => {
      reject(reason);
      controller.abort(reason);
    };
    const cancel = (): void => stop(outer.reason);
    const timer = setTimeout(
      () => stop(new ToolError('TIMED_OUT', `Stopped after ${DEADLINE_MS / 1000} s. Ask for less.`)),
      DEADLINE_MS,
    );
    outer.addEventListener('abort', cancel);
    void run(controller.signal)
      .then(resolve, reject)
      .finally(() => {
        clearTimeout(timer);
        outer.removeEventListener('abort', cancel);
      });
  });
}

/** The result that an exception stands for. What stops the whole turn is thrown on. */
function failure(error: unknown, { call, signal, host }: CallScope): CallResult {
  if (signal.aborted && call.started)
    return { status: 'cancelled', code: 'ABORTED', text: 'Stopped before it finished.' };
  if (signal.aborted || TetherError.codeOf(error) === 'DISK_FULL') throw error;
  if (isDiskFull(error))
    return { status: 'failed', code: 'DISK_FULL', text: 'The disk was full, so nothing was done. Try it again.' };
  const code =
    error instanceof ToolError || error instanceof FileError
      ? error.code
      : (TetherError.codeOf(error) ?? errnoOf(error));
  if (code === undefined) host.report(error);
  return { status: 'failed', code: code ?? 'TOOL_FAILED', text: messageOf(error) };
}

function diffOf(changes: FileChange[], { session }: CallScope): string | undefined {
  const { cwd } = session.state.settings;
  return (
    changes.map(({ path, before, after }) => unifiedDiff(displayPath(path, cwd), before, after)).join('') || undefined
  );
}

export function finish(scope: CallScope, result: CallResult, guards?: Guards): void {
  const { session, call } = scope;
  withdrawApproval(session, call);
  session.append({ type: 'call/finished', call: call.itemId, ...result, text: bounded(result.text, scope) });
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
  const approval = call.approvals.find(({ answer }) => !answer);
  if (approval) session.append({ type: 'approval/answered', approvalId: approval.approvalId, decision: 'cancel' });
}
