import { existsSync, lstatSync, readdirSync, readlinkSync, realpathSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { errnoOf } from '@tether/protocol';

export function absolutePath(cwd: string, home: string, path: string): string {
  const expanded = path.replace(/^~(?=\/|$)/, () => home);
  return resolve(cwd, expanded);
}

export function resolvePath(cwd: string, home: string, path: string): string {
  return realPath(absolutePath(cwd, home, path));
}

/** The path with every link resolved, dangling ones too, whether or not the file exists. */
export function realPath(path: string, links = 0): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (errnoOf(error) !== 'ENOENT' || links > 40) return path;
  }
  const dir = realPath(dirname(path), links);
  const found = join(dir, nameOnDisk(dir, basename(path)));
  if (!lstatSync(found, { throwIfNoEntry: false })?.isSymbolicLink()) return found;
  return realPath(resolve(dir, readlinkSync(found)), links + 1);
}

/** Models write names in NFC, while macOS tools often save them in NFD. */
function nameOnDisk(dir: string, name: string): string {
  if (Buffer.byteLength(name) === name.length || !existsSync(dir)) return name;
  const [only, another] = readdirSync(dir).filter((entry) => entry.normalize() === name.normalize());
  return only !== undefined && another === undefined ? only : name;
}

/** A folder's entries in order, or none if it cannot be listed. */
export function namesIn(dir: string): string[] {
  try {
    return existsSync(dir) ? readdirSync(dir).sort() : [];
  } catch {
    return [];
  }
}

export function isInside(path: string, dir: string): boolean {
  return path === dir || path.startsWith(dir.endsWith(sep) ? dir : dir + sep);
}

/** The path as the model should write it: relative when it lies under `cwd`. */
export function displayPath(path: string, cwd: string): string {
  return isInside(path, cwd) ? relative(cwd, path) || '.' : path;
}
