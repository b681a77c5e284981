// The questions that the `code` tool puts to a language server, and their answers as lines of source.

import { pathToFileURL } from 'node:url';
import type {
  DocumentSymbol,
  Hover,
  Location,
  LocationLink,
  SymbolInformation,
  TextDocumentPositionParams,
} from 'vscode-languageserver-protocol';
import { rootOf } from '../../core/scope.ts';
import { type CallScope, ToolError, type ToolResult } from '../../core/tool.ts';
import { pathOfUri } from '../../platform/editors/editor.ts';
import { displayPath } from '../../platform/fs/paths.ts';
import { head, oneLine, plural } from '../../platform/text.ts';
import { mayShow, searchFilter } from '../permissions/index.ts';
import { linesOf, linesWith, parseSymbol, positionOf } from './position.ts';
import type { Client } from './servers/lsp-client.lazy.ts';

const MAX_PLACES = 100;
const MAX_OUTLINE_LINES = 400;
const MAX_LINE_BYTES = 200;
/** A definition is shown with the lines after it, which often saves reading the file. */
const DEFINITION_LINES = 8;
/** The protocol's kinds of symbol whose children are local variables: method, constructor, function, variable, constant. */
const KINDS_WITH_LOCALS = [6, 9, 12, 13, 14];

/** A line of a file, counted from 0. */
interface Place {
  path: string;
  line: number;
}

function placesOf(found: (Location | LocationLink)[]): Place[] {
  const all = found.map((each) =>
    'targetUri' in each ? { uri: each.targetUri, range: each.targetSelectionRange } : each,
  );
  const places = all
    .map(({ uri, range }) => ({ path: pathOfUri(uri) ?? '', line: range?.start.line ?? 0 }))
    .filter(({ path }) => path);
  return [...new Map(places.map((place) => [`${place.path} ${place.line}`, place])).values()];
}

function flatten(
  symbols: (DocumentSymbol | SymbolInformation)[],
  depth = 0,
): { name: string; line: number; depth: number }[] {
  return symbols.flatMap((each) => {
    if ('location' in each) return { name: each.name, line: each.location.range.start.line, depth };
    const inner = KINDS_WITH_LOCALS.includes(each.kind) ? [] : flatten(each.children ?? [], depth + 1);
    return [{ name: each.name, line: each.selectionRange.start.line, depth }, ...inner];
  });
}

export class Queries {
  constructor(
    private readonly client: Client,
    private readonly scope: CallScope,
  ) {}

  /** Without a line, the symbol's declaration in the file is taken, or else its first mention. */
  async locate(path: string, symbol: string, line: number | undefined): Promise<TextDocumentPositionParams> {
    const text = this.textOf(path);
    const { name } = parseSymbol(symbol);
    const declared = line ? [] : (await this.symbolsIn(path)).filter((each) => parseSymbol(each.name).name === name);
    if (declared.length > 1)
      throw new ToolError(
        'SYMBOL_AMBIGUOUS',
        `${name} is declared on lines ${declared.map((each) => each.line + 1).join(', ')}. Give line.`,
      );
    const found = line ?? linesWith(name, text).find((each) => each > (declared[0]?.line ?? 0)) ?? 1;
    return { textDocument: { uri: pathToFileURL(path).href }, position: positionOf(symbol, found, text) };
  }

  /** A definition may lie in a dependency, so only this answer can name a file that is ignored or outside the project. */
  async definition(at: TextDocumentPositionParams): Promise<ToolResult> {
    const found = await this.client.checker.ask<Location | (Location | LocationLink)[] | null>(
      'textDocument/definition',
      at,
    );
    const places = placesOf([found ?? []].flat());
    const inProject = this.inProject(places);
    const shown =
      inProject.length > 0 ? inProject : places.filter(({ path }) => mayShow(path, this.scope) && this.mayRead(path));
    return this.listed(shown, 'definition', shown.length <= 3 ? DEFINITION_LINES : 1);
  }

  async references(at: TextDocumentPositionParams): Promise<ToolResult> {
    const found = await this.client.checker.ask<Location[] | null>('textDocument/references', {
      ...at,
      context: { includeDeclaration: true },
    });
    const places = this.inProject(placesOf(found ?? [])).sort((a, b) =>
      a.path === b.path ? a.line - b.line : a.path < b.path ? -1 : 1,
    );
    const result = await this.listed(places, 'reference');
    return places.length === 1 ? { ...result, text: `${result.text}\n[It is used nowhere else.]` } : result;
  }

  async hover(at: TextDocumentPositionParams): Promise<ToolResult> {
    const { contents = [] } = (await this.client.checker.ask<Hover | null>('textDocument/hover', at)) ?? {};
    const text = [contents]
      .flat()
      .map((part) => (typeof part === 'string' ? part : part.value))
      .join('\n');
    return { text: text.trim() || 'The server knows nothing about it.' };
  }

  async outline(path: string): Promise<ToolResult> {
    const lines = linesOf(this.textOf(path));
    const numbers = [...new Set((await this.symbolsIn(path)).map(({ line }) => line))].sort((a, b) => a - b);
    const shown = numbers
      .slice(0, MAX_OUTLINE_LINES)
      .map((line) => `${line + 1}\t${head(lines[line] ?? '', MAX_LINE_BYTES).trimEnd()}`);
    const rest = numbers.length > MAX_OUTLINE_LINES ? [`[and ${numbers.length - MAX_OUTLINE_LINES} more]`] : [];
    return {
      text: [...shown, ...rest].join('\n') || 'It declares nothing.',
      summary: plural(numbers.length, 'symbol'),
    };
  }

  /** The project's symbols that match a name, exactly or loosely. */
  async symbols(query: string): Promise<(Place & { isExact: boolean })[]> {
    const found = (await this.client.checker.ask<SymbolInformation[] | null>('workspace/symbol', { query })) ?? [];
    const exact = placesOf(
      found.filter(({ name }) => parseSymbol(name).name === query).map(({ location }) => location),
    );
    const isExact = (place: Place): boolean =>
      exact.some(({ path, line }) => path === place.path && line === place.line);
    return this.inProject(placesOf(found.map(({ location }) => location))).map((place) => ({
      ...place,
      isExact: isExact(place),
    }));
  }

  async listed(places: Place[], noun: string, linesEach = 1): Promise<ToolResult> {
    const files = new Map<string, string[]>();
    const entries: string[] = [];
    for (const { path, line } of places.slice(0, MAX_PLACES)) {
      const lines = files.get(path) ?? linesOf((await this.client.documents.read(path)) ?? '');
      files.set(path, lines);
      const name = `${displayPath(path, this.scope.session.state.settings.cwd)}:${line + 1}:`;
      const numbered = lines
        .slice(line, line + linesEach)
        .map((text, index) => `${line + index + 1}\t${head(text, MAX_LINE_BYTES)}`);
      entries.push(
        linesEach === 1 ? `${name} ${oneLine(lines[line] ?? '', MAX_LINE_BYTES)}` : [name, ...numbered].join('\n'),
      );
    }
    const rest = places.length > MAX_PLACES ? [`[and ${places.length - MAX_PLACES} more]`] : [];
    return { text: [...entries, ...rest].join('\n') || `No ${noun} was found.`, summary: plural(places.length, noun) };
  }

  private async symbolsIn(path: string): Promise<ReturnType<typeof flatten>> {
    const params = { textDocument: { uri: pathToFileURL(path).href } };
    return flatten(
      (await this.client.checker.ask<DocumentSymbol[] | null>('textDocument/documentSymbol', params)) ?? [],
    );
  }

  private textOf(path: string): string {
    const document = this.client.documents.open.get(path);
    if (document) return document.text;
    throw new ToolError(
      'FILE_NOT_FOUND',
      `${displayPath(path, this.scope.session.state.settings.cwd)} does not exist, or is over 2 MiB.`,
    );
  }

  private mayRead(path: string): boolean {
    return searchFilter('code', rootOf(this.scope), this.scope)(path);
  }

  private inProject(places: Place[]): Place[] {
    const mayRead = searchFilter('code', rootOf(this.scope), this.scope);
    return places.filter(({ path }) => this.client.documents.listed.has(path) && mayRead(path));
  }
}
