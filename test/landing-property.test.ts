// Random edits on both sides, with `git merge` as the judge. TETHER_LANDINGS sets how many are tried.
import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { pick, seededRandom } from './support/random.ts';
import { world } from './support/testing.ts';
import { worktreeSession } from './support/worktrees.ts';
import { ROOT } from './support/world.ts';

const TRIALS = Number(process.env.TETHER_LANDINGS ?? 24);
const textOf = (name, end) => Array.from({ length: 24 }, (_, line) => `${name} ${line}${end}`).join('');
const START = {
  'a.txt': textOf('a', '\n'),
  'src/b.txt': textOf('b', '\n'),
  'src/dos.txt': textOf('dos', '\r\n'),
  'other/no-end.txt': textOf('c', '\n').trimEnd(),
  'data.bin': textOf('\0bin', '\n'),
};

function filesIn(dir) {
  const names = fs.readdirSync(dir, { recursive: true }).filter((name) => !/^\.git(\/|$)/.test(name));
  const entries = names.sort().flatMap((name) => {
    const stats = fs.lstatSync(join(dir, name));
    return stats.isFile()
      ? [[name, { text: fs.readFileSync(join(dir, name), 'latin1'), mode: stats.mode & 0o100 ? 0o755 : 0o644 }]]
      : [];
  });
  return Object.fromEntries(entries);
}

function putFiles(dir, files) {
  for (const name of fs.readdirSync(dir)) if (name !== '.git') fs.rmSync(join(dir, name), { recursive: true });
  for (const [name, { text, mode }] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(dir, name)), { recursive: true });
    fs.writeFileSync(join(dir, name), text, { encoding: 'latin1', mode });
  }
}

function edited(start, side, random) {
  const files = structuredClone(start);
  const fits = (name) =>
    !Object.keys(files).some((other) => `${other}/`.startsWith(`${name}/`) || name.startsWith(`${other}/`));
  for (let left = 1 + random(3); left > 0; left--) {
    const name = pick(random, Object.keys(files));
    const file = files[name];
    const fresh = pick(random, ['new', 'new/inner', 'src/moved.txt', `${side}.txt`, `${side}/${left}`]);
    const lines = file.text.split(/(?<=\n)/);
    const line = `${side} ${left}${file.text.includes('\r') ? '\r\n' : '\n'}`;
    const change = pick(random, ['lines', 'lines', 'lines', 'rename', 'rename', 'delete', 'mode', 'add']);
    if (change === 'lines') file.text = lines.toSpliced(random(lines.length), random(3), line).join('');
    if (change === 'mode') file.mode ^= 0o111;
    if (change === 'add' && fits(fresh)) files[fresh] = { text: textOf(`${side} ${left}`, '\n'), mode: 0o644 };
    if (change === 'rename' && fits(fresh)) files[fresh] = file;
    if (change === 'delete' || files[fresh] === file) delete files[name];
  }
  return files;
}

/** What git makes of it, or nothing if it finds a conflict. */
function gitMerge(w, start, ours, theirs) {
  const dir = fs.mkdtempSync(join(w.dir, 'judge-'));
  const settings = ['user.name=Test', 'user.email=test@example.invalid', 'merge.directoryRenames=false'].flatMap(
    (each) => ['-c', each],
  );
  const git = (...args) => execFileSync('git', [...settings, ...args], { cwd: dir, env: w.env, stdio: 'pipe' });
  const commit = (files) => {
    putFiles(dir, files);
    // Without an index, git cannot take a new file for the old one because of its time and size.
    fs.rmSync(join(dir, '.git/index'), { force: true });
    git('add', '-A');
    git('commit', '-qm', 'Commit', '--allow-empty');
  };
  git('init', '-qb', 'theirs');
  commit(start);
  commit(theirs);
  git('switch', '-qc', 'ours', 'HEAD~1');
  commit(ours);
  return spawnSync('git', [...settings, 'merge', 'theirs'], { cwd: dir, env: w.env }).status === 0
    ? filesIn(dir)
    : undefined;
}

test(
  'a landing agrees with git merge or changes nothing, even if it is killed, and an undo restores every byte',
  async () => {
    const w = await world({ files: START });
    fs.copyFileSync(join(ROOT, 'test/support/disk-faults.cjs'), join(w.dir, 'disk-faults.cjs'));
    w.env.TETHER_NODE_OPTIONS = `--require ${JSON.stringify(join(w.dir, 'disk-faults.cjs'))}`;
    w.git('add', '-A');
    w.git('commit', '-qm', 'First');
    const start = filesIn(w.workspace);
    const tally = { landed: 0, killed: 0, conflicts: 0, 'conflicts that git merges': 0 };

    for (let trial = 1; trial <= TRIALS; trial++) {
      const random = seededRandom(trial, 'landing');
      const [ours, theirs] = [edited(start, 'user', random), edited(start, 'agent', random)];
      const expected = gitMerge(w, start, ours, theirs);
      putFiles(w.workspace, start);
      const session = await worktreeSession(w);
      putFiles(w.workspace, ours);
      putFiles(session.path('.'), theirs);

      const written = Object.keys(expected ?? {}).filter((name) => expected[name].text !== ours[name]?.text);
      const fault = join(w.dir, 'fault.json');
      const isKilled = written.length > 0 && random(3) === 0;
      if (isKilled)
        fs.writeFileSync(
          fault,
          JSON.stringify({ path: w.path(pick(random, written)), action: pick(random, ['kill before', 'kill after']) }),
        );
      const { outcome } = await session.land().catch(async (error) => {
        expect(error.message).toContain('The connection to the daemon was lost');
        tally.killed++;
        // This answers once the next daemon has finished the landing.
        expect((await session.call('worktree/status')).outcome).toBe('empty');
        return { outcome: 'landed' };
      });
      fs.rmSync(fault, { force: true });
      expect(filesIn(w.workspace), `trial ${trial}: ${outcome}`).toEqual(outcome === 'conflict' ? ours : expected);

      if (outcome === 'landed') {
        tally.landed++;
        await session.call('checkpoint/rewind', { undo: true });
        expect(filesIn(w.workspace), `trial ${trial}: undone`).toEqual(ours);
      } else if (outcome === 'conflict') tally[expected ? 'conflicts that git merges' : 'conflicts']++;
      expect(filesIn(session.path('.'))).toEqual(theirs);
      await session.call('session/delete', { force: true });
      session.client.close();
    }
    if (process.env.TETHER_LANDINGS) console.log(tally);
    expect(Math.min(tally.killed, tally.conflicts)).toBeGreaterThan(0);
    expect(tally['conflicts that git merges']).toBeLessThan(tally.landed / 5);
  },
  TRIALS * 10_000,
);
