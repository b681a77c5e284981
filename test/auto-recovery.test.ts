// Sessions with recover = "auto". No test here starts a daemon after a kill: the watchdog or `tether wake` must.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { killDaemon, reboot, wake } from './support/crashes.ts';
import { bash, call, together, write } from './support/scripted-model.ts';
import { FREE, held, world } from './support/testing.ts';
import { eventually, KEY } from './support/world.ts';

const AUTO = [...FREE, '--recover', 'auto'];
const never = () => new Promise(() => {});

function writeProfile(w, variables) {
  const lines = Object.entries(variables).map(([name, value]) => `export ${name}='${value}'`);
  writeFileSync(join(w.env.HOME, '.profile'), ['echo Welcome back', ...lines, ''].join('\n'));
}

const modelVariables = ({ env: { PATH, TETHER_BASE_URL, TETHER_MODEL, TETHER_API_KEY } }) => ({
  PATH,
  TETHER_BASE_URL,
  TETHER_MODEL,
  TETHER_API_KEY,
});

/**
 * A goal with a job and two children. The model answers by the conversation alone, so a repeated request gets the same
 * reply. `beforeChildStep` may hold a child's reply back.
 */
function playGoal(w, childSteps, beforeChildStep) {
  const gate = w.gate();
  const start = together(
    bash(`${gate.shell}; echo job >> job.txt`, { run_in_background: true }),
    ...['left', 'right'].map((name) => call('subagent', { name, prompt: `You are ${name}.` })),
  );
  let hasOpenedGate = false;
  w.model.otherwise = async ({ messages }) => {
    const text = JSON.stringify(messages);
    const step = messages.filter(({ role }) => role === 'assistant').length;
    const name = messages.map(({ content }) => /^You are (left|right)\.$/.exec(content)?.[1]).find(Boolean);
    if (name) {
      await beforeChildStep(name, step);
      if (step >= childSteps) return `${name} has finished`;
      return step % 3 === 2 ? write(`${name}-${step}.txt`, 'written\n') : bash(`echo ${step} >> ${name}.txt`);
    }
    if (step === 0) return start;
    if (!text.includes('left has finished') || !text.includes('right has finished')) return 'Waiting.';
    if (!hasOpenedGate) await gate.open();
    hasOpenedGate = true;
    if (!text.includes('completed with exit code 0')) return call('job_output', { job_id: 'job-1', wait: true });
    if (/complete\)/.test(text)) return 'All done.';
    return text.includes('Round 1 of') ? call('update_goal', { revision: 1, action: 'complete' }) : 'Ready.';
  };
  return w.tether('run', ...AUTO, '--detach', '--goal', '--verify', 'test -s job.txt', 'Do it.');
}

test('a goal with two children and a job ends verified through 20 kills, with nobody attached', async () => {
  const w = await world();
  const KILLS = 20;
  const reached = { left: -1, right: -1 };
  let released = 0;
  const started = await playGoal(w, KILLS, async (name, step) => {
    reached[name] = Math.max(reached[name], step);
    await eventually(() => released > step || step >= KILLS, 'the reply to be released');
  });
  for (let kill = 0; kill < KILLS; kill++) {
    await eventually(() => reached.left >= kill && reached.right >= kill, `both children to reach step ${kill}`);
    // Every other kill comes during a request, and the rest while the replies are being carried out.
    if (kill % 2 === 1) {
      released = kill + 1;
      await sleep(3 * kill);
    }
    await killDaemon(w);
    released = kill + 1;
  }
  await eventually(() => !existsSync(join(w.places.stateDir, 'wake-at')), 'the work to end');

  expect(await w.tether('wait', '--session', started.stdout.trim())).toMatchObject({ code: 0, stdout: 'All done.\n' });
  const steps = Array.from({ length: KILLS }, (_, step) => step);
  const lines = steps
    .filter((step) => step % 3 !== 2)
    .map((step) => `${step}\n`)
    .join('');
  expect(['left.txt', 'right.txt', 'job.txt'].map((name) => w.read(name))).toEqual([lines, lines, 'job\n']);
  expect(steps.filter((step) => w.has(`left-${step}.txt`) && w.has(`right-${step}.txt`))).toEqual([
    2, 5, 8, 11, 14, 17,
  ]);
  expect(w.model.last.prompt).toContain('Tether was restarted');
  expect(w.stored().filter(({ bytes }) => bytes.includes(KEY))).toEqual([]);
});

test("after a reboot, `tether wake` finishes the work with the login shell's variables", async () => {
  const w = await world();
  writeProfile(w, { ...modelVariables(w), FROM_PROFILE: 'yes' });
  w.model.play(
    bash('echo one >> ran'),
    never,
    bash('echo $FROM_PROFILE >> ran'),
    call('update_goal', { revision: 1, action: 'complete' }),
    'Done.',
  );
  await w.tether('run', ...AUTO, '--detach', '--goal', '--verify', 'test -s ran', 'Go.');
  await w.model.request(2);
  await reboot(w);

  expect(await wake(w)).toMatchObject({ code: 0, stdout: `Started the daemon for ${w.workspace}.\n` });
  await w.model.request(5);
  expect(await w.tether('wait')).toMatchObject({ code: 0, stdout: 'Done.\n' });
  expect(w.read('ran')).toBe('one\nyes\n');
  await w.tether('daemon', 'stop');
  expect([(await wake(w)).stdout, await w.daemonPid()]).toEqual(['', undefined]);
});

test.for([
  ['no model', () => ({}), /needs the key or the address of deepseek-scripted/],
  ['another model', (w) => ({ ...modelVariables(w), TETHER_MODEL: 'other' }), /other in place of deepseek-scripted/],
])('if the login shell has %s, the session waits and says what it needs', async ([, variables, reason]) => {
  const w = await world();
  writeProfile(w, variables(w));
  w.model.play(never, 'Done.');
  await w.tether('run', ...AUTO, '--detach', 'Go.');
  await w.model.request(1);
  await reboot(w);
  await wake(w);
  expect(await w.json('ps')).toMatchObject([{ status: 'interrupted', activity: expect.stringMatching(reason) }]);
  expect([w.model.received, (await w.tether('resume')).stdout]).toEqual([1, 'Done.\n']);
});

test.for(['SIGKILL', 'SIGTERM'])('after a %s, an attached run ends with the real outcome', async (signal) => {
  const w = await world({ config: { recover: 'auto' }, env: { LENT: 'by the client' } });
  const gate = w.gate();
  w.model.play(bash(`${gate.shell}; echo first`), bash('echo $LENT'), 'Done.');
  const run = w.spawn(['run', ...FREE, 'Go.']);
  await gate.reached();
  await killDaemon(w, signal);
  await gate.open();
  expect(await run.done).toMatchObject({ code: 0, stdout: 'Done.\n' });
  expect(w.model.last.results).toEqual(['first\n[exit code 0]', 'by the client\n[exit code 0]']);
});

test('three crashes at one step stop that session alone', async () => {
  const w = await world();
  const answer = held('Innocent.');
  let crashes = 0;
  w.model.otherwise = async ({ messages }) => {
    if (!messages.some(({ content }) => content === 'Poison.')) return answer();
    await killDaemon(w);
    crashes++;
    return never();
  };
  const innocent = (await w.tether('run', ...AUTO, '--detach', 'Think.')).stdout.trim();
  await w.model.request(1);
  const poison = await w.tether('run', ...AUTO, 'Poison.');
  expect(poison).toMatchObject({ code: 1, stderr: expect.stringContaining('died 3 times at the same step') });
  answer.release();
  expect(await w.tether('wait', '--session', innocent)).toMatchObject({ code: 0, stdout: 'Innocent.\n' });
  expect(crashes).toBe(3);
});

test('a manual session stays interrupted beside an auto one, and `daemon stop` ends the watchdog', async () => {
  const w = await world();
  w.model.otherwise = never;
  await w.tether('run', ...FREE, '--detach', 'Manual.');
  await w.tether('run', ...AUTO, '--detach', 'Auto.');
  await w.model.request(2);
  await killDaemon(w);
  expect((await w.model.request(3)).prompt).toContain('Auto.');
  expect(await w.json('ps')).toMatchObject([{ status: 'running' }, { status: 'interrupted' }]);

  await w.tether('daemon', 'stop');
  await eventually(() => w.processes().length === 0, 'the watchdog to end');
  await wake(w);
  expect([await w.daemonPid(), (await w.json('ps'))[0].status, w.model.received]).toEqual([
    undefined,
    'interrupted',
    3,
  ]);
});

test("a client's default gives way to the user's setting, and that to the session's own", async () => {
  const w = await world();
  const recoverOf = async (params) => (await w.session(params)).view.state.recover;
  expect([await recoverOf({}), await recoverOf({ defaultRecover: 'auto' })]).toEqual([undefined, 'auto']);
  w.configure({ recover: 'manual' });
  expect([await recoverOf({ defaultRecover: 'auto' }), await recoverOf({ recover: 'auto' })]).toEqual([
    'manual',
    'auto',
  ]);

  const session = await w.session();
  w.model.play(never, 'Done.');
  await session.prompt();
  await w.model.request(1);
  await session.call('session/configure', { recover: 'auto' });
  w.detachAll();
  await killDaemon(w);
  await w.model.request(2);
});

test('the model is not told of an old crash again once the note has left the conversation', async () => {
  const w = await world();
  w.model.play(never);
  const sessionId = (await w.tether('run', ...AUTO, '--detach', 'Go.')).stdout.trim();
  await w.model.request(1);
  await killDaemon(w);
  await w.model.request(2);
  expect(w.model.last.prompt).toContain('Tether was restarted');
  const session = await w.attach(sessionId);
  await session.wait();
  await session.slash('/undo');
  await session.turn();
  expect(w.model.last.prompt).not.toContain('Tether was restarted');
});
