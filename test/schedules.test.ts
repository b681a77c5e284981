// Schedules as a person and the model use them. `schedule-clock.test.ts` has jumps of the clock, and kills.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { firingsIn, worldAt } from './support/schedules.ts';
import { bash, call } from './support/scripted-model.ts';
import { FREE, held, sandboxedWorld, world } from './support/testing.ts';
import { eventually, isAlive, KEY } from './support/world.ts';

const NOW = '2027-01-04T08:00Z';

/** Fires a schedule, and gives it as it is when the run has ended. */
async function runNow(w, id) {
  await w.request('schedule/run', { id });
  await w.rest(NOW);
  return w.get(id);
}

test('the commands add, list, pause, resume, run and remove a schedule', async () => {
  const w = await world();
  const flags = ['--cron', '0 9 * * 1-5', '--tz', 'Asia/Tokyo', '--max-steps', '7', ...FREE];
  const added = await w.tether('schedule', 'add', ...flags, 'Tidy', 'up \x1b[2J.');
  expect(added).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\w{8}\n$/) });
  expect(added.stderr).toMatch(/09:00:00 Asia\/Tokyo/);
  const id = added.stdout.trim();
  expect(await w.json('schedule', 'pause', id.slice(0, 4))).toMatchObject({ id, status: 'paused' });
  expect((await w.tether('schedule', 'list')).stdout).toMatch(/paused +cron 0 9 \* \* 1-5 Asia\/Tokyo .*up \^\[\[2J/);
  const { nextAt } = await w.json('schedule', 'resume', id);

  w.model.play('Tidied.');
  const sessionId = (await w.tether('schedule', 'run', id)).stdout.trim();
  expect(await w.tether('wait', '--session', sessionId)).toMatchObject({ code: 0, stdout: 'Tidied.\n' });
  expect(await w.json('ps')).toMatchObject([{ sessionId, maxSteps: 7, recover: 'auto' }]);
  expect(await w.json('schedule', 'list')).toMatchObject([{ nextAt, lastRun: { outcome: 'completed', sessionId } }]);

  await w.tether('schedule', 'rm', id);
  expect(await w.tether('schedule', 'run', id)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no schedule'),
  });
  expect(existsSync(join(w.places.stateDir, 'wake-at'))).toBe(false);
});

test('a new session in which /schedule has added one is kept', async () => {
  const w = await world();
  await w.tether('run', '/schedule --in 1h Tidy up.');
  const [{ id, sessionId }] = await w.json('schedule', 'list');
  expect(await w.json('ps', '--all')).toMatchObject([{ sessionId }]);
  await w.tether('schedule', 'rm', id);
});

test('an idle daemon exits, and another is started for the firing, with the key that was lent', async () => {
  const w = await worldAt(NOW, { config: { daemon: { idle_exit_seconds: 0.2 } } });
  await w.add({ inSeconds: 1, prompt: `Look at ${KEY}.` });
  const { pid } = await w.request('daemon/status');
  w.detachAll();
  await eventually(() => !isAlive(pid), 'the idle daemon to exit');
  // This starts a daemon and stops it again, which must not count as the user's stop.
  await w.tether('ps', '--all');
  w.setClock('2027-01-04T08:00:01Z');
  const request = await w.model.request(1);
  expect([request.headers.authorization, request.prompt.includes(KEY)]).toEqual([`Bearer ${KEY}`, false]);
  await w.reconnect();
  await eventually(async () => (await w.list()).length === 0, 'the schedule to be done');
  w.detachAll();
  await w.tether('daemon', 'stop');
  expect(w.stored().filter(({ bytes }) => bytes.includes(KEY))).toEqual([]);
});

test('without a lent environment, a run says what it needs, and later ones use the login shell', async () => {
  const w = await worldAt(NOW, { env: { SHELL: '/bin/sh' } });
  const { id } = await w.add({ everySeconds: 60 });
  w.detachAll();
  await w.tether('daemon', 'stop');
  w.setClock('2027-01-04T08:01Z');
  await w.tether('wake');
  await w.reconnect();
  await w.rest('2027-01-04T08:01Z');
  const { lastRun } = await w.get(id);
  expect(lastRun).toMatchObject({ outcome: 'interrupted', reason: expect.stringContaining('needs the key') });
  w.model.play('Resumed.');
  expect((await w.tether('resume', '--session', lastRun.sessionId)).stdout).toBe('Resumed.\n');

  const exports = ['TETHER_BASE_URL', 'TETHER_MODEL', 'TETHER_API_KEY'].map((name) => `export ${name}=${w.env[name]}`);
  writeFileSync(join(w.env.HOME, '.profile'), exports.join('\n'));
  // A daemon uses one reading of the login shell for ten seconds.
  await w.request('daemon/restart');
  await w.rest('2027-01-04T08:01Z');
  await w.liveUntil('2027-01-04T08:02Z');
  expect(await w.get(id)).toMatchObject({ failures: 0, lastRun: { outcome: 'completed' } });
});

test('a firing waits for a busy or interrupted session, and has a turn of its own', async () => {
  const w = await worldAt(NOW);
  const session = await w.session({ recover: 'manual' });
  expect(await session.slash('/schedule --in 1m Water the plants.')).toMatch(
    /^Added .* 2027-01-04 09:01:00 Europe\/Berlin/,
  );
  w.model.play(held('Never sent.'));
  await session.prompt();
  await w.model.request(1);
  await w.moveTo('2027-01-04T08:01Z');
  expect(await session.slash('/schedule')).toMatch(/waiting .*Water the plants\.\n.*is busy/);
  await w.crash({ detach: false });
  await eventually(async () => /unfinished work/.test((await w.list())[0].reason), 'the schedule to wait');

  await session.call('session/resume');
  await w.rest('2027-01-04T08:01Z');
  expect(w.model.requests.map((request) => firingsIn(request).length)).toEqual([0, 0, 1]);
  expect(session.items('user').map(({ source, turn }) => [source, turn])).toEqual([
    ['human', 1],
    ['schedule', 2],
  ]);
});

test('a fork inherits no schedule, and a schedule ends with its session', async () => {
  const w = await worldAt(NOW);
  const session = await w.session();
  await session.turn('Hello.');
  await session.slash('/schedule add --cron "* * * * *" --tz UTC "Say --at once."');
  const fork = await w.attach((await session.call('session/fork')).sessionId);
  await w.liveUntil('2027-01-04T08:01Z');
  expect(await w.list()).toMatchObject([{ sessionId: session.id, prompt: 'Say --at once.', firings: 1 }]);
  expect([w.model.requests.length, fork.items('turn').filter(({ turn }) => turn > 0)]).toEqual([2, []]);
  await session.call('session/delete');
  await w.moveTo('2027-01-04T08:02Z');
  await eventually(() => !existsSync(join(w.places.stateDir, 'wake-at')), 'nothing to be due');
  expect(await w.list()).toEqual([]);
});

test("the model asks before it makes a schedule, and a firing has none of the user's authority", async () => {
  const w = await worldAt(NOW);
  const session = await w.session({ autoApprove: 'all' });
  const create = (rest) => call('schedule', { action: 'create', prompt: 'Poll the build.', ...rest });
  const turn = session.results(create({ cron: 'often' }), create({ in_seconds: 5 }), create({ every_seconds: 60 }));
  await session.answer('deny');
  expect(await session.answer('allow')).toMatchObject({
    title: 'Schedule a prompt: every 60 seconds',
    text: 'Poll the build.',
  });
  expect((await turn).join('\n')).toMatch(/not a cron expression.*\nNot run.*\nCreated schedule/);
  const [{ id, createdBy }, ...others] = await w.list();
  expect([createdBy, others]).toEqual(['model', []]);

  const users = await w.add({ inSeconds: 3600 });
  const remove = (id) => call('schedule', { action: 'delete', id });
  const steps = [create({ in_seconds: 5 }), call('create_goal', { objective: 'More.' }), remove(users.id), remove(id)];
  w.model.play(...steps, call('schedule', { action: 'list' }));
  await w.moveTo('2027-01-04T08:01Z');
  const { results } = await w.model.request(10);
  expect(results.slice(-5)).toEqual([
    ...Array(3).fill('That needs a request from the user in this turn.'),
    `Deleted schedule ${id}.`,
    expect.stringContaining(users.id),
  ]);
  expect([session.items('approval').length, (await w.list()).length]).toEqual([2, 1]);
});

test('each run has the budget afresh, and a job that it leaves is ended', async () => {
  const w = await worldAt(NOW);
  const session = await w.session();
  const limited = await w.add({ everySeconds: 60, maxTokens: 100, sessionId: session.id });
  for (const failures of [1, 2]) {
    w.model.play(call('glob', { pattern: '*' }), 'Out of tokens.');
    const lastRun = { outcome: 'limit', reason: expect.stringContaining('100 tokens for a scheduled run') };
    expect(await runNow(w, limited.id)).toMatchObject({ failures, lastRun });
    expect(w.model.received).toBe(2 * failures);
  }
  expect((await session.turn(call('glob', { pattern: '*' }), 'Mine.')).outcome).toBe('completed');

  w.model.play(bash('sleep 600', { run_in_background: true }), 'Left it.');
  const { lastRun } = await runNow(w, (await w.add({ everySeconds: 60 })).id);
  const run = await w.attach(lastRun.sessionId);
  await run.until(() => run.items('job')[0].status === 'killed');
  expect([lastRun.outcome, run.items('turn').length]).toEqual(['completed', 1]);
});

test('a run lasts while it waits for an approval or a child, and a cancel ends only that run', async () => {
  const w = await worldAt(NOW);
  const { id } = await w.add({ everySeconds: 60, settings: { autoApprove: 'none' } });
  const child = held('Found it.');
  const steps = [bash('touch made'), call('subagent', { name: 'scout', prompt: 'Scout.' })];
  w.model.otherwise = (request) => (firingsIn(request).length === 0 ? child() : (steps.shift() ?? 'Waiting.'));
  const run = await w.attach((await w.request('schedule/run', { id })).lastRun.sessionId);
  await run.approval();
  expect((await w.get(id)).reason).toContain('waits for an answer');
  await run.answer('allow');
  await run.until(() => run.view.state.outcome === 'completed');
  await w.moveTo('2027-01-04T08:01Z');
  expect(await w.get(id)).toMatchObject({ status: 'running', firings: 1 });
  await run.call('session/cancel');
  await w.rest('2027-01-04T08:01Z');
  expect(await w.get(id)).toMatchObject({ status: 'active', firings: 2, failures: 0 });
});

test('a check decides whether the model is asked, in the sandbox, and leaves no session', async (context) => {
  const w = await sandboxedWorld(context, { config: { permissions: { deny: ['bash(curl *)'] } } });
  const client = await w.client();
  const add = (check) => client.request('schedule/add', { prompt: 'Answer the mail.', everySeconds: 3600, check });
  const run = async ({ id }) => (await client.request('schedule/run', { id })).lastRun;
  const outside = join(w.env.HOME, 'escaped');
  const schedule = await add(`touch ${outside} 2>&-; cat mail.txt`);
  expect(await run(schedule)).toMatchObject({ outcome: 'skipped', reason: expect.stringContaining('exited with 1') });
  expect([w.model.received, (await client.request('session/list', {})).sessions]).toEqual([0, []]);

  w.write('mail.txt', 'Dear agent');
  const { sessionId } = await run(schedule);
  expect(firingsIn(await w.model.request(1))[0]).toMatch(/Answer the mail\..*Dear agent/s);
  expect((await client.request('session/list', {})).sessions).toMatchObject([{ sessionId }]);
  expect(existsSync(outside)).toBe(false);

  expect(await run(await add('no-such-program'))).toMatchObject({
    outcome: 'error',
    reason: expect.stringMatching(/127.*not found/),
  });
  await expect(add('curl localhost')).rejects.toThrow('The check may not run');
  await expect(add('git fetch')).rejects.toThrow('needs an approval');
  await expect(add(`test ${KEY}`)).rejects.toThrow('holds a key');
});

test('what could never run, or is past a limit, is refused at once', async () => {
  const w = await worldAt(NOW);
  const session = await w.session();
  for (const [terms, message] of [
    [{ everySeconds: 59 }, 'at least 60 seconds'],
    [{ inSeconds: 5, prompt: 'x'.repeat(20_000) }, '16 KiB'],
    [{ inSeconds: 5, sessionId: 'nobody' }, 'no session'],
    [{ inSeconds: 5, settings: { cwd: 'missing' } }, 'must be a folder'],
    [{ inSeconds: 5, maxCost: 1 }, 'price of deepseek-scripted is not known'],
  ])
    await expect(w.add(terms)).rejects.toThrow(message);
  await expect(session.slash('/schedule --in soon Go.')).rejects.toThrow('Give a duration');
  await expect(session.slash('/schedule --in 5m Go --if true')).rejects.toThrow('before the prompt');
  await expect(session.slash('/schedule Go.')).rejects.toThrow('Usage');

  for (let count = 0; count < 100; count++) await w.add({ inSeconds: 60, requestId: `request ${count}` });
  await w.add({ inSeconds: 60, requestId: 'request 0' });
  await expect(w.add({ inSeconds: 60 })).rejects.toThrow('100 schedules');
  expect(await w.list()).toHaveLength(100);
});

test('a schedule is judged with the settings that it gives its session, which keeps its own if it is refused', async () => {
  const w = await worldAt(NOW, { files: { 'sub/a': '' } });
  const session = await w.session();
  const terms = { inSeconds: 60, sessionId: session.id, settings: { cwd: 'sub', model: 'deepseek-other' } };
  const cwd = async () => (await session.call('session/snapshot')).state.cwd;
  await expect(w.add({ ...terms, maxCost: 1 })).rejects.toThrow('price of deepseek-other is not known');
  expect(await cwd()).toBe(w.workspace);
  await w.add({ ...terms, check: 'true' });
  expect(await cwd()).toBe(w.path('sub'));
});

test('a request to add a schedule that is sent again after its only run does not make it run twice', async () => {
  const w = await worldAt(NOW);
  const terms = { inSeconds: 60, requestId: 'once' };
  const { id } = await w.add(terms);
  await w.liveUntil('2027-01-04T08:01Z');
  expect([await w.add(terms), await w.list(), w.model.received]).toMatchObject([{ id, status: 'done' }, [], 1]);
});
