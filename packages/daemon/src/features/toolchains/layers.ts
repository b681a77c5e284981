// Mounts a workspace's layers, and keeps them in step with the user's folders. The kernel does not allow two mounts of
// one layer, so each is mounted once, in the namespaces from which all of the workspace's commands start.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '@tether/protocol';
import type { Daemon } from '../../core/scope.ts';
import type { Holder } from '../../platform/sandbox/holder.ts';
import { removeWithin } from './clean-up.ts';
import { Layer } from './layer.ts';
import { run } from './run.ts';

/**
 * The folder is passed as a descriptor, because a comma or a colon in its path would be read as syntax. The kernel leaves
 * `work/work` with no permissions, which would stop the user's backups and `rm -r`.
 */
const MOUNT = `
cd "$1" &&
mount -n -t overlay -o lowerdir=/proc/self/fd/3,upperdir=upper,workdir=work,userxattr,nosuid,nodev tether merged 3<"$2" &&
chmod 700 work/work`;
/** A remount makes the kernel forget what it has looked up, such as that a package was not there. */
const REMOUNT = 'for merged; do mount -n --options-mode ignore -o remount,nosuid,nodev "$merged" || exit; done';

export class Layers {
  /** For each folder whose layer could not be mounted, why. It is tried again in new namespaces. */
  readonly problems = new Map<string, string>();
  private readonly byDir = new Map<string, Layer>();
  private holder?: Holder;
  private isStale = true;
  private queue: Promise<unknown> = Promise.resolve();

  /** Says that the user's folders may have changed. The layers catch up before the next command. */
  markStale(): void {
    this.isStale = true;
  }

  /** The layers over these folders, mounted and up to date. One that cannot be mounted is left out. */
  over(folders: string[], holder: Holder, daemon: Daemon): Promise<Layer[]> {
    return this.inTurn(async () => {
      if (holder !== this.holder) this.problems.clear();
      this.holder = holder;
      const shell = [...daemon.namespaces.enter(holder), '/bin/sh', '-c'];
      const layers = folders.map((folder) => this.layerOf(folder, daemon));
      if (this.isStale) await this.catchUp(holder, shell, daemon);
      const missing = layers.filter((layer) => !this.problems.has(layer.folder) && !layer.isMountedIn(holder));
      await Promise.all(missing.map((layer) => this.mount(layer, shell)));
      return layers.filter((layer) => !this.problems.has(layer.folder));
    });
  }

  /** Keeps new commands waiting while `remove` deletes the layers. Removing a mount point also ends its mount. */
  reset(remove: () => Promise<void>): Promise<void> {
    return this.inTurn(async () => {
      await remove();
      this.problems.clear();
    });
  }

  /** Resolves when no `reset` is under way. A command needs this even without layers, since its cache is deleted too. */
  async settled(): Promise<void> {
    await this.queue;
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.queue.then(work);
    this.queue = result.catch(() => {});
    return result;
  }

  private layerOf(folder: string, { places }: Daemon): Layer {
    const layer = new Layer(places, folder);
    const known = this.byDir.get(layer.dir);
    if (known) return known;
    // An earlier daemon may have filled it.
    this.markStale();
    this.byDir.set(layer.dir, layer);
    return layer;
  }

  private async mount(layer: Layer, shell: string[]): Promise<void> {
    try {
      for (const name of ['upper', 'work', 'merged'])
        mkdirSync(join(layer.dir, name), { recursive: true, mode: 0o700 });
      await run([...shell, MOUNT, 'tether-layer', layer.dir, layer.folder]);
    } catch (error) {
      this.problems.set(layer.folder, messageOf(error));
    }
  }

  /** The user's newer files win over the layers' copies. Otherwise a tool's index would hide what the user fetches. */
  private async catchUp(holder: Holder, shell: string[], daemon: Daemon): Promise<void> {
    this.isStale = false;
    const layers = [...this.byDir.values()];
    try {
      for (const layer of layers) await removeWithin(layer.upperPath(layer.folder), await layer.findOutdated(), daemon);
      const mounted = layers.filter((layer) => layer.isMountedIn(holder)).map((layer) => layer.merged);
      if (mounted.length > 0) await run([...shell, REMOUNT, 'tether-layer', ...mounted]);
    } catch (error) {
      daemon.report(error);
    }
  }
}
