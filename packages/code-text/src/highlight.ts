import hljs from 'highlight.js/lib/core';
import bash from 'highlight.js/lib/languages/bash';
import c from 'highlight.js/lib/languages/c';
import cpp from 'highlight.js/lib/languages/cpp';
import csharp from 'highlight.js/lib/languages/csharp';
import css from 'highlight.js/lib/languages/css';
import diff from 'highlight.js/lib/languages/diff';
import go from 'highlight.js/lib/languages/go';
import ini from 'highlight.js/lib/languages/ini';
import java from 'highlight.js/lib/languages/java';
import javascript from 'highlight.js/lib/languages/javascript';
import json from 'highlight.js/lib/languages/json';
import kotlin from 'highlight.js/lib/languages/kotlin';
import lua from 'highlight.js/lib/languages/lua';
import php from 'highlight.js/lib/languages/php';
import python from 'highlight.js/lib/languages/python';
import ruby from 'highlight.js/lib/languages/ruby';
import rust from 'highlight.js/lib/languages/rust';
import sql from 'highlight.js/lib/languages/sql';
import swift from 'highlight.js/lib/languages/swift';
import typescript from 'highlight.js/lib/languages/typescript';
import xml from 'highlight.js/lib/languages/xml';
import yaml from 'highlight.js/lib/languages/yaml';

export type TokenKind = 'keyword' | 'string' | 'number' | 'comment' | 'title' | 'type' | 'addition' | 'deletion';

export interface Piece {
  text: string;
  kind?: TokenKind;
  /** Set for the words of a diff's line that differ from the line that it replaces. */
  isChanged?: boolean;
}

const LANGUAGES = {
  bash,
  c,
  cpp,
  csharp,
  css,
  diff,
  go,
  ini,
  java,
  javascript,
  json,
  kotlin,
  lua,
  php,
  python,
  ruby,
  rust,
  sql,
  swift,
  typescript,
  xml,
  yaml,
};
const KINDS: Record<string, TokenKind> = {
  keyword: 'keyword',
  name: 'keyword',
  'selector-tag': 'keyword',
  string: 'string',
  regexp: 'string',
  addition: 'addition',
  deletion: 'deletion',
  number: 'number',
  literal: 'number',
  comment: 'comment',
  meta: 'comment',
  title: 'title',
  section: 'title',
  attr: 'type',
  attribute: 'type',
  type: 'type',
  built_in: 'type',
};
const ENTITIES: Record<string, string> = { '&amp;': '&', '&lt;': '<', '&gt;': '>', '&quot;': '"', '&#x27;': "'" };
/** Several grammars take time that grows with the square of a word's length: over a second for 16 KB of hex digits. */
const VERY_LONG_WORD = /(?<!\S)\S{500}/;

export function highlight(code: string, language: string): Piece[] {
  if (hljs.listLanguages().length === 0)
    for (const [name, grammar] of Object.entries(LANGUAGES)) hljs.registerLanguage(name, grammar);
  if (!hljs.getLanguage(language) || VERY_LONG_WORD.test(code)) return [{ text: code }];
  const pieces: Piece[] = [];
  const open: (TokenKind | undefined)[] = [];
  // The library's only public output is HTML, of nested spans and escaped text.
  const html = hljs.highlight(code, { language, ignoreIllegals: true }).value;
  for (const [, scope, text] of html.matchAll(/<span class="(?:hljs-)?([^" ]*)[^>]*>|<\/span>|([^<]+)/g)) {
    if (text)
      pieces.push({ text: text.replace(/&[^;]+;/g, (entity) => ENTITIES[entity] ?? entity), kind: open.at(-1) });
    else if (scope === undefined) open.pop();
    else open.push(KINDS[scope]);
  }
  return pieces;
}
