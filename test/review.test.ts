import { execFileSync } from 'node:child_process';
import { truncateSync } from 'node:fs';
import { expect, test } from 'vitest';
import { gitWorld } from './support/git.ts';
import { bash, call, edit, read, together, write } from './support/scripted-model.ts';
import { expectGrowing, held, world } from './support/testing.ts';
import { LINES, worktreeSession } from './support/worktrees.ts';

const change = (...numbers) =>
  together(read('a'), ...numbers.map((n) => edit('a', `line ${n}.`, `changed ${n}\nand more`)));
const hunksOf = async (session, scope) => (await session.call('hunk/list', scope)).files.flatMap(({ hunks }) => hunks);
const report = (...findings) => call('report_findings', { findings });

test("a hunk is dropped round the user's own edit, the agent is told, and an undo brings it back", async () => {
  const w = await world({ files: { a: LINES.replaceAll('\n', '\r\n') } });
  const session = await w.session();
  await session.turn(change(2, 30), write('new', 'new\n'));
  w.write('a', w.read('a').replace('line 15.', 'mine'));
  const whole = w.read('a');
  const [first, second, added] = await hunksOf(session);
  expect([first.lines.slice(1, 4), second.line, added.lines]).toEqual([
    ['-line 2.', '+changed 2', '+and more'],
    28,
    ['+new'],
  ]);

  const comments = [{ path: w.path('a'), line: 31, text: 'Why?' }];
  const { inputId } = await session.call('hunk/review', { drop: [first.id, added.id], comments });
  await session.wait({ inputId });
  expect([w.read('a'), w.has('new')]).toEqual([whole.replace('changed 2\r\nand more', 'line 2.'), false]);
  const told = w.model.last.messages.map(({ content }) => content).join('\n');
  expect(told).toMatch(/a:30\n> changed 30\nWhy\?.*dropped these.*\+changed 2\n/s);
  expect((await hunksOf(session)).map(({ id }) => id)).toEqual([second.id]);
  await expect(session.call('hunk/review', { drop: [first.id] })).rejects.toThrow('has changed since');

  await w.tether('rewind', '--undo');
  expect([w.read('a'), (await hunksOf(session)).length]).toEqual([whole, 3]);
  await w.tether('rewind', '--turn', '1', '--yes');
  expect(w.read('a')).toBe(LINES.replace('line 15.', 'mine').replaceAll('\n', '\r\n'));
});

test('hunks are listed for a turn, a session or a worktree, and what is dropped neither shows in the diff nor lands', async () => {
  const w = await world({ files: { a: LINES } });
  const session = await worktreeSession(w);
  await session.turn(change(2));
  await session.land();
  await session.turn(change(15));
  await session.turn(change(30));
  const counts = [{ turn: 2 }, {}, { scope: 'session' }].map(async (scope) => (await hunksOf(session, scope)).length);
  expect(await Promise.all(counts)).toEqual([1, 2, 3]);
  await session.call('hunk/review', { drop: [(await hunksOf(session))[0].id] });
  expect((await w.tether('diff', 'a')).stdout.match(/^\+changed.*/gm)).toEqual(['+changed 2', '+changed 30']);
  await session.land();
  expect(w.read('a').match(/changed.*/g)).toEqual(['changed 2', 'changed 30']);
});

test('sessions that share a checkout are told so, and a diff names renames and who else changed a file', async (context) => {
  const w = await gitWorld(context, { files: { a: LINES, b: 'b\n', old: LINES.toUpperCase() } });
  const [first, second] = [await w.session(), await w.session()];
  const reply = held('Done.');
  w.model.play(change(2), bash('echo more >> b; mv old new; echo end >> new'), reply);
  await first.prompt('Rename it.');
  await w.model.request(3);
  await second.turn(change(30));
  expect(w.model.last.prompt.match(/Another agent is working in these same files, on: \\"Rename it/g)).toHaveLength(1);
  expect(second.items('notice')[0].text).toContain(first.id);
  reply.release();
  await first.wait();

  const diff = async (...args) => (await w.tether('diff', '--session', first.id, ...args)).stdout;
  w.write('b', 'b\nmore\nmine\n');
  expect(await diff('--stat')).toBe(
    `M a +2 -1 (also changed by session ${second.id})\nM b +1 -0 (also changed by you or another program)\nR old → new +1 -0\n3 files +4 -1\n`,
  );
  expect([await diff('--name-only'), await diff('--name-only', 'b')]).toEqual(['a\nb\nnew\n', 'b\n']);
  const input = await diff();
  w.git('stash', '-qu');
  execFileSync('git', ['apply'], { cwd: w.workspace, input });
  expect([w.has('old'), w.read('new'), w.read('b')]).toEqual([false, `${LINES.toUpperCase()}end\n`, 'b\nmore\n']);
});

test('tether review shows a read-only agent the uncommitted work or a branch, and gives its findings', async (context) => {
  const w = await gitWorld(context, { files: { a: LINES }, config: { permissions: { deny: ['read(*.pem)'] } } });
  expect([await w.json('review'), w.model.received]).toEqual([{ findings: [], root: w.workspace }, 0]);
  w.git('switch', '-qc', 'topic');
  w.write('committed', 'in a commit\n');
  w.git('add', '-A');
  w.git('commit', '-qm', 'Second');
  w.write('a', LINES.replace('line 20.', 'a bug'));
  w.write('key.pem', 'hidden\n');

  const low = { file: w.path('a'), line: 1, severity: 'low', text: 'Hm.' };
  const high = { file: 'a', line: 20, severity: 'high', text: 'It is a bug.' };
  w.model.play(
    together(bash('touch made', { escalate: 'unsandboxed' }), bash('touch made'), write('made', '')),
    'It is bad.',
    report(low, high),
  );
  expect((await w.json('review')).findings).toEqual([high, { ...low, file: 'a' }]);
  expect(w.model.last.prompt).toContain('20\\t+a bug');
  expect(w.model.last.prompt).not.toMatch(/in a commit|hidden/);
  expect(w.has('made')).toBe(false);

  w.model.play(report(high));
  expect(await w.tether('review', '--base', 'main', '--fail-on', 'medium')).toMatchObject({
    code: 3,
    stdout: 'a:20: high: It is a bug.\n',
  });
  expect(w.model.last.prompt).toContain('in a commit');
  w.model.play('Fine.', 'Fine, I said.');
  expect(await w.tether('review')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('It said: Fine, I said.'),
  });
});

test('a changed file that is too large to read is named', async (context) => {
  const w = await gitWorld(context, { files: { a: LINES } });
  const session = await w.session();
  await session.turn(change(2));
  truncateSync(w.path('a'), 33 * 2 ** 20);
  const named = 'a (over 32 MiB, or unreadable)';
  expect(await session.call('hunk/list')).toMatchObject({ files: [], leftOut: [named] });
  expect(await session.slash('/review')).toBe(`Left out of the review: ${named}.`);
  w.write('b', 'new\n');
  w.model.play(report());
  expect((await w.tether('review')).stdout).toBe(`The reviewer found no problem.\nLeft out of the review: ${named}.\n`);
});

test("/review is of the session's changes, outlasts a crash, and reaches the agent with the next prompt", async () => {
  const w = await world({ files: { a: LINES, unrelated: 'my own text\n' } });
  const session = await w.session();
  await session.turn(change(2));
  const finding = { file: 'a', line: 2, severity: 'medium', text: 'Too vague.' };
  w.model.play(held('Never.'), report(finding), report(finding));
  const reviewing = w.spawn(['review', '--session', session.id]);
  await w.model.request(3);
  await w.crash({ detach: false });
  expect((await reviewing.done).stdout).toBe('a:2: medium: Too vague.\n');

  expect(await session.slash('/review')).toBe('a:2: medium: Too vague.');
  expect(w.model.last.prompt).not.toMatch(/my own text|"Go\."/);
  await w.tether('run', '--continue', 'Fix it.');
  expect(w.model.last.prompt).toMatch(/"Go\.".*Too vague.*Fix it/s);
});

test('/btw answers during a command from the cached prefix, runs no tool, and leaves no trace', async () => {
  const w = await world();
  const [session, gate] = [await w.session(), w.gate()];
  await expect(session.slash('/btw Well?')).rejects.toThrow('has not seen this session');
  w.model.play(bash(gate.shell), { text: 'It waits.', ...write('made', '') }, 'Done.');
  await session.prompt();
  await gate.reached();
  expect(await session.slash('/btw What is it doing?')).toBe('It waits.');
  await gate.open();
  await session.wait();
  const [first, side, last] = w.model.requests;
  expectGrowing([first, side]);
  expectGrowing([first, last]);
  expect([last.prompt.includes('What is it doing'), w.has('made'), session.view.state.usage.requests]).toEqual([
    false,
    false,
    3,
  ]);
  expect(session.items('assistant').map(({ text }) => text)).toEqual(['Done.']);
});

test("a user's own skill called review keeps its name", async () => {
  const skill = '---\nname: review\ndescription: Our checklist\n---\nCheck the changelog.\n';
  const w = await world({ files: { '.claude/skills/review/SKILL.md': skill } });
  await w.tether('run', '/review');
  expect(w.model.last.prompt).toContain('Check the changelog.');
});
