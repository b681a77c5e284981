// Sets up one command's toolchains: layers over their folders where that is possible, and variables where it is not.
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { type Env, homeOf, realpathSoFar } from '@tether/protocol';
import { rootOf, type Scope } from '../../core/scope.ts';
import type { CommandAccess } from '../../core/tool.ts';
import { absolutePath, isInside } from '../../platform/fs/paths.ts';
import { cacheDir, tempDir } from '../../platform/fs/state-folders.ts';
import { accessAt } from '../../platform/sandbox/bounds.ts';
import { IS_ROOT } from '../../platform/sandbox/namespaces.ts';
import type { SandboxPlan } from '../../platform/sandbox/sandbox.ts';
import { type ToolFolder, toolFolders } from './folders.ts';
import { type Layer, lstatOrNothing } from './layer.ts';
import type { Layers } from './layers.ts';
import { pnpmStore, pnpmVariables } from './pnpm.ts';
import { redirect } from './redirect.ts';
import { showRedactedSettings } from './settings.ts';

/** The user's own values win over these. */
const DEFAULTS = {
  // Each of these checks would reach for the network in work that needs none.
  npm_config_update_notifier: 'false',
  pnpm_config_update_notifier: 'false',
  npm_config_audit: 'false',
  PIP_DISABLE_PIP_VERSION_CHECK: '1',
  YARN_ENABLE_TELEMETRY: '0',
  // The cache and the project are on different mounts, so uv would warn each time that it cannot make hard links.
  UV_LINK_MODE: 'copy',
};
/** A Gradle daemon would carry one command's sandbox over to the next, and the user's own runs outside any. */
const NO_GRADLE_DAEMON = '-Dorg.gradle.daemon=false';

/** What a command was shown in place of the user's files. */
export interface Shown {
  layers: Layer[];
  redactedFiles: string[];
}

/** The outermost of the folders that can have a layer. */
function foldersToLayer(paths: string[], { bounds, env }: SandboxPlan): string[] {
  const home = realpathSoFar(homeOf(env));
  const fit = [...new Set(paths)].filter((path) => {
    const stats = lstatOrNothing(path);
    // In a user namespace, the kernel cannot copy what belongs to another user.
    const isOwnFolder = stats?.isDirectory() && (IS_ROOT || stats.uid === process.getuid?.());
    // Over the whole home folder, a layer would let every stray write seem to succeed.
    return isOwnFolder && !isInside(home, path) && !bounds.has(path) && accessAt(path, bounds) === 'read';
  });
  return fit.filter((path) => !fit.some((other) => other !== path && isInside(path, other)));
}

async function showLayers(folders: string[], plan: SandboxPlan, layers: Layers, scope: Scope): Promise<Layer[]> {
  const { daemon, session } = scope;
  const holder = folders.length > 0 ? await daemon.namespaces.shared() : undefined;
  if (!holder) return [];
  const mismatchIn = (layer: Layer): string | undefined => {
    const mountPoints = [...plan.bounds.keys()].filter((path) => isInside(path, layer.folder));
    return layer.findMismatch(mountPoints, holder);
  };
  let mounted = await layers.over(folders, holder, daemon);
  if (mounted.some(mismatchIn)) {
    layers.markStale();
    mounted = await layers.over(folders, holder, daemon);
  }
  return mounted.filter((layer) => {
    const mismatch = mismatchIn(layer);
    if (mismatch) {
      const remedy = 'End the jobs and run `tether gc`.';
      session.notice('warning', `Commands cannot write ${layer.folder}: its layer differs at ${mismatch}. ${remedy}`);
      return false;
    }
    plan.shared = holder;
    plan.standIns.copies.set(layer.folder, { source: layer.merged, writable: !plan.readOnly });
    return true;
  });
}

function setDefaults(env: Env, cache: string): void {
  for (const [name, value] of Object.entries(DEFAULTS)) if (!env[name.toUpperCase()]) env[name] ??= value;
  env.GRADLE_OPTS = `${NO_GRADLE_DAEMON} ${env.GRADLE_OPTS ?? ''}`.trim();
  // Even a headless Chromium makes a profile, by default in the read-only ~/.config. It must never have the user's.
  env.CHROME_CONFIG_HOME = join(cache, 'chrome');
}

export async function prepareToolchains(
  plan: SandboxPlan,
  { command, cwd }: CommandAccess,
  layers: Layers,
  scope: Scope,
): Promise<Shown> {
  await layers.settled();
  const { env, bounds } = plan;
  const { places, config } = scope.daemon;
  const root = rootOf(scope);
  const store = pnpmStore(command, cwd, root, env);
  const folders: ToolFolder[] = [
    ...toolFolders(env),
    ...config.sandbox.caches.map((path) => ({ path: absolutePath(root, homeOf(env), path) })),
    ...(store ? [{ path: store }] : []),
  ];
  const realPaths = new Map(folders.map(({ path }) => [path, realpathSoFar(path)]));
  const shown = await showLayers(foldersToLayer([...realPaths.values()], plan), plan, layers, scope);
  const redactedFiles = showRedactedSettings(plan, places);

  const accessTo = (path: string): string => {
    const real = realPaths.get(path) ?? path;
    const level = accessAt(real, bounds);
    const isLayered = !plan.readOnly && shown.some((layer) => isInside(real, layer.folder));
    return level === 'read' && isLayered ? 'write' : level;
  };
  const cache = plan.readOnly ? join(tempDir(places, scope.session.id), '.cache') : cacheDir(places);
  mkdirSync(cache, { recursive: true, mode: 0o700 });
  for (const folder of folders.filter(({ path }) => accessTo(path) !== 'write')) {
    const isReadable = accessTo(folder.path) === 'read' && existsSync(folder.path);
    Object.assign(env, redirect(folder, isReadable, cache, env));
  }
  if (store && accessTo(store) === 'write') Object.assign(env, pnpmVariables(store));
  setDefaults(env, cache);
  return { layers: shown, redactedFiles };
}
