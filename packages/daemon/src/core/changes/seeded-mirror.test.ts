import { execFileSync } from 'node:child_process';
import { linkSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MiB } from '@tether/protocol';
import { expect, onTestFinished, test } from 'vitest';
import { SeededMirror } from './seeded-mirror.ts';

/** A repository whose index lists these names, each with one file's 1 MiB. As after a copy, it has no file's times. */
function repositoryWith(names) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'tether-mirror-')));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const [root, content] = [join(dir, 'work'), join(dir, 'content')];
  mkdirSync(root);
  writeFileSync(content, Buffer.alloc(MiB));
  const env = { PATH: process.env.PATH };
  const git = (args, input) => execFileSync('git', args, { cwd: root, env, input, encoding: 'utf8', stdio: 'pipe' });
  git(['init']);
  const object = git(['hash-object', '-w', content]).trim();
  git(['update-index', '--index-info'], names.map((name) => `100644 ${object}\t${name}\n`).join(''));
  const checkOut = (name) => linkSync(content, join(root, name));
  return { mirror: new SeededMirror('git', root, join(dir, 'mirror')), checkOut };
}

test('files that are in the index and look changed count once towards the limit of 1 GiB', async () => {
  const names = Array.from({ length: 600 }, (_, n) => String(n).padStart(200, '0'));
  const { mirror, checkOut } = repositoryWith(names);
  for (const name of names) checkOut(name);
  expect((await mirror.scan()).entries.filter(({ old }) => old)).toHaveLength(600);
});

test('an index with more files than a mirror may hold is not used, and the few on disk are read', async () => {
  const { mirror, checkOut } = repositoryWith(Array.from({ length: 200_001 }, (_, n) => String(1e6 + n)));
  checkOut('1000000');
  expect((await mirror.scan()).entries).toEqual([{ name: '1000000', stats: expect.anything() }]);
});
