import { mkdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import {
  type Env,
  homeOf,
  type Params,
  type Places,
  type Result,
  readWakeTime,
  type Settings,
  TetherError,
  WORKSPACE_FILE,
} from '@tether/protocol';
import { Trackers } from '../../core/changes/tracker.ts';
import type { TurnEnd } from '../../core/feature.ts';
import type { FeatureSet } from '../../core/feature-set.ts';
import { Agent, STOPPED } from '../../core/loop/agent.ts';
import { whatIsMissing } from '../../core/loop/own-environment.ts';
import { type Daemon, rootOf } from '../../core/scope.ts';
import type { Event, SessionSettings } from '../../core/session/events.ts';
import { jobTitle } from '../../core/session/projection.ts';
import { derivedSessionId, newSessionId, Session, type SessionStore } from '../../core/session/session.ts';
import type { Configuration } from '../../platform/config/configuration.ts';
import type { Config } from '../../platform/config/schema.ts';
import { Editors } from '../../platform/editors/editors.ts';
import { Environments, type LentEnvironments, type OwnEnvironment } from '../../platform/environments.ts';
import { isInside, resolvePath } from '../../platform/fs/paths.ts';
import { sessionsDir, spoolDir } from '../../platform/fs/state-folders.ts';
import { readTextOrEmpty } from '../../platform/fs/text-file.ts';
import { HttpClient } from '../../platform/http/client.ts';
import { Catalogue } from '../../platform/model/catalogue/catalogue.ts';
import { ModelRecords } from '../../platform/model/catalogue/model-records.ts';
import { Namespaces } from '../../platform/sandbox/namespaces.ts';
import { SandboxProbe } from '../../platform/sandbox/probe.ts';
import type { Timers } from '../../platform/timers.ts';
import { autoRootOf, EXPECTS_WORK, hasWorkInView } from '../recovery/auto-sessions.ts';
import { WakeUps } from '../recovery/wake-ups.ts';
import type { Watchdog } from '../recovery/watchdog.ts';
import { Preloads } from './preloads.ts';

/** The workspace's sessions. It creates, loads, unloads and deletes them. */
export class Workspace implements Daemon {
  private readonly loaded = new Map<string, { agent: Agent; idleMs: number }>();
  /** The sessions that are about to go on after a crash. The value is set for those that were lent no environment. */
  private readonly crashed = new Map<string, OwnEnvironment | undefined>();
  /** Making a session can take time, in which the request may be repeated. */
  private readonly creating = new Map<string, Promise<Agent>>();
  private readonly preloads: Preloads;
  readonly environments = new Environments();
  readonly wakeUps: WakeUps;
  readonly editors = new Editors();
  readonly http = new HttpClient();
  readonly trackers: Trackers;
  readonly sandbox: SandboxProbe;
  readonly namespaces: Namespaces;
  readonly catalogue: Catalogue;
  stopped = false;
  private sparesAutoSessions = false;

  constructor(
    readonly places: Places,
    readonly store: SessionStore,
    readonly configuration: Configuration,
    readonly features: FeatureSet,
    readonly report: (error: unknown) => void,
    { timers, watchdog }: { timers: Timers; watchdog: Watchdog },
  ) {
    this.wakeUps = new WakeUps(this, timers, watchdog);
    this.preloads = new Preloads(store);
    this.trackers = new Trackers(places);
    this.catalogue = new Catalogue(this.http, store.credentials, new ModelRecords(join(places.stateRoot, 'models')));
    this.sandbox = new SandboxProbe(places.workspace);
    this.namespaces = new Namespaces(places, this.sandbox);
    mkdirSync(spoolDir(places), { recursive: true, mode: 0o700 });
    const marker = join(places.stateDir, WORKSPACE_FILE);
    if (readTextOrEmpty(marker) !== places.workspace)
      writeFileSync(marker, places.workspace, { mode: 0o600, flush: true });
  }

  get config(): Config {
    return this.configuration.current;
  }

  get agents(): Agent[] {
    return [...this.loaded.values()].map(({ agent }) => agent);
  }

  /** Whether a turn, a job, a pending approval or a wake-up keeps the daemon here. */
  get hasWork(): boolean {
    return this.agents.some(isNeeded) || this.wakeUps.hasWork;
  }

  /**
   * Loads the sessions with unfinished work at start-up. After a restart, those whose environment was handed over go on.
   * After a crash, those with `recover = "auto"` do, with what the watchdog has `kept` or else the user's own environment.
   */
  async recover(handedOver: LentEnvironments, kept: LentEnvironments): Promise<void> {
    const { store, environments } = this;
    for (const [id, env] of Object.entries(handedOver)) environments.lend(id, env);
    // The watchdog also keeps the environments of wake-ups. One of a session counts only if that is to recover.
    for (const [id, env] of Object.entries(kept)) if (!store.index.has(id)) environments.lend(id, env);
    // Finding the goals reads every session's row, so it is done only if work was left.
    const goals = readWakeTime(this.places.stateDir) === 0 ? store.index.withFlag(EXPECTS_WORK) : [];
    const unfinished = new Set([...store.index.withOpenItems(), ...goals]);
    for (const id of unfinished) {
      const rootId = !handedOver[id] && hasWorkInView(id, store) && autoRootOf(id, store);
      if (!rootId) continue;
      const lent = kept[rootId] ?? handedOver[rootId] ?? this.wakeUps.environmentFor(rootId);
      if (lent) environments.lend(id, lent);
      this.crashed.set(id, lent ? undefined : await environments.own());
    }
    for (const id of unfinished) {
      try {
        this.agent(id);
      } catch (error) {
        this.report(error);
      }
    }
    this.wakeUps.start();
  }

  handOver(): LentEnvironments {
    const all = this.environments.all();
    for (const { session, environment } of this.agents) if (environment) all[session.id] = environment;
    return all;
  }

  /** The id is derived from `requestId`, so a repeated request finds its session, even after a restart. */
  create(request: Params<'session/create'>): Promise<Agent> {
    const { requestId } = request;
    const id = requestId === undefined ? newSessionId() : derivedSessionId(`${this.places.workspace}\0${requestId}`);
    const creation = this.creating.get(id) ?? this.createOnce(id, request).finally(() => this.creating.delete(id));
    this.creating.set(id, creation);
    return creation;
  }

  settingsForNew(settings: Settings, defaultRecover?: Settings['recover']): SessionSettings {
    this.configuration.reload();
    const { permissions, sandbox } = this.config;
    const cwd = this.places.workspace;
    const defaults = { cwd, mode: 'build', autoApprove: permissions.auto_approve, sandbox: sandbox.mode } as const;
    const recover = settings.recover ?? this.config.recover ?? defaultRecover;
    return { ...defaults, ...this.withResolvedFolders(settings, cwd), ...(recover && { recover }) };
  }

  open(id: string, settings: SessionSettings, firstEvents: Event[] = []): Agent {
    return this.startAgent(Session.create(id, this.store, settings, firstEvents));
  }

  async configure(id: string, settings: Settings): Promise<void> {
    const agent = this.agent(id);
    const { session } = agent;
    const differing = Object.entries(this.withResolvedFolders(settings, rootOf(agent))).filter(
      ([key, value]) => !isDeepStrictEqual(session.state.settings[key as keyof Settings], value),
    );
    if (differing.length === 0) return;
    const changes: Settings = Object.fromEntries(differing);
    for (const beforeConfigure of this.features.hooks('beforeConfigure')) await beforeConfigure(agent, changes);
    session.append({ type: 'session/configured', settings: changes }, { durable: true });
  }

  agent(id: string): Agent {
    const entry = this.loaded.get(id);
    if (!entry) return this.startAgent(this.preloads.take(id) ?? Session.load(id, this.store));
    entry.idleMs = 0;
    return entry.agent;
  }

  /** Reads a long session in slices, so that `agent` need not hold up the others. It returns nothing if there is no need. */
  preload(id: string): Promise<void> | undefined {
    return this.loaded.has(id) ? undefined : this.preloads.start(id);
  }

  ifLoaded(id: string): Agent | undefined {
    return this.loaded.get(id)?.agent;
  }

  unload(id: string): void {
    const agent = this.ifLoaded(id);
    if (agent && !isNeeded(agent) && !agent.stopping && !agent.session.hasWaiters) this.loaded.delete(id);
  }

  async delete(id: string): Promise<void> {
    const { parentId = '' } = this.store.index.head(id).state;
    const agent = this.ifLoaded(id);
    await agent?.cancel();
    for (const childId of this.store.index.childrenOf(id)) await this.delete(childId);
    // Input may start another turn while this one stops.
    while (agent && (agent.running || agent.jobs.running.length > 0 || agent.hasTask))
      await stopTurnAndJobs(agent, { outcome: 'cancelled' });
    this.store.log.delete(id);
    this.preloads.drop(id);
    this.loaded.delete(id);
    this.environments.forget(id);
    rmSync(join(sessionsDir(this.places), id), { recursive: true, force: true });
    agent?.session.recheckWaiters();
    this.store.watchers.deleted(id);
    this.ifLoaded(parentId)?.drive();
  }

  interrupts(sessionId: string): boolean {
    return this.stopped && !(this.sparesAutoSessions && autoRootOf(sessionId, this.store));
  }

  /** Interrupts turns and ends jobs. It can leave alone the sessions that the next daemon is going to continue. */
  async stop({ sparesAutoSessions = false } = {}): Promise<Result<'daemon/stop'>> {
    this.stopped = true;
    this.sparesAutoSessions = sparesAutoSessions;
    const agents = this.agents.filter(({ session }) => this.interrupts(session.id));
    const interrupted = agents.filter((agent) => agent.running).map(({ session }) => session.id);
    const jobs = agents.flatMap(({ session: { id: sessionId, state }, jobs }) => [
      ...state.unfinishedCalls
        .filter((call) => call.started && call.effect === 'execute')
        .map(({ title }) => ({ sessionId, title })),
      ...jobs.running.map((job) => ({ sessionId, jobId: job.jobId, title: jobTitle(job) })),
    ]);
    await Promise.all(agents.map((agent) => stopTurnAndJobs(agent, STOPPED).catch(this.report)));
    return { stopped: true, interrupted, jobs };
  }

  /** Counts time in ticks and not by the clock, so that a laptop's sleep is not idleness. */
  tick(elapsedMs: number): void {
    this.preloads.dropUnused();
    for (const [id, entry] of this.loaded) {
      const { agent } = entry;
      agent.retryPostponed();
      entry.idleMs = isNeeded(agent) || agent.session.hasWaiters ? 0 : entry.idleMs + elapsedMs;
      if (entry.idleMs < this.config.daemon.unload_after_seconds * 1000) continue;
      this.loaded.delete(id);
      if (agent.environment) this.environments.lend(id, agent.environment);
    }
  }

  private async createOnce(id: string, request: Params<'session/create'>): Promise<Agent> {
    if (this.store.index.has(id)) return this.agent(id);
    this.store.log.db.ensureRoom();
    const { requestId, defaultRecover, worktree, base, ...given } = request;
    let settings = this.settingsForNew(given, defaultRecover);
    for (const beforeCreate of this.features.hooks('beforeCreate'))
      settings = await beforeCreate(id, settings, request, this);
    return this.open(id, settings);
  }

  private startAgent(session: Session): Agent {
    const agent = new Agent(session, this);
    const own = this.crashed.get(session.id);
    const crash = this.crashed.delete(session.id) ? { obstacle: own && whatIsMissing(own, agent) } : undefined;
    agent.useEnvironment(own?.env ?? this.environments.lentTo(session.id) ?? this.inheritedEnvironment(session));
    this.environments.forget(session.id);
    this.loaded.set(session.id, { agent, idleMs: 0 });
    agent.recover(crash);
    return agent;
  }

  /** A child takes its first turn with its parent's environment. */
  private inheritedEnvironment({ state: { settings, turns } }: Session): Env | undefined {
    const { relation, parentId } = settings;
    if (relation !== 'child' || !parentId || turns.length > 0) return undefined;
    return this.ifLoaded(parentId)?.environment ?? this.environments.lentTo(parentId);
  }

  withResolvedFolders({ cwd, addDirs, ...settings }: Settings, workspace: string): Settings {
    const folder = (given: string, within: string): string => {
      const path = resolvePath(workspace, homeOf(process.env), given);
      if (isInside(path, within) && statSync(path, { throwIfNoEntry: false })?.isDirectory()) return path;
      const where = within === '/' ? '' : ` in ${within}`;
      throw new TetherError('INVALID_PARAMS', `${path} must be a folder${where}, and is not.`);
    };
    return {
      ...settings,
      ...(cwd !== undefined && { cwd: folder(cwd, workspace) }),
      ...(addDirs && { addDirs: addDirs.map((dir) => folder(dir, '/')) }),
    };
  }
}

function isNeeded(agent: Agent): boolean {
  return agent.hasWork || agent.session.state.pendingApproval !== undefined;
}

async function stopTurnAndJobs(agent: Agent, end: TurnEnd): Promise<void> {
  await agent.stop(end);
  await Promise.all(agent.jobs.running.map(({ jobId }) => agent.jobs.kill(jobId)));
}
