// Tells the model which errors its edits have introduced. An edit waits about a second for that, and no longer.

import type { ContextSource, LoopHooks } from '../../core/feature.ts';
import { rootOf, type Scope } from '../../core/scope.ts';
import { perSession } from '../../core/session/memo.ts';
import type { CallScope } from '../../core/tool.ts';
import { EditCheck, type Finding } from './edit-check.ts';
import { editorProblems } from './editor-problems.ts';
import { distinct, listProblems, newErrors, type Problem } from './problems.ts';
import { canCheck } from './servers/definitions.ts';
import type { ServerPool } from './servers/pool.ts';
import { visibleProblems } from './visibility.ts';

const WAIT_MS = 1000;
const MAX_LISTED = 20;
/** A check after an edit is not worth stopping a server that another session has just used. */
const MIN_IDLE_TO_REPLACE_MS = 60_000;

const stateOf = perSession(() => ({
  /** The checks whose results the model has not been given, by their servers' keys. */
  checks: new Map<string, EditCheck>(),
  /** The servers whose trouble the model knows of. It is told again only after the server has worked in between. */
  inTrouble: new Set<string>(),
  /** The files that the running call is about to change, and what the editors reported before that. */
  call: undefined as
    | { changes: { path: string; before?: Buffer }[]; editorsBefore?: Promise<Problem[] | undefined> }
    | undefined,
}));

function withinWait<T>(work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, WAIT_MS);
    void work.then(resolve).finally(() => clearTimeout(timer));
  });
}

async function newInEditors(
  earlier: Promise<Problem[] | undefined> | undefined,
  path: string | undefined,
  scope: Scope,
): Promise<Problem[]> {
  if (!earlier) return [];
  const [before, after = []] = await Promise.all([earlier, editorProblems(scope, path)]);
  return visibleProblems(newErrors(before ?? after, after), scope);
}

/** Notes what a call is about to change. */
export function beforeEdit(changes: { path: string; before?: Buffer }[], scope: CallScope): void {
  // An editor answers in order, so the change need not wait for this.
  const editorsBefore = scope.daemon.editors.attached.size > 0 ? editorProblems(scope) : undefined;
  stateOf(scope.session).call = { changes, editorsBefore };
}

export class EditReporter {
  constructor(private readonly pool: ServerPool) {}

  readonly afterCall: LoopHooks['afterCall'] = async ({ result }, scope) => {
    const state = stateOf(scope.session);
    const { changes, editorsBefore } = state.call ?? {};
    if (scope.call.effect !== 'write' || !changes) return undefined;
    state.call = undefined;
    if (result.status !== 'completed') return undefined;
    const notes = changes.flatMap(({ path, before }) => this.noteEdit(path, before, scope));
    // The next edit of the same reply may mend what this one broke, so the errors are reported after the last.
    const { calls } = scope.session.state;
    const isLast = calls[calls.indexOf(scope.call) + 1]?.effect !== 'write';
    const ofEditors = newInEditors(editorsBefore, changes[0]?.path, scope);
    const ofServers = await this.collect(isLast ? [...state.checks.values()] : [], scope, ofEditors);
    const errors = await ofEditors;
    if (errors.length > 0) notes.push(`The editor now reports:\n${listProblems(errors, MAX_LISTED, scope)}`);
    return [result.text, ...notes, ...ofServers].join('\n');
  };

  /** Gives, before a step, the answers that came too late for their edits' results. */
  readonly lateAnswers: ContextSource = {
    name: 'code',
    read: async (scope) => {
      const due = [...stateOf(scope.session).checks.values()].filter((check) => !check.isRunning);
      const lines = await this.collect(due, scope);
      return lines.length > 0
        ? [{ key: '', version: String(scope.session.state.seq), text: lines.join('\n') }]
        : undefined;
    },
  };

  private noteEdit(path: string, before: Buffer | undefined, scope: Scope): string[] {
    const { checks } = stateOf(scope.session);
    const [server] = this.pool.find(scope, path);
    if (!server || !canCheck(server.definition, path, rootOf(scope))) return [];
    if (!this.pool.hasRoomFor(server, MIN_IDLE_TO_REPLACE_MS))
      return this.trouble(
        server.key,
        `The ${server.definition.name} language server was not started, as too many are at work.`,
        scope,
      );
    const check = checks.get(server.key) ?? new EditCheck(server, this.pool);
    checks.set(server.key, check);
    check.add(path, new TextDecoder().decode(before));
    return [];
  }

  /** An error on a line where an editor reports one is not told twice. */
  private async collect(checks: EditCheck[], scope: Scope, ofEditors?: Promise<Problem[]>): Promise<string[]> {
    const findings = await Promise.all(checks.map((check) => withinWait(check.check(scope))));
    const told = new Set((await ofEditors)?.map(({ path, line }) => `${path} ${line}`));
    return checks.flatMap((check, index) => this.describe(check, findings[index], told, scope));
  }

  private describe(check: EditCheck, finding: Finding | undefined, told: Set<string>, scope: Scope): string[] {
    const { checks, inTrouble } = stateOf(scope.session);
    const { key, definition } = check.server;
    const subject = `The ${definition.name} language server`;
    if (finding === undefined) {
      const isNews = !check.isLate && !inTrouble.has(key);
      check.isLate = true;
      const meaning =
        told.size > 0 ? 'It may find more errors.' : 'Your edits are unchecked until you are told that it has.';
      return isNews ? [`[${subject} has not answered yet. ${meaning}]`] : [];
    }
    checks.delete(key);
    if ('failure' in finding) return this.trouble(key, finding.failure, scope, told.size > 0);
    const wasInDoubt = inTrouble.delete(key) || check.isLate;
    const all = distinct(visibleProblems(finding.errors, scope));
    const errors = all.filter(({ path, line }) => !told.has(`${path} ${line}`));
    if (errors.length > 0)
      return [
        `${wasInDoubt ? `${subject} has answered. ` : ''}New errors:\n${listProblems(errors, MAX_LISTED, scope)}`,
      ];
    return wasInDoubt && all.length === 0
      ? [`[${subject} has answered: your latest edits brought no new errors.]`]
      : [];
  }

  private trouble(key: string, text: string, { session }: Scope, hasEditorReported = false): string[] {
    const { inTrouble } = stateOf(session);
    if (inTrouble.has(key)) return [];
    inTrouble.add(key);
    session.notice('warning', text);
    const meaning = hasEditorReported ? 'Only the editor checks your edits' : 'Your edits are unchecked';
    return [`[${text} ${meaning} until you are told otherwise, so run the compiler.]`];
  }
}
