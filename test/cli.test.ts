import { expect, test } from 'vitest';
import { HELLO, RawClient } from './support/raw-client.ts';
import { SAMPLE_ANSWER, SAMPLE_FILES, SAMPLE_SCRIPT, SAMPLE_TASK } from './support/sample-project.ts';
import { bash, call, read, write } from './support/scripted-model.ts';
import { openSeat } from './support/seat.ts';
import { FREE, held, world } from './support/testing.ts';
import { KEY } from './support/world.ts';

const STACK = /\n\s+at /;

test('run fixes a failing test, and prints the answer alone on stdout', async () => {
  const w = await world({ files: SAMPLE_FILES });
  w.model.play(...SAMPLE_SCRIPT);
  const { code, stdout, stderr } = await w.tether('run', ...FREE, '--no-plan', SAMPLE_TASK);
  expect({ code, stdout }).toEqual({ code: 0, stdout: `${SAMPLE_ANSWER}\n` });
  expect(w.model.last.results[0]).toContain('[exit code 1]');
  expect(stderr).toMatch(/\$ npm test.*Edit src\/cart\.js.*\$ npm test/s);
  expect(w.git('status', '--short')).toBe('?? package.json\n?? src/\n?? test/\n');
});

test('a turn outlives its client, and a second client approves and steers it', async () => {
  const w = await world();
  const step = held(bash('echo built > out'));
  w.model.play(step, ({ messages }) => `You said: ${messages.at(-1).content}`);
  const first = w.spawn(['run', '--auto-approve', 'none', 'Build it.']);
  await w.model.request(1);
  first.kill('SIGKILL');
  await first.done;
  step.release();
  expect((await w.tether('wait', '--attention')).code).toBe(3);
  expect((await w.tether('ps')).stdout).toMatch(/waiting .*Build it\. → \$ echo built/);
  await w.tether('steer', 'be brief');
  expect((await w.tether('approve')).code).toBe(0);
  expect(await w.tether('wait')).toMatchObject({ code: 0, stdout: 'You said: be brief\n' });
  expect(w.read('out')).toBe('built\n');
  expect((await w.tether('log')).stdout).toMatch(/> Build it\..*echo built.*> be brief.*You said/s);
});

test('Ctrl-C cancels, and a hang-up only detaches', async () => {
  const w = await world();
  w.model.play(held('never'));
  const interrupted = w.spawn(['run', 'One.']);
  await w.model.request(1);
  interrupted.kill('SIGINT');
  expect((await interrupted.done).code).toBe(130);
  const step = held('finished');
  w.model.play(step);
  const hungUp = w.spawn(['run', 'Two.']);
  await w.model.request(2);
  hungUp.kill('SIGHUP');
  await hungUp.done;
  step.release();
  expect((await w.tether('wait')).stdout).toBe('finished\n');
});

test('a run that queues behind another turn leaves its approval, its jobs and the turn itself alone', async () => {
  const w = await world();
  const session = await w.session({ autoApprove: 'none' });
  w.model.play(bash('sleep 600 > out', { run_in_background: true }));
  await session.prompt();
  await session.approval();
  const abandoned = w.spawn(['run', '--continue', 'Never mind.']);
  await abandoned.printed(/tether approve/);
  abandoned.kill('SIGINT');
  expect((await abandoned.done).code).toBe(130);
  const queued = w.spawn(['run', '--continue', 'Next.']);
  await queued.printed(/tether approve/);
  await session.answer('allow');
  expect((await queued.done).code).toBe(0);
  expect(await w.json('jobs')).toMatchObject([{ status: 'running' }]);
  expect(w.model.last.prompt).not.toContain('Never mind');
});

test('with nobody to ask, run denies and says so', async () => {
  const w = await world();
  w.model.play(write('f', 'x'));
  const { code, stderr } = await w.tether('run', '--auto-approve', 'none', 'Go.');
  expect([code, w.has('f')]).toEqual([0, false]);
  expect(stderr).toContain('nobody could be asked');
});

test('--continue keeps the settings, - appends stdin, and --json gives events and then the result', async () => {
  const w = await world({ files: { 'sub/f': 'inner' } });
  await w.tether('-C', 'sub', 'run', '--max-steps', '1', 'First.');
  w.model.play(read('f'), 'Summary.');
  const { code, stdout } = await w.spawn(['run', '--continue', '--json', 'Explain:', '-'], { input: '错误\n' }).done;
  const lines = stdout.trim().split('\n').map(JSON.parse);
  expect([code, lines.pop()]).toMatchObject([3, { type: 'result', outcome: 'limit', text: 'Summary.' }]);
  expect(lines.map(({ seq }) => seq - lines[0].seq)).toEqual(lines.map((_, index) => index));
  expect(w.model.last.prompt).toContain('Explain:\\n\\n错误');
  expect(w.model.last.results).toEqual(['1\tinner']);
});

test('a command that changes something refuses to guess among sessions', async () => {
  const w = await world();
  w.model.otherwise = () => write('f', '');
  const ids = [];
  for (const task of ['One.', 'Two.']) {
    ids.push((await w.tether('run', '--detach', '--auto-approve', 'none', task)).stdout.trim());
    await w.tether('wait', '--attention');
  }
  for (const args of [['cancel'], ['steer', 'x'], ['approve']]) {
    const { code, stderr } = await w.tether(...args);
    expect([code, ids.every((id) => stderr.includes(id))]).toEqual([2, true]);
  }
  await w.tether('cancel', '--session', ids[0].slice(0, 8));
  expect((await w.json('ps')).map(({ status }) => status)).toEqual(['waiting', 'idle']);
});

test('escape sequences from a model stay text', async () => {
  const w = await world();
  w.model.play({ text: '\x1b]0;title\x07', ...call('glob', { pattern: '\x1b[2J\u202e' }) });
  const shown =
    (await w.tether('run', 'Go \x1b[31m.')).stderr + (await w.tether('log')).stdout + (await w.tether('ps')).stdout;
  expect(shown).toContain('^[[2J\\u202e');
  expect(shown).not.toContain('\x1b');
});

test('a wrong key and a dead endpoint each get one clear message, and the prompt is kept', async () => {
  const w = await world();
  w.model.play({ status: 401, body: { error: { message: `Incorrect API key: ${KEY}` } } }, 'Recovered.');
  const wrong = await w.tether('run', 'Keep me.');
  expect(wrong).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('Check the key in TETHER_API_KEY'),
  });
  expect(wrong.stderr).not.toContain(KEY);
  const dead = await w.spawn(['resume'], { env: { TETHER_BASE_URL: await w.closedUrl() } }).done;
  expect(dead).toMatchObject({ code: 1, stderr: expect.stringContaining('ECONNREFUSED') });
  expect(wrong.stderr + dead.stderr).not.toMatch(STACK);
  expect((await w.tether('resume')).stdout).toBe('Recovered.\n');
  expect(w.model.last.messages[1].content).toBe('Keep me.');
});

test('mistakes exit 2 with advice', async () => {
  const w = await world();
  const noModel = { TETHER_BASE_URL: '', TETHER_MODEL: '', TETHER_API_KEY: '' };
  for (const [args, advice, env] of [
    [['run', 'Go.'], 'No model is configured', noModel],
    [['run', 'Go.'], 'https://host/v1', { TETHER_BASE_URL: 'localhost:80' }],
    [['run', ' '], 'The prompt is empty'],
    [['run', '--sandbox', 'maybe', 'Go.'], 'Allowed choices'],
    [['log', '--session', 'nope'], 'There is no session nope'],
    [['-C', 'missing', 'ps'], 'is not a folder'],
    [['rpc', 'session/prompt', '{"text": 1}'], 'Correct sessionId'],
    [['rpc', 'session/list', '{'], 'not JSON'],
    [['rpc', 'nope'], 'There is no method nope'],
  ]) {
    const { code, stdout, stderr } = await w.spawn(args, { env }).done;
    expect({ code, stdout, stderr }).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(advice) });
    expect(stderr).not.toMatch(STACK);
  }
  expect(await w.json('ps')).toEqual([]);
});

test('daemon status starts nothing', async () => {
  const w = await world();
  expect(await w.json('daemon', 'status')).toMatchObject({ running: false, workspace: w.workspace });
  expect(w.processes()).toEqual([]);
  await w.tether('daemon', 'start');
  const version = (await w.tether('--version')).stdout.trim();
  expect(await w.json('daemon', 'status')).toMatchObject({ running: true, version, socket: w.places.socket });
});

test('rpc --stdio leads to the same daemon, supplies its environment, and only detaches at the end', async () => {
  const w = await world();
  const bridge = w.spawn(['rpc', '--stdio']);
  const raw = new RawClient(bridge.stdout, bridge.stdin);
  expect((await raw.request('session/list')).error.data.code).toBe('NOT_INITIALIZED');
  expect((await raw.request('initialize', HELLO)).result.workspace).toBe(w.workspace);
  const { sessionId } = (await raw.request('session/create', {})).result;
  const step = held('Still here.');
  w.model.play(step);
  await raw.request('session/subscribe', { sessionId, afterSeq: 0 });
  await raw.request('session/prompt', { sessionId, text: 'Go.' });
  await raw.receive(({ params }) => params?.state?.status === 'running');
  bridge.stdin.end();
  expect((await bridge.done).code).toBe(0);
  step.release();
  expect((await w.tether('wait')).stdout).toBe('Still here.\n');
});

test("the model's seat shows each request and takes a reply", async () => {
  const w = await world({ files: { f: 'seen' } });
  const seat = await openSeat(w.model);
  const send = async (step) => (await fetch(seat.url, { method: 'POST', body: JSON.stringify(step) })).text();
  const run = w.tether('run', 'Look at f.');
  expect(await (await fetch(seat.url)).text()).toMatch(/## tool read.*## user\nLook at f\./s);
  expect(await send(read('f'))).toBe('## tool\n1\tseen\n');
  await send({ text: 'I looked.' });
  seat.close();
  expect((await run).stdout).toBe('I looked.\n');
});
