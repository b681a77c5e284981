import { expect, test } from 'vitest';
import { bash, call, read, together, write } from './support/scripted-model.ts';
import { FREE, held, world } from './support/testing.ts';
import { eventually, isAlive } from './support/world.ts';

const background = (command, rest) => bash(command, { run_in_background: true, ...rest });
const output = (rest) => call('job_output', { job_id: 'job-1', ...rest });
const notices = (w) => w.model.last.messages.filter(({ content }) => content.startsWith('<tether source="job">'));
const ended = (session, count = 1) =>
  session.until(() => session.items('job').filter(({ status }) => status !== 'running').length >= count);

test('job_output gives only what is new, and a collected job sends no notice', async () => {
  const w = await world();
  const [session, gate] = [await w.session(), w.gate()];
  await session.turn(
    background(`echo one; ${gate.shell}; echo two; exit 1`),
    () => gate.reached().then(() => output({ wait: true, timeout_ms: 100 })),
    () => gate.open().then(() => output({ wait: true })),
    call('job_list'),
  );
  expect(w.model.last.results).toEqual([
    expect.stringContaining('Started job-1'),
    expect.stringMatching(/is running\.\none$/),
    expect.stringMatching(/completed with exit code 1\.\ntwo$/),
    expect.stringMatching(/^job-1 .* completed with exit code 1\.$/),
  ]);
  await session.wait();
  expect([notices(w), session.items('turn').length]).toEqual([[], 1]);
});

test.each([false, true])('a client can ask for the tail of a long output (terminal: %s)', async (tty) => {
  const w = await world();
  const session = await w.session();
  await session.turn(background(`head -c 1100000 /dev/zero | tr '\\0' x; echo; echo 完了`, { tty }));
  await ended(session);
  expect(await session.call('job/output', { jobId: 'job-1', tail: 10 })).toMatchObject({
    text: 'xx\n完了\n',
    more: false,
  });
});

test('a finished job wakes an idle session, and names the files that changed since it began', async () => {
  const w = await world();
  const [session, gate] = [await w.session(), w.gate()];
  await session.turn(write('before', ''), background(`${gate.shell}; echo green`));
  await (await w.session()).turn(write('after', ''));
  await gate.open();
  await ended(session);
  await session.wait();
  expect(notices(w)).toHaveLength(1);
  expect(notices(w)[0].content).toMatch(/exit code 0\.\ngreen\n.*began: after\./);
  expect(session.items('turn')).toHaveLength(2);
});

test('a finished job steers a busy session', async () => {
  const w = await world();
  const [session, gate] = [await w.session(), w.gate()];
  const finishJob = () => gate.open().then(() => ended(session).then(() => 'I am done.'));
  expect((await session.turn(background(gate.shell), finishJob, 'Noted.')).text).toBe('Noted.');
  expect([notices(w).length, session.items('turn').length]).toEqual([1, 1]);
});

test('after three wakes with no human, notices wait', async () => {
  const w = await world();
  const session = await w.session();
  const gates = [1, 2, 3, 4].map(() => w.gate());
  await session.turn(together(...gates.map(({ shell }) => background(shell))));
  for (const [index, gate] of gates.entries()) {
    await gate.open();
    await ended(session, index + 1);
    await session.wait();
  }
  expect([session.items('turn').length, notices(w).length]).toEqual([4, 3]);
  await session.turn();
  expect(notices(w)).toHaveLength(4);
});

test('a slow command carries on as a job, and its output streams', async () => {
  const w = await world({ config: { commands: { background_after_seconds: 0.3 } } });
  const [session, gate] = [await w.session(), w.gate()];
  await session.turn(bash(`echo 开始; ${gate.shell}; echo finished`));
  expect(w.model.last.results[0]).toContain('carries on in the background as job-1');
  await session.until(() => session.deltas.some(({ itemId, text }) => itemId === 'job-1' && text === '开始\n'));
  await gate.open();
  await ended(session);
  expect((await w.tether('jobs', 'output', 'job-1')).stdout).toBe('开始\nfinished\n');
});

test('a kill reaches the whole tree, even what ignores TERM or left the group, and wakes nobody', async () => {
  const w = await world();
  const [session, gate] = [await w.session(), w.gate()];
  const detached = `node -e "console.log(child_process.spawn('sleep', ['600'], { detached: true }).pid)" > a &`;
  await session.turn(background(`${detached} (trap '' TERM; exec sleep 600) & echo $! > b; ${gate.shell}`));
  await gate.reached();
  await eventually(() => w.read('a'));
  const pids = ['a', 'b'].map((name) => w.hostPid(w.read(name)));
  expect((await w.tether('jobs', 'kill', 'job-1')).code).toBe(0);
  expect(pids.map(isAlive)).toEqual([false, false]);
  await session.wait();
  expect(await w.json('jobs')).toMatchObject([{ id: 'job-1', status: 'killed' }]);
  expect(session.items('turn')).toHaveLength(1);
  await session.turn();
  expect(notices(w)[0].content).toContain('was killed');
});

test('a session may have 16 live jobs', async () => {
  const w = await world();
  const results = await w.results(together(...Array(17).fill(background('sleep 600')), bash('sleep 600 &')));
  expect(results.slice(15)).toEqual([
    expect.stringContaining('Started job-16'),
    expect.stringContaining('16 jobs are running'),
    expect.stringContaining('left running was killed'),
  ]);
});

test('leftover jobs end with the run, unless it keeps them', async () => {
  const w = await world();
  for (const [flags, status] of [
    [[], 'killed'],
    [['--keep-jobs'], 'running'],
  ]) {
    w.model.play(background('sleep 600'));
    await w.tether('run', ...FREE, ...flags, 'Serve.');
    expect(await w.json('jobs')).toMatchObject([{ status }]);
  }
  expect((await w.tether('daemon', 'stop')).stdout).toMatch(/Ended job-1 of session \w+: sleep 600/);
  await eventually(() => w.processes().length === 0);
});

test('after a cancel, a notice waits for a human', async () => {
  const w = await world();
  const [session, gate] = [await w.session(), w.gate()];
  w.model.play(background(gate.shell), held(read('f')));
  await session.prompt();
  await w.model.request(2);
  await session.call('session/cancel');
  await gate.open();
  await ended(session);
  expect((await session.wait()).outcome).toBe('cancelled');
  expect(session.items('user').at(-1)).toMatchObject({ source: 'job', status: 'queued' });
});
