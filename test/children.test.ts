import { existsSync, mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { bash, call, edit, read, together, write } from './support/scripted-model.ts';
import { expectGrowing, held, sandboxedWorld, world } from './support/testing.ts';
import { waitFor } from './support/waiting.ts';

/** For the tests that are not about permissions, so that they need no sandbox. */
const UNCONFINED = { autoApprove: 'all', sandbox: 'off' };
const child = (name, rest = {}) => call('subagent', { name, prompt: `task ${name}`, ...rest });
const taskOf = ({ messages }) => messages.findLast(({ content }) => /^task /.test(content))?.content.slice(5) ?? 'root';
const requestsOf = (w, name) => w.model.requests.filter((request) => taskOf(request) === name);

/** Gives each session a script of its own. When that has run out, it waits for its children and then answers. */
function cast(w, scripts) {
  w.model.otherwise = (request) => {
    const name = taskOf(request);
    const step =
      scripts[name]?.shift() ??
      (/Started|Still at work/.test(request.results.at(-1)) ? call('wait_agent') : `${name} done`);
    return typeof step === 'function' ? step(request) : step;
  };
}

async function settle(session) {
  await session.prompt();
  return session.wait();
}

test("a fork child starts empty in a session's first turn, and later has the completed turns only", async () => {
  const w = await world();
  const scripts = { root: [{ text: 'early talk', ...child('a', { context: 'fork' }) }] };
  cast(w, scripts);
  const session = await w.session(UNCONFINED);
  await settle(session);
  const endOfFirst = requestsOf(w, 'root').at(-1);
  scripts.root.push({ text: 'late talk', ...child('b', { context: 'fork' }) });
  await settle(session);
  expect(requestsOf(w, 'a')[0].prompt).not.toMatch(/early talk|"Go\."/);
  expectGrowing([endOfFirst, requestsOf(w, 'b')[0]]);
  expect(requestsOf(w, 'b')[0].prompt).not.toContain('late talk');
  expect(await session.slash('/agents')).toMatch(/^a .* completed\nb .* completed$/);
});

test('a read-only child cannot write by tool or command, and no child can widen its permissions', async (context) => {
  const w = await sandboxedWorld(context);
  const unconfined = bash('touch c', { escalate: 'unsandboxed' });
  cast(w, {
    root: [together(child('reader', { read_only: true }), child('writer'))],
    reader: [together(write('a', ''), bash('touch b'), unconfined, child('inner', { read_only: false }))],
    inner: [write('d', '')],
    writer: [together(unconfined, write('allowed', ''))],
  });
  const session = await w.session({ autoApprove: 'sandboxed', sandbox: 'workspace-write' });
  await settle(session);
  expect(w.git('status', '--short')).toBe('?? allowed\n');
  expect(requestsOf(w, 'root').at(-1).prompt).toMatch(/It changed: allowed.*Refused, for want of approval: \$ touch c/);
  const reader = await w.attach(session.items('child')[0].sessionId);
  await expect(reader.call('session/configure', { sandbox: 'off' })).rejects.toThrow('fixed');
});

test("with forwarding on, a child's approval is answered at the root", async () => {
  const w = await world({ config: { agents: { forward_approvals: true } } });
  cast(w, { root: [child('a')], a: [write('f', 'x')] });
  const session = await w.session({ autoApprove: 'none', sandbox: 'off' });
  await session.prompt();
  expect(await session.answer('allow')).toMatchObject({ title: 'Write f', from: session.items('child')[0].sessionId });
  expect([(await session.wait()).outcome, w.read('f')]).toEqual(['completed', 'x']);
});

test('a named agent brings its role and its tools', async () => {
  const definition =
    '\ufeff---\r\nname: Critic\r\ndescription: Finds faults\r\ntools: Read, Grep\r\nmodel: sonnet\r\n---\r\nBe harsh.\r\n';
  const w = await world({ files: { '.claude/agents/critic.md': definition } });
  cast(w, { root: [child('a', { agent: 'critic' })], a: [write('f', '')] });
  await settle(await w.session(UNCONFINED));
  expect(requestsOf(w, 'root')[0].prompt).toContain('critic: Finds faults');
  expect([requestsOf(w, 'a')[0].prompt.includes('Be harsh.'), w.has('f')]).toEqual([true, false]);
});

test('a named agent whose limits cannot be read starts with a warning', async () => {
  const file = '---\ndescription: x\nread-only: true\nmaxTurns: ten\nisolation: work-tree\n---\nLook.';
  const w = await world({ files: { '.tether/agents/looker.md': file } });
  const session = await w.session(UNCONFINED);
  await session.turn(child('a', { agent: 'looker' }));
  await session.wait();
  expect(session.items('notice').map(({ text }) => text)).toContain(
    'The agent looker runs without these parts of its file: read-only, maxturns: ten, isolation: work-tree.',
  );
});

test('a message gives a finished child more to do, and an interrupt or a cancel stops a working one', async () => {
  const w = await world();
  const scripts = {
    root: [
      child('a'),
      call('wait_agent'),
      call('send_message', { name: 'a', message: 'More.' }),
      () => waitFor('the second request of child a', arrived).then(() => call('interrupt_agent', { name: 'a' })),
    ],
    a: ['first', () => held(arrive())()],
    b: [held('never')],
  };
  let arrive;
  const arrived = new Promise((done) => {
    arrive = done;
  });
  cast(w, scripts);
  const session = await w.session(UNCONFINED);
  await settle(session);
  expect(requestsOf(w, 'a')[1].messages.at(-1).content).toBe('More.');
  expect(requestsOf(w, 'root').at(-1).results.at(-1)).toBe('Stopped a.');

  scripts.root.push(child('b'), 'I leave it at work.');
  await session.wait({ inputId: await session.prompt() });
  await session.call('session/cancel');
  await session.wait();
  expect(session.items('child').map(({ status }) => status)).toEqual(['cancelled', 'cancelled']);
});

test('after a crash, one resume sets the whole tree going, and a command runs once', async () => {
  const w = await world();
  const gate = w.gate();
  cast(w, { root: [child('a'), 'I leave it at work.'], a: [bash(`echo x >> count; ${gate.shell}`)] });
  const session = await w.session(UNCONFINED);
  await session.wait({ inputId: await session.prompt() });
  await gate.reached();
  await w.crash();
  await gate.open();
  expect(await w.tether('resume')).toMatchObject({ code: 0, stdout: 'root done\n' });
  expect([w.read('count'), w.model.last.prompt.match(/a has finished/g).length]).toEqual(['x\n', 1]);
});

test('eight worktree children work at once and land; a conflict goes back to its child; one rewind undoes all', async (context) => {
  const text = Array.from({ length: 40 }, (_, n) => `line ${n}.\n`).join('');
  const w = await sandboxedWorld(context, { files: { shared: text } });
  const names = [...'01234567'];
  const everyone = held(read('shared'));
  let working = 0;
  const meet = () => {
    if (++working === 8) everyone.release();
    return everyone();
  };
  cast(w, {
    root: [together(...[...names, 'clash'].map((name) => child(name, { worktree: true })))],
    ...Object.fromEntries(
      names.map((n) => [
        n,
        [meet, together(edit('shared', `line ${n * 5}.`, `by ${n}`), bash(`echo ${n} > made-${n}`))],
      ]),
    ),
    clash: [
      read('shared'),
      () => landed.then(() => together(edit('shared', 'line 0.', 'by clash'), write('late', ''))),
      'I have finished.',
      bash("sed -i '/^<<<<<<</,/^>>>>>>>/c by clash and 0' shared"),
    ],
  });
  const session = await w.session({ autoApprove: 'sandboxed', sandbox: 'workspace-write' });
  const landed = session.until(() =>
    session.items('tool').some(({ title, status }) => title === 'Merge the changes of 0' && status === 'completed'),
  );
  expect((await settle(session)).outcome).toBe('completed');
  expect(w.read('shared').match(/by .+/g)).toEqual(['by clash and 0', ...names.slice(1).map((n) => `by ${n}`)]);
  expect([names.map((n) => w.read(`made-${n}`).trim()), w.has('late')]).toEqual([names, true]);
  expect(requestsOf(w, 'root').at(-1).prompt).toMatch(
    /clash conflict in shared.*resolving that.*Merged the changes of clash/s,
  );

  expect((await w.tether('rewind', '--turn', '1', '--yes')).code).toBe(0);
  expect([w.read('shared'), w.git('status', '--short')]).toEqual([text, '?? shared\n']);
});

test('a tree of waiting children at the limits finishes, and goes no deeper than two', async () => {
  const w = await world({ config: { agents: { max_working: 1 } } });
  const family = (name) => [together(...[1, 2, 3].map((n) => child(`${name}${n}`)))];
  cast(w, { root: family('c'), c1: family('c1'), c2: family('c2'), c3: family('c3'), c11: [child('deep')] });
  const session = await w.session(UNCONFINED);
  expect(await settle(session)).toMatchObject({ outcome: 'completed', text: 'root done' });
  expect(requestsOf(w, 'c11')[1].results[0]).toContain('cannot start another');
  expect((await w.json('ps')).map(({ outcome }) => outcome)).toEqual(Array(13).fill('completed'));
  expect(session.view.state.usage.requests).toBe(w.model.requests.length);
});

describe("when a session's permissions change", () => {
  /** Makes the change while a child and a grandchild each wait for a reply that writes a file. Returns those written. */
  async function writtenAfter(w, session, change, folder = '.') {
    const writes = ['a', 'b'].map((name) => held(write(`${folder}/${name}`, '')));
    cast(w, { root: [child('a')], a: [child('b'), writes[0]], b: [writes[1]] });
    await session.prompt();
    while (requestsOf(w, 'a').length < 2 || requestsOf(w, 'b').length < 1)
      await w.model.request(w.model.requests.length + 1);
    await change();
    for (const reply of writes) reply.release();
    await session.wait();
    return ['a', 'b'].filter((name) => existsSync(resolve(w.workspace, folder, name)));
  }

  test.each([
    [{ title: 'No permission' }, ['a', 'b']],
    [{ mode: 'plan' }, []],
    [{ autoApprove: 'none' }, []],
    [{ sandbox: 'read-only' }, []],
  ])('after %j its descendants write %j, even once the change is taken back', async (settings, written) => {
    const w = await world();
    const session = await w.session(UNCONFINED);
    const change = async () => {
      await session.call('session/configure', settings);
      await session.call('session/configure', { mode: 'build', ...UNCONFINED });
    };
    expect(await writtenAfter(w, session, change)).toEqual(written);
  });

  test.for([
    ['kept', ['a', 'b']],
    ['dropped', []],
  ])('an added folder that is narrowed holds them too: %s', async ([name, written], context) => {
    const w = await sandboxedWorld(context);
    const added = join(w.env.HOME, 'added');
    for (const each of ['kept', 'dropped']) mkdirSync(join(added, each), { recursive: true });
    const session = await w.session({ autoApprove: 'sandboxed', sandbox: 'workspace-write', addDirs: [added] });
    const change = () => session.call('session/configure', { addDirs: [join(added, 'kept')] });
    expect(await writtenAfter(w, session, change, join(added, name))).toEqual(written);
  });

  test.each([
    ['/permissions', ['a', 'b']],
    ['/permissions revoke all', []],
  ])('after %s a remembered rule lets them write %j', async (line, written) => {
    const w = await world();
    const session = await w.session({ autoApprove: 'none', sandbox: 'off' });
    await session.slash('/permissions allow write');
    expect(await writtenAfter(w, session, () => session.slash(line))).toEqual(written);
  });

  test('a finished child is held to what its parent may do when it next works', async () => {
    const w = await world();
    const scripts = { root: [child('a')], a: [] };
    cast(w, scripts);
    const session = await w.session(UNCONFINED);
    await settle(session);
    const askToWrite = async (name) => {
      scripts.root.push(call('send_message', { name: 'a', message: 'More.' }));
      scripts.a.push(write(name, ''));
      await settle(session);
      return w.has(name);
    };
    for (const mode of ['plan', 'build']) await session.call('session/configure', { mode });
    expect(await askToWrite('after-planning')).toBe(true);
    await session.call('session/configure', { autoApprove: 'none' });
    expect(await askToWrite('after-tightening')).toBe(false);
  });
});

describe('with a planner model', () => {
  const config = { planner_model: 'deepseek-planner' };
  const to = (w, name) => w.model.requests.filter(({ body }) => body.model === `deepseek-${name}`);

  test('planning and execution go to different models, and each keeps its prefix', async () => {
    const w = await world({ config, files: { f: 'secret source' } });
    const session = await w.session(UNCONFINED);
    await session.turn('hello');
    for (const n of [1, 2]) {
      w.model.play(
        together(read('f'), write('early', '')),
        call('exit_plan_mode', { plan: `Plan ${n}` }),
        write(`made-${n}`, ''),
        'Built.',
      );
      await session.slash(`/plan Task ${n}`);
      expect((await session.answer('allow')).text).toBe(`Plan ${n}`);
      expect((await session.wait()).text).toBe('Built.');
    }
    expect([to(w, 'planner').length, to(w, 'scripted').length, w.has('early'), w.has('made-2')]).toEqual([
      4,
      5,
      false,
      true,
    ]);
    expectGrowing(to(w, 'planner'));
    expectGrowing(to(w, 'scripted'));
    expect(w.model.last.prompt).toMatch(/Task 1.*Plan 1.*Task 2.*Plan 2/s);
    expect(w.model.last.prompt).not.toContain('secret source');
  });

  test('its failure never starts the work', async () => {
    const w = await world({ config });
    w.model.play({ status: 401, body: { error: { message: 'No' } } });
    expect(await w.tether('run', '--plan', 'Task')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('planner did not finish'),
    });
    expect(to(w, 'scripted')).toEqual([]);
  });
});
