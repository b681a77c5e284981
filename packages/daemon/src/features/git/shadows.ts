// Keeps the workspace's shadows, knows which sessions use each, and holds the notes that are due to those sessions.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '@tether/protocol';
import * as z from 'zod';
import type { Daemon, Scope } from '../../core/scope.ts';
import { namesIn, realPath } from '../../platform/fs/paths.ts';
import { readTextOrEmpty } from '../../platform/fs/text-file.ts';
import { systemProgram } from '../../platform/process/programs.ts';
import { mayShow } from '../permissions/index.ts';
import type { Repository } from './layout.ts';
import { Shadow } from './shadow.ts';
import type { Occasion } from './transfer.ts';

/** What a later daemon needs in order to finish the imports of this one. */
const StoredShadow = z.object({
  /** The boot of the machine during which the shadow was made. */
  bootId: z.string(),
  repository: z.object({ common: z.string(), checkouts: z.array(z.object({ root: z.string(), prefix: z.string() })) }),
  /** For each session that uses the shadow, its calls whose command lines delete refs. */
  sessions: z.record(z.string(), z.array(z.string())),
});

interface UsedShadow {
  shadow: Shadow;
  sessions: z.infer<typeof StoredShadow>['sessions'];
  /** The sessions that last ran commands on it. They are told what becomes of changes that had to wait. */
  lastUsers?: string[];
}

/** A command that is about to start, or whose end is being reported. */
export interface Boundary {
  scope: Scope;
  call: string;
  hasEnded?: boolean;
  /** The command's job, if all of its processes are gone. The log still has that job as running. */
  endedJob?: string;
}

const RECORD_FILE = 'record.json';
const MAX_NOTES = 8;

const shadowsDir = ({ places }: Daemon): string => join(realPath(places.stateDir), 'git');

const currentBootId = (): string => readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();

/** The record of a shadow that can be trusted. A power cut may have damaged any of an earlier boot. */
function readRecord(dir: string): z.infer<typeof StoredShadow> | undefined {
  try {
    const record = StoredShadow.safeParse(JSON.parse(readTextOrEmpty(join(dir, RECORD_FILE)))).data;
    return record?.bootId === currentBootId() ? record : undefined;
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/** The calls whose commands run in a session, apart from the command at the boundary. */
function runningCalls({ session, jobs }: Scope, boundary?: Boundary): string[] {
  const own = boundary?.scope.session === session ? boundary : undefined;
  const started = session.state.unfinishedCalls.filter(({ started, effect }) => started && effect === 'execute');
  return [
    ...started.map(({ itemId }) => itemId).filter((call) => call !== own?.call),
    ...jobs.running.filter(({ jobId }) => jobId !== own?.endedJob).map(({ call }) => call),
  ];
}

function hasEnded(sessionId: string, call: string, boundary: Boundary): boolean {
  const agent = boundary.scope.daemon.agents.find(({ session }) => session.id === sessionId);
  if (!agent) return true;
  // A call that types into a job is given its permission before it starts.
  const isWaiting = agent.session.state.unfinishedCalls.some(({ itemId, started }) => itemId === call && !started);
  return !isWaiting && !runningCalls(agent, boundary).includes(call);
}

export class Shadows {
  private used?: Map<string, UsedShadow>;
  private readonly notes = new Map<string, Set<string>>();

  /** The shadow of a repository, brought up to date for a command. There is none if that fails, or without git. */
  async open(repository: Repository, deletesRefs: boolean, boundary: Boundary): Promise<Shadow | undefined> {
    const { daemon, session } = boundary.scope;
    const id = createHash('sha256').update(JSON.stringify(repository)).digest('hex').slice(0, 16);
    const used = this.all(daemon).get(id) ?? this.add(daemon, id, { repository, sessions: {} });
    if (!used) return undefined;
    if (!used.sessions[session.id]) this.setCalls(used, session.id, []);
    const isInStep = await this.syncAtBoundary(used, boundary);
    if (deletesRefs) this.allowDeleting(used, boundary);
    return isInStep ? used.shadow : undefined;
  }

  /** Does the same for text that is about to be typed into a job, which has its shadows already. */
  async beforeTyping(deletesRefs: boolean, boundary: Boundary): Promise<void> {
    for (const used of this.usedBy(boundary.scope)) {
      await this.sync(boundary.scope.daemon, used);
      if (deletesRefs) this.allowDeleting(used, boundary);
    }
  }

  /** Imports what a session's command has done. */
  async afterCommand(boundary: Boundary): Promise<void> {
    // A shadow of a workspace that has since been renamed has nothing to import into.
    for (const used of this.usedBy(boundary.scope).filter(({ shadow }) => existsSync(shadow.real.path)))
      await this.syncAtBoundary(used, { ...boundary, hasEnded: true });
  }

  /** Imports what jobs have done so far, and shows them what the user has done. */
  async catchUp(daemon: Daemon, scope?: Scope): Promise<void> {
    for (const used of scope ? this.usedBy(scope) : [...this.all(daemon).values()])
      if (existsSync(used.shadow.real.path)) await this.sync(daemon, used);
  }

  note(sessionId: string, text: string): void {
    const notes = this.notes.get(sessionId) ?? new Set();
    if (notes.size < MAX_NOTES) this.notes.set(sessionId, notes.add(`[Git: ${text}]`));
  }

  takeNotes(sessionId: string): string[] {
    const notes = [...(this.notes.get(sessionId) ?? [])];
    this.notes.delete(sessionId);
    return notes;
  }

  /** Deletes the shadows that no session is left to use, once they hold nothing that is not imported. */
  async cleanUp(daemon: Daemon): Promise<void> {
    for (const [id, used] of this.all(daemon)) {
      const { shadow } = used;
      const isGone = !existsSync(shadow.real.path);
      const isImported = isGone || ((await this.sync(daemon, used)) && !shadow.isBehind);
      const hasUsers = Object.keys(used.sessions).some((sessionId) => daemon.store.index.has(sessionId));
      if (!isImported || (hasUsers && !isGone)) continue;
      this.all(daemon).delete(id);
      await shadow.inTurn(async () => rmSync(shadow.dir, { recursive: true, force: true }));
    }
  }

  /**
   * Permission to delete refs ends with the command, once its changes have been imported. That import may have had to
   * wait for a lock, so the ended commands of every session are looked for each time.
   */
  private async syncAtBoundary(used: UsedShadow, boundary: Boundary): Promise<boolean> {
    const { daemon } = boundary.scope;
    const ended = Object.entries(used.sessions).flatMap(([sessionId, calls]) =>
      calls.filter((call) => hasEnded(sessionId, call, boundary)).map((call) => ({ sessionId, call })),
    );
    const isInStep = await this.sync(daemon, used, boundary);
    if (!isInStep || used.shadow.isBehind) return isInStep;
    for (const { sessionId, call } of ended)
      this.setCalls(used, sessionId, used.sessions[sessionId]?.filter((each) => each !== call) ?? []);
    return true;
  }

  private async sync(daemon: Daemon, used: UsedShadow, boundary?: Boundary): Promise<boolean> {
    const agents = (): Scope[] => daemon.agents.filter(({ session }) => used.sessions[session.id]);
    const isBusy = (agent: Scope): boolean => runningCalls(agent, boundary).length > 0;
    const involved = (): Scope[] => [...(boundary ? [boundary.scope] : []), ...agents().filter(isBusy)];
    const occasion = (): Occasion => ({
      undoesRefused: boundary !== undefined,
      isIdle: boundary !== undefined && !agents().some(isBusy),
      mayDeleteRefs: Object.values(used.sessions).some((calls) => calls.length > 0),
      isHidden: (path) => agents().some((agent) => !mayShow(path, agent)),
    });
    const tell = (notes: string[]): void => {
      const users = involved().map(({ session }) => session.id);
      if (users.length > 0) used.lastUsers = users;
      // They have been told already that the changes are waiting.
      else if (used.shadow.isBehind) return;
      for (const text of notes) for (const sessionId of used.lastUsers ?? []) this.note(sessionId, text);
    };
    try {
      tell(await used.shadow.sync(occasion, boundary?.hasEnded));
      return true;
    } catch (error) {
      tell([`The repository cannot be changed from the sandbox for now: ${messageOf(error)}.`]);
      return false;
    }
  }

  private usedBy({ daemon, session }: Scope): UsedShadow[] {
    return [...this.all(daemon).values()].filter(({ sessions }) => sessions[session.id]);
  }

  private all(daemon: Daemon): Map<string, UsedShadow> {
    if (this.used) return this.used;
    this.used = new Map();
    for (const id of namesIn(shadowsDir(daemon))) {
      const dir = join(shadowsDir(daemon), id);
      const record = readRecord(dir);
      if (record) this.add(daemon, id, record);
      // The damage would look like a command's work, and be imported.
      else rmSync(dir, { recursive: true, force: true });
    }
    return this.used;
  }

  private add(
    daemon: Daemon,
    id: string,
    { repository, sessions }: Omit<z.infer<typeof StoredShadow>, 'bootId'>,
  ): UsedShadow | undefined {
    const { workspace } = daemon.places;
    const git = systemProgram('git', workspace);
    if (!git) return undefined;
    const used = { shadow: new Shadow(join(shadowsDir(daemon), id), repository, git, workspace), sessions };
    this.all(daemon).set(id, used);
    return used;
  }

  private allowDeleting(used: UsedShadow, { scope: { session }, call }: Boundary): void {
    this.setCalls(used, session.id, [...(used.sessions[session.id] ?? []), call]);
  }

  private setCalls({ shadow, sessions }: UsedShadow, sessionId: string, calls: string[]): void {
    sessions[sessionId] = calls;
    const path = join(shadow.dir, RECORD_FILE);
    mkdirSync(shadow.dir, { recursive: true, mode: 0o700 });
    writeFileSync(`${path}.new`, JSON.stringify({ bootId: currentBootId(), repository: shadow.repository, sessions }));
    renameSync(`${path}.new`, path);
  }
}
