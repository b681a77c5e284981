import type { Socket } from 'node:net';
import { finished } from 'node:stream/promises';
import { LIMITS, launchDaemon, PROTOCOL_VERSION, type Result, TetherError, VERSION } from '@tether/protocol';
import { methods } from '@tether/protocol/schemas';
import { findDamageInBackground } from '../../platform/store/check.ts';
import type { Lock } from '../../platform/store/lock.ts';
import { NOTHING_TO_REPAIR, repairStore } from '../../platform/store/repair.ts';
import type { Timers } from '../../platform/timers.ts';
import { sessionsToKeepGoing } from '../recovery/auto-sessions.ts';
import { reportOnWorkspace } from '../report/workspace-report.ts';
import { cleanUp, UNREFERENCED_MS } from '../workspace/clean-up.ts';
import type { WorkspaceFolder } from '../workspace/folder.ts';
import type { Workspace } from '../workspace/workspace.ts';
import { configHandlers } from './config-handlers.ts';
import type { DaemonLog } from './daemon-log.ts';
import type { Hub } from './hub.ts';
import { Listener, refuseConnection } from './listener.ts';
import { type Handlers, Peer } from './peer.ts';
import { sessionHandlers } from './session-handlers.ts';
import { Upgrade } from './upgrade.ts';

interface ServerParts {
  workspace: Workspace;
  folder: WorkspaceFolder;
  lock: Lock;
  hub: Hub;
  log: DaemonLog;
  timers: Timers;
  /** The script that starts a daemon of this version. */
  script: string;
  /** Called when the server has closed. It releases all else that the daemon holds. */
  onClosed(): void;
}

const LONGEST_TICK_MS = 5000;
const FIRST_CLEAN_UP_MS = 60_000;
const CLEAN_UP_MS = 3_600_000;

/** Accepts clients, runs periodic maintenance, and ends the daemon on a stop, on a restart or when it is idle. */
export class Server {
  private readonly listener: Listener;
  private readonly handlers: Handlers;
  private readonly upgrade: Upgrade;
  private readonly startedAt = Date.now();
  private stopping?: Promise<Result<'daemon/stop'>>;
  private restarting?: Promise<Result<'daemon/restart'>>;
  private idleMs = 0;
  /** Set if a client only tidies away an idle daemon, whose schedules must still fire. */
  private keepsWakeUps = false;
  private untilCleanUpMs = FIRST_CLEAN_UP_MS;

  constructor(private readonly parts: ServerParts) {
    const { workspace, script } = parts;
    this.upgrade = new Upgrade(script);
    this.listener = new Listener(workspace.places, (socket) => this.accept(socket));
    this.handlers = {
      ...workspace.features.methods,
      ...sessionHandlers(workspace),
      ...configHandlers(workspace),
      ...this.daemonHandlers(),
    };
  }

  async serve(): Promise<void> {
    await this.listener.listen();
    this.scheduleTick();
  }

  private daemonHandlers(): Handlers {
    const { workspace } = this.parts;
    return {
      initialize: async ({ protocolVersion, env, envIsSpare, installed, capabilities }, { peer }) => {
        if (protocolVersion !== PROTOCOL_VERSION) {
          const message = `This daemon speaks protocol ${PROTOCOL_VERSION}, not ${protocolVersion}. Ask for ${PROTOCOL_VERSION}, or upgrade Tether.`;
          throw new TetherError('UNSUPPORTED_PROTOCOL_VERSION', message);
        }
        // A gateway that a service has started has no variables of the user's to offer.
        const offered = env ?? (envIsSpare ? (await workspace.environments.own()).env : undefined);
        Object.assign(peer, { initialized: true, env: offered, envIsSpare });
        if (capabilities?.editor) peer.editor.attach();
        if (installed) this.upgrade.offer(installed);
        return {
          protocolVersion,
          serverInfo: { name: 'tether', version: VERSION },
          workspace: workspace.places.workspace,
          capabilities: { methods: Object.keys(methods).filter((name) => name in this.handlers) },
        };
      },
      'workspace/subscribe': (_, { peer }) => {
        peer.watchesWorkspace = true;
        return {};
      },
      'workspace/gc': ({ force }) => cleanUp(workspace, 0, force),
      'workspace/repair': () => this.repair(),
      'workspace/report': ({ since }) =>
        reportOnWorkspace(workspace.store, { workspace: workspace.places.workspace, since, daemonRunning: true }),
      'daemon/status': () => ({
        running: true,
        pid: process.pid,
        socket: workspace.places.socket,
        version: VERSION,
        workspace: workspace.places.workspace,
        startedAt: this.startedAt,
        clients: this.parts.hub.peers.size,
        loadedSessions: workspace.agents.length,
        memoryBytes: process.memoryUsage.rss(),
      }),
      'daemon/stop': ({ ifIdle }) =>
        ifIdle && (this.parts.hub.peers.size > 1 || workspace.hasWork)
          ? { stopped: false, interrupted: [], jobs: [] }
          : this.stop('asked to', { keepsWakeUps: ifIdle }),
      'daemon/restart': () => this.restart(),
    };
  }

  private accept(socket: Socket): void {
    if (this.parts.hub.peers.size >= LIMITS.connections) {
      refuseConnection(socket);
      return;
    }
    const peer = new Peer(socket, this.parts.workspace, this.handlers, this.parts.log);
    this.idleMs = 0;
    this.parts.hub.peers.add(peer);
    void peer.closed.finally(() => this.parts.hub.peers.delete(peer));
  }

  private scheduleTick(): void {
    const { idle_exit_seconds, unload_after_seconds } = this.parts.workspace.config.daemon;
    const ms = Math.min(LONGEST_TICK_MS, idle_exit_seconds * 250, unload_after_seconds * 250);
    this.parts.timers.after(ms, () => {
      if (this.stopping) return;
      this.scheduleTick();
      if (!this.restarting) this.tick(ms).catch(this.parts.log.report);
    });
  }

  private async tick(ms: number): Promise<void> {
    const { workspace } = this.parts;
    if (!this.parts.lock.isHeld()) return void (await this.stop('its state folder is gone'));
    this.parts.folder.interruptTurnsIfMoved();
    this.keepStoreInPlace();
    workspace.tick(ms);
    this.idleMs = this.parts.hub.peers.size > 0 || workspace.hasWork ? 0 : this.idleMs + ms;
    if (this.idleMs >= workspace.config.daemon.idle_exit_seconds * 1000) {
      this.parts.log.write('stopping: idle');
      // A client that connects at this very moment starts another daemon.
      return this.exit('restart');
    }
    await this.listener.listen();
    this.untilCleanUpMs -= ms;
    const isIdle = (): boolean =>
      !this.stopping && !this.restarting && !workspace.agents.some((agent) => agent.running);
    for (const upkeep of workspace.features.upkeep) await upkeep.tick?.(workspace, isIdle);
    if (!isIdle()) return;
    if (this.upgrade.takeIfDue()) await this.restart();
    else if (this.untilCleanUpMs <= 0) {
      this.untilCleanUpMs = CLEAN_UP_MS;
      await cleanUp(workspace, UNREFERENCED_MS);
    }
  }

  /** A store that refuses writes reports why on the next request. Its error must not keep an idle daemon running. */
  private keepStoreInPlace(): void {
    try {
      this.parts.workspace.store.log.db.ensureInPlace();
    } catch (error) {
      if (!(error instanceof TetherError)) throw error;
    }
  }

  /** What is in memory may be ahead of the rebuilt store, so a new daemon takes over and goes on from the log. */
  private async repair(): Promise<Result<'workspace/repair'>> {
    const { places, store } = this.parts.workspace;
    this.keepStoreInPlace();
    const damage = await findDamageInBackground(store.log.db.path);
    if (!damage && !store.log.db.refusesWrites) return NOTHING_TO_REPAIR;
    await this.restart();
    // The hand-over comes in the next turn of the event loop, so the successor opens the store only after this.
    store.log.db.close();
    const outcome = repairStore(places, store.log.db.format);
    if (outcome.repaired) this.parts.log.write(`rebuilt the store; the original is ${outcome.original}`);
    return outcome;
  }

  /** Interrupts all work, and then closes. A signal may mean a reboot, so sessions that recover by themselves are spared. */
  async stop(why: string, { isSignal = false, keepsWakeUps = false } = {}): Promise<Result<'daemon/stop'>> {
    if (this.restarting)
      throw new TetherError('DAEMON_UNAVAILABLE', 'The daemon is restarting. Try again in a moment.');
    this.parts.folder.interruptTurnsIfMoved();
    const { workspace } = this.parts;
    this.keepsWakeUps = keepsWakeUps;
    const goesOn = isSignal && sessionsToKeepGoing(workspace).length > 0;
    this.stopping ??= workspace.stop({ sparesAutoSessions: goesOn }).finally(() => {
      this.parts.log.write(`stopping: ${why}`);
      setImmediate(() => void this.exit(goesOn ? 'restart' : 'stop'));
    });
    return this.stopping;
  }

  /** The successor starts first, so that a daemon that cannot be replaced keeps serving. */
  private async restart(): Promise<Result<'daemon/restart'>> {
    if (this.stopping)
      throw new TetherError('DAEMON_UNAVAILABLE', 'The daemon is stopping. Start it again in a moment.');
    const replace = async (): Promise<Result<'daemon/restart'>> => {
      const { workspace, log } = this.parts;
      const successor = await launchDaemon(this.upgrade.script, workspace.places, process.env, { successor: true });
      const { stdin, pid } = successor ?? {};
      if (!stdin || !pid)
        throw new TetherError('DAEMON_UNAVAILABLE', 'No new daemon came up, so this one carries on. Try again.');
      log.write(`handing over to ${pid}`);
      const handOver = (): Promise<void> =>
        finished(stdin.end(JSON.stringify(workspace.handOver())), { readable: false });
      setImmediate(() => void this.exit('restart', handOver));
      return { pid };
    };
    this.restarting ??= replace().catch((error) => {
      this.restarting = undefined;
      throw error;
    });
    return this.restarting;
  }

  /** Running turns are not ended here, because the next daemon resumes them from the log. */
  private async exit(reason: 'stop' | 'restart', handOver?: () => Promise<void>): Promise<void> {
    try {
      const { db } = this.parts.workspace.store.log;
      this.parts.workspace.wakeUps.close({ isStoppedByUser: reason === 'stop' && !this.keepsWakeUps });
      this.listener.close();
      // Whoever asked for the stop may copy the state folder as soon as its connection ends.
      if (reason === 'stop') db.close();
      await Promise.all([...this.parts.hub.peers].map((peer) => peer.dismiss(reason)));
      await handOver?.();
      db.close();
    } catch (error) {
      this.parts.log.report(error);
    }
    this.parts.onClosed();
  }
}
