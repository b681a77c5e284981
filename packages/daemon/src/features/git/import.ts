// Takes what commands changed in the shadow into the real repository, as far as it is safe. Every step can be repeated,
// so an import that a crash or a lock interrupts is simply run again.
import { Pacer } from '../../platform/pacer.ts';
import { importConfig } from './config.ts';
import { type IndexUpdate, importIndex, planIndex } from './index-file.ts';
import { type Kind, kindOf, RECOVERY_REF } from './layout.ts';
import { idsIn, importLog, logNameOf, newLogLines } from './reflogs.ts';
import { acceptableRefs, changedRefs, importRefs, isObjectId, keepUnapplied, type RefChange } from './refs.ts';
import { changedStashes, idOfStash, importStashes } from './stash.ts';
import { importState } from './state-files.ts';
import { listed, Refusal, type Transfer } from './transfer.ts';

const WHERE_KEPT = `The new commits and stashes are in git reflog ${RECOVERY_REF}`;

function changedOfKind(kind: Kind, { changes, repository }: Transfer): string[] {
  return [...changes.keys()].filter((name) => kindOf(name, repository) === kind);
}

/** A worktree or submodule is many files, and is named by its folder. */
const nameInNote = (name: string): string => `.git/${/^(worktrees|modules)\/[^/]+/.exec(name)?.[0] ?? name}`;

/** Says that these settings and files were put back as they were. */
function undoneNote(settings: string[], files: string[]): string {
  const why = files.some((name) => /^worktrees\/[^/]+\/gitdir$/.test(name))
    ? 'it can neither add nor remove a worktree for longer than one command. The folder is left as it is now, and git does not work in a new one'
    : "it keeps git's data, but no settings, hooks or other files";
  const names = listed([...settings, ...files.map(nameInNote)]);
  return `The sandbox undid the change to ${names}: ${why}. If the task needs it, use escalate: "unsandboxed".`;
}

/** Keeps those of a refused import's commits that lack no object, and returns whether there were any. */
async function keepWholeCommits(refs: RefChange[], transfer: Transfer): Promise<boolean> {
  const whole: RefChange[] = [];
  for (const ref of refs)
    if (ref.to && isObjectId(ref.to) && (await transfer.git.isComplete([ref.to]))) whole.push(ref);
  await keepUnapplied(whole, transfer);
  return whole.length > 0;
}

/** The index, the refs and the stash belong together, so all are checked before any is changed. */
async function importHistory(transfer: Transfer): Promise<void> {
  const { changes, git } = transfer;
  if ([...changes].some(([name, entry]) => name === 'HEAD' && !entry)) throw new Refusal('.git was deleted');
  const changed = await changedRefs(transfer);
  const refs = await acceptableRefs(changed, transfer);
  const logs = newLogLines(transfer);
  const stashes = changedStashes(transfer);
  const ids = [...refs.map(({ to = '' }) => to), ...idsIn([...logs.values()].flat()), ...stashes.pushed.map(idOfStash)];
  const indexes: IndexUpdate[] = [];
  try {
    if (!(await git.isComplete(ids.filter(isObjectId)))) throw new Refusal('new commits need objects that are missing');
    for (const name of changedOfKind('index', transfer)) indexes.push(await planIndex(name, transfer));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const stashed = stashes.pushed.map((stash) => ({ name: 'the stash', to: idOfStash(stash) }));
    const keptAny = await keepWholeCommits([...refs, ...stashed], transfer);
    throw keptAny ? new Refusal(`${error.message}. ${WHERE_KEPT}`) : error;
  }

  for (const index of indexes) importIndex(index, transfer);
  await importStashes(stashes, transfer);
  const failed = await importRefs(refs, transfer);
  const accepted = new Set(refs);
  const unmoved = [...failed, ...changed.filter((ref) => !accepted.has(ref)).map(({ name }) => name)];
  for (const name of unmoved) logs.delete(logNameOf(name));
  const pacer = new Pacer();
  for (const [name, lines] of logs) {
    // HEAD's log follows its branch, and would name a commit that HEAD is not at.
    if (failed.length === 0 || !name.endsWith('logs/HEAD')) importLog(name, lines, transfer);
    await pacer.pause();
  }
}

/** Returns the changed files that are left as they are for now, because a running command may depend on them. */
export async function importChanges(transfer: Transfer): Promise<string[]> {
  const { changes, notes, undoesRefused, isIdle } = transfer;
  const states = changedOfKind('state', transfer);
  const unsafe = changedOfKind('guarded', transfer);
  try {
    await importHistory(transfer);
    const outcomes = states.map((name) => importState(name, transfer));
    unsafe.push(...states.filter((_, index) => outcomes[index] === 'unsafe'));
    const overtaken = states.filter((_, index) => outcomes[index] === 'overtaken');
    if (overtaken.length > 0) notes.push(`Someone else changed ${listed(overtaken)} meanwhile. Check git status.`);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    notes.push(`Nothing was staged, committed or stashed after all: ${error.message}. Check git status.`);
  }

  const settings = changes.has('config') ? await importConfig(transfer) : [];
  const unknown = changedOfKind('unknown', transfer);
  const undoneFiles = [...unsafe, ...(isIdle ? unknown : [])];
  if (undoesRefused && settings.length + undoneFiles.length > 0) notes.push(undoneNote(settings, undoneFiles));
  return [
    ...(undoesRefused ? [] : [...unsafe, ...(settings.length > 0 ? ['config'] : [])]),
    ...(isIdle ? [] : unknown),
  ];
}
