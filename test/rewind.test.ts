import { chmodSync, existsSync, readdirSync, rmSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { bash, call, edit, read, together, write } from './support/scripted-model.ts';
import { expectGrowing, world } from './support/testing.ts';
import { KEY } from './support/world.ts';

const tree = (w) =>
  w.fingerprint(
    ...readdirSync(w.workspace)
      .filter((name) => name !== '.git')
      .sort(),
  );
const lines = (count) => Array.from({ length: count }, (_, n) => `line ${n}\n`).join('');
const rewind = (session, params) => session.call('checkpoint/rewind', { turn: 1, ...params });
/** For commands that wait at a gate outside the workspace, where it is not taken for one of their changes. */
const UNCONFINED = { autoApprove: 'all', sandbox: 'off' };

test.each(['a repository', 'a plain folder'])(
  'in %s, all that a turn did is rewound to the same bytes, and back',
  async (kind) => {
    const files = {
      'edited.txt': '\ufeffone\r\ntwo\r\n',
      'sed.txt': Buffer.from('caf\xe9\n', 'latin1'),
      'gone/deep/中文 "x".txt': 'x',
      'old.bin': Buffer.from([0, 1, 2]),
      'run.sh': 'run',
      private: 'mine',
      'was-file': 'f',
      'was-dir/f': 'f',
      '.gitignore': '*.log\n',
      'ignored.log': 'log',
    };
    const w = await world({ files });
    symlinkSync('run.sh', w.path('link'));
    chmodSync(w.path('private'), 0o600);
    if (kind === 'a repository')
      for (const args of [
        ['add', 'edited.txt', 'run.sh'],
        ['commit', '-qm', 'first'],
      ])
        w.git(...args);
    else rmSync(w.path('.git'), { recursive: true });
    const dotGit = () => (w.has('.git') ? w.fingerprint('.git') : []);
    const [before, gitBefore] = [tree(w), dotGit()];

    const session = await w.session();
    await session.turn(
      together(
        read('edited.txt'),
        read('ignored.log'),
        edit('edited.txt', 'two', '2\n3'),
        write('new/dir/tool.txt', 'a\nb\n'),
        write('ignored.log', 'other'),
      ),
      bash(
        'sed -i s/caf/CAF/ sed.txt; rm -r gone private; mv old.bin new.bin; chmod +x run.sh; ln -sfn sed.txt link; echo more >> edited.txt',
      ),
      bash('rm -r was-*; mkdir was-file; touch was-file/f was-dir'),
    );
    const after = tree(w);
    expect(session.items('turn')[0].files).toEqual(
      expect.arrayContaining([
        { path: w.path('edited.txt'), status: 'modified', added: 3, removed: 1 },
        { path: w.path('new/dir/tool.txt'), status: 'added', added: 2, removed: 0 },
        { path: w.path('private'), status: 'deleted', added: 0, removed: 1 },
      ]),
    );
    expect((await w.tether('diff', '--turn', '1')).stdout).toMatch(
      /\+more\n.*--- a\/private\n\+\+\+ \/dev\/null.*run\.sh: mode 644 → 755/s,
    );

    expect(await w.tether('rewind', '--turn', '1')).toMatchObject({
      code: 2,
      stdout: expect.stringMatching(/This would:.*bring back private/s),
    });
    expect(tree(w)).toEqual(after);
    expect(await w.tether('rewind', '--turn', '1', '--yes')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('The prompt was:\nGo.'),
    });
    expect(tree(w)).toEqual(before);
    await w.crash();
    expect((await w.tether('rewind', '--undo')).code).toBe(0);
    expect([tree(w), dotGit()]).toEqual([after, gitBefore]);
  },
);

describe("the user's own work", () => {
  test('other files, and other parts of the same file, stay, and a conflict is named and exits 3', async () => {
    const w = await world({ files: { merged: lines(9), clash: lines(3), other: 'old', untracked: 'precious' } });
    const session = await w.session();
    await session.turn(bash("sed -i 's/line 1/agent/' merged clash; rm untracked; echo made > made"));
    w.write('merged', w.read('merged').replace('line 7', 'user'));
    w.write('clash', w.read('clash').replace('agent', 'agent, and user'));
    for (const name of ['other', 'mine', 'made']) w.write(name, 'user');
    const clash = w.read('clash');
    const { code, stdout } = await w.tether('rewind', '--turn', '1', '--code', '--yes');
    expect([code, stdout]).toEqual([3, expect.stringMatching(/Conflicts, left alone:\n {2}clash: .*\n {2}made: /)]);
    expect(['merged', 'clash', 'other', 'mine', 'made', 'untracked'].map((name) => w.read(name))).toEqual([
      lines(9).replace('line 7', 'user'),
      clash,
      'user',
      'user',
      'user',
      'precious',
    ]);
    await session.turn();
    expect(w.model.last.prompt).toMatch(/undid the changes of turn 1 and later, in: merged, untracked/);
    expectGrowing(w.model.requests);
  });

  test('what is saved between two commands, or while one awaits approval, is not put down to the agent', async () => {
    const w = await world();
    const session = await w.session({ autoApprove: 'none' });
    w.model.play(bash('touch a'), () => w.write('between', 'user') ?? bash('touch b'));
    await session.prompt();
    await session.answer('allow');
    await session.approval();
    w.write('waiting', 'user');
    await session.answer('allow');
    await session.wait();
    await rewind(session);
    expect(readdirSync(w.workspace).sort()).toEqual(['.git', 'between', 'waiting']);
  });

  test('a file that a command only brought into view is never deleted unasked', async () => {
    const w = await world({ files: { '.gitignore': '.env\n', '.env': 'mine' } });
    const session = await w.session();
    await session.turn(bash('rm .gitignore'));
    expect((await rewind(session)).uncertain).toEqual([w.path('.env')]);
    expect([w.read('.env'), w.read('.gitignore')]).toEqual(['mine', '.env\n']);
  });

  test("no mix of turns, user's edits and rewinds loses a line of the user's", async () => {
    const place = fc.record({ file: fc.constantFrom('a', 'b', 'dir/c'), at: fc.nat(12) });
    const move = fc.oneof(
      fc.record({ kind: fc.constantFrom('tool', 'command', 'create', 'user', 'user', 'user edits', 'rename'), place }),
      fc.record({ kind: fc.constantFrom('rewind', 'rewind', 'undo'), turn: fc.nat(), code: fc.boolean() }),
    );
    const w = await world();
    const tally = { merged: 0, conflicts: 0 };
    const property = fc.asyncProperty(fc.array(move, { minLength: 10, maxLength: 18 }), async (moves) => {
      for (const name of readdirSync(w.workspace).filter((name) => name !== '.git'))
        rmSync(w.path(name), { recursive: true });
      for (const name of ['a', 'b']) w.write(name, lines(12));
      const session = await w.session();
      const mine = [];
      for (const [n, { kind, place, turn, code }] of moves.entries()) {
        const { file, at } = place ?? {};
        const now = file && w.has(file) ? w.read(file).split(/(?<=\n)/) : [];
        const turns = session.view.state.turn;
        if (kind === 'user' || kind === 'user edits') {
          const replaces = kind === 'user edits' && !now[at]?.startsWith('user');
          mine.push(`user ${n}\n`);
          w.write(file, now.toSpliced(at, Number(replaces), mine.at(-1)).join(''));
        } else if (kind === 'tool')
          await session.turn(together(read(file), write(file, now.toSpliced(at, 0, `agent ${n}\n`).join(''))));
        else if (kind === 'command') await session.turn(bash(`sed -i '${at + 1}s/^[la].*/agent ${n}/' ${file}`));
        else if (kind === 'create') await session.turn(bash(`mkdir -p dir; echo agent ${n} >> ${file}`));
        else if (kind === 'rename') await session.turn(bash(`mv -n ${file} ${file === 'a' ? 'b' : 'moved'}`));
        else if (kind === 'rewind' ? turns > 0 : (await session.call('checkpoint/list')).undoable) {
          const { files, conflicts } = await rewind(
            session,
            kind === 'undo' ? { undo: true } : { turn: 1 + (turn % turns), code },
          );
          tally.conflicts += conflicts.length;
          tally.merged += files.filter(
            ({ path }) => existsSync(path) && w.read(path.slice(w.workspace.length)).includes('user'),
          ).length;
        }
        const everything = tree(w).join('\n');
        expect(mine.filter((line) => !everything.includes(line))).toEqual([]);
      }
      w.detachAll();
    });
    await fc.assert(property, { seed: 6, numRuns: 30, endOnFailure: true });
    expect(Math.min(tally.merged, tally.conflicts)).toBeGreaterThan(5);
  });
});

test('submodules, nested repositories, LFS and autocrlf: no .git is touched, no filter runs, and bytes come back', async () => {
  const attributes = '*.bin filter=lfs\n* text=auto\n*.id ident\n';
  const w = await world({
    files: {
      '.gitattributes': attributes,
      '.gitignore': '*.tracked\n',
      'crlf.txt': 'a\r\nb\r\n',
      'lf.txt': 'a\n',
      'big.bin': 'content',
      'v.id': '$Id: x $',
      'kept.tracked': 'forced',
      'nested/f': 'n',
      'sub/f': 's',
    },
  });
  for (const dir of ['nested', 'sub', 'empty']) w.git('init', '-q', dir);
  w.git('-C', 'sub', 'add', 'f');
  w.git('-C', 'sub', 'commit', '-qm', 'sub');
  w.git('-c', 'advice.addEmbeddedRepo=false', 'add', '-f', '--no-warn-embedded-repo', 'sub', 'kept.tracked');
  const ran = `touch ${join(w.dir, 'ran')}`;
  for (const scope of ['--global', '--local'])
    for (const [key, value] of Object.entries({
      'core.autocrlf': 'true',
      'filter.lfs.clean': ran,
      'filter.lfs.smudge': ran,
      'core.fsmonitor': ran,
    }))
      w.git('config', scope, key, value);
  const before = w.fingerprint('.');

  const session = await w.session(
    {},
    { env: { ...w.env, GIT_DIR: w.path('.git'), GIT_INDEX_FILE: w.path('.git/index') } },
  );
  await session.turn(bash('rm crlf.txt lf.txt big.bin v.id kept.tracked'), read('sub/f'), write('sub/f', 'by tool'));
  const { uncovered } = await rewind(session);
  expect(w.fingerprint('.')).toEqual(before);
  expect(existsSync(join(w.dir, 'ran'))).toBe(false);
  expect(uncovered).toEqual(expect.arrayContaining(['nested/ (a nested repository)', 'sub/ (a nested repository)']));
});

test('two sessions rewind only their own work, and what overlapped is listed and restored on request', async () => {
  const w = await world();
  const [one, two] = [await w.session(UNCONFINED), await w.session()];
  const gate = w.gate('..');
  w.model.play(bash('touch one-alone'), bash(`${gate.shell}; touch one-late`));
  await one.prompt();
  await gate.reached();
  await two.turn(write('two-tool', 'x'), bash('touch two-command'));
  await expect(rewind(two)).rejects.toMatchObject({ data: { code: 'SESSION_BUSY' } });
  await gate.open();
  await one.wait();

  expect((await rewind(one, { code: true })).uncertain).toEqual([w.path('two-command')]);
  expect(readdirSync(w.workspace).sort()).toEqual(['.git', 'two-command', 'two-tool']);
  expect((await rewind(two, { code: true })).uncertain).toEqual([w.path('two-command')]);
  await rewind(two, { uncertain: true });
  expect(readdirSync(w.workspace)).toEqual(['.git']);
});

test('what a background job may have written is uncertain, and a command that a restart adopted is not', async () => {
  const w = await world();
  const [session, job, command] = [await w.session(UNCONFINED), w.gate('..'), w.gate('..')];
  await session.turn(bash(`${job.shell}; touch by-job`, { run_in_background: true }), () =>
    job.open().then(() => call('job_output', { job_id: 'job-1', wait: true })),
  );
  w.model.play(bash(`${command.shell}; touch adopted`));
  await session.prompt();
  await command.reached();
  await w.tether('daemon', 'restart');
  await command.open();
  await session.wait();
  expect(await rewind(session)).toMatchObject({ uncertain: [w.path('by-job')], files: [{ path: w.path('adopted') }] });
});

test('a conversation rewind hands back the prompt, deletes nothing, and can be undone', async () => {
  const w = await world({ files: { a: '', b: '' } });
  const session = await w.session();
  await session.turn('first');
  const kept = w.model.last;
  w.model.play(bash('seq 2000 | tee a b'), 'second');
  await session.wait({ inputId: await session.prompt('A long\nprompt') });
  const [whole, { seq }] = [session.view.ordered(), session.view];

  expect(await session.slash('/rewind 2 conversation')).toContain('To do it: /rewind 2 conversation yes');
  expect((await session.call('session/command', { line: '/rewind 2 conversation yes' })).prompt).toBe('A long\nprompt');
  await session.wait();
  expect([session.items('assistant').map(({ text }) => text), w.read('a').length > 0]).toEqual([['first'], true]);
  expect((await session.call('debug/log', { limit: seq })).events).toHaveLength(seq);
  await session.slash('/rewind undo');
  await session.wait();
  expect(session.view.ordered().filter(({ kind }) => kind !== 'notice')).toEqual(whole);
  expect((await session.call('item/get', { itemId: session.items('tool')[0].id })).text).toMatch(/^1\n2\n/);

  await w.tether('rewind', '--turn', '2', '--yes', 'a');
  expect([w.read('a'), w.read('b').length > 0]).toEqual(['', true]);
  await rewind(session, { turn: 2 });
  await w.crash({ detach: false });
  await session.turn();
  expect((await session.call('session/snapshot')).items).toEqual(session.view.ordered());
  expectGrowing([kept, w.model.last]);
  expect([w.model.last.prompt.includes('A long'), w.read('b')]).toEqual([false, '']);
  expect(await session.slash('/cache')).toContain(': rewind');
});

describe('gaps', () => {
  test('a file that is too large, or holds a key, is named and left alone', async () => {
    const w = await world({ files: { big: '', '.env': `A=1\nKEY=${KEY}\n` } });
    truncateSync(w.path('big'), 33 << 20);
    const session = await w.session();
    await session.turn(bash('echo small > big'), read('.env'), edit('.env', 'A=1', 'A=2'));
    expect(await rewind(session)).toMatchObject({
      files: [],
      uncovered: [
        expect.stringMatching(/^big \(over 32 MiB/),
        expect.stringMatching(/\.env \(it holds a key/),
        expect.stringContaining('ignored files'),
      ],
    });
    expect(w.read('big')).toBe('small\n');
  });

  test('a missing snapshot is refused, never read as a deletion, and the quota drops the oldest turns', async () => {
    const w = await world({ files: { f: 'original' }, config: { checkpoints: { max_mib: 0.5 } } });
    const session = await w.session();
    for (let turn = 0; turn < 4; turn++) await session.turn(bash('head -c 200000 /dev/urandom > f'));
    await w.tether('gc');
    const before = tree(w);
    await expect(rewind(session)).rejects.toMatchObject({ data: { code: 'CHECKPOINT_MISSING' } });
    expect(tree(w)).toEqual(before);
    expect((await rewind(session, { turn: 4 })).files).toHaveLength(1);
  });

  test('only the latest 100 turns are kept', async () => {
    const w = await world();
    const session = await w.session();
    for (let turn = 1; turn <= 102; turn++) await session.turn(write('f', `turn ${turn}`));
    await w.tether('gc');
    await expect(rewind(session, { turn: 2 })).rejects.toThrow('latest 100 turns');
    await rewind(session, { turn: 3 });
    expect(w.read('f')).toBe('turn 2');
    await w.tether('daemon', 'stop');
    expect(w.database((db) => db.prepare('SELECT count(*) FROM blobs').pluck().get())).toBe(101);
  });

  test.each(['git is broken', 'a home folder'])(
    'where %s is the trouble, file tools are still covered and the gap is named',
    async (trouble) => {
      const w = await world();
      if (trouble === 'a home folder') w.env.HOME = w.workspace;
      else w.program('git', 'echo "not usable" >&2; exit 1');
      const session = await w.session();
      await session.turn(write('by-tool', ''), bash('touch by-command'));
      expect((await rewind(session)).uncovered.join()).toMatch(/not usable|home folder/);
      expect([w.has('by-tool'), w.has('by-command')]).toEqual([false, true]);
    },
  );

  test('a turn that only reads takes no snapshot', async () => {
    const w = await world({ files: { f: '' } });
    await w.results(read('f'), call('grep', { pattern: 'x' }), bash('ls; git status | head'));
    expect(existsSync(join(w.places.stateDir, 'mirrors'))).toBe(false);
  });
});

test("a file that a command moved in from an ignored folder is the user's, whatever else it deleted", async () => {
  const w = await world({ files: { '.gitignore': 'drafts/\n', 'drafts/only-copy': 'mine', junk: 'junk', old: 'a\n' } });
  const session = await w.session();
  await session.turn(bash('sleep 0.1; touch first'));
  await session.turn(bash('mv drafts/only-copy .; rm junk; mv old renamed; echo b >> renamed'));
  expect((await rewind(session, { turn: 2 })).uncertain).toEqual([w.path('only-copy')]);
  expect([w.read('only-copy'), w.read('junk'), w.read('old'), w.has('renamed')]).toEqual([
    'mine',
    'junk',
    'a\n',
    false,
  ]);
});

test('an undo that met a conflict can be tried again', async () => {
  const w = await world({ files: { f: 'old\n' } });
  const session = await w.session();
  await session.turn(read('f'), edit('f', 'old', 'new'));
  await rewind(session);
  w.write('f', 'mine\n');
  expect((await rewind(session, { undo: true })).conflicts).toHaveLength(1);
  w.write('f', 'old\n');
  await rewind(session, { undo: true });
  expect(w.read('f')).toBe('new\n');
});

test('the note of a code rewind outlasts a later rewind of the conversation', async () => {
  const w = await world();
  const session = await w.session();
  await session.turn(write('f', 'x'));
  await rewind(session, { code: true });
  await session.turn();
  await rewind(session, { turn: 2, conversation: true });
  await session.turn();
  expect(w.model.last.prompt).toContain('The user undid earlier changes, in: f.');
});
