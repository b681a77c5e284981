import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { damage, gitWorld, subjects, unasked } from './support/git.ts';
import { bash, write } from './support/scripted-model.ts';
import { held } from './support/testing.ts';
import { LINES, worktreeSession } from './support/worktrees.ts';

const replace = (old, text, name = 'shared') => bash(`sed -i 's/^${old}$/${text}/' ${name}`);

test('three tasks run at once; two land, the third is resolved by its agent, and each landing is undone', async (context) => {
  const w = await gitWorld(context, { files: { shared: LINES } });
  const scripts = {
    one: [replace('line 1.', 'by one')],
    two: [bash('mv shared renamed'), replace('line 20.', 'by two', 'renamed')],
    three: [replace('line 1.', 'by three')],
  };
  w.model.otherwise = ({ messages }) =>
    scripts[messages.find(({ content }) => content in scripts).content].shift() ?? 'Done.';
  const ids = {};
  for (const name of Object.keys(scripts))
    ids[name] = (await w.tether('run', '--worktree', '--detach', name)).stdout.trim();
  w.write('shared', LINES.replace('line 40.', 'by the user'));
  for (const id of Object.values(ids)) await w.tether('wait', '--session', id);
  const index = w.fingerprint('.git');

  expect(await w.tether('land', '--yes')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Several sessions'),
  });
  expect(await w.tether('land', '--session', ids.one)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--yes'),
  });
  await w.tether('land', '--session', ids.one, '--yes');
  expect((await w.tether('land', '--session', ids.two, '--yes')).stdout).toContain('R shared → renamed +1 -1');
  const before = w.read('renamed');
  expect((await w.tether('ps')).stdout).toMatch(/1 file \+1 -1, conflicts/);
  expect(await w.tether('land', '--yes')).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/conflict:\n {2}renamed: /),
  });
  expect([w.read('renamed'), w.has('shared')]).toEqual([before, false]);

  // An agent that leaves its markers in place lands nothing.
  expect(await w.tether('land', '--resolve', '--yes')).toMatchObject({
    code: 3,
    stdout: expect.stringContaining('has not resolved'),
  });
  expect(w.model.last.prompt).toContain('renamed has conflict markers');
  scripts.three.push(bash(`head -5 renamed; sed -i '1,5c by one and three' renamed`));
  await w.tether('land', '--resolve', '--yes');
  expect(w.model.last.results.at(-1)).toContain('<<<<<<< worktree\nby three\n=======\nby one\n>>>>>>> checkout\n');
  expect(w.read('renamed').match(/^by .*/gm)).toEqual(['by one and three', 'by two', 'by the user']);

  for (const left of [['by one', 'by two', 'by the user'], ['by one', 'by the user'], ['by the user']]) {
    await w.tether('rewind', '--undo');
    expect(w.read(w.has('renamed') ? 'renamed' : 'shared').match(/^by .*/gm)).toEqual(left);
  }
  expect([w.has('renamed'), w.fingerprint('.git')]).toEqual([false, index]);
  await w.tether('land', '--session', ids.one, '--yes');
  expect(w.read('shared').match(/^by .*/gm)).toEqual(['by one', 'by the user']);
});

test('a session lands again only what is new, and an undo that conflicts changes nothing', async (context) => {
  const w = await gitWorld(context, { files: { shared: LINES, '.gitignore': 'out\n' } });
  const session = await worktreeSession(w);
  await session.turn(replace('line 1.', 'first'), write('new', 'new\n'), write('out', ''));
  expect(await session.land()).toMatchObject({ outcome: 'landed', leftOut: ['out (ignored by git)'] });
  w.write('shared', w.read('shared').replace('first', 'corrected'));
  await session.turn(replace('line 30.', 'second'));
  expect((await session.land()).files).toMatchObject([{ path: w.path('shared'), added: 1 }]);
  expect((await session.land()).outcome).toBe('empty');

  await w.tether('rewind', '--undo');
  const before = w.fingerprint('shared', 'new');
  expect(await w.tether('rewind', '--undo')).toMatchObject({ code: 3, stdout: expect.stringContaining('not undone') });
  expect([w.fingerprint('shared', 'new'), w.read('shared')]).toEqual([before, LINES.replace('line 1.', 'corrected')]);
});

test('a conflict that markers cannot show is put beside the file, and holds the landing back until it is settled', async (context) => {
  const w = await gitWorld(context, { files: { picture: 'a\0a', doomed: LINES } });
  const session = await worktreeSession(w);
  await session.turn(bash("printf 'b\\0b' > picture; rm doomed"));
  w.write('picture', 'c\0c');
  w.write('doomed', `${LINES}mine\n`);
  expect((await session.land({ resolve: true })).outcome).toBe('resolving');
  await session.wait();
  expect([session.read('picture'), session.read('.tether-conflicts/2-picture')]).toEqual(['b\0b', 'c\0c']);
  expect((await session.land()).conflicts).toHaveLength(2);
  await session.turn(bash('mv .tether-conflicts/1-doomed doomed; rm -r .tether-conflicts'));
  expect((await session.land()).outcome).toBe('landed');
  expect([w.read('picture'), w.read('doomed'), w.has('.tether-conflicts')]).toEqual(['b\0b', `${LINES}mine\n`, false]);
});

test('--verify tests the merged result in the sandbox, and a failure changes nothing', async (context) => {
  const w = await gitWorld(context, {
    files: { shared: LINES, '.gitignore': 'made\n' },
    config: { worktree: { setup: 'touch made' } },
  });
  const session = await worktreeSession(w);
  await session.turn(replace('line 1.', 'agent'));
  w.write('shared', LINES.replace('line 40.', 'user'));
  const failing = await w.tether(
    'land',
    '--yes',
    '--verify',
    `echo saw $(grep -v line shared); touch stray ${w.path('stray')}`,
  );
  expect(failing).toMatchObject({ code: 3, stdout: expect.stringMatching(/saw agent user\n.*exited with 1/s) });
  expect([w.read('shared').includes('agent'), w.has('stray'), session.has('stray')]).toEqual([false, false, false]);
  await expect(session.land({ verify: 'git fetch' })).rejects.toThrow('would leave the sandbox');
  await w.tether('land', '--yes', '--verify', 'test -e made && grep -q agent shared && grep -q user shared');
  expect(w.read('shared')).toContain('agent');
  expect([await w.json('ps'), readdirSync(join(w.places.stateDir, 'worktrees'))].map(({ length }) => length)).toEqual([
    1, 1,
  ]);
});

test('a session and its check both run in a working folder that was empty', async (context) => {
  const w = await gitWorld(context);
  mkdirSync(w.path('empty'));
  const session = await worktreeSession(w, { cwd: 'empty' });
  await session.turn(write(session.path('new'), ''));
  expect((await session.land({ verify: 'pwd' })).check).toMatchObject({ output: expect.stringMatching(/\/empty$/) });
});

test('what has passed the check is all that may land', async (context) => {
  const w = await gitWorld(context, { files: { shared: LINES, '.gitignore': '.*-0\n' } });
  const session = await worktreeSession(w, { sandbox: 'off', autoApprove: 'all' });
  await session.turn(replace('line 1.', 'agent'));
  const gate = w.gate();
  const landing = w.spawn(['land', '--yes', '--verify', gate.shell]);
  await gate.reached();
  w.write('shared', `${LINES}user\n`);
  await gate.open();
  expect(await landing.done).toMatchObject({ code: 1, stderr: expect.stringContaining('changed in the meantime') });
  expect(w.read('shared')).toBe(`${LINES}user\n`);
});

test("--branch keeps the agent's commits, adds the rest, and touches neither the files nor the index", async (context) => {
  const w = await gitWorld(context, { files: { a: 'one\n', mine: 'one\n', '.gitattributes': '*.big filter=lfs\n' } });
  w.write('mine', 'unfinished\n');
  const session = await worktreeSession(w);
  await unasked(session, 'echo two > a; git commit -qm Committed a; echo new > b');
  const before = w.fingerprint('a', 'mine', '.git/index', '.git/HEAD');
  expect((await w.tether('land', '--branch', 'fix/it', '--yes')).stdout).toContain('Made the branch fix/it');
  expect([subjects(w, 'fix/it'), w.git('diff', '--name-only', 'main', 'fix/it')]).toEqual([
    ['Go.', 'Committed', 'First'],
    'a\nb\n',
  ]);
  expect([w.fingerprint('a', 'mine', '.git/index', '.git/HEAD'), w.has('b')]).toEqual([before, false]);
  for (const [name, message] of [
    ['fix/it', 'exists already'],
    ['a..b', 'not a valid name'],
  ])
    expect((await w.tether('land', '--branch', name, '--yes')).stderr).toContain(message);

  const filtered = await worktreeSession(w);
  await filtered.turn(write('data.big', 'x'));
  await expect(filtered.land({ branch: 'data' })).rejects.toThrow('data.big goes through a git filter');
  await w.tether('rm', session.id);
  expect([session.has('.'), damage(w)]).toEqual([false, '']);
});

test('a session that is at work, or has no worktree, does not land', async (context) => {
  const w = await gitWorld(context);
  const session = await worktreeSession(w);
  const reply = held('Done.');
  w.model.play(write('new', ''), reply);
  await session.prompt();
  await w.model.request(2);
  expect(await session.slash('/land')).toBe('To land, 1 file +0 -0:\n  A new\nTo do it: /land yes');
  await expect(session.land()).rejects.toThrow('is at work');
  reply.release();
  await session.wait();
  expect([await session.slash('/land yes'), w.has('new')]).toEqual([expect.stringContaining('Landed 1 file'), true]);
  await expect((await w.session()).slash('/land')).rejects.toThrow('works in the workspace itself');
});

test('work still lands after the user has rewritten and pruned the commit that it began at', async (context) => {
  const w = await gitWorld(context, { files: { shared: LINES } });
  const session = await worktreeSession(w);
  await session.turn(replace('line 1.', 'agent'));
  w.write('shared', `${LINES}user\n`);
  w.git('commit', '-qa', '--amend', '-m', 'Amended');
  w.git('reflog', 'expire', '--expire=now', '--all');
  w.git('gc', '-q', '--prune=now');
  await w.tether('land', '--yes');
  expect(w.read('shared')).toBe(`${LINES.replace('line 1.', 'agent')}user\n`);
});

test("a stash that took the user's uncommitted work holds the landing back", async (context) => {
  const w = await gitWorld(context);
  w.write('a', 'mine\n');
  w.write('untracked', 'mine\n');
  const session = await worktreeSession(w);
  await session.turn(bash('git stash -uq; echo x > later; git stash -uq; touch new'));
  expect((await session.land()).conflicts.map(({ path }) => path).sort()).toEqual([w.path('a'), w.path('untracked')]);
  await session.turn(bash('git stash pop; git stash pop; rm later'));
  expect((await session.land()).files).toMatchObject([{ path: w.path('new') }]);
});

test('a landing counts the files that it leaves out and has no room to name', async (context) => {
  const w = await gitWorld(context);
  const session = await worktreeSession(w);
  for (let count = 0; count < 22; count++) w.git('init', '-q', '--template=', session.path(`nested-${count}`));
  expect((await session.land()).leftOut.slice(19)).toEqual([expect.stringContaining('nested-'), 'and 2 more']);
});

test('a branch has earlier landings, but no file that was brought along, left out as sparse, or only converted', async (context) => {
  const files = { 'in/a': 'one\n', 'out/b': 'two\n', '.gitignore': '.env\n' };
  const w = await gitWorld(context, { files, config: { worktree: { copy: ['.env'] } } });
  w.git('config', 'core.autocrlf', 'true');
  w.git('sparse-checkout', 'set', 'in');
  w.write('in/a', 'one\r\n');
  w.write('.env', 'private\n');
  const session = await worktreeSession(w);
  await session.turn(bash('rm .gitignore; git add -A; git commit -qm Work; touch landed'));
  await session.land();
  await session.turn(write('later', ''));
  const { files: listed } = await session.land({ branch: 'all' });
  expect(w.git('diff', '--name-only', 'main', 'all')).toBe('.gitignore\nlanded\nlater\n');
  expect(listed).toHaveLength(3);
});

test('an undo after a resolved conflict does not bring back what the user has deleted since', async (context) => {
  const w = await gitWorld(context, { files: { shared: LINES, other: 'old\n' } });
  const session = await worktreeSession(w);
  await session.turn(replace('line 1.', 'agent'));
  await session.land();
  await session.turn(bash('echo agent > other'));
  w.write('other', 'user\n');
  w.write('shared', `${w.read('shared')}passing thought\n`);
  w.model.play(bash('echo both > other'));
  await session.wait({ inputId: (await session.land({ resolve: true })).inputId });
  await w.tether('rewind', '--undo');
  w.write('shared', LINES);
  await session.land();
  expect([w.read('shared'), w.read('other')]).toEqual([LINES.replace('line 1.', 'agent'), 'both\n']);
});
