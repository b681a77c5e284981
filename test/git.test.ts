import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { damage, gitWorld, subjects, unasked, writeScript } from './support/git.ts';
import { bash, call, together } from './support/scripted-model.ts';
import { needs, succeeds } from './support/testing.ts';
import { eventually } from './support/world.ts';

/** The result of a command that succeeded, and to which Tether had nothing to add. */
const CLEAN = /\[exit code 0\]$/;

describe('everyday git runs in the sandbox with no question', () => {
  test('staging, committing, amending, branching and tagging', async (context) => {
    const w = await gitWorld(context);
    w.git('remote', 'add', 'origin', '/nowhere');
    w.git('update-ref', 'refs/remotes/origin/theirs', 'HEAD');
    w.git('branch', 'merged');
    w.git('pack-refs', '--all');
    const results = await unasked(
      await w.session(),
      'git switch -c topic/x && echo two > b && git add -A && git commit -qm Draft',
      'git commit --amend -qm Second && git tag -a v1 -m One && git branch -m topic/y',
      'git checkout theirs && git checkout - && git branch -d merged',
      'echo three > c && git add c && git pack-refs --all && git repack -qd',
    );
    for (const result of results) expect(result).toMatch(CLEAN);
    expect(await unasked(await w.session(), 'git gc --quiet')).toEqual([
      expect.stringContaining('no object or reflog'),
    ]);
    expect(subjects(w)).toEqual(['Second', 'First']);
    expect(w.git('status', '--short', '--branch')).toBe('## topic/y\nA  c\n');
    expect(w.git('branch', '--format=%(refname:short) %(upstream:short)')).toBe(
      'main \ntheirs origin/theirs\ntopic/y \n',
    );
    expect(w.git('describe')).toBe('v1\n');
    expect(subjects(w, '--walk-reflogs', 'topic/y')).toContain('Draft');
    expect(w.git('rev-parse', '--abbrev-ref', '@{-1}')).toBe('theirs\n');
    expect(damage(w)).toBe('');
  });

  test("a stash gives a true baseline, within a line or across lines, and the user's stash stays", async (context) => {
    const w = await gitWorld(context);
    w.write('a', 'mine\n');
    w.git('stash', 'push', '-qm', 'Mine');
    w.write('a', 'changed\n');
    const session = await w.session();
    const [baseline] = await unasked(session, 'git stash -q; cat a; git stash pop -q', 'git stash push -qm Agent');
    expect(baseline).toBe('one\n[exit code 0]');
    expect(subjects(w, '-g', 'stash')).toEqual(['On main: Agent', 'On main: Mine']);
    expect(await unasked(session, 'git stash pop -q')).toEqual([expect.stringMatching(CLEAN)]);
    expect([w.read('a'), ...subjects(w, '-g', 'stash')]).toEqual(['changed\n', 'On main: Mine']);
  });

  test('a husky-style hook runs, and one that writes outside the workspace fails', async (context) => {
    const w = await gitWorld(context);
    w.git('config', 'core.hooksPath', '.husky');
    writeScript(w, '.husky/pre-commit', 'echo formatted > a && git add a');
    const session = await w.session();
    expect(await unasked(session, 'git add -A && git commit -qm Second')).toEqual([expect.stringMatching(CLEAN)]);
    expect(w.git('show', 'HEAD:a')).toBe('formatted\n');

    writeScript(w, '.husky/pre-commit', 'echo x > ../outside');
    const [refused] = await unasked(session, 'git commit --allow-empty -m Third');
    expect(refused).toMatch(/Read-only file system.*\[exit code 1\]/s);
    expect([w.has('../outside'), subjects(w)]).toEqual([false, ['Second', 'First']]);
  });

  test.for(['merge other', 'rebase other', 'rebase --apply other', 'cherry-pick main..other'])(
    'the user can finish a git %s that stopped at a conflict',
    async (line, context) => {
      const w = await gitWorld(context);
      const session = await w.session();
      const [, stopped] = await unasked(
        session,
        'git switch -qc other; echo x > a; git commit -qam Other; git switch -q main; echo y > a; git commit -qam Main',
        `git ${line}`,
      );
      expect(stopped).toMatch(/CONFLICT.*\[exit code 1\]$/s);
      expect(w.git('status', '--short')).toBe('UU a\n');
      w.write('a', 'both\n');
      w.git('add', 'a');
      w.git('-c', 'core.editor=true', line.split(' ')[0], '--continue');
      expect(await unasked(session, 'git status')).toEqual([
        'On branch main\nnothing to commit, working tree clean\n[exit code 0]',
      ]);
    },
  );

  test('in a linked worktree, which cannot touch the index or HEAD of the main one', async (context) => {
    const w = await gitWorld(context);
    const linked = join(w.dir, 'linked');
    w.git('worktree', 'add', '-qb', 'side', linked);
    const mainFiles = w.fingerprint('.git/HEAD', '.git/index');
    const main = w.workspace;
    w.model.play(bash('echo two > b && git add b && git commit -qm Second'), bash(`git -C ${main} rm --cached a`));
    const { code } = await w.spawn(['run', 'Go.'], { cwd: linked }).done;
    await w.spawn(['daemon', 'stop'], { cwd: linked }).done;
    expect([code, ...w.model.last.results]).toEqual([
      0,
      expect.stringMatching(CLEAN),
      expect.stringContaining('undid the change to .git/index'),
    ]);
    expect(w.fingerprint('.git/HEAD', '.git/index')).toEqual(mainFiles);
    expect(w.git('-C', linked, 'reflog', 'main-worktree/TETHER_HEAD')).toContain('refs/heads/side before it was moved');
    expect([subjects(w, 'side'), w.git('-C', linked, 'status', '--short')]).toEqual([['Second', 'First'], '']);
  });

  test("removing a worktree is undone, but the rest of the line's work is kept", async (context) => {
    const w = await gitWorld(context);
    w.write('.git/info/exclude', 'linked\n');
    w.git('worktree', 'add', '-qb', 'side', 'linked');
    w.git('-C', 'linked', 'commit', '--allow-empty', '-qm', 'Side');
    const [result] = await unasked(await w.session(), 'git merge -q side && git worktree remove linked');
    expect(result.match(/^\[Git: .*/gm)).toEqual([expect.stringContaining('neither add nor remove a worktree')]);
    expect([subjects(w), damage(w)]).toEqual([['Side', 'First'], '']);
  });

  test.for([
    ['its index is refused', 'git init -q nested; git -C nested commit --allow-empty -qm Nested; git add nested'],
    ['a ref lacks its objects', `echo ${'1'.repeat(40)} > .git/refs/tags/broken`],
  ])('a stash can be got back when the rest of the line is undone because %s', async ([, rest], context) => {
    const w = await gitWorld(context);
    w.write('a', 'mine\n');
    const [result] = await unasked(await w.session(), `git stash -q; ${rest}`);
    expect(result).toContain('git reflog TETHER_HEAD');
    expect(w.git('show', 'TETHER_HEAD:a')).toBe('mine\n');
  });

  test('the model is told that a switch leaves a read-only file behind', async (context) => {
    const w = await gitWorld(context, { files: { '.mcp.json': '{}' } });
    w.git('branch', 'old');
    w.write('.mcp.json', '{ }');
    w.git('commit', '-qam', 'Second');
    expect(await unasked(await w.session(), 'git switch old')).toEqual([expect.stringContaining('Do not commit')]);
  });

  test('with LFS, whose filter also works in plan mode', async (context) => {
    needs(context, succeeds('git', ['lfs', 'version']), 'git-lfs');
    const w = await gitWorld(context);
    w.git('lfs', 'install');
    w.git('lfs', 'track', '*.bin');
    w.write('old.bin', 'old data');
    w.git('add', '-A');
    w.git('commit', '-qm', 'Second');
    const results = await unasked(
      await w.session(),
      'touch old.bin; git status --short; git rm -q old.bin; printf "new data" > new.bin; git add -A; git commit -qm Third',
      'git switch -q --detach HEAD~ && cat old.bin && git switch -q main',
    );
    expect(results).toEqual(['(no output)\n[exit code 0]', 'old data\n[exit code 0]']);
    expect(w.git('show', 'HEAD:new.bin')).toContain('oid sha256:');
    expect(w.git('cat-file', '--filters', 'HEAD:new.bin')).toBe('new data');

    w.write('new.bin', 'NEW DATA');
    const planned = await unasked(await w.session({ mode: 'plan' }), 'git status --short', 'git commit -am Fourth');
    expect(planned).toEqual([' M new.bin\n[exit code 0]', expect.stringContaining('Read-only file system')]);
  });
});

describe('while others work on the repository', () => {
  /** Starts a command, lets `meanwhile` run when it has done its work, and gives the command's result. */
  async function overlapping(w, line, meanwhile) {
    const gate = w.gate();
    w.write('.git/info/exclude', '.arrive*\n.leave*\n');
    const results = (await w.session()).results(bash(`${line}; ${gate.shell}`));
    await gate.reached();
    await meanwhile();
    await gate.open();
    return (await results).at(-1);
  }

  test('what the user stages meanwhile stays staged', async (context) => {
    const w = await gitWorld(context);
    const result = await overlapping(w, 'echo x > b; git add b; git commit -qm Agent', () => {
      w.write('c', 'mine');
      w.git('add', 'c');
    });
    expect(result).toMatch(CLEAN);
    expect([subjects(w), w.git('status', '--short')]).toEqual([['Agent', 'First'], 'A  c\n']);
  });

  test("the user's commit wins, and the agent's is kept and named", async (context) => {
    const w = await gitWorld(context);
    const result = await overlapping(w, 'echo x > b; git add b; git commit -qm Agent', () =>
      w.git('commit', '--allow-empty', '-qm', 'User'),
    );
    expect(result).toContain(`not applied: refs/heads/main@${w.git('rev-parse', '--short=12', 'TETHER_HEAD').trim()}`);
    expect([subjects(w), subjects(w, 'TETHER_HEAD')]).toEqual([
      ['User', 'First'],
      ['Agent', 'First'],
    ]);
    expect(w.git('status', '--short')).toBe('A  b\n');
  });

  test("a commit survives git's own gc, which packs its objects in the background", async (context) => {
    const w = await gitWorld(context);
    const commit = 'for n in $(seq 600); do echo $n > f$n; done; git add -A; git commit -qm Second';
    const pack = 'git rev-list --objects HEAD | git pack-objects -q .git/objects/later > /dev/null';
    const importHasBegun = 'first=$(ls .git/objects/??/* | head -1); while [ -e $first ]; do :; done';
    const gc = `for f in .git/objects/later-*; do mv $f .git/objects/pack/pack-\${f##*-}; done; git prune-packed`;
    const [result] = await unasked(await w.session(), `${commit}; ${pack}; (${importHasBegun}; ${gc}) &`);
    expect(result).not.toContain('[Git:');
    expect([subjects(w), damage(w)]).toEqual([['Second', 'First'], '']);
  });

  test('a locked index delays the import, and the model is told', async (context) => {
    const w = await gitWorld(context);
    const session = await w.session();
    w.write('.git/index.lock', '');
    const [result] = await unasked(session, 'echo x > a; git commit -qam Agent');
    expect([result, subjects(w)]).toEqual([expect.stringContaining('.git/index.lock exists'), ['First']]);
    rmSync(w.path('.git/index.lock'));
    await unasked(session, 'true');
    expect([subjects(w), w.git('status', '--short')]).toEqual([['Agent', 'First'], '']);
  });

  test('permission to delete a branch ends once an import that had to wait is done', async (context) => {
    const w = await gitWorld(context);
    w.git('branch', 'merged');
    w.git('branch', 'precious');
    w.write('.git/refs/heads/merged.lock', '');
    await unasked(await w.session(), 'git branch -d merged');
    rmSync(w.path('.git/refs/heads/merged.lock'));
    writeScript(w, 'tidy', 'git branch -d precious');
    expect(await unasked(await w.session(), './tidy')).toEqual([expect.stringContaining('Not deleted')]);
    expect(w.git('branch')).toBe('* main\n  precious\n');
  });

  test("a broken ref of the user's does not undo a commit or a stash", async (context) => {
    const w = await gitWorld(context);
    w.write('.git/refs/heads/main (conflicted copy)', w.git('rev-parse', 'HEAD'));
    w.write('a', 'mine\n');
    await unasked(await w.session(), 'git stash push -qm Kept; git commit --allow-empty -qm Second');
    expect([subjects(w), w.git('stash', 'list')]).toEqual([['Second', 'First'], expect.stringContaining('Kept')]);
  });

  test("the model is told if the user's commit overtakes one that waited for its lock", async (context) => {
    const w = await gitWorld(context);
    const session = await w.session();
    w.write('.git/index.lock', '');
    await unasked(session, 'echo x > a; git commit -qam Agent');
    w.git('update-ref', 'HEAD', w.git('commit-tree', '-p', 'HEAD', '-m', 'User', 'HEAD^{tree}').trim());
    rmSync(w.path('.git/index.lock'));
    // A clean-up imports as the daemon's periodic check does, while no command runs.
    await session.client.request('workspace/gc', {});
    await session.turn('Done.');
    expect(w.model.last.prompt).toContain('not applied: refs/heads/main@');
  });

  test("a job's commit arrives while it runs, and the job sees the user's", async (context) => {
    const w = await gitWorld(context, { config: { daemon: { unload_after_seconds: 1 } } });
    const gate = w.gate();
    const session = await w.session();
    const job = `git commit --allow-empty -qm Job; ${gate.shell}; git log --format=%s; git config core.pager x`;
    await unasked(session, bash(job, { run_in_background: true }));
    await eventually(() => subjects(w)[0] === 'Job', "the job's commit");
    w.git('commit', '--allow-empty', '-qm', 'User');
    const [output] = (
      await session.results(async () => {
        await gate.open();
        return call('job_output', { job_id: 'job-1', wait: true });
      })
    ).slice(-1);
    expect(output).toContain('User\nJob\nFirst');
    expect(w.model.last.prompt).toContain('undid the change to core.pager');
  });

  test('a commit made while no daemon runs is imported by the next', async (context) => {
    const w = await gitWorld(context);
    w.git('branch', 'merged');
    const gate = w.gate();
    const session = await w.session();
    w.model.play(bash(`${gate.shell}; git commit --allow-empty -qm Second; git branch -d merged; touch done`));
    await session.prompt();
    await gate.reached();
    await w.crash();
    await gate.open();
    await eventually(() => w.has('done'), 'the command to end');
    await w.tether('resume');
    expect(w.model.last.results).toEqual([expect.stringMatching(CLEAN)]);
    expect([subjects(w), w.git('branch')]).toEqual([['Second', 'First'], '* main\n']);
  });
});

describe("a job's end is reported only once its work is in the repository", () => {
  test('when the daemon is stopped', async (context) => {
    const w = await gitWorld(context);
    w.write('a', 'mine\n');
    const [before, after] = [w.gate(), w.gate()];
    const job = `${before.shell}; git stash push -qm Job; ${after.shell}`;
    await unasked(await w.session(), bash(job, { run_in_background: true }));
    await before.open();
    await after.reached();
    w.detachAll();
    await w.tether('daemon', 'stop');
    expect([w.read('a'), w.git('stash', 'list')]).toEqual(['one\n', 'stash@{0}: On main: Job\n']);
  });

  test('under tether sandbox, which also says what was undone', async (context) => {
    const w = await gitWorld(context);
    const line =
      'for n in $(seq 200); do echo $n > f$n; done; git add -A; git commit -qm Second; git config core.pager x';
    const { stderr } = await w.tether('sandbox', '--', line);
    expect([subjects(w), stderr]).toEqual([['Second', 'First'], expect.stringContaining('change to core.pager')]);
  });
});

describe('questions', () => {
  async function asked(w, lines) {
    const session = await w.session();
    session.denyEverything();
    await session.turn(together(...lines.map((line) => bash(line))));
    const reasons = new Map(session.items('approval').map(({ callId, reason }) => [callId, reason]));
    return session.items('tool').map(({ id, status }) => reasons.get(id) ?? status);
  }

  test('what throws work away asks, unless a rule names it, and so does a remote', async (context) => {
    const permissions = { allow: ['bash(git *)', 'bash(git stash clear)'], ask: ['bash(git tag *)'] };
    const w = await gitWorld(context, { config: { permissions } });
    const discards = 'It can throw away commits or uncommitted changes.';
    expect(
      await asked(w, ['git reset --hard', 'make && git -C . branch -D x', 'git stash clear', 'git tag v1', 'git push']),
    ).toEqual([discards, discards, 'completed', 'The rule bash(git tag *) asks.', 'It would run outside the sandbox.']);
  });

  test('git that is typed into a terminal asks, and may delete, as it would on a command line', async (context) => {
    const w = await gitWorld(context);
    w.write('a', 'mine\n');
    w.git('stash', '-q');
    const type = (text) => call('job_input', { job_id: 'job-1', text });
    const session = await w.session();
    session.denyEverything();
    await session.results(bash('bash --norc', { tty: true }), type('git stash pop\n'), type('git reset --hard\n'));
    expect(session.items('approval').map(({ reason }) => reason)).toEqual([expect.stringContaining('throw away')]);
    expect([w.read('a'), w.git('stash', 'list')]).toEqual(['mine\n', '']);
  });

  test('an approved deletion runs in the sandbox, and its commits outlive a garbage collection', async (context) => {
    const w = await gitWorld(context);
    const lost = w.git('commit-tree', '-m', 'Lost', 'HEAD^{tree}').trim();
    w.git('branch', 'doomed', lost);
    const session = await w.session();
    w.model.play(bash('git branch -D doomed'));
    await session.prompt();
    await session.answer('allow');
    await session.wait();
    w.git('gc', '--quiet', '--prune=now');
    expect([w.git('branch'), subjects(w, lost)]).toEqual(['* main\n', ['Lost']]);
    expect(w.git('reflog', 'TETHER_HEAD')).toContain('refs/heads/doomed before it was deleted');
  });

  test('an unsandboxed rule still takes git out of the sandbox', async (context) => {
    const w = await gitWorld(context, { config: { permissions: { allow: ['unsandboxed(git commit *)'] } } });
    writeScript(w, '.git/hooks/pre-commit', 'echo x > ../outside');
    await unasked(await w.session(), 'git commit --allow-empty -m Second');
    expect(w.read('../outside')).toBe('x\n');
  });
});

test('a rewind undoes the files of a turn and leaves its commit, and a shadow goes with its last session', async (context) => {
  const w = await gitWorld(context);
  const session = await w.session();
  await unasked(session, 'echo two > a; git commit -qam Second');
  await session.call('checkpoint/rewind', { turn: 1 });
  expect([w.read('a'), subjects(w), w.git('status', '--short')]).toEqual(['one\n', ['Second', 'First'], ' M a\n']);
  await session.call('session/delete');
  await session.client.request('workspace/gc', {});
  expect(readdirSync(join(w.places.stateDir, 'git'))).toEqual([]);
});
