import { setMaxListeners } from 'node:events';
import type { Socket } from 'node:net';
import { setImmediate as nextLoopTurn } from 'node:timers/promises';
import { type Env, LIMITS, type MethodName, messageOf, notInitialized, TetherError, Transport } from '@tether/protocol';
import { methods } from '@tether/protocol/schemas';
import type { CancellationToken } from 'vscode-jsonrpc/node';
import type { MethodHandlers, RequestContext } from '../../core/methods.ts';
import type { Workspace } from '../workspace/workspace.ts';
import type { DaemonLog } from './daemon-log.ts';
import { EditorLink } from './editor-link.ts';
import type { Subscription } from './subscription.ts';
import { unknownParams } from './unknown-params.ts';

/** The host's own handlers also get the connection, which those of features do not need. */
export type Handlers = MethodHandlers<RequestContext & { peer: Peer }>;

/** The Language Server Protocol's number for a request that its sender cancelled. */
const REQUEST_CANCELLED = -32800;

/** These methods change nothing, and after a cancel they could return a partial result that looks complete. */
const DISCARDED_ON_CANCEL: ReadonlySet<string> = new Set(['config/check', 'file/complete']);

/** These methods name a session but do not load it, so they need not wait for a long one to be read. */
const NEEDS_NO_LOAD: ReadonlySet<MethodName> = new Set([
  'session/snapshot',
  'session/subscribe',
  'session/unsubscribe',
  'session/export',
  'session/delete',
  'item/get',
  'item/images',
  'debug/log',
]);

/** How many unknown params of one connection are named in the daemon's log. */
const MAX_LOGGED_PARAMS = 20;

function requestCancelled(): TetherError {
  return Object.assign(new TetherError('CANCELLED', 'The request was cancelled.'), { code: REQUEST_CANCELLED });
}

/** One connected client. Nothing here outlives its connection, and nothing here is needed once that ends. */
export class Peer {
  readonly transport: Transport;
  readonly editor: EditorLink;
  readonly subscriptions = new Map<string, Subscription>();
  /** Resolves when the client has gone and has been answered as far as it can be. */
  readonly closed: Promise<void>;
  initialized = false;
  env?: Env;
  envIsSpare?: boolean;
  watchesWorkspace = false;
  private readonly disconnected = new AbortController();
  /** The open requests, each with the controller that ends it. */
  private readonly pending = new Map<Promise<unknown>, AbortController>();
  /** Set while requests wait for a session to be read. It resolves when the latest of them may be handled. */
  private held?: Promise<void>;
  private dismissed = false;
  private readonly loggedParams = new Set<string>();

  constructor(
    socket: Socket,
    private readonly daemon: Workspace,
    private readonly handlers: Handlers,
    private readonly log: DaemonLog,
  ) {
    this.transport = new Transport(socket, socket, { serving: true });
    this.transport.connection.onRequest((method, params, token) => this.handleRequest(method, params, token));
    this.editor = new EditorLink(this.transport, daemon.editors);
    this.transport.connection.onNotification((method, params) => this.handleNotification(method, params));
    this.closed = this.transport.ended.then(async () => {
      this.disconnect();
      await Promise.allSettled(this.pending.keys());
      await new Promise(setImmediate);
      await this.transport.close();
      this.transport.connection.dispose();
    });
  }

  unsubscribe(sessionId: string): void {
    this.subscriptions.get(sessionId)?.close();
    this.subscriptions.delete(sessionId);
  }

  /** Ends the connection. Requests still open get no answer, so that the client asks the next daemon. */
  dismiss(reason: 'stop' | 'restart'): Promise<void> {
    this.dismissed = true;
    this.transport.notify('daemon/closing', { reason });
    const closing = this.transport.close();
    this.disconnect();
    return closing;
  }

  /** A notification has no answer, so an error in one is sent with a null id. */
  private handleNotification(method: string, params: unknown): void {
    try {
      if (this.initialized && !this.disconnected.signal.aborted) this.editor.receive(method, params);
    } catch (error) {
      if (error instanceof TetherError) this.transport.refuse({ id: null, error });
      else this.daemon.report(error);
    }
  }

  private disconnect(): void {
    this.editor.detach();
    this.disconnected.abort(new TetherError('DAEMON_UNAVAILABLE', 'The connection is closing.'));
    for (const request of this.pending.values()) request.abort(this.disconnected.signal.reason);
    for (const sessionId of this.subscriptions.keys()) this.unsubscribe(sessionId);
  }

  private async handleRequest(method: string, params: unknown, token: CancellationToken): Promise<unknown> {
    this.disconnected.signal.throwIfAborted();
    if (this.pending.size >= LIMITS.pendingRequests) {
      const message = `${LIMITS.pendingRequests} requests are open on this connection. Await some.`;
      throw new TetherError('LIMIT_EXCEEDED', message);
    }
    if (token.isCancellationRequested) throw requestCancelled();
    const request = new AbortController();
    const { signal } = request;
    setMaxListeners(0, signal);
    const cancelListener = token.onCancellationRequested(() => request.abort(requestCancelled()));
    const work = this.dispatch(method, params, signal);
    this.pending.set(work, request);
    try {
      // A handler that ignored the signal has done its work, so its result is still returned.
      const result = await work;
      if (DISCARDED_ON_CANCEL.has(method)) signal.throwIfAborted();
      return result;
    } catch (error) {
      if (error instanceof TetherError) throw error;
      // Libraries throw errors of their own when they are aborted.
      if (token.isCancellationRequested) throw requestCancelled();
      this.daemon.report(error);
      throw new TetherError('INTERNAL_ERROR', `${method} failed: ${messageOf(error)}. See \`tether daemon logs\`.`);
    } finally {
      cancelListener.dispose();
      this.pending.delete(work);
    }
  }

  private async dispatch(method: string, params: unknown, signal: AbortSignal): Promise<unknown> {
    if (!this.initialized && method !== 'initialize') throw notInitialized();
    if (!Object.hasOwn(this.handlers, method)) {
      const message = `There is no method ${method.slice(0, 100)}. The result of initialize lists them.`;
      throw new TetherError('METHOD_NOT_FOUND', message);
    }
    const name = method as MethodName;
    // Params are small, so compiling a parser for them takes longer than it ever saves.
    const parsed = methods[name].params.safeParse(params ?? {}, { jitless: true });
    if (!parsed.success) {
      const problems = parsed.error.issues
        .slice(0, 5)
        .map(({ path, message }) => `${path.join('.') || 'params'}: ${message}`);
      throw new TetherError('INVALID_PARAMS', `Invalid params for ${name}. Correct ${problems.join('; ')}.`);
    }
    this.checkUnknownParams(name, params);
    const { sessionId } = parsed.data as { sessionId?: string };
    const held = this.hold(NEEDS_NO_LOAD.has(name) ? undefined : sessionId);
    if (held) {
      await held;
      // What a client sent before it left still counts. A dismissed one sends it again, to the next daemon.
      if (this.dismissed || signal.reason !== this.disconnected.signal.reason) signal.throwIfAborted();
    }
    const env = this.envFor(name, sessionId);
    return this.handlers[name]?.(parsed.data as never, { daemon: this.daemon, env, signal, peer: this });
  }

  /**
   * A newer client may send params that this daemon does not know, so those are only logged. A known one in another
   * spelling is refused, because the request would do what its sender did not mean, as with `dry_run` for `dryRun`.
   */
  private checkUnknownParams(method: MethodName, params: unknown): void {
    for (const { path, meant } of unknownParams(methods[method].params, params)) {
      if (meant)
        throw new TetherError('INVALID_PARAMS', `Invalid params for ${method}. Correct ${path}: it is spelt ${meant}.`);
      if (this.loggedParams.size >= MAX_LOGGED_PARAMS) continue;
      const line = `ignored the unknown param ${JSON.stringify(path)} of ${method}`;
      if (!this.loggedParams.has(line)) this.log.write(line);
      this.loggedParams.add(line);
    }
  }

  /** Makes a request wait until its session has been read, and behind earlier ones that wait, so that they keep their order. */
  private hold(sessionId: string | undefined): Promise<void> | undefined {
    const preload = sessionId === undefined ? undefined : this.daemon.preload(sessionId);
    if (!preload && !this.held) return undefined;
    // Each request gets a turn of the event loop to itself, as it does when it comes from the connection.
    const held: Promise<void> = Promise.all([this.held, preload]).then(async () => {
      await nextLoopTurn();
      if (this.held === held) this.held = undefined;
    });
    this.held = held;
    return held;
  }

  /** A spare environment must not replace the one that a session got from a terminal in its own project. */
  private envFor(method: MethodName, sessionId: string | undefined): Env | undefined {
    if (!this.envIsSpare || sessionId === undefined || methods[method].access === 'read') return this.env;
    const { agents, environments } = this.daemon;
    const own = agents.find(({ session }) => session.id === sessionId)?.environment ?? environments.lentTo(sessionId);
    return own ?? this.env;
  }
}
