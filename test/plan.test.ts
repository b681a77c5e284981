import { expect, test } from 'vitest';
import { bash, call, edit, read, together, write } from './support/scripted-model.ts';
import { expectGrowing, FREE, sandboxedWorld, world } from './support/testing.ts';

const submit = (plan) => call('exit_plan_mode', { plan });
const QUESTIONS = [
  { id: 'format', question: 'Which format?', options: [{ label: 'CSV' }, { label: 'JSON' }] },
  { id: 'extras', question: 'Extras?', options: [{ label: 'Header' }, { label: 'Totals' }], multi_select: true },
  { id: 'name', question: 'What name?' },
];
const ask = call('ask_user_question', { questions: QUESTIONS });

test('plan mode writes nothing until the plan is approved, and keeps the whole prefix', async (context) => {
  const w = await sandboxedWorld(context, { files: { f: 'old' } });
  const session = await w.session();
  await session.turn(read('f'));
  const before = w.fingerprint('.');
  w.model.play(
    together(write('g', ''), edit('f', 'old', 'new')),
    together(
      bash('echo new > f'),
      bash('touch g', { escalate: 'unsandboxed' }),
      bash("node -p \"fs.readFileSync('f', 'utf8')\""),
    ),
    ask,
    together(write('g', ''), submit('First idea')),
    together(submit('Second idea'), write('g', 'same step')),
    () => {
      expect(w.fingerprint('.')).toEqual(before);
      return write('g', 'approved');
    },
  );
  const { inputId } = await session.call('session/command', { line: '/plan Add g' });
  await session.answer('allow', { answers: [{ id: 'format', selected: ['CSV'] }] });
  expect(await session.answer('deny', { feedback: 'Smaller.' })).toMatchObject({ type: 'plan', text: 'First idea' });
  await session.answer('allow');
  expect((await session.wait({ inputId })).outcome).toBe('completed');

  const refused = expect.stringContaining('plan mode changes nothing');
  expect(w.model.last.results.slice(1)).toEqual([
    ...[refused, refused, expect.stringContaining('Read-only file system'), refused, 'old\n[exit code 0]'],
    '[{"id":"format","selected":["CSV"]}]',
    ...[refused, expect.stringMatching(/did not approve.*Smaller\./)],
    ...[expect.stringContaining('approved the plan'), refused],
    'Created g (1 line).',
  ]);
  expect([w.read('g'), session.view.state.mode, session.items('turn').length]).toEqual(['approved', 'build', 2]);
  expectGrowing(w.model.requests);
});

test('a headless --plan prints the plan and ends, and --no-plan carries it out', async () => {
  const w = await world();
  w.model.play(submit('1. Write f.'), write('f', ''), submit('again'));
  expect(await w.tether('run', ...FREE, '--plan', 'Add f.')).toMatchObject({ code: 0, stdout: '1. Write f.\n' });
  expect([w.has('f'), w.model.requests.length]).toEqual([false, 1]);
  await w.tether('run', '--continue', '--no-plan', 'Go ahead.');
  expect([w.has('f'), w.model.last.results.at(-1)]).toEqual([true, expect.stringContaining('not plan mode')]);
  expectGrowing(w.model.requests);
});

test('a question waits through a crash, and is answered by label, number or words', async () => {
  const w = await world();
  w.model.play(ask);
  await w.tether('run', '--detach', ...FREE, 'Export.');
  await w.tether('wait', '--attention');
  await w.crash();
  expect((await w.tether('log')).stdout).toMatch(/Which format\?\n.*1\. CSV/);
  expect(await w.tether('approve')).toMatchObject({ code: 2, stderr: expect.stringContaining('tether answer') });
  await w.tether('answer', 'json', '1, Totals', '订单');
  await w.tether('wait');
  expect(JSON.parse(w.model.last.results[0])).toEqual([
    { id: 'format', selected: ['JSON'] },
    { id: 'extras', selected: ['Header', 'Totals'] },
    { id: 'name', selected: [], text: '订单' },
  ]);
  w.model.play(ask);
  await w.tether('run', 'Nobody is here.');
  expect(w.model.last.results[0]).toContain('Use your judgement');
});

test('slash commands run in the daemon, and session/prompt never reads one', async () => {
  const w = await world();
  const session = await w.session();
  const slash = (line) => session.slash(line);
  const { commands } = await session.call('command/list');
  for (const { name } of commands) expect(await slash('/help')).toContain(`/${name} `);
  for (const line of ['/model deepseek-other', '/effort LOW', '/title 新标题', '/permissions auto-approve none'])
    await slash(line);
  await expect(slash('/permissions sandbox maybe')).rejects.toThrow('Usage: /permissions');
  await expect(slash('/modle')).rejects.toThrow('Did you mean /model?');
  await session.wait({ inputId: await session.prompt('/plan literally') });
  expect(session.view.state).toMatchObject({
    model: 'deepseek-other',
    effort: 'low',
    title: '新标题',
    autoApprove: 'none',
    mode: 'build',
  });
  expect((await w.tether('run', '--continue', '/title')).stdout).toBe('新标题\n');
  expect((await w.tether('run', '/etc/hosts looks wrong')).stdout).toBe('done\n');
});

test('!command runs as the user, even in plan mode, and its output reaches the next turn', async () => {
  const w = await world();
  const session = await w.session({ mode: 'plan', autoApprove: 'none' });
  expect((await session.call('session/command', { line: '!echo mine | tee f; exit 2' })).text).toMatch(
    /exit code 2\.\nmine/,
  );
  await session.wait();
  expect([w.read('f'), w.model.requests.length]).toEqual(['mine\n', 0]);
  await session.turn();
  expect(w.model.last.messages[1].content).toMatch(/The user ran this.*\nmine/s);
  expect((await w.spawn(['run', '-'], { input: '!touch from-stdin' }).done).stdout).toBe('done\n');
  expect(w.has('from-stdin')).toBe(false);
});

test("turning plan mode on again stops the writes of a planner's approved plan", async () => {
  const w = await world({ config: { planner_model: 'deepseek-planner' } });
  const session = await w.session({ mode: 'plan' });
  const turnPlanModeOn = () => session.slash('/plan').then(() => read('.'));
  w.model.play(submit('Write f.'), turnPlanModeOn, write('f', ''));
  await session.prompt();
  await session.answer('allow');
  await session.wait();
  expect([w.has('f'), session.view.state.mode]).toEqual([false, 'plan']);
  expect(w.model.last.results.at(-1)).toContain('plan mode changes nothing');
  expect(await session.slash('/plan Off')).toBe('Plan mode is off.');
});
