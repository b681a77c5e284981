// Has git look at what a command wrote. Git runs outside the sandbox here, so it is never pointed at the shadow, nor at
// a configuration that anyone else wrote. It gets a repository of its own, which borrows the real objects and refs.
import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { runGit, streamGit } from '../../core/changes/git.ts';
import { type Entry, type Folder, textOf } from './folder.ts';

export class Inspector {
  readonly hash: 'sha1' | 'sha256';
  /** A partial clone lacks objects on purpose. */
  readonly isPartial: boolean;

  constructor(
    private readonly program: string,
    private readonly dir: string,
    real: Folder,
  ) {
    const config = textOf(real.read('config'));
    this.hash = /^\s*objectformat\s*=\s*sha256/im.test(config) ? 'sha256' : 'sha1';
    this.isPartial = /^\s*(promisor\s*=\s*true|partialclone\s*=)/im.test(config);
    rmSync(dir, { recursive: true, force: true });
    mkdirSync(join(dir, 'objects/info'), { recursive: true });
    writeFileSync(join(dir, 'HEAD'), 'ref: refs/heads/tether/none\n');
    const format = '[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n';
    writeFileSync(join(dir, 'config'), this.hash === 'sha256' ? format : '');
    writeFileSync(join(dir, 'objects/info/alternates'), `${join(real.path, 'objects')}\n`);
    for (const name of ['refs', 'packed-refs', 'shallow']) symlinkSync(join(real.path, name), join(dir, name));
  }

  /** A private path. Git takes the file `index` there for its index. */
  path(name: string): string {
    return join(this.dir, name);
  }

  write(name: string, entry: Entry | undefined): string {
    rmSync(this.path(name), { force: true });
    if (entry) writeFileSync(this.path(name), entry.bytes);
    return this.path(name);
  }

  read(name: string): Entry {
    return { kind: 'file', bytes: readFileSync(this.path(name)) };
  }

  /** What git prints. */
  text(args: string[], lines: string[] = []): Promise<string> {
    return text(streamGit(this.call(args, lines.map((line) => `${line}\n`).join(''))));
  }

  bytes(args: string[]): Promise<Buffer> {
    return buffer(streamGit(this.call(args, '')));
  }

  /** What git prints, for a command that ends each field with a NUL. */
  fields(args: string[], fields: string[] = []): Promise<string[]> {
    return runGit(this.call(args, fields.map((field) => `${field}\0`).join('')));
  }

  /** The id of the object that each name stands for, if the real repository has it. */
  async resolve(names: string[]): Promise<(string | undefined)[]> {
    if (names.length === 0) return [];
    const lines = (await this.text(['cat-file', '--batch-check=%(objectname)'], names)).split('\n');
    return names.map((_, index) => /^[0-9a-f]+$/.exec(lines[index] ?? '')?.[0]);
  }

  /** Whether the real repository has these objects, and all that they lead to. */
  async isComplete(ids: string[]): Promise<boolean> {
    const missing = this.isPartial ? ['--missing=allow-any'] : [];
    const walk = ['rev-list', '--objects', '--quiet', ...missing, '--stdin', '--not', '--all'];
    if (ids.length === 0) return true;
    return this.text(walk, ids).then(
      () => true,
      () => false,
    );
  }

  private call(args: string[], input: string) {
    // A broken ref, such as a file-syncing service's copy of one, does not stop `git commit`. It must not stop an import.
    const env = { GIT_REF_PARANOIA: '0' };
    return { program: this.program, cwd: this.dir, args: ['--git-dir=.', '--no-replace-objects', ...args], input, env };
  }
}
