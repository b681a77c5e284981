// The first snapshot of a large repository begins as a copy of the user's git index.
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, statSync, symlinkSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { UNCONFINED } from './support/defaults.ts';
import { bash } from './support/scripted-model.ts';
import { world } from './support/testing.ts';

const AWKWARD = {
  plain: 'as committed\n',
  'crlf.txt': 'one\r\ntwo\r\n',
  'filtered.rot': 'the object has the same size\n',
  private: 'mode 600\n',
  assumed: 'OLD\n',
  skipped: 'OLD\n',
  dirty: 'OLD\n',
  'forced.log': 'tracked, though ignored\n',
  '中文\tname': 'text\n',
};

async function largeRepository() {
  const padding = Array.from({ length: 400 }, (_, n) => [`many/${String(n).repeat(80)}`, `${n}\n`]);
  const files = { ...AWKWARD, ...Object.fromEntries(padding) };
  const w = await world();
  w.write('.gitattributes', '*.txt text\n*.rot filter=rot\n');
  w.write('.gitignore', '*.log\n');
  for (const [name, text] of Object.entries(files)) {
    w.write(name, text);
    // Git reads a file again if it is as new as the index, which would hide a wrong entry.
    utimesSync(w.path(name), 1e9, 1e9);
  }
  chmodSync(w.path('private'), 0o600);
  symlinkSync('plain', w.path('link'));
  w.git('config', 'filter.rot.clean', 'tr a-z n-za-m');
  w.git('-c', 'core.safecrlf=false', 'add', '--force', '.');
  w.git('commit', '-qm', 'all');
  w.git('update-index', '--assume-unchanged', 'assumed');
  w.git('update-index', '--skip-worktree', 'skipped');
  for (const name of ['assumed', 'skipped', 'dirty', 'untracked', 'intended']) w.write(name, 'NEW\n');
  w.git('add', '--intent-to-add', 'intended');
  return w;
}

function mirrorOf(w) {
  const folder = join(w.places.stateDir, 'mirrors');
  return join(folder, readdirSync(folder)[0]);
}

test.each([
  ['an ordinary index', [], true],
  ['a split index, which cannot be copied', ['--split-index'], false],
])('a rewind gives back the exact files after a command deletes .git too, with %s', async (_, flags, isCopied) => {
  const w = await largeRepository();
  w.git('update-index', ...flags);
  const names = [...Object.keys(AWKWARD), 'link', 'untracked', 'intended', `many/${'7'.repeat(80)}`];
  const state = () => names.map((name) => [name, w.read(name), statSync(w.path(name)).mode]);
  const before = state();
  const tree = w.git('rev-parse', 'HEAD:many').trim();

  const session = await w.session(UNCONFINED);
  await session.turn(bash('rm -r .git many/7777*; find . -maxdepth 1 ! -type d ! -name ".git*" -delete'));
  expect(existsSync(w.path('plain'))).toBe(false);
  await session.call('checkpoint/rewind', { turn: 1, code: true });
  expect(state()).toEqual(before);

  const inMirror = (...args) => execFileSync('git', ['--git-dir', mirrorOf(w), ...args], { encoding: 'utf8' });
  inMirror('prune', '--expire=now');
  expect(inMirror('cat-file', '--batch-check', '--batch-all-objects').includes(tree)).toBe(isCopied);
});
