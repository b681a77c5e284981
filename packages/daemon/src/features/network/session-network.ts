// The daemon's side of one session's network: it holds the relay, and exchanges connections with it.
import { once, setMaxListeners } from 'node:events';
import { closeSync, openSync, rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import type { Holder } from '../../platform/sandbox/holder.ts';
import { accept, call, DAEMON_SOCKET, RELAY_SOCKET, type RelaySettings, readMessage, type ToDaemon } from './link.ts';
import { type Listener, listenersBeside } from './listeners.ts';

/** Past this number, the relay holds further connections until some have closed. */
const MAX_CONNECTIONS = 512;

export type ConnectionHandler = (socket: Socket, message: ToDaemon, network: SessionNetwork) => Promise<void>;

export class SessionNetwork {
  private readonly server = createServer({ allowHalfOpen: true });
  private readonly closing = new AbortController();
  /** Naming the relay's folder by a descriptor keeps the sockets' paths within the kernel's limit of 108 bytes. */
  private readonly folderDescriptor: number;
  private sentSettings?: string;

  private constructor(readonly holder: Holder) {
    this.folderDescriptor = openSync(holder.folder, 'r');
    setMaxListeners(0, this.closing.signal);
  }

  /** Starts to take the connections that commands make to the relay. */
  static async serve(holder: Holder, onConnection: ConnectionHandler): Promise<SessionNetwork> {
    const network = new SessionNetwork(holder);
    const { server } = network;
    server.maxConnections = MAX_CONNECTIONS;
    server.on('connection', (socket) => {
      readMessage<ToDaemon>(socket)
        .then((message) => {
          accept(socket);
          return onConnection(socket, message, network);
        })
        .catch(() => socket.destroy());
    });
    const path = network.pathOf(DAEMON_SOCKET);
    rmSync(path, { force: true });
    await once(server.listen(path), 'listening');
    return network;
  }

  /** It is aborted when the daemon lets go of the network. */
  get signal(): AbortSignal {
    return this.closing.signal;
  }

  listeners(): Listener[] {
    return listenersBeside(this.holder.pid);
  }

  async configure(settings: RelaySettings): Promise<void> {
    const text = JSON.stringify(settings);
    // A local port that one of the session's servers had last time may be free now.
    if (text === this.sentSettings && settings.localPorts.length === 0) return;
    (await call(this.pathOf(RELAY_SOCKET), { type: 'configure', settings })).destroy();
    this.sentSettings = text;
  }

  /** Connects to a server in the session's network. */
  async connect({ address, port }: Listener): Promise<Socket> {
    this.signal.throwIfAborted();
    return call(this.pathOf(RELAY_SOCKET), { type: 'connect', address, port });
  }

  /** The network itself stays for as long as a command uses it. */
  close(): void {
    if (this.signal.aborted) return;
    this.closing.abort();
    this.server.close();
    closeSync(this.folderDescriptor);
    this.holder.release();
  }

  private pathOf(name: string): string {
    return `/proc/self/fd/${this.folderDescriptor}/${name}`;
  }
}
