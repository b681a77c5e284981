import { resolve } from 'node:path';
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
  folder = process.cwd();
  private readonly clients: Client[] = [];

  changeFolder(dir: string): void {
    this.folder = resolve(this.folder, dir);
  }

  get places(): Places {
    return placesOf(findWorkspace(this.folder), process.env);
  }

  async connect(options: ConnectOptions = {}): Promise<Client> {
    const client = await connect({
      cwd: this.folder,
      pace: () => stdout.congestion() ?? stderr.congestion(),
      ...options,
    });
    this.clients.push(client);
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
