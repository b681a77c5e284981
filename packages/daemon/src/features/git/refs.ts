// Imports changes to branches, tags and HEAD. A ref is moved only from the value that the command saw, and the commit
// that it leaves is recorded first.
import { join } from 'node:path';
import { errnoOf } from '@tether/protocol';
import { StampCache } from '../../platform/fs/stamps.ts';
import { Pacer } from '../../platform/pacer.ts';
import { type Entry, type Folder, fileOf, textOf } from './folder.ts';
import { kindOf, RECOVERY_REF, STASH } from './layout.ts';
import { idsIn, logLinesOf, logNameOf, recordForRecovery } from './reflogs.ts';
import { listed, type Transfer } from './transfer.ts';

/** A value is an object's id, or `ref: NAME`. A ref that does not exist has none. */
export interface RefChange {
  name: string;
  from?: string;
  to?: string;
}

const OBJECT_ID = /^([0-9a-f]{40}|[0-9a-f]{64})$/;
/** The rules of `git check-ref-format`. */
const BAD_NAME = /[^!-~\u0080-\uffff]|[~^:?*[\\]|\.\.|@\{|\/[./]|\.lock(\/|$)|[./]$/;
/** Git makes and deletes these by itself, during a bisect or a rebase. */
const TEMPORARY = /(^|\/)refs\/(bisect|rewritten)\//;

export const isObjectId = (value = ''): boolean => OBJECT_ID.test(value);
const isHead = (name: string): boolean => /^(worktrees\/[^/]+\/)?HEAD$/.test(name);
/** A text as `textOf` gives it. */
const asStored = (text: string): string => Buffer.from(text).toString('latin1');
const valueIn = (entry: Entry | undefined): string | undefined =>
  entry && (entry.kind === 'file' ? entry.bytes.toString().trim() : '');

function packedIn(entry: Entry | undefined): Map<string, string> {
  const lines = (valueIn(entry) ?? '').matchAll(/^([0-9a-f]+) (refs\/.+)$/gm);
  return new Map([...lines].map(([, id = '', name = '']) => [name, id]));
}

/** The packed refs, and the folders that their names lie in. */
interface Packed {
  ids: Map<string, string>;
  folders: Set<string>;
}

function foldersOf(name: string): string[] {
  return [...name.matchAll(/\//g)].map(({ index }) => name.slice(0, index));
}

function readPacked(real: Folder): Packed {
  const ids = packedIn(real.read('packed-refs'));
  return { ids, folders: new Set([...ids.keys()].flatMap(foldersOf)) };
}

/** The refs whose values differ. Packing refs moves them between files, and changes none. */
export async function changedRefs({ repository, baseline, changes }: Transfer): Promise<RefChange[]> {
  const files = [...changes.keys()].filter((name) => kindOf(name, repository) === 'ref');
  if (files.length === 0) return [];
  const before = packedIn(baseline.read('packed-refs'));
  const after = changes.has('packed-refs') ? packedIn(changes.get('packed-refs')) : before;
  const packed = after === before ? [] : [...before.keys(), ...after.keys()];
  const names = new Set([...files, ...packed.filter((name) => before.get(name) !== after.get(name))]);
  for (const name of ['packed-refs', STASH]) names.delete(name);
  const changed: RefChange[] = [];
  const pacer = new Pacer();
  for (const name of names) {
    const loose = BAD_NAME.test(name) ? undefined : baseline.read(name);
    const from = valueIn(loose) ?? before.get(name);
    const to = valueIn(changes.has(name) ? changes.get(name) : loose) ?? after.get(name);
    if (from !== to) changed.push({ name, from, to });
    await pacer.pause();
  }
  return changed;
}

/** The changes that git could have made, and that were allowed. The others are noted. */
export async function acceptableRefs(refs: RefChange[], transfer: Transfer): Promise<RefChange[]> {
  const { repository, git, notes, mayDeleteRefs, madeInSandbox } = transfer;
  const tips = refs.filter(({ name, to }) => isObjectId(to) && (isHead(name) || name.startsWith('refs/heads/')));
  const commits = new Set(await git.resolve(tips.map(({ to }) => `${to}^{commit}`)));
  const mustBeCommits = new Set(tips);
  const isValid = (ref: RefChange): boolean => {
    const { name, to } = ref;
    if (BAD_NAME.test(name) || kindOf(name, repository) !== 'ref') return false;
    if (to === undefined) return !isHead(name);
    if (isObjectId(to)) return commits.has(to) || !mustBeCommits.has(ref);
    return to.startsWith(isHead(name) ? 'ref: refs/heads/' : 'ref: refs/') && !BAD_NAME.test(to.slice('ref: '.length));
  };
  const isAllowed = ({ name, to }: RefChange): boolean =>
    to !== undefined || mayDeleteRefs || madeInSandbox.has(name) || TEMPORARY.test(name);

  const invalid = refs.filter((ref) => !isValid(ref)).map(({ name }) => name);
  const kept = refs.filter((ref) => isValid(ref) && !isAllowed(ref)).map(({ name }) => name);
  if (invalid.length > 0) notes.push(`The change to ${listed(invalid)} is not valid, and was undone.`);
  if (kept.length > 0)
    notes.push(`Not deleted: ${listed(kept)}. That takes a git command on the line itself, such as git branch -d.`);
  return refs.filter((ref) => isValid(ref) && isAllowed(ref));
}

function removePackedLines(isRemoved: (line: string) => boolean, real: Folder): void {
  // The line of an annotated tag is followed by one that begins with a caret.
  const without = (text: string): string =>
    text.replace(/^(.*)\n(\^.*\n)?/gm, (record, line: string) => (isRemoved(line) ? '' : record));
  real.update('packed-refs', (current) => fileOf(without(textOf(current))));
}

export function removePackedRef(name: string, real: Folder): void {
  if (!packedIn(real.read('packed-refs')).has(name)) return;
  const ending = ` ${asStored(name)}`;
  removePackedLines((line) => line.endsWith(ending), real);
}

/**
 * Takes deleted refs out of the packed ones in one write. A ref that someone has moved meanwhile is safe: it has a file
 * of its own, or is packed with another value.
 */
function removePackedDeletions(refs: RefChange[], real: Folder, { ids }: Packed): void {
  const deleted = refs.filter(({ name, from, to }) => to === undefined && ids.get(name) === from);
  const lines = new Set(deleted.map(({ name, from }) => asStored(`${from} ${name}`)));
  if (lines.size > 0) removePackedLines((line) => lines.has(line), real);
}

/** Returns whether the ref has the new value now. It has not if it was moved meanwhile, or another is in its way. */
function move({ name, from, to }: RefChange, real: Folder, packed: () => Packed): boolean {
  const { ids, folders } = packed();
  if (from === undefined && (folders.has(name) || foldersOf(name).some((folder) => ids.has(folder)))) return false;
  let isMoved = false;
  try {
    real.update(name, (current) => {
      const value = valueIn(current) ?? packed().ids.get(name);
      isMoved = value === from || value === to;
      if (!isMoved) return current;
      if (to !== undefined) return value === to ? current : { kind: 'file', bytes: Buffer.from(`${to}\n`) };
      if (packed().ids.has(name)) removePackedRef(name, real);
      real.remove(logNameOf(name));
      return undefined;
    });
  } catch (error) {
    if (['ENOTDIR', 'ENOTEMPTY'].includes(errnoOf(error) ?? '')) return false;
    throw error;
  }
  return isMoved;
}

/** Returns the names of the refs that could not be moved. */
export async function importRefs(refs: RefChange[], transfer: Transfer): Promise<string[]> {
  const { real, notes, madeInSandbox } = transfer;
  const cache = new StampCache<Packed>();
  const packed = () => cache.get(join(real.path, 'packed-refs'), () => readPacked(real));
  // A fetch can bring thousands of refs, and each is synced to the disk.
  const pacer = new Pacer();
  const movable: RefChange[] = [];
  for (const ref of refs) {
    if (ref.from === (valueIn(real.read(ref.name)) ?? packed().ids.get(ref.name))) movable.push(ref);
    await pacer.pause();
  }
  const left = movable.flatMap(({ name, from, to }) => {
    const logged = to === undefined ? idsIn(logLinesOf(real.read(logNameOf(name)))) : [];
    const earlier = logged.filter((id) => id !== from).map((id) => ({ id, why: `in the log of deleted ${name}` }));
    const why = `${name} before it was ${to === undefined ? 'deleted' : 'moved'}`;
    return TEMPORARY.test(name) ? [] : [...earlier, ...(from && isObjectId(from) ? [{ id: from, why }] : [])];
  });
  await recordForRecovery(left, transfer);
  removePackedDeletions(movable, real, packed());

  // A deleted ref may make room for a new one, as when `a` is renamed to `a/b`.
  const ordered = [...refs.filter(({ to }) => to === undefined), ...refs.filter(({ to }) => to !== undefined)];
  const failed: RefChange[] = [];
  for (const ref of ordered) {
    if (!move(ref, real, packed)) failed.push(ref);
    else if (ref.from === undefined) madeInSandbox.add(ref.name);
    await pacer.pause();
  }
  if (failed.length === 0) return [];

  await keepUnapplied(failed, transfer);
  const values = failed.map(({ name, to }) => (to && isObjectId(to) ? `${name}@${to.slice(0, 12)}` : name));
  notes.push(
    `Someone else changed the same refs meanwhile, so these were not applied: ${listed(values)}. Check git status and git log. Your commits are in git reflog ${RECOVERY_REF}.`,
  );
  return failed.map(({ name }) => name);
}

/** Keeps the commits that refs would have been moved to. */
export async function keepUnapplied(refs: RefChange[], transfer: Transfer): Promise<void> {
  const tips = refs.flatMap(({ name, to }) =>
    to && isObjectId(to) ? [{ id: to, why: `not applied to ${name}` }] : [],
  );
  await recordForRecovery(tips, transfer);
}
