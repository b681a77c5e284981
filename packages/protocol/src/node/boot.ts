// Loads each process's bundles through a cache of compiled code. Keep its imports few, since they are not cached.
import { createHash } from 'node:crypto';
import { readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Script } from 'node:vm';
import { isPrivateDir, RUNTIME_DIR } from './runtime-dir.ts';

const SAVE_EVENT = 'tether:save-compiled-code';
const CHECKSUM_BYTES = 32;

/** Compiled code is only ever a shortcut, so any failure to read or write it is ignored. */
function ifPossible<T>(work: () => T): T | undefined {
  try {
    return isPrivateDir(RUNTIME_DIR) ? work() : undefined;
  } catch {
    return undefined;
  }
}

/** Runs work under V8's default flags. V8 rejects compiled code, Node's own too, that was made under other flags. */
type WithDefaultFlags = <T>(work: () => T) => T;

/** Compiles a file with V8's cached code from earlier runs, and later saves that code again if it has grown. */
function compile(file: string, withDefaultFlags: WithDefaultFlags): Script {
  const cache = join(RUNTIME_DIR, `${encodeURIComponent(file).slice(-150)}-${process.version}.code`);
  // V8 itself compares only the source's length, and crashes on damaged code.
  const { ino, ctimeMs } = statSync(file);
  const checksum = (code: Buffer): Buffer =>
    createHash('sha256').update(`${ino} ${ctimeMs} ${file}`).update(code).digest();
  const saved = ifPossible(() => readFileSync(cache)) ?? Buffer.alloc(0);
  const savedCode = saved.subarray(CHECKSUM_BYTES);
  const cachedData = saved.subarray(0, CHECKSUM_BYTES).equals(checksum(savedCode)) ? savedCode : undefined;
  // The build leaves only ASCII in a bundle.
  const source = `(function (module, exports, require, __dirname) {${readFileSync(file, 'latin1')}\n})`;
  const script = withDefaultFlags(() => new Script(source, { filename: file, cachedData }));
  const size = script.cachedDataRejected ? 0 : (cachedData?.length ?? 0);
  const save = (): void =>
    ifPossible(() => {
      const code = withDefaultFlags(() => script.createCachedData());
      if (code.length < size * 1.05) return;
      const tempFile = `${cache}.${process.pid}`;
      try {
        writeFileSync(tempFile, Buffer.concat([checksum(code), code]));
        renameSync(tempFile, cache);
      } finally {
        rmSync(tempFile, { force: true });
      }
    });
  // Serialising takes tens of milliseconds, so a process that has a cache leaves that until it exits.
  process.once(size === 0 ? SAVE_EVENT : 'exit', save);
  return script;
}

/** Saves the caches that were missing now, not just at exit. It uses an event because each bundle has its own copy of this file. */
export function saveCompiledCode(): void {
  (process as NodeJS.EventEmitter).emit(SAVE_EVENT);
}

/** Runs a process's main bundle, with a `require` that caches the compiled code of the bundles beside it. */
export function load(main: string, withDefaultFlags: WithDefaultFlags = (work) => work()): object {
  const modules = new Map<string, { exports: object }>();
  const dir = import.meta.dirname;
  function cachedRequire(name: string): object {
    const known = modules.get(name);
    if (known) return known.exports;
    const module = { exports: {} };
    if (name.startsWith('./'))
      compile(join(dir, name), withDefaultFlags).runInThisContext()(module, module.exports, cachedRequire, dir);
    else module.exports = withDefaultFlags(() => require(name));
    modules.set(name, module);
    return module.exports;
  }
  process.once('exit', saveCompiledCode);
  return cachedRequire(main);
}
