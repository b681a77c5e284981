// Deletes what commands have written to the layers and to the workspace's cache.
import { existsSync } from 'node:fs';
import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Result } from '@tether/protocol';
import type { Daemon } from '../../core/scope.ts';
import type { CallState } from '../../core/session/state.ts';
import { cacheDir } from '../../platform/fs/state-folders.ts';
import type { Bounds } from '../../platform/sandbox/bounds.ts';
import { bubblewrapArgs } from '../../platform/sandbox/bubblewrap.ts';
import { layersDir } from './layer.ts';
import { run } from './run.ts';

type Freed = Result<'workspace/gc'>;

/** Removes the paths on its input. Go makes the folders of its modules read-only, so they are opened first. */
const REMOVE = [
  'xargs',
  '-0',
  'sh',
  '-c',
  'find "$@" -type d ! -perm -700 -exec chmod u+rwx {} \\; 2>/dev/null; rm -rf "$@"',
  'sh',
];

/** A job could swap a folder for a link meanwhile, so the removal runs in a sandbox that can write only `folder`. */
export async function removeWithin(folder: string, paths: string[], { sandbox }: Daemon): Promise<void> {
  const { program } = sandbox.result;
  if (paths.length === 0 || !program) return;
  const bounds: Bounds = new Map([
    ['/dev', 'none'],
    [folder, 'write'],
  ]);
  await run([program, ...bubblewrapArgs(bounds, new Map()), ...REMOVE], paths.join('\0'));
}

async function count(folder: string, freed: Freed): Promise<void> {
  for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) await count(path, freed);
    else {
      freed.files++;
      freed.bytes += (await lstat(path).catch(() => undefined))?.size ?? 0;
    }
  }
}

function runsCommands({ agents }: Daemon): boolean {
  const isRunning = (call: CallState): boolean => call.started !== undefined && call.effect === 'execute';
  return agents.some(
    ({ jobs, session }) => jobs.isPreparing || jobs.running.length > 0 || session.state.unfinishedCalls.some(isRunning),
  );
}

export async function emptyCaches(daemon: Daemon, freed: Freed): Promise<void> {
  const folders = [layersDir(daemon.places), cacheDir(daemon.places)].filter((folder) => existsSync(folder));
  if (folders.length === 0) return;
  if (runsCommands(daemon)) {
    freed.inUse = folders;
    return;
  }
  for (const folder of folders) await count(folder, freed);
  await run(REMOVE, folders.join('\0'));
}
