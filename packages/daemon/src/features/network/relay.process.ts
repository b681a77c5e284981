// The one program of Tether's that runs in a session's network. It decides nothing: it passes connections between that
// network and the daemon. It outlives a crashed daemon, and holds new connections until the next one answers.
import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { proxiesOf } from '../../platform/http/proxies.ts';
import {
  accept,
  call,
  connectTcp,
  DAEMON_SOCKET,
  PROXY_PORT,
  RELAY_SOCKET,
  type RelaySettings,
  readMessage,
  splice,
  type ToRelay,
} from './link.ts';

const RETRY_MS = 250;

class Relay {
  private proxies = proxiesOf({});
  private readonly localPorts = new Map<number, Server[]>();

  async start(): Promise<void> {
    const fromDaemon = createServer({ allowHalfOpen: true }, (socket) => {
      this.serveDaemon(socket).catch(() => socket.destroy());
    });
    await once(fromDaemon.listen(RELAY_SOCKET), 'listening');
    // Each command is given an address of its own in 127.0.0.0/8, so the proxy listens on all of them.
    await this.listen('0.0.0.0', PROXY_PORT);
  }

  private async listen(host: string, port: number): Promise<Server> {
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => void this.passToDaemon(socket));
    await once(server.listen({ host, port }), 'listening');
    // Running out of file descriptors fails one connection, and must not end the relay.
    return server.on('error', () => {});
  }

  private async passToDaemon(client: Socket): Promise<void> {
    const { localAddress: address = '', localPort: port = 0 } = client;
    client.on('error', () => {});
    while (!client.destroyed) {
      const daemon = await call(DAEMON_SOCKET, { address, port, proxies: this.proxies }).catch(() => sleep(RETRY_MS));
      if (daemon) return splice(client, daemon);
    }
  }

  private async serveDaemon(socket: Socket): Promise<void> {
    const message = await readMessage<ToRelay>(socket);
    if (message.type === 'configure') {
      await this.configure(message.settings);
      accept(socket);
      socket.end().resume();
      return;
    }
    const server = await connectTcp({ host: message.address, port: message.port });
    accept(socket);
    splice(socket, server);
  }

  private async configure({ localPorts, proxies }: RelaySettings): Promise<void> {
    this.proxies = proxies;
    for (const [port, servers] of this.localPorts) {
      if (localPorts.includes(port)) continue;
      for (const server of servers) server.close();
      this.localPorts.delete(port);
    }
    for (const port of localPorts.filter((each) => !this.localPorts.has(each))) {
      const results = await Promise.allSettled(['127.0.0.1', '::1'].map((host) => this.listen(host, port)));
      const servers = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
      const isTaken = results.some((result) => result.status === 'rejected' && result.reason.code === 'EADDRINUSE');
      // One of the session's own servers has the port, and keeps it. It is tried again before the next command.
      if (isTaken) for (const server of servers) server.close();
      else this.localPorts.set(port, servers);
    }
  }
}

// Relative paths keep the sockets' names within the kernel's limit of 108 bytes.
process.chdir(process.argv[2] ?? '');
void new Relay().start().then(() => {
  process.stdin.on('end', () => process.exit()).resume();
  process.stdout.write('ready\n');
});
