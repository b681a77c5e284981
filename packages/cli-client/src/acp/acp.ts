// Bundled on its own, so that only `tether acp` loads the SDK.
import { isAbsolute } from 'node:path';
import { Readable, Writable } from 'node:stream';
import {
  type AgentContext,
  agent,
  type ListSessionsResponse,
  type McpServer,
  methods,
  type NewSessionResponse,
  ndJsonStream,
  RequestError,
  type ResumeSessionRequest,
  type SessionConfigOption,
} from '@agentclientprotocol/sdk';
import {
  type Client,
  connect,
  ERRORS,
  MCP_VARIABLE,
  messageOf,
  realpathSoFar,
  type Settings,
  TetherError,
  VERSION,
} from '@tether/protocol';
import type { Context } from '../context.ts';
import { modesOf, settingOf } from './options.ts';
import { Relay } from './relay.ts';
import { promptTurn } from './turn.ts';

const ACP_VERSION = 1;

type Opening = Omit<ResumeSessionRequest, 'sessionId'> & { sessionId?: string };

/** The editor's servers, written as in `.mcp.json`. */
function serversText(servers: McpServer[]): string {
  const table = (pairs: { name: string; value: string }[]): object =>
    Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
  const entries = servers.flatMap((server): [string, object][] => {
    if ('command' in server)
      return [[server.name, { command: server.command, args: server.args, env: table(server.env) }]];
    return server.type === 'http' ? [[server.name, { url: server.url, headers: table(server.headers) }]] : [];
  });
  return JSON.stringify({ mcpServers: Object.fromEntries(entries) });
}

/** The SDK would hide the message of any other error behind "Internal error". */
function refuse(error: unknown): never {
  if (error instanceof RequestError) throw error;
  const code = TetherError.codeOf(error) ?? 'INTERNAL_ERROR';
  const number = code === 'SESSION_NOT_FOUND' ? -32002 : ERRORS[code === 'INVALID_PARAMS' ? code : 'INTERNAL_ERROR'][0];
  throw new RequestError(number, messageOf(error), { code });
}

/** The sessions that an editor has open. Each has a connection of its own, to the daemon of its folder. */
class Sessions {
  private readonly relays = new Map<string, Relay>();

  constructor(private readonly context: Context) {}

  async open(
    { cwd, mcpServers = [], additionalDirectories, sessionId: known }: Opening,
    editor: AgentContext,
    replay = false,
  ): Promise<NewSessionResponse> {
    const client = await this.connect(cwd, mcpServers);
    try {
      const addDirs = additionalDirectories?.length ? additionalDirectories : undefined;
      const sessionId = known ?? (await client.request('session/create', { cwd, addDirs })).sessionId;
      if (known && addDirs) await client.request('session/configure', { sessionId, addDirs });
      const relay = new Relay(client, sessionId, editor);
      this.close(sessionId);
      await relay.open(replay);
      this.relays.set(sessionId, relay);
      return { sessionId, modes: modesOf(relay.view.state), configOptions: relay.options };
    } catch (error) {
      client.close();
      throw error;
    }
  }

  async list(cwd: string | undefined, cursor: string | undefined): Promise<ListSessionsResponse> {
    const client = await this.connect(cwd ?? this.context.folder, []);
    const page = await client.request('session/list', { cursor }).finally(() => client.close());
    const sessions = page.sessions
      .filter((session) => session.relation !== 'child' && (!cwd || session.cwd === realpathSoFar(cwd)))
      .map((session) => ({
        sessionId: session.sessionId,
        cwd: cwd ?? session.cwd,
        title: session.title,
        updatedAt: new Date(session.promptedAt ?? session.createdAt).toISOString(),
      }));
    return { sessions, nextCursor: page.cursor };
  }

  async use<T>(sessionId: string, task: (relay: Relay) => Promise<T>): Promise<T> {
    const relay = this.relays.get(sessionId);
    if (!relay) throw new TetherError('SESSION_NOT_FOUND', `Session ${sessionId} is not open here. Load it first.`);
    return task(relay);
  }

  configure(sessionId: string, settings: Settings): Promise<{ configOptions: SessionConfigOption[] }> {
    return this.use(sessionId, async (relay) => {
      await relay.client.request('session/configure', { sessionId, ...settings });
      await relay.caughtUp();
      return { configOptions: relay.options };
    });
  }

  close(sessionId?: string): void {
    for (const [id, relay] of this.relays) if ((sessionId ?? id) === id && this.relays.delete(id)) relay.close();
  }

  private async connect(cwd: string, servers: McpServer[]): Promise<Client> {
    const { via } = this.context;
    if (!via && !isAbsolute(cwd)) throw new TetherError('INVALID_PARAMS', `cwd must be absolute, and ${cwd} is not.`);
    const env = servers.length > 0 ? { ...process.env, [MCP_VARIABLE]: serversText(servers) } : undefined;
    return connect({ cwd, via, env });
  }
}

/** Speaks the Agent Client Protocol on stdio. The end of stdin only detaches. */
export async function serveAcp(context: Context): Promise<void> {
  const sessions = new Sessions(context);
  const { initialize, session } = methods.agent;
  const settings = ({ sessionId: _, ...rest }: NewSessionResponse): object => rest;
  const { closed } = agent({ name: 'tether' })
    .onRequest(initialize, () => ({
      protocolVersion: ACP_VERSION,
      agentInfo: { name: 'tether', title: 'Tether', version: VERSION },
      authMethods: [],
      agentCapabilities: {
        loadSession: true,
        promptCapabilities: { image: true, embeddedContext: true },
        mcpCapabilities: { http: true },
        sessionCapabilities: { list: {}, resume: {}, additionalDirectories: {} },
      },
    }))
    .onRequest(session.new, ({ params, client }) => sessions.open(params, client).catch(refuse))
    .onRequest(session.load, ({ params, client }) => sessions.open(params, client, true).then(settings, refuse))
    .onRequest(session.resume, ({ params, client }) => sessions.open(params, client).then(settings, refuse))
    .onRequest(session.list, ({ params }) =>
      sessions.list(params.cwd ?? undefined, params.cursor ?? undefined).catch(refuse),
    )
    .onRequest(session.setMode, ({ params }) =>
      sessions.configure(params.sessionId, settingOf('mode', params.modeId)).then(() => ({}), refuse),
    )
    .onRequest(session.setConfigOption, ({ params }) =>
      sessions.configure(params.sessionId, settingOf(params.configId, params.value)).catch(refuse),
    )
    .onRequest(session.prompt, async ({ params }) => ({
      stopReason: await sessions.use(params.sessionId, (relay) => promptTurn(relay, params.prompt)).catch(refuse),
    }))
    .onNotification(session.cancel, async ({ params: { sessionId } }) => {
      // In order, so that it cannot overtake the prompt that it is meant for.
      await sessions.use(sessionId, (relay) =>
        relay.inOrder(() => relay.client.request('session/cancel', { sessionId })),
      );
    })
    .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin) as ReadableStream));
  await closed;
  sessions.close();
}
