import { randomUUID } from 'node:crypto';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LIMITS, PROTOCOL_VERSION, VERSION } from './constants.ts';
import { TetherError } from './errors.ts';
import { frameTooLarge } from './frames.ts';
import { launchDaemon, openSocket } from './launch.ts';
import { type Env, findWorkspace, type Places, placesOf } from './paths.ts';
import type { MethodName, Notification, NotificationName, Params, Result, SessionEvent } from './schemas/index.ts';
import { Transport, type TransportOptions } from './transport.ts';

export interface ConnectOptions extends Pick<TransportOptions, 'pace'> {
  /** A folder in the workspace. The current one unless given. */
  cwd?: string;
  /** The workspace's root itself, in place of `cwd`. */
  workspace?: string;
  /** Finds Tether's state, and is sent to the daemon. This process's unless given. */
  env?: Env;
  /** Replaces fields of the `initialize` params. */
  initialize?: Partial<Params<'initialize'>>;
  /** Whether to start a daemon when none runs. True unless given. */
  start?: boolean;
  /** The daemon's script, if it does not lie beside this code. */
  daemon?: string;
}

type Listener = (method: string, params: unknown) => void;

const START_TIMEOUT_MS = 30_000;
const SUCCESSOR_MS = 3000;
/** A request that kills the daemon must not do so for ever. */
const MAX_SENDS = 5;
const INPUTS: ReadonlySet<string> = new Set(['session/prompt', 'session/steer', 'session/inject']);
/** If the connection is lost under one of these, sending it again could do its work twice. */
const SENT_ONCE: ReadonlySet<string> = new Set([
  'daemon/stop',
  'daemon/restart',
  'session/command',
  'session/fork',
  'session/goal',
  'checkpoint/rewind',
]);

/** Finds or starts the workspace's daemon. */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  const client = new Client(options);
  await client.ready();
  return client;
}

/** A connection that outlives daemons: it reconnects, resubscribes and repeats unanswered requests by itself. */
export class Client {
  readonly places: Places;
  /** Resolves when this client is closed; with the reason, unless `close()` did it. */
  readonly closed: Promise<Error | undefined>;
  /** Told when the connection is lost, and when it stands again. */
  onLink?: (connected: boolean) => void;
  private link: Promise<{ transport: Transport; server: Result<'initialize'> }>;
  private socket?: Socket;
  private finish: (reason?: Error) => void = () => {};
  private failure?: Error;
  private watchesWorkspace = false;
  /** Until then a daemon is expected to appear, so none is started. */
  private launchAt = 0;
  private readonly subscriptions = new Map<string, Params<'session/subscribe'>>();
  private readonly listeners = new Set<Listener>();

  constructor(private readonly options: ConnectOptions) {
    this.places = placesOf(
      options.workspace ?? findWorkspace(options.cwd ?? process.cwd()),
      options.env ?? process.env,
    );
    this.closed = new Promise((resolve) => {
      this.finish = resolve;
    });
    this.link = this.relink();
  }

  /** The daemon's answer to `initialize`, once a connection stands. */
  async ready(): Promise<Result<'initialize'>> {
    return (await this.link).server;
  }

  async request<M extends MethodName>(method: M, params: Params<M>): Promise<Result<M>> {
    const sent = INPUTS.has(method) ? { requestId: randomUUID(), ...params } : params;
    // The daemon refuses such a frame before it has seen the id, so this request would never be answered.
    const bytes = Buffer.byteLength(
      JSON.stringify({ jsonrpc: '2.0', id: Number.MAX_SAFE_INTEGER, method, params: sent }),
    );
    if (bytes > LIMITS.frameBytes) throw frameTooLarge(bytes);
    for (let sends = 1; ; sends++) {
      const { transport } = await this.link;
      if (this.failure) throw this.failure;
      try {
        const result: Result<M> = await transport.connection.sendRequest(method, sent);
        this.remember(method, sent);
        return result;
      } catch (error) {
        if (TetherError.codeOf(error)) throw error;
        if (this.failure) throw this.failure;
        if (SENT_ONCE.has(method) || (sends >= MAX_SENDS && method !== 'session/wait')) {
          throw new TetherError(
            'DAEMON_UNAVAILABLE',
            `The daemon went away during ${method}. See \`tether daemon logs\`.`,
          );
        }
      }
    }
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
    this.socket?.destroy();
    this.finish(reason);
  }

  /** The daemon answers a subscription before it sends any of its events. */
  private remember(method: MethodName, params: object): void {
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
      else this.launchAt = performance.now() + SUCCESSOR_MS;
    }
    for (const listener of this.listeners) listener(method, params);
  }

  private relink(): Client['link'] {
    const link = this.dial();
    link.catch((error: Error) => this.close(error));
    return link;
  }

  private async dial(): Client['link'] {
    const { env = process.env, start = true, daemon = join(import.meta.dirname, 'daemon.cjs') } = this.options;
    const deadline = performance.now() + START_TIMEOUT_MS;
    for (let pause = 10; performance.now() < deadline; pause = Math.min(pause * 2, 200)) {
      this.socket = await openSocket(this.places);
      if (this.failure) {
        this.socket?.destroy();
        throw this.failure;
      }
      const link = this.socket && (await this.greet(this.socket, env, daemon));
      if (link) return link;
      if (!start && performance.now() >= this.launchAt)
        throw new TetherError('DAEMON_UNAVAILABLE', 'No daemon is running in this workspace.');
      if (performance.now() >= this.launchAt) {
        if (await launchDaemon(daemon, this.places, env)) continue;
        // Another daemon holds the lock: it is about to listen, or about to exit.
        this.launchAt = performance.now() + 500;
      }
      await sleep(pause);
    }
    throw new TetherError('DAEMON_UNAVAILABLE', `The daemon does not answer. ${this.places.daemonLog} may say why.`);
  }

  /** Resolves with nothing if the daemon goes away meanwhile. */
  private async greet(socket: Socket, env: Env, daemon: string): Promise<Awaited<Client['link']> | undefined> {
    const transport = new Transport(socket, socket, { pace: this.options.pace });
    const { connection } = transport;
    let established = false;
    connection.onNotification((method, params) => this.receive(method, params));
    void transport.ended.then(() => {
      socket.destroy();
      if (established) this.onLink?.(false);
      if (this.failure) this.close(this.failure);
      else if (established) this.link = this.relink();
      // Rejects the pending requests, which then find the new link.
      connection.dispose();
    });
    try {
      const server: Result<'initialize'> = await connection.sendRequest('initialize', {
        protocolVersion: PROTOCOL_VERSION,
        clientInfo: { name: 'tether', version: VERSION },
        env,
        installed: { version: VERSION, daemon },
        ...this.options.initialize,
      });
      if (this.watchesWorkspace) await connection.sendRequest('workspace/subscribe', {});
      for (const [sessionId, subscription] of this.subscriptions) {
        await connection.sendRequest('session/subscribe', subscription).catch((error) => {
          if (TetherError.codeOf(error) !== 'SESSION_NOT_FOUND') throw error;
          this.subscriptions.delete(sessionId);
        });
      }
      established = true;
      this.onLink?.(true);
      return { transport, server };
    } catch (error) {
      if (TetherError.codeOf(error)) throw error;
      return undefined;
    }
  }
}
