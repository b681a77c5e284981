import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { diffOfChanges } from '../checkpoints/diff.ts';
import { planMoves, pruneFolders, put } from '../checkpoints/restore.ts';
import { trackerFor } from '../checkpoints/tracker.ts';
import { holdsKey, load, store, versionOf } from '../checkpoints/versions.ts';
import { workIn } from '../checkpoints/worktree.ts';
import { displayPath } from '../files/paths.ts';
import { keptDir, rootOf, spoolOf } from '../jobs/storage.ts';
import { type CallScope, type ToolResult, tool } from '../loop/interfaces.ts';
import { Change } from '../session/events.ts';
import { childNamed } from './spawn.ts';

const Patch = z.object({ name: z.string(), endSeq: z.int(), changes: z.array(Change) });
export type Patch = z.infer<typeof Patch>;

function diffOf({ changes }: Patch, scope: CallScope): string {
  return diffOfChanges(scope.session.home, changes, rootOf(scope));
}

function keep(patch: Patch, conflicts: string[], scope: CallScope): ToolResult {
  const dir = keptDir(scope.host.places, scope.session.id);
  const path = join(dir, `${scope.call.itemId}.patch`);
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  writeFileSync(path, diffOf(patch, scope), { mode: 0o600 });
  const text = `The changes of ${patch.name} conflict in ${conflicts.join(', ')}, so none was applied. They are kept as a patch in ${path}. Read it, and make them yourself.`;
  return { status: 'failed', code: 'MERGE_CONFLICT', text };
}

/** All of the patch or none. After a crash it is simply made again: what is in place already merges as it is. */
async function apply(patch: Patch, scope: CallScope): Promise<ToolResult> {
  const { session, call, host } = scope;
  const { home, state } = session;
  const root = rootOf(scope);
  const shown = (paths: { path: string }[]): string[] => paths.map(({ path }) => displayPath(path, state.settings.cwd));
  const { steps, conflicts } = planMoves(
    patch.changes.map(({ path, before, after }) => [
      path,
      [{ base: load(home, before, path), target: load(home, after, path) }],
    ]),
  );
  const stuck = [
    ...conflicts,
    ...steps.filter(({ path, from }) => holdsKey(home, from?.bytes) || host.editors.isUnsaved(path)),
  ];
  if (stuck.length > 0) return keep(patch, shown(stuck), scope);

  const changes = steps.map(({ path, from, to }) => ({ path, before: versionOf(from), after: versionOf(to) }));
  if (state.checkpoints.recordedCall !== call.itemId) {
    store(
      home,
      session.id,
      state.turns.length,
      steps.flatMap(({ from, to }) => [from?.bytes, to?.bytes]),
    );
    session.append({ type: 'files/changed', turn: state.turns.length, call: call.itemId, changes }, { durable: true });
  }
  for (const { path, before, after } of changes) trackerFor(host, root).noteWrite(path, before?.digest, after?.digest);
  for (const { path, to } of steps) {
    put(path, to, spoolOf(host.places, session.id, call.itemId));
    if (!to) pruneFolders(path, root, 0);
  }

  // The child's next patch starts from here, unless it has gone on working.
  const child = home.index.has(state.family.children.get(patch.name)?.childId ?? '') && childNamed(scope, patch.name);
  const work = child && (await workIn(host, rootOf(child)));
  if (work && child.session.state.turn?.endSeq === patch.endSeq && !child.running) await work.accept();
  return {
    text: `Merged the changes of ${patch.name}: ${shown(patch.changes).join(', ')}.`,
    diff: diffOf(patch, scope),
  };
}

/** The model never calls this. A child's report brings the call with it, so that the patch takes the parent's pipeline. */
export const merge = tool({
  name: 'merge',
  description: "Apply a worktree child's changes.",
  schema: Patch,
  effect: 'write',
  offered: () => false,
  bounds: { time: true },
  describe: ({ name }) => ({ title: `Merge the changes of ${name}` }),
  access: (patch, scope) => ({
    kind: 'patch',
    paths: patch.changes.map(({ path }) => path),
    diff: diffOf(patch, scope),
  }),
  run: apply,
  adopt: apply,
});
