// Builds elements from Markdown's tokens. No HTML is ever parsed: raw HTML stays text, and an image becomes a link.

import { Lexer, type MarkedToken, type Token, type Tokens } from 'marked';
import { Component, type ComponentChildren, h, type VNode } from 'preact';
import { useRef } from 'preact/hooks';
import { Code } from './code.tsx';

/** A longer block is shown plain, because parsing it at every frame would stall the page. */
const MAX_BLOCK = 32_768;
/** Text with quotes, lists or emphasis nested deeper than this is shown plain, because drawing it could overflow the stack. */
const MAX_DEPTH = 100;

function link(href: string, children: ComponentChildren): ComponentChildren {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return [children, ` (${href})`];
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

function table({ header, rows }: Tokens.Table): VNode {
  const row = (cells: Tokens.TableCell[], tag: 'th' | 'td'): VNode =>
    h(
      'tr',
      null,
      cells.map(({ tokens }) => h(tag, null, elementsOf(tokens))),
    );
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll a wide table
    <div class="table" tabIndex={0}>
      <table>
        <thead>{row(header, 'th')}</thead>
        <tbody>{rows.map((cells) => row(cells, 'td'))}</tbody>
      </table>
    </div>
  );
}

function elementOf(token: MarkedToken, previous?: Token): ComponentChildren {
  switch (token.type) {
    case 'space':
      return null;
    case 'heading':
      return h(token.depth <= 2 ? 'h3' : 'h4', null, elementsOf(token.tokens));
    case 'paragraph':
      return <p>{elementsOf(token.tokens)}</p>;
    case 'strong':
    case 'em':
      // In a*b*c or __init__.py, the marks are part of the text.
      if (/[\w/]$/.test(previous?.raw ?? '') || /^__\w+__$/.test(token.raw)) return token.raw;
      return h(token.type, null, elementsOf(token.tokens));
    case 'del':
    case 'blockquote':
      return h(token.type, null, elementsOf(token.tokens));
    case 'list':
      return h(
        token.ordered ? 'ol' : 'ul',
        { start: token.start || undefined },
        token.items.map(({ tokens }) => h('li', null, elementsOf(tokens))),
      );
    case 'checkbox':
      return token.checked ? '☑ ' : '☐ ';
    case 'code':
      return <Code text={token.text} language={token.lang?.split(/\s/)[0]} />;
    case 'codespan':
      return <code>{token.text}</code>;
    case 'link':
      return link(token.href, elementsOf(token.tokens));
    case 'image':
      return link(token.href, `Image: ${token.text}`);
    case 'table':
      return table(token);
    case 'br':
    case 'hr':
      return h(token.type, null);
    case 'escape':
      return token.text;
    case 'text':
      return token.tokens ? elementsOf(token.tokens) : token.raw;
    default:
      return token.raw;
  }
}

function elementsOf(tokens: Token[]): ComponentChildren {
  return (tokens as MarkedToken[]).map((token, index) => elementOf(token, tokens[index - 1]));
}

/** A block is drawn again only if its source has changed, so a streaming answer costs only its last block. */
class Block extends Component<{ token: MarkedToken }> {
  override shouldComponentUpdate({ token }: { token: MarkedToken }): boolean {
    return token.raw !== this.props.token.raw;
  }

  render(): ComponentChildren {
    return elementOf(this.props.token);
  }
}

function plainBlock(raw: string): MarkedToken {
  return { type: 'html', raw, text: raw, block: true, pre: false };
}

function isTooDeep(token: Token, depth: number): boolean {
  const { items, tokens, header = [], rows = [] } = token as Tokens.Generic;
  const inner: Token[] = items ?? tokens ?? [header, ...rows].flat();
  return depth > MAX_DEPTH || inner.some((each) => isTooDeep(each, depth + 1));
}

function lex(text: string): MarkedToken[] {
  try {
    return Lexer.lex(text).map((token) => (isTooDeep(token, 0) ? plainBlock(token.raw) : (token as MarkedToken)));
  } catch {
    // The parser's own stack overflows at a few thousand levels.
    return [plainBlock(text)];
  }
}

interface Settled {
  text: string;
  tokens: MarkedToken[];
}

/** Parses only what follows the blocks that can no longer change, and adds to those. */
function tokensOf(text: string, settled: Settled): MarkedToken[] {
  if (!text.startsWith(settled.text)) Object.assign(settled, { text: '', tokens: [] });
  for (;;) {
    const rest = text.slice(settled.text.length);
    const tokens = lex(rest.slice(0, MAX_BLOCK));
    const done = tokens.slice(0, -4);
    const raw = done.map((token) => token.raw).join('');
    if (!raw || !rest.startsWith(raw))
      return [...settled.tokens, ...(rest.length > MAX_BLOCK ? [plainBlock(rest)] : tokens)];
    Object.assign(settled, { text: settled.text + raw, tokens: [...settled.tokens, ...done] });
  }
}

export function Markdown({ text }: { text: string }): VNode {
  const settled = useRef<Settled>({ text: '', tokens: [] });
  const tokens = tokensOf(text.replace(/\r\n?/g, '\n'), settled.current);
  return (
    <div class="markdown">
      {tokens.map((token, index) => (
        <Block key={index} token={token} />
      ))}
    </div>
  );
}
