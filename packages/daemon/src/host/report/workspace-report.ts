// Sums up a workspace's sessions from its store. It loads no session and writes nothing.
import { setImmediate } from 'node:timers/promises';
import { KiB, MiB, type SessionReport, type WorkspaceReport } from '@tether/protocol';
import { netChanges, summarizeChanges } from '../../core/changes/diff.ts';
import { ChangeHistory } from '../../core/session/change-history.ts';
import { parseEvent } from '../../core/session/history.ts';
import type { SessionStore } from '../../core/session/session.ts';
import { head } from '../../platform/text.ts';
import { EXPECTS_WORK } from '../recovery/auto-sessions.ts';
import { Activity } from './activity.ts';
import { type CheckRun, summarizeChecks } from './checks.ts';
import { standingOf, waitingFor } from './standing.ts';

type Store = Pick<SessionStore, 'log' | 'index' | 'blobs'>;

interface Request {
  workspace: string;
  since: number;
  daemonRunning: boolean;
}

const MAX_FILES = 200;
const MAX_LISTED = 20;
const ANSWER_BYTES = 2 * KiB;
const CHANGE_EVENTS = ['files/changed', 'rewind/started', 'rewind/ended'];

async function readActivity({ log }: Store, sessionId: string, since: number): Promise<Activity> {
  const activity = new Activity(since);
  while (true) {
    const events = log.replay(sessionId, activity.view.seq, MiB);
    if (events.length === 0) return activity;
    for (const event of events) activity.add(event);
    // A daemon's sessions must not wait while a long log is read.
    await setImmediate();
  }
}

function readChanges(store: Store, sessionId: string, since: number) {
  const history = new ChangeHistory();
  let earlierCount = 0;
  let lastChangeAt = 0;
  for (const row of store.log.ofTypes(sessionId, CHANGE_EVENTS)) {
    const event = parseEvent(row);
    if (!event) continue;
    history.apply(event);
    if (event.time < since) earlierCount = history.changes.length;
    if ('changes' in event && event.changes.length > 0) lastChangeAt = event.time;
  }
  const changes = history.changes.slice(earlierCount).filter(({ undoneBy }) => undoneBy === undefined);
  return { files: summarizeChanges(store, changes, MAX_FILES), fileCount: netChanges(changes).size, lastChangeAt };
}

async function checksOfChildren(store: Store, parent: Activity, since: number): Promise<CheckRun[]> {
  const runs: CheckRun[][] = [];
  for (const { sessionId, title } of parent.children.values()) {
    const child = await readActivity(store, sessionId, since);
    runs.push(child.checks.map((run) => ({ ...run, child: title })));
    runs.push(await checksOfChildren(store, child, since));
  }
  return runs.flat();
}

async function reportOnSession(store: Store, sessionId: string, request: Request): Promise<SessionReport> {
  const { workspace, since, daemonRunning } = request;
  const activity = await readActivity(store, sessionId, since);
  const { view, lastEventAt, answer, usage, unpriced, recoveries } = activity;
  const standing = standingOf(activity, daemonRunning);
  const { lastChangeAt, ...changes } = readChanges(store, sessionId, since);
  const checks = [...activity.checks, ...(await checksOfChildren(store, activity, since))];
  const turns: Record<string, number> = {};
  for (const status of activity.turnStatuses.values()) turns[status] = (turns[status] ?? 0) + 1;
  const warnings = [...activity.warnings].map(([text, time]) => ({ time, text })).sort((a, b) => a.time - b.time);
  return {
    sessionId,
    title: view.state.title,
    root: view.state.worktree ?? workspace,
    lastEventAt,
    ...standing,
    answer: answer && head(answer, ANSWER_BYTES),
    goal: view.state.goal,
    turns,
    ...changes,
    checks: summarizeChecks(checks, lastChangeAt).slice(-MAX_LISTED),
    usage,
    unpriced,
    recoveries,
    children: [...activity.children.values()].map(({ sessionId, title, status }) => ({ sessionId, title, status })),
    jobs: view.ordered().flatMap((item) => (item.kind === 'job' ? { jobId: item.id, title: item.title } : [])),
    warnings: warnings.slice(-MAX_LISTED),
    waiting: waitingFor(sessionId, activity, standing),
  };
}

export async function reportOnWorkspace(store: Store, request: Request): Promise<WorkspaceReport> {
  const { workspace, since, daemonRunning } = request;
  const sessions: SessionReport[] = [];
  for (const id of store.index.recentOrUnfinishedRoots(since, EXPECTS_WORK))
    sessions.push(await reportOnSession(store, id, request));
  return { workspace, daemonRunning, sessions };
}
