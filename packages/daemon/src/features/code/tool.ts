import { join } from 'node:path';
import type { TextDocumentPositionParams } from 'vscode-languageserver-protocol';
import * as z from 'zod';
import type { Step } from '../../core/changes/plan.ts';
import { diffOf } from '../../core/loop/call-scope.ts';
import { fileAccess } from '../../core/loop/tool-lookup.ts';
import { rootOf } from '../../core/scope.ts';
import type { CallState } from '../../core/session/state.ts';
import { type CallScope, type Tool, ToolError, type ToolResult } from '../../core/tool.ts';
import { expected } from '../../platform/expected.ts';
import { ripgrep } from '../../platform/fs/ripgrep.ts';
import { permissionGate } from '../permissions/index.ts';
import { beforeEdit } from './after-edit.ts';
import { serverFor, withServer } from './ask.ts';
import { parseSymbol } from './position.ts';
import { Queries } from './queries.ts';
import { applyRename, planRename } from './rename.ts';
import { serves } from './servers/definitions.ts';
import type { Client } from './servers/lsp-client.lazy.ts';
import type { ServerPool } from './servers/pool.ts';

/** Some servers know only the projects of the files that are open. */
const FILES_OPENED_FOR_A_NAME = 10;

const Args = z.object({
  action: z.enum(['definition', 'references', 'hover', 'outline', 'symbols', 'rename']),
  file_path: z.string().min(1).optional(),
  line: z.int().min(1).optional(),
  symbol: z.string().min(1).max(500).optional().describe('A name on that line; name#2 for its second use there'),
  new_name: z.string().min(1).max(500).optional(),
});
type Args = z.infer<typeof Args>;

function required(args: Args, name: 'file_path' | 'symbol' | 'new_name'): string {
  const value = args[name];
  if (value === undefined) throw new ToolError('INVALID_ARGUMENTS', `${args.action} needs ${name}.`);
  return value;
}

async function filesThatMention(text: string, scope: CallScope): Promise<string[]> {
  const root = rootOf(scope);
  const paths: string[] = [];
  for await (const name of ripgrep(
    ['--files-with-matches', '--fixed-strings', '--ignore-case', `--regexp=${text}`],
    '.',
    root,
    scope,
  ))
    paths.push(join(root, name));
  return paths.sort();
}

/** Asks each server whose language has the name anywhere in the project. */
async function findSymbols(
  args: Args,
  pool: ServerPool,
  scope: CallScope,
): Promise<{ result: ToolResult; exact: { path: string; line: number }[] }> {
  const { name } = parseSymbol(required(args, 'symbol'));
  const mentions = await filesThatMention(name, scope);
  const servers = args.file_path ? pool.find(scope, scope.resolve(args.file_path)) : [];
  const installed = servers.length > 0 ? servers : pool.find(scope);
  const used = installed.filter((server) =>
    mentions.some((path) => installed.find(({ definition }) => serves(definition, path)) === server),
  );
  if (installed.length === 0 || (mentions.length > 0 && used.length === 0))
    throw new ToolError(
      'NO_LANGUAGE_SERVER',
      `No language server is installed for the files that mention ${name}. Use grep.`,
    );
  const [texts, exact] = [[] as string[], [] as { path: string; line: number }[]];
  const similarTexts: string[] = [];
  for (const server of used) {
    const paths = mentions.filter((path) => serves(server.definition, path)).slice(0, FILES_OPENED_FOR_A_NAME);
    await withServer(server, paths, pool, scope, async (client) => {
      const queries = new Queries(client, scope);
      const places = await queries.symbols(name);
      const [same, similar] = [places.filter(({ isExact }) => isExact), places.filter(({ isExact }) => !isExact)];
      exact.push(...same);
      if (same.length > 0) texts.push((await queries.listed(same, 'symbol')).text);
      if (similar.length > 0) similarTexts.push((await queries.listed(similar, 'symbol')).text);
    });
  }
  if (texts.length === 0) texts.push('No symbol was found.');
  // Servers match names loosely, and the model must not take such a match for the symbol that it asked for.
  if (similarTexts.length > 0) texts.push(`[Not named ${name}, only similar:]`, ...similarTexts);
  return { result: { text: texts.join('\n') }, exact };
}

/** Runs `work` for the symbol that the arguments address. With no file, the project must declare the name just once. */
async function atSymbol<T>(
  args: Args,
  pool: ServerPool,
  scope: CallScope,
  work: (at: TextDocumentPositionParams, client: Client) => Promise<T>,
): Promise<T> {
  const symbol = required(args, 'symbol');
  let path = args.file_path && scope.resolve(args.file_path);
  if (!path) {
    const { result, exact } = await findSymbols(args, pool, scope);
    if (exact.length !== 1 || !exact[0])
      throw new ToolError('SYMBOL_AMBIGUOUS', `Give file_path and line.\n${result.text}`);
    path = exact[0].path;
  }
  const file = path;
  const server = serverFor(file, pool, scope);
  const others =
    args.action === 'references' || args.action === 'rename'
      ? await filesThatMention(parseSymbol(symbol).name, scope)
      : [];
  const paths = [file, ...others.filter((each) => serves(server.definition, each)).slice(0, FILES_OPENED_FOR_A_NAME)];
  return withServer(server, paths, pool, scope, async (client) =>
    work(await new Queries(client, scope).locate(file, symbol, args.file_path ? args.line : undefined), client),
  );
}

async function query(args: Args, pool: ServerPool, scope: CallScope): Promise<ToolResult> {
  const { action } = args;
  if (action === 'symbols') return (await findSymbols(args, pool, scope)).result;
  if (action === 'definition' || action === 'references' || action === 'hover')
    return atSymbol(args, pool, scope, (at, client) => new Queries(client, scope)[action](at));
  const path = scope.resolve(required(args, 'file_path'));
  return withServer(serverFor(path, pool, scope), [path], pool, scope, (client) =>
    new Queries(client, scope).outline(path),
  );
}

export function codeTool(pool: ServerPool): Tool<Args> {
  const plans = new WeakMap<CallState, Step[]>();
  /** Why a rename could not be planned. That may quote a file, so the model is told only once the hooks and the user allow the call. */
  const failures = new WeakMap<CallState, unknown>();
  const changesOf = ({ call }: CallScope): { path: string; before?: Buffer; after: Buffer }[] =>
    expected(plans.get(call), 'a rename').map(({ path, from, to }) => ({
      path,
      before: from?.bytes,
      after: expected(to, path).bytes,
    }));

  const reading: Tool<Args> = {
    name: 'code',
    description:
      'Ask a language server, which is exact where grep is not. outline takes file_path; symbols finds declarations of symbol; the rest take file_path, line and symbol. rename changes every use.',
    schema: Args,
    effect: 'read',
    deferred: (scope) => pool.find(scope).length === 0,
    variant: ({ action }) => (action === 'rename' ? renaming : undefined),
    describe: ({ action, file_path, line, symbol, new_name }, resolve) => ({
      title: action === 'rename' ? `Rename ${symbol} to ${new_name}` : `Code: ${action} of ${symbol ?? file_path}`,
      locations: file_path && action !== 'rename' ? [{ path: resolve(file_path), line }] : undefined,
    }),
    access: ({ file_path }, scope) => fileAccess('read', file_path ?? '.', scope),
    run: (args, scope) => query(args, pool, scope),
  };

  const renaming: Tool<Args> = {
    ...reading,
    effect: 'write',
    hasOwnTimeout: true,
    async prepare(args, scope) {
      const newName = required(args, 'new_name');
      // Planning starts a server, so the rules must not deny it as a read.
      const verdict = await permissionGate(
        { tool: reading as Tool, args, access: reading.access?.(args, scope) },
        scope,
      );
      if (verdict.decision === 'deny') throw new ToolError('DENIED', `Not run: ${verdict.reason}`);
      failures.delete(scope.call);
      try {
        plans.set(
          scope.call,
          await atSymbol(args, pool, scope, (at, client) => planRename(at, newName, client, scope)),
        );
      } catch (error) {
        if (scope.signal.aborted) throw error;
        failures.set(scope.call, error);
        return;
      }
      // After a restart the rename is planned again, and a person's yes holds only for what they were shown.
      const [asked] = scope.call.approvals;
      if (asked && asked.diff !== scope.session.store.credentials.redact(diffOf(changesOf(scope), scope) ?? ''))
        throw new ToolError(
          'FILE_CHANGED',
          'Not run: files have changed since this rename was proposed. Ask for it again.',
        );
    },
    access(args, scope) {
      if (failures.has(scope.call)) return reading.access?.(args, scope);
      const changes = changesOf(scope);
      return { kind: 'patch', paths: changes.map(({ path }) => path), diff: diffOf(changes, scope) ?? '' };
    },
    run(_, scope) {
      if (failures.has(scope.call)) throw failures.get(scope.call);
      beforeEdit(changesOf(scope), scope);
      return applyRename(plans.get(scope.call), scope);
    },
    recover: (_, scope) => applyRename(undefined, scope),
  };
  return reading;
}
