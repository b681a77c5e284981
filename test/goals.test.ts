import { expect, test } from 'vitest';
import { bash, call, write } from './support/scripted-model.ts';
import { expectGrowing, FREE, world } from './support/testing.ts';

const update = (action, revision = 1, rest = {}) => call('update_goal', { revision, action, ...rest });

test('a model that declares success too early is sent back, and finishes in a later round', async () => {
  const w = await world();
  w.model.play(update('complete'), 'Done, I think.', write('made', ''), update('complete'), 'Really done.');
  const run = await w.tether('run', ...FREE, '--goal', '--verify', 'cat made', 'Make it.');
  expect(run).toMatchObject({ code: 0, stdout: 'Really done.\n' });
  expect(w.model.last.results[0]).toMatch(/not complete.*made: No such file/s);
  expect((await w.json('ps'))[0]).toMatchObject({ turn: 2, goal: { phase: 'complete', roundsStarted: 1 } });
  expectGrowing(w.model.requests);
});

test("a goal's check passes the gate like any command", async () => {
  const w = await world({ config: { permissions: { deny: ['bash(touch *)'] } } });
  w.model.play(update('complete'), update('block', 1, { reason: 'No check.' }));
  const run = await w.tether('run', ...FREE, '--goal', '--verify', 'touch ran', 'Go.');
  expect([run.code, w.has('ran'), w.model.last.results[0]]).toEqual([3, false, expect.stringContaining('Not run')]);
});

test('a stale revision is refused, and only a person resumes a paused goal', async () => {
  const w = await world();
  const results = await w.results(
    call('create_goal', { objective: 'One' }),
    update('edit', 1, { objective: 'Two' }),
    update('complete', 1),
    update('pause', 2),
    update('resume', 3),
  );
  expect(results[2]).toMatch(/has changed.*revision 2.*Two/s);
  expect(results[4]).toContain('Only the user');
  w.model.play(update('complete', 4));
  expect((await w.tether('run', '--continue', '/goal resume')).code).toBe(0);
  expect((await w.json('ps'))[0].goal.phase).toBe('complete');
});

test('a turn that a notice woke cannot complete a goal, or make one', async () => {
  const w = await world();
  const gate = w.gate();
  const session = await w.session();
  await session.turn(
    call('create_goal', { objective: 'One' }),
    bash(gate.shell, { run_in_background: true }),
    update('pause'),
  );
  w.model.play(update('complete', 2), call('create_goal', { objective: 'Two' }));
  await gate.open();
  await session.until(() => session.items('turn')[1]?.status === 'completed');
  expect(session.items('tool').slice(-2)).toMatchObject([{ code: 'NO_AUTHORITY' }, { code: 'NO_AUTHORITY' }]);
  expect(session.view.state.goal).toMatchObject({ phase: 'paused', objective: 'One' });
});

test.each([
  ['--max-rounds', '2', '2 rounds'],
  ['--max-tokens', '20000', '20000 tokens'],
  ['--max-cost', '0.02', '0.02 in cost'],
  ['--max-minutes', '0.005', '0.005 minutes'],
])('%s stops a runaway, and says so', async (flag, value, words) => {
  const price = { currency: 'USD', cached: 1, input: 1, output: 1 };
  const w = await world({ config: { prices: { 'deepseek-scripted': price } } });
  // Without a cap on rounds to stop it, this one never ends its turn.
  if (flag !== '--max-rounds') w.model.otherwise = ({ results }) => write(`f${results.length}`, '');
  const run = await w.tether('run', ...FREE, '--goal', flag, value, 'For ever.');
  expect(run).toMatchObject({ code: 3, stderr: expect.stringContaining(`The goal used up its ${words}`) });
});

test('completing a goal does not complete the one that the user has just put in its place', async () => {
  const w = await world();
  const session = await w.session();
  const replaceGoal = () => session.slash('/goal Do the second --max-rounds 1').then(() => update('complete'));
  w.model.play(replaceGoal, update('block', 1, { reason: 'Seen.' }));
  await session.slash('/goal Do the first');
  expect(await session.wait()).toMatchObject({ outcome: 'blocked', reason: 'Seen.' });
  expect(w.model.last.results[0]).toContain('another goal');
});

test('a goal whose objective a hook refuses is cleared, and never reaches the model', async () => {
  const w = await world({ config: { hooks: { UserPromptSubmit: [{ command: 'grep -q payroll && exit 2; true' }] } } });
  const session = await w.session();
  await session.slash('/goal Publish the payroll');
  expect((await session.wait()).reason).toContain('A hook refused');
  await session.turn(() => session.slash('/goal Mail the payroll').then(() => write('f', '')));
  expect(session.view.state.goal).toBeUndefined();
  expect(w.model.last.prompt).not.toContain('payroll');
});
