import { type Assignment, forEachChild, parse, type Word as ShellWord, type SyntaxNode, type WordPart } from 'unbash';
import { unwrap, type Word } from './wrappers.ts';

/** One program that a script runs. If its first word is unknown, it could be any. */
export interface Simple {
  words: Word[];
  /** The variables set for it, as `NAME=value`, apart from harmless ones. */
  assigns: Word[];
  /** It only runs another command, which is listed too. */
  wrapper?: boolean;
}

/** All that a command line can be seen to do. */
export interface Script {
  commands: Simple[];
  /** The files of its redirections. */
  reads: Word[];
  writes: Word[];
}

const MAX_DEPTH = 20;
const UNKNOWN: Simple = { words: [undefined], assigns: [] };
/** Set for a command, these choose no code to run. */
const HARMLESS_VARIABLE = /^(CI|DEBUG|LANG|LC_[A-Z]+|TZ|NO_COLOR|FORCE_COLOR|NODE_ENV|RUST_BACKTRACE|RUST_LOG)=/;
/** By convention a name in lower case is the shell's own, and no program sees it. */
const LOCAL_VARIABLE = /^(?!npm_|.*_proxy)[a-z_][a-z0-9_]*$/;
const NOT_A_FILE = /^(\d+-?|-|\/dev\/(null|stdout|stderr))$/;

function isFixed(part: WordPart): boolean {
  if (part.type === 'DoubleQuoted') return part.parts.every(isFixed);
  return part.type === 'Literal' || part.type === 'SingleQuoted' || part.type === 'AnsiCQuoted';
}

function wordOf(node: ShellWord | Assignment | undefined): Word {
  if (node?.type !== 'Assignment') return (node?.parts ?? []).every(isFixed) ? node?.value.split('\0')[0] : undefined;
  const value = node.value.type === 'Word' ? wordOf(node.value) : undefined;
  return value === undefined ? undefined : `${node.name}=${value}`;
}

/** Whether bash treats a variable's content as code here, as it does in arithmetic. */
function evaluates(node: SyntaxNode): boolean {
  switch (node.type) {
    case 'ArithmeticWord':
      return !/^\d+$/.test(node.value);
    case 'TestBinary':
      return /^-(eq|ne|lt|le|gt|ge)$/.test(node.operator);
    case 'TestUnary':
      return node.operator === '-v';
    case 'Assignment':
      return node.index !== undefined;
    case 'ParameterExpansion':
      return node.prefix === '!' || !/^[@*\d]*$/.test(node.index?.text ?? '');
    case 'Default':
      return node.operator.endsWith('=');
    case 'For':
    case 'Select':
      return !LOCAL_VARIABLE.test(node.name.value);
    default:
      return node.type === 'Transform' || node.type === 'Slice' || node.type === 'FileDescriptorVariable';
  }
}

export function parseScript(source: string): Script {
  const script: Script = { commands: [], reads: [], writes: [] };
  let evaluating = false;
  let quotedCode = false;

  function run(words: Word[], outer: Word[], depth: number): void {
    const assigns = outer.filter((assign) => !HARMLESS_VARIABLE.test(assign ?? ''));
    const inner = unwrap(words);
    script.commands.push({ words, assigns, wrapper: inner?.transparent });
    if (!inner) return;
    if (depth > MAX_DEPTH) return void script.commands.push(UNKNOWN);
    for (const command of inner.commands ?? []) run(command, [...assigns, ...(inner.assigns ?? [])], depth + 1);
    if (inner.source !== undefined) visit(parse(inner.source), assigns, depth + 1);
  }

  function visit(node: SyntaxNode, assigns: Word[], depth: number): void {
    evaluating ||= evaluates(node);
    if (node.type === 'Word') quotedCode ||= /\$\(|`/.test(wordOf(node) ?? '');
    if (node.type === 'Script' && node.errors?.length) script.commands.push(UNKNOWN);
    if (node.type === 'Redirect') {
      const target = wordOf(node.target);
      const list = node.operator.includes('>') ? script.writes : script.reads;
      // Only after `>&` is a number a descriptor.
      const harmless = NOT_A_FILE.test(target ?? '') && (node.operator.endsWith('&') || target?.startsWith('/'));
      if (!harmless) list.push(target);
    }
    if (node.type === 'Command') {
      const set = node.prefix.filter((part) => part.type === 'Assignment');
      if (node.name) run([node.name, ...node.args].map(wordOf), [...assigns, ...set.map(wordOf)], depth);
      else if (!set.every(({ name }) => LOCAL_VARIABLE.test(name)))
        script.commands.push({ words: set.map((each) => wordOf(each) ?? `${each.name}=…`), assigns });
    }
    forEachChild(node, (child) => visit(child, assigns, depth));
  }

  try {
    visit(parse(source), [], 0);
  } catch {
    // Nested past what the stack holds.
    script.commands.push(UNKNOWN);
  }
  if (evaluating) script.commands.push(quotedCode ? UNKNOWN : { words: ['(('], assigns: [] });
  return script;
}
