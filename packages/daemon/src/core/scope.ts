// What the code of a feature can reach while it runs: its session, and the daemon around that.

import type { Env, Params, Places, Settings } from '@tether/protocol';
import type { Configuration } from '../platform/config/configuration.ts';
import type { Config } from '../platform/config/schema.ts';
import type { Editors } from '../platform/editors/editors.ts';
import type { Environments } from '../platform/environments.ts';
import { foldersDownTo } from '../platform/fs/paths.ts';
import type { HttpClient } from '../platform/http/client.ts';
import type { Catalogue } from '../platform/model/catalogue/catalogue.ts';
import type { RequestBuilder } from '../platform/model/request.ts';
import type { SandboxSetup } from '../platform/sandbox/bounds.ts';
import type { Namespaces } from '../platform/sandbox/namespaces.ts';
import type { SandboxProbe } from '../platform/sandbox/probe.ts';
import type { Trackers } from './changes/tracker.ts';
import type { FeatureSet } from './feature-set.ts';
import type { Jobs } from './jobs/jobs.ts';
import type { Agent } from './loop/agent.ts';
import { ancestorsOf } from './loop/lineage.ts';
import type { Event, SessionSettings } from './session/events.ts';
import type { Session, SessionStore } from './session/session.ts';

/** What the sessions of one workspace share. `host/workspace/workspace.ts` implements it. */
export interface Daemon {
  /** The workspace's folder, and the folders where Tether keeps its own files. */
  readonly places: Places;
  readonly store: SessionStore;
  readonly configuration: Configuration;
  /** The current settings. */
  readonly config: Config;
  readonly features: FeatureSet;
  readonly editors: Editors;
  readonly environments: Environments;
  readonly wakeUps: { refresh(): void; expectWork(id: string, env: Env): void };
  readonly http: HttpClient;
  readonly trackers: Trackers;
  readonly sandbox: SandboxProbe;
  readonly namespaces: Namespaces;
  /** What is known about each model's limits, price and quirks. */
  readonly catalogue: Catalogue;
  /** Whether the daemon is stopping. */
  readonly stopped: boolean;
  /** Whether the daemon is stopping and ends this session's work, in which case no turn of it may start. */
  interrupts(sessionId: string): boolean;
  /** The sessions that are in memory. */
  readonly agents: Agent[];
  /** Loads the session if it is not in memory. */
  agent(sessionId: string): Agent;
  /** Frees the memory of a session that is done with, unless something needs it. Its environment is not kept. */
  unload(sessionId: string): void;
  /** A new session's settings: those given, with their folders resolved, and the user's defaults for the rest. */
  settingsForNew(given: Settings, defaultRecover?: Settings['recover']): SessionSettings;
  /** The settings with their folders as real paths. It throws if one is missing, or `cwd` is not inside `root`. */
  withResolvedFolders(given: Settings, root: string): Settings;
  /** Makes a session, as a client would. */
  create(request: Params<'session/create'>): Promise<Agent>;
  /** Stores and loads a new session. */
  open(sessionId: string, settings: SessionSettings, firstEvents?: Event[]): Agent;
  /** Changes a session's settings, as a client would. */
  configure(sessionId: string, settings: Settings): Promise<void>;
  /** Cancels a session, ends its jobs, and deletes all that it stored. */
  delete(sessionId: string): Promise<void>;
  /** Logs an error that cannot be thrown to any caller. */
  report(error: unknown): void;
}

/** One session, with all that is needed to work in it. */
export interface Scope {
  readonly daemon: Daemon;
  readonly session: Session;
  readonly jobs: Jobs;
  readonly requests: RequestBuilder;
  /** The environment variables of the client that last prompted. After a crash it is empty until a client comes. */
  readonly env: Env;
}

/** The folder whose files a session works on: its worktree if it has one, and otherwise the workspace. */
export function rootOf({ daemon, session }: Pick<Scope, 'daemon' | 'session'>): string {
  return session.state.settings.worktree ?? daemon.places.workspace;
}

/** The folders from the session's root down to where it works, and down to each file that its model has seen. */
export function enteredFolders(scope: Pick<Scope, 'daemon' | 'session'>): string[] {
  const { settings, folders } = scope.session.state;
  return [...new Set([settings.cwd, ...new Set(folders)].flatMap((dir) => foldersDownTo(dir, rootOf(scope))))];
}

function idAndAncestorIds(store: SessionStore, id: string | undefined): string[] {
  return id && store.index.has(id) ? [id, ...idAndAncestorIds(store, store.index.head(id).state.parentId)] : [];
}

/** What the sandbox needs to know about a session. */
export function sandboxSetupOf(scope: Scope): SandboxSetup {
  const { daemon, session, env } = scope;
  const { addDirs = [], sandbox: mode } = session.state.settings;
  return {
    places: daemon.places,
    probe: daemon.sandbox,
    sessionId: session.id,
    ancestorIds: idAndAncestorIds(daemon.store, session.state.settings.parentId),
    namedFiles: [...ancestorsOf(scope), scope].flatMap(({ session }) => session.state.namedFiles.paths),
    root: rootOf(scope),
    addedFolders: [...daemon.config.sandbox.writable, ...addDirs],
    mode,
    env,
  };
}
