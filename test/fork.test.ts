import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash, call, edit, read, write } from './support/scripted-model.ts';
import { expectGrowing, sandboxedWorld, world } from './support/testing.ts';

test("a fork's first request extends its parent's at that turn, and ps shows the family", async () => {
  const w = await world({ files: { f: 'old', 'AGENTS.md': 'Rules.' } });
  const parent = await w.session();
  await expect(parent.call('session/fork')).rejects.toThrow('no completed turn');
  await parent.turn({ reasoning: 'hm', ...read('f') }, bash('sleep 600', { run_in_background: true }), 'first');
  const atTurnOne = w.model.last;
  await parent.turn('second');

  const id = (await w.tether('fork', '--turn', '1')).stdout.trim();
  await w.crash();
  w.model.play(edit('f', 'old', 'new'));
  await w.tether('run', '--session', id, 'Another way.');
  const [first] = w.model.requests.slice(-2);
  expectGrowing([atTurnOne, first]);
  expect(first.messages.slice(atTurnOne.messages.length).map(({ content }) => content)).toEqual([
    'first',
    'Another way.',
  ]);
  expect([w.read('f'), await w.json('jobs', '--session', id)]).toEqual(['new', []]);
  expect((await w.tether('log', '--session', id)).stdout).toMatch(/Read f.*first.*Forked from.*Another way/s);

  const { sessionId: grandchild } = await (await w.attach(id)).call('session/command', { line: '/fork' });
  expect((await w.tether('ps')).stdout).toMatch(new RegExp(`\n${parent.id} .*\n└ ${id} .*\n  └ ${grandchild} `));
});

test('a fork in a worktree has the files of that turn, cannot touch the workspace, and keeps unmerged work', async (context) => {
  const w = await sandboxedWorld(context, {
    files: { f: 'committed\n', '.gitignore': 'node_modules/\n', 'node_modules/dep': 'dep\n', 'AGENTS.md': 'Rules.' },
  });
  w.git('add', '-A');
  w.git('commit', '-qm', 'first');
  const parent = await w.session({ sandbox: 'workspace-write' });
  await parent.turn(bash('echo turn one >> f; touch untracked'));
  await parent.turn(write('later', ''));
  const before = w.fingerprint('.');

  const { sessionId, worktree } = await w.json('fork', '--turn', '1', '--worktree');
  const idle = await w.json('fork', '--worktree');
  await (await w.attach(sessionId)).turn(
    bash('git status --short; git log --format=%s; cat node_modules/dep'),
    write('mine', 'work'),
    bash(`touch ${w.path('escaped')}`),
  );
  expect(w.model.last.results[1]).toBe(' M f\n?? untracked\nfirst\ndep\n[exit code 0]');
  expect([readFileSync(join(worktree, 'mine'), 'utf8'), w.fingerprint('.')]).toEqual(['work', before]);

  for (const id of [sessionId, idle.sessionId]) await w.tether('rm', id);
  expect((await w.json('gc')).kept).toEqual([worktree]);
  expect([existsSync(worktree), existsSync(idle.worktree)]).toEqual([true, false]);
});

test('a fork and a child in a worktree can run commands in a folder that was empty', async () => {
  const w = await world({ files: { f: '' } });
  mkdirSync(w.path('empty'));
  const parent = await w.session({ cwd: 'empty', sandbox: 'off', autoApprove: 'all' });
  await parent.turn();
  const fork = await w.attach((await parent.call('session/fork', { worktree: true })).sessionId);
  const inFolder = [expect.stringContaining('/empty\n[exit code 0]')];
  expect(await fork.results(bash('pwd'))).toEqual(inFolder);
  const isChild = ({ prompt }) => prompt.includes('You are a subagent');
  w.model.otherwise = (request) => (isChild(request) && request.results.length === 0 ? bash('pwd') : 'done');
  await parent.turn(call('subagent', { name: 'a', prompt: 'Look.', worktree: true }));
  await parent.wait();
  expect(w.model.requests.findLast(isChild).results).toEqual(inFolder);
});
