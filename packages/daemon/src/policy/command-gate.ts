import { homeOf } from '@tether/protocol';
import type { Rule } from '../config/rule.ts';
import { isInside, resolvePath } from '../files/paths.ts';
import { rootOf } from '../jobs/storage.ts';
import type { CommandAccess, FileAccess, Scope, Verdict } from '../loop/interfaces.ts';
import { catches, covers, generalised } from './command-patterns.ts';
import { standingOf } from './confinement.ts';
import { fileJudge } from './file-gate.ts';
import { pathRules } from './path-patterns.ts';
import { FILELESS, isOption, onlyReads } from './read-only.ts';
import { rulesFor } from './rules.ts';
import { parseScript, type Script, type Simple } from './script.ts';
import { ALLOW, deniedBy, IN_PLAN_MODE, READ_ONLY } from './verdicts.ts';
import type { Word } from './wrappers.ts';

const WHY = { network: 'It needs the network.', unsandboxed: 'It would run outside the sandbox.' };

/** The files that a script names, judged as a file tool's would be. */
class Files {
  private readonly judges;

  constructor(
    private readonly script: Script,
    private readonly access: CommandAccess,
    private readonly scope: Scope,
  ) {
    this.judges = { read: fileJudge('read', 'read', scope), write: fileJudge('write', 'write', scope) };
  }

  /** The first rule of a list that names a redirection's file, or a file that a known reader is given. */
  ruled(list: 'deny' | 'ask'): Rule | undefined {
    const { commands, reads, writes } = this.script;
    const readers = commands.filter((each) => onlyReads(each) && !each.wrapper && !FILELESS.has(each.words[0] ?? ''));
    const first = (words: Word[], ...tools: string[]): Rule | undefined => {
      const rules = rulesFor(this.scope, ...tools)[list].filter(({ pattern, exact }) => pattern ?? exact);
      const find = pathRules(rules, this.scope, true);
      return rules.length > 0 ? words.flatMap((word) => (word && find(this.resolved(word))) || [])[0] : undefined;
    };
    // A search's pattern is not a file.
    const operands = readers.flatMap(({ words }) =>
      words
        .slice(1)
        .filter((word) => word && !isOption(word))
        .slice(/grep|rg|git|find/.test(words[0] ?? '') ? 1 : 0),
    );
    return first([...reads, ...writes, ...operands], 'read') ?? first(writes, 'write', 'edit');
  }

  /** Whether the redirections need nobody's leave. */
  redirectionsPass(): boolean {
    const { reads, writes } = this.script;
    return writes.every((word) => this.passes('write', word)) && reads.every((word) => this.passes('read', word));
  }

  /** Whether a command needs no rule of its own. With no sandbox around it, it must also keep to the workspace. */
  harmless(command: Simple): boolean {
    const [name = '', ...args] = command.words;
    if (!onlyReads(command)) return false;
    if (this.access.sandbox || command.wrapper || FILELESS.has(name)) return true;
    const { deny, ask } = rulesFor(this.scope, 'read');
    const searches = /grep|rg|git|diff/.test(name);
    if (searches && deny.length + ask.length > 0) return false;
    const follows = (arg: string): boolean =>
      /^(--(follow|deref|no-index)|-[a-zA-Z]*[RL])/.test(arg) || (name === 'diff' && /^-\w*r/.test(arg));
    if (name === 'cd') return args.length === 1 && this.inWorkspace(args[0]) && args[0] !== '-';
    return args.every((arg) =>
      arg && isOption(arg)
        ? !arg.includes('/') && !(searches && follows(arg))
        : this.passes('read', arg) && this.inWorkspace(arg),
    );
  }

  private inWorkspace(word: Word): boolean {
    return word !== undefined && isInside(this.resolved(word), rootOf(this.scope));
  }

  private passes(kind: FileAccess['kind'], word: Word): boolean {
    if (kind === 'read' && this.access.sandbox && !this.access.escalate) return true;
    // After a cd, a relative path could be anywhere.
    if (
      word === undefined ||
      (!word.startsWith('/') && this.script.commands.some(({ words }) => /^(cd|pushd)$/.test(words[0] ?? '')))
    )
      return false;
    return this.judges[kind]({ kind, path: this.resolved(word) }).decision === 'allow';
  }

  private resolved(word: string): string {
    return resolvePath(this.access.cwd, homeOf(this.scope.env), word);
  }
}

export function judgeCommand(access: CommandAccess, scope: Scope): Verdict {
  const { command, escalate, sandbox } = access;
  const { autoApprove } = scope.session.state.settings;
  const { readOnly, problem, sealed } = standingOf(scope);
  if (sealed && escalate) return scope.session.state.stepMode === 'plan' ? IN_PLAN_MODE : READ_ONLY;
  if (readOnly && escalate === 'unsandboxed') return READ_ONLY;
  const { deny, ask } = scope.host.config.permissions;
  const unasked = autoApprove === 'all' || (autoApprove === 'sandboxed' && sandbox && !escalate);
  if (unasked && deny.length + ask.length === 0 && (sandbox || !readOnly)) return ALLOW;

  const script = parseScript(command);
  const files = new Files(script, access, scope);
  const restricting = rulesFor(scope, 'bash', ...(escalate ? ['network', escalate] : []));
  const caught = (rules: Rule[], guess: boolean): Rule | undefined =>
    rules.find((rule) => catches(rule, command, script.commands, guess));
  const denied = caught(restricting.deny, false) ?? files.ruled('deny');
  if (denied) return deniedBy(denied);
  const needy = script.commands.filter((each) => !files.harmless(each));
  if (readOnly && !sandbox && (needy.length > 0 || script.writes.length > 0 || !files.redirectionsPass())) {
    const reason = `this session may only read, and no sandbox can run (${problem}), so only plain reading commands run. Use read, glob and grep.`;
    return { decision: 'deny', reason };
  }

  const tool = escalate ?? 'bash';
  const permitting = rulesFor(scope, tool, 'unsandboxed', ...(escalate ? [] : ['network']));
  const exactly = [`${tool}(=${command})`];
  if (permitting.granted.some(({ exact }) => exact === command)) return ALLOW;
  const doubted = caught(restricting.deny, true);
  if (autoApprove === 'all') {
    if (!doubted) return ALLOW;
    const reason = `part of it is known only when it runs, so it cannot be checked against the user's rule ${doubted.text}. Write it out plainly.`;
    return { decision: 'deny', reason };
  }
  const asked = caught(restricting.ask, false) ?? files.ruled('ask');
  if (asked) return { decision: 'ask', reason: `The rule ${asked.text} asks.`, rules: exactly };
  const unsure = doubted ?? caught(restricting.ask, true);
  if (unsure)
    return { decision: 'ask', reason: `It cannot be checked against the rule ${unsure.text}.`, rules: exactly };
  if (unasked || permitting.allow.some(({ exact, pattern }) => exact === command || (exact ?? pattern) === undefined))
    return ALLOW;

  // An escalation, or a sandbox that was expected and is missing, needs a rule even for a command that only reads.
  const strict = escalate !== undefined || (problem !== undefined && autoApprove === 'sandboxed' && !readOnly);
  const judged = needy.length === 0 && strict ? script.commands.filter(({ wrapper }) => !wrapper) : needy;
  const uncovered = judged.filter((each) => !permitting.allow.some((rule) => covers(rule, each)));
  const redirectionsPass = files.redirectionsPass();
  if (uncovered.length === 0 && redirectionsPass && (judged.length > 0 || !strict)) return ALLOW;

  const patterns = uncovered.map((each) => generalised(each, escalate === 'network'));
  const general = redirectionsPass && patterns.length > 0 && !patterns.includes(undefined);
  const unconfined = problem ? `No sandbox can run here: ${problem}.` : 'The sandbox is off.';
  return {
    decision: 'ask',
    reason: problem
      ? unconfined
      : escalate
        ? WHY[escalate]
        : autoApprove === 'none'
          ? 'Nothing is approved automatically.'
          : unconfined,
    rules: general ? [...new Set(patterns)].map((pattern) => `${tool}(${pattern})`) : exactly,
  };
}
