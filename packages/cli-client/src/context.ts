import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import {
  type Client,
  type ConnectOptions,
  connect,
  findWorkspace,
  type Places,
  placesOf,
  TetherError,
} from '@tether/protocol';
import { stderr, stdout } from './output.ts';

/** What every command is given: where it runs, and a way to the daemon. */
export class Context {
  /** The command that leads to another machine, if the workspace is there. */
  via?: string;
  /** Each `-C`, joined. */
  private start = '.';
  private remoteFolder?: string;
  private readonly clients: Client[] = [];

  changeFolder(dir: string): void {
    this.start = /^(\/|~(\/|$))/.test(dir) ? dir : join(this.start, dir);
  }

  /** Absolute, except for a remote folder that no connection has resolved yet. */
  get folder(): string {
    return this.via ? (this.remoteFolder ?? this.start) : resolve(this.start.replace(/^~(?=\/|$)/, homedir));
  }

  get places(): Places {
    return placesOf(findWorkspace(this.folder), process.env);
  }

  async connect(options: ConnectOptions = {}): Promise<Client> {
    const client = await connect({
      cwd: this.folder,
      via: this.via,
      pace: () => stdout.congestion() ?? stderr.congestion(),
      ...options,
    });
    this.clients.push(client);
    this.remoteFolder = (await client.ready()).cwd;
    return client;
  }

  /** Starts nothing. */
  async connectIfRunning(options: ConnectOptions = {}): Promise<Client | undefined> {
    try {
      return await this.connect({ ...options, start: false });
    } catch (error) {
      if (TetherError.codeOf(error) === 'DAEMON_UNAVAILABLE') return undefined;
      throw error;
    }
  }

  close(): void {
    for (const client of this.clients) client.close();
  }
}
