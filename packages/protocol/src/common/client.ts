import { type CancellationToken, CancellationTokenSource, type MessageConnection, RAL } from 'vscode-jsonrpc';
import { LIMITS, PROTOCOL_VERSION, VERSION } from './constants.ts';
import { frameTooLarge, TetherError } from './errors.ts';
import { checkParamsKnown, explainUnknownMethod } from './older-daemon.ts';
import type {
  EditorNotification,
  EditorNotificationName,
  MethodName,
  Notification,
  NotificationName,
  Params,
  Result,
  SessionEvent,
} from './schemas/index.ts';

/** One open connection to a daemon, over any transport. */
export interface Channel {
  connection: MessageConnection;
  /** Resolves when the connection has ended and its last message has been handled. */
  ended: Promise<void>;
  close(): void;
}

/** Opens channels to a daemon, for example over a Unix socket, ssh or a WebSocket. */
export interface Connector {
  /** Further params for `initialize`. */
  initializeParams?: object;
  /** Yields the channel of each attempt to connect, or undefined if it failed. It throws when it gives up. */
  attempts(reconnecting: boolean): AsyncGenerator<Channel | undefined>;
  /** The client calls this when the daemon announces that another will replace it. */
  expectRestart?(): void;
}

type Listener = (method: string, params: unknown) => void;
type Connected = { channel: Channel; server: Result<'initialize'> };

/** Resending is limited, because the request itself may be what crashes the daemon. */
const MAX_SENDS = 5;
/** These methods get a `requestId`, by which the daemon recognises a request that is sent again. */
export const WITH_REQUEST_ID: MethodName[] = [
  'session/create',
  'review/run',
  'session/prompt',
  'session/steer',
  'session/inject',
  'schedule/add',
  'workflow/run',
];
/** These methods are not resent after a lost connection, because that could do their work twice. */
export const NEVER_RESENT: MethodName[] = [
  'daemon/stop',
  'mcp/add',
  'mcp/remove',
  'daemon/restart',
  'workspace/repair',
  'session/command',
  'session/fork',
  'sandbox/run',
  'session/goal',
  'checkpoint/rewind',
  'worktree/land',
  'hunk/review',
  'job/input',
  'schedule/run',
  'schedule/delete',
];

/** A client for any transport. It reconnects, resubscribes and resends unanswered requests by itself. */
export class ProtocolClient {
  /** Resolves when this client is closed, with the error if one closed it. */
  readonly closed: Promise<Error | undefined>;
  /** The client calls this when the connection is lost, and when it is back. */
  onLink?: (connected: boolean) => void;
  /** Answers the requests that the daemon makes of an editor. */
  onRequest?: (method: string, params: unknown, token: CancellationToken) => unknown;
  private connected: Promise<Connected>;
  private channel?: Channel;
  private initializedChannel?: Channel;
  private resolveClosed: (reason?: Error) => void = () => {};
  private failure?: Error;
  private watchesWorkspace = false;
  /** Counts the requests and connection attempts that have no answer yet. */
  private unanswered = 0;
  private readonly subscriptions = new Map<string, Params<'session/subscribe'>>();
  private readonly listeners = new Set<Listener>();

  constructor(private readonly connector: Connector) {
    this.closed = new Promise((resolve) => {
      this.resolveClosed = resolve;
    });
    this.connected = this.connectOrClose(false);
  }

  /** Returns the daemon's answer to `initialize`, once connected. */
  async ready(): Promise<Result<'initialize'>> {
    return (await this.connected).server;
  }

  /** Aborting `signal` sends `$/cancelRequest`. A request that the daemon then gives up rejects with `CANCELLED`. */
  async request<M extends MethodName>(
    method: M,
    params: Params<M>,
    { signal }: { signal?: AbortSignal } = {},
  ): Promise<Result<M>> {
    const given = (params as { requestId?: string } | undefined)?.requestId;
    const sent = WITH_REQUEST_ID.includes(method)
      ? { ...params, requestId: given ?? RAL().crypto.randomUUID() }
      : params;
    // The daemon rejects an oversized frame before it reads the id, so the request would never be answered.
    const message = JSON.stringify({ jsonrpc: '2.0', id: Number.MAX_SAFE_INTEGER, method, params: sent });
    const bytes = new TextEncoder().encode(message).length;
    if (bytes > LIMITS.frameBytes) throw frameTooLarge(bytes);
    for (let sends = 1; ; sends++) {
      const { channel, server } = await this.connected;
      const { connection } = channel;
      if (this.failure) throw this.failure;
      const version = server.serverInfo?.version ?? VERSION;
      checkParamsKnown(version, method, params);
      if (signal?.aborted) throw new TetherError('CANCELLED', 'The request was cancelled.');
      const cancellation = new CancellationTokenSource();
      const cancel = (): void => cancellation.cancel();
      signal?.addEventListener('abort', cancel);
      try {
        const result: Result<M> = await this.awaitAnswer(connection.sendRequest(method, sent, cancellation.token));
        this.trackSubscription(method, sent);
        return result;
      } catch (error) {
        if (TetherError.codeOf(error)) throw explainUnknownMethod(version, method, error);
        if (this.failure) throw this.failure;
        if (NEVER_RESENT.includes(method) || (sends >= MAX_SENDS && method !== 'session/wait')) {
          const what = method === 'session/command' ? 'the command' : method;
          throw new TetherError(
            'DAEMON_UNAVAILABLE',
            `The connection to the daemon was lost during ${what}, which may have run. Check before you repeat it. If the daemon crashed, \`tether daemon logs\` says why.`,
          );
        }
      } finally {
        signal?.removeEventListener('abort', cancel);
      }
    }
  }

  /** Tells the daemon of an editor's documents. It forgets them with the connection, so open them again in `onLink`. */
  notify<N extends EditorNotificationName>(method: N, params: EditorNotification<N>): void {
    void this.initializedChannel?.connection.sendNotification(method, params);
  }

  /** Returns a function that removes the listener. */
  on<N extends NotificationName>(name: N, listener: (params: Notification<N>) => void): () => void {
    return this.onAny((method, params) => {
      if (method === name) listener(params as Notification<N>);
    });
  }

  onAny(listener: Listener): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Detaches. Whatever the daemon is doing goes on. */
  close(reason?: Error): void {
    this.failure ??= reason ?? new TetherError('DAEMON_UNAVAILABLE', 'This client has been closed.');
    this.channel?.close();
    this.resolveClosed(reason);
  }

  /** Whether an answer or an event is expected from the daemon. */
  protected get isWaiting(): boolean {
    return this.unanswered > 0 || this.subscriptions.size > 0 || this.watchesWorkspace;
  }

  private async awaitAnswer<T>(answer: Promise<T>): Promise<T> {
    this.unanswered++;
    try {
      return await answer;
    } finally {
      this.unanswered--;
    }
  }

  /** Records what to subscribe to again after a reconnect. */
  private trackSubscription(method: MethodName, params: object): void {
    const subscription = params as Params<'session/subscribe'>;
    if (method === 'session/subscribe') this.subscriptions.set(subscription.sessionId, { ...subscription });
    if (method === 'session/unsubscribe') this.subscriptions.delete(subscription.sessionId);
    if (method === 'workspace/subscribe') this.watchesWorkspace = true;
  }

  private receive(method: string, params: unknown): void {
    if (method === 'session/event') {
      const { sessionId, seq } = params as SessionEvent;
      const subscription = this.subscriptions.get(sessionId);
      if (subscription) subscription.afterSeq = seq;
    }
    if (method === 'daemon/closing') {
      const { reason } = params as Notification<'daemon/closing'>;
      if (reason === 'stop') this.failure ??= new TetherError('DAEMON_UNAVAILABLE', 'The daemon was stopped.');
      else this.connector.expectRestart?.();
    }
    for (const listener of this.listeners) listener(method, params);
  }

  private connectOrClose(reconnecting: boolean): Promise<Connected> {
    const connected = this.awaitAnswer(this.connect(reconnecting));
    connected.catch((error: Error) => this.close(error));
    return connected;
  }

  private async connect(reconnecting: boolean): Promise<Connected> {
    for await (const channel of this.connector.attempts(reconnecting)) {
      this.channel = channel;
      const server = this.failure || !channel ? undefined : await this.handshake(channel);
      if (channel && server) return { channel, server };
      if (this.failure) break;
    }
    this.channel?.close();
    throw this.failure;
  }

  /** Initializes a channel and restores the subscriptions. Returns undefined if the daemon goes away meanwhile. */
  private async handshake(channel: Channel): Promise<Result<'initialize'> | undefined> {
    const { connection } = channel;

    connection.onRequest((method, params, token) => {
      if (!this.onRequest) throw new TetherError('METHOD_NOT_FOUND', 'This client is no editor.');
      return this.onRequest(method, params, token);
    });
    connection.onNotification((method, params) => this.receive(method, params));
    void channel.ended.then(() => {
      const established = this.initializedChannel === channel;
      if (established) this.initializedChannel = undefined;
      channel.close();
      if (established) this.onLink?.(false);
      if (this.failure) this.close(this.failure);
      else if (established) this.connected = this.connectOrClose(true);
      // This rejects the pending requests, which then wait for the new connection.
      connection.dispose();
    });
    try {
      const server: Result<'initialize'> = await connection.sendRequest('initialize', {
        protocolVersion: PROTOCOL_VERSION,
        clientInfo: { name: 'tether', version: VERSION },
        ...this.connector.initializeParams,
      });
      if (this.watchesWorkspace) await connection.sendRequest('workspace/subscribe', {});
      for (const [sessionId, subscription] of this.subscriptions) {
        await connection.sendRequest('session/subscribe', subscription).catch((error) => {
          if (TetherError.codeOf(error) !== 'SESSION_NOT_FOUND') throw error;
          this.subscriptions.delete(sessionId);
        });
      }

      this.initializedChannel = channel;
      this.onLink?.(true);
      return server;
    } catch (error) {
      if (TetherError.codeOf(error)) throw error;
      return undefined;
    }
  }
}
