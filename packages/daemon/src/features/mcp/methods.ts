// Listing, adding and removing servers, and logging in to them.

import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { messageOf, TetherError } from '@tether/protocol';
import { applyEdits, modify } from 'jsonc-parser';
import type { MethodHandlers } from '../../core/methods.ts';
import type { Daemon } from '../../core/scope.ts';
import { parseJsonFile } from '../../platform/config/json-file.ts';
import { realPath } from '../../platform/fs/paths.ts';
import { readTextFile } from '../../platform/fs/text-file.ts';
import { LoginFile } from './logins.ts';
import type { PendingLogin } from './oauth.ts';
import { type Caller, definitionsOf, resolved, type ServerPool } from './servers.ts';
import { type McpServer, parseServers, userServersFile } from './settings.ts';

function refusal(message: string): TetherError {
  return new TetherError('INVALID_PARAMS', message);
}

function sourceOf(name: string, { configuration }: Daemon): string | undefined {
  return configuration.entriesInForce().find(({ keys }) => keys[0] === 'mcp' && keys[1] === name)?.file;
}

function fileFor(scope: 'user' | 'project', { places }: Daemon): string {
  return scope === 'user' ? userServersFile(places) : join(places.workspace, '.mcp.json');
}

/** A file's text, and the key and names of the servers in it. */
function readServersFile(file: string): { text: string; key: string; names: string[] } {
  try {
    const text = readTextFile(file) ?? '';
    const json = parseJsonFile(text, file);
    const key = Object.keys(json).find((each) => /^(mcp_?)?servers$/i.test(each)) ?? 'mcpServers';
    return { text, key, names: Object.keys(json[key] ?? {}) };
  } catch (error) {
    throw new TetherError('INVALID_CONFIG', messageOf(error));
  }
}

/** Sets or deletes one entry. The rest of the file stays as it is, comments included. */
function writeEntry(file: string, name: string, entry: object | undefined, daemon: Daemon): void {
  const { text, key } = readServersFile(file);
  const edited = applyEdits(
    text,
    modify(text, [key, name], entry, { formattingOptions: { insertSpaces: true, tabSize: 2 } }),
  );
  const path = realPath(file);
  const isUsers = file === fileFor('user', daemon);
  const write = (): void => {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    rmSync(`${path}.new`, { force: true });
    writeFileSync(`${path}.new`, `${edited.trimEnd()}\n`, { mode: isUsers ? 0o600 : 0o644, flag: 'wx', flush: true });
    renameSync(`${path}.new`, path);
  };
  daemon.configuration.changeTrusted(write);
}

function remoteServer(name: string, caller: Caller): { definition: McpServer; file: LoginFile } {
  const { daemon } = caller;
  daemon.configuration.reload();
  const [, given] = definitionsOf(caller).find(([each]) => each === name) ?? [];
  if (!given?.url)
    throw refusal(
      given
        ? `${name} is a program, and has no login.`
        : `No MCP server ${name} is in force. \`tether mcp list\` shows them.`,
    );
  const definition = resolved(given, caller);
  return { definition, file: new LoginFile(definition.url ?? '', daemon.places.configDir, daemon.store.credentials) };
}

function loginFailed(error: unknown): never {
  throw new TetherError('LOGIN_FAILED', `The login failed: ${messageOf(error)}.`);
}

export function mcpMethods(pool: ServerPool): MethodHandlers {
  const pending = new Map<string, { login: PendingLogin; url?: string }>();
  return {
    async 'mcp/list'(_, { daemon, env = {} }) {
      daemon.configuration.reload();
      const servers = await pool.warmUp({ daemon, env });
      const callbackPorts = new Map(
        definitionsOf({ daemon, env }).map(([name, { oauth }]) => [name, oauth?.callback_port]),
      );
      return {
        servers: servers.map(({ state }) => ({
          ...state,
          source: sourceOf(state.name, daemon),
          callbackPort: callbackPorts.get(state.name),
        })),
      };
    },

    'mcp/add'({ name, server, scope = 'user' }, { daemon }) {
      const file = fileFor(scope, daemon);
      const [problem] = parseServers(JSON.stringify({ mcpServers: { [name]: server } }), 'Not added').warnings;
      if (problem) throw refusal(problem);
      if (readServersFile(file).names.includes(name))
        throw refusal(`${file} has a server ${name} already. Remove it first.`);
      writeEntry(file, name, server, daemon);
      return { file, inForce: sourceOf(name, daemon) === file };
    },

    'mcp/remove'({ name, scope }, { daemon }) {
      daemon.configuration.reload();
      const files = (scope ? [scope] : (['project', 'user'] as const)).map((each) => fileFor(each, daemon));
      const file = files.find((each) => readServersFile(each).names.includes(name));
      const source = sourceOf(name, daemon);
      if (!file)
        throw refusal(source ? `${name} is defined in ${source}. Remove it there.` : `There is no MCP server ${name}.`);
      writeEntry(file, name, undefined, daemon);
      pool.stop((each, { literal }) => each === name && !literal);
      return { file };
    },

    async 'mcp/login'({ name, redirectUrl }, { daemon, env = {} }) {
      const { definition, file } = remoteServer(name, { daemon, env });
      const { beginLogin } = await import('./mcp-client.lazy.ts');
      // The server's refusal of a first request says where to log in, and for what.
      await pool.warmUp({ daemon, env });
      const login = await beginLogin(definition, redirectUrl, file, daemon.http.fetchFor(env)).catch(loginFailed);
      pending.set(name, { login, url: definition.url });
      return { authorizationUrl: login.authorizationUrl };
    },

    async 'mcp/finishLogin'({ name, callbackUrl }) {
      const { login, url } = pending.get(name) ?? loginFailed('none is under way');
      await login.finish(callbackUrl).catch(loginFailed);
      pending.delete(name);
      pool.stop((_, other) => other.url === url);
      return {};
    },

    'mcp/logout'({ name }, { daemon, env = {} }) {
      const { definition, file } = remoteServer(name, { daemon, env });
      file.delete();
      pool.stop((_, other) => other.url === definition.url);
      return {};
    },
  };
}
