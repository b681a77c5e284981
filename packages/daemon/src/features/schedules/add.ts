// Makes a schedule. What would make every run fail is refused now, while someone is there to read why.

import { createHash, randomUUID } from 'node:crypto';
import { relative } from 'node:path';
import { KiB, type Params, type Settings, TetherError } from '@tether/protocol';
import { offerEnvironment } from '../../core/loop/client-input.ts';
import { lookUpEndpoint, requireKnownCost } from '../../core/loop/model-selection.ts';
import type { RequestContext } from '../../core/methods.ts';
import { type Daemon, rootOf } from '../../core/scope.ts';
import { resolveEndpoint } from '../../platform/model/endpoint.ts';
import { commandProblem } from '../../platform/process/environment.ts';
import { COST_LIMIT, DEFAULT_MAX_TOKENS } from './budget.ts';
import { allowedAccess, deleteScratchSession, openScratchSession } from './check.ts';
import { allSchedules, hasEndedLately, type StoredSchedule, saveSchedule, scheduleById } from './records.ts';
import { lendToSchedule } from './sessions.ts';
import { timingOf } from './timing.ts';

const MAX_SCHEDULES = 100;
const MAX_TEXT_BYTES = 16 * KiB;

type Terms = Params<'schedule/add'>;

function requireRoom(daemon: Daemon): void {
  if (allSchedules(daemon).length >= MAX_SCHEDULES)
    throw new TetherError('LIMIT_EXCEEDED', `A workspace may have ${MAX_SCHEDULES} schedules. Remove one first.`);
  daemon.store.log.db.ensureRoom();
}

function requireStorable({ prompt, check }: Terms, { store }: Daemon): void {
  if ([prompt, check ?? ''].some((text) => Buffer.byteLength(text) > MAX_TEXT_BYTES)) {
    const message = `A schedule's prompt and check may each have ${MAX_TEXT_BYTES / KiB} KiB. Put the text in a file, and name the file.`;
    throw new TetherError('LIMIT_EXCEEDED', message);
  }
  if (check === undefined) return;
  // Secrets are removed from whatever is stored, so a check that holds one would later run without it.
  const holdsKey = store.credentials.redact(check) !== check;
  const problem = holdsKey
    ? 'The check holds a key, which cannot be stored. Put it in a script.'
    : commandProblem(check);
  if (problem) throw new TetherError('INVALID_PARAMS', problem);
}

/** The settings that are stored for new sessions. It throws if a folder is missing. */
function settingsToStore(given: Settings, daemon: Daemon): Settings {
  const { cwd, addDirs } = daemon.settingsForNew(given);
  return { ...given, cwd: relative(daemon.places.workspace, cwd) || '.', addDirs };
}

/** The schedule that these terms would make. It throws if they are wrong, and changes nothing. */
export async function draftSchedule(
  terms: Terms,
  createdBy: StoredSchedule['createdBy'],
  { daemon, env }: Pick<RequestContext, 'daemon' | 'env'>,
): Promise<StoredSchedule> {
  const { prompt, check, sessionId, settings = {}, maxTokens = DEFAULT_MAX_TOKENS, maxCost, maxMinutes } = terms;
  daemon.configuration.reload();
  if (env) daemon.store.credentials.discover(daemon.config, env);
  requireRoom(daemon);
  requireStorable(terms, daemon);
  const given = sessionId === undefined ? undefined : daemon.agent(sessionId).session.state.settings;
  if (given?.relation === 'child') throw new TetherError('INVALID_PARAMS', 'A schedule cannot run in a child session.');
  return {
    id: idOf(terms.requestId ?? randomUUID(), daemon),
    prompt,
    ...(await timingOf(terms, env?.TZ, Date.now())),
    check,
    sessionId,
    settings: given ? undefined : settingsToStore(settings, daemon),
    modelLabel: env && resolveEndpoint({ model: settings.model ?? given?.model }, daemon.config, env).label,
    maxTokens,
    maxCost,
    maxMinutes,
    createdBy,
    firings: 0,
    failures: 0,
  };
}

function idOf(requestId: string, { places }: Daemon): string {
  return createHash('sha256').update(`${places.workspace}\0${requestId}`).digest('hex').slice(0, 8);
}

/** Makes sure that the check may run, and that a limit on cost can be kept. Both questions need a session. */
async function tryOut(
  schedule: StoredSchedule,
  changes: Settings,
  { daemon, env, signal }: RequestContext,
): Promise<void> {
  const { check, maxCost } = schedule;
  if (check === undefined && maxCost === undefined) return;
  try {
    const agent = await openScratchSession(schedule, env ?? {}, daemon, changes);
    if (check !== undefined) allowedAccess(check, agent);
    if (maxCost !== undefined && env) requireKnownCost(await lookUpEndpoint(agent, signal), COST_LIMIT);
  } finally {
    await deleteScratchSession(schedule.id, daemon);
  }
}

/** Resolves once the schedule is on disk. A repeated `requestId` gives the schedule that it made before. */
export async function addSchedule(
  terms: Terms,
  createdBy: StoredSchedule['createdBy'],
  context: RequestContext,
): Promise<StoredSchedule> {
  const { daemon, env } = context;
  const earlier = terms.requestId !== undefined && scheduleById(idOf(terms.requestId, daemon), daemon);
  if (earlier) return earlier;
  const schedule = await draftSchedule(terms, createdBy, context);
  if (hasEndedLately(schedule.id, daemon))
    return { ...daemon.store.credentials.clean(schedule).value, nextAt: undefined };
  const agent = schedule.sessionId === undefined ? undefined : daemon.agent(schedule.sessionId);
  const changes = agent ? daemon.withResolvedFolders(terms.settings ?? {}, rootOf(agent)) : {};
  await tryOut(schedule, changes, context);
  // Other schedules may have been added during each wait. The session is changed last, so that a refusal leaves it alone.
  requireRoom(daemon);
  if (agent) {
    if (!agent.environment || agent.betweenTurns) offerEnvironment(agent, env);
    const recover = changes.recover ?? agent.session.state.settings.recover ?? daemon.config.recover ?? 'auto';
    await daemon.configure(agent.session.id, { ...changes, recover });
    requireRoom(daemon);
  }
  if (env) lendToSchedule(schedule.id, env, daemon);
  saveSchedule(schedule, daemon);
  daemon.wakeUps.refresh();
  return daemon.store.credentials.clean(schedule).value;
}
