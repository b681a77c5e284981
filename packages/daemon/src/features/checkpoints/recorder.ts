// Records which files each tool call and background job changes.

import type { Tracker, Writer } from '../../core/changes/tracker.ts';
import {
  type Content,
  canCheckpoint,
  containsSecret,
  contentAt,
  lstatOf,
  modeOf,
  prepareContents,
  SYMLINK_MODE,
  sameVersion,
  versionInSlices,
} from '../../core/changes/versions.ts';
import type { LoopHooks } from '../../core/feature.ts';
import { parentOf } from '../../core/loop/lineage.ts';
import { asRewritten } from '../../core/loop/tool-lookup.ts';
import { rootOf, type Scope } from '../../core/scope.ts';
import type { Change } from '../../core/session/events.ts';
import type { Session } from '../../core/session/session.ts';
import type { CallScope } from '../../core/tool.ts';
import { digestInSlices, fileHolds } from '../../platform/fs/content.ts';
import { isInside } from '../../platform/fs/paths.ts';
import type { FileChange } from '../../platform/fs/safe-write.ts';
import { Pacer } from '../../platform/pacer.ts';
import { onlyReads, parseScript } from '../permissions/index.ts';
import { resumeRewind } from './rewind.ts';

function mayWrite(command: unknown): boolean {
  if (typeof command !== 'string') return true;
  const { commands, writes } = parseScript(command);
  return writes.length > 0 || !commands.every(onlyReads);
}

function trackerOf(scope: Scope): Tracker {
  return scope.daemon.trackers.of(rootOf(scope));
}

function writerKey(session: Session, callId: string): string {
  return `${session.id} ${callId}`;
}

/**
 * A crash makes the tracker forget what file tools wrote while a command ran, so it finds those changes again. They are
 * known by the log, whose changes to the file lead from the same old version to the same new one.
 */
function withoutRecorded(found: Change[], { daemon }: Scope): Change[] {
  const recorded = new Map<string, Change[]>(found.flatMap(({ path, uncertain }) => (uncertain ? [[path, []]] : [])));
  if (recorded.size === 0) return found;
  for (const { session } of daemon.agents)
    for (const change of session.state.changeHistory.changes)
      if (!change.uncertain && !change.undoneBy) recorded.get(change.path)?.push(change);
  return found.filter(({ path, before, after }) => {
    const known = recorded.get(path) ?? [];
    const start = known.findLastIndex((change) => sameVersion(change.before, before));
    return start < 0 || !known.slice(start).some((change) => sameVersion(change.after, after));
  });
}

/** No change is attributed to a command that the user ran, but changes that overlap with it become uncertain. */
function writerFor(
  scope: Scope,
  { turn = scope.session.state.turns.length, doubtful = false, byUser = false },
): Writer {
  const { session } = scope;
  const writer: Writer = {
    scope,
    turn,
    othersMayWrite: doubtful,
    ancestor: byUser ? undefined : ancestorWriter(scope, turn),
    record(found, gaps, options) {
      const changes = withoutRecorded(found, scope);
      const known = session.state.changeHistory.gaps.get(turn);
      const hasNews = changes.length > 0 || !known || gaps.some((gap) => !known.has(gap));
      if (hasNews && !byUser && session.store.index.has(session.id))
        session.append({
          type: 'files/changed',
          turn,
          changes,
          gaps,
          unattended: writer.othersMayWrite || undefined,
          ...options,
        });
    },
  };
  return writer;
}

/** A writer for the highest ancestor that shares the session's files, in the turn during which this turn began. */
function ancestorWriter(scope: Scope, turn: number): Writer | undefined {
  const parent = parentOf(scope);
  if (!parent || rootOf(parent) !== rootOf(scope)) return undefined;
  const began = scope.session.state.turns[turn - 1]?.startedAt ?? 0;
  const writer = writerFor(parent, {
    turn: parent.session.state.turns.findLast(({ startedAt }) => startedAt <= began)?.number,
  });
  return writer.ancestor ?? writer;
}

/** A file's content. If it is still what the tool wrote, those bytes are used, as a large file takes long to read again. */
function contentAfter(path: string, written: Buffer | undefined): Content | undefined {
  const stats = written && lstatOf(path);
  return stats?.isFile() && canCheckpoint(stats) && written && fileHolds(path, written)
    ? { bytes: written, mode: modeOf(stats) }
    : contentAt(path);
}

/**
 * Records a file tool's writes as they are on disk, so that a formatting hook's work counts too. After a crash
 * `applied` is absent, and only files that hold exactly what the tool meant to write count.
 */
async function recordWrites({ session, call }: CallScope, applied: FileChange[] | undefined): Promise<void> {
  const { store, state } = session;
  const turn = state.turns.length;
  const changes: Change[] = [];
  const gaps: string[] = [];
  // Every file is read before the first wait, so that what others write later is not taken for the tool's work.
  const found = (call.started?.writes ?? []).flatMap((write) => {
    const written = applied?.find(({ path }) => path === write.path)?.after;
    if (write.inEditor && applied && !written) return [];
    // An edit of a buffer counts as made to the file, so that it can be undone once the user has saved it.
    const buffered = write.inEditor && applied;
    return { ...write, buffered, content: buffered ? undefined : contentAfter(write.path, written) };
  });
  for (const { path, before, after, mode = 0o644, buffered, content } of found) {
    const now = buffered ? { digest: after, mode } : await versionInSlices(content);
    if (now?.digest === before || now?.mode === SYMLINK_MODE || (!applied && now?.digest !== after)) continue;
    if (containsSecret(store, content?.bytes) || (before && !store.blobs.has(before)))
      gaps.push(`${path} (it holds a key)`);
    else {
      if (now && content) store.blobs.put(session.id, turn, [await store.blobs.prepare(now.digest, content.bytes)]);
      changes.push({ path, before: before ? { digest: before, mode } : undefined, after: now });
    }
  }
  const event = { type: 'files/changed', turn, call: call.itemId, changes } as const;
  if (gaps.length > 0) session.append({ ...event, gaps });
  else if (changes.length > 0) session.append(event);
}

/** Saves what a file tool is about to replace, and takes a snapshot before a command that may write. */
export const saveBeforeCall: LoopHooks['beforeCall'] = async ({ tool, access }, changes, scope) => {
  if (tool.effect === 'read') return;
  const { session, call, daemon } = scope;
  const tracker = trackerOf(scope);
  if (changes.length > 0) {
    const kept = changes
      .flatMap(({ before, after, inEditor }) => (inEditor ? [before, after] : [before]))
      .filter((bytes) => !containsSecret(session.store, bytes));
    const blobs = await prepareContents(session.store, kept);
    const onDisk = changes.filter(({ path, inEditor }) => !inEditor && isInside(path, rootOf(scope)));
    const writes = await Promise.all(
      onDisk.map(async ({ path, before, after }) => ({
        path,
        before: before && (await digestInSlices(before)),
        after: await digestInSlices(after),
      })),
    );
    scope.signal.throwIfAborted();
    const pacer = new Pacer();
    session.store.blobs.put(session.id, session.state.turns.length, blobs);
    await pacer.pause();
    // A write that fell between a rewind's or merge's check of the file and its rename would be lost.
    while (tracker.changing) await tracker.changing;
    scope.signal.throwIfAborted();
    for (const { path, before, after } of writes) tracker.noteWrite(path, before, after);
    tracker.warmUp()?.catch(daemon.report);
  }
  // Text that is typed into a job need not be a shell command, and what changes meanwhile is recorded as for any job.
  const doubtful = access?.kind === 'command' && access.typedInto !== undefined;
  const cannotWrite =
    access?.kind === 'command' && (access.sandbox?.readOnly || !(doubtful || mayWrite(access.command)));
  if ((tool.effect !== 'execute' && access?.kind !== 'command') || cannotWrite) return;
  const snapshotTaken = tracker.snapshot(
    () => scope.signal.aborted || tracker.writers.set(writerKey(session, call.itemId), writerFor(scope, { doubtful })),
  );
  // The first snapshot of a large tree takes longer than a cancel may.
  let done = false;
  void snapshotTaken.catch(daemon.report).finally(() => {
    done = true;
    session.recheckWaiters();
  });
  await session.until(() => done || undefined, scope.signal);
};

/** Records what a call has changed. A command that runs on in the background is recorded when it ends. */
export const recordAfterCall: LoopHooks['afterCall'] = async ({ changes }, scope): Promise<undefined> => {
  const { session, call, jobs } = scope;
  if (call.effect === 'read') return;
  if (call.started?.writes && session.state.changeHistory.recordedCall !== call.itemId)
    await recordWrites(scope, changes);
  const tracker = trackerOf(scope);
  const key = writerKey(session, call.itemId);
  const writer = tracker.writers.get(key);
  if (!writer) return;
  const runningJobs = (): { leftoverFrom?: number }[] => jobs.running.filter((job) => job.call === call.itemId);
  if (runningJobs().some(({ leftoverFrom }) => leftoverFrom === undefined)) writer.othersMayWrite = true;
  else
    await tracker.snapshot(() => {
      if (runningJobs().length > 0) writer.othersMayWrite = true;
      else tracker.writers.delete(key);
    });
};

/** After a restart, finishes any rewind, and watches again the commands that are still running. After a crash, writes have gone unseen. */
export const resumeRecording: LoopHooks['onLoad'] = (scope) => {
  const { session, jobs, wasHandedOver } = scope;
  resumeRewind(scope);
  const watch = (callId: string, command: unknown, options: Parameters<typeof writerFor>[1]): unknown =>
    mayWrite(command) && trackerOf(scope).writers.set(writerKey(session, callId), writerFor(scope, options));
  for (const { itemId, name, started, effect, arguments: args } of session.state.unfinishedCalls.map(asRewritten))
    if (started && effect === 'execute')
      watch(itemId, name === 'bash' ? JSON.parse(args).command : undefined, { doubtful: !wasHandedOver });
  for (const { call, command, turn, byUser } of jobs.running) watch(call, command, { turn, byUser, doubtful: true });
};

/** Registers a background job with the tracker as a possible writer of files, for as long as the job runs. */
export const followJobs: LoopHooks['onEvent'] = (event, _, scope) => {
  if (event.type !== 'job/started' && event.type !== 'job/ended') return;
  const { session, jobs, daemon } = scope;
  const { call, command, byUser } = jobs.get(event.jobId);
  const [tracker, key] = [trackerOf(scope), writerKey(session, call)];
  if (event.type === 'job/started') {
    if (byUser && mayWrite(command)) tracker.writers.set(key, writerFor(scope, { byUser, doubtful: true }));
  } else if (tracker.writers.has(key) && !daemon.stopped && !jobs.running.some((job) => job.call === call))
    tracker.snapshot(() => tracker.writers.delete(key)).catch(daemon.report);
};
