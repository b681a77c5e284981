import { MCP_VARIABLE, messageOf } from '@tether/protocol';
import type { Scope } from '../../core/scope.ts';
import { perSession } from '../../core/session/memo.ts';
import type { ToolSpec } from '../../platform/model/messages.ts';
import type { Supervisor } from '../../platform/process/supervisor.ts';
import { expanded } from './expansion.ts';
import { ServerProcess, type ServerState } from './server.ts';
import { type McpServer, mcpSettings, parseServers } from './settings.ts';
import { prefixOf, type ServerTool } from './specs.ts';

const MAX_REMEMBERED_SERVERS = 256;

/** A session, or a client that has none. */
export type Caller = Pick<Scope, 'daemon' | 'env'> & Partial<Pick<Scope, 'session'>>;

/** The servers that an editor has brought. They stay with a session when another client takes it over. */
const editorServersOf = perSession(() => ({ json: '' }));

/** The definitions that a client brings are `literal`: the client has already expanded their variables. */
type Definition = McpServer & { literal?: boolean };

export function definitionsOf({ daemon, env, session }: Caller): [string, Definition][] {
  const text = env[MCP_VARIABLE] ?? (session && editorServersOf(session).json) ?? '';
  if (session) editorServersOf(session).json = text;
  const all = new Map<string, Definition>(Object.entries(mcpSettings.of(daemon.config).mcp));
  for (const [name, server] of parseServers(text, MCP_VARIABLE).servers) all.set(name, { ...server, literal: true });
  return [...all].filter(([, { enabled }]) => enabled !== false);
}

/** The values of `--name value` and `--name=value`, by their names. */
function optionsIn(args: string[]): Record<string, string> {
  const entries = args.flatMap((word, index) => {
    const [, name, value = args[index + 1]] = /^--([\w-]+)(?:=(.*))?$/s.exec(word) ?? [];
    return name && value && !value.startsWith('-') ? [[name, value]] : [];
  });
  return Object.fromEntries(entries);
}

function filledIn(given: Definition, { daemon, env }: Caller): McpServer {
  const { workspace } = daemon.places;
  return given.literal ? { ...given, cwd: workspace } : expanded(given, workspace, env);
}

/** The key holds the whole definition, so a changed definition is another server, as is an editor's own of the same name. */
function keyOf(name: string, definition: McpServer): string {
  return `mcp ${JSON.stringify([name, definition])}`;
}

/** The definition as the server is started with it. It throws if that names a variable that is not set. */
export function resolved(given: Definition, caller: Caller): McpServer {
  const definition = filledIn(given, caller);
  caller.daemon.store.credentials.discoverAmong({
    ...definition.env,
    ...definition.headers,
    ...Object.fromEntries(URL.parse(definition.url ?? '')?.searchParams ?? []),
    ...optionsIn(definition.args ?? []),
    secret: definition.oauth?.client_secret ?? '',
  });
  return definition;
}

/** The MCP servers that a daemon's sessions share. */
export class ServerPool {
  /** The servers by key, the latest used last. One that was stopped for being idle stays, since its tools are still known. */
  private readonly used = new Map<string, ServerProcess>();

  constructor(private readonly supervisor: Supervisor) {}

  /** Runs `work` with a server, which is started if need be. It throws if the definition names a variable that is not set. */
  use<T>(name: string, given: Definition, caller: Caller, work: (server: ServerProcess) => Promise<T>): Promise<T> {
    const { daemon, env } = caller;
    const definition = resolved(given, caller);
    const key = keyOf(name, definition);
    const create = (): ServerProcess => new ServerProcess(name, definition, daemon);
    return this.supervisor.use(key, create, env, (server) => {
      this.used.delete(key);
      this.used.set(key, server);
      for (const old of [...this.used.keys()].slice(0, -MAX_REMEMBERED_SERVERS)) this.used.delete(old);
      return work(server);
    });
  }

  /** A tool's definition. If its server has not listed its tools since the daemon started, any name is taken on trust. */
  specOf(name: string, caller: Caller): ToolSpec | undefined {
    const entry = definitionsOf(caller).findLast(([server]) => name.startsWith(prefixOf(server)));
    if (!entry) return undefined;
    const tools = this.find(...entry, caller)?.tools ?? [];
    return tools.length > 0
      ? tools.find(({ spec }) => spec.name === name)?.spec
      : { name, description: '', parameters: {} };
  }

  /** The caller's servers that have been started. */
  started(caller: Caller): ServerProcess[] {
    return definitionsOf(caller).flatMap((entry) => this.find(...entry, caller) ?? []);
  }

  /** Stops the servers that match. Each starts again when it is next used. */
  stop(matches: (name: string, definition: Definition) => boolean): void {
    for (const server of this.used.values()) if (matches(server.name, server.definition)) server.stop();
  }

  /** The names of the tools that the caller's servers have listed so far. */
  knownNames(caller: Caller): string[] {
    return this.started(caller).flatMap(({ tools }) => tools.map(({ spec }) => spec.name));
  }

  /** Starts the caller's servers in parallel, and returns each one's state once it is ready or the wait is over. */
  warmUp(caller: Caller): Promise<{ state: ServerState; tools: ServerTool[] }[]> {
    const { credentials } = caller.daemon.store;
    return Promise.all(
      definitionsOf(caller).map(async ([name, definition]) => {
        try {
          return await this.use(name, definition, caller, async (server) => {
            await server.whenWarm();
            return { state: credentials.clean(server.state).value, tools: server.tools };
          });
        } catch (error) {
          return { state: { name, status: 'failed' as const, tools: [], problem: messageOf(error) }, tools: [] };
        }
      }),
    );
  }

  private find(name: string, given: Definition, caller: Caller): ServerProcess | undefined {
    try {
      return this.used.get(keyOf(name, filledIn(given, caller)));
    } catch {
      // A definition that cannot be filled in has no server. Whatever tries to start one reports why.
      return undefined;
    }
  }
}
